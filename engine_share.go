package weir

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// sharedDestination is where the tasks of an application send the rows of a query that is followed.
func (r *run) sharedDestination(q *query, output *plan.Output) (destination contract.Destination, key string) {
	// An instance first opens one sink for all its tasks, from plans that are not finished. A task that asks under another key has its own.
	if q.hub.relation == nil || output.Node.Reads == nil {
		return plainDestination{&hubSink{hub: q.hub, run: r}}, q.key()
	}
	// Like the operators' state, the key goes by what the query computes, and so is the same on every instance.
	alike := 0
	for _, earlier := range r.queries[:slices.Index(r.queries, q)] {
		if parts := r.parts[earlier.Name]; len(parts) > 0 && parts[0].Fingerprint == output.Fingerprint {
			alike++
		}
	}
	return &shareSink{hubSink: hubSink{hub: q.hub, run: r}, own: NewRelation(q.info)}, fmt.Sprint("relation://", output.Fingerprint, "/", alike)
}

// shareSink is one task's share of a relation. The share is in the task's checkpoints, and in the hub while the task runs here.
type shareSink struct {
	hubSink
	own     *Relation
	changed bool
}

func (s *shareSink) Resume(_ context.Context, _ []contract.Shape, _ contract.Notify, _ string, recovery contract.Recovery) (contract.Committer, error) {
	if s.state = recovery.Saved; len(s.state) > 0 {
		var rows column.Batch
		if _, err := new(column.Coder).Decode(s.state, &rows); err != nil {
			return nil, err
		}
		s.own.Apply(&rows)
		s.pass(signed(&rows, column.Enter))
	}
	return s, nil
}

func (s *shareSink) pass(rows *column.Batch) {
	if rows.Len() > 0 {
		s.hub.deliver(s.hub.chunk(rows), s.run.ctx.Done(), false)
	}
}

func (s *shareSink) Encode(parts []contract.Part) contract.Delivery {
	rows := joined(parts)
	return func(context.Context) error {
		s.own.Apply(rows)
		s.changed = true
		s.pass(rows)
		return nil
	}
}

func (s *shareSink) Prepare(context.Context) (contract.Pending, error) {
	if s.changed {
		s.state, s.changed = new(column.Coder).Append(nil, s.own.First(math.MaxInt)), false
	}
	return contract.Pending{State: s.state}, nil
}

// Close takes the share back if the task moves away or starts again. A query that is stopped keeps its rows until its next run.
func (s *shareSink) Close(context.Context) error {
	if s.run.ctx.Err() == nil {
		s.pass(signed(s.own.First(math.MaxInt), column.Leave))
	}
	return nil
}

// signed makes rows that all enter, or all leave.
func signed(rows *column.Batch, sign int8) *column.Batch {
	rows.Signs = slices.Repeat([]int8{sign}, rows.Len())
	return rows
}

// startShares empties a relation before a run whose tasks bring their own shares of it, and after one.
func (h *hub) startShares(shared bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if (shared || h.shared) && h.relation != nil && h.relation.Len() > 0 {
		h.broadcast(h.chunk(signed(h.relation.First(math.MaxInt), column.Leave)))
	}
	h.shared = shared
}
