package function

import (
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// The examples of aggregates read a column x that holds 4, 1, NULL, 1 and 10, in that order.
func aggregates() topic {
	x := anything("x")
	i, f, d, span := integer("x"), double("x"), decimal("x"), interval("x")
	spread := []form{gives(lang.Double, i), gives(lang.Double, f), gives(lang.Double, d)}
	between := func(more ...param) (forms []form) {
		for _, p := range []param{f, span, instant("x")} {
			forms = append(forms, gives(p.kind, append([]param{p}, more...)...))
		}
		return forms
	}
	extreme := func(name string) []form {
		return []form{gives(anyKind, x).by(func(args []*plan.Expr) (*plan.Expr, error) {
			if args[0].Type.Kind == lang.JSON {
				args[0] = call("CAST", lang.Double.Type(), args[0])
			}
			return call(name, args[0].Type, args...), nil
		})}
	}
	countIf := func(args []*plan.Expr) (*plan.Expr, error) {
		return call("COUNT", lang.BigInt.Type(), onlyWhere(args[0], Truth(true))), nil
	}
	entries := []Entry{
		{Name: "COUNT", Signature: "COUNT(*) → BIGINT\nCOUNT(x) → BIGINT", forms: one(lang.BigInt, x),
			Help: "The number of rows, or of values that are not NULL.", Example: "COUNT(DISTINCT x)", Result: "3"},
		{Name: "COUNT_IF", forms: []form{gives(lang.BigInt, boolean("condition")).by(countIf)},
			Help: "The number of rows where a condition is TRUE.", Example: "COUNT_IF(x > 1)", Result: "2"},
		{Name: "SUM", forms: []form{gives(lang.BigInt, i), gives(lang.Double, f), gives(lang.Decimal, d).scaled(widestScale), gives(lang.Interval, span)},
			Help: "The exact sum; that of DOUBLEs is rounded once.", Example: "SUM(x) FILTER (WHERE x < 10)", Result: "6"},
		{Name: "AVG", forms: []form{gives(lang.Double, i), gives(lang.Double, f), gives(lang.Decimal, d), gives(lang.Interval, span)},
			Help: "The mean.", Example: "AVG(x)", Result: "4"},
		{Name: "MIN", forms: extreme("MIN"), Help: "The smallest value.", Example: "MIN(x)", Result: "1"},
		{Name: "MAX", forms: extreme("MAX"), Help: "The largest value.", Example: "MAX(x)", Result: "10"},
		{Name: "VARIANCE", Aliases: []string{"VAR_SAMP"}, forms: spread, Help: "The sample variance; NULL for one value.", Example: "VARIANCE(x)", Result: "18"},
		{Name: "VAR_POP", forms: spread, Help: "The population variance.", Example: "VAR_POP(x)", Result: "13.5"},
		{Name: "STDDEV", Aliases: []string{"STDDEV_SAMP"}, forms: spread, Help: "The sample standard deviation; NULL for one value.", Example: "STDDEV(x)", Result: "4.242640687119285"},
		{Name: "STDDEV_POP", forms: spread, Help: "The population standard deviation.", Example: "STDDEV_POP(x)", Result: "3.6742346141747673"},
		{Name: "AVEDEV", forms: one(lang.Double, f), Help: "The mean distance from the mean.", Example: "AVEDEV(x)", Result: "3"},
		{Name: "MEDIAN", forms: between(), Help: "The middle value, or the mean of the middle two.", Example: "MEDIAN(x)", Result: "2.5"},
		{Name: "PERCENTILE_CONT", Aliases: []string{"QUANTILE_CONT", "PERCENTILE"}, forms: between(double("fraction")),
			Help: "The value at a fraction of the way through the sorted values, interpolated.", Example: "PERCENTILE_CONT(0.75) WITHIN GROUP (ORDER BY x)", Result: "5.5"},
		{Name: "PERCENTILE_DISC", Aliases: []string{"QUANTILE_DISC"}, forms: one(anyKind, x, double("fraction")),
			Help: "The first value that at least this fraction of the values do not follow.", Example: "PERCENTILE_DISC(x, 0.75)", Result: "4"},
		{Name: "FIRST", Aliases: []string{"FIRST_VALUE", "ANY_VALUE"}, forms: one(anyKind, x), Help: "The value that arrived first.", Example: "FIRST(x)", Result: "4"},
		{Name: "LAST", Aliases: []string{"LAST_VALUE"}, forms: one(anyKind, x), Help: "The value that arrived last.", Example: "LAST(x)", Result: "10"},
		{Name: "LISTAGG", Aliases: []string{"STRING_AGG"}, forms: one(lang.Varchar, x, text("separator").or(Text(""))),
			Help: "The values as one text, in order of arrival or of one sort key.", Example: "LISTAGG(x, ',') WITHIN GROUP (ORDER BY x DESC)", Result: `"10,4,1,1"`},
		{Name: "BOOL_AND", Aliases: []string{"EVERY"}, forms: one(lang.Boolean, boolean("x")), Help: "Whether every value is TRUE.", Example: "BOOL_AND(x > 1)", Result: "false"},
		{Name: "BOOL_OR", forms: one(lang.Boolean, boolean("x")), Help: "Whether any value is TRUE.", Example: "BOOL_OR(x > 1)", Result: "true"},
	}
	for i := range entries {
		entries[i].Aggregate = true
	}
	return topic{"Aggregates", entries}
}

// IsAggregate reports whether a name is that of an aggregate.
func IsAggregate(name string) bool { return load().aggregates[strings.ToUpper(name)] != nil }

// Mergeable reports whether an aggregate can be put together from the partial results of panes.
func Mergeable(a plan.Aggregation) bool {
	switch a.Function {
	case "COUNT", "SUM", "AVG", "MIN", "MAX", "VARIANCE", "VAR_POP", "STDDEV", "STDDEV_POP", "BOOL_AND", "BOOL_OR":
		return !a.Distinct
	}
	return false
}

// AggregateCall is an aggregate as it was written, with its parts typed.
type AggregateCall struct {
	Name string
	// Args is empty for a star.
	Args       []*plan.Expr
	Star       bool
	Distinct   bool
	Order      *plan.Expr
	Descending bool
	Filter     *plan.Expr
}

// Aggregate types an aggregate call.
func Aggregate(c AggregateCall) (plan.Aggregation, error) {
	entry := load().aggregates[strings.ToUpper(c.Name)]
	switch {
	case entry == nil:
		return plan.Aggregation{}, refuse("%s is not an aggregate", c.Name)
	case c.Star && (entry.Name != "COUNT" || c.Distinct || c.Order != nil):
		return plan.Aggregation{}, refuse("* can only be counted, as in COUNT(*)")
	case c.Star && c.Filter == nil:
		return plan.Aggregation{Function: "COUNT", Type: lang.BigInt.Type()}, nil
	case c.Star:
		c.Args = []*plan.Expr{Truth(true)}
	case strings.HasPrefix(entry.Name, "PERCENTILE") && c.Order != nil:
		c.Args, c.Order = append([]*plan.Expr{c.Order}, c.Args...), nil
	}
	typed, err := entry.apply(c.Args)
	if err != nil {
		return plan.Aggregation{}, err
	}
	a := plan.Aggregation{Function: typed.Function, Type: typed.Type, Arg: typed.Args[0],
		Order: c.Order, Descending: c.Descending, Distinct: c.Distinct}
	if len(typed.Args) > 1 {
		if !isConstant(typed.Args[1]) {
			return a, refuse("the %s of %s must be a constant", entry.forms[0].params[1].name, entry.Name)
		}
		a.Parameter = typed.Args[1].Value
	}
	if err := settleAggregation(&a); err != nil {
		return a, err
	}
	if c.Filter != nil {
		a.Arg = onlyWhere(c.Filter, a.Arg)
	}
	return a, nil
}

func settleAggregation(a *plan.Aggregation) (err error) {
	if a.Arg.Type.Kind == lang.Null {
		a.Arg = plan.NullOf(lang.BigInt.Type())
		if a.Type.Kind == lang.Null {
			a.Type = a.Arg.Type
		}
	}
	if a.Order != nil && a.Function != "LISTAGG" {
		return refuse("%s takes no ORDER BY", a.Function)
	}
	switch a.Function {
	case "COUNT":
		if a.Distinct && a.Arg.Type.Kind == lang.JSON {
			a.Arg = call(canonicalJSON, a.Arg.Type, a.Arg)
		}
	case "MIN", "MAX", "BOOL_AND", "BOOL_OR":
		a.Distinct = false
	case "FIRST", "LAST":
		if a.Distinct {
			return refuse("%s takes no DISTINCT", a.Function)
		}
	case "PERCENTILE_CONT", "PERCENTILE_DISC":
		if fraction := a.Parameter.Float; !(fraction >= 0 && fraction <= 1) {
			return refuse("the fraction of %s must be from 0 to 1", a.Function).WithHint("the 95th percentile is 0.95")
		}
	case "LISTAGG":
		if a.Distinct && a.Order != nil && !a.Order.Equal(a.Arg) {
			return refuse("LISTAGG with DISTINCT can only be ordered by its own value")
		}
		if a.Distinct {
			a.Order = a.Arg
		}
		a.Arg, err = Cast(a.Arg, lang.Varchar.Type())
	}
	return err
}

func onlyWhere(condition, value *plan.Expr) *plan.Expr {
	return call("CASE", value.Type, condition, value, plan.NullOf(value.Type))
}

// Unfiltered returns what an expression equals wherever it is not NULL: that under a FILTER, or under a CASE of one branch.
func Unfiltered(e *plan.Expr) *plan.Expr {
	for e.Function == "CASE" && len(e.Args) == 3 && e.Args[2].Kind == plan.ConstantExpr && e.Args[2].Value.Null {
		e = e.Args[1]
	}
	return e
}
