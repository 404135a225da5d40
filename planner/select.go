package planner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
)

// selection is a SELECT while it is planned.
type selection struct {
	*binder
	ast *lang.Select
	// sorting has the expressions of the ORDER BY and PARTITION BY around the SELECT.
	sorting []lang.Expr
	result  result
	// outer is the relation of the query around a subquery, or nil.
	outer *relation
	// outerValues has each set of values that the query around a correlated SELECT asks about.
	outerValues *relation
	// joinedWithOuter says that each row has been paired with those.
	joinedWithOuter bool
}

func (q *query) planSelect(ast *lang.Select, around *lang.Query, outer *relation) result {
	sorting := sortExprs(around)
	s := &selection{binder: q.binder(nil), ast: ast, sorting: sorting, outer: outer}
	input, where := s.input()
	s.relation = &input
	if outer != nil {
		where = s.correlate(where)
	}
	s.filter(where)
	s.group()
	s.aliases = ast.Items
	s.filter(writtenConjuncts(ast.Having))
	s.aliases = nil
	s.analytics()
	s.project(around)
	return s.result
}

// filter applies conditions, those with subqueries last.
func (s *selection) filter(conditions []lang.Expr) {
	s.keepWhere(slices.DeleteFunc(slices.Clone(conditions), hasSubquery))
	for _, e := range conditions {
		if hasSubquery(e) {
			s.keepWhere([]lang.Expr{e})
		}
	}
}

func (s *selection) keepWhere(written []lang.Expr) {
	var conditions []*plan.Expr
	for _, e := range written {
		if _, scalar := e.(*lang.Subquery); subqueryOf(e) != nil && !scalar {
			conditions = append(conditions, s.subquery(e, true))
		} else {
			conditions = append(conditions, s.condition(e))
		}
	}
	if s.holdsBack() {
		s.filterHoldingBack(conditions)
		return
	}
	for _, condition := range conditions {
		s.node = s.builder.filter(s.node, condition)
	}
}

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

// project plans the select list, DISTINCT, and the columns that sorting and correlation need.
func (s *selection) project(around *lang.Query) {
	exprs, fields := s.items()
	width := len(exprs)
	place := func(e *plan.Expr) int {
		if i := slices.IndexFunc(exprs, e.Equal); i >= 0 {
			return i
		}
		exprs = append(exprs, e)
		return len(exprs) - 1
	}
	var places []int
	for _, e := range s.sorting {
		at := ordinal(e, width)
		if path, ok := e.(*lang.Path); ok && len(path.Parts) == 1 {
			at = slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, path.Parts[0].Text) })
		}
		if at < 0 {
			at = place(s.value(e))
		}
		if at >= width && s.ast.Distinct {
			fail(lang.ErrorAt(e, "with DISTINCT, what the rows are sorted by must be selected"))
		}
		places = append(places, at)
	}
	if s.holdsBack() && s.outer.guard.lazy != s.ast {
		s.holdBack(s.result.correlation, exprs...)
	}
	for i, correlated := range s.result.correlation {
		s.result.correlation[i].right = plan.ColumnAt(place(correlated.right), correlated.right.Type)
	}
	s.node, s.fields = s.builder.project(s.node, exprs), fields
	for i, f := range fields {
		s.node.Columns[i].Name = f.name
	}
	if s.ast.Distinct {
		s.node = s.builder.distinct(s.node)
	}
	s.result.relation = *s.relation
	s.result.sortBy(around, places)
	s.result.ordered = s.inMatchOrder && !s.result.aggregated
}

func (s *selection) items() (exprs []*plan.Expr, fields []field) {
	add := func(e *plan.Expr, from field, name string) {
		if s.result.bundles == nil && slices.ContainsFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) }) {
			name = uniqueName(fields, cmp.Or(from.bundle, from.source), name)
		}
		switch from.role {
		case boundRole:
			from.role = timeRole
		case sessionRole:
			from.role = plainRole
		}
		exprs, fields = append(exprs, e), append(fields, field{name: name, column: len(exprs), role: from.role})
	}
	for _, item := range s.ast.Items {
		if star, ok := item.Expr.(*lang.Star); ok {
			bundled := len(s.ast.Items) == 1 && star.Source.Text == "" && len(s.sources()) > 1
			starred := s.starred(star)
			handsOn := len(s.ast.Items) == 1 && starred[0].bundle != "" && !strings.EqualFold(starred[0].bundle, star.Source.Text)
			for _, f := range starred {
				if bundled {
					f.bundle, f.name = f.source, f.nameUnder(f.source)
				}
				add(s.expr(f), f, f.name)
				if bundled || handsOn {
					s.result.bundles, fields[len(fields)-1].bundle = append(s.result.bundles, f.bundle), f.bundle
				}
			}
			continue
		}
		e := s.value(item.Expr)
		from := field{name: item.Expr.Where().Source()}
		if path, ok := item.Expr.(*lang.Path); ok {
			from.name = path.Parts[len(path.Parts)-1].Text
			if found, rest := s.matches(path); len(found) == 1 && len(rest) == 0 {
				from = found[0]
			}
		}
		if item.Alias.Text != "" {
			from.name, from.source, from.bundle = item.Alias.Text, "", ""
		}
		add(e, from, from.name)
	}
	return exprs, fields
}

// uniqueName renames a second column of one name, since a JSON object would lose it.
func uniqueName(fields []field, source, name string) string {
	unique := source + "." + name
	for n := 2; source == "" && n == 2 || slices.ContainsFunc(fields, func(f field) bool { return strings.EqualFold(f.name, unique) }); n++ {
		unique = name + "_" + strconv.Itoa(n)
	}
	return unique
}

func (s *selection) starred(star *lang.Star) []field {
	scope := s.relation
	if s.ungrouped != nil {
		scope = s.ungrouped
	}
	var fields []field
	for _, f := range scope.visible() {
		if star.Source.Text != "" && !f.belongsTo(star.Source.Text) {
			continue
		}
		if s.ungrouped != nil {
			if f.column = slices.IndexFunc(s.groupKeys, scope.expr(f).Equal); f.column < 0 {
				fail(lang.ErrorAt(star, "* takes `%s`, which is neither grouped nor inside an aggregate", f.name).WithHint("list the columns"))
			}
		}
		fields = append(fields, f)
	}
	if len(fields) == 0 && star.Source.Text != "" {
		fail(lang.ErrorAt(star.Source, "there is no source `%s`", star.Source.Text).WithHint(suggest(star.Source.Text, "sources", scope.sources())))
	} else if len(fields) == 0 {
		fail(lang.ErrorAt(star, "* has no columns to select"))
	}
	return fields
}
