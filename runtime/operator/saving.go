package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// Numbers makes a table of one column, to save counters and times in.
func Numbers(numbers ...int64) *column.Batch {
	return &column.Batch{Steps: make([]column.Step, len(numbers)),
		Columns: []column.Vector{{Type: lang.BigInt.Type(), Ints: numbers}}}
}

// NumbersOf undoes Numbers.
func NumbersOf(table *column.Batch) []int64 { return table.Columns[0].Ints }

// withNumbers adds a column to a table that is being saved.
func withNumbers(table *column.Batch, numbers []int64) *column.Batch {
	table.Columns = append(table.Columns, Numbers(numbers...).Columns[0])
	return table
}

// lastNumbers returns the column that withNumbers added.
func lastNumbers(table *column.Batch) []int64 { return table.Columns[len(table.Columns)-1].Ints }

// discard is the output of an operator that loads its state by taking the rows in again.
func discard() *Output {
	return &Output{Batch: column.NewBatch(nil), Send: func(*column.Batch) {}, Fail: func(Shape, *column.Batch, int, string) {}}
}

// countFields lists the counts in an index's value that are saved.
type countFields[V any] []func(*V) *int64

// save makes a table of an index's keys, which have the given types, and then a column for each count.
func (fields countFields[V]) save(index *state.Index[V], types []lang.Type) *column.Batch {
	table, counts := column.NewBatch(types), make([][]int64, len(fields))
	for id := range index.All() {
		saveKey(table, index, id, types)
		for i, field := range fields {
			counts[i] = append(counts[i], *field(&index.Values[id]))
		}
	}
	for _, numbers := range counts {
		withNumbers(table, numbers)
	}
	return table
}

// load undoes save, and returns the keys' numbers.
func (fields countFields[V]) load(index *state.Index[V], table *column.Batch) []int32 {
	width := len(table.Columns) - len(fields)
	ids := loadKeys(table, index, width)
	for i, field := range fields {
		for row, id := range ids {
			*field(&index.Values[id]) = table.Columns[width+i].Ints[row]
		}
	}
	return ids
}

// saveKey adds a row to a table that starts with an index's keys.
func saveKey[V any](table *column.Batch, index *state.Index[V], id int32, types []lang.Type) {
	index.Decode(id, types, table.Columns)
	table.Stamp(column.Step{}, column.Enter)
}

// loadKeys adds to an index the keys that a table starts with, and returns each row's number.
func loadKeys[V any](table *column.Batch, index *state.Index[V], width int) []int32 {
	keys := state.NewKeys(plan.FirstColumns(width))
	keys.Read(table)
	index.Reserve(table.Len())
	ids := column.Sized([]int32(nil), table.Len())
	for from := 0; from < len(ids); from += fullBatch {
		index.AddAll(keys, from, ids[from:min(from+fullBatch, len(ids))])
	}
	return ids
}
