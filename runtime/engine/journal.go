package engine

import (
	"errors"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
)

const (
	// smallSnapshot is the size below which a snapshot costs less than keeping a journal.
	smallSnapshot = 256 << 10
	// journalRowBytes is what a journal's row counts as at least: replaying it costs about as much as loading so many bytes.
	journalRowBytes = 24
	// journalShare is how many times its snapshot's size a journal may reach. It trades the cost of snapshots against that of a restart.
	journalShare  = 2
	journalBuffer = 1 << 20
)

// journal makes the cost of a checkpoint follow what has changed. The graph always gives the same
// for the same input, so its state is a snapshot and the pushes since then. A new snapshot is taken
// only when that is about as cheap as the journal has been.
//
// An entry is two batches: the numbers of the scan, its Until and its Horizon; and its rows.
type journal struct {
	snapshot checkpoint.File
	// writer is nil while no journal is kept.
	writer *checkpoint.Writer
	buffer []byte
	coder  column.Coder
	// weight measures the input since the snapshot, and recent that since the last checkpoint.
	weight, recent int64
}

func (k *keeper) record(scan *plan.Node, rows *column.Batch, p operator.Progress) {
	k.changed = true
	if rows == nil {
		rows = &column.Batch{}
	}
	if err := k.journal.add(operator.Numbers(int64(k.numbers[scan]), p.Until, p.Horizon), rows); err != nil {
		k.job.abort(err)
	}
}

func (j *journal) add(head, rows *column.Batch) error {
	before := len(j.buffer)
	if j.writer != nil {
		j.buffer = j.coder.Append(j.coder.Append(j.buffer, head), rows)
	}
	j.weigh(len(j.buffer)-before, rows)
	if len(j.buffer) < journalBuffer {
		return nil
	}
	return j.flush()
}

func (j *journal) weigh(bytes int, rows *column.Batch) {
	weight := int64(max(bytes, journalRowBytes*max(rows.Len(), 1)))
	j.weight, j.recent = j.weight+weight, j.recent+weight
}

func (j *journal) flush() error {
	entries := j.buffer
	j.buffer = j.buffer[:0]
	return j.writer.Append(entries)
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
	case j.writer == nil && j.weight == 0:
		return func() error { return nil }, nil
	case j.writer != nil && j.weight < journalShare*j.snapshot.Size && !finished:
		return j.writer.Sync, j.flush()
	}
	snapshot, err := store.Create("snapshot")
	if err != nil {
		return nil, err
	}
	if err = errors.Join(j.close(), snapshot.Append(g.Save())); err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	j.snapshot, j.weight, j.buffer = snapshot.File, 0, j.buffer[:0]
	if snapshot.Size > smallSnapshot && recent < journalShare*snapshot.Size {
		j.writer, err = store.Create("journal")
	}
	return func() error { return errors.Join(snapshot.Sync(), snapshot.Close()) }, err
}

func (j *journal) close() error {
	if j.writer == nil {
		return nil
	}
	writer := j.writer
	j.writer = nil
	return writer.Close()
}

// replay pushes a journal's entries into the scans that have taken up those of its snapshot.
func (j *journal) replay(entries []byte, g *graph.Graph, scans map[int][]*plan.Node) (err error) {
	var head, rows column.Batch
	for len(entries) > 0 {
		size := len(entries)
		if entries, err = j.coder.Decode(entries, &head); err == nil {
			entries, err = j.coder.Decode(entries, &rows)
		}
		if err != nil {
			return err
		}
		j.weigh(size-len(entries), &rows)
		numbers, pushed := operator.NumbersOf(&head), &rows
		if rows.Len() == 0 {
			pushed = nil
		}
		for _, scan := range scans[int(numbers[0])] {
			g.Push(scan, pushed, operator.Progress{Until: numbers[1], Horizon: numbers[2]})
		}
	}
	j.recent = 0
	return nil
}
