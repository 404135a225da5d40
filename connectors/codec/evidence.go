package codec

import (
	"cmp"
	"errors"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// sightings is a set of the sorts of value that a column has shown.
type sightings uint16

const (
	sawBool sightings = 1 << iota
	sawInt
	// sawHugeInt is a JSON integer that BIGINT cannot hold.
	sawHugeInt
	sawFloat
	// sawNaN is NaN or an infinity, which are text unless numbers stand beside them.
	sawNaN
	sawTime
	sawDayFirst
	sawMonthFirst
	sawEitherFirst
	sawText
	sawNested
)

// kind returns the narrowest kind that holds all that was seen.
func (s sightings) kind() lang.Kind {
	only := func(allowed sightings) bool { return s != 0 && s&^allowed == 0 }
	switch {
	case s&sawNested != 0:
		return lang.JSON
	case only(sawBool):
		return lang.Boolean
	case only(sawInt):
		return lang.BigInt
	case only(sawInt | sawHugeInt):
		return lang.Decimal
	case only(sawInt|sawHugeInt|sawFloat|sawNaN) && s != sawNaN:
		return lang.Double
	case only(sawTime),
		only(sawTime|sawEitherFirst|sawDayFirst) && s&sawDayFirst != 0,
		only(sawTime|sawEitherFirst|sawMonthFirst) && s&sawMonthFirst != 0:
		return lang.Timestamp
	}
	return lang.Varchar
}

// classify says what sort of value a token is. A NULL is none.
func classify(t token, rules *timeRules) sightings {
	if t.blank() {
		return 0
	}
	switch text := strings.TrimSpace(t.text); {
	case t.kind == nestedToken:
		return sawNested
	case text == "NaN" || text == "Infinity" || text == "-Infinity":
		return sawNaN
	case t.kind == stringToken:
		return classifyTime(text, rules)
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return sawBool
	case t.kind == literalToken:
		return classifyNumber(text, sawHugeInt)
	default:
		if seen := classifyTime(text, rules); seen != sawText {
			return seen
		}
		plain, err := t.numbers.plain(text)
		// Leading zeros, a plus sign or very many digits make a code, which arithmetic would spoil.
		digits := strings.TrimPrefix(plain, "-")
		if err != nil || !startsWithDigit(strings.TrimPrefix(digits, ".")) || digits[0] == '0' && startsWithDigit(digits[1:]) {
			return sawText
		}
		return classifyNumber(plain, sawText)
	}
}

func classifyNumber(text string, huge sightings) sightings {
	if strings.ContainsAny(text, ".eE") {
		if _, err := scalar.ParseFloat(text); err != nil {
			return sawText
		}
		return sawFloat
	}
	switch _, err := scalar.ParseInt(text); {
	case err == nil:
		return sawInt
	case errors.Is(err, scalar.ErrRange) && len(text) < 300:
		return huge
	}
	return sawText
}

func classifyTime(text string, rules *timeRules) sightings {
	if _, ok := rules.byPattern(text); ok && !rules.numeric() {
		return sawTime
	}
	seen, order := sawTime, rules.order
	if d, ok := cutYearLast(text); !ok {
		// A year before dots is more often a version than a date.
		if len(text) < 8 || text[4] != '-' && text[4] != '/' || !startsWithDigit(text) {
			return sawText
		}
	} else if order == 0 && !d.fixed {
		order = d.order()
		seen = [...]sightings{sawEitherFirst, dayFirst: sawDayFirst, monthFirst: sawMonthFirst}[order]
	}
	if _, err := rules.parse(text, func() int64 { return max(order, dayFirst) }); err != nil {
		return sawText
	}
	return seen
}

// evidence is what a survey knows of one key.
type evidence struct {
	key   string
	seen  sightings
	rules *timeRules
	// first is where the key was first met: the chunk, the offset in it and the place in the record.
	first    [3]int
	position string
	// twin says that a record had the key after another that differs only in case.
	twin bool
	// word quotes a value that is plainly text, and not a code such as 007, with its place.
	word string
	// example quotes the first value, with its place, and doubt is what that value may really be.
	example string
	doubt   doubt
}

func (e *evidence) absorb(other *evidence) {
	e.seen, e.twin, e.word = e.seen|other.seen, e.twin || other.twin, cmp.Or(e.word, other.word)
	if e.example == "" {
		e.example, e.doubt = other.example, other.doubt
	}
}

// covers reports whether a token adds nothing, and remembers its minute if it is such a time.
func (e *evidence) covers(t token, m *minute) bool {
	if e.seen&sawNested != 0 || e.seen&sawText != 0 && t.kind != nestedToken {
		return true
	}
	if e.seen&sawTime != 0 && e.rules.layout == "" {
		if nanos, err := scalar.ParseTimestamp(t.text, e.rules.zone); err == nil && t.text[4] == '-' {
			m.remember(t.text, nanos)
			return true
		}
	}
	return classify(t, e.rules)&^e.seen == 0
}

// action returns the check that passes only values which add nothing.
func (e *evidence) action() action {
	switch {
	case e.seen&sawNested != 0:
		return skipValue
	case e.seen&sawText != 0:
		return checkText
	case e.seen&sawFloat != 0:
		return checkFloat
	case e.seen&sawInt != 0:
		return checkInt
	}
	return convertValue
}
