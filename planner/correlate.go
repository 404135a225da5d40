package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// correlate lets a SELECT read the columns of the query around it, and returns the conditions
// that are left to apply. The SELECT then answers for all outer rows at once: it carries, through
// its grouping, the columns that say which outer rows each of its rows is for.
func (s *selection) correlate(outer *relation, where []lang.Expr) []lang.Expr {
	outerPaths := func(exprs ...lang.Expr) []*lang.Path {
		return slices.DeleteFunc(pathsIn(exprs...), func(path *lang.Path) bool { return s.knows(path) || !outer.knows(path) })
	}
	read := outerPaths(selectExprs(s.ast, s.sorting...)...)
	if len(read) == 0 {
		return where
	}
	keys, rest := s.outerEqualities(outer, where)
	if len(outerPaths(slices.Concat(resultExprs(s.ast, s.sorting...), s.ast.GroupBy, rest)...)) == 0 {
		// Plain equalities need no join: the inner side's values are what the outer rows look for.
		s.result.correlation = keys
		s.outerValues = s.valuesOf(outer, keys)
		return rest
	}
	var fields []field
	for _, path := range read {
		found, _ := outer.matches(path)
		for _, f := range found {
			if !slices.Contains(fields, f) {
				fields = append(fields, f)
				s.result.correlation = append(s.result.correlation, joinKey{left: outer.expr(f), nullSafe: true})
			}
		}
	}
	s.outerValues = s.valuesOf(outer, s.result.correlation)
	values, width := s.outerValues.node, len(s.node.Columns)
	s.node = s.crossJoin(s.node, values, false, values.Flow == plan.Pulse)
	s.fields = slices.Clone(s.fields)
	for i, f := range fields {
		f.column, f.outer = width+i, true
		s.fields = append(s.fields, f)
		s.result.correlation[i].right = s.expr(f)
	}
	return where
}

// outerEqualities takes out the conditions in which one side reads only the outer query and the other only this one.
func (s *selection) outerEqualities(outer *relation, where []lang.Expr) (keys []joinKey, rest []lang.Expr) {
	outside := *outer
	outside.fields = slices.Clone(outer.fields)
	for i := range outside.fields {
		outside.fields[i].outer = true
	}
	both := outside.beside(*s.relation)
	for _, e := range where {
		var condition *plan.Expr
		if attempt(e, func() { condition = s.fixedBinder(both, "WHERE").condition(e) }) == nil {
			if key, ok := keyOf(condition, len(outer.node.Columns)); ok {
				keys = append(keys, key)
				continue
			}
		}
		rest = append(rest, e)
	}
	return keys, rest
}

// valuesOf gives the distinct values that outer rows ask about, for as long as they ask.
func (s *selection) valuesOf(outer *relation, keys []joinKey) *relation {
	var exprs []*plan.Expr
	for _, key := range keys {
		exprs = append(exprs, key.left)
	}
	values := s.builder.project(outer.node, exprs)
	if values.Flow == plan.Stream && s.looksUp(*outer, *s.relation) {
		values = s.builder.as(plan.Pulse, s.builder.flat(values))
		if s.builder.eql {
			values = s.builder.changes(values)
		}
	}
	return &relation{node: s.builder.distinct(values)}
}

// addEmptyGroups gives an aggregate without GROUP BY a row for the outer values that no inner row has.
func (s *selection) addEmptyGroups(g grouping) {
	values := s.outerValues.node
	width := len(values.Columns)
	var conditions []*plan.Expr
	for i, key := range s.result.correlation {
		conditions = append(conditions, key.compare(values.Column(i), shift(s.node.Column(i), width)))
		s.result.correlation[i].nullSafe = true
	}
	joined := s.builder.leftJoin(values, s.node, conjunction(conditions), values.Flow == plan.Pulse)
	exprs := columnsOf(joined, 0, width)
	for i, c := range g.calls {
		value := joined.Column(2*width + i)
		if c.Function == countRows.Function {
			value = call("COALESCE", value, plan.Integer(0))
		}
		exprs = append(exprs, value)
	}
	s.node = s.builder.project(joined, exprs)
}
