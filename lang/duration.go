package lang

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// unitOf returns the length of a unit, given in upper case, or 0.
func unitOf(word string) time.Duration {
	switch word {
	case "NANOSECOND", "NANOSECONDS", "NSEC", "NS":
		return time.Nanosecond
	case "MICROSECOND", "MICROSECONDS", "USEC":
		return time.Microsecond
	case "MILLISECOND", "MILLISECONDS", "MSEC", "MSECS", "MS":
		return time.Millisecond
	case "SECOND", "SECONDS", "SEC", "SECS":
		return time.Second
	case "MINUTE", "MINUTES", "MIN", "MINS":
		return time.Minute
	case "HOUR", "HOURS":
		return time.Hour
	case "DAY", "DAYS":
		return day
	case "WEEK", "WEEKS":
		return 7 * day
	}
	return 0
}

// shortUnitOf also knows the units that would pass for an alias if they stood alone in a script.
func shortUnitOf(word string) time.Duration {
	switch word {
	case "US", "µS", "μS":
		return time.Microsecond
	case "S":
		return time.Second
	case "M":
		return time.Minute
	case "H":
		return time.Hour
	case "D":
		return day
	}
	return unitOf(word)
}

func isCalendarUnit(word string) bool {
	return word == "MONTH" || word == "MONTHS" || word == "YEAR" || word == "YEARS"
}

var (
	errNotDuration  = errors.New("expected a duration, such as '2s', '500ms' or '5 MINUTES'")
	errLongDuration = errors.New("a duration cannot be longer than 292 years")
	errFineDuration = errors.New("a duration must be a whole number of nanoseconds")
	errCalendarUnit = errors.New("months and years have no fixed length, so a duration must be in days or a smaller unit")
)

// addUnits adds a number of units to a total, exactly.
func addUnits(total int64, amount string, unit time.Duration) (int64, error) {
	if amount == "" || numberLength(amount) != len(amount) {
		return 0, errNotDuration
	}
	// No duration needs more than this, and exact arithmetic on 1e999999 would be slow.
	const maxDigits, maxExponentDigits = 60, 3
	if mantissa, exponent, _ := strings.Cut(upper(amount), "E"); len(mantissa) > maxDigits || len(exponent) > maxExponentDigits {
		return 0, errNotDuration
	}
	nanos, ok := new(big.Rat).SetString(amount)
	if !ok {
		return 0, errNotDuration
	}
	nanos.Mul(nanos, big.NewRat(int64(unit), 1)).Add(nanos, big.NewRat(total, 1))
	if !nanos.IsInt() {
		return 0, errFineDuration
	}
	if !nanos.Num().IsInt64() {
		return 0, errLongDuration
	}
	return nanos.Num().Int64(), nil
}

// ParseDuration reads a length of time such as 2s, 500ms, 1h30m or 2 SECONDS, in nanoseconds.
// A bare number is seconds. It takes no sign.
func ParseDuration(text string) (int64, error) {
	rest := strings.TrimSpace(text)
	if numberLength(rest) == len(rest) {
		return addUnits(0, rest, time.Second)
	}
	var total int64
	for rest != "" {
		amount := rest[:numberLength(rest)]
		rest = strings.TrimSpace(rest[len(amount):])
		if strings.HasPrefix(rest, ":") {
			clock, err := parseFields(amount+rest, time.Hour, time.Second)
			if err != nil {
				return 0, err
			}
			return addUnits(total, fmt.Sprint(clock), time.Nanosecond)
		}
		end := strings.IndexAny(rest+" ", "0123456789. \t")
		word := upper(rest[:end])
		unit := shortUnitOf(word)
		if isCalendarUnit(word) {
			return 0, errCalendarUnit
		} else if unit == 0 {
			return 0, errNotDuration
		}
		var err error
		if total, err = addUnits(total, amount, unit); err != nil {
			return 0, err
		}
		rest = strings.TrimSpace(rest[end:])
	}
	return total, nil
}

// parseFields reads SQL's "1 02:03:04.5", or the part of it from one unit to another.
// Fields may be left off the end.
func parseFields(text string, from, to time.Duration) (total int64, err error) {
	units := []time.Duration{day, time.Hour, time.Minute, time.Second}
	first, last := slices.Index(units, from), slices.Index(units, to)
	if from == day && len(strings.Fields(text)) == 1 && strings.Contains(text, ":") {
		first++
	}
	fields := strings.Split(strings.Join(strings.Fields(text), ":"), ":")
	if first < 0 || len(fields) > last-first+1 {
		return 0, errNotDuration
	}
	for i, field := range fields {
		if total, err = addUnits(total, field, units[first+i]); err != nil {
			return 0, err
		}
	}
	return total, nil
}

// FormatDuration writes nanoseconds in the largest unit that divides them, as in 5 SECONDS.
func FormatDuration(nanos int64) string {
	if nanos == 0 {
		return "0 SECONDS"
	}
	name := "NANOSECOND"
	for _, larger := range []string{"MICROSECOND", "MILLISECOND", "SECOND", "MINUTE", "HOUR", "DAY"} {
		if nanos%int64(unitOf(larger)) == 0 {
			name = larger
		}
	}
	n := nanos / int64(unitOf(name))
	if n != 1 && n != -1 {
		name += "S"
	}
	return fmt.Sprintf("%d %s", n, name)
}
