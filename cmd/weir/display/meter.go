package display

import (
	"fmt"
	"slices"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/runtime/column"
)

// rateSpan is how far back a rate looks.
const rateSpan = 2 * time.Second

// Meter follows a query's progress, to tell its rate, its time left and whether it has fallen silent.
type Meter struct {
	// recent has the readings of the last rateSpan. Since steady, progress has only grown; at spoke the query last gave a row.
	recent        []reading
	steady, spoke reading
}

type reading struct {
	weir.Progress
	at time.Time
}

// NewMeter starts with a first reading.
func NewMeter(p weir.Progress) *Meter {
	first := reading{p, time.Now()}
	return &Meter{[]reading{first}, first, first}
}

// Look takes a reading.
func (m *Meter) Look(p weir.Progress) {
	now := reading{p, time.Now()}
	if p.RowsOut != m.spoke.RowsOut {
		m.spoke = now
	}
	if p.Sorting != m.steady.Sorting || p.Measured != m.steady.Measured {
		m.steady = now
	}
	fresh := slices.IndexFunc(append(m.recent, now), func(r reading) bool { return now.at.Sub(r.at) < rateSpan })
	m.recent = append(m.recent[max(fresh-1, 0):], now)
}

// Silent reports whether no row has come for a few seconds.
func (m *Meter) Silent() bool { return time.Since(m.spoke.at) >= Silence }

// Lines gives the status line, broken to a width.
func (m *Meter) Lines(width int) (lines []Line) {
	say := func(format string, values ...any) {
		part := fmt.Sprintf(format, values...)
		if n := len(lines); n == 0 || runewidth.StringWidth(lines[n-1].Text+" · "+part) >= width {
			lines = append(lines, Line{Text: part, Colour: Cyan})
		} else {
			lines[n-1].Text += " · " + part
		}
	}
	first, now := m.recent[0], m.recent[len(m.recent)-1]
	say("%s in", Short(float64(now.RowsIn)))
	say("%s out", Short(float64(now.RowsOut)))
	say("%s/s", Short(float64(now.RowsIn-first.RowsIn)/max(now.at.Sub(first.at), Frame).Seconds()))
	say("%s bad", Short(float64(now.BadRows)))
	if at := time.Unix(0, now.EventTime).UTC(); now.EventTime != column.Dawn {
		if say("time %s", at.Format(time.RFC3339)); now.Stopped {
			say("stopped (replay)")
		} else if now.Current {
			say("lag %s", Span(max(now.at.Sub(at), 0)))
		}
	}
	pass, gained := map[bool]string{true: "sorting "}[now.Sorting], now.Done-m.steady.Done
	if now.Measured && gained > 0.001 {
		say("%s%d%%, %s left", pass, int(now.Done*100), Span(time.Duration(float64(now.at.Sub(m.steady.at))*(1-now.Done)/gained)))
	} else if now.Measured {
		say("%s%d%%", pass, int(now.Done*100))
	}
	return lines
}
