package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"unsafe"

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
	// block is where the first long key of each number goes. Later ones take its place, if they fit.
	block []byte
	// removed says that a key has gone since the last Guess.
	removed bool
	// ahead has guesses at the next rows' numbers.
	ahead [aheadRows]int32
	// warmed only keeps the compiler from dropping loads.
	warmed byte
}

// entry is small, so that the table of a million keys stays in the processor's cache.
type entry struct {
	// tag is the top of the key's hash, from which its place follows.
	tag uint32
	id  int32
}

func (w word) tag() uint32 { return uint32(w.hash() >> 32) }

// Len returns how many keys there are.
func (x *Index[V]) Len() int { return x.size }

// probe returns the place of a row's key, or the empty place where it belongs.
func (x *Index[V]) probe(keys *Keys, row int) *entry {
	w := keys.words[row]
	tag, mask := w.tag(), uint32(len(x.table)-1)
	for at := tag >> (x.shift & 31); ; at = (at + 1) & mask {
		e := &x.table[at]
		if e.id == None || e.tag == tag && x.words[e.id] == w && (!w.long() || bytes.Equal(x.long[e.id], keys.longKey(row))) {
			return e
		}
	}
}

// Find returns the number of a row's key, or None.
func (x *Index[V]) Find(keys *Keys, row int) int32 {
	if x.size == 0 {
		return None
	} else if id := x.foreseen(keys, row); id != None {
		return id
	}
	return x.probe(keys, row).id
}

// Add returns the number of a row's key, which it adds if it is new.
func (x *Index[V]) Add(keys *Keys, row int) int32 {
	if id := x.foreseen(keys, row); id != None {
		return id
	}
	return x.add(keys, row)
}

const (
	aheadRows = 32
	// fewKeys are found as quickly without looking ahead, and about cachedKeys stay in the processor's cache.
	fewKeys    = 1 << 6
	cachedKeys = 1 << 14
)

// foreseen returns the number of a row's key if looking ahead has found it. Callers mostly go from row to row.
func (x *Index[V]) foreseen(keys *Keys, row int) int32 {
	if x.size < fewKeys {
		return None
	} else if row%aheadRows == 0 {
		x.lookAhead(keys, row)
	}
	if id, w := x.ahead[uint(row)%aheadRows], keys.words[row]; int(id) < len(x.words) && x.words[id] == w && !w.long() {
		return id
	}
	return None
}

// lookAhead guesses the next rows' keys, and loads their values. These loads overlap, where the lookups' own would wait in turn.
func (x *Index[V]) lookAhead(keys *Keys, first int) {
	words := keys.words[first:min(first+aheadRows, len(keys.words))]
	x.guess(words, x.ahead[:len(words)])
	for i := 0; i < len(words) && x.size >= cachedKeys && unsafe.Sizeof(x.Values[0]) > 0; i++ {
		x.warmed += *(*byte)(unsafe.Pointer(&x.Values[x.ahead[i]]))
	}
}

func (x *Index[V]) add(keys *Keys, row int) int32 {
	if 2*x.size >= len(x.table) {
		x.resize(max(2*len(x.table), firstTableSize))
	}
	e := x.probe(keys, row)
	if e.id == None {
		*e = entry{keys.words[row].tag(), x.number(keys, row)}
	}
	return e.id
}

// AddAll is Add for the rows from first on, one for each of ids.
func (x *Index[V]) AddAll(keys *Keys, first int, ids []int32) {
	x.Guess(keys, first, ids)
	x.AddGuessed(keys, first, ids)
}

// Guess tries the two likeliest places of each row's key, in loops without branches, so that the processor can overlap the loads.
func (x *Index[V]) Guess(keys *Keys, first int, ids []int32) {
	if x.removed = false; x.size == 0 || len(ids) == 1 {
		clear(ids)
	} else {
		x.guess(keys.words[first:][:len(ids)], ids)
	}
}

// AddGuessed is AddAll for some of the ids of the last Guess. Keys may have come and gone since.
func (x *Index[V]) AddGuessed(keys *Keys, first int, ids []int32) {
	for i, id := range ids {
		w := keys.words[first+i]
		if id == None || x.removed && (int(id) >= len(x.words) || x.words[id] != w) || w.long() && !bytes.Equal(x.long[id], keys.longKey(first+i)) {
			ids[i] = x.add(keys, first+i)
		}
	}
}

// guess finds most of the keys that have some words. For a long key, that is not yet a proof.
func (x *Index[V]) guess(words []word, ids []int32) {
	table, shift, mask := x.table, x.shift&31, uint32(len(x.table)-1)
	for i, w := range words {
		tag := w.tag()
		home, id := table[tag>>shift], table[(tag>>shift+1)&mask].id
		if home.tag == tag {
			id = home.id
		}
		ids[i] = id
	}
	for i, w := range words {
		id := ids[i]
		if found := x.words[id]; (found.low^w.low)|(found.high^w.high) != 0 {
			id = None
		}
		ids[i] = id
	}
}

func (x *Index[V]) number(keys *Keys, row int) int32 {
	x.size++
	id := int32(max(len(x.words), 1))
	if last := len(x.free) - 1; last >= 0 {
		id, x.free = x.free[last], x.free[:last]
	}
	if int(id) >= len(x.words) {
		x.words, x.Values = Reach(x.words, id), Reach(x.Values, id)
	}
	x.words[id] = keys.words[row]
	if x.words[id].long() {
		x.keepLong(id, keys.longKey(row))
	}
	return id
}

const longBlock = 16 << 10

func (x *Index[V]) keepLong(id int32, key []byte) {
	x.long = Reach(x.long, id)
	if size := len(key) | 7 + 1; x.long[id] == nil && size <= longBlock/16 {
		if size > len(x.block) {
			x.block = make([]byte, min(size*int(id), longBlock))
		}
		x.long[id], x.block = x.block[:0:size], x.block[size:]
	}
	x.long[id] = append(x.long[id][:0], key...)
}

// Reach lengthens a slice with zeros until it has an index.
func Reach[T any](s []T, index int32) []T {
	var zero T
	for s = column.Grow(s, int(index)+1-len(s)); int(index) >= len(s); {
		s = append(s, zero)
	}
	return s
}

// Reserve makes room for a number of keys in all, and for some to come.
func (x *Index[V]) Reserve(keys int) {
	if size := 1 << bits.Len(uint(2*keys)); size > max(len(x.table), firstTableSize) {
		x.resize(size)
		x.words, x.Values = column.Grow(x.words, size/2+1), column.Grow(x.Values, size/2+1)
	}
}

func (x *Index[V]) resize(size int) {
	old := x.table
	x.table, x.shift = column.Extend([]entry(nil), size), uint(32-bits.TrailingZeros(uint(size)))
	mask := uint32(size - 1)
	for _, e := range old {
		if e.id == None {
			continue
		}
		at := e.tag >> x.shift
		for x.table[at].id != None {
			at = (at + 1) & mask
		}
		x.table[at] = e
	}
}

// Remove forgets a key and its value.
func (x *Index[V]) Remove(id int32) {
	mask := uint32(len(x.table) - 1)
	hole := x.words[id].tag() >> x.shift
	for x.table[hole].id != id {
		hole = (hole + 1) & mask
	}
	// Later entries move back into the hole, so that no probe stops short of them.
	for at := (hole + 1) & mask; x.table[at].id != None; at = (at + 1) & mask {
		if home := x.table[at].tag >> x.shift; (at-home)&mask >= (at-hole)&mask {
			x.table[hole], hole = x.table[at], at
		}
	}
	var zero V
	x.table[hole], x.Values[id], x.words[id], x.removed = entry{}, zero, noWord, true
	x.free = append(x.free, id)
	x.size--
}

// Clear forgets all keys, in time that follows their number.
func (x *Index[V]) Clear() {
	if len(x.table) > 64*max(x.size, firstTableSize) {
		x.table = nil
	}
	clear(x.table)
	x.removed = true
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
	if w := x.words[id]; len(types) == 1 && byte(w.low) == 1 && into[0].Layout() == column.IntLayout {
		into[0].Ints = append(into[0].Ints, int64(w.low>>8|w.high<<56))
		return
	}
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
