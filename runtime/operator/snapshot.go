package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

func newBag(n *plan.Node, store *state.Store) *state.Bag {
	input := n.Inputs[0]
	bag := state.NewBagIn(store, nil, input.InOrder || input.Flow == plan.Stream)
	if groups, ok := input.Op.(*plan.Aggregate); ok && input.Flow == plan.Changes {
		if keys := n.Reads[0][:len(groups.Keys)]; len(state.Live(keys)) == len(keys) {
			bag.IdentifyBy(state.Live(keys))
		}
	}
	return bag
}

// snapshot is RSTREAM. It keeps its input's rows.
type snapshot struct {
	clocks   []plan.Clock
	relation *state.Bag
	// held counts each clock's rows, and last is the time of the last step.
	held  []int64
	last  int64
	slots []int32
	picks picks
	cursors
}

func newSnapshot(n *plan.Node, op *plan.Snapshot) *snapshot {
	return &snapshot{clocks: op.Clocks, relation: newBag(n, state.NewUndatedStore(n.Reads[0])), held: make([]int64, len(op.Clocks))}
}

func (s *snapshot) Run(in []*column.Batch, p Progress, out *Output) {
	s.relation.Read(in[0])
	end := min(p.Until, column.Later(p.Horizon, 1))
	for s.start(in); s.next(); {
		due := s.repeatBefore(min(s.step.Time, end), out) == s.step.Time
		for row := s.from[0]; row < s.to[0]; row++ {
			s.relation.Apply(row, in[0].Sign(row))
		}
		for i, clock := range s.clocks {
			for row := s.from[clock.Input]; row < s.to[clock.Input]; row++ {
				s.held[i] += int64(in[clock.Input].Sign(row))
				due = true
			}
		}
		if s.last = s.step.Time; due && s.last < end {
			s.give(s.step, out)
		}
	}
	s.repeatBefore(end, out)
	s.picks.flush(out, &s.relation.Batch)
}

// repeatBefore gives the relation at the slides before a time, and returns the first slide after those.
func (s *snapshot) repeatBefore(end int64, out *Output) int64 {
	if s.relation.Empty() && end > s.last {
		s.last = end - 1
	}
	for {
		next := column.Forever
		for i, clock := range s.clocks {
			if clock.Repeat.Every != 0 && s.held[i] > 0 {
				next = min(next, clock.Repeat.Ceiling(s.last+1))
			}
		}
		if next >= end {
			return next
		}
		s.last = next
		s.give(column.Step{Time: next}, out)
	}
}

func (s *snapshot) give(step column.Step, out *Output) {
	s.slots = s.relation.AppendSlots(s.slots[:0])
	for _, slot := range s.slots {
		s.picks.add(out, slot, step, column.Enter)
		if out.Full() {
			s.picks.flush(out, &s.relation.Batch)
		}
	}
}

func (s *snapshot) Save() []*column.Batch {
	return []*column.Batch{s.relation.Save(), Numbers(append([]int64{s.last}, s.held...)...)}
}

func (s *snapshot) Load(tables []*column.Batch) {
	s.relation.Load(tables[0])
	s.last = NumbersOf(tables[1])[0]
	copy(s.held, NumbersOf(tables[1])[1:])
}
