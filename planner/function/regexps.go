package function

import (
	"regexp"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func pattern() param {
	return param{name: "pattern", kind: lang.Varchar, settle: func(s string) (string, error) {
		if _, err := regexp.Compile(s); err != nil {
			return "", refuse("%v", err).WithHint("patterns have RE2's syntax, without back references or look-around")
		}
		return s, nil
	}}
}

func regularExpressions() topic {
	s := text("s")
	flags := choice("flags", [][]string{{"c"}, {"i"}}).or(Text("c"))
	from, nth := integer("start").or(plan.Integer(1)), integer("occurrence").or(plan.Integer(1))
	extract := func(args []*plan.Expr) (*plan.Expr, error) {
		return Call("REGEXP_SUBSTR", args[0], args[1], from.fallback, nth.fallback, flags.fallback, args[2])
	}
	group := integer("group").or(plan.Integer(0))
	return topic{"Regular expressions", []Entry{
		{Name: "REGEXP_LIKE", Aliases: []string{"REGEXP_MATCHES"}, forms: one(lang.Boolean, s, pattern(), flags),
			Help: "Whether the pattern matches anywhere in s. The flag 'i' ignores case.", Example: "REGEXP_LIKE('Order 66', 'order [0-9]', 'i')", Result: "true"},
		{Name: "REGEXP_EXTRACT", forms: []form{gives(lang.Varchar, s, pattern(), group).by(extract)},
			Help: "The first match, or one of its groups; NULL if there is none.", Example: "REGEXP_EXTRACT('id=42;', 'id=([0-9]+)', 1)", Result: `"42"`},
		{Name: "REGEXP_SUBSTR", forms: one(lang.Varchar, s, pattern(), from, nth, flags, group),
			Help: "The nth match from a position; NULL if there is none.", Example: "REGEXP_SUBSTR('a1 b22', '[0-9]+', 1, 2)", Result: `"22"`},
		{Name: "REGEXP_INSTR", forms: one(lang.BigInt, s, pattern()), Help: "Where the first match starts, or 0.", Example: "REGEXP_INSTR('ab12', '[0-9]')", Result: "3"},
		{Name: "REGEXP_COUNT", forms: one(lang.BigInt, s, pattern()), Help: "The number of matches.", Example: "REGEXP_COUNT('a1 b22', '[0-9]+')", Result: "2"},
		{Name: "REGEXP_REPLACE", forms: one(lang.Varchar, s, pattern(), text("new").or(Text("")),
			choice("flags", [][]string{{"c", "g"}, {"i", "gi", "ig"}}).or(Text("c"))),
			Help: `Replaces every match, as Oracle does. In new, \1 to \9 stand for groups.`, Example: `REGEXP_REPLACE('a1 b2', '([a-z])([0-9])', '\2\1')`, Result: `"1a 2b"`},
	}}
}
