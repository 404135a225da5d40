package codec

import (
	"cmp"
	"strings"
	"time"
)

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

// byPattern reads a time in the user's time_format.
func (r *timeRules) byPattern(text string) (nanos int64, ok bool) {
	if r.layout == "" {
		return 0, false
	}
	at, err := time.ParseInLocation(r.layout, text, cmp.Or(r.zone, time.UTC))
	return at.UnixNano(), err == nil && time.Unix(0, at.UnixNano()).Equal(at)
}

// numeric reports whether time_format writes dates as numbers, such as 20260325.
func (r *timeRules) numeric() bool {
	return r.layout != "" && strings.Trim(r.layout, "0123456789") == ""
}
