package operator

import (
	"cmp"
	"slices"
	"strings"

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
	compare := func(x, y int32) int {
		if c := b.Sign(int(x)) - b.Sign(int(y)); c != 0 {
			return int(c)
		}
		return cmp.Or(compareRows(b, order, int(x), int(y)), int(x-y))
	}
	for from, to := 0, 0; from < b.Len(); from = to {
		to = b.StepEnd(from)
		slices.SortFunc(s.rows[from:to], compare)
	}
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
