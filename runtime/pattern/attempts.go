package pattern

import (
	"fmt"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// advance feeds a key's rows to the automaton and concludes its attempts, oldest first, until it must wait.
func (r *recognizer) advance(p *partition) {
	if r.shortcuts != nil && p.trellis == nil && r.cutShort(p) {
		return
	}
	p.walked = 0
	for p.head < p.arrived {
		t := p.trellis
		if t == nil || p.head >= t.seeded && p.head > t.base {
			t = r.restart(p, false)
		}
		if p.head < t.fed {
			row := &p.rows.Items()[p.head]
			if row.flags&rowDone != 0 || t.nodes[row.start].fate == dead {
				r.pass(p)
				continue
			}
			if t.nodes[row.start].fate == settled {
				if !r.conclude(p, r.settledMatch(p, t, p.head)) {
					return
				}
				continue
			}
		}
		unfed := t.fed < p.arrived
		beyond := unfed && r.Deadline != plan.NoDeadline && r.beyondDeadline(p, r.timeOf(p, t.fed))
		switch {
		case unfed && !beyond && (r.conditions.ahead == 0 && !r.AllMatches || !r.blocked(p, t)):
			r.feed(p, t)
		case unfed && !beyond && !r.seedsAll && !t.alone(p):
			r.restart(p, true) // A later attempt that waits for NEXT must not hold up the oldest.
		case beyond || r.overdue(p) && (!unfed || !r.AllMatches):
			if !r.cutOff(p, t) {
				return
			}
		case r.ended:
			r.found = r.found[:0]
			r.resolve(t, t.frontier, int32(len(t.nodes)), p.head)
			r.giveSettled(p, t)
		default:
			return
		}
	}
}

// restart begins an empty trellis at a key's oldest attempt.
func (r *recognizer) restart(p *partition, solo bool) *trellis {
	if last := len(r.spare) - 1; p.trellis == nil && last >= 0 {
		p.trellis, r.spare = r.spare[last], r.spare[:last]
	} else if p.trellis == nil {
		p.trellis = new(trellis)
	}
	p.trellis.reset(p.head, solo)
	r.tail.trellis = nil
	return p.trellis
}

// alone reports whether a trellis is that of the oldest attempt only.
func (t *trellis) alone(p *partition) bool {
	return t.base == p.head && t.seeded <= t.base+1 && (t.solo || t.fed == t.base)
}

// beyondDeadline reports whether a row at some time is too late for the oldest attempt.
func (r *recognizer) beyondDeadline(p *partition, at int64) bool {
	due := column.Later(r.timeOf(p, p.head), r.Length)
	return r.Deadline != plan.DurationMultiples && (at > due || at == due && r.Deadline == plan.Within)
}

func (r *recognizer) overdue(p *partition) bool {
	return r.Deadline != plan.NoDeadline && r.Deadline != plan.DurationMultiples &&
		column.Later(r.timeOf(p, p.head), r.Length) <= r.closed
}

// pass moves on from the oldest attempt.
func (r *recognizer) pass(p *partition) {
	if r.Rows == lang.AllRowsWithUnmatched && p.rows.Items()[p.head].flags&rowMatched == 0 {
		r.measures.unmatched(r.matchAt(p, p.head, nil))
		r.sendIfFull()
	}
	p.head++
}

// cutOff ends the oldest attempt at its deadline. It reports false if its match waits for NEXT.
func (r *recognizer) cutOff(p *partition, t *trellis) bool {
	if p.head == t.fed {
		r.pass(p)
		return true
	}
	if r.Deadline.Lasts() {
		t.stamp++
		r.mark(t, p.head)
	}
	start := p.rows.Items()[p.head].start
	marked := t.nodes[start].mark == t.stamp
	switch {
	case r.AllMatches && r.Deadline.Lasts() && marked:
		r.giveAll(p, t, p.head, r.limits.ending)
	case r.AllMatches:
	case marked || r.ends[t.nodes[start].position] == settled:
		r.firstMarked(t, start)
		return r.conclude(p, r.matchAt(p, p.head, r.path))
	}
	r.pass(p)
	return true
}

// ring gives the matches that are at a multiple of their duration, and reports whether any attempt is complete.
func (r *recognizer) ring(p *partition) bool {
	t := p.trellis
	t.stamp++
	r.mark(t, p.head)
	slices.Sort(r.found)
	for _, row := range r.found {
		switch held := p.rows.Items()[row]; {
		case held.flags&rowDone != 0 || r.nextMultiple(p, row, r.now-1) != r.now:
		case r.AllMatches:
			r.giveAll(p, t, row, r.limits.ending)
		default:
			r.firstMarked(t, held.start)
			r.give(p, r.matchAt(p, row, r.path))
			for skipped := r.resume(p, row) - 1; skipped > row; skipped-- {
				p.rows.Items()[skipped].flags |= rowDone
			}
		}
	}
	return slices.ContainsFunc(r.found, func(row int32) bool { return p.rows.Items()[row].flags&rowDone == 0 })
}

// conclude gives the match of the oldest attempt, and skips on. It reports false if
// the measures read a row that has not come.
func (r *recognizer) conclude(p *partition, found *match) bool {
	if r.measures.ahead > 0 && !r.ended && r.measures.waits(found) {
		return false
	}
	r.give(p, found)
	if p.head = r.resume(p, p.head); r.renumbers {
		r.release(p)
	}
	return true
}

// resume returns the row at which the search goes on after the path, which starts at a row.
func (r *recognizer) resume(p *partition, start int32) int32 {
	skip, problem := r.skip()
	if problem != "" {
		r.fail(p, start, "AFTER MATCH SKIP cannot go to "+r.SkipName+", which "+problem)
	}
	return start + skip
}

// skip returns how far after the path's start the search goes on. A skip with a problem goes past the last row.
func (r *recognizer) skip() (rows int32, problem string) {
	past := int32(len(r.path))
	if past == 0 || r.Skip == lang.SkipToNextRow {
		return 1, ""
	} else if r.Skip == lang.SkipPastLastRow {
		return past, ""
	}
	members, at, step := r.Sets[r.SkipSet], 0, 1
	if r.Skip == lang.SkipToLast {
		at, step = len(r.path)-1, -1
	}
	for ; at >= 0 && at < len(r.path) && !members[r.Positions[r.path[at]].Variable]; at += step {
	}
	switch {
	case at == 0:
		return past, "is the first row of the match"
	case at < 0 || at == len(r.path):
		return past, "has no row in the match"
	}
	return int32(at), ""
}

func (r *recognizer) matchAt(p *partition, start int32, path []int32) *match {
	m := &r.measures.match
	m.rows, m.start, m.path, m.sets, m.at, m.rank = p.rows.Items()[:p.arrived], start, path, nil, r.now, r.rank
	m.isTail, m.shared, m.dropped = false, 0, nil
	return m
}

// give numbers a match and emits it.
func (r *recognizer) give(p *partition, found *match) {
	if !found.isTail {
		r.tail.trellis = nil
	}
	p.matches++
	found.number = p.matches
	r.measures.add(found)
	if r.Rows == lang.AllRowsWithUnmatched {
		for i := range int32(max(len(found.path), 1)) {
			p.rows.Items()[found.start+i].flags |= rowMatched
		}
	}
	r.sendIfFull()
}

func (r *recognizer) sendIfFull() {
	if r.measures.load >= chunk {
		r.measures.flush(r.out)
	}
}

// giveSettled emits the matches that have just settled, if they need not wait their turn.
func (r *recognizer) giveSettled(p *partition, t *trellis) {
	if !r.independent {
		return
	}
	slices.Sort(r.found)
	for _, row := range r.found {
		p.rows.Items()[row].flags |= rowDone
		r.give(p, r.settledMatch(p, t, row))
	}
}

// giveEnding emits every match that ends with the row just fed.
func (r *recognizer) giveEnding(p *partition, t *trellis) {
	last := &p.rows.Items()[t.fed-1]
	if last.flags&rowEnded != 0 {
		return
	}
	last.flags |= rowEnded
	t.stamp++
	r.mark(t, p.head)
	slices.Sort(r.found)
	room := r.limits.ending
	for _, row := range r.found {
		if room = r.giveAll(p, t, row, room); room < 0 {
			return
		}
	}
}

// giveAll emits the marked matches from a row, as far as there is room. It returns the room left, or -1.
func (r *recognizer) giveAll(p *partition, t *trellis, start int32, room int) int {
	r.firstMarked(t, p.rows.Items()[start].start)
	for more := true; more; more = r.nextMarked(t) {
		if room--; room < 0 {
			r.fail(p, t.fed-1, fmt.Sprintf("more than %d matches end at this row, and the rest are dropped", r.limits.ending))
			break
		}
		r.give(p, r.matchAt(p, start, r.path))
	}
	return room
}

// overflow acts on a trellis that is past a limit. If the oldest attempt by itself is not the cause,
// the others wait their turn.
func (r *recognizer) overflow(p *partition, t *trellis) {
	if !r.seedsAll && !t.alone(p) {
		r.restart(p, true)
		return
	}
	reason := fmt.Sprintf("the partial matches of this row's key have more than %d rows", r.limits.size)
	if t.width() > r.limits.width {
		reason = fmt.Sprintf("this row's key has more than %d partial matches", r.limits.width)
	}
	r.fail(p, t.fed-1, reason+", and they are dropped; add WITHIN, or narrow the pattern's conditions")
	for p.head < t.fed {
		r.pass(p)
	}
}
