package aggregate

import (
	"cmp"
	"math"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// ranked is an aggregate that reads its values in sorted order.
type ranked[T comparable] struct {
	trees[T]
	// pick gives the result of a tree that is not empty.
	pick func(root int32) (lang.Value, error)
}

func (r *ranked[T]) result(group int32) (lang.Value, error) {
	if r.groups[group] == 0 {
		return null, nil
	}
	return r.pick(r.groups[group])
}

func newPercentile[T comparable](a plan.Aggregation, d domain[T]) state {
	r, fraction := &ranked[T]{trees: trees[T]{domain: d}}, a.Parameter.Float
	if a.Function == "MEDIAN" {
		fraction = 0.5
	}
	at := func(root int32, rank float64) lang.Value {
		if a.Descending {
			rank = float64(r.size(root)-1) - rank
		}
		return d.value(r.at(root, int64(rank)))
	}
	r.pick = func(root int32) (lang.Value, error) {
		size := float64(r.size(root))
		if a.Function == "PERCENTILE_DISC" {
			// 0.07 * 100 comes out a hair above 7, and must not go up to 8.
			return at(root, max(math.Ceil(fraction*size*(1-1e-15))-1, 0)), nil
		}
		rank, part := math.Modf(fraction * (size - 1))
		if part == 0 {
			return at(root, rank), nil
		}
		return interpolate(at(root, rank), at(root, rank+1), part), nil
	}
	return r
}

// interpolate goes a part of the way from one DOUBLE or time to another.
func interpolate(from, to lang.Value, part float64) lang.Value {
	if from.Int > to.Int {
		from, to, part = to, from, 1-part
	}
	gap := uint64(to.Int - from.Int)
	from.Int += int64(min(uint64(math.Round(float64(gap)*part)), gap))
	if step := to.Float - from.Float; finite(step) {
		from.Float += float64(step * part)
	} else {
		from.Float = from.Float*(1-part) + to.Float*part
	}
	return from
}

// meanDeviation has each node sum how far its subtree's values lie above its own, so that the
// values on one side of the mean are summed along one path. Equal multisets have equal trees,
// and so round alike.
type meanDeviation struct {
	ranked[int64]
	excess groups[float64]
}

func newMeanDeviation() state {
	m := new(meanDeviation)
	m.domain, m.priority, m.pick = numberDomain(lang.Double.Type()), scramble, m.deviation
	m.summarise = func(at int32) {
		m.excess.grow(len(m.nodes))
		node := &m.nodes[at]
		m.excess[at] = m.above(node.children[0], keyFloat(node.value)) + m.above(node.children[1], keyFloat(node.value))
	}
	return m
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
	return m.excess[at] + float64(float64(m.size(at))*(keyFloat(m.nodes[at].value)-level))
}

func (m *meanDeviation) deviation(root int32) (lang.Value, error) {
	origin, size := keyFloat(m.nodes[root].value), float64(m.size(root))
	if !finite(keyFloat(m.at(root, 0))) || !finite(keyFloat(m.at(root, m.size(root)-1))) {
		return lang.Value{Float: math.NaN()}, nil
	}
	mean, below := m.excess[root]/size, 0.0
	for at := root; at != 0; {
		node := &m.nodes[at]
		value := keyFloat(node.value)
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

// sortedText is a value of LISTAGG with its sort key.
type sortedText struct {
	key  lang.Value
	text string
}

func sortedTextDomain(t lang.Type, descending bool) domain[sortedText] {
	return domain[sortedText]{
		read: func(in *Input, row int32) sortedText { return sortedText{in.Order.Value(int(row)), in.Arg.Texts[row]} },
		own: func(v sortedText) sortedText {
			v.key.Text, v.text = strings.Clone(v.key.Text), strings.Clone(v.text)
			return v
		},
		compare: func(a, b sortedText) int {
			if descending {
				a.key, b.key = b.key, a.key
			}
			return cmp.Or(column.Compare(t, a.key, b.key), cmp.Compare(a.text, b.text))
		},
		save: func(dst []byte, v sortedText) []byte {
			if dst = appendText(dst, v.text); v.key.Null {
				return appendInt(dst, 0)
			}
			return appendText(appendInt(appendInt(appendInt(dst, 1), v.key.Int), floatKey(v.key.Float)), v.key.Text)
		},
		load: func(saved *reader) sortedText {
			v := sortedText{key: null, text: saved.text()}
			if saved.int() != 0 {
				v.key = lang.Value{Int: saved.int(), Float: keyFloat(saved.int()), Text: saved.text()}
			}
			return v
		},
	}
}

// newSortedJoin makes LISTAGG with a sort key. Ties go by the text.
func newSortedJoin(a plan.Aggregation) state {
	r := &ranked[sortedText]{trees: trees[sortedText]{domain: sortedTextDomain(a.Order.Type, a.Descending)}}
	j := joiner{separator: a.Parameter.Text}
	add := func(node *branch[sortedText]) bool {
		room := j.add(node.value.text)
		for i := int64(1); room && !a.Distinct && i < node.copies; i++ {
			room = j.add(node.value.text)
		}
		return room
	}
	r.pick = func(root int32) (lang.Value, error) {
		r.walk(root, add)
		return j.finish()
	}
	return r
}
