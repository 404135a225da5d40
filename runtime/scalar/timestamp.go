package scalar

import (
	"errors"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/calendar"
)

// ParseTimestamp is calendar.Parse, with errors that quote the text.
func ParseTimestamp(text string, zone *time.Location) (int64, error) {
	nanos, err := calendar.Parse(text, zone)
	return nanos, timestampError(err, text)
}

// Date is a day of the calendar.
type Date calendar.Date

// At gives the instant of the date at clock, the optional time and zone that follow the date in
// text. Errors quote text.
func (d Date) At(clock, text string, zone *time.Location) (int64, error) {
	nanos, err := calendar.Date(d).At(clock, zone)
	return nanos, timestampError(err, text)
}

func timestampError(err error, text string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, calendar.ErrRange):
		return outOfRange(text, lang.Timestamp.Type())
	}
	return notA(text, lang.Timestamp)
}

func appendPair(dst []byte, before byte, n int) []byte {
	return append(dst, before, byte('0'+uint(n)/10), byte('0'+uint(n)%10))
}

// AppendTimestamp adds an instant as RFC 3339 in UTC, with no trailing zeros in its fraction.
func AppendTimestamp(dst []byte, nanos int64) []byte {
	t := time.Unix(0, nanos).UTC()
	year, month, day := t.Date()
	hour, minute, secs := t.Clock()
	dst = appendPair(appendPair(appendUint(dst, uint64(year)), '-', int(month)), '-', day)
	dst = appendPair(appendPair(appendPair(dst, 'T', hour), ':', minute), ':', secs)
	return append(appendFraction(dst, uint64(t.Nanosecond())*1e7), 'Z')
}

// AppendMillis adds an instant as epoch milliseconds, with a fraction when it has one.
func AppendMillis(dst []byte, nanos int64) []byte {
	size := uint64(nanos)
	if nanos < 0 {
		dst, size = append(dst, '-'), -size
	}
	return appendFraction(appendUint(dst, size/1e6), size%1e6*1e10)
}
