package operator

import (
	"github.com/tidwall/btree"

	"github.com/weir-cql/weir/runtime/state"
)

// sortedSlots keeps the slots of many groups, each group in order. Many have only one, which stays out of the tree.
type sortedSlots struct {
	tree    *btree.BTreeG[sortedSlot]
	groups  []slotGroup
	compare func(x, y int32) int
}

type slotGroup struct {
	// alone is set while the group has none in the tree.
	alone, inTree int32
}

type sortedSlot struct {
	group, slot int32
	// edge puts a probe before (-1) or after (1) its whole group; tie does that among equal rows.
	edge, tie int8
}

func newSortedSlots(compare func(x, y int32) int) *sortedSlots {
	less := func(x, y sortedSlot) bool {
		if x.group != y.group || x.edge != y.edge {
			return x.group < y.group || x.group == y.group && x.edge < y.edge
		}
		if c := compare(x.slot, y.slot); c != 0 {
			return c < 0
		}
		return x.tie < y.tie || x.tie == y.tie && x.slot < y.slot
	}
	return &sortedSlots{tree: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}), compare: compare}
}

func (s *sortedSlots) add(group, slot int32) {
	s.groups = state.Reach(s.groups, group)
	g := &s.groups[group]
	if *g == (slotGroup{}) {
		g.alone = slot
		return
	} else if g.alone != state.None {
		s.tree.Set(sortedSlot{group: group, slot: g.alone})
		*g = slotGroup{inTree: 1}
	}
	s.tree.Set(sortedSlot{group: group, slot: slot})
	g.inTree++
}

func (s *sortedSlots) remove(group, slot int32) {
	if g := &s.groups[group]; g.alone == slot {
		g.alone = state.None
	} else if _, found := s.tree.Delete(sortedSlot{group: group, slot: slot}); found {
		g.inTree--
	}
}

// nearest returns the slot of the probe's group that is next to it, or None.
func (s *sortedSlots) nearest(probe sortedSlot) int32 {
	if int(probe.group) >= len(s.groups) {
		return state.None
	} else if g := s.groups[probe.group]; g.inTree == 0 {
		return g.alone
	}
	found := state.None
	take := func(item sortedSlot) bool {
		if item.group == probe.group {
			found = item.slot
		}
		return false
	}
	if probe.edge > 0 {
		s.tree.Descend(probe, take)
	} else {
		s.tree.Ascend(probe, take)
	}
	return found
}

func (s *sortedSlots) first(group int32) int32 { return s.nearest(sortedSlot{group: group, edge: -1}) }
func (s *sortedSlots) last(group int32) int32  { return s.nearest(sortedSlot{group: group, edge: 1}) }

// removeEqual takes out a slot that compares equal to another, and returns it or None.
func (s *sortedSlots) removeEqual(group, like int32) int32 {
	found := s.nearest(sortedSlot{group: group, slot: like, tie: -1})
	if found == state.None || s.compare(found, like) != 0 {
		return state.None
	}
	s.remove(group, found)
	return found
}

func (s *sortedSlots) all() []int32 {
	slots := make([]int32, 0, s.tree.Len())
	s.tree.Scan(func(item sortedSlot) bool {
		slots = append(slots, item.slot)
		return true
	})
	for _, g := range s.groups {
		if g.alone != state.None {
			slots = append(slots, g.alone)
		}
	}
	return slots
}
