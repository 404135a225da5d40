package repl

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

// task is a query that runs on goroutines of its own.
type task struct {
	statement weir.Statement
	query     *weir.Query
	results   *results
	badRows   display.BadRows
	began     time.Time
	// A named task outlives its view, and a forgotten one has left the catalog.
	named, live, forgotten bool

	ctx    context.Context
	cancel context.CancelFunc
	// job is nil once the task is over, which frees its state.
	job atomic.Pointer[weir.Job]
	// An attended task has a view to tell of its end, and told says that someone has.
	attended, stopped, told atomic.Bool

	// done is closed once the fields below are set.
	done      chan struct{}
	err       error
	diagnosis weir.Diagnosis
	final     weir.Progress
}

func (r *REPL) newTask(statement weir.Statement, q *weir.Query) *task {
	t := &task{statement: statement, query: q, began: time.Now(), done: make(chan struct{}), badRows: display.BadRows{Say: r.terminal.warn}}
	t.ctx, t.cancel = context.WithCancel(r.ctx)
	t.results = newResults(t.ctx, q, r.format, r.terminal.inPlace())
	return t
}

func (t *task) printer() weir.Printer {
	return weir.Printer{Destination: t.results, Trace: t.results.trace, BadRow: t.badRows.Add}
}

func (r *REPL) launch(t *task, job *weir.Job) {
	t.job.Store(job)
	t.live = weir.ProgressOf(job).Live
	go func() {
		defer t.cancel()
		t.err = job.Run(t.ctx)
		t.diagnosis, t.final = weir.Why(job, 0), weir.ProgressOf(job)
		t.job.Store(nil)
		if close(t.done); !t.attended.Load() && !t.stopped.Load() && r.ctx.Err() == nil {
			r.tellEnd(t)
		}
	}()
}

func (t *task) attend(attended bool) {
	t.attended.Store(attended)
	t.results.hold(attended)
}

// tellEnd says, once, that an unwatched task is over.
func (r *REPL) tellEnd(t *task) {
	switch name := lang.QuoteName(t.query.Name); {
	case t.told.Swap(true):
	case t.err != nil:
		r.terminal.fail(fmt.Errorf("%s has failed: %v", name, t.err))
	case t.query.Destination != nil:
		r.terminal.note(fmt.Sprintf("%s has ended. %s", name, t.written()))
	default:
		r.terminal.note(fmt.Sprintf(`%s has ended. \watch %s shows its result.`, name, name))
	}
}

func (t *task) written() string {
	return fmt.Sprintf("Wrote %s to %s.", display.Count(t.progress().RowsOut, "row"), t.query.Destination.Address)
}

func (t *task) stop() {
	t.stopped.Store(true)
	t.cancel()
}

// stopWait is how long the prompt waits for a stopped query that only prints.
const stopWait = 30 * time.Millisecond

// halt stops a task, and waits until what it has sent to an address is safe.
func (r *REPL) halt(t *task) {
	wasRunning := t.running()
	t.stop()
	var impatience <-chan time.Time
	if t.query.Destination == nil {
		impatience = time.After(stopWait)
	}
	select {
	case <-t.done:
		if wasRunning && t.err != nil && !t.told.Swap(true) {
			r.terminal.fail(t.err)
		}
	case <-impatience:
	}
}

func (t *task) running() bool {
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

func (t *task) state() string {
	switch {
	case t.running():
		return "running"
	case t.err != nil:
		return "failed"
	}
	return "ended"
}

func (t *task) progress() weir.Progress {
	if job := t.job.Load(); job != nil {
		return weir.ProgressOf(job)
	}
	return t.final
}

const whenStopped = "When it was stopped: "

func (t *task) why() weir.Diagnosis {
	if job := t.job.Load(); job != nil {
		return weir.Why(job, 0)
	}
	d := t.diagnosis
	if t.err != nil {
		d.Sentence = "It has failed: " + lang.Redact(t.err.Error())
	} else if t.stopped.Load() {
		d.Sentence = whenStopped + d.Sentence
	}
	return d
}

// text is the query without its name or secrets.
func (t *task) text() string {
	if created, ok := t.statement.Statement.(*lang.CreateQuery); ok {
		return lang.Redact(created.Query.Source())
	}
	return t.query.Text
}
