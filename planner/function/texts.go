package function

import (
	"math"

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
