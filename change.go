package weir

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// change is one request on its way into the catalog. Nothing of it can be seen before it is committed.
type change struct {
	*Engine
	ctx     context.Context
	request Request
	id      int64
	answer  Answer
	undo    []func()

	// next is the queries as they will be.
	next, added, dropped, resumed []*query
	// touched has the groups whose jobs must start again.
	touched map[int64]bool
	inserts []insertion
	// errands fill the answer's reports. The first few come before any query changes.
	errands []pendingErrand
	early   int
	// kept has the names whose statements Ensure has passed over, and renewed those that it has not.
	kept, renewed map[string]bool
	// detached has the sources that are read without their subscription.
	detached map[detachment]*plan.Source
	defines  bool
}

type pendingErrand struct {
	do     func(context.Context) (*Report, error)
	report int
}

func (e *Engine) newChange(ctx context.Context, request Request) *change {
	return &change{Engine: e, ctx: ctx, request: request, id: e.newID(), next: slices.Clone(e.snapshot()), touched: map[int64]bool{},
		kept: map[string]bool{}, renewed: map[string]bool{}, detached: map[detachment]*plan.Source{}}
}

// change compiles a request and, unless that is all it asks, commits it.
func (e *Engine) change(ctx context.Context, request Request) (*change, error) {
	statements, err := e.parse(request)
	if err == nil {
		err = e.lock(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer e.unlock()
	e.tidy()
	e.badRows.flush()
	c := e.newChange(ctx, request)
	c.begin()
	defer c.finish()
	if err = c.compile(statements); err == nil {
		err = c.complete()
	}
	if err == nil {
		err = c.place()
	}
	if err == nil && !request.Check {
		if err = c.launch(); err == nil {
			return c, nil
		}
	}
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
	for _, q := range c.added {
		c.answer.Queries = append(c.answer.Queries, q.info)
	}
	e.mutex.Lock()
	e.untidy = e.untidy || len(c.touched) > 0 && !request.Check
	e.mutex.Unlock()
	e.tidy()
	return c, err
}

// begin notes how to take back what compiling does.
func (c *change) begin() {
	s, definitions, feeds, senders := c.session, slices.Clone(c.definitions.list), maps.Clone(c.feeds), c.senders
	virtual, moment := s.clock.virtualTime(), s.moment
	c.undo = append(c.undo, s.planner.Mark(), func() {
		c.definitions.list, c.feeds, c.senders, s.moment = definitions, feeds, senders, moment
		s.clock.set(virtual)
	})
	s.planner.ForgetAddresses()
	s.clock.newest = column.Dawn
	s.stage = func(source *plan.Source, rows *column.Batch, at lang.Span) {
		c.inserts = append(c.inserts, insertion{feed: c.feeds[source], rows: rows, virtual: s.clock.virtualTime(), place: at.Position()})
	}
}

func (c *change) finish() {
	c.session.stage = nil
	// A job that starts later makes its sources anew.
	clear(c.session.connectors.sources)
}

func (c *change) compile(statements []Statement) error {
	at := slices.IndexFunc(statements, Statement.advances)
	if at >= 0 && c.request.Restricted && c.session.clock.virtualTime() == column.Dawn {
		return lang.ErrorAt(statements[at], "this engine runs on the machine's clock, which a remote statement cannot move").
			WithHint("a script that declares all that it reads, and has an end, gets a clock of its own from weir run --connect")
	} else if at >= 0 || c.request.Virtual && !c.request.Restricted {
		c.session.clock.makeVirtual()
	}
	if c.request.Prune {
		drops, err := c.pruning(statements)
		if err != nil {
			return err
		}
		statements = slices.Concat(drops, statements)
	}
	for _, statement := range statements {
		if c.request.Ensure && c.has(statement) {
			continue
		}
		record := &stored{ID: c.newID(), Script: c.id, Restricted: c.request.Restricted, Browses: c.config.Browse}
		if err := c.apply(statement, record); err != nil {
			return err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if most := c.config.MaxQueries; most > 0 && len(c.added) > 0 && len(c.next)+c.alone > most {
		return tooManyQueries(most)
	}
	return nil
}

func tooManyQueries(most int) error {
	return Refusal{errorOf(ErrLimit, "the engine takes at most %d queries; DROP QUERY makes room", most)}
}

// has reports whether a statement of a script that is run at every start has been run before.
func (c *change) has(statement Statement) bool {
	subject, text := subjectOf(statement.Statement), statement.text()
	if changesRows(statement.Statement) && subject != "" {
		return c.kept[subject]
	}
	used := usedParameters(text, c.request.Parameters)
	known := slices.ContainsFunc(c.definitions.list, func(def definition) bool {
		return def.stored != nil && def.stored.Script != c.id && maps.Equal(def.stored.Parameters, used) && sameWords(def.stored.Text, text)
	})
	if creation, creates := creationOf(statement.Statement); creates && creation.OrReplace {
		for name := range namesIn(text) {
			known = known && !c.renewed[name]
		}
	}
	if c.kept[subject] = c.kept[subject] || known; !known {
		c.renewed[subject] = true
	}
	return known
}

func (c *change) later(do func(context.Context) (*Report, error)) {
	if len(c.added)+len(c.dropped)+len(c.touched) == 0 {
		c.early = len(c.errands) + 1
	}
	c.errands, c.answer.Reports = append(c.errands, pendingErrand{do, len(c.answer.Reports)}), append(c.answer.Reports, nil)
}

func (c *change) runErrands(ctx context.Context, count int) (err error) {
	for ; count > 0 && err == nil; count, c.errands = count-1, c.errands[1:] {
		c.answer.Reports[c.errands[0].report], err = c.errands[0].do(ctx)
	}
	return err
}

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

// detachment is a source that is read without its subscription, by queries that only look or by those that write apart.
type detachment struct {
	source *plan.Source
	apart  bool
}

// detach keeps a query that only looks, or that writes apart, from taking an application's messages or moving its offsets.
func (c *change) detach(q *query) error {
	replacements := map[*plan.Source]*plan.Source{}
	for _, source := range q.Sources() {
		if leaves := q.bare || (q.record.Browses || q.record.Apart) && coordinated(source); !leaves || source.Kind != plan.AddressSource || source.Durable == "" {
			continue
		}
		key := detachment{source, q.record.Apart}
		if c.detached[key] == nil {
			look := *source
			look.Durable, look.Subscription, look.Exchange, look.Endpoint.Options = "", plan.Each, nil, maps.Clone(source.Endpoint.Options)
			traits, err := c.session.connectors.Inspect(&look)
			if err != nil {
				return err
			}
			if look.Traits, c.detached[key] = traits, &look; key.apart {
				// The application writes them.
				look.DeadLetter = nil
				c.notice("%s writes a file on this machine, so it reads all of %s from its start, with a place of its own beside the application %s", q.Name, source.Name, source.Durable)
			} else {
				c.notice("%s only looks at %s, and takes nothing from the subscription %s", q.Name, source.Name, source.Durable)
			}
		}
		replacements[source] = c.detached[key]
	}
	if len(replacements) > 0 {
		planner.Reading([]*plan.Output{&q.Output}, replacements)
	}
	return nil
}

func (c *change) notice(format string, values ...any) {
	c.answer.Notices = append(c.answer.Notices, fmt.Sprintf(format, values...))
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

// placed points the error of a job that did not start at the statement that is to blame, if that is a new one.
func (c *change) placed(err error) error {
	blamed, _ := engine.Blame(err)
	for _, q := range c.added {
		if cause := blamed[q.Name]; cause != nil {
			if _, refused := errors.AsType[Refusal](cause); !refused {
				return planner.CannotReach(lang.ErrorAt(q.statement, "%v", cause))
			}
		}
	}
	return err
}
