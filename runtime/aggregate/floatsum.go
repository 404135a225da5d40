package aggregate

import (
	"errors"
	"math"
	"math/big"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// floatTotal is an exact sum of DOUBLEs. Ordinary values span few powers of two, so the sum fits
// a 128-bit window: digits times two to the exponent. One that does not is kept apart until it does.
type floatTotal struct {
	digits   int128
	count    int64
	exponent int32
	spilled  bool
}

const (
	// footroom is the bits that a new window leaves below a value, for smaller ones to come.
	footroom = 36
	// maxShift keeps a shifted mantissa below 2^125, and windowBits a sum below 2^126.
	maxShift   = 72
	windowBits = 126
)

// wideTotal is a sum of any DOUBLEs.
type wideTotal struct {
	finite dyadic
	// specials counts NaN, Infinity and -Infinity.
	specials [3]int64
}

type floatSum struct {
	groups[floatTotal]
	mean    bool
	spills  map[int32]*wideTotal
	wide    wideTotal
	x       dyadic
	scratch big.Int
}

var errFloatSum = errors.New("the sum is out of range for DOUBLE")

// add takes in a value if it fits the window.
func (t *floatTotal) add(f float64) bool {
	mantissa, exponent := split(f)
	shift := uint(exponent - int(t.exponent))
	if shift > maxShift || t.spilled || !finite(f) {
		if t.spilled || !finite(f) || f != 0 && t.digits != (int128{}) {
			return false
		}
		if f == 0 {
			return true
		}
		t.exponent, shift = int32(exponent-footroom), footroom
	}
	shifted := int128{low: mantissa << shift, high: int64(mantissa>>(64-shift) | mantissa<<(shift-64))}
	sum := t.digits.plus(shifted.negatedIf(int64(math.Float64bits(f)) >> 63))
	if sum.high>>(windowBits-64) != sum.high>>63 {
		return false
	}
	t.digits = sum
	return true
}

func (s *floatSum) change(group int32, in *Input, row int32, sign int64) {
	t, f := &s.groups[group], in.Arg.Floats[row]
	if t.count += sign; !t.add(f * float64(sign)) {
		s.changeWide(group, f, sign)
	}
}

func (s *floatSum) sprint(program []Instruction, arg, out *column.Vector) int {
	totals := s.groups
	for i, step := range program {
		switch t := &totals[step.Group]; {
		case step.Action == Add && t.add(arg.Floats[step.Row]):
			t.count++
		case step.Action == Remove && t.add(-arg.Floats[step.Row]):
			t.count--
		case step.Action == Emit && t.count != 0 && !t.spilled && t.exponent < 1023-windowBits:
			factor, exponent := t.digits.rounded()
			out.Floats = append(out.Floats, s.finish(t, factor, exponent+int(t.exponent)))
		case step.Action == Clear && !t.spilled:
			*t = floatTotal{}
		default:
			return i
		}
	}
	return len(program)
}

// finish divides before it scales, so a mean is in range even if its sum is not.
func (s *floatSum) finish(t *floatTotal, factor float64, exponent int) float64 {
	if s.mean {
		factor /= float64(t.count)
	}
	return scale(factor, exponent)
}

func (s *floatSum) changeWide(group int32, f float64, sign int64) {
	wide := s.widen(group)
	switch {
	case finite(f):
		wide.finite.add(s.x.setFloat(f), sign)
	case f > 0:
		wide.specials[1] += sign
	case f < 0:
		wide.specials[2] += sign
	default:
		wide.specials[0] += sign
	}
	s.narrow(group, wide)
}

// widen gives a group's sum in the general form, which narrow takes back.
func (s *floatSum) widen(group int32) *wideTotal {
	t := &s.groups[group]
	if t.spilled {
		return s.spills[group]
	}
	t.digits.toBig(&s.wide.finite.digits)
	s.wide.finite.exponent, s.wide.specials = int(t.exponent), [3]int64{}
	s.wide.finite.trim()
	return &s.wide
}

func (s *floatSum) narrow(group int32, wide *wideTotal) {
	t := &s.groups[group]
	if spare := windowBits - wide.finite.digits.BitLen(); spare >= 0 && wide.specials == [3]int64{} {
		// The digits go where a first value's would, but with room below them even if they are many.
		below := max(spare-(windowBits-53-footroom), spare/2)
		t.digits = fromBig(s.scratch.Lsh(&wide.finite.digits, uint(below)))
		t.exponent = int32(wide.finite.exponent - below)
		s.unspill(group)
	} else if !t.spilled {
		if s.spills == nil {
			s.spills = map[int32]*wideTotal{}
		}
		kept := *wide
		s.spills[group], t.spilled, s.wide = &kept, true, wideTotal{}
	}
}

func (s *floatSum) unspill(group int32) {
	if t := &s.groups[group]; t.spilled {
		delete(s.spills, group)
		t.spilled = false
	}
}

func (s *floatSum) clear(group int32) {
	s.unspill(group)
	s.groups.clear(group)
}

func (s *floatSum) result(group int32) (lang.Value, error) {
	t := &s.groups[group]
	if t.count == 0 {
		return null, nil
	}
	factor, exponent := t.digits.rounded()
	if exponent += int(t.exponent); t.spilled {
		wide := s.spills[group]
		if wide.specials != [3]int64{} {
			return lang.Value{Float: wide.special()}, nil
		}
		factor, exponent = wide.finite.rounded(&s.scratch)
	}
	if total := s.finish(t, factor, exponent); finite(total) {
		return lang.Value{Float: total}, nil
	}
	return null, errFloatSum
}

func (w *wideTotal) special() (sum float64) {
	for i, f := range [...]float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		if w.specials[i] > 0 {
			sum += f
		}
	}
	return sum
}

// A saved sum is its count, and then 0 and its window's exponent and digits, or 1 and its general form.
func (s *floatSum) export(dst []byte, group int32) []byte {
	t := &s.groups[group]
	if dst = appendInt(dst, t.count); !t.spilled {
		return appendInt(appendInt(appendInt(appendInt(dst, 0), int64(t.exponent)), t.digits.high), int64(t.digits.low))
	}
	dst = appendInt(dst, 1)
	for _, count := range s.spills[group].specials {
		dst = appendInt(dst, count)
	}
	return s.spills[group].finite.save(dst)
}

func (s *floatSum) merge(group int32, saved *reader, sign int64) {
	t := &s.groups[group]
	t.count += sign * saved.int()
	if saved.within(0, 1) == 1 {
		wide := s.widen(group)
		for i := range wide.specials {
			wide.specials[i] += sign * saved.int()
		}
		wide.finite.add(s.x.load(saved), sign)
		s.narrow(group, wide)
		return
	}
	exponent := saved.within(-mostExponent, mostExponent)
	digits := int128{high: saved.int(), low: uint64(saved.int())}.negatedIf(sign >> 63)
	if t.spilled || !t.addDigits(digits, int32(exponent)) {
		wide := s.widen(group)
		digits.toBig(&s.x.digits)
		s.x.exponent = exponent
		wide.finite.add(&s.x, 1)
		s.narrow(group, wide)
	}
}

// mostExponent is beyond that of any window.
const mostExponent = 2000

// addDigits takes in another window's sum if both fit one.
func (t *floatTotal) addDigits(digits int128, exponent int32) bool {
	if digits == (int128{}) {
		return true
	}
	if t.digits == (int128{}) {
		t.exponent = exponent
	}
	lowest := min(t.exponent, exponent)
	own, ownFits := t.digits.shifted(uint(t.exponent - lowest))
	other, otherFits := digits.shifted(uint(exponent - lowest))
	sum, sumFits := own.plus(other).shifted(0)
	if !ownFits || !otherFits || !sumFits {
		return false
	}
	t.digits, t.exponent = sum, lowest
	return true
}

// shifted multiplies by a power of two, and reports whether that stays inside a window.
func (a int128) shifted(by uint) (int128, bool) {
	const spare = windowBits - 64
	if by > spare || a.high>>(spare-by) != a.high>>63 {
		return a, false
	}
	return int128{low: a.low << by, high: a.high<<by | int64(a.low>>(64-by))}, true
}
