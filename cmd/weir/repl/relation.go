package repl

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// relation is the rows that a query's changes add up to, in the order in which they are shown.
type relation struct {
	// rows has every row of the tree, and some that have left.
	rows  *column.Batch
	tree  *btree.BTreeG[entry]
	order []plan.SortColumn
	// byArrival says that the query is ordered by something that it does not give.
	byArrival bool
	size      int
}

// entry is a row, and how often the relation has it.
type entry struct{ row, count int32 }

func newRelation(q *weir.Query) *relation {
	r := &relation{rows: column.NewBatch(q.Node.Types())}
	if q.Ordered {
		r.order = orderOf(q.Node)
		r.byArrival = slices.ContainsFunc(r.order, func(key plan.SortColumn) bool { return key.Column >= len(q.Node.Columns) })
	}
	if r.byArrival {
		r.order = nil
	}
	for c := range q.Node.Columns {
		r.order = append(r.order, plan.SortColumn{Column: c})
	}
	r.tree = btree.NewBTreeGOptions(r.less, btree.Options{NoLocks: true})
	return r
}

// orderOf finds an ordered query's ORDER BY. The sort's columns start with the result's.
func orderOf(n *plan.Node) []plan.SortColumn {
	for ; len(n.Inputs) > 0; n = n.Inputs[0] {
		if sort, ok := n.Op.(*plan.Sort); ok {
			return slices.Clone(sort.Order)
		}
	}
	return nil
}

func (r *relation) less(a, b entry) bool {
	for _, key := range r.order {
		v := &r.rows.Columns[key.Column]
		x, y := v.Value(int(a.row)), v.Value(int(b.row))
		if c := column.Compare(v.Type, x, y); c != 0 && (x.Null || y.Null) {
			return x.Null == key.NullsFirst
		} else if c != 0 {
			return c < 0 != key.Descending
		}
	}
	return false
}

func (r *relation) apply(changes *column.Batch) {
	start := r.rows.Len()
	r.rows.AppendRange(changes, 0, changes.Len())
	for row := range changes.Len() {
		changed := entry{int32(start + row), int32(changes.Sign(row))}
		r.size += int(changed.count)
		var old entry
		if changed.count > 0 {
			old, _ = r.tree.Set(changed)
		} else {
			old, _ = r.tree.Delete(changed)
		}
		if changed.count += old.count; old.count > 0 && changed.count > 0 {
			r.tree.Set(changed)
		}
	}
	if r.rows.Len() > 2*r.tree.Len()+mostUnseen {
		r.compact()
	}
}

// compact drops the rows that have left, and keeps the others in their order of arrival.
func (r *relation) compact() {
	entries := r.tree.Items()
	kept := make([]int32, len(entries))
	for i, e := range entries {
		kept[i] = e.row
	}
	slices.Sort(kept)
	r.rows = r.gather(kept)
	r.tree.Clear()
	for _, e := range entries {
		row, _ := slices.BinarySearch(kept, e.row)
		r.tree.Load(entry{int32(row), e.count})
	}
}

func (r *relation) gather(picks []int32) *column.Batch {
	rows := column.NewBatch(r.rows.Types())
	rows.Gather(r.rows, picks)
	rows.Signs = nil
	return rows
}

func (r *relation) first(most int) *column.Batch {
	var picks []int32
	r.tree.Scan(func(e entry) bool {
		for n := e.count; n > 0 && (r.byArrival || len(picks) < most); n-- {
			picks = append(picks, e.row)
		}
		return r.byArrival || len(picks) < most
	})
	if r.byArrival {
		slices.Sort(picks)
	}
	return r.gather(picks[:min(most, len(picks))])
}
