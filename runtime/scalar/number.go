// Package scalar turns text into values and values into text, for codecs and for CAST.
//
// The Parse functions ignore surrounding white space and keep nothing of their text, so it may be
// borrowed. Their errors quote the text and name the type.
package scalar

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
)

// ErrRange is wrapped by the error for a well-formed value that its type cannot hold.
var ErrRange = errors.New("out of range")

// Quote shows a user's text in a message: quoted, harmless on a terminal and cut short.
func Quote(text string) string {
	const longest = 60
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "..."
	}
	return strconv.Quote(text)
}

func notA(text string, kind lang.Kind) error {
	return fmt.Errorf("%s is not a valid %s", Quote(text), kind)
}

func outOfRange(text string, t lang.Type) error {
	return fmt.Errorf("%s is %w for %s", Quote(text), ErrRange, t)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutSign takes a leading sign off.
func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// cutDigits takes the leading digits off.
func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// ParseInt reads a whole number. One written as 12.0 or 1e3 counts; 12.5 does not.
func ParseInt(text string) (int64, error) {
	digits, negative := cutSign(text)
	if len(digits) == 0 || len(digits) > 18 {
		return parseUnusualInt(text)
	}
	var n int64
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return parseUnusualInt(text)
		}
		n = n*10 + int64(digits[i]-'0')
	}
	if negative {
		n = -n
	}
	return n, nil
}

func parseUnusualInt(text string) (int64, error) {
	number, ok := splitNumber(text)
	if !ok || number.places() > 0 {
		return 0, notA(text, lang.BigInt)
	}
	if number.point <= 19 {
		var room [24]byte
		if n, err := strconv.ParseInt(string(number.append(room[:0], 0)), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, outOfRange(text, lang.BigInt.Type())
}

var floatPowers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ExactDigits is how many decimal digits a float64 always holds.
const ExactDigits = 15

// Scaled returns the float64 nearest to digits / 10^places, for at most ExactDigits of either.
// Both operands are exact, so the one division rounds correctly.
func Scaled(digits uint64, places int) float64 { return float64(int64(digits)) / floatPowers[places] }

// ParseFloat reads a decimal number, NaN or an infinity.
func ParseFloat(text string) (float64, error) {
	digits, negative := cutSign(text)
	if len(digits) == 0 || len(digits) > ExactDigits || digits == "." {
		return parseUnusualFloat(text)
	}
	var n uint64
	places := -1
	for i := range len(digits) {
		switch c := digits[i]; {
		case isDigit(c):
			n = n*10 + uint64(c-'0')
		case c == '.' && places < 0:
			places = len(digits) - i - 1
		default:
			return parseUnusualFloat(text)
		}
	}
	f := Scaled(n, max(places, 0))
	if negative {
		f = -f
	}
	return f, nil
}

func parseUnusualFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case strings.ContainsAny(text, "xX_"): // Go's own spellings
		return 0, notA(text, lang.Double)
	case err != nil && math.IsInf(f, 0):
		return 0, outOfRange(text, lang.Double.Type())
	case err != nil:
		return 0, notA(text, lang.Double)
	}
	return f, nil
}

// ParseBool reads true, t, yes, y, on and 1, and their opposites, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, notA(text, lang.Boolean)
}
