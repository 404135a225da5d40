package weir

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
)

// apply carries out a statement. The record is new, or else is how it was stored.
func (c *change) apply(statement Statement, record *stored) error {
	if c.asksOfQueries(statement) {
		return nil
	}
	s, restoring := c.session, record.Text != ""
	s.connectors.remembered, s.connectors.inferred = record.Inferred, map[string][]checkpoint.Column{}
	if c.isRedundant(statement.Statement) {
		return nil
	}
	outcome, pipe, err := c.plan(statement, record, restoring)
	if err != nil {
		return err
	}
	switch {
	case outcome.Errand != nil:
		c.later(outcome.Errand.Do)
		return nil
	case outcome.Report != nil:
		c.answer.Reports = append(c.answer.Reports, outcome.Report)
	case outcome.Why != nil:
		q := c.queryOf(outcome.Why)
		c.later(func(context.Context) (*Report, error) {
			if q.hub == nil {
				return nil, fmt.Errorf("%s was dropped before it ran", q.Name)
			}
			return c.statusOf(q, true).Why.Report(), nil
		})
	case outcome.Toggled != nil:
		return c.toggle(statement, c.queryOf(outcome.Toggled))
	}
	if old := c.queryOf(outcome.Dropped); old != nil {
		c.next, c.added = slices.DeleteFunc(c.next, old.is), slices.DeleteFunc(c.added, old.is)
		if c.defines = true; old.script != c.id {
			c.dropped = append(c.dropped, old)
		}
		// A bare one could not go on if the change failed, so it is stopped afterwards.
		if !old.bare {
			c.touched[old.job] = true
		}
	}
	if outcome.Started != nil {
		c.add(statement, outcome.Started, record, pipe)
	}
	return c.define(statement, outcome, record)
}

// asksOfQueries takes the questions that the planner cannot answer.
func (c *change) asksOfQueries(statement Statement) bool {
	switch ast := statement.Statement.(type) {
	case *lang.Show:
		if ast.What == "QUERIES" {
			c.later(func(context.Context) (*Report, error) { return c.showQueries(), nil })
			return true
		}
	case *lang.Why:
		_, gone := c.session.planner.FindQuery(ast.Name)
		if q, err := c.find(ast.Name.Text); gone != nil && err == nil {
			c.answer.Reports = append(c.answer.Reports, c.statusOf(q, true).Why.Report())
			return true
		}
	}
	return false
}

// isRedundant keeps a CREATE ... IF NOT EXISTS that does nothing out of the stored catalog.
func (c *change) isRedundant(statement lang.Statement) bool {
	creation, creates := creationOf(statement)
	_, function := statement.(*lang.CreateFunction)
	_, query := statement.(*lang.CreateQuery)
	return creates && creation.IfNotExists && !creation.OrReplace && !query && slices.ContainsFunc(c.definitions.list, func(def definition) bool {
		return def.subject == strings.ToLower(creation.Name.Text) && def.isFunction() == function
	}) && slices.ContainsFunc(c.session.Names(), func(name planner.Name) bool {
		return strings.EqualFold(name.Name, creation.Name.Text) && name.Kind != "QUERY" && (name.Kind == "FUNCTION") == function
	})
}

func (c *change) queryOf(planned *Query) *query {
	if at := slices.IndexFunc(c.next, func(q *query) bool { return q.Query == planned }); at >= 0 {
		return c.next[at]
	}
	return nil
}

// define takes note of a statement that lasts.
func (c *change) define(statement Statement, outcome Outcome, record *stored) error {
	rows := changesRows(statement.Statement)
	if rows && c.config.History == 0 {
		return nil
	}
	if _, drops := statement.Statement.(*lang.Drop); drops {
		c.defines = true
	}
	def := c.definitions.Add(statement, outcome)
	if def == nil || rows {
		return nil
	}
	def.stored, c.defines = record, true
	if record.Text == "" {
		record.Text, record.Folder, record.Inferred = statement.text(), absolute("", statement.Folder), c.session.connectors.inferred
		if record.Parameters = usedParameters(record.Text, c.request.Parameters); c.config.State != "" && holdsSecret(record.Text, record.Parameters) {
			return lang.ErrorAt(statement, "this statement would be stored, and has a secret in it").
				WithHint("write ${name} in its place, and give the value at each start, with --param name=VALUE")
		}
	}
	target, found := c.session.planner.Inlet(def.subject)
	if !found || def.isFunction() || slices.ContainsFunc(c.definitions.list, func(d definition) bool { return d.stored != nil && d.stored.inlet == target.Node }) {
		return nil
	}
	// A stream that an INSERT declares takes later rows too, unless that would keep it from ending or from being shared out.
	sources := (&plan.Output{Node: target.Node}).Sources()
	record.inlet = target.Node
	record.Fed = record.Fed || target.Feed != nil || !slices.ContainsFunc(sources, coordinated) &&
		slices.ContainsFunc(sources, func(s *plan.Source) bool { return !s.Table && c.session.endless(s) })
	if !record.Fed {
		return nil
	}
	_, err := c.newFeed(target.Name, record)
	return err
}

func (c *change) add(statement Statement, planned *Query, record *stored, pipe *feed) {
	q := &query{Query: planned, planned: planned.Node, statement: statement, record: record, script: record.Script, job: record.Job, pipe: pipe,
		state: Running, trace: c.request.Trace, recording: c.request.recording}
	created, prints := statement.Statement.(*lang.CreateQuery)
	for !prints && record.Name == "" {
		// Its address would be a name that is hard to type, and that another may have.
		c.senders++
		name := lang.Name{Text: "insert" + strconv.Itoa(c.senders)}
		if _, free := c.session.planner.FindQuery(name); free != nil {
			record.Name = name.Text
		}
	}
	if q.bare = prints && created.Name.Text == ""; !prints {
		q.Name = record.Name
	}
	q.sources = q.Sources()
	c.next, c.added = append(c.next, q), append(c.added, q)
}

// complete settles what the new queries read, which the later statements of their script may have added to.
func (c *change) complete() error {
	for _, q := range c.added {
		if q.record.Apart = q.record.Apart || c.writesApart(q); q.Destination == nil || q.record.Apart {
			if err := c.detach(q); err != nil {
				return err
			}
		}
		q.sources = q.Sources()
		for _, source := range q.sources {
			if f := c.feedFor(source); f != nil {
				q.feeds = append(q.feeds, f)
			}
		}
		q.describe(c.Engine)
	}
	c.noteOrphans()
	return nil
}

// noteOrphans names the queries that go on reading a stream or table to which nothing can be sent any more.
func (c *change) noteOrphans() {
	if !c.defines {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.inlets)) {
		old := c.inlets[name]
		if now, _ := c.session.planner.Inlet(name); old == nil || now.Feed == old.feed.source {
			continue
		}
		for _, q := range c.next {
			if !q.bare && slices.Contains(q.sources, old.feed.source) {
				c.notice("%s still reads the former %s, to which nothing can be sent any more; replace or drop that query too", q.Name, old.feed.source.Name)
			}
		}
	}
}

func (e *Engine) feedFor(source *plan.Source) *feed {
	if source.Kind == plan.ErrorSource {
		return e.badRows.feed
	}
	return e.feeds[source]
}

// toggle pauses or resumes a query together with its companions.
func (c *change) toggle(statement Statement, q *query) error {
	if q.bare {
		return lang.ErrorAt(statement, "%s is a bare query, which runs as long as it is read", q.Name).WithHint("name it with CREATE QUERY")
	}
	for _, other := range companionsOf(q, c.next) {
		if other != q && other.Paused == nil && q.Paused != nil {
			c.notice("%s is paused too, since it shares a subscription or a CSV file with %s", other.Name, q.Name)
		}
		switch state := c.stateOf(other); {
		case q.Paused == nil && (state == Paused || state == Failed):
			c.resumed, c.touched[other.job] = append(c.resumed, other), true
		case q.Paused != nil && state == Running:
			c.touched[other.job] = true
		}
		other.Paused, c.defines = q.Paused, true
	}
	return nil
}
