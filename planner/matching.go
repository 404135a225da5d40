package planner

import "github.com/weir-cql/weir/lang"

func (q *query) matching(ast *lang.Matching) relation {
	fail(lang.ErrorAt(ast, "MATCHING is not supported"))
	return relation{}
}
