package weir

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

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
	bare, trace bool
	// pipe is the feed that it adds to, if any.
	pipe *feed
	hub  *hub
	// recording is set if it is run to make a test.
	recording *Recording

	// The engine's mutex guards the rest. It is its run's output of a number.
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

// leaveRun keeps what there is to tell of a query's run, and lets go of its state.
func (e *Engine) leaveRun(q *query) {
	progress, why := e.look(q, true)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	q.run, q.past, q.why = nil, progress, why
}

// look says how far a query has come, and if asked what holds it back.
func (e *Engine) look(q *query, explain bool) (Progress, Diagnosis) {
	e.mutex.Lock()
	r, output, past, why := q.run, q.output, q.past, q.why
	e.mutex.Unlock()
	now := past
	switch {
	case r == nil:
	case r.execution.Job == nil:
		why = Diagnosis{Sentence: "The instances of its application share its work; SHOW CLUSTER says how far each is."}
		now = past.plus(r.sharedProgress(q))
	default:
		job := r.execution.Job
		if now = past.plus(progressOf(job, job.Plan().Outputs[output])); explain {
			why = Why(job, output)
		}
	}
	now.BadRows = q.hub.badRows.Load()
	return now, why
}

// QueryStatus is how a query stands.
type QueryStatus struct {
	QueryInfo
	State     QueryState `json:"state"`
	Error     string     `json:"error,omitempty"`
	Progress  Progress   `json:"progress"`
	Followers int        `json:"followers"`
	// Why is left out of a Status.
	Why Diagnosis `json:"why,omitzero"`
}

// WhenStopped starts the diagnosis of a bare query whose follower left before its end.
const WhenStopped = "When it was stopped: "

func (e *Engine) statusOf(q *query, explain bool) QueryStatus {
	e.mutex.Lock()
	status, err, unread := QueryStatus{QueryInfo: q.info, State: q.state}, q.err, q.unread
	e.mutex.Unlock()
	status.Progress, status.Why = e.look(q, explain)
	switch status.Followers = q.hub.count(); {
	case err != nil:
		status.Error = lang.Redact(err.Error())
		status.Why.Sentence = "It has failed: " + status.Error
	case status.State == Paused:
		status.Why.Sentence = "It is paused; RESUME QUERY " + lang.QuoteName(q.Name) + " lets it go on."
	case unread && status.State == Running:
		status.State, status.Why.Sentence = Ended, WhenStopped+status.Why.Sentence
	}
	if status.Why = (Diagnosis{e.secrets.scrub(status.Why.Operators), e.secrets.scrub(status.Why.Sentence)}); !explain {
		status.Why = Diagnosis{}
	}
	return status
}

// Query says how a query stands, and answers WHY. It also knows the last few that are over.
func (e *Engine) Query(name string) (QueryStatus, error) {
	q, err := e.find(name)
	if err != nil {
		return QueryStatus{}, err
	}
	return e.statusOf(q, true), nil
}

// listed returns the queries without those that are on their way out.
func (e *Engine) listed() []*query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(e.queries), func(q *query) bool { return q.unread })
}

func (e *Engine) showQueries() *Report {
	report := &Report{Columns: []string{"name", "state", "in", "out", "bad", "statement"}, Numbers: []string{"in", "out", "bad"}}
	var faults []string
	for _, q := range e.listed() {
		s := e.statusOf(q, false)
		report.Rows = append(report.Rows, []string{s.Name, string(s.State), count(s.Progress.RowsIn), count(s.Progress.RowsOut), count(s.Progress.BadRows), oneLine(s.Statement)})
		faults = append(faults, s.Error)
	}
	if cmp.Or(faults...) != "" {
		report.Columns = append(report.Columns, "error")
		for i, fault := range faults {
			report.Rows[i] = append(report.Rows[i], fault)
		}
	}
	return report
}

// oneLine leaves out a statement's comments and line breaks.
func oneLine(text string) string {
	var line strings.Builder
	end := 0
	for _, t := range lang.Tokens(text) {
		if t.Kind == lang.CommentToken {
			continue
		} else if t.Start > end && end > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(text[t.Start:t.End])
		end = t.End
	}
	return line.String()
}
