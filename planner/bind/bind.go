// Package bind turns expressions of the syntax tree into typed ones.
package bind

import (
	"errors"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// Resolver binds the nodes that depend on their query: columns, aggregates, subqueries and the like.
// It is asked first about every node, from the top down, and returns nil, nil for those that it leaves alone.
type Resolver func(e lang.Expr) (*plan.Expr, error)

// Expr types an expression. The resolver may be nil.
func Expr(e lang.Expr, resolve Resolver) (*plan.Expr, error) {
	if resolve != nil {
		if resolved, err := resolve(e); resolved != nil || err != nil {
			return resolved, err
		}
	}
	bound, err := resolve.node(e)
	if err != nil {
		return nil, Place(err, e)
	}
	return bound, nil
}

// Condition types an expression that must be BOOLEAN.
func Condition(e lang.Expr, resolve Resolver) (*plan.Expr, error) {
	bound, err := Expr(e, resolve)
	if err != nil {
		return nil, err
	}
	bound, err = function.Condition(bound)
	return bound, Place(err, e)
}

// Place points an error of package function at a node. It leaves alone nil, and an error that has a place.
func Place(err error, at lang.Node) error {
	if problem, ok := errors.AsType[*lang.Diagnostic](err); ok && problem.Span == (lang.Span{}) {
		problem.Span = at.Where()
	}
	return err
}

// Fields reads JSON fields, one inside the other.
func Fields(of *plan.Expr, names []lang.Name) (*plan.Expr, error) {
	for _, name := range names {
		if !isDocument(of) {
			return nil, lang.ErrorAt(name, "a %s has no field %s", of.Type, name.Text).WithHint("only JSON values have fields")
		}
		var err error
		if of, err = function.Call(".", of, function.Text(name.Text)); err != nil {
			return nil, Place(err, name)
		}
	}
	return of, nil
}

func isDocument(e *plan.Expr) bool { return e.Type.Kind == lang.JSON || e.Type.Kind == lang.Null }

func (r Resolver) node(e lang.Expr) (*plan.Expr, error) {
	switch e := e.(type) {
	case *lang.Literal:
		return literal(e)
	case *lang.Duration:
		return plan.Constant(lang.Interval.Type(), lang.Value{Int: e.Nanos}), nil
	case *lang.Path:
		return path(e)
	case *lang.Field:
		of, err := Expr(e.Of, r)
		if err != nil {
			return nil, err
		}
		return Fields(of, []lang.Name{e.Name})
	case *lang.Subscript:
		return r.subscript(e)
	case *lang.Unary:
		if number, ok := e.Operand.(*lang.Literal); ok && e.Op == "-" && number.Kind == lang.NumberLiteral && number.Text[0] != '-' {
			return function.Number("-" + number.Text) // The smallest BIGINT has no positive form.
		}
		return r.apply(e.Op, e.Operand)
	case *lang.Binary:
		return r.binary(e)
	case *lang.Is:
		if e.What == "NULL" && e.Not {
			return r.apply("IS NOT NULL", e.Operand)
		}
		return negatedIf(e.Not)(r.apply("IS "+e.What, e.Operand))
	case *lang.Like:
		return negatedIf(e.Not)(r.like(e))
	case *lang.Between:
		return negatedIf(e.Not)(r.between(e))
	case *lang.In:
		if e.Query == nil {
			return negatedIf(e.Not)(r.in(e))
		}
	case *lang.Case:
		return r.choice(e)
	case *lang.Cast:
		return r.cast(e)
	case *lang.Call:
		return r.call(e)
	case *lang.Star:
		return nil, lang.ErrorAt(e, "* is not allowed here").WithHint("it stands alone in a select list, or in COUNT(*)")
	case *lang.Tuple:
		return nil, lang.ErrorAt(e, "a list of values is not allowed here").WithHint("lists can be compared, as in (a, b) IN ((1, 2), (3, 4))")
	}
	return nil, lang.ErrorAt(e, "a subquery is not allowed here")
}

func (r Resolver) all(operands ...lang.Expr) ([]*plan.Expr, error) {
	bound := make([]*plan.Expr, len(operands))
	for i, operand := range operands {
		var err error
		if bound[i], err = Expr(operand, r); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func (r Resolver) apply(name string, operands ...lang.Expr) (*plan.Expr, error) {
	args, err := r.all(operands...)
	if err != nil {
		return nil, err
	}
	return function.Call(name, args...)
}

func negatedIf(not bool) func(*plan.Expr, error) (*plan.Expr, error) {
	return func(e *plan.Expr, err error) (*plan.Expr, error) {
		if err != nil || !not {
			return e, err
		}
		return function.Call("NOT", e)
	}
}

func literal(e *lang.Literal) (*plan.Expr, error) {
	switch e.Kind {
	case lang.NullLiteral:
		return plan.NullOf(lang.Null.Type()), nil
	case lang.BooleanLiteral:
		return function.Truth(strings.EqualFold(e.Text, "TRUE")), nil
	case lang.NumberLiteral:
		return function.Number(e.Text)
	case lang.TimestampLiteral:
		return function.Timestamp(e.Text)
	case lang.ParameterLiteral:
		return nil, lang.ErrorAt(e, "the parameter %s has no value", e.Text).WithHint("give it one with --param")
	}
	return function.Text(e.Text), nil
}

// IsClock reports whether a path is one of the functions that SQL writes without brackets.
func IsClock(e *lang.Path) bool {
	name := strings.ToUpper(e.Parts[0].Text)
	return len(e.Parts) == 1 && (name == "CURRENT_TIMESTAMP" || name == "CURRENT_DATE" || name == "SYSTIMESTAMP")
}

func path(e *lang.Path) (*plan.Expr, error) {
	if IsClock(e) {
		return function.Call(e.Parts[0].Text)
	}
	names := make([]string, len(e.Parts))
	for i, part := range e.Parts {
		names[i] = part.Text
	}
	return nil, lang.ErrorAt(e, "unknown column %s", strings.Join(names, "."))
}

func (r Resolver) subscript(e *lang.Subscript) (*plan.Expr, error) {
	args, err := r.all(e.Of, e.Index)
	if err != nil {
		return nil, err
	}
	if !isDocument(args[0]) {
		return nil, lang.ErrorAt(e, "a %s has no elements", args[0].Type).WithHint("only JSON values take a subscript")
	}
	return function.Call("[]", args...)
}

func (r Resolver) cast(e *lang.Cast) (*plan.Expr, error) {
	operand, err := Expr(e.Operand, r)
	switch {
	case err != nil:
		return nil, err
	case e.Try:
		return function.TryCast(operand, e.Type)
	}
	return function.Cast(operand, e.Type)
}

func (r Resolver) choice(e *lang.Case) (*plan.Expr, error) {
	var branches []*plan.Expr
	test := Expr
	if e.Operand == nil {
		test = Condition
	}
	for _, when := range e.Whens {
		key, err := test(when.If, r)
		if err != nil {
			return nil, err
		}
		value, err := Expr(when.Then, r)
		if err != nil {
			return nil, err
		}
		branches = append(branches, key, value)
	}
	otherwise := plan.NullOf(lang.Null.Type())
	if e.Else != nil {
		var err error
		if otherwise, err = Expr(e.Else, r); err != nil {
			return nil, err
		}
	}
	branches = append(branches, otherwise)
	if e.Operand == nil {
		return function.Call("CASE", branches...)
	}
	operand, err := Expr(e.Operand, r)
	if err != nil {
		return nil, err
	}
	return function.Switch("=", operand, branches)
}
