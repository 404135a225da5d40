package order

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/weir-cql/weir/runtime/column"
)

// spoolMemory is how many bytes a spool keeps in memory before it starts a file.
const spoolMemory = 16 << 20

// Spool keeps batches, compactly, in memory and then in a temporary file. Any goroutine may use it.
// The zero Spool is ready.
type Spool struct {
	mutex    sync.Mutex
	inMemory int
	file     *os.File
	size     int64
}

// Block is a batch in a spool.
type Block struct {
	First, Last column.Step
	data        []byte
	offset      int64
	size        int
}

type scratch struct {
	coder column.Coder
	bytes []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Put keeps a batch that has rows.
func (s *Spool) Put(b *column.Batch) (Block, error) {
	work := scratches.Get().(*scratch)
	defer scratches.Put(work)
	work.bytes = work.coder.Append(work.bytes[:0], b)
	block := Block{First: b.Steps[0], Last: b.Steps[b.Len()-1], size: len(work.bytes)}
	file, err := s.reserve(&block)
	if err == nil && file == nil {
		block.data = append(block.data, work.bytes...)
	} else if err == nil {
		_, err = file.WriteAt(work.bytes, block.offset)
	}
	if err != nil {
		return block, fmt.Errorf("cannot keep rows in a temporary file (TMPDIR says where): %w", err)
	}
	return block, nil
}

// reserve finds a block's place, and returns the file if that is where.
func (s *Spool) reserve(block *Block) (*os.File, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.inMemory+block.size <= spoolMemory {
		s.inMemory += block.size
		return nil, nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "weir-rows-")
		if err != nil {
			return nil, err
		}
		// Where an open file can be removed, it is then gone however the process ends.
		_ = os.Remove(file.Name())
		s.file = file
	}
	block.offset = s.size
	s.size += int64(block.size)
	return s.file, nil
}

// Get reads a block into a batch.
func (s *Spool) Get(block Block, into *column.Batch) error {
	work := scratches.Get().(*scratch)
	defer scratches.Put(work)
	data := block.data
	if data == nil {
		if cap(work.bytes) < block.size {
			work.bytes = make([]byte, block.size)
		}
		data = work.bytes[:block.size]
		if _, err := s.file.ReadAt(data, block.offset); err != nil {
			return fmt.Errorf("cannot read rows back from a temporary file: %w", err)
		}
	}
	_, err := work.coder.Decode(data, into)
	return err
}

// Close removes the file.
func (s *Spool) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if removal := os.Remove(s.file.Name()); !errors.Is(removal, os.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	return err
}
