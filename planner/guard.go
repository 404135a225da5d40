package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// A subquery is joined to all rows of the query around it, but CASE, COALESCE, AND and OR raise no
// error in a branch that they do not need. So a subquery in a branch gets a guard, which says for
// which of those rows it is needed, and it may fail only on their behalf.

// guard is what a subquery in a branch knows of that branch.
type guard struct {
	// needed is a condition over the query around the subquery. It never fails.
	needed *plan.Expr
	// lazy is the SELECT, if any, whose select list is computed only for rows that need it anyway.
	lazy *lang.Select
	// alarms give no rows. They raise the errors that were held back, whenever a row asks for what failed.
	alarms []*plan.Node
}

// askings lists the outermost subqueries of the expression that is being bound.
type askings struct {
	list []asking
	// done counts those that have been planned, and open is the guard of the one in hand.
	done int
	open *plan.Expr
	busy bool
}

// asking has the columns that a subquery adds to its asker, and its guard's condition or nil.
type asking struct {
	from, to int
	needed   *plan.Expr
}

// withGuards binds an expression. Only its bound form tells which subqueries stand in branches, so then it binds it again.
func (b *binder) withGuards(e lang.Expr, bind func() *plan.Expr) *plan.Expr {
	if b.askings != nil || b.fixed != "" || !hasSubquery(e) {
		return bind()
	}
	b.askings = new(askings)
	defer func() { b.askings = nil }()
	before := *b.relation
	bound, guarded := bind(), false
	for i, a := range b.askings.list {
		if needed := a.need(bound); needed.Kind != plan.ConstantExpr || isNever(needed) && a.readBy(bound) {
			b.askings.list[i].needed, guarded = orFails(needed), true
		}
	}
	if !guarded {
		return bound
	}
	*b.relation, b.askings.done = before, 0
	return bind()
}

// track plans a subquery and notes its columns. One in the operand of another shares that one's guard.
func (b *binder) track(planIt func()) {
	a := b.askings
	if a == nil || a.busy {
		planIt()
		return
	}
	if a.done == len(a.list) {
		a.list = append(a.list, asking{from: len(b.node.Columns)})
	}
	a.busy, a.open = true, a.list[a.done].needed
	planIt()
	a.list[a.done].to = len(b.node.Columns)
	a.busy, a.open, a.done = false, nil, a.done+1
}

// guardFor returns the guard of the subquery in hand, or nil.
func (b *binder) guardFor(e lang.Expr) *guard {
	if b.askings == nil || b.askings.open == nil {
		return nil
	}
	g, ast := &guard{needed: b.askings.open}, subqueryOf(e)
	body, _ := ast.Body.(*lang.Select)
	switch e.(type) {
	case *lang.Exists, *lang.Subquery:
		if body != nil && !body.Distinct && body.DistinctOn == nil && ast.Limit == nil && len(sortExprs(ast)) == 0 {
			g.lazy = body
		}
	}
	return g
}

func (a asking) readBy(e *plan.Expr) bool {
	return holds(func(e *plan.Expr) bool { return e.Kind == plan.ColumnExpr && a.from <= e.Column && e.Column < a.to }, e)
}

// need returns a condition that is TRUE at least where an expression needs the subquery. It reads only what is known before that.
func (a asking) need(e *plan.Expr) *plan.Expr {
	if e.Kind == plan.ColumnExpr || !a.readBy(e) {
		return function.Truth(a.readBy(e))
	}
	// unless picks the first of two needs where a test holds, and the second elsewhere.
	unless := func(test, then, otherwise *plan.Expr) *plan.Expr {
		if !readsOnly(0, a.from, test) || then.Equal(otherwise) {
			return either(then, otherwise)
		}
		return call("CASE", test, then, otherwise)
	}
	never, last := function.Truth(false), len(e.Args)-1
	needed := a.need(e.Args[last])
	switch e.Function {
	case "CASE":
		for i := last - 2; i >= 0; i -= 2 {
			needed = either(a.need(e.Args[i]), unless(e.Args[i], a.need(e.Args[i+1]), needed))
		}
	case "COALESCE":
		for _, arg := range slices.Backward(e.Args[:last]) {
			needed = either(a.need(arg), unless(call("IS NOT NULL", arg), never, needed))
		}
	case plan.FuncAnd:
		needed = either(unless(call("IS FALSE", e.Args[1]), never, a.need(e.Args[0])), unless(call("IS FALSE", e.Args[0]), never, needed))
	case "OR":
		needed = either(unless(e.Args[1], never, a.need(e.Args[0])), unless(e.Args[0], never, needed))
	default:
		for _, arg := range e.Args[:last] {
			needed = either(a.need(arg), needed)
		}
	}
	return needed
}

func isNever(e *plan.Expr) bool  { return e.Equal(function.Truth(false)) }
func isAlways(e *plan.Expr) bool { return e.Equal(function.Truth(true)) }

func either(a, b *plan.Expr) *plan.Expr {
	switch {
	case isNever(a) || isAlways(b):
		return b
	case isNever(b) || isAlways(a):
		return a
	}
	return call("OR", a, b)
}

// orFails makes a condition TRUE where it would fail.
func orFails(condition *plan.Expr) *plan.Expr {
	if !function.CanFail(condition) {
		return condition
	}
	return call("OR", function.Fails(condition), condition)
}

// shield makes a value of the asker NULL where the subquery is not needed, if it could fail there. Without a guard it does nothing.
func (g *guard) shield(e *plan.Expr) *plan.Expr {
	if g == nil || !function.CanFail(e) {
		return e
	}
	return onlyIf(g.needed, e)
}

// guarded readies some rows of an answer, and the condition on which the asker's rows meet them.
func (q question) guarded(rows *plan.Node, condition *plan.Expr) (*plan.Node, *plan.Expr) {
	b, g := q.asker.builder, q.guard
	if g == nil {
		return rows, condition
	}
	// The alarms become part of the answer, so that they run.
	if inputs := []*plan.Node{rows}; len(g.alarms) > 0 {
		for _, alarm := range g.alarms {
			inputs = append(inputs, b.project(alarm, nullsLike(rows.Columns)))
		}
		g.alarms, rows = nil, b.node(&plan.Union{}, inputs)
		rows.InOrder = inputs[0].InOrder
	}
	if q.lookup {
		return rows, condition
	}
	// A row that does not need the answer must not change with it, as EQL would emit that row again.
	rows = b.project(rows, append(columnsOf(rows, 0, len(rows.Columns)), function.Truth(true)))
	needs := call(plan.FuncEqual, g.needed, lastColumn(rows).Shift(len(q.asker.node.Columns)))
	return rows, conjunction(append(conjuncts(condition), needs))
}

// holdsBack reports whether a SELECT has a guard, and yet works on rows that nobody may ask about.
// One that is joined with the outer values has only the rows of those that need it.
func (s *selection) holdsBack() bool {
	return s.outer != nil && s.outer.guard != nil && !s.joinedWithOuter
}

// holdBack drops the rows on which some expressions fail, as the error itself would. The error is
// raised only when an outer row that needs the subquery agrees with such a row in the keys.
func (s *selection) holdBack(keys []joinKey, exprs ...*plan.Expr) {
	var probe *plan.Expr
	for _, e := range exprs {
		switch {
		case !s.holdsBack() || !function.CanFail(e):
		case probe == nil:
			probe = e
		default:
			probe = call(plan.FuncEqual, call("IS NULL", probe), call("IS NULL", e))
		}
	}
	if probe == nil {
		return
	}
	b, asked, faulty := s.builder, s.valuesOf(keys, s.reads).node, s.standing(*s.relation).node
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].left = asked.Column(i)
	}
	met := b.innerJoin(asked, b.filter(faulty, function.Fails(probe)), keys, asked.Flow == plan.Pulse)
	raised := b.rowwise(&plan.Filter{Condition: call("IS NULL", probe.Shift(len(asked.Columns)))}, met)
	s.outer.guard.alarms = append(s.outer.guard.alarms, b.rowwise(&plan.Filter{Condition: function.Truth(false)}, raised))
	s.node = b.filter(s.node, call("NOT", function.Fails(probe)))
}

// filterHoldingBack applies conditions to a SELECT that holds its errors back.
func (s *selection) filterHoldingBack(conditions []*plan.Expr) {
	var risky []*plan.Expr
	for _, condition := range conditions {
		// An equality between two sources must stay a key of their join.
		joins := condition.Function == plan.FuncEqual && len(s.sources()) > 1 && !readsOnly(0, 0, condition.Args[0]) && !readsOnly(0, 0, condition.Args[1])
		if joins || !function.CanFail(condition) {
			s.node = s.builder.filter(s.node, condition)
		} else {
			risky = append(risky, call("IS TRUE", condition))
		}
	}
	if all := conjunction(risky); all != nil {
		s.holdBack(s.result.correlation, all)
		s.node = s.builder.filterBy(s.node, all)
	}
}
