package order

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// spoolMemory is how many bytes a spool keeps in memory before it starts a file.
const spoolMemory = 16 << 20

// Spool keeps batches, compactly, in memory and then in a temporary file. Any goroutine may use it.
// The zero Spool is ready.
type Spool struct {
	mutex    sync.Mutex
	inMemory int
	file     contract.File
	size     int64
	// temporary is the path of a file that the spool made itself.
	temporary string
}

// UseFile makes an empty spool keep all its batches in a file, after those in its first size bytes.
func (s *Spool) UseFile(file contract.File, size int64) {
	s.file, s.size, s.inMemory = file, size, spoolMemory
}

// Size returns how much of the file is used.
func (s *Spool) Size() int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.size
}

// Block is a batch in a spool.
type Block struct {
	First, Last column.Step
	data        []byte
	// Offset, Size and Sum are the place and the CRC-32 of a block in the file.
	Offset int64
	Size   int
	Sum    uint32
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
	block := Block{First: b.Steps[0], Last: b.Steps[b.Len()-1], Size: len(work.bytes)}
	file, err := s.reserve(&block)
	if err == nil && file == nil {
		block.data = append(block.data, work.bytes...)
	} else if err == nil {
		block.Sum = crc32.ChecksumIEEE(work.bytes)
		_, err = file.WriteAt(work.bytes, block.Offset)
	}
	if err != nil {
		return block, fmt.Errorf("cannot keep rows in a file (a temporary one is under TMPDIR): %w", err)
	}
	return block, nil
}

// reserve finds a block's place, and returns the file if that is where.
func (s *Spool) reserve(block *Block) (contract.File, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.inMemory+block.Size <= spoolMemory {
		s.inMemory += block.Size
		return nil, nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "weir-rows-")
		if err != nil {
			return nil, err
		}
		// Where an open file can be removed, it is then gone however the process ends.
		_ = os.Remove(file.Name())
		s.file, s.temporary = file, file.Name()
	}
	block.Offset = s.size
	s.size += int64(block.Size)
	return s.file, nil
}

// Get reads a block into a batch.
func (s *Spool) Get(block Block, into *column.Batch) error {
	work := scratches.Get().(*scratch)
	defer scratches.Put(work)
	data := block.data
	if data == nil {
		if cap(work.bytes) < block.Size {
			work.bytes = make([]byte, block.Size)
		}
		data = work.bytes[:block.Size]
		if _, err := s.file.ReadAt(data, block.Offset); err != nil {
			return fmt.Errorf("cannot read rows back from their file: %w", err)
		}
		if crc32.ChecksumIEEE(data) != block.Sum {
			return column.ErrDamaged
		}
	}
	_, err := work.coder.Decode(data, into)
	return err
}

// Close removes the file, if the spool made it.
func (s *Spool) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.temporary == "" {
		return nil
	}
	err := s.file.Close()
	if removal := os.Remove(s.temporary); !errors.Is(removal, os.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	return err
}
