package planner

import (
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// filter keeps the rows for which a condition holds; a nil one always does. Each part of the
// condition moves as near to the source as it can without changing the result.
func (b builder) filter(n *plan.Node, condition *plan.Expr) *plan.Node {
	for _, part := range conjuncts(condition) {
		n = b.filterBy(n, part)
	}
	return n
}

func (b builder) filterBy(n *plan.Node, condition *plan.Expr) *plan.Node {
	if pushed := b.push(n, condition); pushed != nil {
		return pushed
	}
	stamped, conditions := b.stamped(n, []*plan.Expr{condition})
	if earlier, ok := stamped.Op.(*plan.Filter); ok && !stamped.Shared {
		return b.rowwise(&plan.Filter{Condition: call(plan.FuncAnd, earlier.Condition, condition)}, stamped.Inputs[0])
	}
	return b.keep(b.rowwise(&plan.Filter{Condition: conditions[0]}, stamped), len(n.Columns))
}

// push applies a condition inside a node, or returns nil if it cannot. One that can fail stays
// behind joins and other filters, which may remove the rows that it would fail on.
func (b builder) push(n *plan.Node, condition *plan.Expr) *plan.Node {
	if n.Shared || readsTime(condition) {
		return nil
	}
	switch op := n.Op.(type) {
	case *plan.Range, *plan.Tumble, *plan.Hop:
		if readsOnly(0, len(n.Inputs[0].Columns), condition) {
			return withInputs(n, b.filterBy(n.Inputs[0], condition))
		}
	case *plan.Project:
		computed := holds(func(e *plan.Expr) bool { return e.Kind == plan.ColumnExpr && op.Exprs[e.Column].Kind == plan.CallExpr }, condition)
		if !computed {
			return withInputs(n, b.filterBy(n.Inputs[0], substitute(condition, op.Exprs)))
		}
	case *plan.Filter:
		if function.CanFail(condition) {
			return nil
		}
		if pushed := b.push(n.Inputs[0], condition); pushed != nil {
			return withInputs(n, pushed)
		}
	case *plan.Join:
		return b.pushIntoJoin(n, op.On, condition)
	case *plan.Lookup:
		if op.Kind == plan.InnerLookup {
			return b.pushIntoJoin(n, op.On, condition)
		}
	}
	return nil
}

func (b builder) pushIntoJoin(n *plan.Node, on plan.Equality, condition *plan.Expr) *plan.Node {
	left, right := n.Inputs[0], n.Inputs[1]
	width := len(left.Columns)
	if key, ok := keyOf(condition, width); ok {
		keys := []joinKey{key}
		for i := range on.Left {
			keys = append(keys, joinKey{left.Column(on.Left[i]), right.Column(on.Right[i]), on.NullSafe[i]})
		}
		_, lookup := n.Op.(*plan.Lookup)
		return b.innerJoin(left, right, keys, lookup)
	}
	switch {
	case function.CanFail(condition):
		return nil
	case readsOnly(0, width, condition):
		return withInputs(n, b.filterBy(left, condition), right)
	case readsOnly(width, len(n.Columns), condition):
		return withInputs(n, left, b.filterBy(right, condition.Shift(-width)))
	}
	return nil
}
