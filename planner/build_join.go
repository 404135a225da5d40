package planner

import (
	"math"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// The joins here take a condition over both inputs' columns, the left's first. With lookup set,
// each left row meets the right as it is at that step, and is not kept.

// joinKey is an equality between an expression over the left input and one over the right.
type joinKey struct {
	left, right *plan.Expr
	nullSafe    bool
}

// compare tests two values for equality as the key does.
func (k joinKey) compare(a, b *plan.Expr) *plan.Expr {
	if k.nullSafe {
		return call(plan.FuncNotDistinct, a, b)
	}
	return call(plan.FuncEqual, a, b)
}

func keyOf(condition *plan.Expr, leftWidth int) (joinKey, bool) {
	if condition.Function != plan.FuncEqual && condition.Function != plan.FuncNotDistinct {
		return joinKey{}, false
	}
	// Equal JSON values may be written differently, so they do not hash alike.
	if a, b := condition.Args[0].Type.Kind, condition.Args[1].Type.Kind; a != b || a == lang.JSON {
		return joinKey{}, false
	}
	for i, left := range condition.Args {
		right := condition.Args[1-i]
		if readsOnly(0, leftWidth, left) && readsOnly(leftWidth, math.MaxInt, right) && !readsOnly(0, 0, left) && !readsOnly(0, 0, right) {
			return joinKey{left, right.Shift(-leftWidth), condition.Function == plan.FuncNotDistinct}, true
		}
	}
	return joinKey{}, false
}

// pairing is two inputs with the key columns added.
type pairing struct {
	left, right *plan.Node
	on          plan.Equality
	// both picks the columns that the inputs had before, out of those that they have now.
	both []*plan.Expr
}

func (b builder) pair(left, right *plan.Node, keys []joinKey) pairing {
	var p pairing
	var leftKeys, rightKeys []*plan.Expr
	for _, key := range keys {
		leftKeys, rightKeys = append(leftKeys, key.left), append(rightKeys, key.right)
		p.on.NullSafe = append(p.on.NullSafe, key.nullSafe)
	}
	p.left, p.on.Left = b.extend(left, leftKeys...)
	p.right, p.on.Right = b.extend(b.changes(right), rightKeys...)
	p.both = columnsOf(left, 0, len(left.Columns))
	for _, e := range columnsOf(right, 0, len(right.Columns)) {
		p.both = append(p.both, e.Shift(len(p.left.Columns)))
	}
	return p
}

// joined makes a node with both inputs' columns, and then drops the added ones.
func (b builder) joined(p pairing, op plan.Op, flow plan.Flow) *plan.Node {
	n := b.stepwise(op, flow, p.left, p.right)
	n.Columns = slices.Concat(p.left.Columns, p.right.Columns)
	if len(n.Columns) == len(p.both) {
		return n
	}
	return b.project(n, p.both)
}

func (b builder) innerJoin(left, right *plan.Node, keys []joinKey, lookup bool) *plan.Node {
	if lookup {
		p := b.pair(left, right, keys)
		return b.joined(p, &plan.Lookup{On: p.on}, left.Flow)
	}
	flow := plan.Changes
	if left.Flow == plan.Stream && right.Flow == plan.Stream {
		flow = plan.Stream
	}
	p := b.pair(b.changes(left), right, keys)
	return b.joined(p, &plan.Join{On: p.on}, flow)
}

// pairBy takes the keys out of a condition, and applies the parts that read only the right input.
func (b builder) pairBy(left, right *plan.Node, condition *plan.Expr) (p pairing, residual *plan.Expr) {
	var keys []joinKey
	var rest []*plan.Expr
	width := len(left.Columns)
	for _, part := range conjuncts(condition) {
		if key, ok := keyOf(part, width); ok {
			keys = append(keys, key)
		} else if readsOnly(width, math.MaxInt, part) && !function.CanFail(part) {
			right = b.filterBy(right, part.Shift(-width))
		} else {
			rest = append(rest, part)
		}
	}
	p = b.pair(left, right, keys)
	return p, substitute(conjunction(rest), p.both)
}

// mark adds to each left row whether it has a match.
func (b builder) mark(left, right *plan.Node, condition *plan.Expr, lookup bool) *plan.Node {
	if !lookup {
		left = b.changes(left)
	}
	p, residual := b.pairBy(left, right, condition)
	var n *plan.Node
	switch {
	case lookup:
		n = b.stepwise(&plan.Lookup{On: p.on, Kind: plan.MarkLookup, Residual: residual}, left.Flow, p.left, p.right)
	case residual == nil:
		n = b.stepwise(&plan.Presence{On: p.on}, plan.Changes, p.left, p.right)
	default:
		// A row has a match if the inner join has a row that agrees with it in all that the condition reads.
		read := make([]bool, len(p.both))
		plan.MarkRead(read, condition)
		var on plan.Equality
		for c := range left.Columns {
			if read[c] {
				on.Left, on.Right, on.NullSafe = append(on.Left, c), append(on.Right, c), append(on.NullSafe, true)
			}
		}
		n = b.stepwise(&plan.Presence{On: on}, plan.Changes, left, b.filter(b.innerJoin(left, right, nil, false), condition))
	}
	n.Columns = append(n.Columns, lang.Column{Name: "matched", Type: lang.Boolean.Type()})
	return b.project(n, append(columnsOf(left, 0, len(left.Columns)), lastColumn(n)))
}

// unmatched gives the left rows without a match, with NULLs for the right's columns.
func (b builder) unmatched(left, right *plan.Node, condition *plan.Expr, lookup bool) *plan.Node {
	marked := b.mark(left, right, condition, lookup)
	alone := b.filter(marked, call("NOT", lastColumn(marked)))
	return b.project(alone, append(columnsOf(left, 0, len(left.Columns)), nullsLike(right.Columns)...))
}

func (b builder) leftJoin(left, right *plan.Node, condition *plan.Expr, lookup bool) *plan.Node {
	if lookup {
		p, residual := b.pairBy(left, right, condition)
		return b.joined(p, &plan.Lookup{On: p.on, Kind: plan.OuterLookup, Residual: residual}, left.Flow)
	}
	return b.union(b.filter(b.innerJoin(left, right, nil, false), condition), b.unmatched(left, right, condition, false))
}

// mirrored runs a join with its inputs swapped, and puts the columns back in order.
func (b builder) mirrored(left, right *plan.Node, condition *plan.Expr, join func(right, left *plan.Node, condition *plan.Expr) *plan.Node) *plan.Node {
	var places []*plan.Expr
	for _, e := range columnsOf(left, 0, len(left.Columns)) {
		places = append(places, e.Shift(len(right.Columns)))
	}
	places = append(places, columnsOf(right, 0, len(right.Columns))...)
	return b.project(join(right, left, substitute(condition, places)), places)
}
