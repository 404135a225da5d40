package codec

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/runtime/scalar"
)

// The orders of a date whose year comes last. Zero is unknown.
const (
	dayFirst int64 = iota + 1
	monthFirst
)

// timeRules is what the options say about times.
type timeRules struct {
	unit int64
	zone *time.Location
	// layout is time_format in the time package's terms, and order is the one that it implies.
	layout string
	order  int64
}

func startsWithDigit(text string) bool { return text != "" && isDigit(text[0]) }

// isEpoch reports whether a text is a number of time units, and not a date.
func (r *timeRules) isEpoch(text string) bool {
	if len(text) > 4 && text[4] == '-' || r.numeric() {
		return false
	}
	text = strings.TrimPrefix(text, "-")
	return startsWithDigit(text) && strings.Count(text, ".") <= 1 && strings.Trim(text, "0123456789.eE+") == ""
}

// yearLast is a date such as 25.03.2026, 25 Mar 2026 or 03/25/2026, and the text after it.
type yearLast struct {
	first, second, year int
	// fixed says that the day comes first whatever the column's order, as with dots or a month's name.
	fixed bool
	clock string
}

func cutYearLast(text string) (d yearLast, ok bool) {
	number := func(most int) (n int) {
		for ; most > 0 && startsWithDigit(text); most-- {
			n, text = n*10+int(text[0]-'0'), text[1:]
		}
		return n
	}
	if d.first = number(2); d.first == 0 || text == "" || text[0] != '.' && text[0] != '/' && text[0] != '-' && text[0] != ' ' {
		return d, false
	}
	separator := text[:1]
	month, year, _ := strings.Cut(text[1:], separator)
	if text, d.fixed = month, separator == "."; startsWithDigit(month) && separator != " " {
		if d.second = number(2); text != "" {
			return d, false
		}
	} else if d.second, d.fixed = monthNamed(month), true; d.second == 0 {
		return d, false
	}
	text = year
	d.year = number(4)
	d.clock = text
	return d, d.year >= 1000
}

func monthNamed(name string) int {
	for month := time.January; month <= time.December; month++ {
		if strings.EqualFold(name, month.String()) || strings.EqualFold(name, month.String()[:3]) {
			return int(month)
		}
	}
	return 0
}

// order returns the order that the date itself shows, or 0.
func (d yearLast) order() int64 {
	switch {
	case d.fixed || d.first > 12 && d.second <= 12:
		return dayFirst
	case d.second > 12 && d.first <= 12:
		return monthFirst
	}
	return 0
}

func (d yearLast) at(order int64, text string, zone *time.Location) (int64, error) {
	if order == monthFirst {
		d.first, d.second = d.second, d.first
	}
	return scalar.Date{Year: d.year, Month: d.second, Day: d.first}.At(d.clock, text, zone)
}

// parse reads a date in any form. It asks for the column's order only if it needs that.
func (r *timeRules) parse(text string, columnOrder func() int64) (int64, error) {
	if nanos, ok := r.byPattern(text); ok {
		return nanos, nil
	}
	d, ok := cutYearLast(text)
	switch {
	case !ok:
		return scalar.ParseTimestamp(text, r.zone)
	case d.fixed:
		return d.at(dayFirst, text, r.zone)
	}
	order := r.order
	if order == 0 {
		order = columnOrder()
	}
	if order == 0 && d.first != d.second && d.first <= 12 {
		return 0, fmt.Errorf("day and month cannot be told apart in %s; set time_format = 'DD/MM/YYYY' or 'MM/DD/YYYY'",
			scalar.Quote(text))
	}
	return d.at(order, text, r.zone)
}

// likelyUnit gives the unit in which an epoch number falls in the years 2000 to 2100, or else milliseconds.
func likelyUnit(text string) int64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0
	}
	unit, _ := epochUnit(n)
	return unit
}

func epochUnit(n float64) (unit int64, likely bool) {
	const from, to = 946_684_800e9, 4_133_980_800e9
	for _, unit := range [...]int64{1, 1e3, 1e6, 1e9} {
		if nanos := n * float64(unit); nanos >= from && nanos < to {
			return unit, true
		}
	}
	return int64(time.Millisecond), false
}

var unitNames = map[int64]string{1: "nanoseconds", 1e3: "microseconds", 1e9: "seconds"}
