package weir

import (
	"context"
	"fmt"
	"os"
	goruntime "runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/scalar"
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
	return Outcome{Started: effect.Started, Dropped: effect.Dropped, Toggled: effect.Toggled, Report: effect.Report}, err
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

func (s *Session) advance(ast *lang.Advance) error {
	now := s.clock.virtualTime()
	var to int64
	if ast.By != nil {
		to = column.Later(now, max(ast.By.Nanos, 0))
	} else {
		e, err := s.planner.Constant(ast.To, lang.Timestamp.Type())
		if err != nil {
			return err
		}
		if to, err = evaluateTime(e, now, ast.To); err != nil {
			return err
		}
	}
	switch {
	case to == column.Forever:
		return lang.ErrorAt(ast, "time cannot go past the year 2262")
	case to < now || ast.By != nil && ast.By.Nanos < 0:
		return lang.ErrorAt(ast, "time never moves back, and it is already %s (%s ms)", scalar.AppendTimestamp(nil, now), scalar.AppendMillis(nil, now))
	case to > now:
		s.clock.advanceTo(to)
		if s.options.Mode != Interactive {
			s.moment.Instant = s.moment.Statement
		}
	}
	return nil
}

// evaluate computes an expression that reads no column.
func evaluate(e *plan.Expr, now int64, at lang.Node) (lang.Value, error) {
	if e.Kind == plan.ConstantExpr {
		return e.Value, nil
	}
	value, err := expr.Constant(e.Rewrite(func(e *plan.Expr) *plan.Expr {
		if e.Kind == plan.TimeExpr {
			return plan.Constant(e.Type, lang.Value{Int: now})
		}
		return nil
	}))
	if err != nil {
		return value, lang.ErrorAt(at, "%v", err)
	}
	return value, nil
}

func evaluateTime(e *plan.Expr, now int64, at lang.Node) (int64, error) {
	value, err := evaluate(e, now, at)
	if err == nil && value.Null {
		err = lang.ErrorAt(at, "the time is NULL")
	}
	return value.Int, err
}

// madeOf describes a row by its expressions, since NOW() may give other values in another run.
func madeOf(row planner.Row) (parts []string) {
	for _, e := range row.Values {
		e.Visit(func(e *plan.Expr) { parts = append(parts, fmt.Sprintf("%s %#v", e.Function, e.Value)) })
	}
	return parts
}

func (s *Session) feed(source *plan.Source) *engine.Feed {
	if s.feeds[source] == nil {
		s.feeds[source] = engine.NewFeed(source.Columns, s.clock.virtualTime)
		if s.options.State != nil && s.options.State.Stepwise {
			s.feeds[source].PieceRows = 1
		}
	}
	return s.feeds[source]
}

// insert adds all of a statement's rows to a feed, or none.
func (s *Session) insert(source *plan.Source, rows []planner.Row) (err error) {
	now := s.clock.stamp()
	times, values := make([]int64, len(rows)), make([][]lang.Value, len(rows))
	for i, row := range rows {
		times[i], values[i] = now, make([]lang.Value, len(row.Values))
		for c, e := range row.Values {
			if values[i][c], err = evaluate(e, now, row.At); err != nil {
				return err
			}
		}
		if source.Table {
			times[i] = s.clock.afterInserts()
		} else if row.Time != nil {
			if times[i], err = evaluateTime(row.Time, now, row.At); err != nil {
				return err
			}
		}
	}
	if !source.Table {
		s.clock.newest = max(s.clock.newest, slices.Max(times))
	}
	if s.stage != nil {
		staged := column.NewBatch(typesOf(source.Columns))
		for i := range rows {
			staged.AppendRow(column.Step{Time: times[i]}, column.Enter, values[i]...)
		}
		s.stage(source, staged, rows[0].At.Where())
		return nil
	}
	for i, row := range rows {
		step := column.Step{Time: times[i], Seq: operator.InsertedSeq(s.moment.Statement, i)}
		s.feed(source).Add(step, s.clock.virtualTime(), row.At.Where(), values[i])
		if s.options.State != nil {
			source.Inserted = xxh3.HashString(fmt.Sprint(source.Inserted, s.clock.virtualTime(), madeOf(row)))
		}
	}
	s.moment.Statement++
	return nil
}
