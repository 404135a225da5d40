package engine

import (
	"errors"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
)

const (
	// smallSnapshot is the size below which a snapshot costs less than keeping a journal.
	smallSnapshot = 256 << 10
	// A snapshot is taken once the graph has worked workPerSnapshot times as long as the last one took,
	// or sooner if that work, which a restart does again, is over longestReplay.
	workPerSnapshot = 20
	shortestReplay  = 200 * time.Millisecond
	longestReplay   = 3 * time.Second
)

// journal makes the cost of a checkpoint follow what has changed. The graph always gives the same
// for the same input, so its state is a snapshot and the pushes since then. A new snapshot is taken
// only when it costs little beside the work since the last.
//
// An entry is two batches: the numbers of the scan, its Until and its Horizon; and its rows.
type journal struct {
	snapshot checkpoint.File
	// writer is nil while no journal is kept.
	writer *checkpoint.Writer
	scribe *scribe
	// stale is set by any push since the snapshot, which took so long to make or to load.
	stale bool
	took  time.Duration
	// work is how long the pushes since the snapshot took, and recent those since the last checkpoint.
	work, recent time.Duration
}

// push is Job.push for a job that keeps its state.
func (k *keeper) push(scan *plan.Node, rows *column.Batch, p operator.Progress) {
	if k.changed = k.changed || rows != nil || !k.Lazy || p.Until == column.Forever; k.journal.writer != nil {
		k.journal.add(scan, operator.Numbers(int64(k.numbers[scan]), p.Until, p.Horizon), rows)
	}
	k.journal.push(k.job.graph, scan, rows, p)
}

func (j *journal) add(scan *plan.Node, head, rows *column.Batch) {
	if j.scribe == nil {
		j.scribe = newScribe(j.writer)
	}
	j.scribe.add(scan, head, rows)
}

func (j *journal) push(g *graph.Graph, scan *plan.Node, rows *column.Batch, p operator.Progress) {
	start := time.Now()
	g.Push(scan, rows, p)
	took := time.Since(start)
	j.stale, j.work, j.recent = true, j.work+took, j.recent+took
}

// allowedWork is how much work may lie between two snapshots.
func (j *journal) allowedWork() time.Duration {
	return min(max(workPerSnapshot*j.took, shortestReplay), max(longestReplay, 2*j.took))
}

// flush returns once all entries are in the file.
func (j *journal) flush() error {
	if j.scribe == nil {
		return nil
	}
	err := j.scribe.finish()
	j.scribe = nil
	return err
}

func (j *journal) file() checkpoint.File {
	if j.writer == nil {
		return checkpoint.File{}
	}
	return j.writer.File
}

// cut ends a checkpoint's entries, or takes a snapshot. It returns what makes either safe.
func (j *journal) cut(store *checkpoint.Store, g *graph.Graph, finished bool) (sync func() error, err error) {
	recent := j.recent
	j.recent = 0
	switch {
	case j.snapshot.Name == "":
	case j.writer == nil && !j.stale:
		return func() error { return nil }, nil
	case j.writer != nil && j.work < j.allowedWork() && !finished:
		return j.writer.Sync, j.flush()
	}
	start := time.Now()
	snapshot, err := store.Create("snapshot")
	if err != nil {
		return nil, err
	}
	if err = errors.Join(j.close(), snapshot.Append(g.Save())); err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	*j = journal{snapshot: snapshot.File, took: time.Since(start)}
	if snapshot.Size > smallSnapshot && recent < j.allowedWork() {
		j.writer, err = store.Create("journal")
	}
	return func() error { return errors.Join(snapshot.Sync(), snapshot.Close()) }, err
}

func (j *journal) close() error {
	if j.writer == nil {
		return nil
	}
	err := errors.Join(j.flush(), j.writer.Close())
	j.writer = nil
	return err
}

// replay pushes a journal's entries into the scans that have taken up those of its snapshot.
func (j *journal) replay(entries []byte, g *graph.Graph, scans map[int][]*plan.Node) (err error) {
	var coder column.Coder
	var head, rows column.Batch
	for len(entries) > 0 {
		if entries, err = coder.Decode(entries, &head); err == nil {
			entries, err = coder.Decode(entries, &rows)
		}
		if err != nil {
			return err
		}
		numbers, pushed := operator.NumbersOf(&head), &rows
		if rows.Len() == 0 {
			pushed = nil
		}
		for _, scan := range scans[int(numbers[0])] {
			j.push(g, scan, pushed, operator.Progress{Until: numbers[1], Horizon: numbers[2]})
		}
	}
	j.recent = 0
	return nil
}
