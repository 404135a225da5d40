package bind

import (
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// IsAggregate reports whether a call is of an aggregate, with or without OVER. MAX(a, b) is not.
func IsAggregate(call *lang.Call) bool {
	return function.IsAggregate(call.Name.Text) && (len(call.Args) < 2 || !function.IsScalar(call.Name.Text))
}

// Aggregation types an aggregate call, whatever its OVER and its RUNNING or FINAL.
func Aggregation(call *lang.Call, resolve Resolver) (a plan.Aggregation, err error) {
	written := function.AggregateCall{Name: call.Name.Text, Distinct: call.Distinct}
	if len(call.Args) == 1 {
		_, written.Star = call.Args[0].(*lang.Star)
	}
	if !written.Star {
		if written.Args, err = resolve.all(call.Args...); err != nil {
			return a, err
		}
	}
	if call.Filter != nil {
		if written.Filter, err = Condition(call.Filter, resolve); err != nil {
			return a, err
		}
	}
	for i, key := range call.OrderBy {
		if i > 0 {
			return a, lang.ErrorAt(key.Expr, "an aggregate takes only one sort key")
		}
		if key.Nulls != "" && (key.Nulls == "FIRST") != key.Descending {
			return a, lang.ErrorAt(key.Expr, "an aggregate sorts NULL as the largest value").WithHint("use COALESCE to put it elsewhere")
		}
		if written.Order, err = Expr(key.Expr, resolve); err != nil {
			return a, err
		}
		written.Descending = key.Descending
	}
	a, err = function.Aggregate(written)
	return a, Place(err, call)
}

// Plain refuses the clauses that only an aggregate takes.
func Plain(call *lang.Call) error {
	if call.Distinct || call.Filter != nil || len(call.OrderBy) > 0 || call.Semantics != "" {
		return lang.ErrorAt(call, "%s is not an aggregate, so it takes no DISTINCT, FILTER, ORDER BY, RUNNING or FINAL", strings.ToUpper(call.Name.Text))
	}
	return nil
}

// misplaced says where the functions belong that only a resolver can bind.
var misplaced = map[string]string{
	"PREV": "in MATCH_RECOGNIZE and in EQL", "PRIOR": "in EQL", "NEXT": "in MATCH_RECOGNIZE",
	"CLASSIFIER": "in MATCH_RECOGNIZE", "MATCH_NUMBER": "in MATCH_RECOGNIZE",
	"LAG": "with OVER (...)", "ROW_NUMBER": "with OVER (...)", "RANK": "with OVER (...)", "DENSE_RANK": "with OVER (...)", "UNNEST": "in FROM",
}

func (r Resolver) call(e *lang.Call) (*plan.Expr, error) {
	name := strings.ToUpper(e.Name.Text)
	switch {
	case e.Over != nil:
		return nil, lang.ErrorAt(e, "%s with OVER is not allowed here", name).WithHint("OVER belongs in the select list, after an aggregate, LAG or ROW_NUMBER")
	case IsAggregate(e):
		return nil, lang.ErrorAt(e, "the aggregate %s is not allowed here", name).WithHint("aggregates belong in SELECT, HAVING and ORDER BY, and do not nest")
	case misplaced[name] != "":
		return nil, lang.ErrorAt(e, "%s is not allowed here", name).WithHint("it works " + misplaced[name])
	case !function.IsScalar(name) && name != "PROPERTY" && name != "SELECTOR_GROUP":
		return nil, lang.ErrorAt(e.Name, "unknown function %s", e.Name.Text).WithHint(lang.DidYouMean(name, function.Names()))
	case Plain(e) != nil:
		return nil, Plain(e)
	// The parser has made the hidden column the first argument.
	case name == "SELECTOR_GROUP":
		return Expr(e.Args[0], r)
	case name == "PROPERTY":
		name = "[]"
	}
	return r.apply(name, e.Args...)
}
