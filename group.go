package weir

import (
	"context"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
)

// group is the queries that share a job. It stops at a checkpoint, and goes on from there, whenever they change.
type group struct {
	engine *Engine
	id     int64
	// folder is empty until the job has needed one.
	folder string
	run    *run
	// held has the sources that could not go on from a checkpoint, and so stay open between runs.
	held map[*plan.Source]*heldSource
	// written has, for the bond of each file that a shared run has opened, the queries that write it.
	written map[string][]*query
}

func (e *Engine) group(id int64) *group {
	if e.groups[id] == nil {
		e.groups[id] = &group{engine: e, id: id, held: map[*plan.Source]*heldSource{}, written: map[string][]*query{}}
	}
	return e.groups[id]
}

// follow makes the job run those of the group's queries that should.
func (g *group) follow(members []*query) {
	e := g.engine
	for {
		wanted := slices.DeleteFunc(slices.Clone(members), func(q *query) bool { state := e.stateOf(q); return state == Paused || state == Failed })
		if r := g.run; r != nil && !isClosed(r.done) && !slices.ContainsFunc(r.queries, func(q *query) bool { return !slices.Contains(wanted, q) }) {
			g.release(r.queries)
			return
		} else if r != nil {
			// A failure is noted with its queries.
			_ = g.stop()
			continue
		}
		r, err := g.start(wanted, members)
		if err == nil {
			if r != nil {
				r.decide(true)
			}
			g.release(wanted)
			return
		}
		e.fail(wanted, err)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// release closes the held sources that none of some queries reads.
func (g *group) release(queries []*query) {
	for source, held := range g.held {
		if !slices.ContainsFunc(queries, func(q *query) bool { return slices.Contains(q.sources, source) }) {
			held.close()
			delete(g.held, source)
		}
	}
}

// start returns nil if none of the queries has anything left to do. The job takes no row until it is decided.
func (g *group) start(queries, known []*query) (*run, error) {
	e := g.engine
	ended := func(q *query) bool { return e.stateOf(q) == Ended }
	if !slices.ContainsFunc(queries, func(q *query) bool { return !ended(q) }) {
		return nil, nil
	}
	// A query that has ended still has its columns in a CSV file.
	queries = slices.DeleteFunc(slices.Clone(queries), func(q *query) bool {
		return ended(q) && (q.Destination == nil || onBroker(q.Destination) || q.Subscriptions() != nil)
	})
	r := &run{group: g, queries: queries, known: known, named: map[string]*query{}, counted: map[*query]taskCounts{},
		opened: make(chan struct{}), decided: make(chan struct{}), returned: make(chan struct{}), done: make(chan struct{})}
	for _, q := range queries {
		r.named[q.Name] = q
	}
	r.ctx, r.cancel = context.WithCancel(e.ctx)
	if err := r.prepare(); err != nil {
		r.cancel()
		return nil, err
	}
	if r.execution.Job == nil {
		r.parts = r.execution.parts()
		close(r.opened)
	}
	g.run = r
	go r.work()
	return r, nil
}

// stop returns once the job has taken its last checkpoint.
func (g *group) stop() error {
	r := g.run
	if r == nil {
		return nil
	}
	ran := !isClosed(r.done)
	if r.execution.Job == nil {
		// The tasks take their counts with them.
		for _, q := range r.queries {
			r.sharedProgress(q)
		}
	}
	r.cancel()
	<-r.done
	if g.run = nil; ran {
		return r.err
	}
	return nil
}
