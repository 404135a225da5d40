package weir

import (
	"context"
	"math"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// owner connects the job to the engine.
func (r *run) owner(outputs []*plan.Output) engine.Owner {
	if r.shared {
		return engine.Owner{}
	}
	e := r.group.engine
	return engine.Owner{
		Quiet: !slices.ContainsFunc(sourcesRead(outputs), func(s *plan.Source) bool { return s.Kind == plan.AddressSource }),
		Ready: func(ctx context.Context) {
			if !isClosed(r.opened) {
				close(r.opened)
			}
			r.awaitDecision(ctx)
		},
		Ended: func(output *plan.Output, err error) {
			e.conclude(r.named[output.Name], err)
			e.tidySoon()
		}}
}

// source returns what the job reads in place of a session's source.
func (r *run) source(source *plan.Source, made func() (contract.Source, error)) (contract.Source, error) {
	if source.Kind == plan.ErrorSource && r.shared {
		return nil, nil
	} else if f := r.group.engine.feedFor(source); f != nil {
		return &feedView{feed: f, run: r}, nil
	} else if traits := source.Traits; r.queries[0].bare || r.shared || traits.Finite || traits.Resumable || !traits.Consumed {
		return made()
	}
	if r.group.held[source] == nil {
		inner, err := made()
		if err != nil {
			return nil, err
		}
		r.group.held[source] = &heldSource{Source: inner}
	}
	return r.group.held[source], nil
}

// destination returns nil for an address.
func (r *run) destination(output *plan.Output, endpoint *plan.Endpoint) (destination contract.Destination, key string) {
	if output == nil {
		// A dead letter has one writer.
		taken := func(q *query) bool { return !q.bare && slices.Contains(q.bonds(), fileBond(endpoint)) }
		if r.queries[0].bare && slices.ContainsFunc(r.group.engine.snapshot(), taken) {
			return &hubSink{hub: newHub(QueryInfo{Shape: engine.DeadLetterShape(endpoint)}), run: r}, fileBond(endpoint)
		}
		return nil, ""
	}
	switch q := r.named[output.Name]; {
	case q == nil:
	case q.pipe != nil:
		return &pipe{feed: q.pipe}, q.key()
	case endpoint == nil && r.shared:
		return plainDestination{&hubSink{hub: q.hub, run: r}}, q.key()
	case endpoint == nil:
		return &hubSink{hub: q.hub, run: r}, q.key()
	}
	return nil, ""
}

// plainDestination takes no part in checkpoints.
type plainDestination struct{ contract.Destination }

func (r *run) badRow(bad BadRow) {
	e := r.group.engine
	q := r.named[bad.Query]
	// An INSERT's operators go by its address or its target, as they did before it got a name.
	if at := slices.IndexFunc(r.queries, func(q *query) bool { return q.Destination != nil && q.planned.Query == bad.Query }); q == nil && bad.Query != "" && at >= 0 {
		q = r.queries[at]
	}
	if q == nil {
		q = r.queries[max(0, slices.IndexFunc(r.queries, func(q *query) bool {
			return slices.ContainsFunc(q.sources, func(s *plan.Source) bool { return s.Name == bad.Source })
		}))]
	}
	bad = e.secrets.scrubRow(bad)
	e.badRows.add(bad)
	if q.hub.badRow(bad); e.config.BadRow != nil {
		e.config.BadRow(bad)
	}
}

// startShares empties a relation before a run whose tasks bring their own shares of it, and after one.
func (h *hub) startShares(shared bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if (shared || h.shared) && h.relation != nil && h.relation.Len() > 0 {
		rows := h.relation.First(math.MaxInt)
		rows.Signs = slices.Repeat([]int8{column.Leave}, rows.Len())
		h.broadcast(h.chunk(rows))
	}
	h.shared = shared
}
