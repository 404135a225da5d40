package expr

import (
	"math"
	"math/bits"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/expr/decimal"
)

func arithmeticBuilders() map[string]builder {
	return map[string]builder{
		"+":      operator{'+', addInts, (*decimal.Calculator).Add}.build,
		"-":      operator{'-', subtractInts, (*decimal.Calculator).Subtract}.build,
		"*":      operator{'*', multiplyInts, (*decimal.Calculator).Multiply}.build,
		"/":      operator{'/', divideInts, (*decimal.Calculator).Divide}.build,
		"%":      operator{'%', remainderInts, (*decimal.Calculator).Remainder}.build,
		"NEGATE": func(n *node) { changeSign(n, true) },
		"ABS":    func(n *node) { changeSign(n, false) },
	}
}

type operator struct {
	symbol   byte
	ints     func(a, b int64) (result int64, ok bool)
	decimals func(c *decimal.Calculator, z, x *decimal.Number)
}

func (o operator) divides() bool { return o.symbol == '/' || o.symbol == '%' }

func (o operator) build(n *node) {
	switch result := n.out.Type.Kind; {
	case result == lang.Decimal:
		o.buildDecimal(n)
	case result == lang.Double && n.kind(0) == lang.Interval:
		n.floats(func(row int32) (float64, error) {
			return float64(n.intAt(0, row)) / float64(n.intAt(1, row)), nonZero(n.intAt(1, row) != 0)
		})
	case result == lang.Double:
		n.strict(func(rows []int32) { o.runFloats(n, rows) })
	case n.kind(1) == lang.Double:
		n.ints(func(row int32) (int64, error) {
			length, factor := float64(n.intAt(0, row)), n.floatAt(1, row)
			switch {
			case !o.divides():
				return wholeOf(length*factor, result)
			case factor == 0:
				return 0, errDivision
			}
			return wholeOf(length/factor, result)
		})
	default:
		n.strict(func(rows []int32) { o.runInts(n, rows) })
	}
}

func nonZero(holds bool) error {
	if holds {
		return nil
	}
	return errDivision
}

// wholeOf rounds to the nearest integer, a half to the even one.
func wholeOf(f float64, kind lang.Kind) (int64, error) {
	if f = math.RoundToEven(f); f >= -1<<63 && f < 1<<63 {
		return inRange(int64(f), true, kind)
	}
	return 0, overflow(kind)
}

// inRange turns a checked result into a value or an error. The ends of time are no instants.
func inRange(x int64, ok bool, kind lang.Kind) (int64, error) {
	if !ok || kind == lang.Timestamp && (x == math.MinInt64 || x == math.MaxInt64) {
		return 0, overflow(kind)
	}
	return x, nil
}

func (o operator) runInts(n *node, rows []int32) {
	a, b, out, kind := n.in[0].Ints, n.in[1].Ints, n.out.Ints, n.out.Type.Kind
	for _, row := range rows {
		result, ok := o.ints(a[row], b[row])
		var err error
		if out[row], err = inRange(result, ok, kind); err != nil {
			if b[row] == 0 && o.divides() {
				err = errDivision
			}
			n.fail(row, err)
		}
	}
}

func addInts(a, b int64) (int64, bool) { return a + b, (a+b < a) == (b < 0) }

func subtractInts(a, b int64) (int64, bool) { return a - b, (a-b > a) == (b < 0) }

func multiplyInts(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-a>>63&b-b>>63&a == int64(low)>>63
}

func divideInts(a, b int64) (int64, bool) {
	if b == 0 || a == math.MinInt64 && b == -1 {
		return 0, false
	}
	return a / b, true
}

func remainderInts(a, b int64) (int64, bool) {
	if b == 0 {
		return 0, false
	}
	return a % b, true
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func (o operator) runFloats(n *node, rows []int32) {
	a, b, out := n.in[0].Floats, n.in[1].Floats, n.out.Floats
	for _, row := range rows {
		x, y := a[row], b[row]
		var z float64
		switch o.symbol {
		case '*':
			z = x * y
		case '+':
			z = x + y
		case '-':
			z = x - y
		case '/':
			z = x / y
		default:
			z = math.Mod(x, y)
		}
		out[row] = z
		switch {
		case finite(z):
		case y == 0 && o.divides():
			n.fail(row, errDivision)
		case finite(x) && finite(y):
			n.fail(row, errDouble)
		}
	}
}

func (o operator) buildDecimal(n *node) {
	var (
		c    decimal.Calculator
		z, x decimal.Number
	)
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		c.Parse(&z, n.textAt(0, row))
		c.Parse(&x, n.textAt(1, row))
		if o.divides() && x.Digits.Sign() == 0 {
			return nil, errDivision
		}
		o.decimals(&c, &z, &x)
		return c.Append(dst, &z, n.out.Type)
	})
}

// changeSign builds negation, or ABS, which negates only what is negative.
func changeSign(n *node, always bool) {
	switch kind := n.out.Type.Kind; kind {
	case lang.Double:
		n.floats(func(row int32) (float64, error) {
			if always {
				return -n.floatAt(0, row), nil
			}
			return math.Abs(n.floatAt(0, row)), nil
		})
	case lang.Decimal:
		n.writes(func(dst []byte, row int32) ([]byte, error) {
			digits, negative := strings.CutPrefix(n.textAt(0, row), "-")
			if always && !negative && strings.Trim(digits, "0.") != "" {
				dst = append(dst, '-')
			}
			return append(dst, digits...), nil
		})
	default:
		n.ints(func(row int32) (int64, error) {
			x := n.intAt(0, row)
			if always || x < 0 {
				return inRange(-x, x != math.MinInt64, kind)
			}
			return x, nil
		})
	}
}
