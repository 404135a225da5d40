package engine

import (
	"fmt"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// Time crosses an edge between tasks as watermarks. A sender that is idle follows the others, as an
// idle partition does, but its news may be old: it may have died, or its edge may be read later than
// another. So it is first offered a time, with the moment at which the others had reached that, and
// is granted the time only once it has been idle at a later moment.

// offer is a time that the partitions which are not idle had reached at some moment.
type offer struct {
	bound int64
	asOf  time.Time
}

// watermark says how far the rows that have been sent to an edge go.
func (r *results) watermark() contract.Watermark {
	j := r.outlet.job
	if r.output.Order == plan.ByTime {
		return contract.Watermark{Time: r.until, ReadAt: time.Now()}
	}
	under := plan.Under(r.output.Node)
	for _, l := range j.lanes {
		// The task reads one partition.
		if under[l.scan] && len(l.partitions) > 0 {
			return contract.Watermark{Time: l.partitions[0].time, ReadAt: l.partitions[0].readAt, IdleAt: l.partitions[0].idleAt}
		}
	}
	return contract.Watermark{Time: column.Dawn}
}

// relayIdleness commits new watermarks for a task that has had no row since its last checkpoint, which still stands.
func (k *keeper) relayIdleness() {
	relays := answers{}
	for _, o := range k.job.outlets {
		if _, ok := o.sink.(contract.Relay); ok && !k.job.failed() {
			relays[o] = o.prepare()
		}
	}
	if len(relays) > 0 {
		k.beside(k.marks(), func() error {
			if _, err := relays.flush(); err != nil {
				return err
			}
			return k.Store.Renew()
		})
	}
}

// relay takes a piece of an edge. Its sender has judged the rows, but their step may have closed while that was idle.
func (l *lane) relay(p *piece, part *partition) {
	b := p.rows.Batch
	l.rows = l.rows[:0]
	for row := range b.Steps {
		at := &b.Steps[row].Time
		if *at >= l.progress.Until || !l.ownTime {
			*at, l.rows = max(*at, l.progress.Until), append(l.rows, int32(row))
			continue
		}
		position, raw := p.rows.Origin(row)
		reason := fmt.Sprintf("the row is late: its time is %s, and the stream passed %s while its partition was idle", timeText(*at), timeText(l.progress.Until))
		if !l.reject(contract.BadRow{Position: position, Raw: raw, Reason: reason}, l.progress.Until) {
			break
		}
	}
	if len(l.rows) < b.Len() {
		l.kept.Reset()
		l.kept.Gather(b, l.rows)
		b = l.kept
	}
	l.waiting.Add(p.Partition, b)
	if w := p.Watermark; w != nil {
		l.setTime(part, w.Time, w.ReadAt)
		l.job.mutex.Lock()
		defer l.job.mutex.Unlock()
		if part.idleAt = w.IdleAt; !w.IdleAt.IsZero() {
			l.grant(part)
		}
	}
}

// grant moves an idle sender on.
func (l *lane) grant(part *partition) {
	for range 2 {
		if part.idleAt.Before(part.offered.asOf) {
			return
		}
		part.granted = max(part.granted, part.offered.bound)
		part.offered = l.group.offerAt(part.idleAt)
	}
}

// offerAt returns what a sender that is idle at some moment may follow.
func (g *group) offerAt(moment time.Time) offer {
	slowest, newest, lateness := offer{bound: column.Forever}, partition{time: column.Dawn}, int64(0)
	derived := offer{bound: column.Dawn}
	for _, l := range g.lanes {
		if l.derived() && l.progress.Until > derived.bound {
			derived = offer{l.progress.Until, time.Now()}
		}
		if l.source.Table || l.passesOn() || l.ended || l.derived() {
			continue
		}
		if lateness = max(lateness, l.lateness); len(l.partitions) == 0 {
			slowest = offer{bound: l.progress.Until}
		}
		for _, part := range l.partitions {
			if bound := max(earlier(part.time, l.lateness), part.granted); part.idleAt.IsZero() && bound < slowest.bound {
				slowest = offer{bound, part.readAt}
			}
			if part.time > newest.time {
				newest = part
			}
		}
	}
	if g.stopped = false; slowest.bound != column.Forever {
		return slowest
	}
	// Other sources, which this task does not read, may have moved the query's earlier stages on.
	if bound := g.allIdleBound(newest, lateness, moment); bound >= derived.bound {
		return offer{bound, newest.readAt}
	}
	return derived
}

// derived reports whether a lane's rows come from keyed tasks. Its time may wait for this very task, so no idle source waits for it.
func (l *lane) derived() bool { return l.source.Edge != nil && l.source.Edge.From.Source == nil }
