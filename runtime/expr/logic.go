package expr

import (
	"errors"
	"slices"

	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

func logicBuilders() map[string]builder {
	return map[string]builder{
		"AND": func(n *node) {
			connect(n, 0)
			n.narrow = func(rows, dst []int32) []int32 {
				rows = n.args[0].filter(rows, dst)
				return n.args[1].filter(rows, rows)
			}
		},
		"OR":              func(n *node) { connect(n, 1) },
		"NOT":             func(n *node) { n.test(func(row int32) bool { return n.intAt(0, row) == 0 }) },
		"IS NULL":         func(n *node) { isNull(n, true) },
		"IS NOT NULL":     func(n *node) { isNull(n, false) },
		"IS TRUE":         func(n *node) { is(n, 1) },
		"IS FALSE":        func(n *node) { is(n, 0) },
		"CASE":            choose,
		"COALESCE":        coalesce,
		"FAIL":            failAlways,
		"FAILS":           fails,
		plan.FuncSelector: selectorCall,
	}
}

func equals(v *column.Vector, row int32, truth int64) bool {
	return !v.IsNull(int(row)) && v.Ints[row] == truth
}

func is(n *node, truth int64) {
	n.lenient(func(rows []int32) {
		for _, row := range rows {
			n.out.Ints[row] = int64(bit(equals(n.in[0], row, truth)))
		}
	})
}

func isNull(n *node, wanted bool) {
	n.lenient(func(rows []int32) {
		for _, row := range rows {
			n.out.Ints[row] = int64(bit(n.in[0].IsNull(int(row)) == wanted))
		}
	})
	if !wanted {
		n.narrow = func(rows, dst []int32) []int32 { return dst[:copy(dst, n.present(rows))] }
	}
}

// connect builds AND, which a FALSE decides, and OR, which a TRUE does. Where one side decides,
// an error in the other is of no account, whichever comes first.
func connect(n *node, decisive int64) {
	var open []int32
	n.eval = func(rows []int32) *column.Vector {
		n.begin()
		start := len(n.failures)
		left := n.args[0].eval(rows)
		leftFailures := n.voidFailed(left, start)
		open = open[:0]
		for _, row := range rows {
			n.out.Ints[row] = decisive
			if !equals(left, row, decisive) {
				open = append(open, row)
			}
		}
		if len(open) == 0 {
			return &n.out
		}
		right := n.args[1].eval(open)
		n.voidFailed(right, start+leftFailures)
		for _, row := range open {
			switch {
			case equals(right, row, decisive):
			case left.IsNull(int(row)) || right.IsNull(int(row)):
				n.null(row)
			default:
				n.out.Ints[row] = 1 - decisive
			}
		}
		if leftFailures > 0 {
			kept := slices.DeleteFunc(n.failures[start:], func(f Failure) bool { return equals(right, int32(f.Row), decisive) })
			n.failures = n.failures[:start+len(kept)]
		}
		return &n.out
	}
}

// voidFailed makes NULL the rows that have failed since a mark, and counts those failures.
// A COALESCE or IS NULL above the error may have given such a row a value.
func (r *run) voidFailed(v *column.Vector, mark int) int {
	for _, failure := range r.failures[mark:] {
		v.SetNull(failure.Row)
	}
	return len(r.failures) - mark
}

func choose(n *node) {
	var open, taken []int32
	last := len(n.args) - 1
	var conditions []filter
	for i := 0; i < last; i += 2 {
		condition := n.args[i].filter
		if function.CanFail(n.args[i].expr) {
			condition = n.args[i].whereTrue
		}
		conditions = append(conditions, condition)
	}
	// A row that no branch takes then needs no more work, which makes an aggregate's FILTER cheap.
	elseNull := n.args[last].value != nil && n.args[last].value.Null
	n.eval = func(rows []int32) *column.Vector {
		n.begin()
		for i := 0; i < last && len(rows) > 0; i += 2 {
			taken = conditions[i/2](rows, column.Sized(taken, len(rows)))
			if elseNull && i+2 == last {
				if len(taken) < len(rows) {
					n.nullBut(rows, taken)
				}
				if len(taken) > 0 {
					n.take(n.args[i+1].eval(taken), taken)
				}
				return &n.out
			}
			if len(taken) > 0 {
				n.take(n.args[i+1].eval(taken), taken)
				open = without(rows, taken, open)
				rows = open
			}
		}
		if len(rows) > 0 {
			n.take(n.args[last].eval(rows), rows)
		}
		return &n.out
	}
}

// whereTrue is a filter that takes no short cut, and so fails just as eval does.
func (n *node) whereTrue(rows, dst []int32) []int32 {
	result, kept := n.eval(rows), 0
	for _, row := range rows {
		dst[kept] = row
		kept += bit(equals(result, row, 1))
	}
	return dst[:kept]
}

func coalesce(n *node) {
	var open []int32
	n.eval = func(rows []int32) *column.Vector {
		n.begin()
		for _, arg := range n.args {
			value := arg.eval(rows)
			n.take(value, rows)
			if !hasNulls(value) {
				break
			}
			missing := open[:0]
			for _, row := range rows {
				if value.IsNull(int(row)) {
					missing = append(missing, row)
				}
			}
			open, rows = missing, missing
		}
		return &n.out
	}
}

// take copies rows of a vector to the result.
func (n *node) take(src *column.Vector, rows []int32) {
	switch src.Layout() {
	case column.IntLayout:
		scatter(n.out.Ints, src.Ints, rows)
	case column.FloatLayout:
		scatter(n.out.Floats, src.Floats, rows)
	case column.TextLayout:
		scatter(n.out.Texts, src.Texts, rows)
	}
	if len(rows) > 0 && (hasNulls(src) || hasNulls(&n.out)) {
		n.null(rows[len(rows)-1])
		for _, row := range rows {
			n.out.Nulls[row] = src.IsNull(int(row))
		}
	}
}

func scatter[T stored](dst, src []T, rows []int32) {
	for _, row := range rows {
		dst[row] = src[row]
	}
}

func fails(n *node) {
	n.eval = func(rows []int32) *column.Vector {
		mark := len(n.failures)
		n.evalArgs(rows)
		n.begin()
		for _, row := range rows {
			n.out.Ints[row] = 0
		}
		for _, failure := range n.failures[mark:] {
			n.out.Ints[failure.Row] = 1
		}
		n.failures = n.failures[:mark]
		return &n.out
	}
}

func failAlways(n *node) {
	reason := errors.New(n.word(0))
	n.eval = func(rows []int32) *column.Vector {
		n.begin()
		for _, row := range rows {
			n.fail(row, reason)
		}
		return &n.out
	}
}
