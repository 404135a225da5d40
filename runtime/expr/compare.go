package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

// relation is a comparison as a = b or a < b, maybe with its sides swapped and its answer negated.
// Every type has a total order, so these two make all six.
type relation struct{ less, swapped, negated bool }

func comparisonBuilders() map[string]builder {
	return map[string]builder{
		"=":                  relation{}.build,
		"<>":                 relation{negated: true}.build,
		"<":                  relation{less: true}.build,
		">=":                 relation{less: true, negated: true}.build,
		">":                  relation{less: true, swapped: true}.build,
		"<=":                 relation{less: true, swapped: true, negated: true}.build,
		plan.FuncNotDistinct: notDistinct,
		"IN":                 in,
		"GREATEST":           func(n *node) { n.lenient(extreme(n, 1)) },
		"LEAST":              func(n *node) { n.lenient(extreme(n, -1)) },
		"MAX":                func(n *node) { n.strict(extreme(n, 1)) },
		"MIN":                func(n *node) { n.strict(extreme(n, -1)) },
	}
}

func (r relation) build(n *node) {
	if r.swapped {
		slices.Reverse(n.args)
	}
	if r.less {
		compareAsIntegers(n)
	}
	flip, t := bit(r.negated), n.args[0].expr.Type
	switch layout := column.LayoutOf(t); {
	case layout == column.IntLayout && r.less:
		n.predicate(func(rows, dst []int32) []int32 { return keepLess(n.in[0].Ints, n.in[1].Ints, flip, rows, dst) })
	case layout == column.IntLayout:
		n.predicate(func(rows, dst []int32) []int32 { return keepEqual(n.in[0].Ints, n.in[1].Ints, flip, rows, dst) })
	case layout == column.FloatLayout:
		n.predicate(func(rows, dst []int32) []int32 { return r.keepFloats(n.in[0].Floats, n.in[1].Floats, rows, dst) })
	case !r.less:
		n.predicate(func(rows, dst []int32) []int32 { return keepEqual(n.in[0].Texts, n.in[1].Texts, flip, rows, dst) })
	case t.Kind == lang.Varchar:
		n.predicate(func(rows, dst []int32) []int32 { return keepLess(n.in[0].Texts, n.in[1].Texts, flip, rows, dst) })
	default:
		n.test(func(row int32) bool {
			return compare(t, n.in[0].Value(int(row)), n.in[1].Value(int(row))) < 0 != r.negated
		})
	}
}

// compareAsIntegers spares count < 2.5 the text of a DECIMAL for every row: it is count < 3.
func compareAsIntegers(n *node) {
	for side, arg := range n.args {
		bound := n.args[1-side].value
		if arg.value != nil || arg.expr.Function != "CAST" || arg.kind(0) != lang.BigInt || bound == nil || bound.Null ||
			arg.expr.Type.Kind != lang.Decimal || arg.expr.Type.Precision > 0 {
			continue
		}
		digits, fraction, _ := strings.Cut(bound.Text, ".")
		whole, err := scalar.ParseInt(digits)
		if err != nil || whole == math.MinInt64 || whole == math.MaxInt64 {
			return
		}
		if negative := digits[0] == '-'; strings.Trim(fraction, "0") != "" && negative == (side == 1) {
			whole += int64(1 - 2*side)
		}
		limit := &node{run: n.run, expr: plan.Integer(whole), out: column.Vector{Type: lang.BigInt.Type()}}
		limit.constant(limit.expr.Value)
		n.args[side], n.args[1-side] = arg.args[0], limit
		return
	}
}

// The loops below store every row and advance only past those that pass, which needs no branch.

func keepLess[T int64 | string](a, b []T, flip int, rows, dst []int32) []int32 {
	kept := 0
	for _, row := range rows {
		dst[kept] = row
		kept += bit(a[row] < b[row]) ^ flip
	}
	return dst[:kept]
}

func keepEqual[T int64 | string](a, b []T, flip int, rows, dst []int32) []int32 {
	kept := 0
	for _, row := range rows {
		dst[kept] = row
		kept += bit(a[row] == b[row]) ^ flip
	}
	return dst[:kept]
}

// keepFloats has NaN equal to itself and above every number.
func (r relation) keepFloats(a, b []float64, rows, dst []int32) []int32 {
	kept, flip := 0, bit(r.negated)
	for _, row := range rows {
		x, y := a[row], b[row]
		dst[kept] = row
		if r.less {
			kept += (bit(x >= y) | bit(math.IsNaN(x))) ^ 1 ^ flip
		} else {
			kept += (bit(x == y) | bit(math.IsNaN(x))&bit(math.IsNaN(y))) ^ flip
		}
	}
	return dst[:kept]
}

// compare is column.Compare, but orders canonical JSON numbers and strings by their values.
func compare(t lang.Type, a, b lang.Value) int {
	switch {
	case t.Kind != lang.JSON || a.Null || b.Null:
		return column.Compare(t, a, b)
	case jsonType(a.Text) == "number" && jsonType(b.Text) == "number":
		return column.CompareDecimals(a.Text, b.Text)
	}
	return cmp.Compare(strings.TrimSuffix(a.Text, `"`), strings.TrimSuffix(b.Text, `"`))
}

func notDistinct(n *node) {
	t := n.args[0].expr.Type
	n.lenient(func(rows []int32) {
		for _, row := range rows {
			n.out.Ints[row] = int64(bit(column.Compare(t, n.in[0].Value(int(row)), n.in[1].Value(int(row))) == 0))
		}
	})
}

func extreme(n *node, direction int) func(rows []int32) {
	one := make([]int32, 1)
	return func(rows []int32) {
		for _, row := range rows {
			winner := n.in[0]
			for _, in := range n.in[1:] {
				if best, value := winner.Value(int(row)), in.Value(int(row)); best.Null || !value.Null && compare(n.out.Type, value, best)*direction > 0 {
					winner = in
				}
			}
			one[0] = row
			n.take(winner, one)
		}
	}
}

// in looks a value up among constants. One that fails to convert is reported for every row.
func in(n *node) {
	list, hasNull := column.Vector{Type: n.args[0].expr.Type}, false
	args := []*node{n.args[0]}
	for _, item := range n.args[1:] {
		switch {
		case item.value == nil:
			args = append(args, item)
		case item.value.Null:
			hasNull = true
		default:
			list.Append(*item.value)
		}
	}
	n.args, n.in = args, n.in[:len(args)]
	var found func(row int32) bool
	switch list.Layout() {
	case column.IntLayout:
		has := setOf(list.Ints)
		found = func(row int32) bool { return has(n.intAt(0, row)) }
	case column.FloatLayout:
		has, hasNaN := setOf(list.Floats), slices.ContainsFunc(list.Floats, math.IsNaN)
		found = func(row int32) bool { return has(n.floatAt(0, row)) || hasNaN && math.IsNaN(n.floatAt(0, row)) }
	default:
		has := setOf(list.Texts)
		found = func(row int32) bool { return has(n.textAt(0, row)) }
	}
	n.test(found)
	if hasNull {
		n.ints(func(row int32) (int64, error) {
			if !found(row) {
				n.null(row)
			}
			return 1, nil
		})
	}
}

// shortList is the length up to which a scan beats a hash table.
const shortList = 8

func setOf[T stored](items []T) func(T) bool {
	if len(items) <= shortList {
		return func(x T) bool { return slices.Contains(items, x) }
	}
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return func(x T) bool { return set[x] }
}
