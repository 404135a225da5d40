package selector

import (
	"errors"
	"strings"
	"testing"
)

func TestErrorsPointAtTheirPlace(t *testing.T) {
	for marked, want := range map[string]string{
		"a = 1 ▸ANF b":                     "expected an operator or the end, found `ANF`",
		"a =▸":                             "expected a name or a value, found the end",
		"a = ▸NULL":                        "expected a name or a value, found `NULL`",
		"a ▸!= 1":                          "unexpected `!=`",
		`a = ▸"x"`:                         "unexpected `\"`",
		"a▸.b = 1":                         "unexpected `.`",
		"a = ▸'it''s":                      "this string is never closed",
		"▸a + 1":                           "expected a condition, found a number",
		"a OR ▸'x'":                        "expected a condition, found a string",
		"a < ▸'x'":                         "expected a number, found a string",
		"▸TRUE + 1 = 2":                    "expected a number, found a condition",
		"a IN (▸1)":                        "IN takes only strings",
		"a IN (▸)":                         "expected a string, found `)`",
		"▸a + 1 IS NULL":                   "IS NULL needs a property's name before it",
		"a NOT ▸NULL":                      "expected BETWEEN, IN or LIKE, found `NULL`",
		"a LIKE 'x' ESCAPE ▸'ab'":          "ESCAPE takes one character",
		"a = ▸08":                          "this is not a number",
		"a = ▸1.5L":                        "this is not a number",
		"a = ▸9223372036854775808":         "this number is out of range",
		"a = ▸1e39f":                       "this number is out of range",
		"a = 1 ▸= 2":                       "expected an operator or the end, found `=`",
		"▸" + strings.Repeat(" ", 1<<20+1): "the selector is longer than 1 MiB",
		strings.Repeat("(", MaxNesting+1) + "▸a":       "the selector is nested more than 256 levels deep",
		strings.Repeat("a OR ", MaxOperators+1) + "a▸": "the selector has more than 5000 operators",
	} {
		_, err := Parse(strings.Replace(marked, "▸", "", 1))
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Message != want || fault.Offset != strings.Index(marked, "▸") {
			t.Errorf("%.60s: got %#v, want %s", marked, err, want)
		}
	}
}
