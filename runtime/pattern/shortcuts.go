package pattern

import (
	"slices"

	"github.com/weir-cql/weir/planner/plan"
)

// The bounds of the shortcuts: the rows of an attempt, the conditions, and the entries of the table.
const (
	longestShortcut = 32
	mostScreened    = 8
	mostBranches    = 1 << 18
)

// shortcuts remembers what became of short attempts. Where the screens decide every condition, that
// depends only on the verdicts on the attempt's rows, so most rows cost one step down a tree of them.
type shortcuts struct {
	// screened lists the variables that have a condition. Their verdicts on a row are the bits of its branch.
	screened []int
	// branches has, for each outcome and branch, the next outcome or 0. The roots are the two starts.
	branches []int32
	outcomes []outcome
}

type outcome struct {
	fate fate
	// A match has its path, its rows by set, and how far it skips.
	skip int32
	path []int32
	sets []setRows
}

// newShortcuts returns nil for a pattern that can have none.
func newShortcuts(r *recognizer) *shortcuts {
	s := &shortcuts{}
	for v, variable := range r.Variables {
		if variable.Condition != nil {
			s.screened = append(s.screened, v)
		}
	}
	if r.seedsAll || r.Deadline.Lasts() || r.measures.ahead > 0 || len(s.screened) > mostScreened ||
		len(r.Positions) > r.limits.width || slices.Contains(r.conditions.screens.passing, undecided) {
		return nil
	}
	s.add(outcome{})
	s.add(outcome{})
	return s
}

func (s *shortcuts) add(o outcome) int32 {
	s.outcomes, s.branches = append(s.outcomes, o), append(s.branches, make([]int32, 1<<len(s.screened))...)
	return int32(len(s.outcomes) - 1)
}

// cutShort takes a key that has no trellis on by shortcuts, and reports whether that was all there was to do.
func (r *recognizer) cutShort(p *partition) bool {
	s, rows := r.shortcuts, p.rows.Items()
	for row := p.head + p.walked; row < p.arrived; row = p.head + p.walked {
		if p.walked == 0 {
			p.outcome = r.startOf(p, row)
		}
		branch, seen, verdicts := int(p.outcome), refuted, r.conditions.screens.of(rows[row].slot)
		for _, v := range s.screened {
			branch, seen = branch<<1|int(verdicts[v]&proved), seen|verdicts[v]
		}
		if seen >= undecided || r.Deadline != plan.NoDeadline && r.beyondDeadline(p, r.timeOf(p, row)) {
			return false
		}
		if s.branches[branch] == 0 && !r.learn(p, branch) {
			return false
		}
		p.outcome, p.walked = s.branches[branch], p.walked+1
		switch o := &s.outcomes[p.outcome]; o.fate {
		case dead:
			p.walked = 0
			r.pass(p)
		case settled:
			found := r.matchAt(p, p.head, o.path)
			found.sets = o.sets
			r.give(p, found)
			p.walked, p.head = 0, p.head+o.skip
		}
	}
	return p.head == p.arrived || !r.ended && !r.overdue(p)
}

// learn runs the oldest attempt by itself over one row more than it has walked, and notes the outcome if there is room.
func (r *recognizer) learn(p *partition, branch int) bool {
	s := r.shortcuts
	if p.walked >= longestShortcut || len(s.branches) >= mostBranches {
		return false
	}
	t := r.restart(p, true)
	for range p.walked + 1 {
		r.feed(p, t)
	}
	start := p.rows.Items()[p.head].start
	learnt := outcome{fate: t.nodes[start].fate}
	var problem string
	if learnt.fate == settled {
		r.follow(t, start)
		learnt.path, learnt.sets = slices.Clone(r.path), r.measures.sorted(r.path)
		learnt.skip, problem = r.skip()
	}
	if r.release(p); problem != "" {
		return false
	}
	added := s.add(learnt)
	s.branches[branch] = added
	return true
}
