package operator

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// TableSummary shortens a table's changes to a few that leave it with the same rows, in the same order.
type TableSummary struct {
	// Mixed says that the table has rows from elsewhere too, which an UPDATE or a DELETE must still reach.
	Mixed bool

	source *plan.Source
	table  *table
	result *column.Batch
	view   column.Batch
}

// NewTableSummary takes the feed of a table, whose last column has the edits.
func NewTableSummary(feed *plan.Source) *TableSummary {
	s := &TableSummary{source: feed, result: column.NewBatch((&plan.Node{Columns: feed.Columns}).Types())}
	s.start()
	return s
}

func (s *TableSummary) start() {
	n := &plan.Node{Columns: s.source.Columns[:len(s.source.Columns)-1], Reads: [][]lang.Type{s.result.Types()}}
	s.table = newTable(n, &plan.Table{Keys: s.source.KeyColumns})
}

// Add takes the next changes.
func (s *TableSummary) Add(changes *column.Batch) {
	from, edits := 0, &changes.Columns[len(changes.Columns)-1]
	for row := 0; s.Mixed && row < changes.Len(); row++ {
		if !edits.IsNull(row) || changes.Sign(row) == column.Leave {
			s.apply(changes, from, row)
			s.Changes().AppendRange(changes, row, row+1)
			from = row + 1
		}
	}
	s.apply(changes, from, changes.Len())
}

func (s *TableSummary) apply(changes *column.Batch, from, to int) {
	s.table.Run([]*column.Batch{s.view.View(changes, from, to)}, Progress{}, discard())
}

// Changes returns the shortened ones. Their steps mean nothing.
func (s *TableSummary) Changes() *column.Batch {
	rows := AsInserts(s.table.Save()[0])
	s.result.AppendRange(rows, 0, rows.Len())
	s.start()
	return s.result
}

// AsInserts returns a view of some rows as changes to a table, of which none is an UPDATE or a DELETE.
func AsInserts(rows *column.Batch) *column.Batch {
	edits := column.Vector{Type: lang.Varchar.Type()}
	for range rows.Len() {
		edits.AppendNull()
	}
	return &column.Batch{Columns: append(slices.Clip(rows.Columns), edits), Steps: rows.Steps}
}
