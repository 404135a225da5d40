package function

import (
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func columnOf(kind lang.Kind) *plan.Expr { return plan.ColumnAt(0, kind.Type()) }

func TestEqualityHasOneTypeOnBothSides(t *testing.T) {
	types := []lang.Type{{Kind: lang.Decimal, Precision: 10, Scale: 2}, {Kind: lang.Decimal, Precision: 5, Scale: 3}}
	for kind := range lang.JSON + 1 {
		types = append(types, kind.Type())
	}
	for _, a := range types {
		for _, b := range types {
			e, err := Call("=", plan.ColumnAt(0, a), plan.ColumnAt(1, b))
			if _, ok := Common(a, b); ok != (err == nil) {
				t.Errorf("%s = %s: %v, but Common says %v", a, b, err, ok)
			} else if ok && e.Args[0].Type != e.Args[1].Type {
				t.Errorf("%s = %s compares %s with %s", a, b, e.Args[0].Type, e.Args[1].Type)
			}
		}
	}
}

func TestAssign(t *testing.T) {
	for _, c := range []struct {
		value *plan.Expr
		to    lang.Kind
		ok    bool
	}{
		{plan.Integer(5), lang.Timestamp, true}, {plan.Integer(5), lang.Double, true}, {plan.Integer(5), lang.Interval, false},
		{plan.Integer(5), lang.Boolean, false}, {Text("2026-01-01"), lang.Timestamp, true}, {Text("soon"), lang.Timestamp, false},
		{Text("12"), lang.BigInt, true}, {Text("twelve"), lang.BigInt, false}, {Text(""), lang.Double, false},
		{columnOf(lang.Varchar), lang.BigInt, false}, {columnOf(lang.Varchar), lang.Timestamp, true},
		{columnOf(lang.Timestamp), lang.BigInt, false}, {plan.NullOf(lang.Type{}), lang.JSON, true},
	} {
		if e, err := Assign(c.value, c.to.Type()); (err == nil) != c.ok || c.ok && e.Type != c.to.Type() {
			t.Errorf("%+v into %s: %v", c.value, c.to, err)
		}
	}
}

func TestCanFail(t *testing.T) {
	x, f := columnOf(lang.BigInt), columnOf(lang.Double)
	for name, want := range map[string]bool{"<": false, "=": false, "COALESCE": false, "+": true, "/": true, "POWER": true} {
		if e, err := Call(name, x, f); err != nil || CanFail(e) != want {
			t.Errorf("%s: %v, or CanFail is not %v", name, err, want)
		}
	}
}

func TestAggregatesRefuseNonsense(t *testing.T) {
	x := columnOf(lang.Double)
	for why, call := range map[string]AggregateCall{
		"a star":             {Name: "SUM", Star: true},
		"text":               {Name: "SUM", Args: []*plan.Expr{columnOf(lang.Varchar)}},
		"no argument":        {Name: "COUNT"},
		"a percentage":       {Name: "PERCENTILE_CONT", Args: []*plan.Expr{x, plan.Integer(95)}},
		"a varying fraction": {Name: "PERCENTILE_CONT", Args: []*plan.Expr{x, x}},
		"an order":           {Name: "FIRST", Args: []*plan.Expr{x}, Order: x},
	} {
		if _, err := Aggregate(call); err == nil {
			t.Errorf("%s takes %s", call.Name, why)
		}
	}
}
