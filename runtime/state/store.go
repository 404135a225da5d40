package state

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// spareText is how much dead text a store may pin before it is worth copying the live text.
const spareText = 1 << 20

// Store keeps rows in numbered slots. Slot None holds a row that means nothing.
type Store struct {
	// Batch has one row for each slot, with the step and rank that it came with.
	column.Batch
	free, dropped []int32
	slots         []int32
	arena         column.Arena
	// written is the text copied since the last repack, and kept what that left.
	written, kept int
	// freed counts the slots given up since then.
	freed int
}

// NewStore makes a store. It keeps nothing of the columns whose type is NULL.
func NewStore(types []lang.Type) *Store {
	s := &Store{Batch: *column.NewBatch(types)}
	s.extend(1)
	return s
}

func (s *Store) extend(n int) {
	for i := range s.Columns {
		switch v := &s.Columns[i]; v.Layout() {
		case column.IntLayout:
			v.Ints = column.Extend(v.Ints, n)
		case column.FloatLayout:
			v.Floats = column.Extend(v.Floats, n)
		case column.TextLayout:
			v.Texts = column.Extend(v.Texts, n)
		}
	}
	s.Steps = column.Extend(s.Steps, n)
	s.Ranks = column.Extend(s.Ranks, n)
}

// Put copies every row of a batch and returns their slots, which are lent until the next Put.
// The caller drops each slot in the end. Slots dropped before this call may now be used again.
func (s *Store) Put(b *column.Batch) []int32 {
	s.freed, s.free, s.dropped = s.freed+len(s.dropped), append(s.free, s.dropped...), s.dropped[:0]
	if s.written > s.kept+spareText+len(s.Steps) && s.freed > len(s.Steps)/2 {
		s.repack()
	}
	reused := min(b.Len(), len(s.free))
	s.slots = append(s.slots[:0], s.free[len(s.free)-reused:]...)
	s.free = s.free[:len(s.free)-reused]
	for i := range b.Len() - reused {
		s.slots = append(s.slots, int32(len(s.Steps)+i))
	}
	s.extend(b.Len() - reused)
	scatter(s.Steps, b.Steps, s.slots)
	if len(b.Ranks) > 0 {
		scatter(s.Ranks, b.Ranks, s.slots)
	}
	for i := range s.Columns {
		s.putColumn(&s.Columns[i], &b.Columns[i])
	}
	return s.slots
}

func scatter[T column.Step | int64 | float64](dst, src []T, slots []int32) {
	for row, slot := range slots {
		dst[slot] = src[row]
	}
}

func (s *Store) putColumn(dst, src *column.Vector) {
	switch dst.Layout() {
	case column.NoLayout:
		return
	case column.IntLayout:
		scatter(dst.Ints, src.Ints, s.slots)
	case column.FloatLayout:
		scatter(dst.Floats, src.Floats, s.slots)
	case column.TextLayout:
		for row, slot := range s.slots {
			dst.Texts[slot] = s.arena.String(column.Bytes(src.Texts[row]))
			s.written += len(src.Texts[row])
		}
	}
	if len(src.Nulls) == 0 && len(dst.Nulls) == 0 {
		return
	}
	for row, slot := range s.slots {
		if src.IsNull(row) {
			dst.SetNull(int(slot))
		} else if int(slot) < len(dst.Nulls) {
			dst.Nulls[slot] = false
		}
	}
}

// repack moves the live text to new blocks, so that one old row does not pin a block of dead ones.
func (s *Store) repack() {
	s.written, s.kept, s.freed = 0, 0, 0
	for i := range s.Columns {
		texts := s.Columns[i].Texts
		if len(texts) == 0 {
			continue
		}
		for _, slot := range s.free {
			texts[slot] = ""
		}
		for slot, text := range texts {
			texts[slot] = s.arena.String(column.Bytes(text))
			s.kept += len(text)
		}
	}
}

// Drop gives up a slot. Its row can be read until the next Put.
func (s *Store) Drop(slot int32) { s.dropped = append(s.dropped, slot) }

// Copy returns the rows in some slots as a new batch.
func (s *Store) Copy(slots []int32) *column.Batch {
	copied := column.NewBatch(s.Types())
	copied.Gather(&s.Batch, slots)
	return copied
}
