package codec

import (
	"cmp"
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

// patternWords translates the words of Oracle's, Java's and strftime's patterns, longest first.
var patternWords = [][2]string{
	{"%Y", "2006"}, {"%y", "06"}, {"%m", "1"}, {"%d", "2"}, {"%e", "2"}, {"%H", "15"}, {"%I", "3"}, {"%M", "4"},
	{"%S", "5"}, {"%b", "Jan"}, {"%B", "January"}, {"%a", "Mon"}, {"%A", "Monday"}, {"%p", "PM"}, {"%z", "Z0700"},
	{"%F", "2006-1-2"}, {"%T", "15:4:5"}, {".%f", ""},
	{"yyyy", "2006"}, {"yy", "06"}, {"month", "January"}, {"mmmm", "January"}, {"mon", "Jan"}, {"mmm", "Jan"},
	{"mi", "4"}, {"mm", "1"}, {"am", "PM"}, {"pm", "PM"}, {"m", "1"}, {"eeee", "Monday"}, {"eee", "Mon"},
	{"day", "Monday"}, {"dy", "Mon"}, {"dd", "2"}, {"d", "2"}, {"hh24", "15"}, {"hh12", "3"}, {"hh", "15"}, {"h", "15"},
	{"ss", "5"}, {"s", "5"}, {"a", "PM"}, {"tzh:tzm", "Z07:00"}, {"xxx", "Z07:00"}, {"'z'", "Z"}, {"'t'", "T"},
	{`"t"`, "T"}, {"z", "Z0700"},
}

// cutPatternWord translates the start of a pattern.
func cutPatternWord(pattern string) (word, rest string) {
	// The time package reads a fraction after the seconds without being told.
	if lower := strings.ToLower(pattern); strings.HasPrefix(lower, ".ff") || strings.HasPrefix(lower, ".sss") {
		return "", strings.TrimLeft(pattern[1:], "fFsS123456789")
	}
	for _, w := range patternWords {
		if head := pattern[:min(len(w[0]), len(pattern))]; head == w[0] || head[0] != '%' && strings.EqualFold(head, w[0]) {
			return w[1], pattern[len(head):]
		}
	}
	return pattern[:1], pattern[1:]
}

// setPattern takes the time_format option, and reports whether it names a whole date.
func (r *timeRules) setPattern(pattern string) bool {
	var words []string
	afterHour := false
	for pattern != "" {
		var word string
		word, pattern = cutPatternWord(pattern)
		switch {
		case word == "1" && afterHour:
			word = "4"
		case word == "1":
			r.order = cmp.Or(r.order, monthFirst)
		case word == "2":
			r.order = cmp.Or(r.order, dayFirst)
		}
		if startsWithDigit(word) {
			afterHour = word == "15" || word == "3"
		}
		words = append(words, word)
	}
	twelveHours := strings.Contains(strings.Join(words, ""), "PM")
	for i, word := range words {
		if word == "15" && twelveHours {
			word = "3"
		}
		// Numbers with nothing between them have two digits each.
		if len(word) == 1 && startsWithDigit(word) &&
			(i > 0 && startsWithDigit(words[i-1]) || i+1 < len(words) && startsWithDigit(words[i+1])) {
			word = "0" + word
		}
		r.layout += word
	}
	probe := time.Date(2019, 11, 23, 0, 0, 0, 0, time.UTC)
	back, err := time.Parse(r.layout, probe.Format(r.layout))
	return err == nil && back.Equal(probe)
}

func startsWithDigit(text string) bool { return text != "" && isDigit(text[0]) }

// byPattern reads a time in the user's time_format.
func (r *timeRules) byPattern(text string) (nanos int64, ok bool) {
	if r.layout == "" {
		return 0, false
	}
	at, err := time.ParseInLocation(r.layout, text, cmp.Or(r.zone, time.UTC))
	return at.UnixNano(), err == nil && time.Unix(0, at.UnixNano()).Equal(at)
}

// isEpoch reports whether a text is a number of time units, and not a date.
func (r *timeRules) isEpoch(text string) bool {
	if len(text) > 4 && text[4] == '-' || r.numeric() {
		return false
	}
	text = strings.TrimPrefix(text, "-")
	return startsWithDigit(text) && strings.Count(text, ".") <= 1 && strings.Trim(text, "0123456789.eE+") == ""
}

// numeric reports whether time_format writes dates as numbers, such as 20260325.
func (r *timeRules) numeric() bool {
	return r.layout != "" && strings.Trim(r.layout, "0123456789") == ""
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
