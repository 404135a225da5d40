package expr

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// timeScanner reads a text by a format.
type timeScanner struct {
	fields
	rest                 string
	failed, twelve, late bool
	dayOfYear            int64
	// east is the minutes of an offset in the text, and offsetSign 0 if there is none.
	east, offsetSign int64
}

func (s *timeScanner) number(width int) (value int64, digits int) {
	for ; digits < width && digits < len(s.rest) && s.rest[digits]-'0' <= 9; digits++ {
		value = value*10 + int64(s.rest[digits]-'0')
	}
	s.rest, s.failed = s.rest[digits:], s.failed || digits == 0
	return value, digits
}

func (s *timeScanner) skip(word string) bool {
	found := len(s.rest) >= len(word) && strings.EqualFold(s.rest[:len(word)], word)
	if found {
		s.rest = s.rest[len(word):]
	}
	return found
}

// name reads one of count names, in full or by three letters, and returns its index.
func (s *timeScanner) name(count int, nameOf func(int) string) int64 {
	for i := range count {
		if s.skip(nameOf(i)) || s.skip(nameOf(i)[:3]) {
			return int64(i)
		}
	}
	s.failed = true
	return 0
}

func (s *timeScanner) offset(withMinutes bool) {
	if s.offsetSign = 1; s.skip("Z") {
		return
	}
	if s.skip("-") {
		s.offsetSign = -1
	} else if !s.skip("+") {
		s.failed = true
	}
	hours, _ := s.number(2)
	s.east = hours * 60
	if withMinutes && (s.skip(":") || s.rest != "" && s.rest[0]-'0' <= 9) {
		minutes, _ := s.number(2)
		s.east += minutes
	}
}

func (s *timeScanner) read(item formatItem) {
	var value int64
	switch item.code {
	case "":
		s.failed = !s.skip(item.written) || s.failed
	case "YYYY":
		s.year, _ = s.number(4)
	case "YY":
		value, _ = s.number(2)
		s.year = 1970 + (value+30)%100
	case "MM":
		s.month, _ = s.number(2)
	case "MONTH", "MON":
		s.month = s.name(12, func(i int) string { return time.Month(i + 1).String() }) + 1
	case "DAY", "DY":
		s.name(7, func(i int) string { return time.Weekday(i).String() })
	case "DD":
		s.day, _ = s.number(2)
	case "DDD":
		s.dayOfYear, _ = s.number(3)
		s.failed = s.failed || s.dayOfYear == 0
	case "HH24", "HH12", "HH":
		s.hour, _ = s.number(2)
	case "MI":
		s.minute, _ = s.number(2)
	case "SS":
		value, _ = s.number(2)
		s.nanos += value * 1e9
	case "AM", "PM":
		s.twelve, s.late = true, s.skip("PM")
		s.failed = !s.late && !s.skip("AM") || s.failed
	case "OF", "TZH":
		s.offset(item.code == "OF")
	case "TZM":
		value, _ = s.number(2)
		s.east += value
	default:
		value, digits := s.number(item.fractionDigits())
		for ; digits < 9; digits++ {
			value *= 10
		}
		s.nanos += value
	}
}

func parseTime(n *node) {
	format, zoneAt := n.word(1), n.zones()
	items := splitFormat(format)
	n.ints(func(row int32) (int64, error) {
		zone, err := zoneAt(row)
		if err != nil {
			return 0, err
		}
		s := timeScanner{fields: fields{year: 1970, month: 1, day: 1}, rest: strings.TrimSpace(n.textAt(0, row))}
		for _, item := range items {
			s.read(item)
		}
		if s.failed || s.rest != "" || s.twelve && (s.hour < 1 || s.hour > 12) {
			return 0, fmt.Errorf("%s is not a time in the format %s", scalar.Quote(n.textAt(0, row)), scalar.Quote(format))
		}
		return s.instant(zone)
	})
}

func (s *timeScanner) instant(zone *time.Location) (int64, error) {
	if s.twelve {
		s.hour = s.hour%12 + 12*int64(bit(s.late))
	}
	if s.dayOfYear > 0 {
		for s.month, s.day = 1, s.dayOfYear; s.month < 12 && s.day > int64(daysIn(int(s.year), time.Month(s.month))); s.month++ {
			s.day -= int64(daysIn(int(s.year), time.Month(s.month)))
		}
	}
	if s.offsetSign == 0 {
		return s.in(zone)
	}
	wall, err := s.in(time.UTC)
	if err != nil {
		return 0, err
	}
	t, ok := subtractInts(wall, s.offsetSign*s.east*int64(time.Minute))
	return inRange(t, ok, lang.Timestamp)
}
