package engine

import (
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// replayAge is the age, when read, from which the newest row is a replay, and time stops at it.
	replayAge = time.Minute
	// staleConfirmation is how long "read to its end" holds. Sources repeat it far more often, except in an outage.
	staleConfirmation = 2 * time.Second
	// mostWaiting is how many of a partition's rows may wait for the others before it is paused.
	mostWaiting = 200_000
)

// group is the lanes whose rows meet in some operator. An idle one follows the others' time.
type group struct {
	lanes []*lane
	// stopped says that all are idle after a replay.
	stopped bool
	// followsClock says that time moves before the first row, since a pattern counts from its start.
	followsClock bool
}

func (j *Job) groupLanes() {
	groups := map[*plan.Node]*group{}
	for _, l := range j.lanes {
		l.group = &group{lanes: []*lane{l}}
		groups[l.scan] = l.group
	}
	for _, n := range j.config.Plan.Nodes {
		for _, input := range n.Inputs {
			if groups[input] == nil {
				continue
			}
			joined := groups[input].lanes[0].group
			if groups[n] == nil {
				groups[n] = joined
			}
			if own := groups[n].lanes[0].group; own != joined {
				own.lanes = append(own.lanes, joined.lanes...)
				for _, l := range joined.lanes {
					l.group = own
				}
			}
		}
	}
	for n, g := range groups {
		if pattern, ok := n.Op.(*plan.Matching); ok && pattern.StartsWhenIdle {
			g.lanes[0].group.followsClock = true
		}
	}
}

func (l *lane) idle(part partition) bool {
	return !l.clocked && !part.confirmed.IsZero() && part.confirmed.Sub(part.quietSince) >= l.source.Idle &&
		time.Since(part.confirmed) < staleConfirmation
}

// ownBound returns the time that a lane's partitions allow, and whether any of them is not idle.
func (l *lane) ownBound() (bound int64, active bool) {
	if l.mode != reordered || l.loading || len(l.partitions) == 0 {
		return l.progress.Until, true
	}
	bound = column.Forever
	for _, part := range l.partitions {
		if !l.idle(part) {
			bound, active = min(bound, max(earlier(part.time, l.lateness), part.granted)), true
		}
	}
	return bound, active
}

// idleBound returns the time that a group's idle lanes take. A table sets no stream's time.
func (g *group) idleBound() int64 {
	bound, anyActive := column.Forever, false
	newest, lateness, confirmed := partition{time: column.Dawn}, int64(0), time.Now()
	for _, l := range g.lanes {
		if l.source.Table || l.passesOn() || l.derived() {
			continue
		}
		if own, active := l.ownBound(); active && !l.ended {
			bound, anyActive = min(bound, own), true
		}
		if l.ended && l.newest > newest.time {
			newest = partition{time: l.newest}
		}
		for _, part := range l.partitions {
			if l.ended {
				break
			}
			if part.time > newest.time {
				newest = part
			}
			if lateness = max(lateness, l.lateness); part.confirmed.Before(confirmed) {
				confirmed = part.confirmed
			}
		}
	}
	if g.stopped = false; anyActive {
		return bound
	}
	return g.allIdleBound(newest, lateness, confirmed)
}

// allIdleBound returns the time of a group whose partitions were all idle at some moment.
func (g *group) allIdleBound(newest partition, lateness int64, confirmed time.Time) int64 {
	switch {
	case newest.time == column.Dawn && g.followsClock:
		return earlier(confirmed.UnixNano(), lateness)
	case newest.time == column.Dawn:
		return column.Dawn
	case newest.readAt.IsZero() || newest.readAt.Sub(time.Unix(0, newest.time)) >= replayAge:
		g.stopped = true
		return newest.time + 1
	}
	return earlier(newest.time+int64(confirmed.Sub(newest.readAt)), lateness)
}

// advanceTime releases the rows that no earlier row can now precede.
func (j *Job) advanceTime() {
	rests := !j.config.Owner.Quiet && j.gatherer.rests()
	for _, l := range j.lanes {
		if l.mode != reordered || l.ended {
			continue
		}
		j.mutex.Lock()
		bound, active := l.ownBound()
		if !active {
			bound = l.group.idleBound()
		}
		j.mutex.Unlock()
		if !active && rests {
			continue
		} else if !active && l.source.Table {
			bound = max(bound, earlier(time.Now().UnixNano(), l.lateness))
		}
		// Such a pattern starts at the first row, so no earlier time is announced while that waits.
		if !active || !l.group.followsClock || l.clocked || l.progress.Until != column.Dawn || l.waiting.Holds(bound) {
			l.release(bound)
		}
		l.pace()
	}
}

// pace pauses the partitions that are far ahead, so that a backlog is read evenly and little of it waits.
func (l *lane) pace() {
	pauser, ok := l.reader.(contract.Pauser)
	if !ok || !l.live {
		return
	}
	for i := range l.partitions {
		part := &l.partitions[i]
		ahead := l.waiting.Waiting(i) > mostWaiting && earlier(part.time, l.lateness) > l.progress.Until
		if ahead != part.paused {
			l.job.mutex.Lock()
			part.paused = ahead
			l.job.mutex.Unlock()
			pauser.Pause(i, ahead)
		}
	}
}
