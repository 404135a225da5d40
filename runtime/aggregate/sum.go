package aggregate

import (
	"errors"
	"math/big"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr/decimal"
	"github.com/weir-cql/weir/runtime/scalar"
)

type count struct{ groups[int64] }

func (c *count) change(group int32, _ *Input, _ int32, sign int64) { c.groups[group] += sign }
func (c *count) result(group int32) (lang.Value, error)            { return lang.Value{Int: c.groups[group]}, nil }
func (c *count) export(dst []byte, group int32) []byte             { return appendInt(dst, c.groups[group]) }
func (c *count) merge(group int32, saved *reader, sign int64)      { c.groups[group] += sign * saved.int() }

func (c *count) sprint(program []Instruction, _, out *column.Vector) int {
	counts := c.groups
	for i, step := range program {
		switch step.Action {
		case Add:
			counts[step.Group]++
		case Remove:
			counts[step.Group]--
		case Emit:
			out.Ints = append(out.Ints, counts[step.Group])
		case Clear:
			counts[step.Group] = 0
		default:
			return i
		}
	}
	return len(program)
}

func newSum(a plan.Aggregation) tally {
	mean := a.Function == "AVG"
	switch a.Arg.Type.Kind {
	case lang.Double:
		return &floatSum{mean: mean}
	case lang.Decimal:
		return &decimalSum{mean: mean, of: a.Type}
	case lang.BigInt, lang.Interval:
		return &intSum{mean: mean, of: a.Type.Kind, overflow: errors.New("the sum is out of range for " + a.Type.String())}
	}
	return nil
}

type intTotal struct {
	sum   int128
	count int64
}

// intSum adds BIGINTs or INTERVALs in 128 bits, so a sum may leave its range and come back.
type intSum struct {
	groups[intTotal]
	mean     bool
	of       lang.Kind
	overflow error
	a, b     big.Int
}

func (t *intTotal) add(sum int128, count, sign int64) {
	t.sum, t.count = t.sum.plus(sum.negatedIf(sign>>63)), t.count+sign*count
}

func (s *intSum) change(group int32, in *Input, row int32, sign int64) {
	s.groups[group].add(widen(in.Arg.Ints[row]), 1, sign)
}

func (s *intSum) sprint(program []Instruction, arg, out *column.Vector) int {
	totals := s.groups
	for i, step := range program {
		switch t := &totals[step.Group]; {
		case step.Action == Add:
			t.add(widen(arg.Ints[step.Row]), 1, 1)
		case step.Action == Remove:
			t.add(widen(arg.Ints[step.Row]), 1, -1)
		case step.Action == Emit && !s.mean && t.count != 0 && t.sum.fits():
			out.Ints = append(out.Ints, int64(t.sum.low))
		default:
			return i
		}
	}
	return len(program)
}

func (s *intSum) result(group int32) (lang.Value, error) {
	switch t := &s.groups[group]; {
	case t.count == 0:
		return null, nil
	case s.of == lang.Double:
		return lang.Value{Float: scale(t.sum.rounded()) / float64(t.count)}, nil
	case s.mean:
		return lang.Value{Int: s.a.Quo(t.sum.toBig(&s.a), s.b.SetInt64(t.count)).Int64()}, nil
	case !t.sum.fits():
		return null, s.overflow
	default:
		return lang.Value{Int: int64(t.sum.low)}, nil
	}
}

func (s *intSum) export(dst []byte, group int32) []byte {
	t := &s.groups[group]
	return appendInt(appendInt(appendInt(dst, t.count), t.sum.high), int64(t.sum.low))
}

func (s *intSum) merge(group int32, saved *reader, sign int64) {
	count := saved.int()
	s.groups[group].add(int128{high: saved.int(), low: uint64(saved.int())}, count, sign)
}

type decimalTotal struct {
	sum   decimal.Number
	count int64
}

type decimalSum struct {
	groups[decimalTotal]
	mean       bool
	of         lang.Type
	calculator decimal.Calculator
	x, y       decimal.Number
	text       []byte
	arena      column.Arena
}

// clear keeps the memory of the digits, as groups are often used again.
func (s *decimalSum) clear(group int32) {
	t := &s.groups[group]
	t.sum.Digits.SetInt64(0)
	t.sum.Scale, t.count = 0, 0
}

func (s *decimalSum) change(group int32, in *Input, row int32, sign int64) {
	t := &s.groups[group]
	if s.calculator.Parse(&s.x, in.Arg.Texts[row]); sign > 0 {
		s.calculator.Add(&t.sum, &s.x)
	} else {
		s.calculator.Subtract(&t.sum, &s.x)
	}
	t.count += sign
}

func (s *decimalSum) result(group int32) (_ lang.Value, err error) {
	t := &s.groups[group]
	if t.count == 0 {
		return null, nil
	}
	s.x.Digits.Set(&t.sum.Digits)
	if s.x.Scale = t.sum.Scale; s.mean {
		s.y.Digits.SetInt64(t.count)
		s.y.Scale = 0
		s.calculator.Divide(&s.x, &s.y)
	}
	s.text, err = s.calculator.Append(s.text[:0], &s.x, s.of)
	return lang.Value{Text: s.arena.String(s.text)}, err
}

func (s *decimalSum) export(dst []byte, group int32) []byte {
	t := &s.groups[group]
	return appendBig(appendInt(appendInt(dst, t.count), int64(t.sum.Scale)), &t.sum.Digits)
}

func (s *decimalSum) merge(group int32, saved *reader, sign int64) {
	t := &s.groups[group]
	t.count += sign * saved.int()
	s.x.Scale = saved.within(0, scalar.MaxDecimalDigits)
	saved.big(&s.x.Digits, sign)
	s.calculator.Add(&t.sum, &s.x)
}
