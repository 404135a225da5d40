package engine

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/order"
	"github.com/weir-cql/weir/runtime/scalar"
)

type laneMode uint8

const (
	unordered laneMode = iota // rows pass as they come
	presorted                 // they come in order
	reordered                 // they wait until no earlier row can come
	judged                    // those that are not late pass as they come, for another task to put in order
)

// lane gives the rows of one scan their time and their order.
type lane struct {
	*input
	scan *plan.Node
	mode laneMode
	// lateness is column.Forever for a lane that waits for the end.
	lateness int64
	// ownTime rows can be late; clocked rows get the machine's time.
	ownTime, clocked bool
	// loading is set while a table's backlog is read.
	loading bool

	partitions []partition
	waiting    *order.Merger
	group      *group
	// progress is what the graph has been told, and newest is the latest row's time.
	progress operator.Progress
	newest   int64
	// shownNewest is newest, for other goroutines.
	shownNewest atomic.Int64

	kept  *column.Batch
	rows  []int32
	slice column.Batch
}

// partition is how far one partition of a lane has come.
type partition struct {
	// time is that of its newest row, which was read at readAt.
	time   int64
	readAt time.Time
	// quietSince is when its last row came, and confirmed when it was last known to be read to its end.
	quietSince, confirmed time.Time
	paused                bool
	// idleAt is the last confirmation at which it was idle, unless a row has come since.
	idleAt time.Time
	// granted and offered are for the senders of an edge; see relay.go.
	granted int64
	offered offer
}

func newPartition(now time.Time) partition {
	return partition{time: column.Dawn, quietSince: now, granted: column.Dawn, offered: offer{bound: column.Dawn}}
}

func newLane(in *input, scan *plan.Node, wanted plan.Order) *lane {
	source := in.source
	l := &lane{input: in, scan: scan, mode: reordered, lateness: int64(source.Lateness), newest: column.Dawn,
		ownTime: source.TimeColumn != plan.NoColumn, loading: source.Table && source.Kind == plan.AddressSource,
		progress: operator.Progress{Until: column.Dawn, Horizon: column.Dawn},
		waiting:  order.NewMerger(scan.Types()), kept: column.NewBatch(scan.Types())}
	l.shownNewest.Store(column.Dawn)
	scripted := source.Kind == plan.FeedSource || source.Kind == plan.ErrorSource
	l.clocked = in.live && !scripted && !l.ownTime && !in.from.Traits().Timed
	switch {
	case wanted == plan.AsTheyCome:
		l.mode = unordered
	case wanted == plan.Judged:
		l.mode = judged
	case source.Edge != nil:
		l.ownTime = source.Edge.OwnTime
	case !in.live && !scripted && (!source.StatedLateness || source.Untimed() || source.Table):
		l.mode = presorted
	case wanted == plan.Patiently:
		l.lateness = column.Forever
	case l.clocked || scripted && !l.ownTime:
		l.lateness = 0
	}
	return l
}

// passesOn reports whether rows enter the graph out of order.
func (l *lane) passesOn() bool { return l.mode == unordered || l.mode == judged }

// position is how far the lane has come, for choosing which source to read next.
func (l *lane) position() int64 {
	if l.passesOn() {
		return l.newest
	}
	return l.progress.Until
}

// earlier returns t - d, or Dawn if that is before all time.
func earlier(t, d int64) int64 {
	if t < column.Dawn+d || d == column.Forever {
		return column.Dawn
	}
	return t - d
}

func (l *lane) take(p *piece) {
	b := p.rows.Batch
	for row := 0; (l.clocked || l.loading) && row < b.Len(); row++ {
		if b.Steps[row].Time = p.arrived.UnixNano(); l.loading {
			b.Steps[row].Time = plan.Beginning
		}
	}
	l.job.mutex.Lock()
	part := l.notePiece(p)
	l.job.mutex.Unlock()
	switch {
	case l.mode == judged:
		l.push(l.judge(p, part))
		return
	case l.mode == reordered && l.source.Edge != nil:
		l.relay(p, part)
		return
	case l.mode != reordered || l.loading:
		l.push(b)
		l.loading = l.loading && (!l.live || !l.caughtUp())
		return
	}
	l.waiting.Add(p.Partition, l.judge(p, part))
	if p.Clock != nil {
		l.setTime(part, max(part.time, *p.Clock), p.arrived)
	}
}

func (l *lane) notePiece(p *piece) *partition {
	for len(l.partitions) < max(p.Partitions, p.Partition+1) {
		l.partitions = append(l.partitions, newPartition(p.arrived))
	}
	part := &l.partitions[p.Partition]
	if p.Decode != nil {
		part.confirmed = time.Time{}
	}
	// The messages that a selector turns away do not keep a partition from being idle.
	if p.rows.Batch.Len() > 0 {
		part.quietSince, part.idleAt = p.arrived, time.Time{}
	}
	if p.CaughtUp {
		if part.confirmed = p.arrived; l.idle(*part) {
			part.idleAt = p.arrived
		}
	}
	if l.clocked {
		part.time = max(part.time, p.arrived.UnixNano())
	}
	return part
}

func (l *lane) setTime(part *partition, to int64, readAt time.Time) {
	l.job.mutex.Lock()
	defer l.job.mutex.Unlock()
	if to > part.time {
		part.time, part.readAt = to, readAt
	}
}

func (l *lane) caughtUp() bool {
	for _, part := range l.partitions {
		if part.confirmed.IsZero() {
			return false
		}
	}
	return true
}

// judge returns the rows of a piece that are neither late nor too far ahead, and moves their partition's time.
func (l *lane) judge(p *piece, part *partition) *column.Batch {
	b, reached := p.rows.Batch, part.time
	scripted, messageTimes := l.source.Kind != plan.AddressSource, p.rows.MessageTimes
	if scripted && !l.ownTime && len(messageTimes) == 0 && len(l.lanes) == 1 {
		// Rows that the engine has dated are neither.
		l.setTime(part, l.redate(b, reached, p.arrived.UnixNano()), p.arrived)
		return b
	}
	l.rows = l.rows[:0]
	for row := range b.Steps {
		at, ceiling := b.Steps[row].Time, column.Forever
		switch {
		case scripted && len(messageTimes) > 0:
			reached = max(reached, messageTimes[row])
		case scripted || !l.live:
		case len(messageTimes) > 0 && messageTimes[row] > 0:
			ceiling = min(messageTimes[row], p.arrived.UnixNano())
		default:
			ceiling = p.arrived.UnixNano()
		}
		oldest := max(earlier(reached, l.lateness), l.progress.Until)
		if at < oldest && l.ownTime || at > column.Later(ceiling, int64(l.source.MaxAhead)) {
			if p.rejected == nil {
				p.rejected = map[int]bool{}
			}
			if _, reported := p.rejected[row]; !reported {
				position, raw := p.rows.Origin(row)
				p.rejected[row] = l.reject(contract.BadRow{Position: position, Raw: raw, Reason: l.misdated(at, oldest, ceiling)}, reached)
			}
			if !p.rejected[row] {
				break
			}
			continue
		}
		reached = max(reached, min(at, ceiling))
		l.rows = append(l.rows, int32(row))
	}
	// The other lanes need the times as they came.
	if len(l.rows) < b.Len() || !l.ownTime && len(l.lanes) > 1 {
		l.kept.Reset()
		l.kept.Gather(b, l.rows)
		b = l.kept
	}
	if !l.ownTime {
		l.redate(b, part.time, p.arrived.UnixNano())
	}
	l.setTime(part, reached, p.arrived)
	return b
}

// redate moves each row that would be late to the oldest instant that is open, and returns the time that they reach.
func (l *lane) redate(b *column.Batch, reached, now int64) int64 {
	steps, lateness, open := b.Steps, l.lateness, l.progress.Until
	if !l.live || l.source.Kind != plan.AddressSource {
		now = column.Forever
	}
	for row := range steps {
		at := max(steps[row].Time, earlier(reached, lateness), open)
		steps[row].Time, reached = at, min(max(reached, at), now)
	}
	return reached
}

func (l *lane) misdated(at, oldest, ceiling int64) string {
	if at < oldest {
		return fmt.Sprintf("the row is late: its time is %s, and with LATENESS %s the stream has passed %s",
			timeText(at), lang.FormatDuration(l.lateness), timeText(oldest))
	}
	return fmt.Sprintf("the row's time, %s, is more than max_ahead (%s) after %s",
		timeText(at), lang.FormatDuration(int64(l.source.MaxAhead)), timeText(ceiling))
}

func timeText(nanos int64) string { return string(scalar.AppendTimestamp(nil, nanos)) }

// push hands rows to the graph. Unless the lane is unordered, they are the next in order.
func (l *lane) push(b *column.Batch) {
	for from := 0; from < b.Len(); from += l.job.config.BatchRows {
		rows := l.slice.View(b, from, min(from+l.job.config.BatchRows, b.Len()))
		// Only the scans of queries that call PROPERTY have the last column.
		rows.Columns = rows.Columns[:len(l.scan.Columns)]
		last := rows.Steps[rows.Len()-1].Time
		l.newest = max(l.newest, last)
		l.shownNewest.Store(l.newest)
		if l.passesOn() {
			l.progress.Horizon = column.Forever
		} else {
			l.progress = operator.Progress{Until: max(l.progress.Until, last), Horizon: max(l.progress.Horizon, last)}
		}
		l.job.gather(l.scan, rows, l.progress)
	}
}

// release hands on the rows that are earlier than a time, and closes their instants.
func (l *lane) release(until int64) {
	if until <= l.progress.Until {
		return
	}
	for {
		// Rows that wait are in memory, so taking them cannot fail.
		rows, _ := l.waiting.Take(until)
		if rows.Len() == 0 {
			break
		}
		l.push(rows)
	}
	l.progress.Until = until
	if until != column.Forever {
		l.progress.Horizon = max(l.progress.Horizon, until)
	}
	l.job.gather(l.scan, nil, l.progress)
}

func (l *lane) end() {
	last := l.job.config.LastInstant
	if l.source.Untimed() {
		last = max(last, 0)
	}
	l.progress.Horizon = max(l.progress.Horizon, last)
	l.release(column.Forever)
}
