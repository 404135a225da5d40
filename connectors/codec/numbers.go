package codec

import (
	"fmt"
	"strings"

	"github.com/weir-cql/weir/runtime/scalar"
)

// numberStyle is what is known of a CSV file's decimal mark.
type numberStyle uint8

const (
	unknownMark numberStyle = iota
	decimalPoint
	decimalComma
	// likelyComma is for a file with semicolons that has shown no fraction yet.
	likelyComma
)

// groupMarks may stand between the thousands of a number.
const groupMarks = ".,' \u00a0\u202f\u2019"

// ungroup returns a number in plain form if it is well written with the given decimal mark.
func ungroup(text string, mark string) (plain string, ok bool) {
	digits := func(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
	whole, fraction, hasFraction := strings.Cut(text, mark)
	if hasFraction {
		places, _, _ := strings.Cut(strings.ToLower(fraction), "e")
		if fraction = "." + fraction; !digits(places) {
			return "", false
		}
	}
	unsigned := strings.TrimPrefix(whole, "-")
	if digits(unsigned) {
		return whole + fraction, true
	}
	for _, separator := range groupMarks {
		groups := strings.Split(unsigned, string(separator))
		ok = len(groups) > 1 && digits(groups[0]) && len(groups[0]) <= 3 && groups[0][0] != '0'
		for _, group := range groups[1:] {
			ok = ok && len(group) == 3 && digits(group)
		}
		if ok {
			return strings.ReplaceAll(whole, string(separator), "") + fraction, true
		}
	}
	return "", false
}

// leadingMinus rewrites the negative numbers of typesetters and accountants: −7, 7.50- and (7.50).
func leadingMinus(text string) string {
	if size, ok := strings.CutPrefix(text, "\u2212"); ok {
		return "-" + size
	}
	switch last := len(text) - 1; {
	case !strings.ContainsAny(text, ".,"):
		return text
	case text[last] == '-':
		return "-" + text[:last]
	case text[0] == '(' && text[last] == ')':
		return "-" + text[1:last]
	}
	return text
}

// readings returns what a cell means with a decimal point and with a decimal comma; "" is nothing.
func readings(text string) (point, comma string) {
	text = leadingMinus(text)
	if !startsWithDigit(strings.TrimPrefix(text, "-")) {
		return "", ""
	}
	point, _ = ungroup(text, ".")
	comma, _ = ungroup(text, ",")
	return point, comma
}

// plain rewrites a cell such as 1.234,5 as 1234.5. It returns any other text as it is.
func (style numberStyle) plain(text string) (string, error) {
	text = strings.TrimSpace(text)
	usual := true
	for i := 0; usual && i < len(text); i++ {
		usual = isDigit(text[i]) || text[i] == '-' && i == 0 || text[i] == '.' && style != decimalComma
	}
	if usual {
		return text, nil
	}
	switch point, comma := readings(text); {
	case comma != "" && (style == decimalComma || style == likelyComma || style == unknownMark && point == ""):
		return comma, nil
	case comma != "" && style == unknownMark && point != comma:
		return text, fmt.Errorf("the comma in %s may mark thousands or a fraction; set decimal = '.' or decimal = ','",
			scalar.Quote(text))
	case point != "":
		return point, nil
	}
	return text, nil
}

// findNumberStyle looks for cells that can be read in only one way. If it has to guess, it also
// returns a cell whose value depends on the guess.
func findNumberStyle(rows [][]string, delimiter byte) (style numberStyle, doubtful string) {
	points, commas := 0, 0
	for _, row := range rows {
		for _, cell := range row {
			switch point, comma := readings(strings.TrimSpace(cell)); {
			case point != "" && comma == "":
				points++
			case point == "" && strings.Contains(comma, "."):
				commas++
			case point != comma && point != "":
				doubtful = cell
			}
		}
	}
	switch {
	case commas > 0 && (points == 0 || delimiter == ';'):
		return decimalComma, ""
	case delimiter == ';' && points == 0:
		return likelyComma, doubtful
	case points > 0 && delimiter != ';':
		return decimalPoint, ""
	}
	return unknownMark, ""
}
