// Package decimal does exact arithmetic on the text of DECIMAL values.
package decimal

import (
	"math/big"
	"math/bits"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

// quotientDigits is how many significant digits a quotient has at least.
const quotientDigits = 20

// chunk is the number of digits that always fit an int64, and chunkUnit ten to that power.
const (
	chunk     = 18
	chunkUnit = 1_000_000_000_000_000_000
)

// Number is Digits divided by ten to the power of Scale. The zero value is 0.
type Number struct {
	Digits big.Int
	Scale  int
}

// Rounding says what becomes of the digits that are dropped.
type Rounding uint8

// The ways to round.
const (
	HalfAway Rounding = iota
	TowardZero
	Up
	Down
)

// Calculator holds scratch memory, so that ordinary values need no allocation. Its operations
// leave their result in z, and may change the scale of x.
type Calculator struct {
	small, power, product, rest big.Int
	text                        []byte
}

// Parse reads the text of a DECIMAL value.
func (c *Calculator) Parse(z *Number, text string) {
	z.Scale = 0
	z.Digits.SetInt64(0)
	var digits int64
	count := 0
	for i := range len(text) {
		switch ch := text[i]; ch {
		case '-':
		case '.':
			z.Scale = len(text) - i - 1
		default:
			digits, count = digits*10+int64(ch-'0'), count+1
		}
		if count == chunk || i == len(text)-1 {
			c.shift(&z.Digits, count)
			z.Digits.Add(&z.Digits, c.small.SetInt64(digits))
			digits, count = 0, 0
		}
	}
	if text != "" && text[0] == '-' {
		z.Digits.Neg(&z.Digits)
	}
}

// shift multiplies by a power of ten.
func (c *Calculator) shift(z *big.Int, places int) {
	for ; places > 0 && z.Sign() != 0; places -= chunk {
		factor := int64(1)
		for range min(places, chunk) {
			factor *= 10
		}
		z.Mul(z, c.small.SetInt64(factor))
	}
}

// Rescale gives z a number of decimal places, which may be negative.
func (c *Calculator) Rescale(z *Number, scale int, rounding Rounding) {
	if scale >= z.Scale {
		c.shift(&z.Digits, scale-z.Scale)
	} else {
		c.shift(c.power.SetInt64(1), z.Scale-scale)
		c.divide(&z.Digits, &c.power, rounding)
	}
	z.Scale = scale
}

func (c *Calculator) divide(z, divisor *big.Int, rounding Rounding) {
	sign := z.Sign() * divisor.Sign()
	z.QuoRem(z, divisor, &c.rest)
	if c.rest.Sign() == 0 {
		return
	}
	if rounding == Up && sign > 0 || rounding == Down && sign < 0 || rounding == HalfAway && c.rest.Lsh(&c.rest, 1).CmpAbs(divisor) >= 0 {
		z.Add(z, c.small.SetInt64(int64(sign)))
	}
}

func (c *Calculator) align(z, x *Number) {
	scale := max(z.Scale, x.Scale)
	c.Rescale(z, scale, HalfAway)
	c.Rescale(x, scale, HalfAway)
}

// Add adds x to z.
func (c *Calculator) Add(z, x *Number) {
	c.align(z, x)
	z.Digits.Add(&z.Digits, &x.Digits)
}

// Subtract takes x from z.
func (c *Calculator) Subtract(z, x *Number) {
	c.align(z, x)
	z.Digits.Sub(&z.Digits, &x.Digits)
}

// Multiply multiplies z by x.
func (c *Calculator) Multiply(z, x *Number) {
	z.Digits.Set(c.product.Mul(&z.Digits, &x.Digits))
	z.Scale += x.Scale
}

// Remainder leaves what remains of z after division by x, which is not 0.
func (c *Calculator) Remainder(z, x *Number) {
	c.align(z, x)
	c.product.QuoRem(&z.Digits, &x.Digits, &c.rest)
	z.Digits.Set(&c.rest)
}

// Divide divides z by x, which is not 0. It keeps quotientDigits significant digits, or the
// places that z needs if those are more. Trailing zeros in the operands make no difference.
func (c *Calculator) Divide(z, x *Number) {
	zWhole, zPlaces := c.extent(z)
	xWhole, _ := c.extent(x)
	scale := min(max(quotientDigits-zWhole+xWhole, zPlaces, 0), scalar.MaxDecimalDigits)
	c.align(z, x)
	c.shift(&z.Digits, scale)
	c.divide(&z.Digits, &x.Digits, HalfAway)
	z.Scale = scale
}

// extent says where the first and last significant digits lie, before and after the point.
func (c *Calculator) extent(z *Number) (whole, places int) {
	digits := c.appendDigits(c.text[:0], &z.Digits)
	c.text = digits
	whole, places = len(digits)-z.Scale, z.Scale
	for i := len(digits) - 1; i >= 0 && digits[i] == '0'; i-- {
		places--
	}
	return whole, places
}

// appendDigits adds the digits of a magnitude. Unlike big.Int's Append, it allocates nothing below 10^36.
func (c *Calculator) appendDigits(dst []byte, n *big.Int) []byte {
	words := n.Bits()
	switch {
	case len(words) == 0:
		return append(dst, '0')
	case len(words) == 1:
		return strconv.AppendUint(dst, uint64(words[0]), 10)
	case len(words) == 2 && bits.UintSize == 64 && uint64(words[1]) < chunkUnit:
		high, low := bits.Div64(uint64(words[1]), uint64(words[0]), chunkUnit)
		var padded [chunk + 1]byte
		return append(strconv.AppendUint(dst, high, 10), strconv.AppendUint(padded[:0], low+chunkUnit, 10)[1:]...)
	}
	return c.rest.Abs(n).Append(dst, 10)
}

// Append adds z as a DECIMAL of a type, or fails if that cannot hold it.
func (c *Calculator) Append(dst []byte, z *Number, t lang.Type) ([]byte, error) {
	c.text = c.text[:0]
	if z.Digits.Sign() < 0 {
		c.text = append(c.text, '-')
	}
	c.text = strconv.AppendInt(append(c.appendDigits(c.text, &z.Digits), 'e'), int64(-z.Scale), 10)
	return scalar.AppendDecimal(dst, column.Borrow(c.text), t)
}
