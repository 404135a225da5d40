package expr

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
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
