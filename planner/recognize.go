package planner

import "github.com/weir-cql/weir/lang"

func (q *query) recognize(r relation, ast *lang.Recognize) relation {
	fail(lang.ErrorAt(ast, "MATCH_RECOGNIZE is not supported"))
	return r
}
