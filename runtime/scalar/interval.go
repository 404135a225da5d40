package scalar

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/calendar"
)

const (
	second = int64(time.Second)
	day    = 24 * int64(time.Hour)
)

// Unit returns the nanoseconds in a unit such as "ms" or "SECONDS", or 0 if there is no such unit.
func Unit(name string) int64 {
	switch strings.ToLower(name) {
	case "ns", "nsec", "nanos", "nanosecond", "nanoseconds":
		return 1
	case "us", "µs", "usec", "micros", "microsecond", "microseconds":
		return int64(time.Microsecond)
	case "ms", "msec", "msecs", "millis", "millisecond", "milliseconds":
		return int64(time.Millisecond)
	case "s", "sec", "secs", "second", "seconds":
		return second
	case "m", "min", "mins", "minute", "minutes":
		return int64(time.Minute)
	case "h", "hr", "hrs", "hour", "hours":
		return int64(time.Hour)
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
}

// ParseUnits reads a decimal number of units, such as epoch seconds with a fraction, as
// nanoseconds. It is exact down to the nanosecond.
func ParseUnits(text string, unit int64, kind lang.Kind) (int64, error) {
	n, ok := splitNumber(text)
	if !ok {
		return 0, notA(text, kind)
	}
	if n.point > 19 {
		return 0, outOfRange(text, kind.Type())
	}
	var whole, fraction uint64
	for i := range n.point {
		whole = whole*10 + uint64(n.digit(i)-'0')
	}
	for i := range 18 {
		fraction = fraction*10 + uint64(n.digit(n.point+i)-'0')
	}
	high, low := bits.Mul64(fraction, uint64(unit))
	part, _ := bits.Div64(high, low, 1e18)
	high, low = bits.Mul64(whole, uint64(unit))
	if high != 0 || low >= math.MaxInt64-part {
		return 0, outOfRange(text, kind.Type())
	}
	if n.negative {
		return -int64(low + part), nil
	}
	return int64(low + part), nil
}

// ParseInterval reads a length of time as nanoseconds: "5 seconds", "1h30m", "1 day 02:00:00",
// Oracle's "0 00:00:05", ISO 8601's "PT5S", or a bare number of seconds.
func ParseInterval(text string) (int64, error) {
	rest := strings.TrimSpace(text)
	// The one sign of a compact or Oracle form covers all of it. PostgreSQL's signs each cover a term.
	negateAll := false
	if after, negative := cutSign(rest); negative && !strings.ContainsAny(after, "+-") &&
		(!strings.Contains(after, " ") || !strings.ContainsFunc(after, isLetter)) {
		rest, negateAll = after, true
	}
	if rest != "" && rest[0]|0x20 == 'p' {
		date, clock, _ := strings.Cut(strings.ToUpper(rest[1:]), "T")
		if strings.Contains(date, "M") { // months have no fixed length
			return 0, notA(text, lang.Interval)
		}
		rest = date + clock
	}
	var total int64
	for first := true; first || rest != ""; first = false {
		term, after, ok := cutTerm(rest)
		if !ok {
			return 0, notA(text, lang.Interval)
		}
		if term > 0 && total > math.MaxInt64-term || term < 0 && total < -math.MaxInt64-term {
			return 0, outOfRange(text, lang.Interval.Type())
		}
		total, rest = total+term, strings.TrimLeft(after, " ,")
	}
	if negateAll {
		return -total, nil
	}
	return total, nil
}

func isLetter(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' || r == 'µ' }

// cutTerm takes off a number with its unit, or a time of day.
func cutTerm(text string) (nanos int64, rest string, ok bool) {
	text, negative := cutSign(text)
	rest = strings.TrimLeft(text, "0123456789.")
	amount := text[:len(text)-len(rest)]
	var unit, smaller int64
	if strings.HasPrefix(rest, ":") {
		var minutes, seconds int
		minutes, rest = calendar.CutField(rest, ':', 1)
		if strings.HasPrefix(rest, ":") {
			seconds, rest = calendar.CutField(rest, ':', 1)
			smaller, rest = calendar.CutNanos(rest)
		}
		if minutes < 0 || minutes > 59 || seconds < 0 || seconds > 59 || rest != "" {
			return 0, "", false
		}
		unit, smaller = int64(time.Hour), smaller+int64(minutes*60+seconds)*second
	} else {
		named := strings.TrimLeft(rest, " ")
		rest = strings.TrimLeftFunc(named, isLetter)
		switch {
		case named == "":
			unit = second
		case named == rest && strings.Contains(rest, ":"):
			unit = day
		default:
			unit = Unit(named[:len(named)-len(rest)])
		}
	}
	nanos, err := ParseUnits(amount, unit, lang.Interval)
	if err != nil || unit == 0 || nanos > math.MaxInt64-smaller {
		return 0, "", false
	}
	if negative {
		return -nanos - smaller, rest, true
	}
	return nanos + smaller, rest, true
}

// AppendInterval adds a length of time as PostgreSQL writes it: 00:00:05.25, 1 day 02:00:00.
func AppendInterval(dst []byte, nanos int64) []byte {
	if days := nanos / day; days != 0 {
		dst = append(strconv.AppendInt(dst, days, 10), " day"...)
		if days != 1 {
			dst = append(dst, 's')
		}
		if nanos %= day; nanos == 0 {
			return dst
		}
		dst = append(dst, ' ')
	}
	if nanos < 0 {
		dst, nanos = append(dst, '-'), -nanos
	}
	seconds := int(nanos / second)
	dst = append(dst, byte('0'+seconds/36000), byte('0'+seconds/3600%10))
	dst = appendPair(appendPair(dst, ':', seconds/60%60), ':', seconds%60)
	return appendFraction(dst, uint64(nanos%second)*1e7)
}
