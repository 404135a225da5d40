package pattern

import (
	"cmp"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// The saved tables.
const (
	savedRows = iota // the held rows, and their flags
	savedKeys        // each key, and its head, number of matches, whether it is trimmed, and the closed instant
)

const keyNumbers = 4

func (r *recognizer) Save() []*column.Batch {
	var keyTypes []lang.Type
	for _, c := range r.Keys {
		keyTypes = append(keyTypes, r.store.Columns[c].Type)
	}
	keys := column.NewBatch(slices.Concat(keyTypes, slices.Repeat([]lang.Type{lang.BigInt.Type()}, keyNumbers)))
	var held []heldRow
	for id := range r.partitions.All() {
		p := &r.partitions.Values[id]
		held = append(held, p.rows.Items()...)
		r.partitions.Decode(id, keyTypes, keys.Columns)
		for i, n := range [keyNumbers]int64{int64(p.head), p.matches, bit(p.trimmed), r.closed} {
			keys.Columns[len(keyTypes)+i].Append(lang.Value{Int: n})
		}
		keys.Stamp(column.Step{}, column.Enter)
	}
	slices.SortStableFunc(held, func(a, b heldRow) int {
		return cmp.Or(r.store.Steps[a.slot].Compare(r.store.Steps[b.slot]), cmp.Compare(r.store.Ranks[a.slot], r.store.Ranks[b.slot]))
	})
	slots, flags := make([]int32, len(held)), make([]int64, len(held))
	for i, row := range held {
		slots[i], flags[i] = row.slot, int64(row.flags)
	}
	rows := r.store.Copy(slots)
	rows.Columns = append(rows.Columns, operator.Numbers(flags...).Columns[0])
	return []*column.Batch{savedRows: rows, savedKeys: keys}
}

func (r *recognizer) Load(tables []*column.Batch) {
	rows := tables[savedRows]
	r.admit(rows)
	for row, id := range r.ids {
		p := &r.partitions.Values[id]
		p.rows.Items()[p.arrived].flags = rowFlags(rows.Columns[len(rows.Columns)-1].Ints[row])
		p.arrived++
	}
	keys := state.NewKeys(plan.FirstColumns(len(r.Keys)))
	keys.Read(tables[savedKeys])
	numbers := tables[savedKeys].Columns[len(r.Keys):]
	for row := range tables[savedKeys].Len() {
		id := r.partitions.Add(keys, row)
		p := &r.partitions.Values[id]
		p.head, p.matches, p.trimmed, r.closed = int32(numbers[0].Ints[row]), numbers[1].Ints[row], numbers[2].Ints[row] != 0, numbers[3].Ints[row]
		if r.Deadline != plan.NoDeadline {
			r.schedule(id, p)
		}
	}
}
