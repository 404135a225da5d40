package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"
	"unsafe"

	"github.com/weir-cql/weir/runtime/scalar"
)

// slack is the number of zero bytes that follow any input of a fast path. Every scan stops at a
// zero, and no load reaches further than this past where it starts, so none needs a bounds check.
const slack = 32

// padded returns data with its slack after it, in place if it has the room.
func padded(data []byte) []byte { return append(data, make([]byte, slack)...)[:len(data)] }

// input is the start of padded data.
type input struct{ base unsafe.Pointer }

func inputOf(data []byte) input { return input{unsafe.Pointer(unsafe.SliceData(data))} }

func (in input) byte(i int) byte { return *(*byte)(unsafe.Add(in.base, i)) }

func (in input) word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(in.base, i))[:])
}

// Each byte of a word holds ones × b, and a mask marks bytes by their high bits. A borrow may mark
// bytes wrongly, but only after the first one that is marked rightly.
const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// firstMarked gives the index of a mask's first marked byte, or 8.
func firstMarked(mask uint64) int { return bits.TrailingZeros64(mask) >> 3 }

func isDigit(c byte) bool { return c-'0' <= 9 }

// leadingDigits counts the digits that start a word.
func leadingDigits(w uint64) int { return firstMarked(((w + 0x46*ones) | (w - '0'*ones)) & highs) }

// digitsValue gives the number that the first n bytes of a word spell, for n from 1 to 8.
func digitsValue(w uint64, n int) uint64 {
	w = w << (uint(-n*8) & 63) & (0x0f * ones) * (10<<8 + 1) >> 8
	w = w & 0x00ff00ff00ff00ff * (100<<16 + 1) >> 16
	return w & 0x0000ffff0000ffff * (10000<<32 + 1) >> 32
}

var tenTo = [16]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// digitsEnd returns the end of the digits at i.
func (in input) digitsEnd(i int) int {
	for {
		n := leadingDigits(in.word(i))
		if n < 8 {
			return i + n
		}
		i += 8
	}
}

// integer reads an integer without a plus sign or a leading zero. The end is -1 if there is none
// that surely fits.
func (in input) integer(i int) (value int64, end int) {
	w, sign := in.word(i), int64(1)
	if byte(w) == '-' {
		i, sign, w = i+1, -1, in.word(i+1)
	}
	n := leadingDigits(w)
	if n == 0 || byte(w) == '0' && n > 1 {
		return 0, -1
	}
	size := digitsValue(w, n)
	if n < 8 {
		return sign * int64(size), i + n
	}
	w = in.word(i + 8)
	if n = leadingDigits(w); n > 0 {
		size = size*tenTo[n&15] + digitsValue(w, n)
	}
	if n < 8 {
		return sign * int64(size), i + 8 + n
	}
	w = in.word(i + 16)
	if n = leadingDigits(w); n > 0 {
		size = size*tenTo[n&15] + digitsValue(w, n)
	}
	if n > 3 || size > math.MaxInt64 {
		return 0, -1
	}
	return sign * int64(size), i + 16 + n
}

// decimal reads a short number with an optional fraction. The end is -1 if there is none.
func (in input) decimal(i int, mark byte) (value float64, end int) {
	w, sign := in.word(i), 1.0
	if byte(w) == '-' {
		i, sign, w = i+1, -1, in.word(i+1)
	}
	n := leadingDigits(w)
	if n == 0 || byte(w) == '0' && n > 1 {
		return 0, -1
	}
	whole := digitsValue(w, n)
	if i += n; in.byte(i) != mark {
		return sign * float64(int64(whole)), i
	}
	w = in.word(i + 1)
	places := leadingDigits(w)
	if places == 0 || n+places > scalar.ExactDigits {
		return 0, -1
	}
	return sign * scalar.Scaled(whole*tenTo[places&15]+digitsValue(w, places), places), i + 1 + places
}

// plainEnd returns the first quote, backslash, control character or non-ASCII byte from i on.
func (in input) plainEnd(i int) int {
	for ; ; i += 8 {
		w := in.word(i)
		// Flipping bit 1 moves the quote down beside the control characters.
		if mask := (((w ^ 2*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) & highs; mask != 0 {
			return i + firstMarked(mask)
		}
	}
}

// runeEnd returns the end of the non-ASCII character at i, or -1 if it is not UTF-8.
func (in input) runeEnd(i int) int {
	if _, size := utf8.DecodeRune((*[4]byte)(unsafe.Add(in.base, i))[:]); size > 1 {
		return i + size
	}
	return -1
}
