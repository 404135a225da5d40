package scalar

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

const asciiZeros = 0x3030303030303030

var powers = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
	1e16, 1e17, 1e18, 1e19}

// spread puts the eight digits of n < 10^8 in the bytes of a word, the first digit lowest.
func spread(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := high | (fours-high*100)<<16
	tens := twos * 103 >> 10 & 0x000f000f000f000f
	return tens | (twos-tens*10)<<8
}

// appendSpread adds the first count digits of a spread word. It may write past them.
func appendSpread(dst []byte, word uint64, count int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word|asciiZeros)[:len(dst)+count]
}

func appendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return appendSpread(appendUint(dst, n/1e8), spread(n%1e8), 8)
	}
	word := spread(n)
	zeros := bits.TrailingZeros64(word|1<<56) / 8
	return appendSpread(dst, word>>(zeros*8&63), 8-zeros)
}

// AppendInt adds a whole number.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return appendUint(append(dst, '-'), -uint64(n))
	}
	return appendUint(dst, uint64(n))
}

// appendFraction adds the point and the 16 digits of n, less their trailing zeros; for 0, nothing.
func appendFraction(dst []byte, n uint64) []byte {
	if n == 0 {
		return dst
	}
	return appendTrimmed(append(dst, '.'), n)
}

func appendTrimmed(dst []byte, n uint64) []byte {
	word := spread(n / 1e8)
	if n%1e8 != 0 {
		dst, word = appendSpread(dst, word, 8), spread(n%1e8)
	}
	return appendSpread(dst, word, 8-bits.LeadingZeros64(word)/8)
}

// AppendFloat adds the shortest text that reads back as f: 25, 0.1, 1e20, 1e-7, NaN, Infinity.
func AppendFloat(dst []byte, f float64) []byte {
	const hidden = 1 << 52
	raw := math.Float64bits(f)
	mantissa, shift := raw&(hidden-1)|hidden, 1075-uint(raw>>52&0x7ff)
	if shift-1 >= 62 {
		return appendUnusualFloat(dst, f)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	whole := mantissa >> shift
	dst = appendUint(dst, whole)
	if whole<<shift == mantissa {
		return dst
	}

	// In units of 10^-places, the reals that round to f span at least 1 and less than 10. So at most
	// one multiple of ten lies among them, which is then the shortest; otherwise the nearest unit is.
	// The ends of the span are never whole units, and a power of two in this range is written exactly.
	places := shift*78913>>18 + 1
	scale := powers[places]
	floor := func(halves uint64) uint64 {
		high, low := bits.Mul64(halves, scale)
		return high<<((63-shift)&63) | low>>((shift+1)&63)
	}
	units := floor(2*mantissa+1) / 10 * 10
	if units <= floor(2*mantissa-1) {
		high, low := bits.Mul64(mantissa, scale)
		units = high<<((64-shift)&63) | low>>shift
		if rest := low << ((64 - shift) & 63); rest|units&1 > 1<<63 {
			units++
		}
	}
	fraction := units - whole*scale
	if places <= 16 {
		return appendFraction(dst, fraction*powers[16-places])
	}
	if tail := fraction % 1e16; tail != 0 {
		extra := int(places - 16)
		return appendTrimmed(appendSpread(append(dst, '.'), spread(fraction/1e16*powers[8-extra]), extra), tail)
	}
	return appendFraction(dst, fraction/powers[places-16])
}

func appendUnusualFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-6 && size < 1e16:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	e := bytes.LastIndexByte(dst, 'e') + 1
	exponent, _ := strconv.Atoi(string(dst[e:]))
	return AppendInt(dst[:e], int64(exponent))
}
