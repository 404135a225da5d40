package bind

import (
	"regexp"
	"strings"
	"sync"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

func (r Resolver) binary(e *lang.Binary) (*plan.Expr, error) {
	left, ok := e.Left.(*lang.Tuple)
	if !ok {
		return r.apply(e.Op, e.Left, e.Right)
	}
	items, err := r.all(left.Items...)
	if err != nil {
		return nil, err
	}
	right, err := r.list(e.Right, len(items))
	if err != nil {
		return nil, err
	}
	return compareLists(e.Op, items, right)
}

func (r Resolver) list(e lang.Expr, length int) ([]*plan.Expr, error) {
	list, ok := e.(*lang.Tuple)
	if !ok || len(list.Items) != length {
		return nil, lang.ErrorAt(e, "expected a list of %d values", length)
	}
	return r.all(list.Items...)
}

func compareLists(operator string, left, right []*plan.Expr) (_ *plan.Expr, err error) {
	joiner := "AND"
	switch operator {
	case "=", plan.FuncNotDistinct:
	case "<>", "IS DISTINCT FROM":
		joiner = "OR"
	case "<", "<=", ">", ">=":
		return orderLists(operator, left, right)
	default:
		return nil, &lang.Diagnostic{Message: operator + " does not apply to lists"}
	}
	tests := make([]*plan.Expr, len(left))
	for i := range left {
		if tests[i], err = function.Call(operator, left[i], right[i]); err != nil {
			return nil, err
		}
	}
	return function.Join(joiner, tests), nil
}

// orderLists lets the first pair decide, unless it is equal.
func orderLists(operator string, left, right []*plan.Expr) (*plan.Expr, error) {
	decided, err := function.Call(operator, left[0], right[0])
	if err != nil || len(left) == 1 {
		return decided, err
	}
	if err := function.CheckRepeats(decided, 2); err != nil {
		return nil, err
	}
	rest, err := orderLists(operator, left[1:], right[1:])
	if err != nil {
		return nil, err
	}
	return function.Switch("=", left[0], []*plan.Expr{right[0], rest, decided})
}

func (r Resolver) between(e *lang.Between) (*plan.Expr, error) {
	args, err := r.all(e.Operand, e.Low, e.High)
	if err != nil {
		return nil, err
	}
	if err := function.CheckRepeats(args[0], 2); err != nil {
		return nil, err
	}
	above, err := function.Call(">=", args[0], args[1])
	if err != nil {
		return nil, err
	}
	below, err := function.Call("<=", args[0], args[2])
	if err != nil {
		return nil, err
	}
	return function.Call("AND", above, below)
}

func (r Resolver) in(e *lang.In) (*plan.Expr, error) {
	list, ok := e.Operand.(*lang.Tuple)
	if !ok {
		return r.apply("IN", append([]lang.Expr{e.Operand}, e.List...)...)
	}
	items, err := r.all(list.Items...)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if err := function.CheckRepeats(item, len(e.List)); err != nil {
			return nil, err
		}
	}
	lists, tests := make([][]*plan.Expr, len(e.List)), make([]*plan.Expr, len(e.List))
	for i, other := range e.List {
		if lists[i], err = r.list(other, len(items)); err != nil {
			return nil, err
		}
		if tests[i], err = compareLists("=", items, lists[i]); err != nil {
			return nil, Place(err, other)
		}
	}
	return function.InLists(items, lists, function.Join("OR", tests)), nil
}

// regularSyntax finds what is common in regular expressions and rare in plain text.
var regularSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\^.|[^\\]\$$|\.[*+]|\[\^?\w-\w|\][*+?{]|\(\w+(\|\w+)+\)|\\[dws][*+?{]`)
})

func (r Resolver) like(e *lang.Like) (*plan.Expr, error) {
	if e.Escape != nil {
		return r.apply(e.Op, e.Operand, e.Pattern, e.Escape)
	}
	pattern, ok := e.Pattern.(*lang.Literal)
	if ok && e.Op != "REGEXP" && !strings.Contains(pattern.Text, "%") && regularSyntax().MatchString(pattern.Text) {
		return nil, lang.ErrorAt(pattern, "this pattern looks like a regular expression, but %s knows only %% and _", e.Op).
			WithHint("use REGEXP, or add ESCAPE '' to match these very characters")
	}
	return r.apply(e.Op, e.Operand, e.Pattern)
}
