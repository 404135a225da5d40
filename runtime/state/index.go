package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// None is the number of no key and of no row, so the zero value of a link points nowhere.
const None int32 = 0

const firstTableSize = 16

// Index numbers keys from 1, and reuses the number of a removed key. Each key has a V, which
// starts as zero. The zero Index is ready.
type Index[V any] struct {
	// table is probed linearly, and is never more than half full.
	table []entry
	shift uint
	words []word
	long  [][]byte
	// Values is indexed by a key's number.
	Values []V
	free   []int32
	size   int
	arena  column.Arena
	// prefetched only keeps the compiler from dropping the loads.
	prefetched int32
}

type entry struct {
	word word
	id   int32
}

// Len returns how many keys there are.
func (x *Index[V]) Len() int { return x.size }

// probe returns the place of a row's key, or the empty place where it belongs.
func (x *Index[V]) probe(keys *Keys, row int) *entry {
	w := keys.words[row]
	mask := uint64(len(x.table) - 1)
	for at := w.hash() >> (x.shift & 63); ; at = (at + 1) & mask {
		e := &x.table[at]
		if e.id == None || e.word == w && (!w.long() || bytes.Equal(x.long[e.id], keys.longKey(row))) {
			return e
		}
	}
}

// cachedEntries is about how large a table can be and still stay in the processor's cache.
const cachedEntries = 1 << 14

// Prefetch loads the places of some keys into the cache. These loads overlap, where those of Find and Add would wait in turn.
func (x *Index[V]) Prefetch(keys *Keys) {
	if len(x.table) <= cachedEntries {
		return
	}
	var seen int32
	for _, w := range keys.words {
		seen += x.table[w.hash()>>(x.shift&63)].id
	}
	x.prefetched = seen
}

// Find returns the number of a row's key, or None.
func (x *Index[V]) Find(keys *Keys, row int) int32 {
	if x.size == 0 {
		return None
	}
	return x.probe(keys, row).id
}

// Add returns the number of a row's key, which it adds if it is new.
func (x *Index[V]) Add(keys *Keys, row int) int32 {
	if 2*x.size >= len(x.table) {
		x.resize(max(2*len(x.table), firstTableSize))
	}
	e := x.probe(keys, row)
	if e.id == None {
		*e = entry{keys.words[row], x.number(keys, row)}
	}
	return e.id
}

func (x *Index[V]) number(keys *Keys, row int) int32 {
	x.size++
	id := int32(max(len(x.words), 1))
	if last := len(x.free) - 1; last >= 0 {
		id, x.free = x.free[last], x.free[:last]
	}
	x.words, x.Values = Reach(x.words, id), Reach(x.Values, id)
	x.words[id] = keys.words[row]
	if x.words[id].long() {
		x.long = Reach(x.long, id)
		x.long[id] = append(x.long[id][:0], keys.longKey(row)...)
	}
	return id
}

// Reach lengthens a slice with zeros until it has an index.
func Reach[T any](s []T, index int32) []T {
	var zero T
	for int(index) >= len(s) {
		s = append(s, zero)
	}
	return s
}

// Reserve makes room for a number of keys in all.
func (x *Index[V]) Reserve(keys int) {
	if size := 1 << bits.Len(uint(2*keys)); size > max(len(x.table), firstTableSize) {
		x.resize(size)
		x.words, x.Values = slices.Grow(x.words, keys+1), slices.Grow(x.Values, keys+1)
	}
}

func (x *Index[V]) resize(size int) {
	old := x.table
	x.table = make([]entry, size)
	x.shift = uint(64 - bits.TrailingZeros(uint(len(x.table))))
	mask := uint64(len(x.table) - 1)
	for _, e := range old {
		if e.id == None {
			continue
		}
		at := e.word.hash() >> x.shift
		for x.table[at].id != None {
			at = (at + 1) & mask
		}
		x.table[at] = e
	}
}

// Remove forgets a key and its value.
func (x *Index[V]) Remove(id int32) {
	mask := uint64(len(x.table) - 1)
	hole := x.words[id].hash() >> x.shift
	for x.table[hole].id != id {
		hole = (hole + 1) & mask
	}
	// Later entries move back into the hole, so that no probe stops short of them.
	for at := (hole + 1) & mask; x.table[at].id != None; at = (at + 1) & mask {
		if home := x.table[at].word.hash() >> x.shift; (at-home)&mask >= (at-hole)&mask {
			x.table[hole], hole = x.table[at], at
		}
	}
	var zero V
	x.table[hole], x.Values[id] = entry{}, zero
	x.free = append(x.free, id)
	x.size--
}

// Clear forgets all keys, in time that follows their number.
func (x *Index[V]) Clear() {
	if len(x.table) > 64*max(x.size, firstTableSize) {
		x.table = nil
	}
	clear(x.table)
	x.words, x.Values, x.free, x.size = x.words[:0], x.Values[:0], x.free[:0], 0
}

// All yields the keys' numbers, in an order that must not reach any output.
func (x *Index[V]) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if len(x.free) == 0 {
			for id := int32(1); int(id) <= x.size && yield(id); id++ {
			}
			return
		}
		for _, e := range x.table {
			if e.id != None && !yield(e.id) {
				return
			}
		}
	}
}

// Decode adds a key's values, which have the given types, to the first vectors of a list.
func (x *Index[V]) Decode(id int32, types []lang.Type, into []column.Vector) {
	var short [16]byte
	key := short[:]
	if w := x.words[id]; w.long() {
		key = x.long[id]
	} else {
		binary.LittleEndian.PutUint64(short[:], w.low)
		binary.LittleEndian.PutUint64(short[8:], w.high)
	}
	for i, t := range types {
		key = decodeValue(key, column.LayoutOf(t), &into[i], &x.arena)
	}
}
