package weir

import (
	"slices"
	"time"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// The clock is given often enough for the shortest window.
const (
	fineTick, coarseTick = 50 * time.Millisecond, 500 * time.Millisecond
	longWindow           = int64(10 * time.Second)
	endlessly            = time.Duration(plan.Endless)
)

// planClock finds out for how long after a row the mere passing of time can change a result.
func (r *feedReader) planClock() {
	r.period = coarseTick
	ownTimes, allOwn := []*feed(nil), r.feed.source.Table
	for _, q := range r.queries {
		own, foreign, clocked := false, false, false
		for _, source := range q.sources {
			foreign = foreign || source.Kind == plan.AddressSource && !source.Table
		}
		for _, f := range q.feeds {
			if own, clocked = own || f.ownTime(), clocked || !f.ownTime() && !f.source.Table; f.ownTime() {
				ownTimes = append(ownTimes, f)
			}
			if !slices.Contains(r.watched, f) {
				r.watched = append(r.watched, f)
			}
		}
		if allOwn = allOwn && own && !foreign && !clocked; planner.Stateless(&plan.Output{Node: q.drawn}) {
			continue
		}
		reach, shortest := reachOf(q.drawn)
		if r.linger = max(r.linger, reach); foreign || own || slices.ContainsFunc(q.sources, liveAddress) {
			r.linger, shortest = endlessly, 0
		}
		if shortest < longWindow {
			r.period = fineTick
		}
	}
	if allOwn {
		r.streams = ownTimes
	}
	if allOwn || r.feed.ownTime() {
		r.linger = 0
	}
}

func liveAddress(source *plan.Source) bool {
	return source.Kind == plan.AddressSource && !source.Traits.Finite
}

// reachOf bounds how long a row has effects under a node, and returns the shortest length of time there.
func reachOf(root *plan.Node) (reach time.Duration, shortest int64) {
	total, shortest := int64(coarseTick), plan.Endless
	plan.Walk([]*plan.Node{root}, func(n *plan.Node) {
		var length, every int64
		switch op := n.Op.(type) {
		case *plan.Range:
			if length, every = op.Length, op.Slide.Every; length == plan.Endless && every == 0 {
				length = 0
			}
		case *plan.Tumble:
			// A day of a calendar may be longer.
			length, every = op.Length, op.Length
		case *plan.Session:
			length = op.Gap
		case *plan.Pace:
			if every = op.Every; every > 0 {
				length = plan.Endless
			}
		case *plan.Recognize:
			if every = op.Length; every > 0 && every != plan.Endless {
				length = plan.Endless
			}
		case *plan.Matching:
			length, shortest = plan.Endless, 0
		}
		for _, part := range []int64{length, every} {
			if total = column.Later(total, part); part > 1 {
				shortest = min(shortest, part)
			}
		}
	})
	return time.Duration(total), shortest
}

// clock returns the time that the feed has reached. The caller holds the mutex.
func (r *feedReader) clock() int64 {
	f := r.feed
	if f.settled.Virtual != column.Dawn || f.ownTime() || r.ends {
		return f.settled.Virtual
	} else if r.streams == nil {
		return f.now()
	}
	newest := column.Dawn
	for _, stream := range r.streams {
		newest = max(newest, stream.newest)
	}
	return max(newest+1, plan.Beginning)
}
