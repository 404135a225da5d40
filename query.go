package weir

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// QueryState says whether a query runs.
type QueryState string

// The states.
const (
	Running QueryState = "running"
	Paused  QueryState = "paused"
	// Failed queries keep their last checkpoint, and RESUME QUERY goes on from it.
	Failed QueryState = "failed"
	Ended  QueryState = "ended"
)

// query is one of an engine's.
type query struct {
	*Query
	info      QueryInfo
	statement Statement
	record    *stored
	// planned is its result in the catalog's own nodes.
	planned *plan.Node
	// drawn is a copy, which later statements leave alone.
	drawn   *plan.Node
	sources []*plan.Source
	feeds   []*feed
	// script is the request that made it, and job its group.
	script, job int64
	// bare says that it is a SELECT without a name, and trace is as in its Request.
	bare, trace bool
	// pipe is the feed that it adds to, if any.
	pipe *feed
	hub  *hub
	// recording is set if it is run to make a test.
	recording *Recording

	// The engine's mutex guards the rest. While it has a run, output is its place among that run's queries.
	state  QueryState
	err    error
	run    *run
	output int
	// past is how far its earlier runs came, and why what held the last one back.
	past Progress
	why  Diagnosis
	// unread says that it is bare, and its follower has left.
	unread bool
}

func (q *query) is(other *query) bool { return q == other }

func (q *query) pipes() bool { return q.pipe != nil }

// sendsValues reports whether it is an INSERT that reads no stream or table.
func (q *query) sendsValues() bool {
	return q.Destination != nil && !slices.ContainsFunc(q.sources, func(s *plan.Source) bool { return s.Kind != plan.UnitSource })
}

// key tells it from all that the engine has ever had.
func (q *query) key() string { return "query://" + strconv.FormatInt(q.record.ID, 10) }

func (q *query) describe(e *Engine) {
	q.info = QueryInfo{Name: q.Name, Statement: q.Text, Columns: described(q.Node.Columns), Bare: q.bare, Shape: engine.ShapeOf(&q.Output)}
	if created, ok := q.statement.Statement.(*lang.CreateQuery); ok {
		q.info.Statement = lang.Redact(created.Query.Source())
	} else if q.info.Destination = e.secrets.scrub(lang.Redact(q.Destination.Address)); q.pipe != nil {
		q.info.Destination = q.pipe.source.Name
	}
	// Statements yet to come do not keep a bare query from ending.
	q.info.Live = slices.ContainsFunc(q.sources, func(s *plan.Source) bool {
		return planner.Running{Interactive: !q.bare || !s.Table && s.Kind != plan.ErrorSource}.Live(s)
	})
	if q.Ordered {
		q.info.Order = orderOf(q.Node)
	}
	q.drawn = planner.Finish([]*plan.Output{&q.Output}, planner.Running{Interactive: true}).Outputs[0].Node
	q.past, q.why = Progress{EventTime: column.Dawn, Live: q.info.Live}, Diagnosis{Sentence: "It has not run yet."}
	q.hub = newHub(q.info)
	q.hub.stores = e.config.State != ""
	q.hub.repeatable = !slices.ContainsFunc(q.sources, func(s *plan.Source) bool { return s.Traits.Remote || s.Traits.Consumed })
}

// hold makes its feeds keep their rows for it, from where it starts.
func (q *query) hold() {
	if q.record.From == nil {
		q.record.From = map[int64]uint64{}
	}
	for _, f := range q.feeds {
		f.hold(q)
	}
}

func (q *query) letGo() {
	for _, f := range q.feeds {
		f.letGo(q)
	}
}

func (e *Engine) stateOf(q *query) QueryState {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return q.state
}

// fail marks the queries that an error is about, and their companions. The others can go on.
func (e *Engine) fail(queries []*query, err error) {
	blamed, whole := engine.Blame(err)
	for _, q := range queries {
		if cause := cmp.Or(blamed[q.Name], whole); cause != nil {
			e.conclude(q, cause)
		}
	}
	for _, q := range queries {
		if blamed[q.Name] == nil || whole != nil {
			continue
		}
		for _, other := range companionsOf(q, queries) {
			e.conclude(other, fmt.Errorf("it shares a subscription or a CSV file with %s, which has failed", q.Name))
		}
	}
}

// conclude notes that a query has ended, or with an error that it has failed.
func (e *Engine) conclude(q *query, err error) {
	err = e.secrets.scrubError(err)
	e.mutex.Lock()
	changes := q.state == Running || q.state == Ended && err != nil
	if changes {
		if q.state, q.err = Ended, err; err != nil {
			q.state = Failed
		}
	}
	e.mutex.Unlock()
	if !changes {
		return
	} else if err == nil {
		q.letGo()
	}
	q.hub.end(err)
}
