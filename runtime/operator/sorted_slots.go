package operator

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// sortedSlots keeps the slots of many groups, each group in order. Many have only one, which needs no tree.
type sortedSlots struct {
	rows   *column.Batch
	order  []plan.SortColumn
	forest state.Forest[sortedSlot]
	// groups has for each group None, its only slot, or a place in trees with its bits flipped.
	groups []int32
	trees  []state.Tree
	free   []int32
}

// sortedSlot has the start of its row's sort key, so that most comparisons need not load the row.
type sortedSlot struct {
	prefix uint64
	slot   int32
}

// newSortedSlots sorts the rows of a store. Tie, unless it is nil, orders the slots of equal rows.
func newSortedSlots(store *state.Store, order []plan.SortColumn, tie func(x, y int32) int) *sortedSlots {
	s := &sortedSlots{rows: &store.Batch, order: order}
	s.forest.Apart, s.forest.Compare = true, func(x, y sortedSlot) int {
		if x.prefix != y.prefix {
			return cmp.Compare(x.prefix, y.prefix)
		}
		if c := compareRows(s.rows, order, int(x.slot), int(y.slot)); c != 0 || tie == nil {
			return c
		}
		return tie(x.slot, y.slot)
	}
	return s
}

func (s *sortedSlots) sorted(slot int32) sortedSlot {
	if len(s.order) == 0 {
		return sortedSlot{slot: slot}
	}
	return sortedSlot{sortPrefix(&s.rows.Columns[s.order[0].Column], s.order[0], int(slot)), slot}
}

// sortPrefix maps values to numbers such that a smaller number means an earlier value.
func sortPrefix(v *column.Vector, key plan.SortColumn, row int) (prefix uint64) {
	const signBit = 1 << 63
	switch {
	case v.IsNull(row):
		return uint64(flag(key.NullsFirst) - 1)
	case v.Layout() == column.IntLayout:
		prefix = uint64(v.Ints[row]) ^ signBit
	case v.Layout() == column.FloatLayout:
		prefix = uint64(column.FloatKey(v.Floats[row])) ^ signBit
	case v.Type.Kind != lang.Decimal:
		var start [8]byte
		copy(start[:], v.Texts[row])
		prefix = binary.BigEndian.Uint64(start[:])
	}
	if key.Descending {
		return math.MaxUint64 - prefix
	}
	return prefix
}

func (s *sortedSlots) compare(x, y int32) int { return s.forest.Compare(s.sorted(x), s.sorted(y)) }

func (s *sortedSlots) of(group int32) int32 {
	if int(group) >= len(s.groups) {
		return state.None
	}
	return s.groups[group]
}

func (s *sortedSlots) len(group int32) int64 {
	if held := s.of(group); held < 0 {
		return s.trees[^held].Len
	}
	return flag(s.of(group) != state.None)
}

func (s *sortedSlots) add(group, slot int32) {
	held := s.of(group)
	if held == state.None {
		s.groups = state.Reach(s.groups, group)
		s.groups[group] = slot
		return
	}
	if alone := held; alone > 0 {
		if last := len(s.free) - 1; last >= 0 {
			held, s.free = s.free[last], s.free[:last]
		} else {
			held, s.trees = ^int32(len(s.trees)), column.Extend(s.trees, 1)
		}
		s.groups[group] = held
		s.forest.Change(&s.trees[^held], s.sorted(alone), 1)
	}
	s.forest.Change(&s.trees[^held], s.sorted(slot), 1)
}

// remove takes out a slot that compares equal to another, and returns it or None.
func (s *sortedSlots) remove(group, like int32) int32 {
	held := s.of(group)
	if held >= 0 {
		if held == state.None || held != like && s.compare(held, like) != 0 {
			return state.None
		}
		s.groups[group] = state.None
		return held
	}
	removed := s.forest.Change(&s.trees[^held], s.sorted(like), -1)
	if s.trees[^held].Len == 0 {
		s.groups[group], s.free = state.None, append(s.free, held)
	}
	return removed.slot
}

// at returns a group's slot of some rank, or None if it has no slot.
func (s *sortedSlots) at(group int32, rank int64) int32 {
	held := s.of(group)
	if held >= 0 {
		return held
	}
	return s.forest.At(s.trees[^held], rank).slot
}

func (s *sortedSlots) first(group int32) int32 { return s.at(group, 0) }
func (s *sortedSlots) last(group int32) int32  { return s.at(group, s.len(group)-1) }

// appendAll adds the slots of all groups to a slice.
func (s *sortedSlots) appendAll(slots []int32) []int32 {
	for _, held := range s.groups {
		if held > 0 {
			slots = append(slots, held)
		}
	}
	for _, tree := range s.trees {
		for item := range s.forest.All(tree) {
			slots = append(slots, item.slot)
		}
	}
	return slots
}
