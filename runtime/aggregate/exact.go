package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
)

// int128 is a two's complement integer.
type int128 struct {
	low  uint64
	high int64
}

func widen(n int64) int128 { return int128{low: uint64(n), high: n >> 63} }

// fits reports whether an int64 holds it.
func (a int128) fits() bool { return a.high == int64(a.low)>>63 }

func (a int128) plus(b int128) int128 {
	low, carry := bits.Add64(a.low, b.low, 0)
	return int128{low: low, high: a.high + b.high + int64(carry)}
}

// negatedIf negates if mask is -1, and not if it is 0.
func (a int128) negatedIf(mask int64) int128 {
	return int128{low: a.low ^ uint64(mask), high: a.high ^ mask}.plus(int128{low: uint64(-mask)})
}

// rounded gives the nearest DOUBLE as a factor and a power of two.
func (a int128) rounded() (float64, int) {
	negative := a.high >> 63
	a = a.negatedIf(negative)
	// Keep 63 bits, and fold the rest into the lowest, which then only breaks ties.
	dropped := uint(bits.Len64(uint64(a.high)<<1 | a.low>>63))
	top := uint64(a.high)<<(64-dropped) | a.low>>dropped
	if a.low<<(64-dropped) != 0 {
		top |= 1
	}
	return float64(int64(top) ^ negative - negative), int(dropped)
}

func (a int128) toBig(z *big.Int) *big.Int {
	var magnitude [16]byte
	abs := a.negatedIf(a.high >> 63)
	binary.BigEndian.PutUint64(magnitude[:], uint64(abs.high))
	binary.BigEndian.PutUint64(magnitude[8:], abs.low)
	if z.SetBytes(magnitude[:]); a.high < 0 {
		z.Neg(z)
	}
	return z
}

// fromBig takes an integer of fewer than 128 bits.
func fromBig(z *big.Int) int128 {
	var magnitude [16]byte
	z.FillBytes(magnitude[:])
	return int128{high: int64(binary.BigEndian.Uint64(magnitude[:])), low: binary.BigEndian.Uint64(magnitude[8:])}.negatedIf(int64(z.Sign()) >> 63)
}

// scale is math.Ldexp, but quick for ordinary exponents.
func scale(f float64, exponent int) float64 {
	if exponent < -1022 || exponent > 1023 {
		return math.Ldexp(f, exponent)
	}
	return f * math.Float64frombits(uint64(exponent+1023)<<52)
}

// split gives a finite DOUBLE's magnitude as mantissa times two to the exponent.
func split(f float64) (mantissa uint64, exponent int) {
	raw := math.Float64bits(f)
	mantissa, exponent = raw&(1<<52-1), int(raw>>52&0x7ff)
	if exponent == 0 {
		return mantissa, -1074
	}
	return mantissa | 1<<52, exponent - 1075
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// dyadic is an exact number of any size: digits times two to the exponent. The digits are odd or 0,
// so a value that has been taken out again leaves nothing behind.
type dyadic struct {
	digits   big.Int
	exponent int
}

// maxExponent is beyond that of any product of two DOUBLEs.
const maxExponent = 1 << 13

func (z *dyadic) trim() *dyadic {
	zeros := z.digits.TrailingZeroBits()
	z.digits.Rsh(&z.digits, zeros)
	if z.exponent += int(zeros); z.digits.Sign() == 0 {
		z.exponent = 0
	}
	return z
}

func (z *dyadic) setInt(n int64) *dyadic {
	z.digits.SetInt64(n)
	z.exponent = 0
	return z
}

func (z *dyadic) setFloat(f float64) *dyadic {
	mantissa, exponent := split(f)
	if z.setInt(int64(mantissa)); f < 0 {
		z.digits.Neg(&z.digits)
	}
	z.exponent = exponent
	return z.trim()
}

// setProduct makes z, which is neither of them, a times b.
func (z *dyadic) setProduct(a, b *dyadic) *dyadic {
	z.digits.Mul(&a.digits, &b.digits)
	z.exponent = a.exponent + b.exponent
	return z
}

// add adds x times a sign. x keeps its value, but not its form.
func (z *dyadic) add(x *dyadic, sign int64) {
	lowest := min(z.exponent, x.exponent)
	z.digits.Lsh(&z.digits, uint(z.exponent-lowest))
	x.digits.Lsh(&x.digits, uint(x.exponent-lowest))
	if z.exponent, x.exponent = lowest, lowest; sign > 0 {
		z.digits.Add(&z.digits, &x.digits)
	} else {
		z.digits.Sub(&z.digits, &x.digits)
	}
	z.trim()
}

// rounded gives the nearest DOUBLE as a factor and a power of two.
func (z *dyadic) rounded(scratch *big.Int) (float64, int) {
	dropped := uint(max(z.digits.BitLen()-63, 0))
	top := scratch.Rsh(scratch.Abs(&z.digits), dropped).Int64()
	if z.digits.TrailingZeroBits() < dropped {
		top |= 1
	}
	return float64(top * int64(z.digits.Sign())), z.exponent + int(dropped)
}

func (z *dyadic) save(dst []byte) []byte {
	return appendBig(appendInt(dst, int64(z.exponent)), &z.digits)
}

func (z *dyadic) load(saved *reader) *dyadic {
	z.exponent = saved.within(-maxExponent, maxExponent)
	saved.big(&z.digits, 1)
	return z
}
