package repl

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

// task follows a query, on a goroutine of its own.
type task struct {
	repl  *REPL
	query weir.QueryInfo
	// script runs a bare query again.
	script  weir.Script
	results *results
	badRows display.BadRows
	began   time.Time
	// A named task outlives its view, and a forgotten one has let go of its rows.
	named, live, forgotten bool

	cancel context.CancelFunc
	// An attended task has a view to tell of its end, and told says that someone has.
	attended, stopped, told atomic.Bool

	// last is the status as last known, which a dropped query no longer has.
	mutex sync.Mutex
	last  weir.QueryStatus

	// done is closed once the fields below are set.
	done    chan struct{}
	err     error
	dropped bool
}

// follow makes a task, which waits for a view until it is sent to the background.
func (r *REPL) follow(q weir.QueryInfo) *task {
	t := &task{repl: r, query: q, named: !q.Bare && q.Destination == "", live: q.Live, began: time.Now(), done: make(chan struct{}),
		badRows: display.BadRows{Say: r.terminal.warn}}
	ctx, cancel := context.WithCancel(r.ctx)
	t.cancel, t.results, r.tasks = cancel, newResults(ctx, q, r.format, r.terminal.inPlace()), append(r.tasks, t)
	t.attend(true)
	go func() {
		defer cancel()
		err := t.read(ctx, weir.Following{Ticket: q.Ticket, Wait: true, Recent: keptRows})
		for errors.Is(err, weir.ErrCutOff) && !q.Bare {
			r.terminal.warn(q.Name + " gives rows faster than they can be shown, so some are left out.")
			err = t.read(ctx, weir.Following{})
		}
		if t.dropped = errors.Is(err, weir.ErrDropped); !t.dropped && ctx.Err() == nil {
			t.err = err
		}
		if t.status(); !t.dropped && !t.stopped.Load() && r.ctx.Err() == nil {
			defer func() {
				if !t.attended.Load() {
					r.tellEnd(t)
				}
			}()
		}
		close(t.done)
	}()
	return t
}

func (t *task) read(ctx context.Context, how weir.Following) error {
	return t.repl.backend.Follow(ctx, t.query.Name, how, func(c *weir.Chunk) error {
		if c.BadRow != nil {
			t.badRows.Add(*c.BadRow)
		} else {
			t.results.receive(c)
		}
		return ctx.Err()
	})
}

func (t *task) sends() bool { return t.query.Destination != "" }

func (t *task) attend(attended bool) {
	t.attended.Store(attended)
	t.results.hold(attended)
}

// tellEnd says, once, that an unwatched task is over.
func (r *REPL) tellEnd(t *task) {
	switch name := lang.QuoteName(t.query.Name); {
	case t.told.Swap(true) || t.dropped:
	case t.err != nil:
		r.terminal.fail(fmt.Errorf("%s has failed: %v", name, t.err))
	case t.sends():
		r.terminal.note(fmt.Sprintf("%s has ended. %s", name, t.written()))
	default:
		r.terminal.note(fmt.Sprintf(`%s has ended. \watch %s shows its result.`, name, name))
	}
}

func (t *task) written() string {
	return fmt.Sprintf("Wrote %s to %s.", display.Count(t.status().Progress.RowsOut, "row"), t.query.Destination)
}

func (t *task) stop() {
	t.stopped.Store(true)
	t.cancel()
}

// halt stops a task's query, and waits until what it has sent to an address is safe.
func (r *REPL) halt(t *task) {
	if t.stopped.Store(true); t.sends() && t.running() {
		if _, err := r.backend.Do(r.ctx, requestOf(typed("DROP QUERY IF EXISTS "+lang.QuoteName(t.query.Name)))); r.ctx.Err() == nil {
			r.report(err)
		}
	}
	t.stop()
	<-t.done
}

func (t *task) running() bool {
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

// status asks the engine while the task runs.
func (t *task) status() weir.QueryStatus {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.running() {
		return t.last
	}
	ctx, stop := context.WithTimeout(t.repl.ctx, lookupWait)
	defer stop()
	if status, err := t.repl.backend.Query(ctx, t.query.Name); err == nil {
		t.last = status
	}
	return t.last
}
