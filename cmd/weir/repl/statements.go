package repl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
)

// keptTasks is how many bare queries that are over can be run again by name.
const keptTasks = 20

// runScript applies statements up to the first that fails. A finite query is shown in its turn. A
// live one would hold up the rest, so it starts unseen, and the last of them is shown at the end.
func (r *REPL) runScript(script weir.Script, how viewing) (err error) {
	r.logins.learn(script.Text)
	pieces, advances := piecesOf(script.Text)
	var live *task
	for i := 0; err == nil && i < len(pieces); i++ {
		began := time.Now()
		var started []*task
		started, err = r.apply(script, pieces[i], advances)
		for at, t := range started {
			switch {
			case t.named:
				r.sendBack(t)
			case t.live:
				r.sendBack(live)
				live = t
			case r.watch(t, how) == left && (i+1 < len(pieces) || at+1 < len(started)):
				if skipped := len(slices.Concat(pieces[i+1:]...)); skipped > 0 {
					r.terminal.note(fmt.Sprintf("Skipped %s.", display.Count(int64(skipped), "more statement")))
				}
				for _, t := range append(started[at+1:], live) {
					r.sendBack(t)
				}
				return nil
			}
		}
		if r.timing && err == nil && !slices.Contains(started, live) {
			r.sayTime(began)
		}
	}
	if live != nil && len(pieces) > 1 && r.taskOf(live.query.Name) != live {
		live = nil
	}
	if err != nil || live == nil {
		r.sendBack(live)
		return err
	}
	if r.watch(live, how); r.timing {
		r.sayTime(live.began)
	}
	return nil
}

func (r *REPL) sayTime(began time.Time) {
	r.terminal.note(fmt.Sprintf("Time: %.3f s", time.Since(began).Seconds()))
}

// sendBack lets a task go on unwatched.
func (r *REPL) sendBack(t *task) {
	if t == nil || t.stopped.Load() {
		return
	}
	// This comes first, since an unattended task tells of its own end.
	if name := lang.QuoteName(t.query.Name); t.running() {
		r.terminal.note(fmt.Sprintf(`%s runs in the background. \watch %s shows it, and DROP QUERY %s; stops it.`, name, name, name))
	}
	if t.attend(false); !t.running() {
		r.tellEnd(t)
	}
}

func requestOf(script weir.Script) weir.Request { return weir.Request{Scripts: []weir.Script{script}} }

// apply carries out a piece of a script, and returns the tasks that it has started. If that fails, it does so for the statements before the fault.
func (r *REPL) apply(whole weir.Script, p piece, advances bool) (started []*task, err error) {
	script := p.script(whole, 0, len(p))
	request := requestOf(script)
	request.Attach, request.Trace, request.Virtual = &weir.Following{Wait: true}, r.format == codec.Trace, advances
	var answer *weir.Answer
	err = r.patiently(func(ctx context.Context) (err error) {
		answer, err = r.backend.Do(ctx, request)
		return err
	})
	if half := len(p) / 2; answer == nil && half > 0 && !errors.Is(err, errInterrupted) {
		if started, err = r.apply(whole, p[:half], advances); err != nil {
			return started, err
		}
		more, err := r.apply(whole, p[half:], advances)
		return append(started, more...), err
	} else if answer == nil {
		return nil, err
	}
	for _, notice := range answer.Notices {
		r.terminal.warn(notice)
	}
	for _, report := range answer.Reports {
		err = errors.Join(err, r.printReport(report))
	}
	for _, q := range answer.Queries {
		if err == nil {
			t := r.follow(q)
			if t.script = script; len(p) > 1 || len(answer.Queries) > 1 {
				t.script.Text = q.Statement
			}
			started = append(started, t)
		}
	}
	return started, err
}

// patiently lets Ctrl-C end a statement that looks at a large file or waits for a broker.
func (r *REPL) patiently(do func(context.Context) error) (err error) {
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = do(ctx)
	}()
	began, frames := time.Now(), time.NewTicker(display.Frame)
	defer frames.Stop()
	defer r.terminal.SetFooter()
	var reads <-chan []key
	for {
		select {
		case <-done:
			if err != nil && ctx.Err() != nil {
				err = errInterrupted
			}
			return err
		case <-frames.C:
			if ctx.Err() == nil {
				reads = r.keyboard.await()
			}
			r.terminal.SetFooter(display.Line{Colour: display.Dim, Text: r.waiting(began) + "  Ctrl-C stops"})
		case keys, open := <-reads:
			if reads = nil; !open || r.keyboard.typeAhead(keys) {
				stop()
			}
		case <-r.keyboard.interrupts:
			stop()
		}
	}
}

func (r *REPL) waiting(began time.Time) string {
	if local, ok := r.backend.(Local); ok {
		if address, part := local.Inferring(); address != "" {
			return display.Inferring(address, part)
		}
	}
	return "Waiting… " + display.Span(time.Since(began))
}

// forget lets go of the rows of a bare query that is over.
func (r *REPL) forget(t *task) {
	t.results.discard()
	t.forgotten = true
	kept := 0
	for i, old := range slices.Backward(r.tasks) {
		if !old.running() && (old.forgotten || old.dropped) {
			if kept++; kept > keptTasks {
				r.tasks = slices.Delete(r.tasks, i, i+1)
			}
		}
	}
}

// taskOf returns the task of a query, or nil. It starts to follow one that was made elsewhere, or has been resumed after a failure.
func (r *REPL) taskOf(name string) *task {
	status, err := r.backend.Query(r.ctx, name)
	for _, t := range slices.Backward(r.tasks) {
		if !strings.EqualFold(t.query.Name, name) {
			continue
		} else if t.running() && err == nil || !t.running() && !t.dropped && (t.query.Bare || status.State == weir.Ended || status.State == weir.Failed) {
			return t
		}
		break
	}
	if err != nil || status.Bare {
		return nil
	}
	t := r.follow(status.QueryInfo)
	t.named = true
	return t
}
