package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// topN keeps each key's first rows in top. The others wait in rest, unless no row ever leaves.
type topN struct {
	eager
	n         int64
	keepsRest bool
	store     *state.Store
	keys      *state.Keys
	sizes     state.Index[int64]
	top, rest *sortedSlots
	picks     picks
}

func newTopN(n *plan.Node, op *plan.TopN) *topN {
	store, order := state.NewStore(n.Reads[0]), totalOrder(op.Order, n.Reads[0])
	compare := func(x, y int32) int { return compareRows(&store.Batch, order, int(x), int(y)) }
	return &topN{n: op.N, keepsRest: n.Inputs[0].Flow != plan.Stream, store: store, keys: state.NewKeys(op.Keys),
		top: newSortedSlots(compare), rest: newSortedSlots(compare)}
}

func (t *topN) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	t.keys.Read(b)
	for row, slot := range t.store.Put(b) {
		id := t.sizes.Add(t.keys, row)
		if b.Sign(row) == column.Enter {
			t.insert(id, slot, b.Steps[row], out)
		} else {
			t.delete(id, slot, b.Steps[row], out)
		}
		if t.sizes.Values[id] == 0 {
			t.sizes.Remove(id)
		}
	}
	t.picks.flush(out, &t.store.Batch)
}

func (t *topN) insert(id, slot int32, step column.Step, out *Output) {
	if t.sizes.Values[id] == t.n {
		last := t.top.last(id)
		if last == state.None || t.top.compare(slot, last) >= 0 {
			t.setAside(id, slot)
			return
		}
		t.top.remove(id, last)
		t.picks.add(out, last, step, column.Leave)
		t.setAside(id, last)
		t.sizes.Values[id]--
	}
	t.top.add(id, slot)
	t.picks.add(out, slot, step, column.Enter)
	t.sizes.Values[id]++
}

func (t *topN) setAside(id, slot int32) {
	if t.keepsRest && t.n > 0 {
		t.rest.add(id, slot)
	} else {
		t.store.Drop(slot)
	}
}

func (t *topN) delete(id, like int32, step column.Step, out *Output) {
	defer t.store.Drop(like)
	if slot := t.rest.removeEqual(id, like); slot != state.None {
		t.store.Drop(slot)
		return
	}
	slot := t.top.removeEqual(id, like)
	if slot == state.None {
		return
	}
	t.picks.add(out, slot, step, column.Leave)
	t.store.Drop(slot)
	t.sizes.Values[id]--
	if next := t.rest.first(id); next != state.None {
		t.rest.remove(id, next)
		t.insert(id, next, step, out)
	}
}

func (t *topN) Save() []*column.Batch {
	return []*column.Batch{t.store.Copy(append(t.top.all(), t.rest.all()...))}
}

func (t *topN) Load(tables []*column.Batch) { t.Run(tables, Progress{}, discard()) }
