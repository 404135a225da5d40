package engine

import (
	"context"
	"slices"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

const (
	// rowsPerQuery spreads the cost of a query's turn, in which its operators must come back into the processor's cache.
	rowsPerQuery = 256
	mostGathered = 1 << 18
	// A job waits for more live rows no longer than this share of its last turn, which adds little to a delay that it has anyway.
	patienceShare = 4
	// An idle source's time stands for so many times that turn, up to the longest rest.
	restPerWork = 1000
	longestRest = 200 * time.Millisecond
)

// gatherer makes the batches of a job with many queries larger than its sources' pieces, while those come with little wait.
type gatherer struct {
	// target is how many rows to read before the graph gets any. It is 0 if batches are large enough.
	target  int
	pending []*gathered
	// took is how long the graph worked on the last batch.
	took time.Duration
	// moved is when the time of idle sources last did.
	moved time.Time
}

type gathered struct {
	scan     *plan.Node
	rows     *column.Batch
	progress operator.Progress
	due      bool
}

func newGatherer(j *Job) gatherer {
	target := min(len(j.config.Plan.Outputs)*rowsPerQuery, mostGathered)
	if target < 2*defaultBatchRows || j.config.BatchRows != defaultBatchRows || slices.ContainsFunc(j.inputs, func(in *input) bool { return in.request.Singly }) {
		return gatherer{}
	}
	return gatherer{target: target}
}

// gather gives a lane's scan some rows, or nil, by the end of the job's present turn.
func (j *Job) gather(scan *plan.Node, rows *column.Batch, p operator.Progress) {
	g := &j.gatherer
	if g.target == 0 {
		j.push(scan, rows, p)
		return
	}
	at := slices.IndexFunc(g.pending, func(other *gathered) bool { return other.scan == scan })
	if at < 0 {
		at, g.pending = len(g.pending), append(g.pending, &gathered{scan: scan, rows: column.NewBatch(scan.Types())})
	}
	own := g.pending[at]
	if own.progress, own.due = p, true; rows != nil {
		own.rows.AppendRange(rows, 0, rows.Len())
	}
	if own.rows.Len() >= 2*g.target {
		j.pushGathered()
	}
}

// takeMore reads on after a piece of so many rows, until there is a full batch or the live sources keep the job waiting.
func (j *Job) takeMore(ctx context.Context, taken int) {
	if taken >= j.gatherer.target {
		return
	}
	patience := time.NewTimer(j.gatherer.took / patienceShare)
	defer patience.Stop()
	for taken < j.gatherer.target && ctx.Err() == nil && j.graph.Held() <= mostHeld {
		j.advanceTime()
		in, next := j.nextPiece(ctx, patience.C)
		if next == nil {
			return
		}
		// An empty piece counts too, so that a source that only reports itself cannot keep the turn.
		taken += max(next.rows.Batch.Len(), rowsPerQuery)
		in.take(next)
	}
}

func (j *Job) pushGathered() {
	g := &j.gatherer
	if !slices.ContainsFunc(g.pending, func(own *gathered) bool { return own.due }) {
		return
	}
	began := time.Now()
	for _, own := range g.pending {
		if own.due {
			j.push(own.scan, own.rows, own.progress)
			own.rows.Reset()
			own.due = false
		}
	}
	g.took = time.Since(began)
}

// rests reports whether an idle source's time should stand for this turn, since moving it through all the queries takes long.
func (g *gatherer) rests() bool {
	if g.target == 0 {
		return false
	} else if time.Since(g.moved) < min(restPerWork*g.took, longestRest) {
		return true
	}
	g.moved = time.Now()
	return false
}
