package weir

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
)

// plan compiles a statement. An INSERT ... SELECT into what earlier queries read becomes a query that adds to its feed.
func (c *change) plan(statement Statement, record *stored, restoring bool) (outcome Outcome, pipe *feed, err error) {
	s := c.session
	insert, _ := statement.Statement.(*lang.Insert)
	var target planner.Inlet
	found := false
	if insert != nil && insert.Address == nil {
		target, found = s.planner.Inlet(insert.Target.Text)
	}
	if found && insert.Query != nil && !restoring {
		f := c.feeds[target.Feed]
		record.Piped = c.readerOf(target) != nil || target.Table && f.log != nil && f.log.Next() > 0
		record.AfterChanges = target.Table && slices.ContainsFunc(c.inserts, func(i insertion) bool { return i.feed == f })
	}
	if found && (insert.Query == nil || record.Piped) {
		if pipe, err = c.feedOf(target, insert.Target); err != nil {
			return outcome, nil, err
		}
	}
	if !record.Piped {
		staged := len(c.inserts)
		s.moment.TargetChanged = record.AfterChanges
		if outcome, err = s.Apply(c.ctx, statement); err != nil {
			return outcome, nil, err
		} else if len(c.inserts) > staged {
			return outcome, nil, c.checkTurn(statement, c.inserts[staged].feed)
		} else if target.Table && insert.Query != nil {
			c.noteMixed(target.Name)
		}
		return outcome, nil, nil
	}
	s.connectors.ctx, s.moment.Folder = c.ctx, statement.Folder
	if outcome.Started, err = s.planner.Pipe(insert, s.moment); err != nil {
		return outcome, nil, err
	} else if c.leadsTo(target.Feed, outcome.Started.Sources()) {
		return outcome, nil, lang.ErrorAt(insert.Target, "this INSERT makes a cycle: its query depends on `%s`", target.Name)
	}
	if !restoring && !c.goesOn(outcome.Started) {
		err = c.checkTurn(statement, pipe)
	}
	outcome.Started.Destination = &plan.Endpoint{Address: pipeScheme + "://" + target.Name}
	return outcome, pipe, err
}

// goesOn reports whether a query reads a stream without an end. Its rows then take their turn as they come.
func (c *change) goesOn(q *Query) bool {
	return slices.ContainsFunc(q.Sources(), func(source *plan.Source) bool { return !source.Table && c.session.endless(source) })
}

// checkTurn refuses a change to a table that would overtake the rows of a query. Without a primary key, inserts replace nothing.
func (c *change) checkTurn(statement Statement, f *feed) error {
	if _, inserts := statement.Statement.(*lang.Insert); !f.source.Table || inserts && len(f.source.KeyColumns) == 0 {
		return nil
	}
	for _, q := range c.next {
		if own := q.script == c.id; own && q.pipe == f && !c.goesOn(q.Query) || !own && c.isFilling(q, f) {
			return lang.ErrorAt(statement, "this change would take effect before the rows that %s adds to `%s`", q.Name, f.source.Name).
				WithHint("send it as a request of its own, once that query has ended")
		}
	}
	return nil
}

// isFilling reports whether a query with an end has yet to add its rows to a feed.
func (e *Engine) isFilling(q *query, f *feed) bool {
	return q.pipe == f && !q.info.Live && e.stateOf(q) != Ended
}

// noteMixed tells a table's feed that a query adds rows beside it.
func (c *change) noteMixed(table string) {
	target, _ := c.session.planner.Inlet(table)
	f := c.feeds[target.Feed]
	before := f.endsWithCopy.Swap(target.EndsWithCopy)
	f.mixed.Store(true)
	c.undo = append(c.undo, func() { f.endsWithCopy.Store(before) })
}

// readerOf returns a query of an earlier request that reads an inlet, or nil.
func (c *change) readerOf(target planner.Inlet) *query {
	for _, q := range c.next {
		if q.script != c.id && plan.Under(q.planned)[target.Node] {
			return q
		}
	}
	return nil
}

// leadsTo reports whether the rows of a feed come to some sources.
func (c *change) leadsTo(from *plan.Source, sources []*plan.Source) bool {
	return slices.Contains(sources, from) || slices.ContainsFunc(c.next, func(q *query) bool {
		return q.pipe != nil && slices.Contains(q.sources, from) && c.leadsTo(q.pipe.source, sources)
	})
}

// feedOf gives an inlet a feed if it has none.
func (c *change) feedOf(target planner.Inlet, at lang.Node) (*feed, error) {
	if target.Feed != nil {
		return c.feeds[target.Feed], nil
	} else if reader := c.readerOf(target); reader != nil {
		return nil, lang.ErrorAt(at, "`%s` was declared by an INSERT, and %s already reads it as that alone", target.Name, reader.Name).
			WithHint("declare it with CREATE STREAM before anything is inserted, or drop that query first")
	}
	record := c.definitions.list[slices.IndexFunc(c.definitions.list, func(def definition) bool { return def.stored != nil && def.stored.inlet == target.Node })].stored
	record.Fed, c.defines, c.undo = true, true, append(c.undo, func() { record.Fed = false })
	return c.newFeed(target.Name, record)
}

func (c *change) newFeed(name string, record *stored) (f *feed, err error) {
	source := c.session.planner.GiveFeed(name)
	target, _ := c.session.planner.Inlet(name)
	f = c.intake.newFeed(record.ID, source, c.config.History)
	f.mixed.Store(len(target.Node.Inputs) > 1)
	if f.inlet, err = newInlet(target, f); err == nil {
		c.feeds[source] = f
	}
	return f, err
}
