package operator

import (
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// tumble dates each row at its window's end and sends it on at once, so it keeps nothing, and an
// aggregate after it keeps no rows.
type tumble struct {
	eager
	*plan.Tumble
	zone *time.Location
	// start and end are those of the newest row's window.
	start, end int64
	result     column.Batch
	bounds     [2][]int64
}

func newTumble(op *plan.Tumble) (*tumble, error) {
	zone, err := time.LoadLocation(op.Zone)
	return &tumble{Tumble: op, zone: zone, start: column.Dawn, end: column.Dawn}, err
}

func (t *tumble) Run(in []*column.Batch, _ Progress, out *Output) {
	b, early := in[0], flag(t.Early)
	steps := column.Sized(t.result.Steps, b.Len())
	for row, step := range b.Steps {
		if at := step.Time - early; at >= t.end {
			t.start, t.end = t.windowAt(at)
		}
		steps[row] = column.Step{Time: t.end}
		if t.end == column.Forever {
			out.Fail(FirstInput, b, row, "the row's window ends after the year 2262")
		}
	}
	t.result.Steps = steps
	t.result.Columns = append(t.result.Columns[:0], b.Columns...)
	for i := range t.bounds {
		t.result.Columns = append(t.result.Columns, column.Vector{Type: out.Columns[len(b.Columns)+i].Type})
		if bound := &t.result.Columns[len(b.Columns)+i]; bound.Type.Kind != lang.Null {
			t.bounds[i] = t.fill(t.bounds[i], steps, i == 0)
			bound.Ints = t.bounds[i]
		}
	}
	out.Send(&t.result)
}

// fill lists the start or the end of each row's window.
func (t *tumble) fill(bounds []int64, ends []column.Step, starts bool) []int64 {
	bounds = column.Sized(bounds, len(ends))
	for row, end := range ends {
		switch {
		case !starts:
			bounds[row] = end.Time
		case row > 0 && end == ends[row-1]:
			bounds[row] = bounds[row-1]
		default:
			bounds[row], _ = t.windowAt(end.Time - 1)
		}
	}
	return bounds
}

func (t *tumble) windowAt(at int64) (start, end int64) {
	_, seconds := time.Unix(0, at).In(t.zone).Zone()
	offset := int64(seconds) * int64(time.Second)
	end = plan.Period{Every: t.Length, Offset: -offset % t.Length}.Ceiling(at + 1)
	start = end - t.Length
	if t.Zone == "" || t.Length <= int64(time.Hour) {
		return start, end
	}
	// A longer window follows the wall clock across a change of offset.
	if byWall := t.instantOf(start + offset); byWall <= at {
		start = byWall
	}
	if byWall := t.instantOf(end + offset); byWall > at {
		end = byWall
	}
	return start, end
}

// instantOf returns when the zone's clocks show a time.
func (t *tumble) instantOf(wall int64) int64 {
	shown := time.Unix(0, wall).UTC()
	year, month, day := shown.Date()
	instant := time.Date(year, month, day, shown.Hour(), shown.Minute(), shown.Second(), shown.Nanosecond(), t.zone)
	if _, seconds := instant.Zone(); instant.UnixNano()+int64(seconds)*int64(time.Second) < wall {
		_, skippedAt := instant.ZoneBounds()
		return skippedAt.UnixNano()
	}
	return instant.UnixNano()
}

func (t *tumble) Move(p Progress) Progress {
	if !t.Pane {
		p.Horizon = max(p.Horizon, t.end)
	}
	return p
}
