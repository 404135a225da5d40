// Package function holds the table of functions and aggregates, and the rules that type them.
//
// Its errors are diagnostics without a place, which the caller knows.
package function

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// Entry describes one function, operator or aggregate.
type Entry struct {
	Name    string
	Aliases []string
	// Signature has one line for each way to call it.
	Signature string
	Help      string
	// Example is an expression, and Result its value as JSON output prints it.
	Example, Result string
	Topic           string
	Aggregate       bool

	forms []form
	// rule types the calls that forms cannot describe.
	rule rule
	// safe says that no argument makes it fail.
	safe bool
}

type rule func(args []*plan.Expr) (*plan.Expr, error)

type topic struct {
	title   string
	entries []Entry
}

type table struct {
	entries             []Entry
	scalars, aggregates map[string]*Entry
}

var (
	theTable  table
	tableOnce sync.Once
)

func load() *table {
	tableOnce.Do(func() {
		t := table{scalars: map[string]*Entry{}, aggregates: map[string]*Entry{}}
		for _, topic := range []topic{conditionals(), numbers(), texts(), regularExpressions(), times(), conversions(), documents(), aggregates()} {
			for _, entry := range topic.entries {
				entry.Topic = topic.title
				if entry.Signature == "" {
					entry.Signature = signatures(entry.Name, entry.forms)
				}
				t.entries = append(t.entries, entry)
			}
		}
		for _, entry := range slices.Concat(t.entries, operators()) {
			index := t.scalars
			if entry.Aggregate {
				index = t.aggregates
			}
			for _, name := range append([]string{entry.Name}, entry.Aliases...) {
				index[name] = &entry
			}
		}
		theTable = t
	})
	return &theTable
}

// All lists the functions and aggregates by topic. Operators are not among them.
func All() []Entry { return slices.Clone(load().entries) }

// Names lists every name that a function or an aggregate goes by.
func Names() []string {
	var names []string
	for _, entry := range load().entries {
		names = append(append(names, entry.Name), entry.Aliases...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsScalar reports whether a name is that of a built-in function of one row.
func IsScalar(name string) bool { return load().scalars[strings.ToUpper(name)] != nil }

// Call types a call of a function or an operator, and spells out the casts that it needs.
func Call(name string, args ...*plan.Expr) (*plan.Expr, error) {
	entry := load().scalars[strings.ToUpper(name)]
	switch {
	case entry == nil:
		return nil, refuse("unknown function %s", name).WithHint(lang.DidYouMean(name, Names()))
	case entry.rule != nil:
		return entry.rule(slices.Clone(args))
	}
	return entry.apply(args)
}

// CanFail reports whether some row could make an expression raise an error.
func CanFail(e *plan.Expr) bool {
	fails := false
	e.Visit(func(e *plan.Expr) {
		switch {
		case e.Kind != plan.CallExpr:
		case e.Function == "CAST":
			fails = fails || !castIsSafe(e.Args[0].Type, e.Type)
		default:
			entry := load().scalars[e.Function]
			fails = fails || e.Function != "TRY_CAST" && (entry == nil || !entry.safe)
		}
	})
	return fails
}

func call(name string, result lang.Type, args ...*plan.Expr) *plan.Expr {
	return &plan.Expr{Kind: plan.CallExpr, Type: result, Function: name, Args: args}
}

func refuse(format string, args ...any) *lang.Diagnostic {
	return &lang.Diagnostic{Message: fmt.Sprintf(format, args...)}
}

// Text makes a VARCHAR constant.
func Text(s string) *plan.Expr { return plan.Constant(lang.Varchar.Type(), lang.Value{Text: s}) }

// Failure makes an expression that is a row error wherever it is needed.
func Failure(reason string, t lang.Type) *plan.Expr { return call("FAIL", t, Text(reason)) }

// Fails makes a condition that is TRUE where an expression would be a row error, and FALSE elsewhere.
func Fails(e *plan.Expr) *plan.Expr { return call("FAILS", lang.Boolean.Type(), e) }

// Truth makes a BOOLEAN constant.
func Truth(holds bool) *plan.Expr {
	if holds {
		return plan.Constant(lang.Boolean.Type(), lang.Value{Int: 1})
	}
	return plan.Constant(lang.Boolean.Type(), lang.Value{})
}

func isConstant(e *plan.Expr) bool { return e.Kind == plan.ConstantExpr && !e.Value.Null }

func isTextConstant(e *plan.Expr) bool { return isConstant(e) && e.Type.Kind == lang.Varchar }

// maxRepeated bounds the nodes that come of writing one operand out several times, as BETWEEN does.
// Nesting such forms would otherwise double the tree at each level.
const maxRepeated = 50_000

// CheckRepeats refuses an operand that is too large to be written out so many times.
func CheckRepeats(e *plan.Expr, times int) error {
	size := 0
	e.Visit(func(*plan.Expr) { size++ })
	if (size-1)*times > maxRepeated {
		return refuse("this expression expands to more than %d operations", maxRepeated).
			WithHint("name its inner part in a view or a subquery")
	}
	return nil
}
