package function

import (
	"regexp"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func castTo(kind lang.Kind) rule {
	return func(args []*plan.Expr) (*plan.Expr, error) { return Cast(args[0], kind.Type()) }
}

func conversions() topic {
	plain := func(kind lang.Kind) form { return gives(kind, anything("x")).by(castTo(kind)) }
	unit := choice("unit", fixedUnits())
	format := fixedText("format")
	counts := func(result lang.Kind) []form {
		return []form{gives(result, integer("n"), unit), gives(result, double("n"), unit), gives(result, decimal("n"), unit)}
	}
	toDate := func(args []*plan.Expr) (*plan.Expr, error) {
		t, err := Call("TO_TIMESTAMP", args...)
		if err != nil {
			return nil, err
		}
		return Call("DATE_TRUNC", Text("day"), t)
	}
	return topic{"Conversions", []Entry{
		{Name: "TO_BIGINT", Aliases: []string{"TO_INT", "TO_INTEGER"}, forms: []form{plain(lang.BigInt)}, Help: "CAST(x AS BIGINT).", Example: "TO_BIGINT('42')", Result: "42"},
		{Name: "TO_DOUBLE", Aliases: []string{"TO_FLOAT"}, forms: []form{plain(lang.Double)}, Help: "CAST(x AS DOUBLE).", Example: "TO_DOUBLE(7) / 2", Result: "3.5"},
		{Name: "TO_NUMBER", Aliases: []string{"TO_DECIMAL"}, forms: []form{plain(lang.Decimal)}, Help: "CAST(x AS DECIMAL).", Example: "TO_NUMBER('0.10') + 0.2", Result: "0.3"},
		{Name: "TO_BOOLEAN", forms: []form{plain(lang.Boolean)}, Help: "CAST(x AS BOOLEAN). Every integer but 0 is TRUE.", Example: "TO_BOOLEAN(2)", Result: "true"},
		{Name: "TO_CHAR", forms: []form{plain(lang.Varchar), gives(lang.Varchar, instant("t"), format, zone()),
			gives(lang.Varchar, decimal("x"), numberFormat()), gives(lang.Varchar, double("x"), numberFormat()).by(formatDouble)},
			Help: "A value as text, maybe in a format.", Example: "TO_CHAR(TIMESTAMP '2026-05-17 09:30:15', 'Dy DD Mon YYYY HH24:MI')", Result: `"Sun 17 May 2026 09:30"`},
		{Name: "TO_TIMESTAMP", forms: append(counts(lang.Timestamp), plain(lang.Timestamp), gives(lang.Timestamp, text("s"), format, zone())),
			Help: "The instant n units after the epoch, or the one that a text names.", Example: "TO_TIMESTAMP(1500, 'ms')", Result: `"1970-01-01T00:00:01.5Z"`},
		{Name: "TO_DATE", Aliases: []string{"DATE"}, forms: []form{gives(lang.Timestamp, anything("x")).by(toDate), gives(lang.Timestamp, text("s"), format).by(via("TO_TIMESTAMP"))},
			Help: "The start of a timestamp's day in UTC. With a format, the same as TO_TIMESTAMP.", Example: "TO_DATE('17/05/2026', 'DD/MM/YYYY')", Result: `"2026-05-17T00:00:00Z"`},
		{Name: "TO_INTERVAL", Aliases: []string{"NUMTODSINTERVAL", "TO_DSINTERVAL"}, forms: append(counts(lang.Interval), plain(lang.Interval)),
			Help: "n units as an interval, or the one that a text names.", Example: "TO_INTERVAL(1.5, 'minute') = INTERVAL '90' SECOND", Result: "true"},
	}}
}

func formatDouble(args []*plan.Expr) (*plan.Expr, error) {
	exact, err := Cast(args[0], lang.Decimal.Type())
	if err != nil {
		return nil, err
	}
	return Call("TO_CHAR", exact, args[1])
}

func numberFormat() param {
	return param{name: "format", kind: lang.Varchar, fixed: true, settle: func(written string) (string, error) {
		format := strings.NewReplacer("G", ",", "D", ".").Replace(strings.ToUpper(written))
		if !regexp.MustCompile(`^(FM)?\$?([09][09,]*(\.[09]*)?|\.[09]+)$`).MatchString(format) {
			return "", refuse("%q is not a number format", written).WithHint("use 9, 0, commas and a point, as in 'FM9,990.00'")
		}
		return format, nil
	}}
}
