package weir

import (
	"context"
	"maps"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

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
