package planner

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

func columnsOf(n *plan.Node, from, to int) []*plan.Expr {
	exprs := make([]*plan.Expr, 0, to-from)
	for i := from; i < to; i++ {
		exprs = append(exprs, n.Column(i))
	}
	return exprs
}

func lastColumn(n *plan.Node) *plan.Expr { return n.Column(len(n.Columns) - 1) }

func nullsLike(columns []lang.Column) []*plan.Expr {
	nulls := make([]*plan.Expr, len(columns))
	for i, c := range columns {
		nulls[i] = plan.NullOf(c.Type)
	}
	return nulls
}

func holds(test func(*plan.Expr) bool, exprs ...*plan.Expr) bool {
	found := false
	for _, e := range exprs {
		e.Visit(func(e *plan.Expr) { found = found || test(e) })
	}
	return found
}

func readsTime(exprs ...*plan.Expr) bool {
	return holds(func(e *plan.Expr) bool { return e.Kind == plan.TimeExpr }, exprs...)
}

// readsOnly reports whether expressions read no column outside from..to, and not the time.
func readsOnly(from, to int, exprs ...*plan.Expr) bool {
	return !holds(func(e *plan.Expr) bool {
		return e.Kind == plan.TimeExpr || e.Kind == plan.ColumnExpr && (e.Column < from || e.Column >= to)
	}, exprs...)
}

// substitute puts other expressions in place of an expression's columns.
func substitute(e *plan.Expr, columns []*plan.Expr) *plan.Expr {
	return e.MapColumns(func(c *plan.Expr) *plan.Expr { return columns[c.Column] })
}

// call applies a function to arguments that are known to suit it.
func call(name string, args ...*plan.Expr) *plan.Expr { return must(function.Call(name, args...)) }

func interval(nanos int64) *plan.Expr {
	return plan.Constant(lang.Interval.Type(), lang.Value{Int: nanos})
}

func onlyIf(condition, value *plan.Expr) *plan.Expr {
	return call("CASE", condition, value, plan.NullOf(value.Type))
}

func conjuncts(condition *plan.Expr) []*plan.Expr {
	switch {
	case condition == nil:
		return nil
	case condition.Function == plan.FuncAnd:
		return append(conjuncts(condition.Args[0]), conjuncts(condition.Args[1])...)
	}
	return []*plan.Expr{condition}
}

func conjunction(conditions []*plan.Expr) *plan.Expr {
	if len(conditions) == 0 {
		return nil
	}
	return function.Join(plan.FuncAnd, conditions)
}

func negatedIf(not bool, e *plan.Expr) *plan.Expr {
	if not {
		return call("NOT", e)
	}
	return e
}
