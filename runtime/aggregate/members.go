package aggregate

import (
	"math/bits"

	"github.com/weir-cql/weir/runtime/column"
)

// members finds the node that a group has for a value. Its table is probed linearly and holds the
// values themselves, so a lookup misses the processor's cache once where a map does so twice.
type members[T comparable] struct {
	table []membership[T]
	size  int
	hash  func(T) uint64
}

// membership is empty if its node is 0.
type membership[T comparable] struct {
	value       T
	group, node int32
}

func (m *members[T]) home(group int32, value T) int {
	const odd = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(m.hash(value)+uint64(group)*odd, 0xD6E8FEB86659FD93)
	return int((high ^ low) * odd >> (64 - bits.TrailingZeros(uint(len(m.table)))))
}

// place returns where a member is, or where add is to put it.
func (m *members[T]) place(group int32, value T) int {
	if 2*m.size >= len(m.table) {
		old := m.table
		m.table = column.Extend([]membership[T](nil), max(2*len(old), 16))
		for _, e := range old {
			if e.node != 0 {
				m.table[m.probe(e.group, e.value)] = e
			}
		}
	}
	return m.probe(group, value)
}

func (m *members[T]) probe(group int32, value T) int {
	for at := m.home(group, value); ; at = (at + 1) & (len(m.table) - 1) {
		if e := &m.table[at]; e.node == 0 || e.group == group && e.value == value {
			return at
		}
	}
}

func (m *members[T]) add(at int, e membership[T]) { m.table[at], m.size = e, m.size+1 }

// remove moves later members back into the gap, where their probes would otherwise end.
func (m *members[T]) remove(gap int) {
	mask := len(m.table) - 1
	for at := (gap + 1) & mask; m.table[at].node != 0; at = (at + 1) & mask {
		if e := m.table[at]; (at-m.home(e.group, e.value))&mask >= (at-gap)&mask {
			m.table[gap], gap = e, at
		}
	}
	m.table[gap], m.size = membership[T]{}, m.size-1
}
