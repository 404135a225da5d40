package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// anyKind marks a parameter that takes every type, and a result that has the first argument's.
const anyKind = lang.Null

type param struct {
	name string
	kind lang.Kind
	// fallback stands in for an argument that is left out.
	fallback *plan.Expr
	// settle checks a text constant and gives its canonical spelling. With fixed, only a constant will do.
	settle func(string) (string, error)
	fixed  bool
}

func text(name string) param     { return param{name: name, kind: lang.Varchar} }
func integer(name string) param  { return param{name: name, kind: lang.BigInt} }
func double(name string) param   { return param{name: name, kind: lang.Double} }
func decimal(name string) param  { return param{name: name, kind: lang.Decimal} }
func boolean(name string) param  { return param{name: name, kind: lang.Boolean} }
func instant(name string) param  { return param{name: name, kind: lang.Timestamp} }
func interval(name string) param { return param{name: name, kind: lang.Interval} }
func document(name string) param { return param{name: name, kind: lang.JSON} }
func anything(name string) param { return param{name: name, kind: anyKind} }

// fixedText takes any text constant.
func fixedText(name string) param {
	return param{name: name, kind: lang.Varchar, fixed: true, settle: func(s string) (string, error) { return s, nil }}
}

func (p param) or(fallback *plan.Expr) param {
	p.fallback = fallback
	return p
}

// form is one way to call a function.
type form struct {
	params []param
	result lang.Kind
	// build makes the expression from the cast arguments, where that is not a plain call.
	build rule
	// scale gives the scale of a DECIMAL result, which otherwise has any.
	scale func(args []*plan.Expr) int
}

func gives(result lang.Kind, params ...param) form { return form{params: params, result: result} }

func (f form) by(build rule) form {
	f.build = build
	return f
}

func (f form) scaled(scale func(args []*plan.Expr) int) form {
	f.scale = scale
	return f
}

func one(result lang.Kind, params ...param) []form { return []form{gives(result, params...)} }

func signatures(name string, forms []form) string {
	var lines []string
	for _, f := range forms {
		var params strings.Builder
		for i, p := range f.params {
			written := p.name
			if p.kind != anyKind {
				written += " " + p.kind.String()
			}
			if i > 0 {
				written = ", " + written
			}
			if p.fallback != nil {
				written = " [" + written + "]"
			}
			params.WriteString(written)
		}
		line := fmt.Sprintf("%s(%s)", name, params.String())
		if f.result != anyKind {
			line += " → " + f.result.String()
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// distance says how far an argument is from a kind, and false if it does not convert unasked.
func distance(arg *plan.Expr, to lang.Kind) (int, bool) {
	switch from := arg.Type.Kind; {
	case from == to, from == lang.Null, to == anyKind:
		return 0, true
	case from == lang.BigInt && to == lang.Decimal:
		return 1, true
	case to == lang.Double && (from.Numeric() || from == lang.JSON):
		return 2, true
	case from == lang.JSON:
		return 5, true
	case isTextConstant(arg) && (to == lang.Timestamp || to == lang.Interval):
		return 6, true
	case from == lang.Varchar && to == lang.JSON:
		return 6, true
	}
	return 0, false
}

func (f form) distance(args []*plan.Expr) (int, bool) {
	if len(args) > len(f.params) || len(args) < len(f.params) && f.params[len(args)].fallback == nil {
		return 0, false
	}
	total := 0
	for i, arg := range args {
		d, ok := distance(arg, f.params[i].kind)
		if !ok {
			return 0, false
		}
		total += d
	}
	return total, true
}

// apply types a call by the nearest form; of equally near ones, the first.
func (e *Entry) apply(args []*plan.Expr) (*plan.Expr, error) {
	var best *form
	least := 0
	for i := range e.forms {
		if d, ok := e.forms[i].distance(args); ok && (best == nil || d < least) {
			best, least = &e.forms[i], d
		}
	}
	if best == nil {
		return nil, e.mismatch(args)
	}
	cast := make([]*plan.Expr, len(best.params))
	for i, p := range best.params {
		if i >= len(args) {
			cast[i] = p.fallback
			continue
		}
		var err error
		if cast[i], err = p.take(e.Name, args[i]); err != nil {
			return nil, err
		}
	}
	switch {
	case best.build != nil:
		return best.build(cast)
	case best.scale != nil:
		return call(e.Name, decimalOf(best.scale(cast)), cast...), nil
	case best.result == anyKind:
		return call(e.Name, cast[0].Type, cast...), nil
	}
	return call(e.Name, best.result.Type(), cast...), nil
}

func (p param) take(function string, arg *plan.Expr) (*plan.Expr, error) {
	switch {
	case p.settle != nil && isTextConstant(arg):
		settled, err := p.settle(arg.Value.Text)
		return Text(settled), err
	case p.fixed:
		return nil, refuse("the %s of %s must be a text constant", p.name, function)
	case p.kind == anyKind, p.kind == arg.Type.Kind:
		return arg, nil
	case p.kind == lang.Decimal && arg.Type.Kind == lang.BigInt:
		return Cast(arg, decimalOf(0))
	}
	return adapt(arg, p.kind.Type())
}

func (e *Entry) mismatch(args []*plan.Expr) error {
	if e.Signature != "" {
		return refuse("%s does not take (%s)", e.Name, typeNames(args, ", ")).WithHint(usage(e.Signature))
	}
	problem := refuse("%s does not apply to %s", e.Name, typeNames(args, " and "))
	switch {
	case len(args) == 0:
	case e.forms[0].result == lang.Boolean:
		problem.Hint = "it takes " + e.forms[0].params[0].kind.String() + " values"
	case hasKind(args, lang.Varchar):
		problem.Hint = "join text with ||, or CAST it to a number"
	case hasKind(args, lang.Timestamp), hasKind(args, lang.Interval):
		problem.Hint = "give a length of time its unit, as in INTERVAL '5' SECOND"
	}
	return problem
}

func usage(signature string) string { return "write " + strings.ReplaceAll(signature, "\n", " or ") }

func hasKind(args []*plan.Expr, kind lang.Kind) bool {
	return slices.ContainsFunc(args, func(arg *plan.Expr) bool { return arg.Type.Kind == kind })
}

func typeNames(args []*plan.Expr, separator string) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Type.Kind.String()
	}
	return strings.Join(names, separator)
}

// counted guards a rule by its number of arguments. A most of 0 is no bound.
func counted(name string, least, most int, typed rule) rule {
	return func(args []*plan.Expr) (*plan.Expr, error) {
		if len(args) >= least && (most == 0 || len(args) <= most) {
			return typed(args)
		}
		problem := refuse("%s does not take (%s)", name, typeNames(args, ", "))
		if signature := load().scalars[name].Signature; signature != "" {
			problem.Hint = usage(signature)
		}
		return nil, problem
	}
}

func first(args []*plan.Expr) (*plan.Expr, error) { return args[0], nil }

// via builds a form as a call of another function, with some arguments put before its own.
func via(name string, before ...*plan.Expr) rule {
	return func(args []*plan.Expr) (*plan.Expr, error) { return Call(name, slices.Concat(before, args)...) }
}

// choice is a constant out of a list. Each option has its canonical spelling first, and may be written in the plural.
func choice(name string, options [][]string) param {
	return param{name: name, kind: lang.Varchar, fixed: true, settle: func(written string) (string, error) {
		word := strings.ToLower(written)
		var names []string
		for _, spellings := range options {
			if slices.Contains(spellings, word) || word == spellings[0]+"s" {
				return spellings[0], nil
			}
			names = append(names, spellings[0])
		}
		return "", refuse("unknown %s %q", name, written).WithHint("use one of " + strings.Join(names, ", "))
	}}
}
