package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// subquery joins a subquery to the binder's relation, and returns the expression's value. With
// filtering set, the caller only keeps the rows for which it is TRUE, so NULL may be given as FALSE.
func (b *binder) subquery(e lang.Expr, filtering bool) (value *plan.Expr) {
	if b.fixed != "" {
		fail(lang.ErrorAt(e, "a subquery is not allowed in %s", b.fixed))
	}
	b.track(func() { placed(e, func() { value = b.answer(e, b.guardFor(e), filtering) }) })
	return value
}

func (b *binder) answer(e lang.Expr, g *guard, filtering bool) *plan.Expr {
	switch e := e.(type) {
	case *lang.Subquery:
		return b.ask(e.Query, g).scalar(e)
	case *lang.In:
		operands := b.operands(e.Operand, g)
		return negatedIf(e.Not, b.ask(e.Query, g).some(operands, plan.FuncEqual, false, filtering && !e.Not))
	case *lang.Quantified:
		operands := b.operands(e.Operand, g)
		if e.All && e.Op == "<>" {
			return call("NOT", b.ask(e.Query, g).some(operands, plan.FuncEqual, false, false))
		}
		return negatedIf(e.All, b.ask(e.Query, g).some(operands, e.Op, e.All, filtering && !e.All))
	}
	return b.ask(subqueryOf(e), g).exists(nil)
}

func (b *binder) operands(e lang.Expr, g *guard) []*plan.Expr {
	written := []lang.Expr{e}
	if tuple, ok := e.(*lang.Tuple); ok {
		written = tuple.Items
	}
	operands := b.values(written)
	for i, operand := range operands {
		operands[i] = g.shield(operand)
	}
	return operands
}

// question is a planned subquery, with the relation that asks it.
type question struct {
	asker  *binder
	answer result
	lookup bool
	guard  *guard
}

// ask plans a subquery, whose guard may be nil.
func (b *binder) ask(ast *lang.Query, g *guard) question {
	b.spend(ast)
	inner, outer := *b.query, *b.relation
	inner.inExpression, outer.guard = true, g
	asked := b.consult(inner.relationOf(ast, &outer))
	asked.guard = g
	return asked
}

func (b *binder) consult(answer result) question {
	lookup := b.looksUp(*b.relation, answer.relation)
	if lookup {
		answer.relation = b.lookedUp(answer.relation, *b.relation)
	}
	b.reads, b.clocks = b.reads|answer.reads, slices.Concat(b.clocks, answer.clocks)
	return question{asker: b, answer: answer, lookup: lookup}
}

// looksUp reports whether each row asks a subquery once, at its own step. In EQL every event does.
func (q *query) looksUp(asker, answer relation) bool {
	return drives(asker, answer) || q.builder.eql && asker.node.Flow == plan.Stream
}

// column reads a column of the answer, in a condition over the asker's columns and the answer's.
func (q question) column(i int) *plan.Expr {
	return q.answer.node.Column(i).Shift(len(q.asker.node.Columns))
}

func (q question) matching(more *plan.Expr) *plan.Expr {
	var conditions []*plan.Expr
	for _, key := range q.answer.correlation {
		conditions = append(conditions, key.compare(key.left, q.column(key.right.Column)))
	}
	return conjunction(append(conditions, conjuncts(more)...))
}

func (q question) exists(condition *plan.Expr) *plan.Expr {
	rows, on := q.guarded(q.answer.node, q.matching(condition))
	q.asker.node = q.asker.builder.mark(q.asker.node, rows, on, q.lookup)
	return lastColumn(q.asker.node)
}

// some tells whether a comparison holds for some row of the answer, or with opposite, fails for some.
func (q question) some(operands []*plan.Expr, operator string, opposite, nullIsFalse bool) *plan.Expr {
	if len(operands) != len(q.answer.fields) || len(operands) > 1 && operator != plan.FuncEqual {
		fail(&lang.Diagnostic{Message: "the subquery must have as many columns as there are values to compare"})
	}
	comparison := func() *plan.Expr {
		var parts []*plan.Expr
		for i, operand := range operands {
			parts = append(parts, call(operator, operand, q.column(i)))
		}
		return negatedIf(opposite, conjunction(parts))
	}
	found := q.exists(comparison())
	if nullIsFalse {
		return found
	}
	var unknown *plan.Expr
	if len(operands) == 1 {
		anyNull := q.exists(call("IS NULL", q.column(0)))
		unknown = call("OR", anyNull, call(plan.FuncAnd, call("IS NULL", operands[0]), q.exists(nil)))
	} else {
		unknown = q.exists(call("IS NULL", comparison()))
	}
	return call("CASE", found, function.Truth(true), unknown, plan.NullOf(lang.Boolean.Type()), function.Truth(false))
}

func (q question) scalar(ast *lang.Subquery) *plan.Expr {
	if len(q.answer.fields) != 1 {
		fail(lang.ErrorAt(ast, "a subquery that stands for a value has one column, and this has %d", len(q.answer.fields)))
	}
	b := q.asker.builder
	// The answer becomes its keys, the operands of its value, and how many rows it has.
	rows, keys, operands, formula := q.answer.apart()
	if q.answer.single {
		rows = b.project(rows, slices.Concat(keys, operands, []*plan.Expr{plan.Integer(1)}))
	} else {
		g := grouping{keys: keys}
		for _, operand := range operands {
			g.calls = append(g.calls, plan.Aggregation{Function: "MIN", Arg: operand, Type: operand.Type})
		}
		g.calls = append(g.calls, countRows)
		rows = b.aggregate(rows, g)
	}
	q.answer.node, q.answer.correlation = rows, slices.Clone(q.answer.correlation)
	for i := range keys {
		q.answer.correlation[i].right = rows.Column(i)
	}
	count := q.column(len(rows.Columns) - 1)
	value := call("CASE", call(plan.FuncEqual, count, plan.Integer(1)), formula.Shift(len(q.asker.node.Columns)+len(keys)),
		call("IS NULL", count), plan.NullOf(formula.Type), function.Failure("a subquery gave more than one row", formula.Type))
	joined, on := q.guarded(rows, q.matching(nil))
	q.asker.node = b.keep(b.leftJoin(q.asker.node, joined, on, q.lookup), len(q.asker.node.Columns)+len(rows.Columns))
	return value
}

// apart splits a result's first column into operands and a formula over them. A computation that can
// fail goes into the formula, so that it fails only for an outer row that needs its value.
func (r result) apart() (rows *plan.Node, keys, operands []*plan.Expr, formula *plan.Expr) {
	rows, columns := r.node, columnsOf(r.node, 0, len(r.node.Columns))
	if last, ok := rows.Op.(*plan.Project); ok && !rows.Shared && function.CanFail(last.Exprs[0]) && !readsTime(last.Exprs...) {
		rows, columns = rows.Inputs[0], last.Exprs
	}
	for _, key := range r.correlation {
		keys = append(keys, columns[key.right.Column])
	}
	formula = columns[0].MapColumns(func(e *plan.Expr) *plan.Expr {
		operands = append(operands, e)
		return plan.ColumnAt(len(operands)-1, e.Type)
	})
	return rows, keys, operands, formula
}
