package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// correlate lets a SELECT read the columns of the query around it, and returns the conditions
// that are left to apply. The SELECT then answers for all outer rows at once: it carries, through
// its grouping, the columns that say which outer rows each of its rows is for.
func (s *selection) correlate(where []lang.Expr) []lang.Expr {
	outer := s.outer
	outerPaths := func(exprs ...[]lang.Expr) []*lang.Path {
		return slices.DeleteFunc(pathsIn(slices.Concat(exprs...)...), func(path *lang.Path) bool { return s.knows(path) || !outer.knows(path) })
	}
	results := resultExprs(s.ast, s.sorting...)
	if s.outerValues == nil {
		read := outerPaths(results, s.ast.GroupBy, where)
		if len(read) == 0 && outer.asked == nil {
			return where
		}
		keys, rest := s.outerEqualities(outer, where)
		if outer.asked == nil && len(outerPaths(results, s.ast.GroupBy, rest)) == 0 {
			// Plain equalities need no join: the inner side's values are what the outer rows look for.
			*s.relation = s.standing(*s.relation)
			for i, key := range keys {
				keys[i].left = outer.guard.shield(key.left)
				s.holdBack(nil, key.right)
			}
			s.result.correlation = keys
			s.outerValues = s.valuesOf(keys, s.reads)
			return rest
		}
		*s.relation = s.joinOuter(*s.relation, s.reads, outer.fieldsOf(read))
	}
	carried := slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return !f.outer })
	for i, f := range carried {
		s.result.correlation[i].right = s.expr(f)
	}
	return where
}

// fieldsOf lists once each field that some paths may name.
func (r *relation) fieldsOf(paths []*lang.Path) (fields []field) {
	for _, path := range paths {
		found, _ := r.matches(path)
		for _, f := range found {
			if !slices.Contains(fields, f) {
				fields = append(fields, f)
			}
		}
	}
	return fields
}

// standing makes a file without times a table to the stream that asks about it. That cannot wait
// until the subquery is planned, since by then its rows depend on the stream's.
func (s *selection) standing(r relation) relation {
	if r.reads == readsUntimed && s.outer.isStream() && s.outer.reads != readsUntimed {
		r.node, r.reads = s.builder.rowwise(&plan.Flatten{ToBeginning: true}, r.node), readsTable
	}
	return r
}

// joinOuter pairs each row with each set of values that the outer query has in some fields.
// Reads is what the whole subquery reads.
func (s *selection) joinOuter(r relation, reads inputKinds, fields []field) relation {
	if s.outer.asked != nil {
		// The other side of the set operation may read a window, and then outer rows keep asking.
		fields, reads = s.outer.asked, reads|readsWindow
	}
	r = s.standing(r)
	r.fields = slices.Clone(r.fields)
	for i, f := range fields {
		s.result.correlation = append(s.result.correlation, joinKey{left: s.outer.expr(f), nullSafe: true})
		f.column, f.outer = len(r.node.Columns)+i, true
		r.fields = append(r.fields, f)
	}
	s.outerValues, s.joinedWithOuter = s.valuesOf(s.result.correlation, reads), true
	r.node = s.crossJoin(r.node, s.outerValues.node, false, s.outerValues.node.Flow == plan.Pulse)
	return r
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
func (s *selection) valuesOf(keys []joinKey, reads inputKinds) *relation {
	var exprs []*plan.Expr
	for _, key := range keys {
		exprs = append(exprs, key.left)
	}
	askers := s.outer.node
	if s.outer.guard != nil {
		askers = s.builder.filterBy(askers, s.outer.guard.needed)
	}
	values := s.builder.project(askers, exprs)
	if values.Flow == plan.Stream && s.looksUp(*s.outer, relation{reads: reads}) {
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
		conditions = append(conditions, key.compare(values.Column(i), s.node.Column(i).Shift(width)))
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
