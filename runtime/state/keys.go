// Package state has the containers that operators keep rows in. They are flat slices addressed by
// small numbers, so a row costs no allocation.
package state

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// KeyGroups is how many groups all keys fall into. State moves between workers by whole groups.
const KeyGroups = 128

// word stands for an encoded key. It holds a short key itself, with its length in the last byte,
// and of a long key a hash.
type word struct{ low, high uint64 }

const (
	shortKey    = 15
	lengthShift = 56
	longMark    = 0xff << lengthShift
)

// noWord is too long for a short key, and has no mark of a long one.
var noWord = word{high: (shortKey + 1) << lengthShift}

func (w word) long() bool { return w.high >= longMark }

func (w word) hash() uint64 {
	high, low := bits.Mul64(w.low^0x9e3779b97f4a7c15, w.high^0xd6e8feb86659fd93)
	return (high ^ low) * 0xbf58476d1ce4e5b9
}

// Keys holds the key of each row of a batch.
//
// A key is its values one after another: a 0 byte for NULL, a 1 byte and 8 bytes for a number, and
// for text its length plus one and its bytes. So two keys are equal only if their values are. Beside
// other values, an integer that is not negative leaves out n high zero bytes, and starts with n + 1.
type Keys struct {
	columns []int
	words   []word
	// encoded has the long keys; row i's is encoded[ends[i-1]:ends[i]].
	encoded []byte
	ends    []int64
}

// NewKeys makes Keys of the listed columns.
func NewKeys(columns []int) *Keys { return &Keys{columns: columns} }

// Live lists the columns that hold values, which together tell rows apart.
func Live(types []lang.Type) []int {
	var live []int
	for i, t := range types {
		if t.Kind != lang.Null {
			live = append(live, i)
		}
	}
	return live
}

// Read takes the keys of a batch in place of those before.
func (k *Keys) Read(b *column.Batch) {
	if cap(k.words) < b.Len() {
		k.words = column.Grow(k.words[:0], b.Len())
	}
	k.words = k.words[:b.Len()]
	if len(k.columns) == 0 {
		return
	}
	first := &b.Columns[k.columns[0]]
	plain := len(k.columns) == 1 && len(first.Nulls) == 0
	if plain && first.Layout() == column.IntLayout {
		for row, n := range first.Ints[:len(k.words)] {
			k.words[row] = word{1 | uint64(n)<<8, uint64(n)>>56 | 9<<lengthShift}
		}
		return
	}
	plainText := plain && first.Layout() == column.TextLayout
	k.encoded, k.ends = k.encoded[:0], column.Sized(k.ends, b.Len())
	for row := range k.words {
		if plainText && len(first.Texts[row]) < shortKey {
			k.words[row] = textWord(first.Texts[row])
		} else {
			k.words[row] = k.encode(b, row)
		}
		k.ends[row] = int64(len(k.encoded))
	}
}

func textWord(text string) word {
	w := pack(column.Bytes(text))
	size := uint64(len(text) + 1)
	return word{size | w.low<<8, w.low>>56 | w.high<<8 | size<<lengthShift}
}

// pack reads up to 15 bytes as a little-endian number, with loads that may overlap.
func pack(key []byte) word {
	switch n := len(key); {
	case n >= 8:
		return word{binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[n-8:]) >> (8 * (16 - uint(n)))}
	case n >= 4:
		return word{low: uint64(binary.LittleEndian.Uint32(key)) | uint64(binary.LittleEndian.Uint32(key[n-4:]))<<(8*uint(n-4))}
	case n > 0:
		return word{low: uint64(key[0]) | uint64(key[n/2])<<(8*uint(n/2)) | uint64(key[n-1])<<(8*uint(n-1))}
	}
	return word{}
}

func (k *Keys) encode(b *column.Batch, row int) word {
	start := len(k.encoded)
	for _, c := range k.columns {
		k.encoded = appendValue(k.encoded, &b.Columns[c], row, len(k.columns) > 1)
	}
	key := k.encoded[start:]
	if len(key) > shortKey {
		hash := xxh3.Hash128(key)
		return word{hash.Lo, hash.Hi | longMark}
	}
	k.encoded = k.encoded[:start]
	w := pack(key)
	w.high |= uint64(len(key)) << lengthShift
	return w
}

func appendValue(key []byte, v *column.Vector, row int, trimmed bool) []byte {
	switch {
	case v.IsNull(row):
		return append(key, 0)
	case v.Layout() == column.IntLayout:
		n, zeros := uint64(v.Ints[row]), 0
		if trimmed {
			zeros = bits.LeadingZeros64(n) / 8
		}
		key = binary.LittleEndian.AppendUint64(append(key, byte(zeros+1)), n)
		return key[:len(key)-zeros]
	case v.Layout() == column.FloatLayout:
		return binary.LittleEndian.AppendUint64(append(key, 1), floatBits(v.Floats[row]))
	}
	return append(binary.AppendUvarint(key, uint64(len(v.Texts[row]))+1), v.Texts[row]...)
}

// floatBits gives both zeros one form, and all NaNs another.
func floatBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.Float64bits(math.NaN())
	}
	return math.Float64bits(f)
}

// decodeValue adds the first value of a key to a vector, which may have the NULL type, and returns the rest.
func decodeValue(key []byte, layout column.Layout, into *column.Vector, arena *column.Arena) []byte {
	if key[0] == 0 {
		into.AppendNull()
		return key[1:]
	}
	if layout == column.TextLayout {
		size, skip := binary.Uvarint(key)
		end := skip + int(size) - 1
		if into.Layout() == layout {
			into.Texts = append(into.Texts, arena.String(key[skip:end]))
		}
		return key[end:]
	}
	end := 10 - int(key[0])
	switch stored := pack(key[1:end]).low; into.Layout() {
	case column.IntLayout:
		into.Ints = append(into.Ints, int64(stored))
	case column.FloatLayout:
		into.Floats = append(into.Floats, math.Float64frombits(stored))
	}
	return key[end:]
}

func (k *Keys) longKey(row int) []byte {
	if row == 0 {
		return k.encoded[:k.ends[0]]
	}
	return k.encoded[k.ends[row-1]:k.ends[row]]
}

// Group returns the key group of a row.
func (k *Keys) Group(row int) int { return int(k.words[row].hash() >> 16 % KeyGroups) }
