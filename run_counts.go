package weir

import (
	"context"
	"maps"
	"slices"
	"time"
	"weak"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// sizesLast is how long an estimate of a job's state is used, since making one takes the job's own time.
const sizesLast = 5 * time.Second

// lastSizes waits only a moment for a new estimate.
func (r *run) lastSizes() map[*plan.Node]int64 {
	e, jobs := r.group.engine, r.execution.Jobs()
	r.mutex.Lock()
	stale := time.Since(r.sized) > sizesLast && len(jobs) > 0
	if stale {
		r.sized = time.Now()
	}
	r.mutex.Unlock()
	done := make(chan struct{})
	measure := func() {
		defer close(done)
		r.measure(jobs)
	}
	if stale && e.inBackground(measure) {
		select {
		case <-done:
		case <-time.After(5 * time.Millisecond):
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.sizes
}

// measure keeps the last estimate unless all jobs answer. A task that has moved to another instance never does.
func (r *run) measure(jobs []*Job) {
	ctx, stop := context.WithTimeout(r.ctx, sizesLast)
	defer stop()
	all := map[*plan.Node]int64{}
	for _, job := range jobs {
		sizes, err := job.Sizes(ctx)
		if err != nil {
			return
		}
		maps.Copy(all, sizes)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.sizes = all
}

// taskCounts is what was last seen of a query in each task that a run has had, so that its counts do not fall when one moves away.
type taskCounts map[weak.Pointer[Job]]Progress

// sharedProgress adds up a query's parts in the tasks of this instance.
func (r *run) sharedProgress(q *query) Progress {
	names := map[string]bool{}
	for waiting := []string{q.Name}; len(waiting) > 0; waiting = waiting[1:] {
		names[waiting[0]] = true
		for _, part := range r.parts[waiting[0]] {
			for _, source := range part.Sources() {
				if source.Edge != nil {
					waiting = append(waiting, source.Edge.Name)
				}
			}
		}
	}
	all, seen := Progress{EventTime: column.Dawn, Live: true, Done: 1}, taskCounts{}
	for _, job := range r.execution.Jobs() {
		if parts := slices.DeleteFunc(slices.Clone(job.Plan().Outputs), func(part *plan.Output) bool { return !names[part.Name] }); len(parts) > 0 {
			own := progressOf(job, parts...)
			seen[weak.Make(job)] = own
			all.Current, all.Measured, all.Done = all.Current || own.Current, all.Measured || own.Measured, min(all.Done, own.Done)
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for job, earlier := range r.counted[q] {
		// A task may be gone, or another caller may have looked later.
		if own, runs := seen[job]; !runs || own.RowsIn < earlier.RowsIn || own.RowsOut < earlier.RowsOut {
			seen[job] = earlier
		}
	}
	r.counted[q] = seen
	for _, own := range seen {
		all = own.plus(all)
	}
	return all
}

func (r *run) addCheckpoints(all engine.CheckpointStatus) engine.CheckpointStatus {
	for _, job := range r.execution.Jobs() {
		own := job.Checkpoints()
		if all.Count += own.Count; own.At.After(all.At) {
			all.At, all.Took = own.At, own.Took
		}
	}
	return all
}
