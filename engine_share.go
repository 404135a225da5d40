package weir

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// keepsStateHere reports whether some queries have run on this machine alone, and would start empty as tasks of their application.
func (g *group) keepsStateHere(queries []*query) (bool, error) {
	if g.folder == "" {
		return false, nil
	}
	saved, err := checkpoint.Inspect(g.folder, checkpoint.RealDisk{})
	if err != nil {
		return false, err
	}
	for _, part := range saved.Last.Parts {
		for _, kept := range part.Queries {
			if !kept.Spent && slices.ContainsFunc(queries, func(q *query) bool { return q.key() == ownerOf(&kept) }) {
				return true, nil
			}
		}
	}
	return false, nil
}

// writesApart reports whether a new query writes a file from the topics of an application whose instances share the work.
// To join that, it would have to give up writing each row once, or the others their state.
func (c *change) writesApart(q *query) bool {
	sources := slices.DeleteFunc(slices.Clone(q.sources), func(s *plan.Source) bool { return !coordinated(s) })
	if c.config.State == "" || q.job != 0 || !isFile(q.Destination) || slices.ContainsFunc(sources, isJMS) {
		return false
	}
	at := slices.IndexFunc(c.next, func(other *query) bool {
		return other.job != 0 && slices.ContainsFunc(sources, func(s *plan.Source) bool { return applicationsNamed(other.sources, s.Durable) != nil })
	})
	return at >= 0 && c.wouldShare(slices.DeleteFunc(slices.Clone(c.next), func(other *query) bool { return other.job != c.next[at].job }))
}

// wouldShare reports whether the instances of an application would share the work of a job with some queries.
func (e *Engine) wouldShare(queries []*query) bool {
	var outputs []*plan.Output
	for _, q := range queries {
		outputs = append(outputs, &q.Output)
	}
	return !slices.ContainsFunc(queries, (*query).pipes) && slices.ContainsFunc(sourcesRead(outputs), coordinated) && e.session.whyLocal(outputs) == nil
}

// writersOf returns those of the run's queries that send rows or bad rows to a file.
func (r *run) writersOf(file *plan.Endpoint) []*query {
	return slices.DeleteFunc(slices.Clone(r.queries), func(q *query) bool { return !slices.Contains(q.bonds(), fileBond(file)) })
}

// continues reports whether a shared run adds to a file that an earlier one has begun. No checkpoint accounts for such a file.
func (r *run) continues(file *plan.Endpoint) bool {
	return slices.ContainsFunc(r.writersOf(file), func(q *query) bool { return slices.Contains(r.group.written[fileBond(file)], q) })
}

// checkHeaders refuses to add to a CSV file that other queries have begun.
func (r *run) checkHeaders(outputs []*plan.Output) error {
	for _, writers := range csvWriters(outputs) {
		if file := outputs[writers[0]].Destination; r.continues(file) && !slices.Equal(r.writersOf(file), r.group.written[fileBond(file)]) {
			return engine.Blamed(refuse("the queries that write %s would no longer be those that its header was made for; drop them all first, or use another file", file.Address),
				outputs[writers[0]].Name)
		}
	}
	return nil
}

// sharedFile makes a file's destination for a shared run.
func (r *run) sharedFile(file *plan.Endpoint, made func(*plan.Endpoint) (contract.Destination, string, error)) (contract.Destination, string, error) {
	writers, options := r.writersOf(file), map[string]string{}
	if maps.Copy(options, file.Options); r.continues(file) {
		options["append"], options["overwrite"] = "true", "false"
	}
	destination, key, err := made(&plan.Endpoint{Address: file.Address, Options: options, Folder: file.Folder})
	return notedDestination{destination, func() { r.group.written[fileBond(file)] = writers }}, key, err
}

// notedDestination calls a function once it is open.
type notedDestination struct {
	contract.Destination
	opened func()
}

func (d notedDestination) Open(ctx context.Context, shapes []contract.Shape, notify contract.Notify) (contract.Sink, error) {
	sink, err := d.Destination.Open(ctx, shapes, notify)
	if err == nil {
		d.opened()
	}
	return sink, err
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
