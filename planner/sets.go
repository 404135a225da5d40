package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// setOperation plans UNION and its like. Only a side that does not compile alone reads the query around it.
func (q *query) setOperation(ast *lang.SetOperation, outer *relation) (r result) {
	if outer == nil || outer.asked != nil {
		return q.bothSides(ast, outer)
	}
	if attempt(ast, func() { r = q.bothSides(ast, nil) }) == nil {
		if outer.guard != nil {
			// Neither side reads a name of the query around it, but both need its guard.
			nameless := *outer
			nameless.fields = nil
			return q.bothSides(ast, &nameless)
		}
		return r
	}
	asking := *outer
	asking.asked = outer.fieldsOf(pathsWithin(ast))
	return q.bothSides(ast, &asking)
}

func (q *query) bothSides(ast *lang.SetOperation, outer *relation) result {
	sides := [2]result{q.body(ast.Left, outer), q.body(ast.Right, outer)}
	if len(sides[0].correlation) != len(sides[1].correlation) {
		fail(lang.ErrorAt(ast, "%s cannot both read the query around it and have a stream operator or OUTPUT on one side", ast.Op))
	}
	if ast.Op == "IN" || ast.Op == "NOT IN" {
		return q.membership(ast, sides[0], sides[1])
	}
	left, right := sides[0].fields, sides[1].fields
	if len(left) != len(right) {
		fail(lang.ErrorAt(ast.Right, "%s has %d columns before it and %d after it", ast.Op, len(left), len(right)))
	}
	var exprs [2][]*plan.Expr
	for i := range left {
		a, b := sides[0].expr(left[i]), sides[1].expr(right[i])
		common, ok := function.Common(a.Type, b.Type)
		if !ok {
			fail(lang.ErrorAt(ast.Right, "`%s` is %s before %s and %s after it", left[i].name, a.Type, ast.Op, b.Type).WithHint("CAST one of them"))
		}
		exprs[0], exprs[1] = append(exprs[0], must(function.Cast(a, common))), append(exprs[1], must(function.Cast(b, common)))
	}
	r := result{relation: sides[0].beside(sides[1].relation), bundles: sides[0].bundles, aggregated: sides[0].aggregated && sides[1].aggregated}
	r.fields = slices.Clone(left)
	for i := range r.fields {
		if right[i].role != left[i].role {
			r.fields[i].role = plainRole
		}
	}
	for i, key := range sides[0].correlation {
		exprs[0], exprs[1] = append(exprs[0], key.right), append(exprs[1], sides[1].correlation[i].right)
		key.right = plan.ColumnAt(len(left)+i, key.right.Type)
		r.correlation = append(r.correlation, key)
	}
	r.node = q.combine(ast, q.builder.project(sides[0].node, exprs[0]), q.builder.project(sides[1].node, exprs[1]))
	return r
}

func (q *query) combine(ast *lang.SetOperation, left, right *plan.Node) *plan.Node {
	b := q.builder
	if ast.Op == "UNION" && ast.All {
		return b.union(left, right)
	}
	if ast.Op == "UNION" {
		return b.distinct(b.union(left, right))
	}
	rule := plan.Intersect
	if ast.Op != "INTERSECT" {
		rule = plan.Except
	}
	if ast.All {
		rule++
	}
	return b.stepwise(&plan.Multiplicity{Rule: rule}, plan.Changes, b.changes(left), b.changes(right))
}

// membership plans Oracle's q1 [NOT] IN q2. It compares the columns that share a name, or if none do, all by position.
func (q *query) membership(ast *lang.SetOperation, left, right result) result {
	var operands, compared []*plan.Expr
	for _, f := range left.fields {
		if i := slices.IndexFunc(right.fields, func(other field) bool { return strings.EqualFold(f.name, other.name) }); i >= 0 {
			operands, compared = append(operands, left.expr(f)), append(compared, right.expr(right.fields[i]))
		}
	}
	if operands == nil {
		if len(left.fields) != len(right.fields) {
			fail(lang.ErrorAt(ast, "the sides of %s share no column name, and have %d and %d columns", ast.Op, len(left.fields), len(right.fields)))
		}
		operands, compared = columnsOf(left.node, 0, len(left.fields)), columnsOf(right.node, 0, len(right.fields))
	}
	right.fields = right.fields[:min(len(compared), len(right.fields))]
	for i, key := range right.correlation {
		right.correlation[i].left, right.correlation[i].right = left.correlation[i].right, plan.ColumnAt(len(compared), key.right.Type)
		compared = append(compared, key.right)
	}
	right.node = q.builder.project(right.node, compared)
	width, not := len(left.node.Columns), ast.Op == "NOT IN"
	placed(ast, func() {
		found := q.binder(&left.relation).consult(right).some(operands, plan.FuncEqual, false, !not)
		left.node = q.builder.keep(q.builder.filter(left.node, negatedIf(not, found)), width)
	})
	return left
}
