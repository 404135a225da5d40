package repl

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

// keptTasks is how many bare queries that are over WHY still knows.
const keptTasks = 20

// runScript applies statements up to the first that fails. A finite query is shown in its turn. A
// live one would hold up the rest, so it starts unseen, and the last of them is shown at the end.
func (r *REPL) runScript(script weir.Script, how viewing) error {
	statements, err := r.session.Parse(script)
	var live *task
	for i := 0; err == nil && i < len(statements); i++ {
		began := time.Now()
		var t *task
		switch t, err = r.apply(statements[i]); {
		case t == nil || t.named:
		case t.live:
			r.sendBack(live)
			live = t
		case r.watch(t, how) == left && i+1 < len(statements):
			r.terminal.note(fmt.Sprintf("Skipped %s.", display.Count(int64(len(statements)-i-1), "more statement")))
			r.sendBack(live)
			return nil
		}
		if r.timing && err == nil && (t == nil || t.named || !t.live) {
			r.sayTime(began)
		}
	}
	if err != nil || live == nil || live.stopped.Load() {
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
	if t.attend(false); !t.running() {
		r.tellEnd(t)
		return
	}
	name := lang.QuoteName(t.query.Name)
	r.terminal.note(fmt.Sprintf(`%s runs in the background. \watch %s shows it, and DROP QUERY %s; stops it.`, name, name, name))
}

// apply carries out a statement, and returns the task that it has started, if any.
func (r *REPL) apply(statement weir.Statement) (*task, error) {
	switch ast := statement.Statement.(type) {
	case *lang.Why:
		if t := r.taskNamed(ast.Name.Text); t != nil {
			return nil, r.printReport(t.why().Report())
		}
	case *lang.Show:
		if ast.What == "QUERIES" {
			return nil, r.printReport(r.showQueries())
		}
	}
	outcome, err := r.applyPatiently(statement)
	if err != nil {
		return nil, err
	}
	r.definitions.Add(statement, outcome)
	if i := slices.IndexFunc(r.tasks, func(t *task) bool { return t.query == outcome.Dropped }); i >= 0 {
		r.halt(r.tasks[i])
		r.tasks = slices.Delete(r.tasks, i, i+1)
	}
	switch {
	case outcome.Report != nil:
		return nil, r.printReport(outcome.Report)
	case outcome.Started != nil:
		return r.start(statement, outcome.Started)
	}
	return nil, nil
}

// applyPatiently lets Ctrl-C end a statement that looks at a large file or waits for a broker.
func (r *REPL) applyPatiently(statement weir.Statement) (outcome weir.Outcome, err error) {
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcome, err = r.session.Apply(ctx, statement)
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
			return outcome, err
		case <-frames.C:
			if ctx.Err() == nil {
				reads = r.keyboard.await()
			}
			r.terminal.SetFooter(display.Line{Colour: display.Dim, Text: display.Looking(r.session, began) + "  Ctrl-C stops"})
		case keys, open := <-reads:
			if reads = nil; !open || r.keyboard.typeAhead(keys) {
				stop()
			}
		case <-r.keyboard.interrupts:
			stop()
		}
	}
}

func (r *REPL) start(statement weir.Statement, q *weir.Query) (*task, error) {
	created, prints := statement.Statement.(*lang.CreateQuery)
	if !prints {
		// Its address would be a name that is hard to type, and that another may have.
		r.senders++
		q.Name = "insert" + strconv.Itoa(r.senders)
	}
	t := r.newTask(statement, q)
	t.named = prints && created.Name.Text != ""
	var job *weir.Job
	var err error
	if t.named {
		job, err = r.session.NewJob(t.printer(), q)
	} else {
		job, err = r.session.NewPassingJob(t.printer(), q)
	}
	if err != nil {
		r.forget(t)
		return nil, err
	}
	for _, s := range job.Sources() {
		if address := s.Source.Endpoint.Address; address != "" && s.Source.Inferred {
			r.known[lang.QuoteString(address)] = s.Source.Columns
		}
	}
	r.tasks = append(r.tasks, t)
	if t.attend(!t.named); t.named {
		r.sendBack(t)
	}
	r.launch(t, job)
	return t, nil
}

// forget takes a bare query that is over out of the catalog, and lets go of its rows.
func (r *REPL) forget(t *task) {
	r.session.Forget(t.query)
	r.definitions.Forget(t.query)
	t.results.discard()
	t.forgotten = true
	kept := 0
	for i, old := range slices.Backward(r.tasks) {
		if old.forgotten && !old.running() {
			if kept++; kept > keptTasks {
				r.tasks = slices.Delete(r.tasks, i, i+1)
			}
		}
	}
}

// taskNamed returns the newest task of a name, or nil.
func (r *REPL) taskNamed(name string) *task {
	for _, t := range slices.Backward(r.tasks) {
		if strings.EqualFold(t.query.Name, strings.Trim(name, "`")) {
			return t
		}
	}
	return nil
}

func (r *REPL) showQueries() *weir.Report {
	report := &weir.Report{Columns: []string{"name", "state", "in", "out", "bad", "statement"}}
	for _, t := range r.tasks {
		if p, number := t.progress(), func(n int64) string { return strconv.FormatInt(n, 10) }; !t.forgotten {
			report.Rows = append(report.Rows, []string{t.query.Name, t.state(), number(p.RowsIn), number(p.RowsOut), number(p.BadRows),
				strings.Join(oneLiners(t.text()), " ")})
		}
	}
	return report
}
