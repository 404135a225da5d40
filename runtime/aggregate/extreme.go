package aggregate

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// newExtreme makes MAX for direction 1 and MIN for -1.
func newExtreme[T comparable](d domain[T], direction int, departure plan.Departure) tally {
	beats := func(a, b T) bool { return d.compare(a, b)*direction > 0 }
	switch departure {
	case plan.LeaveInOrder:
		return &monotonic[T]{lists: lists[T]{domain: d}, beats: beats}
	case plan.LeaveAnyhow:
		s := newRanked(d)
		s.pick = func(tree state.Tree) (lang.Value, error) {
			return s.at(tree, (tree.Len-1)*int64(max(direction, 0))), nil
		}
		return s
	}
	var s tally = &single[T]{domain: d, beats: beats}
	if numbers, ok := s.(*single[int64]); ok {
		return &singleNumber{single: *numbers, flip: int64(direction) >> 63}
	}
	return s
}

type champion[T comparable] struct {
	value T
	set   bool
}

// single keeps one value for each group, until another beats it. It is saved as a list of at most one.
type single[T comparable] struct {
	groups[champion[T]]
	domain[T]
	beats func(challenger, holder T) bool
}

func (s *single[T]) offer(group int32, value T) {
	if c := &s.groups[group]; !c.set || s.beats(value, c.value) {
		*c = champion[T]{s.own(value), true}
	}
}

func (s *single[T]) change(group int32, in *Input, row int32, _ int64) {
	s.offer(group, s.read(in, row))
}

func (s *single[T]) result(group int32) (lang.Value, error) {
	if c := s.groups[group]; c.set {
		return s.value(c.value), nil
	}
	return null, nil
}

func (s *single[T]) export(dst []byte, group int32) []byte {
	if c := s.groups[group]; c.set {
		return s.save(dst, c.value)
	}
	return dst
}

func (s *single[T]) merge(group int32, saved *reader, _ int64) {
	for saved.more() {
		s.offer(group, s.load(saved))
	}
}

// singleNumber adds a tight loop. Flipping all bits turns MIN into MAX.
type singleNumber struct {
	single[int64]
	flip int64
}

func (s *singleNumber) sprint(program []Instruction, arg, _ *column.Vector) int {
	champions, flip := s.groups, s.flip
	for i, step := range program {
		if step.Action != Add {
			return i
		}
		var value int64
		if s.doubles {
			value = column.FloatKey(arg.Floats[step.Row])
		} else {
			value = arg.Ints[step.Row]
		}
		c := &champions[step.Group]
		if c.set {
			value = max(value^flip, c.value^flip) ^ flip
		}
		*c = champion[int64]{value, true}
	}
	return len(program)
}

// monotonic keeps, oldest first, only the values that no later one beats. The first is the result.
type monotonic[T comparable] struct {
	lists[T]
	beats func(a, b T) bool
}

func (m *monotonic[T]) move(group int32, value T, sign int64) {
	list := &m.groups[group]
	if sign < 0 {
		if list.head != 0 && m.nodes[list.head].value == value {
			m.unlink(group, list.head)
		}
		return
	}
	for list.tail != 0 && m.beats(value, m.nodes[list.tail].value) {
		m.unlink(group, list.tail)
	}
	m.push(group, value)
}

func (m *monotonic[T]) change(group int32, in *Input, row int32, sign int64) {
	m.move(group, m.read(in, row), sign)
}

func (m *monotonic[T]) result(group int32) (lang.Value, error) {
	if head := m.groups[group].head; head != 0 {
		return m.value(m.nodes[head].value), nil
	}
	return null, nil
}

func (m *monotonic[T]) merge(group int32, saved *reader, sign int64) {
	for saved.more() {
		m.move(group, m.load(saved), sign)
	}
}
