package function

import (
	"math"
	"regexp"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func texts() topic {
	s, n := text("s"), integer("n")
	changed, measured := one(lang.Varchar, s), one(lang.BigInt, s)
	trimmed := one(lang.Varchar, s, text("characters").or(Text(" ")))
	padded := one(lang.Varchar, s, integer("length"), text("fill").or(Text(" ")))
	cut := one(lang.Varchar, s, integer("start"), integer("length").or(plan.Integer(math.MaxInt64)))
	tested := one(lang.Boolean, s, text("part"))
	return topic{"Text", []Entry{
		{Name: "CONCAT", Signature: "CONCAT(x, ...) → VARCHAR", rule: ofTexts("CONCAT", 1),
			Help: "Joins values as text, like the operator ||. NULL counts as empty.", Example: "CONCAT('a', NULL, 1)", Result: `"a1"`},
		{Name: "CONCAT_WS", Signature: "CONCAT_WS(separator, x, ...) → VARCHAR", rule: ofTexts("CONCAT_WS", 2),
			Help: "Joins the values that are not NULL, with a separator.", Example: "CONCAT_WS('-', 'a', NULL, 'b')", Result: `"a-b"`},
		{Name: "LENGTH", Aliases: []string{"CHAR_LENGTH", "CHARACTER_LENGTH", "LEN"}, forms: measured, safe: true,
			Help: "The number of characters.", Example: "LENGTH('café')", Result: "4"},
		{Name: "OCTET_LENGTH", Aliases: []string{"LENGTHB"}, forms: measured, safe: true, Help: "The number of bytes in UTF-8.", Example: "OCTET_LENGTH('café')", Result: "5"},
		{Name: "LOWER", Aliases: []string{"LCASE"}, forms: changed, safe: true, Help: "In lower case.", Example: "LOWER('Visa')", Result: `"visa"`},
		{Name: "UPPER", Aliases: []string{"UCASE"}, forms: changed, safe: true, Help: "In upper case.", Example: "UPPER('café')", Result: `"CAFÉ"`},
		{Name: "INITCAP", forms: changed, safe: true, Help: "Each word with a capital, and the rest in lower case.", Example: "INITCAP('palo ALTO')", Result: `"Palo Alto"`},
		{Name: "TRIM", Aliases: []string{"BTRIM"}, forms: trimmed, safe: true, Help: "Removes spaces, or the given characters, from both ends.", Example: "TRIM('  a b ')", Result: `"a b"`},
		{Name: "LTRIM", forms: trimmed, safe: true, Help: "Trims the start only.", Example: "LTRIM('0070', '0')", Result: `"70"`},
		{Name: "RTRIM", forms: trimmed, safe: true, Help: "Trims the end only.", Example: "RTRIM('0070', '0')", Result: `"007"`},
		{Name: "SUBSTRING", forms: cut, Help: "The characters from a position, counted from 1. Positions before 1 are empty.", Example: "SUBSTRING('stream' FROM 2 FOR 3)", Result: `"tre"`},
		{Name: "SUBSTR", forms: cut, Help: "Oracle's form: a start of 0 is 1, and a negative one counts from the end.", Example: "SUBSTR('stream', -4, 2)", Result: `"re"`},
		{Name: "LEFT", forms: one(lang.Varchar, s, n), safe: true, Help: "The first n characters, or all but the last -n.", Example: "LEFT('stream', 3)", Result: `"str"`},
		{Name: "RIGHT", forms: one(lang.Varchar, s, n), safe: true, Help: "The last n characters, or all but the first -n.", Example: "RIGHT('stream', 3)", Result: `"eam"`},
		{Name: "INSTR", Aliases: []string{"STRPOS"}, forms: one(lang.BigInt, s, text("part"), integer("start").or(plan.Integer(1)), integer("occurrence").or(plan.Integer(1))),
			Help: "Where part occurs, or 0; also POSITION(part IN s). A negative start searches backwards.", Example: "INSTR('banana', 'an', 1, 2)", Result: "4"},
		{Name: "CONTAINS", forms: tested, safe: true, Help: "Whether s contains part.", Example: "CONTAINS('stream', 'rea')", Result: "true"},
		{Name: "STARTS_WITH", forms: tested, safe: true, Help: "Whether s starts with part.", Example: "STARTS_WITH('stream', 'st')", Result: "true"},
		{Name: "ENDS_WITH", forms: tested, safe: true, Help: "Whether s ends with part.", Example: "ENDS_WITH('stream', 'st')", Result: "false"},
		{Name: "REPLACE", forms: one(lang.Varchar, s, text("old"), text("new").or(Text(""))),
			Help: "Replaces or removes every occurrence of old.", Example: "REPLACE('a-b-c', '-', '+')", Result: `"a+b+c"`},
		{Name: "TRANSLATE", forms: one(lang.Varchar, s, text("old"), text("new")),
			Help: "Replaces each character of old with its match in new, or removes it if there is none.", Example: "TRANSLATE('1.234,5', ',.', '.')", Result: `"1234.5"`},
		{Name: "REVERSE", forms: changed, safe: true, Help: "The characters in reverse order.", Example: "REVERSE('café')", Result: `"éfac"`},
		{Name: "REPEAT", forms: one(lang.Varchar, s, n), Help: "s, n times.", Example: "REPEAT('ab', 3)", Result: `"ababab"`},
		{Name: "LPAD", forms: padded, Help: "Fills on the left to a length, or cuts to it.", Example: "LPAD('7', 3, '0')", Result: `"007"`},
		{Name: "RPAD", forms: padded, Help: "Fills on the right to a length, or cuts to it.", Example: "RPAD('ab', 5, 'xy')", Result: `"abxyx"`},
		{Name: "SPLIT_PART", forms: one(lang.Varchar, s, text("separator"), n),
			Help: "The nth piece, or '' if there is none. A negative n counts from the end.", Example: "SPLIT_PART('a,b,c', ',', 2)", Result: `"b"`},
		{Name: "SPLIT", Aliases: []string{"STRING_TO_ARRAY"}, forms: one(lang.JSON, s, text("separator")),
			Help: "The pieces as an array, for a subscript or UNNEST.", Example: "SPLIT('a,b', ',')", Result: `["a","b"]`},
		{Name: "ASCII", forms: measured, safe: true, Help: "The code point of the first character, or 0.", Example: "ASCII('A')", Result: "65"},
		{Name: "CHR", forms: one(lang.Varchar, n), Help: "The character with a code point.", Example: "CHR(233)", Result: `"é"`},
		{Name: "MD5", forms: changed, safe: true, Help: "The MD5 digest in hexadecimal.", Example: "LEFT(MD5('abc'), 8)", Result: `"90015098"`},
		{Name: "SHA256", forms: changed, safe: true, Help: "The SHA-256 digest in hexadecimal.", Example: "LEFT(SHA256('abc'), 8)", Result: `"ba7816bf"`},
	}}
}

func ofTexts(name string, least int) rule {
	return counted(name, least, 0, func(args []*plan.Expr) (*plan.Expr, error) {
		if err := castAll(args, lang.Varchar.Type()); err != nil {
			return nil, err
		}
		return call(name, lang.Varchar.Type(), args...), nil
	})
}

func castAll(args []*plan.Expr, to lang.Type) (err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = Cast(args[i], to)
	}
	return err
}

func pattern() param {
	return param{name: "pattern", kind: lang.Varchar, settle: func(s string) (string, error) {
		if _, err := regexp.Compile(s); err != nil {
			return "", refuse("%v", err).WithHint("patterns have RE2's syntax, without back references or look-around")
		}
		return s, nil
	}}
}

func expressions() topic {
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
