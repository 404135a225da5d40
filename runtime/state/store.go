package state

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// spareText is how much dead text a store may pin before it is worth copying the live text.
const spareText = 1 << 20

// Store keeps rows in numbered slots. Slot None holds a row that means nothing.
type Store struct {
	// Batch has one row for each slot, and unless the store is undated the step and rank that it came with.
	column.Batch
	size          int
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
	s := NewUndatedStore(types)
	s.Steps, s.Ranks = make([]column.Step, s.size), make([]int64, s.size)
	return s
}

// NewUndatedStore makes a store that keeps neither steps nor ranks, which are most of a narrow row. Only its Columns may be read.
func NewUndatedStore(types []lang.Type) *Store {
	s := &Store{Batch: *column.NewBatch(types)}
	s.extend(1)
	return s
}

func (s *Store) dated() bool { return s.Steps != nil }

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
	if s.size += n; s.dated() {
		s.Steps, s.Ranks = column.Extend(s.Steps, n), column.Extend(s.Ranks, n)
	}
}

// Put keeps every row of a batch and returns their slots, which are lent until the next Put.
// The caller drops each slot in the end. Slots dropped before this call may now be used again.
func (s *Store) Put(b *column.Batch) []int32 {
	s.ownTexts()
	s.freed, s.free, s.dropped = s.freed+len(s.dropped), append(s.free, s.dropped...), s.dropped[:0]
	if s.written > s.kept+spareText+s.size && s.freed > s.size/2 {
		s.repack()
	}
	reused := min(b.Len(), len(s.free))
	s.slots = append(s.slots[:0], s.free[len(s.free)-reused:]...)
	s.free = s.free[:len(s.free)-reused]
	for i := range b.Len() - reused {
		s.slots = append(s.slots, int32(s.size+i))
	}
	s.extend(b.Len() - reused)
	if s.dated() {
		scatter(s.Steps, b.Steps, s.slots)
	}
	if s.dated() && len(b.Ranks) > 0 {
		scatter(s.Ranks, b.Ranks, s.slots)
	}
	for i := range s.Columns {
		s.putColumn(&s.Columns[i], &b.Columns[i])
	}
	return s.slots
}

func scatter[T column.Step | int64 | float64 | string](dst, src []T, slots []int32) {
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
		scatter(dst.Texts, src.Texts, s.slots)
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

// ownTexts copies the text of the last Put's rows out of its batch's blocks. That waits until now, as many rows are dropped at once.
func (s *Store) ownTexts() {
	for i := range s.Columns {
		texts := s.Columns[i].Texts
		if len(texts) == 0 {
			continue
		}
		for _, slot := range s.dropped {
			texts[slot] = ""
		}
		for _, slot := range s.slots {
			texts[slot] = s.arena.String(column.Bytes(texts[slot]))
			s.written += len(texts[slot])
		}
	}
}

// repack moves the live text to new blocks, so that one old row does not pin a block of dead ones.
func (s *Store) repack() {
	s.written, s.kept, s.freed = 0, 0, 0
	for i := range s.Columns {
		texts := s.Columns[i].Texts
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
	if s.dated() {
		copied.Gather(&s.Batch, slots)
		return copied
	}
	copied.Steps = make([]column.Step, len(slots))
	for i := range s.Columns {
		copied.Columns[i].Gather(&s.Columns[i], slots)
	}
	return copied
}
