package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// The parts of FROM here read more than their own sources: the query around a subquery, or the sources before them.

// readsOuter reports whether expressions in FROM read the query around a subquery.
func (f *fromClause) readsOuter(exprs ...lang.Expr) bool {
	outer := f.selection.outer
	return outer != nil && slices.ContainsFunc(pathsIn(exprs...), func(path *lang.Path) bool {
		for _, source := range f.planned {
			if source.knows(path) {
				return false
			}
		}
		return outer.knows(path)
	})
}

// withOuter gives one side of a join the values of the query around it, if expressions there read them.
func (f *fromClause) withOuter(side relation, exprs ...lang.Expr) relation {
	s := f.selection
	if s.outerValues != nil || !f.readsOuter(exprs...) {
		return side
	}
	var reads inputKinds
	for _, source := range f.planned {
		reads |= source.reads
	}
	return s.joinOuter(side, reads, s.outer.fieldsOf(slices.Concat(pathsWithin(s.ast), pathsIn(s.sorting...))))
}

// sourceInScope plans a source. A subquery that does not compile alone may read the query around
// the SELECT, unless an outer join could lose the values that its rows are for.
func (f *fromClause) sourceInScope(ast *lang.Source, onlyInner bool) (r relation) {
	s := f.selection
	if s.outer == nil || s.outerValues != nil || !onlyInner || !isPlainSubquery(ast) || f.retains[ast] != nil {
		return f.source(ast)
	}
	names := f.names
	if attempt(ast, func() { r = f.source(ast) }) == nil {
		return r
	}
	f.names = names
	asking := *s.outer
	if asking.asked == nil {
		asking.asked = asking.fieldsOf(slices.Concat(pathsWithin(s.ast), pathsIn(s.sorting...)))
	}
	answer := f.relationOf(ast.Query, &asking)
	r = answer.named(f.claim(ast, ""), ast.Columns)
	for i, key := range answer.correlation {
		carried := asking.asked[i]
		carried.column, carried.outer = key.right.Column, true
		r.fields = append(r.fields, carried)
	}
	s.result.correlation = answer.correlation
	s.outerValues, s.joinedWithOuter = s.valuesOf(answer.correlation, readsWindow), true
	return r
}

func isPlainSubquery(ast *lang.Source) bool {
	return ast.Query != nil && ast.Window == nil && ast.Retain == nil && ast.Recognize == nil
}

func hasOuterJoin(from lang.From) bool {
	join, ok := from.(*lang.Join)
	return ok && (join.Kind != "INNER" && join.Kind != "CROSS" || hasOuterJoin(join.Left) || hasOuterJoin(join.Right))
}

func isLateral(from lang.From) bool {
	source, ok := from.(*lang.Source)
	return ok && source.Lateral
}

// lateral joins each row to the rows that a subquery gives for it.
func (f *fromClause) lateral(left relation, join *lang.Join, preserved bool) relation {
	ast := join.Right.(*lang.Source)
	if !isPlainSubquery(ast) || join.Kind == "RIGHT" || join.Kind == "FULL" || join.Natural || len(join.Using) > 0 {
		fail(lang.ErrorAt(ast, "LATERAL takes a comma, JOIN ... ON or LEFT JOIN ... ON, and no window or pattern"))
	}
	if preserved {
		left = f.withOuter(left, &lang.Subquery{Query: ast.Query}, join.On)
	}
	asked := f.binder(&left).ask(ast.Query, nil)
	r := left.beside(asked.answer.named(f.claim(ast, ""), ast.Columns))
	r.clocks = left.clocks
	condition := asked.matching(f.fixedBinder(r, "the ON of a LATERAL join").condition(join.On))
	if join.Kind == "LEFT" {
		r.node = f.builder.leftJoin(left.node, asked.answer.node, condition, asked.lookup)
	} else {
		r.node = f.builder.filter(f.builder.innerJoin(left.node, asked.answer.node, nil, asked.lookup), condition)
	}
	return r
}
