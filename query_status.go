package weir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
)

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
