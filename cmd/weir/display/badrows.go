package display

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/weir-cql/weir"
)

const (
	shownBadRows = 5
	// shownRaw is how many characters of a bad row's text are shown.
	shownRaw = 200
)

// BadRows says the first few bad rows, and counts them all.
type BadRows struct {
	Say   func(message string)
	count atomic.Int64
}

// Add takes note of a bad row.
func (b *BadRows) Add(bad weir.BadRow) {
	switch n := b.count.Add(1); {
	case n <= shownBadRows:
		b.Say(describeBadRow(bad))
	case n == shownBadRows+1:
		b.Say("further bad rows are only counted; the stream `errors` has them")
	}
}

func describeBadRow(bad weir.BadRow) string {
	place := bad.Position
	if !strings.HasPrefix(place, bad.Source+":") && bad.Source != "-" {
		place = bad.Source + ", " + place
	}
	if bad.Query != "" {
		place += ", query " + bad.Query
	}
	text := Harmless(fmt.Sprintf("bad row in %s: %s", place, bad.Reason))
	if raw := fmt.Sprintf("%.*s", shownRaw, bad.Raw); raw != bad.Raw {
		text += "\n  " + Harmless(raw) + "..."
	} else if raw != "" {
		text += "\n  " + Harmless(raw)
	}
	return text
}

// CountUpTo takes the total from a server, which describes only the first few.
func (b *BadRows) CountUpTo(total int64) { b.count.Store(max(b.Count(), total)) }

// Count returns how many there have been.
func (b *BadRows) Count() int64 { return b.count.Load() }

// Summary gives the total, or nothing if there were none.
func (b *BadRows) Summary() string {
	if b.Count() == 0 {
		return ""
	}
	return Count(b.Count(), "bad row")
}

// Count gives a number of things, as in "1 row" and "1200 rows".
func Count(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return strconv.FormatInt(n, 10) + " " + thing
}
