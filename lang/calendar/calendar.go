// Package calendar reads dates and times of day, the same way in scripts and in data.
package calendar

import (
	"errors"
	"math"
	"strings"
	"time"
)

// The errors are for a text that names no instant, and for an instant that int64 nanoseconds cannot hold.
var (
	ErrSyntax = errors.New("not a timestamp")
	ErrRange  = errors.New("outside the years 1678 to 2261 that a TIMESTAMP holds")
)

// fractionScales has the nanoseconds in the last of 1 to 9 digits after the point.
var fractionScales = [...]int64{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1}

func isDigit(c byte) bool { return c-'0' <= 9 }

const (
	second     = int64(time.Second)
	daySeconds = 24 * 60 * 60
	// epochDays is the number of days from 1 March of the year 0 to the epoch.
	epochDays = 719468
)

// cutNumber takes off a number of fewest to most digits. It gives -1 if there is none.
func cutNumber(text string, fewest, most int) (n int, rest string) {
	i := 0
	for ; i < most && i < len(text) && isDigit(text[i]); i++ {
		n = n*10 + int(text[i]-'0')
	}
	if i < fewest {
		return -1, text
	}
	return n, text[i:]
}

// CutField takes off a separator and a number of at most two digits.
func CutField(text string, separator byte, fewest int) (n int, rest string) {
	if text == "" || text[0] != separator {
		return -1, text
	}
	return cutNumber(text[1:], fewest, 2)
}

// CutNanos takes off the fraction of a second, if there is one. Digits past the ninth are dropped.
func CutNanos(text string) (nanos int64, rest string) {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || !isDigit(text[1]) {
		return 0, text
	}
	n, rest := cutNumber(text[1:], 1, 9)
	nanos = int64(n) * fractionScales[len(text)-len(rest)-2]
	for rest != "" && isDigit(rest[0]) {
		rest = rest[1:]
	}
	return nanos, rest
}

// Parse reads a date that starts with its year, then an optional time and zone:
// 2026-03-25, 2026-03-25T10:00:01.5Z, 2026-03-25 10:00 +01, 2026/3/25 9:00 PM Europe/Berlin.
// One without a zone is in zone, and nil is UTC.
func Parse(text string, zone *time.Location) (int64, error) {
	year, rest := cutNumber(strings.TrimSpace(text), 4, 4)
	if year < 0 || rest == "" || rest[0] != '-' && rest[0] != '/' && rest[0] != '.' {
		return 0, ErrSyntax
	}
	separator := rest[0]
	month, rest := CutField(rest, separator, 1)
	day, rest := CutField(rest, separator, 1)
	return Date{year, month, day}.At(rest, zone)
}

// Date is a day of the calendar.
type Date struct{ Year, Month, Day int }

var monthDays = [...]int{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func (d Date) valid() bool {
	return d.Year > 0 && d.Month >= 1 && d.Month <= 12 && d.Day >= 1 && d.Day <= monthDays[d.Month-1] &&
		(d.Month != 2 || d.Day < 29 || d.Year%4 == 0 && (d.Year%100 != 0 || d.Year%400 == 0))
}

// days counts from the epoch. Years start in March here, so that a leap day ends its year.
func (d Date) days() int64 {
	year, month := uint32(d.Year), uint32(d.Month)
	if month < 3 {
		year, month = year-1, month+12
	}
	return int64(year*365+year/4-year/100+year/400+(153*(month-3)+2)/5) + int64(d.Day) - 1 - epochDays
}

// At gives the instant of the date at clock, the optional time and zone that follow it.
func (d Date) At(clock string, zone *time.Location) (int64, error) {
	seconds, nanos, rest, ok := cutClock(clock)
	if !ok || !d.valid() {
		return 0, ErrSyntax
	}
	seconds += d.days() * daySeconds
	switch {
	case rest == "Z":
	case rest != "" && strings.ContainsRune(rest, '/'):
		named := Zone(strings.Trim(rest, " []"))
		if named == nil {
			return 0, ErrSyntax
		}
		seconds = fromWall(seconds, named)
	case rest != "":
		offset, ok := parseOffset(rest)
		if !ok {
			return 0, ErrSyntax
		}
		seconds -= offset
	case zone != nil && zone != time.UTC:
		seconds = fromWall(seconds, zone)
	}
	if seconds <= math.MinInt64/second || seconds >= math.MaxInt64/second {
		return 0, ErrRange
	}
	return seconds*second + nanos, nil
}

func fromWall(seconds int64, zone *time.Location) int64 {
	return time.Date(1970, 1, 1+int(seconds/daySeconds), 0, 0, int(seconds%daySeconds), 0, zone).Unix()
}

// cutClock takes off the time of day that follows a date, if there is one.
func cutClock(text string) (seconds, nanos int64, rest string, ok bool) {
	if text == "" || text == "Z" {
		return 0, 0, text, true
	}
	if c := text[0]; c != 'T' && c != ' ' && c != 't' && c != ',' {
		return 0, 0, text, false
	}
	for text = text[1:]; text != "" && text[0] == ' '; {
		text = text[1:]
	}
	hour, rest := cutNumber(text, 1, 2)
	minute, rest := CutField(rest, ':', 2)
	secs := 0
	if rest != "" && rest[0] == ':' {
		secs, rest = CutField(rest, ':', 2)
		nanos, rest = CutNanos(rest)
	}
	if len(rest) >= 2 {
		// Some locales put a narrow no-break space before AM and PM.
		rest = strings.TrimLeft(rest, " \u202f")
	}
	if len(rest) >= 2 && rest[1]|0x20 == 'm' && (rest[0]|0x20 == 'a' || rest[0]|0x20 == 'p') &&
		(len(rest) == 2 || rest[2] == ' ') && hour >= 1 && hour <= 12 {
		if hour %= 12; rest[0]|0x20 == 'p' {
			hour += 12
		}
		rest = strings.TrimLeft(rest[2:], " ")
	}
	seconds = int64(hour*3600 + minute*60 + secs)
	// As in PostgreSQL, 24:00 and a leap second run on into what follows.
	ok = hour >= 0 && minute >= 0 && minute < 60 && secs >= 0 && secs <= 60 && seconds <= daySeconds
	return seconds, nanos, rest, ok
}

// parseOffset reads Z, UTC, GMT, +01, +0130 or +01:30.
func parseOffset(text string) (seconds int64, ok bool) {
	if text[0] != '+' && text[0] != '-' {
		name := strings.ToUpper(text)
		return 0, name == "Z" || name == "UTC" || name == "GMT"
	}
	hours, rest := cutNumber(text[1:], 1, 2)
	minutes := 0
	if rest != "" {
		minutes, rest = cutNumber(strings.TrimPrefix(rest, ":"), 2, 2)
	}
	if seconds = int64(hours*3600 + minutes*60); text[0] == '-' {
		seconds = -seconds
	}
	return seconds, rest == "" && hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60
}
