package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
)

func isGroupAggregate(c *lang.Call) bool { return c.Over == nil && bind.IsAggregate(c) }

// group plans GROUP BY and the aggregates, if there are any.
func (s *selection) group() {
	exprs := resultExprs(s.ast, s.sorting...)
	calls := callsIn(slices.Concat(exprs, s.frameKeys(exprs)), isGroupAggregate)
	if len(calls) == 0 && len(s.ast.GroupBy) == 0 && (s.ast.Having == nil || s.builder.eql) {
		return
	}
	var g grouping
	for _, correlated := range s.result.correlation {
		g.keys = append(g.keys, correlated.right)
	}
	items := map[lang.Expr]int{}
	for _, e := range s.ast.GroupBy {
		if e = s.groupExpr(e); hasSubquery(e) {
			items[e] = len(g.keys)
		}
		g.keys = append(g.keys, s.value(e))
	}
	g.keys = append(g.keys, s.windowKeys(exprs, g.keys)...)
	places := make([]int, len(calls))
	for i, c := range calls {
		g.calls, places[i] = addCall(g.calls, s.aggregation(c))
	}
	s.holdBack(s.result.correlation, slices.Concat(g.keys[len(s.result.correlation):], g.arguments())...)
	for i, correlated := range s.result.correlation {
		s.result.correlation[i].right = plan.ColumnAt(i, correlated.right.Type)
	}
	global := len(s.ast.GroupBy) == 0 && !s.reads.only(readsPeriodic)
	if global && len(g.keys) == 0 {
		g.start = s.startOfEmptyGroup()
	}
	ungrouped := *s.relation
	s.node, s.fields = s.builder.aggregate(s.node, g), nil
	if global && s.outerValues != nil && len(g.keys) == len(s.result.correlation) {
		s.addEmptyGroups(g)
	}
	for _, f := range ungrouped.fields {
		if f.column = slices.IndexFunc(g.keys, ungrouped.expr(f).Equal); f.column >= 0 {
			s.fields = append(s.fields, f)
		}
	}
	for i, c := range calls {
		s.computed[c] = s.node.Column(len(g.keys) + places[i])
	}
	s.ungrouped, s.groupKeys, s.groupedItems = &ungrouped, g.keys, items
	s.result.aggregated, s.result.grouped = true, len(s.ast.GroupBy) > 0
	s.result.single = len(g.keys) == len(s.result.correlation)
}

// startOfEmptyGroup returns what starts an aggregate that has had no row. EQL emits only the
// groups that an event touches, so there nothing does. A subquery has its value from the beginning,
// since a table's rows may ask for it before any step.
func (s *selection) startOfEmptyGroup() *plan.Node {
	if s.inExpression && !s.reads.stored() {
		return s.builder.rowwise(&plan.Flatten{ToBeginning: true}, s.planner.unit)
	}
	if s.builder.eql && !s.reads.stored() {
		return &plan.Node{Op: &plan.Union{}, Query: s.builder.name}
	}
	return s.start
}

func addCall(calls []plan.Aggregation, added plan.Aggregation) ([]plan.Aggregation, int) {
	for i, c := range calls {
		if c.Arg.Equal(added.Arg) && c.Order.Equal(added.Order) {
			if c.Arg, c.Order = added.Arg, added.Order; c == added {
				return calls, i
			}
		}
	}
	return append(calls, added), len(calls)
}

func (s *selection) groupExpr(e lang.Expr) lang.Expr {
	path, isPath := e.(*lang.Path)
	if n := ordinal(e, len(s.ast.Items)); n >= 0 {
		e = s.ast.Items[n].Expr
	} else if item := aliased(s.ast.Items, e); isPath && item != nil && !s.knows(path) {
		e = item.Expr
	}
	return e
}

// windowKeys lists the starts and ends of windows that an aggregate is grouped by without saying so.
func (s *selection) windowKeys(exprs []lang.Expr, stated []*plan.Expr) []*plan.Expr {
	var read []field
	for _, path := range pathsIn(exprs...) {
		found, _ := s.matches(path)
		read = append(read, found...)
	}
	var keys []*plan.Expr
	for _, f := range s.fields {
		implied := f.role == sessionRole || f.role == boundRole && slices.Contains(read, f)
		if implied && f.hidden && !f.outer && !slices.ContainsFunc(stated, s.expr(f).Equal) {
			keys = append(keys, s.expr(f))
		}
	}
	return keys
}
