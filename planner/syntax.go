package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// subqueryOf returns the query directly inside an expression, or nil.
func subqueryOf(e lang.Expr) *lang.Query {
	switch e := e.(type) {
	case *lang.In:
		return e.Query
	case *lang.Quantified:
		return e.Query
	case *lang.Exists:
		return e.Query
	case *lang.Subquery:
		return e.Query
	}
	return nil
}

func hasSubquery(e lang.Expr) bool {
	found := false
	lang.Walk(e, func(e lang.Expr) bool {
		found = found || subqueryOf(e) != nil
		return true
	})
	return found
}

// resultExprs lists the expressions of a SELECT that are evaluated after grouping.
func resultExprs(s *lang.Select, more ...lang.Expr) []lang.Expr {
	exprs := append([]lang.Expr{s.Having}, more...)
	for _, item := range s.Items {
		exprs = append(exprs, item.Expr)
	}
	return exprs
}

func selectExprs(s *lang.Select, more ...lang.Expr) []lang.Expr {
	return slices.Concat(resultExprs(s, more...), []lang.Expr{s.Filter}, s.GroupBy, s.DistinctOn)
}

// sortExprs lists what a query sorts and partitions its result by.
func sortExprs(q *lang.Query) []lang.Expr {
	exprs := slices.Clone(q.PartitionBy)
	for _, key := range q.OrderBy {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

// inspect visits a node and all the queries, sources and expressions inside it.
func inspect(node lang.Node, visit func(lang.Node)) {
	if node == nil {
		return
	}
	visit(node)
	var exprs []lang.Expr
	switch n := node.(type) {
	case *lang.Query:
		for _, with := range n.With {
			inspect(with.Query, visit)
		}
		inspect(n.Body, visit)
		exprs = sortExprs(n)
	case *lang.ToStream:
		inspect(n.Query, visit)
	case *lang.SetOperation:
		inspect(n.Left, visit)
		inspect(n.Right, visit)
	case *lang.Select:
		for _, from := range n.From {
			inspect(from, visit)
		}
		exprs = selectExprs(n)
	case *lang.Join:
		inspect(n.Left, visit)
		inspect(n.Right, visit)
		exprs = []lang.Expr{n.On}
	case *lang.Unnest:
		exprs = []lang.Expr{n.Array}
	case *lang.Source:
		if n.Query != nil {
			inspect(n.Query, visit)
		}
	case lang.Expr:
		if q := subqueryOf(n); q != nil {
			inspect(q, visit)
		}
		exprs = lang.Operands(n)
	}
	for _, e := range exprs {
		if e != nil {
			inspect(e, visit)
		}
	}
}

// isEQL reports whether RETAIN, MATCHING or OUTPUT stands anywhere in a query.
func isEQL(q *lang.Query) bool {
	found := false
	inspect(q, func(node lang.Node) {
		switch n := node.(type) {
		case *lang.Source:
			found = found || n.Retain != nil
		case *lang.Select:
			found = found || n.Matching != nil
		case *lang.Query:
			found = found || n.Output != nil
		}
	})
	return found
}

// pathsIn lists the paths in some expressions and in their subqueries.
func pathsIn(exprs ...lang.Expr) (paths []*lang.Path) {
	for _, e := range exprs {
		if e != nil {
			paths = append(paths, pathsWithin(e)...)
		}
	}
	return paths
}

func pathsWithin(node lang.Node) (paths []*lang.Path) {
	inspect(node, func(node lang.Node) {
		if path, ok := node.(*lang.Path); ok {
			paths = append(paths, path)
		}
	})
	return paths
}

// callsIn lists the outermost calls that pass a test, outside subqueries.
func callsIn(exprs []lang.Expr, test func(*lang.Call) bool) []*lang.Call {
	var calls []*lang.Call
	for _, e := range exprs {
		lang.Walk(e, func(e lang.Expr) bool {
			c, ok := e.(*lang.Call)
			if ok = ok && test(c); ok {
				calls = append(calls, c)
			}
			return !ok
		})
	}
	return calls
}

func writtenConjuncts(e lang.Expr) []lang.Expr {
	if and, ok := e.(*lang.Binary); ok && and.Op == "AND" {
		return append(writtenConjuncts(and.Left), writtenConjuncts(and.Right)...)
	}
	if e == nil {
		return nil
	}
	return []lang.Expr{e}
}
