package aggregate

import (
	"cmp"
	"math"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// meanDeviation is AVEDEV. It keeps each group's values in a treap whose shape depends on them
// alone, so that equal multisets round alike.
type meanDeviation struct {
	groups[int32]
	pool[branch]
}

type branch struct {
	// value is a column.FloatKey.
	value    int64
	children [2]int32
	priority uint64
	// size counts the copies of all values in the subtree.
	copies, size int64
	// excess sums how far those lie above this value, so that all on one side of the mean are summed along one path.
	excess float64
}

// scramble is a permutation of the integers that keeps nothing of their order.
func scramble(n int64) uint64 {
	x := uint64(n)
	for range 3 {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	}
	return x
}

// above sums how far a subtree's values lie above a level.
func (m *meanDeviation) above(at int32, level float64) float64 {
	if at == 0 {
		return 0
	}
	return m.nodes[at].excess + float64(float64(m.size(at))*(column.KeyFloat(m.nodes[at].value)-level))
}

func (m *meanDeviation) result(group int32) (lang.Value, error) {
	root := m.groups[group]
	if root == 0 {
		return null, nil
	}
	origin, size := column.KeyFloat(m.nodes[root].value), float64(m.size(root))
	if !finite(column.KeyFloat(m.at(root, 0))) || !finite(column.KeyFloat(m.at(root, m.size(root)-1))) {
		return lang.Value{Float: math.NaN()}, nil
	}
	mean, below := m.nodes[root].excess/size, 0.0
	for at := root; at != 0; {
		node := &m.nodes[at]
		value := column.KeyFloat(node.value)
		gap := mean - (value - origin)
		if at = node.children[0]; gap > 0 {
			below += float64(gap*float64(node.copies+m.size(at))) - m.above(at, value)
			at = node.children[1]
		}
	}
	if !finite(mean) || !finite(below) {
		return null, errFloatSum
	}
	// What lies below the mean balances what lies above it.
	return lang.Value{Float: below / size * 2}, nil
}

func (m *meanDeviation) size(at int32) int64 {
	if at == 0 {
		return 0
	}
	return m.nodes[at].size
}

func (m *meanDeviation) refresh(at int32) int32 {
	node := &m.nodes[at]
	node.size = node.copies + m.size(node.children[0]) + m.size(node.children[1])
	node.excess = m.above(node.children[0], column.KeyFloat(node.value)) + m.above(node.children[1], column.KeyFloat(node.value))
	return at
}

// adjust adds or removes copies of a value under a node, and returns the subtree's new root.
func (m *meanDeviation) adjust(at int32, value int64, copies int64) int32 {
	if at == 0 {
		return m.sprout(value, copies)
	}
	order := cmp.Compare(value, m.nodes[at].value)
	if order == 0 {
		node := &m.nodes[at]
		if node.copies += copies; node.copies > 0 {
			return m.refresh(at)
		}
		children := node.children
		m.release(at)
		return m.join(children[0], children[1])
	}
	side := min(max(order, 0), 1)
	child := m.adjust(m.nodes[at].children[side], value, copies)
	if child == 0 || m.nodes[child].priority <= m.nodes[at].priority {
		m.nodes[at].children[side] = child
		return m.refresh(at)
	}
	m.nodes[at].children[side] = m.nodes[child].children[1-side]
	m.nodes[child].children[1-side] = m.refresh(at)
	return m.refresh(child)
}

func (m *meanDeviation) sprout(value int64, copies int64) int32 {
	if copies <= 0 {
		return 0
	}
	return m.refresh(m.take(branch{value: value, priority: scramble(value), copies: copies}))
}

// join makes one tree of two, the first of which has the smaller values.
func (m *meanDeviation) join(low, high int32) int32 {
	switch {
	case low == 0 || high == 0:
		return low + high
	case m.nodes[low].priority > m.nodes[high].priority:
		m.nodes[low].children[1] = m.join(m.nodes[low].children[1], high)
		return m.refresh(low)
	}
	m.nodes[high].children[0] = m.join(low, m.nodes[high].children[0])
	return m.refresh(high)
}

// at returns the value with a rank, counted from 0.
func (m *meanDeviation) at(root int32, rank int64) int64 {
	for {
		node := &m.nodes[root]
		switch before := m.size(node.children[0]); {
		case rank < before:
			root = node.children[0]
		case rank < before+node.copies:
			return node.value
		default:
			root, rank = node.children[1], rank-before-node.copies
		}
	}
}

func (m *meanDeviation) fell(at int32) {
	if at != 0 {
		children := m.nodes[at].children
		m.release(at)
		m.fell(children[0])
		m.fell(children[1])
	}
}

func (m *meanDeviation) clear(group int32) {
	m.fell(m.groups[group])
	m.groups[group] = 0
}

func (m *meanDeviation) change(group int32, in *Input, row int32, sign int64) {
	m.groups[group] = m.adjust(m.groups[group], column.FloatKey(in.Arg.Floats[row]), sign)
}

func (m *meanDeviation) export(dst []byte, group int32) []byte {
	return m.appendTree(dst, m.groups[group])
}

func (m *meanDeviation) appendTree(dst []byte, at int32) []byte {
	if at == 0 {
		return dst
	}
	node := &m.nodes[at]
	dst = appendInt(appendInt(m.appendTree(dst, node.children[0]), node.value), node.copies)
	return m.appendTree(dst, node.children[1])
}

func (m *meanDeviation) merge(group int32, saved *reader, sign int64) {
	for saved.more() {
		m.groups[group] = m.adjust(m.groups[group], saved.int(), sign*saved.int())
	}
}
