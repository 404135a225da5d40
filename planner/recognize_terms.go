package planner

import (
	"reflect"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
)

// The largest offsets. A condition keeps that many rows of LAST for each partial match.
const (
	maxOffset        = 1_000_000
	maxDefinedOffset = 1000
)

const notDefining = -1

// navigator binds MEASURES, or one DEFINE, to terms.
type navigator struct {
	*binder
	pattern *recognition
	terms   *[]plan.Term
	// defining is the variable whose condition this is.
	defining int
	// row leads to the row that columns are read from, inside PREV, NEXT, FIRST or LAST.
	row *plan.Term
	// aggregating says that the terms are those of an aggregate's argument.
	aggregating bool
}

func (c *recognition) navigator(terms *[]plan.Term, defining int) *navigator {
	return navigator{pattern: c, terms: terms, defining: defining}.bound()
}

// bound gives a copy of a navigator a binder of its own.
func (n navigator) bound() *navigator {
	n.binder = n.pattern.fixedBinder(n.pattern.input, "MATCH_RECOGNIZE")
	n.first = func(e lang.Expr) (*plan.Expr, error) {
		switch e := e.(type) {
		case *lang.Path:
			return n.column(e), nil
		case *lang.Call:
			return n.function(e), nil
		}
		return nil, nil
	}
	return &n
}

// term returns the column of a term, which it adds if it is new.
func (n *navigator) term(t plan.Term) *plan.Expr {
	at := slices.IndexFunc(*n.terms, func(other plan.Term) bool { return reflect.DeepEqual(t, other) })
	if at < 0 {
		at, *n.terms = len(*n.terms), append(*n.terms, t)
	}
	return plan.ColumnAt(at, t.Type)
}

// split returns the set that a path starts with, and the rest of it.
func (n *navigator) split(path *lang.Path) (int, *lang.Path) {
	set := n.pattern.setOf[key(path.Parts[0].Text)]
	if len(path.Parts) == 1 || set == 0 {
		return plan.EveryRow, path
	}
	rest := &lang.Path{Span: path.Span, Parts: path.Parts[1:]}
	if !n.knows(rest) && n.knows(path) {
		return plan.EveryRow, path
	}
	return set, rest
}

// rowOf returns the term for the row that a set stands for here.
func (n *navigator) rowOf(set int) plan.Term {
	switch {
	case n.row != nil:
		return *n.row
	case n.aggregating:
		return plan.Term{}
	}
	return n.simplified(plan.Term{Set: set})
}

// simplified counts from the current row where it can, as such terms are read for whole batches.
func (n *navigator) simplified(t plan.Term) plan.Term {
	if n.defining == notDefining || t.First || t.Skip > 0 {
		return t
	}
	if back, fixed := n.pattern.distance(n.defining, t.Set); fixed {
		t.Set, t.Shift, t.Inside = plan.EveryRow, t.Shift-back, back
	}
	return t
}

func (n *navigator) column(path *lang.Path) *plan.Expr {
	set, rest := n.split(path)
	value := n.lookUp(rest)
	switch {
	case value == nil && set != plan.EveryRow:
		fail(n.unknown(rest))
	case value == nil && len(path.Parts) > 1 && !slices.ContainsFunc(n.sources(), func(s string) bool { return strings.EqualFold(s, path.Parts[0].Text) }):
		n.pattern.set(path.Parts[0])
	}
	return value.MapColumns(func(e *plan.Expr) *plan.Expr {
		t := n.rowOf(set)
		t.Kind, t.Type, t.Column = plan.ValueTerm, e.Type, e.Column
		return n.term(t)
	})
}

func isCallOf(e lang.Expr, names ...string) bool {
	c, ok := e.(*lang.Call)
	return ok && c.Over == nil && slices.Contains(names, strings.ToUpper(c.Name.Text))
}

func (n *navigator) function(c *lang.Call) *plan.Expr {
	switch {
	case isCallOf(c, "PREV", "NEXT", "FIRST", "LAST"):
		return n.navigation(c)
	case isCallOf(c, "CLASSIFIER"):
		return n.classifier(c)
	case isCallOf(c, "MATCH_NUMBER"):
		checkPlain(c, 0, 0, "no arguments")
		return n.term(plan.Term{Kind: plan.NumberTerm, Type: lang.BigInt.Type()})
	case isGroupAggregate(c):
		return n.aggregate(c)
	}
	return nil
}

func checkPlain(c *lang.Call, least, most int, takes string) {
	name := strings.ToUpper(c.Name.Text)
	switch {
	case len(c.Args) < least || len(c.Args) > most:
		fail(lang.ErrorAt(c, "in a pattern, %s takes %s", name, takes))
	case c.Distinct || c.Filter != nil || len(c.OrderBy) > 0:
		fail(lang.ErrorAt(c, "in a pattern, %s takes no DISTINCT, FILTER or ORDER BY", name))
	case c.Semantics != "" && !isCallOf(c, "FIRST", "LAST"):
		fail(lang.ErrorAt(c, "%s goes only with FIRST, LAST and aggregates", c.Semantics))
	}
}

func (n *navigator) classifierSet(c *lang.Call) int {
	checkPlain(c, 0, 1, "at most the name of a subset")
	if len(c.Args) == 0 {
		return plan.EveryRow
	}
	path, ok := c.Args[0].(*lang.Path)
	if !ok || len(path.Parts) > 1 {
		fail(lang.ErrorAt(c.Args[0], "CLASSIFIER takes the name of a variable or subset"))
	}
	return n.pattern.set(path.Parts[0])
}

func (n *navigator) classifier(c *lang.Call) *plan.Expr {
	t := n.rowOf(n.classifierSet(c))
	t.Inside = 0
	t.Kind, t.Type = plan.LabelTerm, lang.Varchar.Type()
	switch {
	case t.Shift == 0 || n.defining == notDefining && !n.aggregating:
	case !n.aggregating && t.Set == plan.EveryRow && !t.First && t.Shift < 0 && t.Skip-t.Shift <= maxDefinedOffset:
		t.Skip, t.Shift = t.Skip-t.Shift, 0
	default:
		fail(lang.ErrorAt(c, "here PREV and NEXT cannot lead to the CLASSIFIER of that row").WithHint("use FIRST or LAST with an offset"))
	}
	return n.term(t)
}

// setIn returns the one set whose rows some expressions read.
func (n *navigator) setIn(at *lang.Call, exprs ...lang.Expr) int {
	found := -1
	note := func(set int) {
		if found >= 0 && found != set {
			fail(lang.ErrorAt(at, "%s reads one row at a time, so its columns must all name the same variable", strings.ToUpper(at.Name.Text)))
		}
		found = set
	}
	for _, e := range exprs {
		lang.Walk(e, func(e lang.Expr) bool {
			switch e := e.(type) {
			case *lang.Path:
				if set, rest := n.split(e); n.knows(rest) {
					note(set)
				}
			case *lang.Star:
				if e.Source.Text != "" {
					note(n.pattern.set(e.Source))
				}
			case *lang.Call:
				if isCallOf(e, "CLASSIFIER") {
					if len(e.Args) > 0 {
						note(n.classifierSet(e))
					}
					return false
				}
			}
			return true
		})
	}
	return max(found, plan.EveryRow)
}

func (n *navigator) final(c *lang.Call) bool {
	if c.Semantics == "FINAL" && n.defining != notDefining {
		fail(lang.ErrorAt(c, "a condition sees the match only as far as its row, so it takes no FINAL"))
	}
	return c.Semantics == "FINAL"
}

func (n *navigator) offset(c *lang.Call, unstated, most int) int {
	checkPlain(c, 1, 2, "a value and, if wanted, a number of rows")
	if len(c.Args) == 1 {
		return unstated
	}
	count := n.rowCount(c.Args[1])
	if count > int64(most) {
		fail(lang.ErrorAt(c.Args[1], "here the offset may be at most %d", most))
	}
	return int(count)
}

// navigation binds PREV or NEXT, FIRST or LAST, or one of the first two around one of the others.
func (n *navigator) navigation(c *lang.Call) *plan.Expr {
	if n.row != nil || n.aggregating && !isCallOf(c, "PREV") {
		fail(lang.ErrorAt(c, "%s is not allowed here", strings.ToUpper(c.Name.Text)).
			WithHint("FIRST and LAST may stand right inside PREV and NEXT, and PREV inside an aggregate; nothing else nests"))
	}
	var row plan.Term
	argument := lang.Expr(c)
	if isCallOf(c, "PREV", "NEXT") {
		if row.Shift, argument = n.offset(c, 1, maxOffset), c.Args[0]; isCallOf(c, "PREV") {
			row.Shift = -row.Shift
		}
	}
	if logical, ok := argument.(*lang.Call); ok && isCallOf(logical, "FIRST", "LAST") && !n.aggregating {
		most := maxOffset
		if row.First, row.Final = isCallOf(logical, "FIRST"), n.final(logical); n.defining != notDefining && !row.First {
			most = maxDefinedOffset
		}
		row.Skip = n.offset(logical, 0, most)
		argument = logical.Args[0]
	}
	if !n.aggregating {
		row.Set = n.setIn(c, argument)
	}
	row = n.simplified(row)
	inner := *n
	inner.row = &row
	value := inner.bound().value(argument)
	if value.Kind == plan.ColumnExpr && (*n.terms)[value.Column].Navigates() {
		return value
	}
	// Of a row that does not exist the whole value is NULL, whatever it would make of NULLs.
	row.Kind, row.Type = plan.PresentTerm, lang.Boolean.Type()
	return onlyIf(n.term(row), value)
}

func (n *navigator) aggregate(c *lang.Call) *plan.Expr {
	if n.row != nil || n.aggregating {
		fail(lang.ErrorAt(c, "the aggregate %s is not allowed here", strings.ToUpper(c.Name.Text)).
			WithHint("it cannot stand inside PREV, NEXT, FIRST, LAST or another aggregate"))
	}
	t := plan.Term{Kind: plan.AggregateTerm, Set: n.setIn(c, lang.Operands(c)...), Final: n.final(c)}
	inner := navigator{pattern: n.pattern, terms: &t.Inputs, defining: notDefining, aggregating: true}.bound()
	t.Call = must(bind.Aggregation(c, inner.resolve))
	t.Type = t.Call.Type
	return n.term(t)
}
