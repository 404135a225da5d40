package planner

import (
	"maps"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// userFunction is a CREATE FUNCTION. It sees the functions as they were before it, so it cannot call itself.
type userFunction struct {
	*lang.CreateFunction
	earlier map[string]*userFunction
	// native is the call, without its arguments, of a function that is written in Go.
	native *plan.Expr
}

func (p *Planner) createFunction(s *lang.CreateFunction) {
	if function.IsScalar(s.Name.Text) || function.IsAggregate(s.Name.Text) {
		fail(lang.ErrorAt(s.Name, "`%s` is a built-in function", s.Name.Text).WithHint("choose another name"))
	}
	if !mayCreate(s.Creation, p.functions[key(s.Name.Text)] != nil, "function") {
		return
	}
	created := &userFunction{CreateFunction: s, earlier: p.functions}
	p.checkFunction(created)
	p.defineFunction(created)
}

// checkFunction finds the faults of a function's body that do not depend on its arguments' types.
func (p *Planner) checkFunction(f *userFunction) {
	parameters, typed := relation{}, true
	var args []*plan.Expr
	for _, parameter := range f.Parameters {
		parameters.fields = append(parameters.fields, field{name: parameter.Name.Text})
		if typed = typed && parameter.Type != nil; typed {
			args = append(args, plan.ColumnAt(0, *parameter.Type))
		}
	}
	if typed {
		p.newQuery("").binder(nil).expand(f, f, args)
	}
	lang.Walk(f.Body, func(e lang.Expr) bool {
		if path, ok := e.(*lang.Path); ok && !parameters.knows(path) && !bind.IsClock(path) {
			fail(lang.ErrorAt(path, "`%s` is not a parameter of %s", path.Source(), f.Name.Text))
		}
		if c, ok := e.(*lang.Call); ok && !function.IsScalar(c.Name.Text) && f.earlier[key(c.Name.Text)] == nil {
			fail(lang.ErrorAt(c.Name, "`%s` is not a function of one row", c.Name.Text).WithHint(lang.DidYouMean(c.Name.Text, function.Names())))
		}
		return true
	})
}

func (p *Planner) defineFunction(f *userFunction) {
	functions := map[string]*userFunction{}
	maps.Copy(functions, p.functions)
	functions[key(f.Name.Text)], p.functions = f, functions
}

// Register adds a function of one row that is written in Go.
func (p *Planner) Register(name string, parameters []lang.Type, result lang.Type, native plan.Native) error {
	created := &lang.CreateFunction{Span: lang.Span{File: &lang.File{Text: name + "(...), in Go"}, End: len(name + "(...), in Go")}}
	created.Name.Text = name
	for _, t := range parameters {
		created.Parameters = append(created.Parameters, lang.Parameter{Type: &t})
	}
	if function.IsScalar(name) || function.IsAggregate(name) || p.functions[key(name)] != nil {
		return &lang.Diagnostic{Message: "there is already a function `" + name + "`"}
	}
	p.defineFunction(&userFunction{CreateFunction: created, native: &plan.Expr{Kind: plan.CallExpr, Type: result, Function: strings.ToUpper(name), Native: native}})
	return nil
}

// expand puts a function's body in place of a call.
func (b *binder) expand(f *userFunction, at lang.Node, args []*plan.Expr) *plan.Expr {
	if len(args) != len(f.Parameters) {
		fail(lang.ErrorAt(at, "%s takes %d arguments, not %d", f.Name.Text, len(f.Parameters), len(args)))
	}
	b.spend(at)
	parameters := relation{node: &plan.Node{}}
	placed(at, func() {
		for i, p := range f.Parameters {
			if p.Type != nil {
				args[i] = must(function.Assign(args[i], *p.Type))
			}
			parameters.fields = append(parameters.fields, field{name: p.Name.Text, column: i})
			parameters.node.Columns = append(parameters.node.Columns, lang.Column{Name: p.Name.Text, Type: args[i].Type})
		}
	})
	if f.native != nil {
		called := *f.native
		called.Args = args
		return &called
	}
	inner := *b.query
	inner.functions = f.earlier
	body := inner.fixedBinder(parameters, "a function")
	// A constant argument is bound as one, since some functions take only constants.
	body.first = func(e lang.Expr) (*plan.Expr, error) {
		if path, ok := e.(*lang.Path); ok && len(path.Parts) == 1 {
			if found, _ := parameters.matches(path); len(found) == 1 && args[found[0].column].Kind == plan.ConstantExpr {
				return args[found[0].column], nil
			}
		}
		return nil, nil
	}
	expanded := substitute(body.value(f.Body), args)
	check(bind.Place(function.CheckRepeats(expanded, 1), at))
	return expanded
}
