package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// formatCodes are the fields of a time format, each before any that is a prefix of it.
var formatCodes = []string{"YYYY", "YY", "IYYY", "IW", "MONTH", "MON", "MM", "MI", "MS", "US", "DAY", "DY", "DDD", "DD", "HH24", "HH12", "HH", "SS",
	"FF1", "FF2", "FF3", "FF4", "FF5", "FF6", "FF7", "FF8", "FF9", "FF", "AM", "PM", "Q", "TZH", "TZM", "TZ", "OF"}

// formatItem is a field, or with no code literal text.
type formatItem struct {
	code, written string
	unpadded      bool
}

func splitFormat(format string) (items []formatItem) {
	hasPrefix := func(code string) bool { return len(format) >= len(code) && strings.EqualFold(format[:len(code)], code) }
	for unpadded := false; format != ""; {
		if hasPrefix("FM") {
			unpadded, format = true, format[2:]
			continue
		}
		item := formatItem{written: format[:1], unpadded: unpadded}
		for _, code := range formatCodes {
			if hasPrefix(code) {
				item.code, item.written, unpadded = code, format[:len(code)], false
				break
			}
		}
		if format = format[len(item.written):]; item.written == `"` {
			item.written, format, _ = strings.Cut(format, `"`)
		}
		items = append(items, item)
	}
	return items
}

// fractionDigits is the width of a field for parts of a second, and 0 for any other.
func (item formatItem) fractionDigits() int {
	switch {
	case item.code == "MS":
		return 3
	case item.code == "US":
		return 6
	case item.code == "FF":
		return 9
	case strings.HasPrefix(item.code, "FF"):
		return int(item.code[2] - '0')
	}
	return 0
}

func formatTime(n *node) {
	items := splitFormat(n.word(1))
	var text []byte
	format := local(n, 0, func(t time.Time, _ int32) (string, error) {
		text = text[:0]
		for _, item := range items {
			text = item.append(text, t)
		}
		return n.arena.String(text), nil
	})
	if n.args[len(n.args)-1].value == nil || slices.ContainsFunc(items, func(item formatItem) bool { return item.fractionDigits() > 0 }) {
		n.texts(format)
		return
	}
	// A stream's neighbouring rows are mostly of one second, and so have one text.
	var (
		second int64 = math.MinInt64
		last   string
		err    error
	)
	n.texts(func(row int32) (string, error) {
		if now := floorDivide(n.intAt(0, row), int64(time.Second)); now != second {
			second = now
			last, err = format(row)
		}
		return last, err
	})
}

func (item formatItem) append(dst []byte, t time.Time) []byte {
	number := func(value, width int) []byte {
		for limit := 10; width > 1 && !item.unpadded; limit, width = limit*10, width-1 {
			if value < limit {
				dst = append(dst, '0')
			}
		}
		return strconv.AppendInt(dst, int64(value), 10)
	}
	switch item.code {
	case "":
		return append(dst, item.written...)
	case "YYYY":
		return number(t.Year(), 4)
	case "YY":
		return number(t.Year()%100, 2)
	case "IYYY":
		return number(isoYear(t), 4)
	case "IW":
		return number(isoWeek(t), 2)
	case "Q":
		return number(quarter(t), 1)
	case "MM":
		return number(int(t.Month()), 2)
	case "DDD":
		return number(t.YearDay(), 3)
	case "DD":
		return number(t.Day(), 2)
	case "HH24":
		return number(t.Hour(), 2)
	case "HH12", "HH":
		return number((t.Hour()+11)%12+1, 2)
	case "MI":
		return number(t.Minute(), 2)
	case "SS":
		return number(t.Second(), 2)
	case "MONTH":
		return item.appendName(dst, t.Month().String())
	case "MON":
		return item.appendName(dst, t.Month().String()[:3])
	case "DAY":
		return item.appendName(dst, t.Weekday().String())
	case "DY":
		return item.appendName(dst, t.Weekday().String()[:3])
	case "AM", "PM":
		return item.appendName(dst, [...]string{"AM", "PM"}[t.Hour()/12])
	case "TZ":
		return t.AppendFormat(dst, "MST")
	case "TZH":
		return t.AppendFormat(dst, "-07")
	case "OF":
		return t.AppendFormat(dst, "-07:00")
	case "TZM":
		_, east := t.Zone()
		return number(max(east, -east)/60%60, 2)
	}
	end := len(dst) + item.fractionDigits()
	item.unpadded = false
	return number(t.Nanosecond(), 9)[:end]
}

// appendName writes an ASCII name in the case that its code was written in.
func (item formatItem) appendName(dst []byte, name string) []byte {
	const lowerCase = 'a' - 'A'
	for i := range len(name) {
		dst = append(dst, name[i]&^lowerCase|item.written[min(i, 1)]&lowerCase)
	}
	return dst
}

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
