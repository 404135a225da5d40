package cluster

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	endless = math.MaxInt64
	// pieceSize keeps a record under the size that brokers take by default, and flushSize bounds the records in memory.
	pieceSize, flushSize = 512 << 10, 16 << 20
	// A log is written afresh, and its older records deleted, once it has twice its files' size and leastGrowth more.
	leastGrowth = 1 << 20
)

// filePiece starts a record of a task's log, and the rest of that is bytes of a file. Applied in order, the records give the files of its last checkpoint.
type filePiece struct {
	Name   string `cbor:"name"`
	Offset int64  `cbor:"offset"`
	// Fresh is set on the first record of a checkpoint that needs no earlier one.
	Fresh bool `cbor:"fresh,omitempty"`
	// Keep is set on a checkpoint's last record, and lists all its files.
	Keep []string `cbor:"keep,omitempty"`
}

// mirror is a task's checkpoint files in memory, as far as its log has been read.
type mirror struct {
	*memoryDisk
	hub contract.Hub
	id  taskID
	// reached is the next offset to read, and grown counts the bytes since the log was last written afresh.
	reached, grown int64
}

func newMirror(hub contract.Hub, id taskID) *mirror {
	return &mirror{memoryDisk: newMemoryDisk(), hub: hub, id: id}
}

// read applies the log's records up to an offset.
func (m *mirror) read(ctx context.Context, end int64) error {
	return readLog(ctx, m.hub, stateLog(m.id.Stage), m.id.Index, &m.reached, end, func(record contract.LogRecord) error {
		var piece filePiece
		data, err := cbor.UnmarshalFirst(record.Value, &piece)
		if err != nil {
			return fmt.Errorf("the checkpoint of task %s is damaged at offset %d: %w", m.id, record.Offset, err)
		}
		if m.apply(piece, data); piece.Fresh {
			m.grown = 0
		}
		m.grown += int64(len(record.Value))
		return nil
	})
}

// readLog hands over a partition's records from the offset in reached, which it moves on, up to another.
func readLog(ctx context.Context, hub contract.Hub, log string, partition int, reached *int64, end int64, take func(contract.LogRecord) error) error {
	if *reached >= end {
		return nil
	}
	reader, err := hub.Follow(ctx, log, partition, *reached)
	if err != nil {
		return err
	}
	defer reader.Close()
	for *reached < end {
		records, next, err := reader.Next(ctx)
		for i := 0; err == nil && i < len(records); i++ {
			err = take(records[i])
		}
		if err != nil {
			return err
		}
		*reached = next
	}
	return nil
}

// shelf is a mirror whose task this instance owns.
type shelf struct {
	*mirror
	// committing outlasts the task's context, for the last checkpoint.
	committing context.Context
	task       *task
	writer     contract.LogWriter
	// published has how much of each file is in the log.
	published map[string]int64
	// shares names the files that are published beside those of a checkpoint.
	shares []string
}

// replace starts a file afresh.
func (s *shelf) replace(name string, c content) {
	s.put(name, c)
	delete(s.published, name)
}

// takeOver reads the rest of the log, which no other owner can add to any more.
func (m *mirror) takeOver(ctx, committing context.Context, t *task) (*shelf, error) {
	first, end, err := m.hub.Span(ctx, stateLog(m.id.Stage), m.id.Index)
	if err != nil {
		return nil, err
	}
	if m.reached < first || m.reached > end {
		m.memoryDisk, m.reached = newMemoryDisk(), first
	}
	if err := m.read(ctx, end); err != nil {
		return nil, err
	}
	s := &shelf{mirror: m, committing: committing, task: t, published: m.sizes()}
	s.writer, err = t.hub.Writer(ctx, stateLog(m.id.Stage))
	return s, err
}

// Publish implements checkpoint.Shelf.
func (s *shelf) Publish(files []checkpoint.File) (err error) {
	ctx, log := s.committing, stateLog(s.id.Stage)
	if files == nil {
		return s.task.commit(ctx)
	}
	files = slices.DeleteFunc(files, func(f checkpoint.File) bool { return f.Name == "" })
	sizes := s.sizes()
	for _, name := range s.shares {
		files = slices.Insert(files, 0, checkpoint.File{Name: name, Size: sizes[name]})
	}
	var names []string
	var size, start int64
	for _, f := range files {
		names, size = append(names, f.Name), size+f.Size
	}
	afresh := s.grown > 2*size+leastGrowth
	if afresh {
		if _, start, err = s.hub.Span(ctx, log, s.id.Index); err != nil {
			return err
		}
		s.published, s.grown = map[string]int64{}, 0
	}
	// The last file is the one that names the others, and is always new.
	last := len(files) - 1
	delete(s.published, files[last].Name)
	published := map[string]int64{}
	for i, f := range files {
		keep := names
		if i < last {
			keep = nil
		}
		if err := s.send(f, keep); err != nil {
			return err
		}
		published[f.Name] = s.published[f.Name]
	}
	s.published = published
	if err := s.writer.Seal()(ctx); err != nil {
		return err
	}
	if err := s.task.commit(ctx); err != nil || !afresh {
		return err
	}
	// Records that stay are harmless, and go next time.
	_ = s.hub.Trim(ctx, log, s.id.Index, start)
	return nil
}

// send adds to the transaction what the log lacks of a file.
func (s *shelf) send(f checkpoint.File, keep []string) error {
	file := s.content(f.Name)
	for offset, known := s.published[f.Name]; offset < f.Size || !known; known = true {
		piece := filePiece{Name: f.Name, Offset: offset, Fresh: s.grown == 0}
		if offset = min(offset+pieceSize, f.Size); offset == f.Size {
			piece.Keep = keep
		}
		record, err := cbor.Marshal(piece)
		if err == nil {
			record = file.appendTo(slices.Grow(record, int(offset-piece.Offset)), piece.Offset, offset)
			err = s.writer.Append(s.committing, s.id.Index, record)
		}
		if err == nil && offset%flushSize < pieceSize && offset > pieceSize {
			err = s.writer.Seal()(s.committing)
		}
		if err != nil {
			return err
		}
		s.published[f.Name], s.grown = offset, s.grown+int64(len(record))
	}
	return nil
}
