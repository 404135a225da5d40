package aggregate

import (
	"errors"
	"math"
	"math/big"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/expr/decimal"
)

type moments struct {
	sum, squares dyadic
	// unbounded counts the NaNs and infinities, which are part of count.
	count, unbounded int64
}

// spread gives variances and standard deviations. Its sums are exact, so they cannot cancel badly.
type spread struct {
	groups[moments]
	root, sample bool
	// places is the number of decimal places that DECIMALs are counted in.
	places     int
	x, y, z    dyadic
	scratch    big.Int
	calculator decimal.Calculator
	number     decimal.Number
}

// anyScalePlaces is how many decimal places count in a DECIMAL without a scale.
const anyScalePlaces = 100

var errSpread = errors.New("the variance is out of range for DOUBLE")

func newSpread(a plan.Aggregation) tally {
	s := &spread{root: strings.HasPrefix(a.Function, "STDDEV"), sample: !strings.HasSuffix(a.Function, "POP"), places: int(a.Arg.Type.Scale)}
	if s.places == lang.AnyScale {
		s.places = anyScalePlaces
	}
	return s
}

// clear keeps the memory of the sums, as groups are often used again.
func (s *spread) clear(group int32) {
	m := &s.groups[group]
	m.sum.setInt(0)
	m.squares.setInt(0)
	m.count, m.unbounded = 0, 0
}

func (s *spread) change(group int32, in *Input, row int32, sign int64) {
	m := &s.groups[group]
	m.count += sign
	switch kind := in.Arg.Type.Kind; {
	case kind == lang.BigInt:
		s.x.setInt(in.Arg.Ints[row])
	case kind == lang.Decimal:
		s.calculator.Parse(&s.number, in.Arg.Texts[row])
		s.calculator.Rescale(&s.number, s.places, decimal.HalfAway)
		s.x.setInt(0).digits.Set(&s.number.Digits)
	case finite(in.Arg.Floats[row]):
		s.x.setFloat(in.Arg.Floats[row])
	default:
		m.unbounded += sign
		return
	}
	m.squares.add(s.y.setProduct(&s.x, &s.x), sign)
	m.sum.add(&s.x, sign)
}

func (s *spread) result(group int32) (lang.Value, error) {
	m := &s.groups[group]
	freedom := m.count
	if s.sample {
		freedom--
	}
	switch {
	case freedom <= 0:
		return null, nil
	case m.unbounded > 0:
		return lang.Value{Float: math.NaN()}, nil
	}
	s.z.setProduct(s.x.setInt(m.count), &m.squares).add(s.y.setProduct(&m.sum, &m.sum), -1)
	factor, exponent := s.z.rounded(&s.scratch)
	factor /= float64(m.count) * float64(freedom) * math.Pow10(2*s.places)
	if s.root {
		factor, exponent = math.Sqrt(scale(factor, exponent&1)), exponent>>1
	}
	if result := scale(factor, exponent); finite(result) {
		return lang.Value{Float: result}, nil
	}
	return null, errSpread
}

func (s *spread) export(dst []byte, group int32) []byte {
	m := &s.groups[group]
	return m.squares.save(m.sum.save(appendInt(appendInt(dst, m.count), m.unbounded)))
}

func (s *spread) merge(group int32, saved *reader, sign int64) {
	m := &s.groups[group]
	m.count += sign * saved.int()
	m.unbounded += sign * saved.int()
	m.sum.add(s.x.load(saved), sign)
	m.squares.add(s.x.load(saved), sign)
}
