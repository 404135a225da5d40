package engine

import (
	"context"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// Owner is what a job tells a program whose queries come and go. The zero value is told nothing.
type Owner struct {
	// Ready is called once all sources and sinks are open. No row is taken before it returns.
	Ready func(ctx context.Context)
	// Ended is told, on the job's goroutine, of a query that is complete or has failed while others go on.
	Ended func(output *plan.Output, err error)
	// Quiet says that the live sources give a piece whenever their time matters, so that an idle job may sleep.
	Quiet bool
}

// mostVisits is how many visits may wait for the job's goroutine.
const mostVisits = 16

// visit calls a function between two pieces of input, and waits for that. The caller ends ctx when the job ends.
func (j *Job) visit(ctx context.Context, do func()) error {
	done := make(chan struct{})
	select {
	case j.visits <- func() { do(); close(done) }:
		j.nudge()
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Flush waits until what has come of the input so far has been delivered and committed.
func (j *Job) Flush(ctx context.Context) error { return j.visit(ctx, j.flush) }

func (j *Job) flush() {
	if k := j.keeper; k == nil {
		if _, err := j.prepareOutlets().flush(); err != nil {
			j.abort(err)
		}
	} else if k.wait(); k.changed {
		k.checkpointNow()
	}
}

// Sizes returns about how many bytes each node holds.
func (j *Job) Sizes(ctx context.Context) (map[*plan.Node]int64, error) {
	sizes := make(chan map[*plan.Node]int64, 1)
	if err := j.visit(ctx, func() { sizes <- j.sizes() }); err != nil {
		return nil, err
	}
	return <-sizes, nil
}

func (j *Job) sizes() map[*plan.Node]int64 {
	sizes := j.graph.Sizes()
	for _, l := range j.lanes {
		sizes[l.scan] += l.waiting.Bytes()
	}
	return sizes
}

// attendToOwner receives the visits that wait, and tells of the queries that have just ended.
func (j *Job) attendToOwner(ctx context.Context) {
	for len(j.visits) > 0 && ctx.Err() == nil {
		(<-j.visits)()
	}
	fresh := func(r *results) bool { return r.until == column.Forever && !r.stopped && !r.told }
	if j.config.Owner.Ended == nil || j.trial != nil || ctx.Err() != nil || !slices.ContainsFunc(j.results, fresh) || j.finished() {
		return
	}
	j.flush()
	for _, r := range j.results {
		if fresh(r) && !j.failed() {
			r.told = true
			j.config.Owner.Ended(r.output, nil)
		}
	}
}
