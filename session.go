package weir

import (
	"context"
	"os"
	goruntime "runtime"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// Session is a catalog, with the rows inserted so far. One goroutine calls it, while its jobs may run on others.
type Session struct {
	options    Options
	planner    *planner.Planner
	connectors *connectors
	clock      *clock
	moment     planner.Moment
	feeds      map[*plan.Source]*engine.Feed
	// In an engine, stage takes the rows of an INSERT, and run is the job that the session prepares.
	stage func(source *plan.Source, rows *column.Batch, at lang.Span)
	run   *run
}

// NewSession starts a session with an empty catalog.
func NewSession(options Options) *Session {
	if options.Parameters == nil {
		options.Parameters = func(string) (string, bool) { return "", false }
	}
	if options.Workers <= 0 {
		options.Workers = goruntime.GOMAXPROCS(0)
	}
	if options.Stdin == nil {
		options.Stdin = os.Stdin
	}
	if options.Stdout == nil {
		options.Stdout = os.Stdout
	}
	if options.Notify == nil {
		options.Notify = func(string) {}
	}
	if options.BadRow == nil {
		options.BadRow = func(BadRow) {}
	}
	s := &Session{options: options, connectors: newConnectors(options), clock: newClock(), feeds: map[*plan.Source]*engine.Feed{}}
	s.planner, s.moment = planner.New(s.connectors, options.Mode == Offline), planner.Moment{Statement: 1, Instant: 1}
	if s.planner.Live = options.Mode == Interactive; options.Mode == Offline {
		s.clock.makeVirtual()
	}
	return s
}

// derived returns a session that prepares one of an engine's jobs, and is not told of later statements.
func (s *Session) derived(r *run) *Session {
	return &Session{options: s.options, connectors: s.connectors, clock: s.clock, run: r}
}

// Outcome is what a statement leaves for the caller to do. Most leave nothing.
type Outcome struct {
	// Started is a query to run, and Dropped one to stop.
	Started, Dropped *Query
	// Toggled is a query that has been paused or resumed.
	Toggled *Query
	// Errand is work on a broker or a state folder, which compiling does not do.
	Errand *Errand
	// Why is the query that a WHY asks about.
	Why    *Query
	Report *Report
	// explained is the query that an EXPLAIN's report is about.
	explained *plan.Output
}

// Apply carries out one statement. If that fails, the session is as it was.
func (s *Session) Apply(ctx context.Context, statement Statement) (outcome Outcome, err error) {
	s.connectors.ctx = ctx
	s.moment.Folder, s.moment.Time, s.moment.Virtual = statement.Folder, s.clock.afterInserts(), max(s.clock.virtualTime(), 0)
	if outcome.Errand = s.errandOf(statement.Statement); outcome.Errand != nil {
		return outcome, nil
	}
	switch ast := statement.Statement.(type) {
	case *lang.Advance:
		return outcome, s.advance(ast)
	case *lang.Why:
		outcome.Why, err = s.planner.FindQuery(ast.Name)
		return outcome, err
	case *lang.Show:
		if ast.What == "TOPICS" {
			outcome.Report, err = s.showTopics(ctx, ast)
			return outcome, err
		}
	case *lang.Describe:
		if ast.Address != nil {
			outcome.Report, err = s.describeAddress(ctx, ast)
			return outcome, err
		}
	}
	effect, err := s.planner.Apply(statement.Statement, s.moment)
	if err == nil && effect.Feed != nil {
		err = s.insert(effect.Feed, effect.Rows)
	}
	if err == nil && effect.Started != nil {
		err = s.checkDelivery(effect.Started, statement)
	}
	if err == nil && effect.Started != nil {
		err = s.checkStart(effect.Started, statement)
	}
	if q := effect.Started; err == nil && q != nil && q.Destination != nil && isEmbedded(q.Destination.Address) {
		err = s.connectors.local.broker.Expect(q.Destination.Address, engine.ShapeOf(&q.Output))
	}
	if effect.Explained != nil {
		effect.Report.Text += "Delivery: " + s.guarantee(effect.Explained).String() + "\n" + s.explainTasks(effect.Explained)
	}
	return Outcome{Started: effect.Started, Dropped: effect.Dropped, Toggled: effect.Toggled, Report: effect.Report, explained: effect.Explained}, err
}

// Close lets go of the embedded broker, once all jobs have ended.
func (s *Session) Close() error {
	s.tellUndelivered()
	return s.connectors.local.close()
}

// Names lists the streams, tables, views, queries and functions.
func (s *Session) Names() []planner.Name { return s.planner.Names() }

// Forget takes a query that has ended out of the catalog.
func (s *Session) Forget(q *Query) { s.planner.Forget(q) }
