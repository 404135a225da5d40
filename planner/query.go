package planner

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// query plans one query: all the SQL that shares its steps. A stream operator starts another.
type query struct {
	builder   builder
	planner   *Planner
	functions map[string]*userFunction
	with      *withItem
	gate      *plan.Gate
	// start has a row at the query's first step. It gets its inputs when all clocks are known.
	start *plan.Node
	// events has, for EQL, a Sequence node for each stream that the query reads.
	events *[]*plan.Node
	// inExpression says that the SELECT in hand is inside an expression.
	inExpression bool
	budget       *int
}

// withItem is a WITH name, and through outer those that it sees.
type withItem struct {
	lang.NamedQuery
	outer *withItem
}

// maxParts bounds the sources, subqueries and function calls that are planned for one statement. A few lines
// can double them again and again: WITH names and functions are written out, and some subqueries are planned twice.
const maxParts = 10_000

func (p *Planner) newQuery(name string) *query {
	budget := maxParts
	return &query{builder: builder{name: name}, planner: p, functions: p.functions, budget: &budget}
}

func (q *query) spend(at lang.Node) {
	if *q.budget--; *q.budget < 0 {
		fail(lang.ErrorAt(at, "the statement has more than %d sources, subqueries and calls of its own functions", maxParts).
			WithHint("make a view of what it repeats or nests"))
	}
}

// nested starts a query with steps of its own.
func (q *query) nested(ast *lang.Query) *query {
	inner := *q
	inner.builder.eql, inner.inExpression = isEQL(ast), false
	inner.start = &plan.Node{Op: &plan.Union{}, Query: q.builder.name, Sequenced: inner.builder.eql}
	inner.events = new([]*plan.Node)
	return &inner
}

// result is a planned query. Its node has the fields' columns, and then any that only its order reads.
type result struct {
	relation
	bundles []string
	order   []plan.SortColumn
	// partition is what a top-n is per.
	partition []int
	// ordered says that the order of a step's rows is the query's own.
	ordered             bool
	aggregated, grouped bool
	// correlation has, for a correlated subquery, the expressions of the query around it that its
	// last columns must equal.
	correlation []joinKey
	// single says that there is at most one row for each of their values.
	single bool
}

// relationOf plans a query that SQL around it reads. Outer is that SQL's relation, if it may be read.
func (q *query) relationOf(ast *lang.Query, outer *relation) result {
	if operatorOf(ast) != "" || ast.Output != nil {
		return q.nested(ast).run(ast, emission{})
	}
	r := q.limited(q.sorted(ast, outer), ast)
	if len(r.order) > 0 && len(r.correlation) == 0 {
		r.node, r.order = q.builder.keep(r.node, len(r.fields)), nil
	}
	return r
}

func operatorOf(ast *lang.Query) string {
	if s, ok := ast.Body.(*lang.Select); ok {
		return s.Op
	}
	return ""
}

// sorted plans a query's body, with the columns that it is sorted by.
func (q *query) sorted(ast *lang.Query, outer *relation) result {
	inner := *q
	for _, item := range ast.With {
		inner.with = &withItem{item, inner.with}
	}
	if s, ok := ast.Body.(*lang.Select); ok {
		if s.DistinctOn == nil {
			return inner.planSelect(s, ast, outer)
		}
		if len(ast.PartitionBy) > 0 {
			fail(lang.ErrorAt(ast.PartitionBy[0], "PARTITION BY does not go with DISTINCT ON"))
		}
		perKey := &lang.Query{PartitionBy: s.DistinctOn, OrderBy: ast.OrderBy, Limit: &lang.Count{N: 1}}
		r := q.limited(inner.planSelect(s, perKey, outer), perKey)
		r.partition = nil
		return r
	}
	r := inner.body(ast.Body, outer)
	if len(sortExprs(ast)) == 0 {
		return r
	}
	var places []int
	r.node, places = q.builder.extend(r.node, inner.resultColumns(r, sortExprs(ast), "ORDER BY")...)
	r.sortBy(ast, places)
	return r
}

func (r *result) sortBy(ast *lang.Query, places []int) {
	r.partition, r.order = places[:len(ast.PartitionBy)], nil
	for i, key := range ast.OrderBy {
		r.order = append(r.order, sortColumn(key, places[len(r.partition)+i]))
	}
}

func sortColumn(key lang.SortKey, column int) plan.SortColumn {
	return plan.SortColumn{Column: column, Descending: key.Descending, NullsFirst: key.Nulls == "FIRST" || key.Nulls == "" && key.Descending}
}

// resultColumns binds expressions over a result's own columns, which may be given by number.
func (q *query) resultColumns(r result, exprs []lang.Expr, clause string) []*plan.Expr {
	bound := make([]*plan.Expr, len(exprs))
	for i, e := range exprs {
		if path, ok := e.(*lang.Path); ok && len(path.Parts) == 2 && !r.knows(path) {
			e = &lang.Path{Span: path.Span, Parts: path.Parts[1:]}
		}
		if n := ordinal(e, len(r.fields)); n >= 0 {
			bound[i] = r.node.Column(n)
		} else {
			bound[i] = q.fixedBinder(r.relation, clause).value(e)
		}
	}
	return bound
}

// ordinal returns the index of the result column that a whole number stands for, or -1 for any other expression.
func ordinal(e lang.Expr, columns int) int {
	literal, ok := e.(*lang.Literal)
	if !ok || literal.Kind != lang.NumberLiteral {
		return -1
	}
	n, err := strconv.Atoi(literal.Text)
	if err != nil || n < 1 || n > columns {
		fail(lang.ErrorAt(e, "there is no result column number %s", literal.Text).WithHint("they count from 1 to " + strconv.Itoa(columns)))
	}
	return n - 1
}

func (q *query) limited(r result, ast *lang.Query) result {
	switch {
	case ast.Limit == nil && len(ast.PartitionBy) > 0:
		fail(lang.ErrorAt(ast.PartitionBy[0], "PARTITION BY before ORDER BY needs a LIMIT"))
	case ast.Limit == nil:
	case r.node.Flow == plan.Stream && len(sortExprs(ast)) == 0 && len(r.correlation) == 0 && ast.Offset == nil:
		r.node = q.builder.rowwise(&plan.Limit{N: ast.Limit.N}, r.node)
	default:
		n := ast.Limit.N
		r.single = r.single || n == 1 && len(r.partition) == 0
		if ast.Offset != nil {
			n += min(ast.Offset.N, math.MaxInt64-n)
		}
		r.node = q.top(r, n)
	}
	if ast.Offset != nil && ast.Offset.N > 0 {
		if len(ast.OrderBy) == 0 {
			fail(lang.ErrorAt(ast.Offset, "OFFSET needs an ORDER BY"))
		}
		r.node = q.combine(&lang.SetOperation{Op: "EXCEPT", All: true}, r.node, q.top(r, ast.Offset.N))
	}
	return r
}

func (q *query) top(r result, n int64) *plan.Node {
	keys := slices.Clone(r.partition)
	for _, key := range r.correlation {
		keys = append(keys, key.right.Column)
	}
	return q.builder.net(q.builder.stepwise(&plan.TopN{Keys: keys, Order: r.order, N: n}, plan.Changes, q.builder.changes(r.node)))
}

func (q *query) body(body lang.Body, outer *relation) result {
	switch body := body.(type) {
	case *lang.Query:
		if outer == nil && operatorOf(body) == "" && body.Output == nil {
			return q.limited(q.sorted(body, nil), body)
		}
		return q.relationOf(body, outer)
	case *lang.ToStream:
		return q.nested(body.Query).run(body.Query, emission{operator: body.Op, using: body.DifferenceUsing, wrapped: true})
	case *lang.SetOperation:
		return q.setOperation(body, outer)
	}
	return q.relationOf(&lang.Query{Span: body.Where(), Body: body}, outer)
}

func key(name string) string { return strings.ToLower(name) }
