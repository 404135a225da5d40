package engine

import (
	"sync"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
)

const (
	scribeBuffer = 1 << 20
	scribeQueue  = 32
)

// scribe encodes and writes a journal's entries on a goroutine of its own, so that the graph need not wait for that.
type scribe struct {
	entries chan entry
	spare   map[*plan.Node]*sync.Pool
	done    chan error
}

type entry struct {
	head, rows *column.Batch
	spare      *sync.Pool
}

func newScribe(file *checkpoint.Writer) *scribe {
	s := &scribe{entries: make(chan entry, scribeQueue), spare: map[*plan.Node]*sync.Pool{}, done: make(chan error)}
	go func() { s.done <- s.write(file) }()
	return s
}

// add copies an entry, whose rows may be nil.
func (s *scribe) add(scan *plan.Node, head, rows *column.Batch) {
	if s.spare[scan] == nil {
		s.spare[scan] = &sync.Pool{}
	}
	copied, _ := s.spare[scan].Get().(*column.Batch)
	if copied == nil {
		copied = column.NewBatch(scan.Types())
	}
	if copied.Reset(); rows != nil {
		copied.AppendRange(rows, 0, rows.Len())
	}
	s.entries <- entry{head, copied, s.spare[scan]}
}

func (s *scribe) write(file *checkpoint.Writer) (err error) {
	var coder column.Coder
	var buffer []byte
	flush := func() {
		if err == nil {
			err = file.Append(buffer)
		}
		buffer = buffer[:0]
	}
	for e := range s.entries {
		buffer = coder.Append(coder.Append(buffer, e.head), e.rows)
		if e.spare.Put(e.rows); len(buffer) >= scribeBuffer {
			flush()
		}
	}
	flush()
	return err
}

// finish waits until all is written, and returns the first error.
func (s *scribe) finish() error {
	close(s.entries)
	return <-s.done
}
