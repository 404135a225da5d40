package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
)

// binder types expressions over a relation. A subquery adds columns at the end of that relation's node.
type binder struct {
	*query
	*relation
	// computed has the aggregate and OVER calls, which are planned before the expressions around them.
	computed map[*lang.Call]*plan.Expr
	// ungrouped is the relation before GROUP BY, and groupKeys are over it.
	ungrouped *relation
	groupKeys []*plan.Expr
	// groupedItems has the key of each select item with a subquery that GROUP BY gives by name or number.
	groupedItems map[lang.Expr]int
	// aliases are the select list's names, where a clause may use them.
	aliases []lang.SelectItem
	// fixed says where the expression stands, if no subquery can be joined in there.
	fixed string
	// first is asked before the binder itself, as for the variables of a pattern.
	first bind.Resolver
	// askings is set while an expression with subqueries is bound.
	askings *askings
}

func (q *query) binder(r *relation) *binder {
	return &binder{query: q, relation: r, computed: map[*lang.Call]*plan.Expr{}}
}

// fixedBinder binds in a place that takes no subquery.
func (q *query) fixedBinder(r relation, place string) *binder {
	b := q.binder(&r)
	b.fixed = place
	return b
}

func (b *binder) value(e lang.Expr) *plan.Expr {
	return b.withGuards(e, func() *plan.Expr { return must(bind.Expr(e, b.resolve)) })
}

func (b *binder) aggregation(c *lang.Call) (a plan.Aggregation) {
	b.withGuards(c, func() *plan.Expr {
		a = must(bind.Aggregation(c, b.resolve))
		return a.Arg
	})
	return a
}

func (b *binder) values(exprs []lang.Expr) []*plan.Expr {
	bound := make([]*plan.Expr, len(exprs))
	for i, e := range exprs {
		bound[i] = b.value(e)
	}
	return bound
}

// condition returns nil for nil.
func (b *binder) condition(e lang.Expr) *plan.Expr {
	if e == nil {
		return nil
	}
	return b.withGuards(e, func() *plan.Expr { return must(bind.Condition(e, b.resolve)) })
}

func (b *binder) resolve(e lang.Expr) (*plan.Expr, error) {
	if b.first != nil {
		if bound, err := b.first(e); bound != nil || err != nil {
			return bound, err
		}
	}
	if key := b.groupKey(e); key != nil {
		return key, nil
	}
	switch e := e.(type) {
	case *lang.Path:
		return b.path(e), nil
	case *lang.Literal:
		b.checkQuoted(e)
	case *lang.Call:
		return b.call(e), nil
	}
	if subqueryOf(e) != nil {
		return b.subquery(e, false), nil
	}
	return nil, nil
}

// groupKey returns the column of a GROUP BY expression that is written again, or nil.
func (b *binder) groupKey(e lang.Expr) *plan.Expr {
	if i, ok := b.groupedItems[e]; ok {
		return b.node.Column(i)
	}
	if _, literal := e.(*lang.Literal); literal || b.ungrouped == nil || hasSubquery(e) {
		return nil
	}
	var bound *plan.Expr
	if attempt(e, func() { bound = b.fixedBinder(*b.ungrouped, "GROUP BY").value(e) }) != nil {
		return nil
	}
	if i := slices.IndexFunc(b.groupKeys, bound.Equal); i >= 0 {
		return b.node.Column(i)
	}
	return nil
}

func (b *binder) path(path *lang.Path) *plan.Expr {
	b.checkSelectorColumn(path)
	if bound := b.lookUp(path); bound != nil {
		return bound
	}
	if item := aliased(b.aliases, path); item != nil {
		inner := *b
		inner.aliases = nil
		return inner.value(item.Expr)
	}
	switch {
	case b.ungrouped != nil && b.ungrouped.lookUp(path) != nil:
		fail(lang.ErrorAt(path, "`%s` is neither grouped nor inside an aggregate", path.Source()).
			WithHint("add it to GROUP BY, or write LAST(" + path.Source() + ")"))
	case bind.IsClock(path):
		return nil
	case b.ungrouped != nil:
		fail(b.ungrouped.unknown(path))
	}
	if len(path.Parts) == 1 && b.first == nil {
		if row := b.wholeRow(path.Parts[0].Text); row != nil {
			return row
		}
	}
	fail(b.unknown(path))
	return nil
}

func aliased(items []lang.SelectItem, e lang.Expr) *lang.SelectItem {
	path, ok := e.(*lang.Path)
	for i := 0; ok && len(path.Parts) == 1 && i < len(items); i++ {
		if strings.EqualFold(items[i].Alias.Text, path.Parts[0].Text) {
			return &items[i]
		}
	}
	return nil
}

func (b *binder) checkQuoted(literal *lang.Literal) {
	scope := b.relation
	if b.ungrouped != nil {
		scope = b.ungrouped
	}
	if literal.Kind == lang.QuotedLiteral && literal.Text != "" && scope.knows(&lang.Path{Parts: []lang.Name{{Text: literal.Text}}}) {
		fail(lang.ErrorAt(literal, "%s is a string, but there is a column of that name", literal.Source()).
			WithHint("write `" + literal.Text + "` for the column, or " + lang.QuoteString(literal.Text) + " for the string"))
	}
}

func (b *binder) call(c *lang.Call) *plan.Expr {
	if bound := b.computed[c]; bound != nil {
		return bound
	}
	if i := slices.IndexFunc(b.fields, func(f field) bool { return f.answers == c }); i >= 0 {
		return b.expr(b.fields[i])
	}
	if defined := b.functions[key(c.Name.Text)]; defined != nil {
		check(bind.Plain(c))
		return b.expand(defined, c, b.values(c.Args))
	}
	switch {
	case c.Over != nil:
		fail(lang.ErrorAt(c, "OVER is not allowed here").WithHint("it stands in the select list; to filter on it, put the query in a subquery"))
	case isLookBack(c):
		fail(lang.ErrorAt(c, "%s is not allowed here", strings.ToUpper(c.Name.Text)).
			WithHint("it reads a column of a stream with RETAIN, outside any aggregate; elsewhere use LAG(...) OVER (...)"))
	}
	return nil
}
