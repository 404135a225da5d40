package codec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// doubt is something that a column's first value may be, but that inference does not guess at.
type doubt uint8

const (
	noDoubt doubt = iota
	amountWithSign
	unclearComma
	unclearDate
	spreadsheetDate
)

// A spreadsheet counts days from 1899-12-30. These are the years 1990 to 2099.
const firstSerialDate, lastSerialDate = 32874, 73051

func doubtAbout(name string, t token, seen sightings) doubt {
	text := strings.TrimSpace(t.text)
	isCell := t.kind != stringToken && t.kind != literalToken
	switch seen {
	case sawEitherFirst:
		return unclearDate
	case sawText:
		bare := strings.Map(func(r rune) rune {
			if r == '%' || unicode.Is(unicode.Sc, r) {
				return -1
			}
			return r
		}, text)
		if point, comma := readings(strings.TrimSpace(bare)); bare != text && point+comma != "" {
			return amountWithSign
		} else if _, err := t.numbers.plain(text); isCell && err != nil {
			return unclearComma
		}
	case sawInt, sawFloat:
		plain, _ := t.numbers.plain(text)
		days, _ := strconv.ParseFloat(plain, 64)
		if isCell && days >= firstSerialDate && days < lastSerialDate && hasWord(name, dateWords) {
			return spreadsheetDate
		}
	}
	return noDoubt
}

// notice words the doubt, unless later values have settled it.
func (d doubt) notice(e *evidence) string {
	name, kind := lang.QuoteName(e.key), e.seen.kind()
	var advice string
	switch {
	case d == amountWithSign && kind == lang.Varchar:
		advice = "has a currency or percent sign; to compute with it, take that off with REGEXP_REPLACE(" + name + ", ...) and CAST the rest"
	case d == unclearComma && kind == lang.Varchar:
		advice = "has a comma that may mark thousands or a fraction; set decimal = '.' or decimal = ','"
	case d == unclearDate && e.seen == sawEitherFirst:
		advice = "does not tell day and month apart; set time_format = 'DD/MM/YYYY' or 'MM/DD/YYYY'"
	case d == spreadsheetDate && (kind == lang.BigInt || kind == lang.Double):
		advice = "may be a spreadsheet's count of days; if so, its time is TIMESTAMP '1899-12-30' + " + name + " * INTERVAL '1' DAY"
	default:
		return ""
	}
	return fmt.Sprintf("column %s is read as %s: %s %s", scalar.Quote(e.key), kind.Type(), e.example, advice)
}

var (
	dateWords = []string{"date", "datetime", "datum", "day", "timestamp", "ts", "at"}
	timeWords = slices.Concat(dateWords, []string{"time", "t", "when", "epoch", "created", "updated"})
)

// hasWord reports whether a name such as orderDate, ORDER_DATE or `Order date` has one of some words.
func hasWord(name string, words []string) bool {
	var spaced []rune
	previous := ' '
	for _, r := range name {
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			spaced = append(spaced, ' ')
		}
		spaced, previous = append(spaced, unicode.ToLower(r)), r
	}
	return slices.ContainsFunc(strings.FieldsFunc(string(spaced), func(r rune) bool { return !unicode.IsLetter(r) }),
		func(word string) bool { return slices.Contains(words, word) })
}

// LikelyEpoch reports whether a column's name and a number in it suggest a time. The number alone
// would not do: phone and card numbers fall in the same ranges.
func LikelyEpoch(name string, n float64) bool {
	_, likely := epochUnit(n)
	return likely && hasWord(name, timeWords)
}
