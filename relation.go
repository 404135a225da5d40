package weir

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// Relation is the rows that a query's changes add up to, in the order in which they are shown.
type Relation struct {
	// rows has every row of the tree, and some that have left.
	rows  *column.Batch
	tree  *btree.BTreeG[counted]
	order []plan.SortColumn
	// byArrival says that the query is ordered by something that it does not give.
	byArrival bool
	size      int
}

// counted is a row, and how often the relation has it.
type counted struct{ row, count int32 }

// NewRelation makes an empty one. One goroutine at a time uses it.
func NewRelation(q QueryInfo) *Relation {
	r := &Relation{rows: column.NewBatch(typesOf(q.Shape.Columns)), order: slices.Clone(q.Order)}
	r.byArrival = slices.ContainsFunc(r.order, func(key plan.SortColumn) bool { return key.Column >= len(q.Columns) })
	if r.byArrival {
		r.order = nil
	}
	for c := range q.Columns {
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

func (r *Relation) less(a, b counted) bool {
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

// Len counts its rows.
func (r *Relation) Len() int { return r.size }

// Apply takes in a query's changes.
func (r *Relation) Apply(changes *column.Batch) {
	start := r.rows.Len()
	r.rows.AppendRange(changes, 0, changes.Len())
	for row := range changes.Len() {
		changed := counted{int32(start + row), int32(changes.Sign(row))}
		r.size += int(changed.count)
		var old counted
		if changed.count > 0 {
			old, _ = r.tree.Set(changed)
		} else {
			old, _ = r.tree.Delete(changed)
		}
		if changed.count += old.count; old.count > 0 && changed.count > 0 {
			r.tree.Set(changed)
		}
	}
	if r.rows.Len() > 2*r.tree.Len()+4*KeptRows {
		r.compact()
	}
}

// compact drops the rows that have left, and keeps the others in their order of arrival.
func (r *Relation) compact() {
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
		r.tree.Load(counted{int32(row), e.count})
	}
}

func (r *Relation) gather(picks []int32) *column.Batch {
	rows := column.NewBatch(r.rows.Types())
	rows.Gather(r.rows, picks)
	rows.Signs = nil
	return rows
}

// First copies up to so many rows.
func (r *Relation) First(most int) *column.Batch {
	var picks []int32
	r.tree.Scan(func(e counted) bool {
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

func typesOf(columns []lang.Column) []lang.Type { return (&plan.Node{Columns: columns}).Types() }
