package weir

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/engine"
)

// quickCheckpoints is the time between those that cost little, or that other queries wait for.
const quickCheckpoints = 100 * time.Millisecond

// run is a group's job from one start to its end.
type run struct {
	group *group
	// queries run, and the state of the known ones is kept.
	queries, known []*query
	named          map[string]*query
	execution      *Execution
	// shared says that the instances of an application share the work, and stays that they would if its state were not here.
	shared, stays bool
	// parts has what their tasks run, by name.
	parts  map[string][]*plan.Output
	ctx    context.Context
	cancel context.CancelFunc
	// opened is closed when the sources and sinks are open, and decided when the run may go on or has been given up.
	opened, decided chan struct{}
	goesOn          bool
	// returned is closed when err is set, and done when the queries' states are too.
	returned, done chan struct{}
	err            error

	mutex   sync.Mutex
	readers []*feedReader
	sizes   map[*plan.Node]int64
	sized   time.Time
	counted map[*query]taskCounts
}

func (r *run) prepare() (err error) {
	e, first := r.group.engine, r.queries[0]
	var planned []*Query
	var outputs []*plan.Output
	for _, q := range r.queries {
		if err := e.deniedTo(q); err != nil {
			return engine.Blamed(err, q.Name)
		}
		planned, outputs = append(planned, q.Query), append(outputs, &q.Output)
	}
	s, printer := e.session.derived(r), Printer{Trace: first.trace, BadRow: r.badRow}
	if first.bare {
		s.options.Browse, s.options.State = true, nil
		var job *Job
		if first.recording != nil {
			job, err = first.recording.prepare(s, printer, first)
		} else {
			job, err = s.NewPassingJob(printer, first.Query)
		}
		r.execution = &Execution{Job: job, run: job.Run}
		return err
	}
	// Without a state folder the instances of an application keep their checkpoints on Kafka alone, as those of weir run do.
	pipes, shared := slices.ContainsFunc(r.queries, (*query).pipes), e.wouldShare(r.queries)
	if shared {
		if r.stays, err = r.group.keepsStateHere(r.known); err == nil {
			err = r.checkHeaders(outputs)
		}
		if shared = !r.stays; err != nil {
			return err
		}
	}
	if r.shared = shared; e.config.State != "" || !shared {
		if s.options.State, err = r.group.state(); err != nil {
			return err
		}
	}
	for i := 0; shared && i < len(r.queries); i++ {
		// A replaced query starts afresh. The tasks reset only those that have changed.
		s.options.Reset = append(s.options.Reset, r.queries[i].Name)
	}
	if !shared && (pipes || e.config.State == "") {
		s.options.CheckpointEvery = cmp.Or(s.options.CheckpointEvery, quickCheckpoints)
	}
	r.execution, err = s.Prepare(printer, planned...)
	return err
}

func (r *run) decide(goesOn bool) {
	e := r.group.engine
	if r.goesOn = goesOn; goesOn {
		e.mutex.Lock()
		for i, q := range r.queries {
			q.run, q.output = r, i
		}
		e.mutex.Unlock()
		for _, q := range r.queries {
			q.hub.startShares(r.shared)
		}
	} else {
		r.cancel()
	}
	close(r.decided)
}

// awaitDecision reports whether the run goes on.
func (r *run) awaitDecision(ctx context.Context) bool {
	select {
	case <-r.decided:
		return r.goesOn
	case <-ctx.Done():
		return false
	}
}

func (r *run) work() {
	e := r.group.engine
	if r.execution.Job == nil && !r.awaitDecision(r.ctx) {
		r.err = r.execution.Close()
	} else {
		r.err = r.execution.Run(r.ctx)
	}
	stopped := r.ctx.Err() != nil
	if stopped && errors.Is(r.err, context.Canceled) {
		// A destination was too slow for the last checkpoint, so the next run goes on from the one before.
		r.err = nil
	}
	close(r.returned)
	r.cancel()
	if <-r.decided; r.goesOn {
		for _, q := range r.queries {
			e.leaveRun(q)
		}
		e.mutex.Lock()
		e.checkpoints = r.addCheckpoints(e.checkpoints)
		e.mutex.Unlock()
		if r.err != nil {
			e.fail(r.queries, r.err)
		}
		for _, q := range r.queries {
			if r.err == nil && !stopped {
				e.conclude(q, nil)
			}
		}
	}
	close(r.done)
	e.tidySoon()
}
