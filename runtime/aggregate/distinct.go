package aggregate

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// distinct shows another aggregate only the first copy of a value to come and the last to go.
// A link's note counts the copies.
type distinct[T comparable] struct {
	lists[T]
	index members[T]
	// counts says that values leave, so that their copies matter.
	counts bool
	inner  state
	// shown holds the one value that inner is shown.
	shown Input
}

func newDistinct[T comparable](d domain[T], t lang.Type, inner state, counts bool) state {
	return &distinct[T]{lists: lists[T]{domain: d}, index: members[T]{hash: d.hash}, counts: counts, inner: inner, shown: Input{Arg: &column.Vector{Type: t}}}
}

func (d *distinct[T]) grow(count int) {
	d.groups.grow(count)
	d.inner.grow(count)
}

func (d *distinct[T]) adjust(group int32, value T, copies int64) {
	place := d.index.place(group, value)
	at := d.index.table[place].node
	if at == 0 {
		at = d.push(group, value)
		d.index.add(place, membership[T]{d.nodes[at].value, group, at})
		d.show(group, value, 1)
	} else if !d.counts {
		return
	}
	if d.nodes[at].note += copies; d.nodes[at].note <= 0 {
		d.index.remove(place)
		d.unlink(group, at)
		d.show(group, value, -1)
	}
}

func (d *distinct[T]) show(group int32, value T, sign int64) {
	d.shown.Arg.Resize(0)
	d.shown.Arg.Append(d.value(value))
	d.inner.change(group, &d.shown, 0, sign)
}

func (d *distinct[T]) change(group int32, in *Input, row int32, sign int64) {
	d.adjust(group, d.read(in, row), sign)
}

func (d *distinct[T]) result(group int32) (lang.Value, error) { return d.inner.result(group) }

func (d *distinct[T]) clear(group int32) {
	for node := range d.all(group) {
		d.index.remove(d.index.probe(group, node.value))
	}
	d.lists.clear(group)
	d.inner.clear(group)
}

func (d *distinct[T]) export(dst []byte, group int32) []byte {
	for node := range d.all(group) {
		dst = appendInt(d.save(dst, node.value), node.note)
	}
	return dst
}

func (d *distinct[T]) merge(group int32, saved *reader, sign int64) {
	for saved.more() {
		if value, copies := d.load(saved), saved.int(); !saved.failed {
			d.adjust(group, value, sign*copies)
		}
	}
}
