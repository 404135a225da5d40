package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir-cql/weir/runtime/contract"
)

const (
	segmentPrefix = "blocks-"
	// A segment takes no more blocks once it has segmentSize, or has smallSegment and none of it is in use.
	segmentSize  = 8 << 20
	smallSegment = 256 << 10
	// Small blocks are indexed and read together, up to runSize.
	runSize = 64 << 10
)

// segment is a file of one log's blocks. It only grows, and is removed once none of them is needed.
type segment struct {
	number uint64
	// used counts the bytes that are staged or that somebody waits for.
	size, used int64
	// data stands for the file of a store in memory.
	data []byte
	// named says that the file's name is safe. Store.syncing guards it.
	named bool
}

type segments struct {
	lastSegment uint64
	unsynced    map[*segment]bool
	// unused segments are removed once the ledger no longer names them.
	unused                  []*segment
	memoryUsed, memoryLimit int64
	frame                   []byte
}

// run is neighbouring blocks of a segment.
type run struct {
	Segment      uint64
	Offset, Size int64
	Count        int
	segment      *segment
}

// absorb adds the next run, if that follows this one and both are small.
func (r *run) absorb(next run) bool {
	if r.Segment != next.Segment || r.Offset+r.Size != next.Offset || r.Size+next.Size > runSize {
		return false
	}
	r.Size, r.Count = r.Size+next.Size, r.Count+next.Count
	return true
}

func (s *Store) pathOf(segment uint64) string {
	return filepath.Join(s.folder, fmt.Sprint(segmentPrefix, segment))
}

// Room returns the error with which a block of a size would be refused.
func (s *Store) Room(size int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.room(size)
}

func (s *Store) room(size int) error {
	if s.fault == nil && !s.OnDisk() && s.memoryUsed+int64(frameHead+size) > s.memoryLimit {
		return ErrFull
	}
	return s.fault
}

func (s *Store) writeBlock(log *Log, block []byte, count int) (run, error) {
	size := int64(frameHead + len(block))
	if s.fault != nil {
		return run{}, s.fault
	}
	flag := os.O_RDWR
	if log.active == nil {
		s.lastSegment++
		log.active, flag = &segment{number: s.lastSegment}, os.O_RDWR|os.O_CREATE|os.O_TRUNC
	}
	g := log.active
	if s.OnDisk() {
		s.frame, s.unsynced[g] = appendFrame(s.frame[:0], block, count), true
		if err := withFile(s.disk, s.pathOf(g.number), flag, func(file contract.File) error {
			_, err := file.WriteAt(s.frame, g.size)
			return err
		}); err != nil {
			return run{}, s.fail(err)
		}
	} else {
		if needed := g.size + size; needed > int64(cap(g.data)) && needed > runSize/8 {
			// A busy log's segment grows once more, to the size at which it ends.
			g.data = slices.Grow(g.data, int(size*(max(runSize-g.size-1, 0)/size+1)))
		}
		g.data = appendFrame(g.data, block, count)
		s.memoryUsed += size
	}
	written := run{Segment: g.number, Offset: g.size, Size: size, Count: count, segment: g}
	g.size, g.used = g.size+size, g.used+size
	if g.size >= segmentSize || !s.OnDisk() && g.size >= runSize {
		s.seal(log)
	}
	return written, nil
}

func (s *Store) readRun(r run) ([]byte, error) {
	if !s.OnDisk() {
		return r.segment.data[r.Offset : r.Offset+r.Size], nil
	}
	data := make([]byte, r.Size)
	return data, withFile(s.disk, s.pathOf(r.Segment), os.O_RDONLY, func(file contract.File) error {
		if _, err := file.ReadAt(data, r.Offset); err != nil {
			return fmt.Errorf("%s: %w", s.pathOf(r.Segment), err)
		}
		return nil
	})
}

// seal ends the segment that a log is writing.
func (s *Store) seal(log *Log) {
	if g := log.active; g != nil {
		log.active = nil
		s.discardIfUnused(g)
	}
}

func (s *Store) release(log *Log, r run) {
	g := r.segment
	if g.used -= r.Size; g != log.active {
		s.discardIfUnused(g)
	} else if g.used == 0 && g.size >= smallSegment {
		s.seal(log)
	}
}

func (s *Store) discardIfUnused(g *segment) {
	if g.used > 0 {
		return
	}
	if delete(s.unsynced, g); s.OnDisk() {
		s.unused = append(s.unused, g)
	} else {
		s.memoryUsed -= g.size
	}
}

func (s *Store) syncSegments(unsynced []*segment) error {
	named := true
	for _, g := range unsynced {
		if err := withFile(s.disk, s.pathOf(g.number), os.O_RDWR, contract.File.Sync); err != nil {
			return err
		}
		named, g.named = named && g.named, true
	}
	if named {
		return nil
	}
	return s.disk.SyncFolder(s.folder)
}
