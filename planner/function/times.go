package function

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/calendar"
	"github.com/weir-cql/weir/planner/plan"
)

func zone() param {
	return param{name: "zone", kind: lang.Varchar, fallback: Text("UTC"), settle: func(name string) (string, error) {
		if calendar.Zone(name) == nil {
			return "", refuse("unknown time zone %q", name).WithHint("use a name such as 'Europe/Berlin' or 'UTC'")
		}
		return name, nil
	}}
}

func fixedUnits() [][]string {
	return [][]string{{"nanosecond", "ns"}, {"microsecond", "us"}, {"millisecond", "ms", "msec"},
		{"second", "s", "sec"}, {"minute", "min"}, {"hour", "h"}, {"day", "d"}}
}

func times() topic {
	t, d := instant("t"), interval("d")
	units := append(fixedUnits(), []string{"week"}, []string{"month"}, []string{"quarter"}, []string{"year"})
	unit := choice("unit", units)
	parts := choice("part", slices.Concat(units, [][]string{{"dow", "dayofweek"}, {"isodow"}, {"doy", "dayofyear"}, {"isoyear"}, {"epoch"}}))
	spans := choice("part", append(fixedUnits(), []string{"epoch"}))
	part := func(name, result string) Entry {
		return Entry{Name: name, forms: []form{gives(lang.BigInt, t, zone()).by(via("DATE_PART", Text(name)))},
			Help: "The " + strings.ToLower(name) + " of t.", Example: name + "(TIMESTAMP '2026-05-17 09:30:15')", Result: result}
	}
	epoch := func(name string, kind lang.Kind, help, result string) Entry {
		return Entry{Name: name, forms: []form{gives(kind, t), gives(kind, d)}, safe: true,
			Help: help + " since the epoch, or in an interval.", Example: name + "(INTERVAL '90' SECOND)", Result: result}
	}
	now := func([]*plan.Expr) (*plan.Expr, error) { return plan.StepTime(), nil }
	addMonths := func(args []*plan.Expr) (*plan.Expr, error) {
		return Call("DATE_ADD", Text("month"), args[1], args[0], args[2])
	}
	makeDate := func(args []*plan.Expr) (*plan.Expr, error) {
		return Call("MAKE_TIMESTAMP", append(args, plan.Integer(0), plan.Integer(0), plan.Integer(0))...)
	}
	givenZone := zone()
	givenZone.fallback = nil
	return topic{"Time", []Entry{
		{Name: "NOW", Aliases: []string{"CURRENT_TIMESTAMP", "SYSTIMESTAMP"}, forms: []form{gives(lang.Timestamp).by(now)},
			Help: "The time at which the row was made, never the machine's.", Example: "NOW() - NOW() = INTERVAL '0' SECOND", Result: "true"},
		{Name: "CURRENT_DATE", forms: []form{gives(lang.Timestamp).by(via("DATE_TRUNC", Text("day"), plan.StepTime()))},
			Help: "The start of NOW()'s day in UTC.", Example: "CURRENT_DATE <= NOW()", Result: "true"},
		{Name: "DATE_PART", forms: []form{gives(lang.BigInt, parts, t, zone()).by(datePart), gives(lang.BigInt, spans, d).by(datePart)},
			Help:    "A field, also written EXTRACT(part FROM t): a unit, dow (Sunday is 0), isodow, doy, isoyear or epoch. Second and epoch are DOUBLEs with their fraction, and smaller units include the seconds.",
			Example: "DATE_PART('hour', TIMESTAMP '2026-05-17 09:30:15', 'Europe/Berlin')", Result: "11"},
		part("YEAR", "2026"), part("QUARTER", "2"), part("MONTH", "5"), part("WEEK", "20"), part("DAY", "17"), part("HOUR", "9"), part("MINUTE", "30"),
		{Name: "SECOND", forms: one(lang.BigInt, t), safe: true, Help: "The whole second of t.", Example: "SECOND(TIMESTAMP '2026-05-17 09:30:15.9')", Result: "15"},
		{Name: "DATE_TRUNC", forms: one(lang.Timestamp, unit, t, zone()),
			Help: "The start of the unit that holds t. Weeks start on Monday.", Example: "DATE_TRUNC('month', TIMESTAMP '2026-05-17 09:30:15')", Result: `"2026-05-01T00:00:00Z"`},
		{Name: "DATE_BIN", Aliases: []string{"TIME_BUCKET"}, forms: one(lang.Timestamp, d, t, instant("origin").or(plan.Constant(lang.Timestamp.Type(), lang.Value{}))),
			Help: "t rounded down to a multiple of d since the origin, by default the epoch.", Example: "DATE_BIN(INTERVAL '15' MINUTE, TIMESTAMP '2026-05-17 09:44:00')", Result: `"2026-05-17T09:30:00Z"`},
		{Name: "DATE_ADD", Aliases: []string{"DATEADD", "TIMESTAMPADD"}, forms: one(lang.Timestamp, unit, integer("n"), t, zone()),
			Help: "t plus n units. Days and longer units follow the calendar.", Example: "DATE_ADD('day', 1, TIMESTAMP '2026-03-28 12:00:00', 'Europe/Berlin')", Result: `"2026-03-29T11:00:00Z"`},
		{Name: "ADD_MONTHS", forms: []form{gives(lang.Timestamp, t, integer("n"), zone()).by(addMonths)},
			Help: "t plus n months; a day that the month lacks becomes its last.", Example: "ADD_MONTHS(DATE '2026-01-31', 1)", Result: `"2026-02-28T00:00:00Z"`},
		{Name: "DATE_DIFF", Aliases: []string{"DATEDIFF"}, forms: one(lang.BigInt, unit, instant("start"), instant("end"), zone()),
			Help: "How many starts of the unit lie after start, up to end.", Example: "DATE_DIFF('day', TIMESTAMP '2026-05-17 23:00:00', TIMESTAMP '2026-05-18 01:00:00')", Result: "1"},
		{Name: "LAST_DAY", forms: one(lang.Timestamp, t, zone()), Help: "The start of the last day of t's month.", Example: "LAST_DAY(DATE '2028-02-10')", Result: `"2028-02-29T00:00:00Z"`},
		{Name: "MAKE_TIMESTAMP", forms: one(lang.Timestamp, integer("year"), integer("month"), integer("day"), integer("hour"), integer("minute"), double("second"), zone()),
			Help: "The instant with these fields.", Example: "MAKE_TIMESTAMP(2026, 5, 17, 9, 30, 1.5)", Result: `"2026-05-17T09:30:01.5Z"`},
		{Name: "MAKE_DATE", forms: []form{gives(lang.Timestamp, integer("year"), integer("month"), integer("day")).by(makeDate)},
			Help: "The start of that day in UTC.", Example: "MAKE_DATE(2026, 5, 17)", Result: `"2026-05-17T00:00:00Z"`},
		{Name: "TIMEZONE", forms: []form{gives(lang.Timestamp, givenZone, t).by(wallClock)},
			Help: "t AT TIME ZONE zone: what a clock there shows at t, as if it were UTC.", Example: "TIMESTAMP '2026-05-17 09:30:15.5' AT TIME ZONE 'Asia/Tokyo'", Result: `"2026-05-17T18:30:15.5Z"`},
		epoch("EPOCH", lang.Double, "Seconds", "90"), epoch("EPOCH_MS", lang.BigInt, "Whole milliseconds", "90000"),
		epoch("EPOCH_US", lang.BigInt, "Whole microseconds", "90000000"), epoch("EPOCH_NS", lang.BigInt, "Nanoseconds", "90000000000"),
	}}
}

func datePart(args []*plan.Expr) (*plan.Expr, error) {
	switch args[0].Value.Text {
	case "epoch":
		return Call("EPOCH", args[1])
	case "second":
		return call("DATE_PART", lang.Double.Type(), args...), nil
	}
	return call("DATE_PART", lang.BigInt.Type(), args...), nil
}

func wallClock(args []*plan.Expr) (*plan.Expr, error) {
	shown, err := Call("TO_CHAR", args[1], Text("YYYY-MM-DD HH24:MI:SS.FF9"), args[0])
	if err != nil {
		return nil, err
	}
	return Cast(shown, lang.Timestamp.Type())
}
