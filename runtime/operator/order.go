package operator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// compareRows orders two rows of a batch.
func compareRows(b *column.Batch, order []plan.SortColumn, x, y int) int {
	for _, key := range order {
		v := &b.Columns[key.Column]
		var c int
		reversed := key.Descending
		switch {
		case v.IsNull(x) || v.IsNull(y):
			c, reversed = int(flag(v.IsNull(x))-flag(v.IsNull(y))), key.NullsFirst
		case len(v.Ints) > 0:
			c = cmp.Compare(v.Ints[x], v.Ints[y])
		case len(v.Floats) > 0:
			c = column.CompareFloats(v.Floats[x], v.Floats[y])
		case v.Type.Kind == lang.Decimal:
			c = column.CompareDecimals(v.Texts[x], v.Texts[y])
		default:
			c = strings.Compare(v.Texts[x], v.Texts[y])
		}
		if c == 0 {
			continue
		}
		if reversed {
			return -c
		}
		return c
	}
	return 0
}

// totalOrder extends an order so that ties go to the smaller row, column by column.
func totalOrder(order []plan.SortColumn, types []lang.Type) []plan.SortColumn {
	order = slices.Clone(order)
	for _, c := range state.Live(types) {
		order = append(order, plan.SortColumn{Column: c})
	}
	return order
}

// sorter puts the rows of each step in order.
type sorter struct {
	*plan.Sort
	total []plan.SortColumn
	rows  []int32
}

func newSort(n *plan.Node, op *plan.Sort) *sorter {
	return &sorter{Sort: op, total: totalOrder(op.Order, n.Reads[0])}
}

func (s *sorter) Run(in []*column.Batch, _ Progress, out *Output) {
	b, order := in[0], s.total
	if s.Steps {
		order = s.Order
	}
	s.rows = column.Sized(s.rows, b.Len())
	for row := range s.rows {
		s.rows[row] = int32(row)
	}
	slices.SortFunc(s.rows, func(x, y int32) int {
		if c := cmp.Or(b.Steps[x].Compare(b.Steps[y]), cmp.Compare(b.Sign(int(x)), b.Sign(int(y)))); c != 0 {
			return c
		}
		return cmp.Or(compareRows(b, order, int(x), int(y)), cmp.Compare(x, y))
	})
	var seq int64
	for from := 0; from < len(s.rows); from += fullBatch {
		out.Gather(b, s.rows[from:min(from+fullBatch, len(s.rows))])
		for i := 0; s.Steps && i < out.Len(); i++ {
			if at := from + i; at > 0 && compareRows(b, order, int(s.rows[at-1]), int(s.rows[at])) != 0 {
				seq++
			}
			out.Steps[i].Seq = seq
		}
		out.Flush()
	}
}

// sortedSlots keeps the slots of many groups, each group in order.
type sortedSlots struct {
	tree    *btree.BTreeG[sortedSlot]
	compare func(x, y int32) int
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
	return &sortedSlots{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}), compare}
}

func (s *sortedSlots) add(group, slot int32)    { s.tree.Set(sortedSlot{group: group, slot: slot}) }
func (s *sortedSlots) remove(group, slot int32) { s.tree.Delete(sortedSlot{group: group, slot: slot}) }

// nearest returns the slot of the probe's group that is next to it, or None.
func (s *sortedSlots) nearest(probe sortedSlot) int32 {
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
	return slots
}
