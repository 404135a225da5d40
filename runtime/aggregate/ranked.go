package aggregate

import (
	"cmp"
	"math"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// ranked is an aggregate that reads its values in sorted order.
type ranked[T comparable] struct {
	groups[state.Tree]
	domain[T]
	forest state.Forest[T]
	// pick gives the result of a tree that is not empty.
	pick func(tree state.Tree) (lang.Value, error)
}

func newRanked[T comparable](d domain[T]) *ranked[T] {
	return &ranked[T]{domain: d, forest: state.Forest[T]{Compare: d.compare, Own: d.own}}
}

func (r *ranked[T]) at(tree state.Tree, rank int64) lang.Value {
	return r.value(r.forest.At(tree, rank))
}

func (r *ranked[T]) clear(group int32) { r.forest.Clear(&r.groups[group]) }

func (r *ranked[T]) change(group int32, in *Input, row int32, sign int64) {
	r.forest.Change(&r.groups[group], r.read(in, row), sign)
}

func (r *ranked[T]) result(group int32) (lang.Value, error) {
	if r.groups[group].Len == 0 {
		return null, nil
	}
	return r.pick(r.groups[group])
}

func (r *ranked[T]) export(dst []byte, group int32) []byte {
	for value, copies := range r.forest.All(r.groups[group]) {
		dst = appendInt(r.save(dst, value), copies)
	}
	return dst
}

func (r *ranked[T]) merge(group int32, saved *reader, sign int64) {
	for saved.more() {
		r.forest.Change(&r.groups[group], r.load(saved), sign*saved.int())
	}
}

func newPercentile[T comparable](a plan.Aggregation, d domain[T]) tally {
	r, fraction := newRanked(d), a.Parameter.Float
	if a.Function == "MEDIAN" {
		fraction = 0.5
	}
	at := func(tree state.Tree, rank float64) lang.Value {
		if a.Descending {
			rank = float64(tree.Len-1) - rank
		}
		return r.at(tree, int64(rank))
	}
	r.pick = func(tree state.Tree) (lang.Value, error) {
		size := float64(tree.Len)
		if a.Function == "PERCENTILE_DISC" {
			// 0.07 * 100 comes out a hair above 7, and must not go up to 8.
			return at(tree, max(math.Ceil(fraction*size*(1-1e-15))-1, 0)), nil
		}
		rank, part := math.Modf(fraction * (size - 1))
		if part == 0 {
			return at(tree, rank), nil
		}
		return interpolate(at(tree, rank), at(tree, rank+1), part), nil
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
			return appendText(appendInt(appendInt(appendInt(dst, 1), v.key.Int), column.FloatKey(v.key.Float)), v.key.Text)
		},
		load: func(saved *reader) sortedText {
			v := sortedText{key: null, text: saved.text()}
			if saved.int() != 0 {
				v.key = lang.Value{Int: saved.int(), Float: column.KeyFloat(saved.int()), Text: saved.text()}
			}
			return v
		},
	}
}

// newSortedJoin makes LISTAGG with a sort key. Ties go by the text.
func newSortedJoin(a plan.Aggregation) tally {
	r, j := newRanked(sortedTextDomain(a.Order.Type, a.Descending)), joiner{separator: a.Parameter.Text}
	r.pick = func(tree state.Tree) (lang.Value, error) {
		for value, copies := range r.forest.All(tree) {
			room := j.add(value.text)
			for ; room && !a.Distinct && copies > 1; copies-- {
				room = j.add(value.text)
			}
			if !room {
				break
			}
		}
		return j.finish()
	}
	return r
}
