package planner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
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
