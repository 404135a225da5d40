package aggregate

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// arrivals keeps each group's values in the order in which they came. Of equal values, the oldest leaves first.
type arrivals[T comparable] struct {
	lists[T]
	// copies finds the oldest and newest copy of a value, if rows leave in any order. A link's note is the next copy.
	copies map[member[T]]ends
	pick   func(group int32) (lang.Value, error)
}

func newArrivals[T comparable](d domain[T], departure plan.Departure) *arrivals[T] {
	a := &arrivals[T]{lists: lists[T]{domain: d}}
	if departure == plan.LeaveAnyhow {
		a.copies = map[member[T]]ends{}
	}
	return a
}

func (a *arrivals[T]) add(group int32, value T) {
	at := a.push(group, value)
	if a.copies == nil {
		return
	}
	key := member[T]{group, a.nodes[at].value}
	chain := a.copies[key]
	if chain.head == 0 {
		chain.head = at
	} else {
		a.nodes[chain.tail].note = int64(at)
	}
	a.copies[key] = ends{chain.head, at}
}

func (a *arrivals[T]) remove(group int32, value T) {
	at := a.groups[group].head
	if a.copies != nil {
		chain := a.copies[member[T]{group, value}]
		if at = chain.head; at == chain.tail {
			delete(a.copies, member[T]{group, value})
		} else {
			a.copies[member[T]{group, a.nodes[at].value}] = ends{int32(a.nodes[at].note), chain.tail}
		}
	}
	if at != 0 {
		a.unlink(group, at)
	}
}

func (a *arrivals[T]) change(group int32, in *Input, row int32, sign int64) {
	if sign > 0 {
		a.add(group, a.read(in, row))
	} else {
		a.remove(group, a.read(in, row))
	}
}

func (a *arrivals[T]) result(group int32) (lang.Value, error) {
	if a.groups[group].head == 0 {
		return null, nil
	}
	return a.pick(group)
}

func (a *arrivals[T]) clear(group int32) {
	for list := &a.groups[group]; list.head != 0; {
		a.remove(group, a.nodes[list.head].value)
	}
}

func (a *arrivals[T]) merge(group int32, saved *reader, _ int64) {
	for saved.more() {
		a.add(group, a.load(saved))
	}
}

// newEnd makes FIRST or LAST.
func newEnd[T comparable](d domain[T], last bool, departure plan.Departure) tally {
	if departure == plan.NeverLeave {
		return &single[T]{domain: d, beats: func(challenger, holder T) bool { return last && challenger != holder }}
	}
	a := newArrivals(d, departure)
	a.pick = func(group int32) (lang.Value, error) {
		if last {
			return d.value(a.nodes[a.groups[group].tail].value), nil
		}
		return d.value(a.nodes[a.groups[group].head].value), nil
	}
	return a
}

// maxJoined is the most bytes that LISTAGG gives.
const maxJoined = 16 << 20

var errJoined = fmt.Errorf("the result of LISTAGG is longer than %d MiB", maxJoined>>20)

// joiner builds a result of LISTAGG.
type joiner struct {
	separator string
	text      []byte
	started   bool
	arena     column.Arena
}

// add reports whether there is room for more.
func (j *joiner) add(text string) bool {
	if j.started {
		j.text = append(j.text, j.separator...)
	}
	j.text, j.started = append(j.text, text...), true
	return len(j.text) <= maxJoined
}

func (j *joiner) finish() (lang.Value, error) {
	text := j.text
	j.text, j.started = text[:0], false
	if len(text) > maxJoined {
		return null, errJoined
	}
	return lang.Value{Text: j.arena.String(text)}, nil
}

func newJoin(aggregation plan.Aggregation, departure plan.Departure) tally {
	a, j := newArrivals(textDomain(lang.Varchar.Type()), departure), joiner{separator: aggregation.Parameter.Text}
	a.pick = func(group int32) (lang.Value, error) {
		for node := range a.all(group) {
			if !j.add(node.value) {
				break
			}
		}
		return j.finish()
	}
	return a
}
