package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr/decimal"
	"github.com/weir-cql/weir/runtime/scalar"
)

func mathBuilders() map[string]builder {
	all := map[string]builder{
		"ROUND":        rounding{decimal.HalfAway, math.Round}.build,
		"TRUNC":        rounding{decimal.TowardZero, math.Trunc}.build,
		"CEIL":         rounding{decimal.Up, math.Ceil}.build,
		"FLOOR":        rounding{decimal.Down, math.Floor}.build,
		"IS_NAN":       func(n *node) { n.test(func(row int32) bool { return math.IsNaN(n.floatAt(0, row)) }) },
		"IS_FINITE":    func(n *node) { n.test(func(row int32) bool { return finite(n.floatAt(0, row)) }) },
		"WIDTH_BUCKET": widthBucket,
		"BITAND":       bitwise(func(a, b int64) int64 { return a & b }),
		"BITOR":        bitwise(func(a, b int64) int64 { return a | b }),
		"BITXOR":       bitwise(func(a, b int64) int64 { return a ^ b }),
	}
	for name, f := range map[string]func(float64) float64{
		"SIGN": sign, "RINT": math.RoundToEven, "SQRT": math.Sqrt, "CBRT": math.Cbrt, "EXP": math.Exp, "EXPM1": math.Expm1,
		"LN": math.Log, "LOG10": func(x float64) float64 { return logarithm(10, x) }, "LOG2": math.Log2, "LOG1P": math.Log1p,
		"SIN": math.Sin, "COS": math.Cos, "TAN": math.Tan, "ASIN": math.Asin, "ACOS": math.Acos, "ATAN": math.Atan,
		"SINH": math.Sinh, "COSH": math.Cosh, "TANH": math.Tanh,
		"DEGREES": func(x float64) float64 { return x / (math.Pi / 180) }, "RADIANS": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		all[name] = realFunction(func(x, _ float64) float64 { return f(x) })
	}
	for name, f := range map[string]func(x, y float64) float64{"POWER": math.Pow, "HYPOT": math.Hypot, "ATAN2": math.Atan2, "LOG": logarithm} {
		all[name] = realFunction(f)
	}
	return all
}

// realFunction builds a function of one or two DOUBLEs, which fails where finite arguments give no finite result.
func realFunction(f func(x, y float64) float64) builder {
	return func(n *node) {
		last := len(n.args) - 1
		n.floats(func(row int32) (float64, error) {
			x, y := n.floatAt(0, row), n.floatAt(last, row)
			switch z := f(x, y); {
			case finite(z) || !finite(x) || !finite(y):
				return z, nil
			case last == 0:
				return 0, fmt.Errorf("%s(%g) is undefined or out of range", n.expr.Function, x)
			}
			return 0, fmt.Errorf("%s(%g, %g) is undefined or out of range", n.expr.Function, x, y)
		})
	}
}

func sign(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return float64(bit(x > 0) - bit(x < 0))
}

// logarithm is exact for whole powers of the base, which a quotient of logarithms alone is not.
func logarithm(base, x float64) float64 {
	if base == 0 {
		return math.NaN()
	}
	result := math.Log(x) / math.Log(base)
	if whole := math.Round(result); finite(whole) && math.Abs(result-whole) < 1e-12 && math.Pow(base, whole) == x {
		return whole + 0
	}
	return result
}

func bitwise(f func(a, b int64) int64) builder {
	return func(n *node) {
		n.ints(func(row int32) (int64, error) { return f(n.intAt(0, row), n.intAt(1, row)), nil })
	}
}

var errBuckets = errors.New("WIDTH_BUCKET needs a number, two different finite bounds and a positive count")

func widthBucket(n *node) {
	n.ints(func(row int32) (int64, error) {
		x, low, high, count := n.floatAt(0, row), n.floatAt(1, row), n.floatAt(2, row), n.intAt(3, row)
		if low > high {
			x, low, high = -x, -low, -high
		}
		switch {
		case count <= 0 || count > 1<<53 || low == high || math.IsNaN(x) || !finite((high-low)*float64(count)):
			return 0, errBuckets
		case x < low:
			return 0, nil
		case x >= high:
			return count + 1, nil
		}
		return min(int64((x-low)*float64(count)/(high-low))+1, count), nil
	})
}

type rounding struct {
	exact decimal.Rounding
	whole func(float64) float64
}

// build rounds a number as it is printed, so 2.675 goes up although the nearest DOUBLE is a little less.
func (r rounding) build(n *node) {
	var (
		c               decimal.Calculator
		z               decimal.Number
		printed, digits []byte
	)
	placesAt := func(row int32) int {
		if len(n.in) == 1 {
			return 0
		}
		return int(min(max(n.intAt(1, row), -scalar.MaxDecimalDigits-1), scalar.MaxDecimalDigits))
	}
	round := func(dst []byte, text string, places int, t lang.Type) ([]byte, error) {
		c.Parse(&z, text)
		c.Rescale(&z, min(places, z.Scale), r.exact)
		return c.Append(dst, &z, t)
	}
	switch n.out.Type.Kind {
	case lang.Decimal:
		n.writes(func(dst []byte, row int32) ([]byte, error) {
			return round(dst, n.textAt(0, row), placesAt(row), n.out.Type)
		})
	case lang.BigInt:
		n.ints(func(row int32) (_ int64, err error) {
			if placesAt(row) >= 0 {
				return n.intAt(0, row), nil
			}
			printed = strconv.AppendInt(printed[:0], n.intAt(0, row), 10)
			if digits, err = round(digits[:0], column.Borrow(printed), placesAt(row), lang.Decimal.Type()); err != nil {
				return 0, err
			}
			return scalar.ParseInt(column.Borrow(digits))
		})
	default:
		n.floats(func(row int32) (_ float64, err error) {
			x, places := n.floatAt(0, row), placesAt(row)
			if result, ok := r.quickly(x, places); ok {
				return result + 0, nil // Adding zero turns -0 into 0.
			}
			printed = strconv.AppendFloat(printed[:0], x, 'f', -1, 64)
			if digits, err = round(digits[:0], column.Borrow(printed), places, lang.Decimal.Type()); err != nil {
				return 0, err
			}
			return scalar.ParseFloat(column.Borrow(digits))
		})
	}
}

// quickly rounds in floating point, unless x is so near a boundary that the error of scaling it could matter.
func (r rounding) quickly(x float64, places int) (float64, bool) {
	if places == 0 || !finite(x) {
		return r.whole(x), true
	}
	if places < 0 || places > scalar.ExactDigits {
		return 0, false
	}
	unit := math.Pow10(places)
	scaled := x * unit
	slack := math.Abs(scaled) * 1e-15
	whole := r.whole(scaled - slack)
	return whole / unit, math.Abs(scaled) < 1e14 && whole == r.whole(scaled+slack)
}
