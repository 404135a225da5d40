package aggregate

import (
	"math/bits"

	"github.com/weir-cql/weir/runtime/column"
)

// entry is a place in a set. It is empty if its note, which is for the set's user, is 0.
type entry[T comparable] struct {
	value      T
	hash, note uint32
}

// set is one group's values, in a table that is probed linearly. With a table for each group, a busy
// group stays in the processor's cache, and a group is saved or cleared without a look at the others.
type set[T comparable] struct {
	table []entry[T]
	size  int
}

func (s *set[T]) home(hash uint32) int { return int(uint64(hash) * uint64(len(s.table)) >> 32) }

// probe returns where a value is, or the empty place where it belongs.
func (s *set[T]) probe(value T, hash uint32) int {
	for at := s.home(hash); ; at = (at + 1) & (len(s.table) - 1) {
		if e := &s.table[at]; e.note == 0 || e.hash == hash && e.value == value {
			return at
		}
	}
}

// remove moves later entries back into the gap, where their probes would otherwise end.
func (s *set[T]) remove(gap int) {
	mask := len(s.table) - 1
	for at := (gap + 1) & mask; s.table[at].note != 0; at = (at + 1) & mask {
		if e := s.table[at]; (at-s.home(e.hash))&mask >= (at-gap)&mask {
			s.table[gap], gap = e, at
		}
	}
	s.table[gap], s.size = entry[T]{}, s.size-1
}

const (
	smallestTable = 2
	// Tables of up to 1<<largestSpare entries are cut from blocks and used again, since groups come and go by the million.
	largestSpare = 10
	tableBlock   = 1 << largestSpare
)

// tables gives sets their memory.
type tables[T comparable] struct {
	spare [largestSpare + 1][][]entry[T]
	block []entry[T]
	// cut counts the entries cut from blocks, which grow with it.
	cut int
}

func (t *tables[T]) take(size int) (table []entry[T]) {
	if size > tableBlock {
		return column.Extend(table, size)
	}
	if spare := &t.spare[bits.TrailingZeros(uint(size))]; len(*spare) > 0 {
		table, *spare = (*spare)[len(*spare)-1], (*spare)[:len(*spare)-1]
		return table
	}
	if size > len(t.block) {
		t.block = make([]entry[T], max(size, min(t.cut, 16*tableBlock)))
	}
	table, t.block, t.cut = t.block[:size:size], t.block[size:], t.cut+size
	return table
}

func (t *tables[T]) release(table []entry[T]) {
	if len(table) > 0 && len(table) <= tableBlock {
		clear(table)
		spare := &t.spare[bits.TrailingZeros(uint(len(table)))]
		*spare = append(*spare, table)
	}
}

// fit gives a set a table with room for one more value, and if it shrinks, not far more than that.
func (t *tables[T]) fit(s *set[T], shrinks bool) {
	switch size := len(s.table); {
	case 4*(s.size+1) > 3*size:
		t.resize(s, max(2*size, smallestTable))
	case size > tableBlock && s.size < size/16 && shrinks:
		t.resize(s, size/2)
	}
}

// reserve gives a set room for a number of values in all.
func (t *tables[T]) reserve(s *set[T], values int) {
	if 4*values > 3*len(s.table) {
		t.resize(s, 1<<bits.Len(uint(4*values/3)))
	}
}

func (t *tables[T]) resize(s *set[T], size int) {
	old := s.table
	s.table = t.take(size)
	for _, e := range old {
		if e.note != 0 {
			s.table[s.probe(e.value, e.hash)] = e
		}
	}
	t.release(old)
}
