package expr

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/calendar"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

const day = 24 * time.Hour

func timeBuilders() map[string]builder {
	return map[string]builder{
		"DATE_PART":      datePart,
		"DATE_TRUNC":     dateTrunc,
		"DATE_BIN":       dateBin,
		"DATE_ADD":       dateAdd,
		"DATE_DIFF":      dateDiff,
		"LAST_DAY":       lastDay,
		"MAKE_TIMESTAMP": makeTimestamp,
		"EPOCH_MS":       epoch(time.Millisecond),
		"EPOCH_US":       epoch(time.Microsecond),
		"EPOCH_NS":       epoch(time.Nanosecond),
		"TO_INTERVAL":    fromUnits,
		"EPOCH": func(n *node) {
			n.floats(func(row int32) (float64, error) { return time.Duration(n.intAt(0, row)).Seconds(), nil })
		},
		"SECOND": func(n *node) {
			n.ints(func(row int32) (int64, error) { return int64(time.Unix(0, n.intAt(0, row)).UTC().Second()), nil })
		},
		"TO_TIMESTAMP": func(n *node) {
			if n.kind(0) == lang.Varchar {
				parseTime(n)
			} else {
				fromUnits(n)
			}
		},
		"TO_CHAR": func(n *node) {
			if n.kind(0) == lang.Timestamp {
				formatTime(n)
			} else {
				formatNumber(n)
			}
		},
	}
}

// zones finds the time zone that a node's last argument names.
func (n *node) zones() func(row int32) (*time.Location, error) {
	load := remembered(func(name string) (*time.Location, error) {
		if zone := calendar.Zone(name); zone != nil {
			return zone, nil
		}
		return nil, fmt.Errorf("unknown time zone %s", scalar.Quote(name))
	})
	return func(row int32) (*time.Location, error) { return load(n.textAt(len(n.in)-1, row)) }
}

// local gives a function of one row an argument as a time in the node's zone.
func local[T stored](n *node, arg int, f func(t time.Time, row int32) (T, error)) func(row int32) (T, error) {
	zoneAt := n.zones()
	return func(row int32) (result T, err error) {
		zone, err := zoneAt(row)
		if err != nil {
			return result, err
		}
		return f(time.Unix(0, n.intAt(arg, row)).In(zone), row)
	}
}

func instantOf(t time.Time) (int64, error) {
	return inRange(t.UnixNano(), t.Equal(time.Unix(0, t.UnixNano())), lang.Timestamp)
}

func floorDivide(a, b int64) int64 { return a/b - int64(bit(a%b < 0)) }

func floorRemainder(a, b int64) int64 { return a%b + b*int64(bit(a%b < 0)) }

func epoch(unit time.Duration) builder {
	return func(n *node) {
		n.ints(func(row int32) (int64, error) {
			if n.kind(0) == lang.Interval {
				return n.intAt(0, row) / int64(unit), nil
			}
			return floorDivide(n.intAt(0, row), int64(unit)), nil
		})
	}
}

func fromUnits(n *node) {
	unit, kind := scalar.Unit(n.word(1)), n.out.Type.Kind
	var printed []byte
	n.ints(func(row int32) (int64, error) {
		if n.kind(0) == lang.BigInt {
			nanos, ok := multiplyInts(n.intAt(0, row), unit)
			return inRange(nanos, ok, kind)
		}
		printed = scalar.AppendText(printed[:0], n.in[0], int(row))
		return scalar.ParseUnits(column.Borrow(printed), unit, kind)
	})
}

func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

func quarter(t time.Time) int { return (int(t.Month()) + 2) / 3 }

func isoYear(t time.Time) int {
	year, _ := t.ISOWeek()
	return year
}

func isoWeek(t time.Time) int {
	_, week := t.ISOWeek()
	return week
}

func calendarPart(name string) func(time.Time) int {
	return map[string]func(time.Time) int{
		"year": time.Time.Year, "quarter": quarter, "month": func(t time.Time) int { return int(t.Month()) },
		"week": isoWeek, "day": time.Time.Day, "hour": time.Time.Hour, "minute": time.Time.Minute,
		"dow": func(t time.Time) int { return int(t.Weekday()) }, "isodow": isoWeekday, "doy": time.Time.YearDay, "isoyear": isoYear,
	}[name]
}

func datePart(n *node) {
	name := n.word(0)
	unit := scalar.Unit(name)
	withinMinute := func(t time.Time) int64 { return int64(t.Second())*1e9 + int64(t.Nanosecond()) }
	switch part := calendarPart(name); {
	case n.kind(1) == lang.Interval && name == "second":
		n.floats(func(row int32) (float64, error) { return float64(n.intAt(1, row)%int64(time.Minute)) / 1e9, nil })
	case n.kind(1) == lang.Interval:
		within := int64(time.Minute)
		if larger, ok := map[string]time.Duration{"day": math.MaxInt64, "hour": day, "minute": time.Hour}[name]; ok {
			within = int64(larger)
		}
		n.ints(func(row int32) (int64, error) { return n.intAt(1, row) % within / unit, nil })
	case name == "second":
		n.floats(local(n, 1, func(t time.Time, _ int32) (float64, error) { return float64(withinMinute(t)) / 1e9, nil }))
	case part == nil:
		n.ints(local(n, 1, func(t time.Time, _ int32) (int64, error) { return withinMinute(t) / unit, nil }))
	default:
		n.ints(local(n, 1, func(t time.Time, _ int32) (int64, error) { return int64(part(t)), nil }))
	}
}

// calendarUnit is a length in just one of nanoseconds, days and months.
type calendarUnit struct{ nanos, days, months int64 }

func unitOf(name string) calendarUnit {
	if unit, ok := map[string]calendarUnit{"day": {days: 1}, "week": {days: 7}, "month": {months: 1}, "quarter": {months: 3}, "year": {months: 12}}[name]; ok {
		return unit
	}
	return calendarUnit{nanos: scalar.Unit(name)}
}

// startOfDay is midnight, or the day's first instant where the clocks skip midnight.
func startOfDay(year int, month time.Month, dayOfMonth int, zone *time.Location) time.Time {
	t := time.Date(year, month, dayOfMonth, 0, 0, 0, 0, zone)
	if t.Hour() >= 12 {
		_, t = t.ZoneBounds()
	}
	return t
}

func (u calendarUnit) start(t time.Time) time.Time {
	if u.nanos > 0 {
		_, east := t.Zone()
		return t.Add(-time.Duration(floorRemainder(t.UnixNano()%u.nanos+int64(east)*1e9, u.nanos)))
	}
	year, month, dayOfMonth := t.Date()
	if u.months > 0 {
		return startOfDay(year, month-(month-1)%time.Month(u.months), 1, t.Location())
	}
	return startOfDay(year, month, dayOfMonth-(isoWeekday(t)-1)%int(u.days), t.Location())
}

// ordinal numbers the units, so that neighbours differ by one.
func (u calendarUnit) ordinal(t time.Time) int64 {
	_, east := t.Zone()
	switch {
	case u.months > 0:
		return (int64(t.Year())*12 + int64(t.Month()) - 1) / u.months
	case u.days > 0:
		const sinceMonday = 3 // The epoch fell on a Thursday.
		return floorDivide(floorDivide(t.Unix()+int64(east), int64(day/time.Second))+sinceMonday, u.days)
	}
	return floorDivide(u.start(t).UnixNano(), u.nanos)
}

func dateTrunc(n *node) {
	unit := unitOf(n.word(0))
	n.ints(local(n, 1, func(t time.Time, _ int32) (int64, error) { return instantOf(unit.start(t)) }))
}

func dateDiff(n *node) {
	unit := unitOf(n.word(0))
	n.ints(local(n, 1, func(t time.Time, row int32) (int64, error) {
		count, ok := subtractInts(unit.ordinal(time.Unix(0, n.intAt(2, row)).In(t.Location())), unit.ordinal(t))
		return inRange(count, ok, lang.BigInt)
	}))
}

// farCount is more days or months than lie between any two instants.
const farCount = 1_000_000

func dateAdd(n *node) {
	unit := unitOf(n.word(0))
	n.ints(local(n, 2, func(t time.Time, row int32) (int64, error) {
		count := n.intAt(1, row)
		switch {
		case unit.nanos > 0:
			length, fits := multiplyInts(count, unit.nanos)
			sum, ok := addInts(t.UnixNano(), length)
			return inRange(sum, fits && ok, lang.Timestamp)
		case count < -farCount || count > farCount:
			return 0, errInstant
		case unit.days > 0:
			return instantOf(t.AddDate(0, 0, int(count*unit.days)))
		}
		months := int(count * unit.months)
		return instantOf(t.AddDate(0, months, min(daysIn(t.Year(), t.Month()+time.Month(months))-t.Day(), 0)))
	}))
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func lastDay(n *node) {
	n.ints(local(n, 0, func(t time.Time, _ int32) (int64, error) {
		return instantOf(startOfDay(t.Year(), t.Month()+1, 0, t.Location()))
	}))
}

var errBin = errors.New("DATE_BIN needs a positive interval")

func dateBin(n *node) {
	n.ints(func(row int32) (int64, error) {
		width, t := n.intAt(0, row), n.intAt(1, row)
		if width <= 0 {
			return 0, errBin
		}
		start, ok := subtractInts(t, floorRemainder(floorRemainder(t, width)-floorRemainder(n.intAt(2, row), width), width))
		return inRange(start, ok, lang.Timestamp)
	})
}

// fields is a date and a time of day that may not exist.
type fields struct{ year, month, day, hour, minute, nanos int64 }

func (f fields) in(zone *time.Location) (int64, error) {
	if f.year < 1 || f.year > 9999 || f.month < 1 || f.month > 12 || f.day < 1 || f.day > int64(daysIn(int(f.year), time.Month(f.month))) ||
		f.hour < 0 || f.hour > 23 || f.minute < 0 || f.minute > 59 || f.nanos < 0 || f.nanos >= int64(time.Minute) {
		return 0, fmt.Errorf("there is no %04d-%02d-%02d %02d:%02d:%02d", f.year, f.month, f.day, f.hour, f.minute, f.nanos/1e9)
	}
	return instantOf(time.Date(int(f.year), time.Month(f.month), int(f.day), int(f.hour), int(f.minute), int(f.nanos/1e9), int(f.nanos%1e9), zone))
}

func makeTimestamp(n *node) {
	zoneAt := n.zones()
	n.ints(func(row int32) (int64, error) {
		zone, err := zoneAt(row)
		if err != nil {
			return 0, err
		}
		nanos, err := wholeOf(n.floatAt(5, row)*1e9, lang.Timestamp)
		if err != nil {
			return 0, err
		}
		return fields{n.intAt(0, row), n.intAt(1, row), n.intAt(2, row), n.intAt(3, row), n.intAt(4, row), nanos}.in(zone)
	})
}
