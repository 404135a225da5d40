package option

import (
	"math"
	"strings"
	"time"

	"github.com/weir-cql/weir/runtime/scalar"
)

// The positions that are not times.
const (
	Earliest = math.MinInt64
	Latest   = math.MaxInt64 - 1
)

// Position returns Earliest, Latest or a time in nanoseconds, and whether the option was given. A bare number is
// epoch milliseconds. Words lists, for an error, the words that the option takes.
func (s *Set) Position(name, words string) (int64, bool) {
	text, given := s.Lookup(name)
	switch {
	case !given || strings.EqualFold(text, "earliest"):
		return Earliest, given
	case strings.EqualFold(text, "latest"):
		return Latest, true
	}
	if millis, err := scalar.ParseInt(text); err == nil {
		return min(max(millis, 0), Latest/int64(time.Millisecond)) * int64(time.Millisecond), true
	}
	nanos, err := scalar.ParseTimestamp(text, time.UTC)
	if err != nil {
		s.Reject(name, words+" or a time such as '2026-01-01 09:00:00'", "")
	}
	return max(nanos, 0), true
}
