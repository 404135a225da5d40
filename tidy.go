package weir

import (
	"maps"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
)

// keptOver is how many of the queries that are over WHY still knows.
const keptOver = 20

func (e *Engine) keepOver(queries ...*query) {
	e.over = append(e.over, queries...)
	e.over = slices.Delete(e.over, 0, max(len(e.over)-keptOver, 0))
}

// tidySoon tidies once it is the engine's turn.
func (e *Engine) tidySoon() {
	e.mutex.Lock()
	e.untidy = true
	e.mutex.Unlock()
	e.inBackground(func() {
		if e.lock(e.ctx) == nil {
			defer e.unlock()
			e.tidy()
		}
	})
}

// tidy makes the jobs, the stored catalog and the feeds agree with the queries' states.
func (e *Engine) tidy() {
	e.mutex.Lock()
	untidy := e.untidy
	e.mutex.Unlock()
	if !untidy || e.ctx.Err() != nil {
		return
	}
	e.retire()
	members := map[int64][]*query{}
	for _, q := range e.snapshot() {
		members[q.job] = append(members[q.job], q)
		e.group(q.job)
	}
	for id, g := range e.groups {
		if g.follow(members[id]); members[id] != nil {
			continue
		}
		if delete(e.groups, id); g.folder != "" {
			e.removeJob(g.folder)
		}
	}
	e.dropFeeds()
}

// retire takes out of the catalog the bare queries that nobody reads, and the INSERTs of a job that has ended.
func (e *Engine) retire() {
	e.mutex.Lock()
	busy, over, ended := map[int64]bool{}, []*query(nil), false
	for _, q := range e.queries {
		busy[q.job] = busy[q.job] || q.Destination != nil && q.state != Ended
		ended = ended || !q.bare && q.state == Ended && !q.record.Ended
	}
	staying := slices.DeleteFunc(slices.Clone(e.queries), func(q *query) bool {
		leaves := q.unread || q.Destination != nil && !busy[q.job] && q.run == nil
		if leaves {
			over = append(over, q)
		}
		return leaves
	})
	e.untidy = false
	e.mutex.Unlock()
	for _, q := range over {
		ended = ended || !q.bare
		e.session.Forget(q.Query)
		e.definitions.Forget(q.Query)
		q.letGo()
	}
	if over != nil {
		e.publish(staying, func() { e.keepOver(over...) })
	}
	if ended {
		e.save()
	}
}

// dropFeeds lets go of the rows of the streams and tables that nothing can read any more.
func (e *Engine) dropFeeds() {
	defined := map[int64]bool{}
	for _, def := range e.definitions.list {
		if def.stored != nil {
			defined[def.stored.ID] = true
		}
	}
	maps.DeleteFunc(e.feeds, func(_ *plan.Source, f *feed) bool { return !defined[f.id] && f.drop() })
}
