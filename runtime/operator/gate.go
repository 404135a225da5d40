package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// gate hides the rows that were inserted before a query was created, or after it was dropped.
type gate struct {
	eager
	*plan.Gate
	rows []int32
}

func (g *gate) Run(in []*column.Batch, _ Progress, out *Output) {
	g.rows = g.rows[:0]
	for row, step := range in[0].Steps {
		if statement := step.Seq >> statementShift; statement == 0 || g.From <= statement && statement < g.To {
			g.rows = append(g.rows, int32(row))
		}
	}
	sendRows(out, in[0], g.rows)
}

// An inserted row's Seq has the number of its statement, and below that its own, with room for derived events.
const (
	statementShift = 36
	rowShift       = 12
)

// InsertedSeq returns the Seq of a row of a statement. Statements count from 1.
func InsertedSeq(statement int64, row int) int64 {
	return statement<<statementShift + int64(row)<<rowShift
}
