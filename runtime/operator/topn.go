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
	groups    state.Index[struct{}]
	top, rest *sortedSlots
	picks     picks
}

func newTopN(n *plan.Node, op *plan.TopN) *topN {
	store, order := state.NewUndatedStore(n.Reads[0]), totalOrder(op.Order, n.Reads[0])
	return &topN{n: op.N, keepsRest: n.Inputs[0].RowsLeave(), store: store, keys: state.NewKeys(op.Keys),
		top: newSortedSlots(store, order, nil), rest: newSortedSlots(store, order, nil)}
}

func (t *topN) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	t.keys.Read(b)
	for row, slot := range t.store.Put(b) {
		id := t.groups.Add(t.keys, row)
		if b.Sign(row) == column.Enter {
			t.insert(id, slot, b.Steps[row], out)
		} else {
			t.delete(id, slot, b.Steps[row], out)
		}
		if t.top.len(id) == 0 {
			t.groups.Remove(id)
		}
	}
	t.picks.flush(out, &t.store.Batch)
}

func (t *topN) insert(id, slot int32, step column.Step, out *Output) {
	if t.top.len(id) == t.n {
		last := t.top.last(id)
		if last == state.None || t.top.compare(slot, last) >= 0 {
			t.setAside(id, slot)
			return
		}
		last = t.top.remove(id, last)
		t.picks.add(out, last, step, column.Leave)
		t.setAside(id, last)
	}
	t.top.add(id, slot)
	t.picks.add(out, slot, step, column.Enter)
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
	if slot := t.rest.remove(id, like); slot != state.None {
		t.store.Drop(slot)
		return
	}
	slot := t.top.remove(id, like)
	if slot == state.None {
		return
	}
	t.picks.add(out, slot, step, column.Leave)
	t.store.Drop(slot)
	if next := t.rest.first(id); next != state.None {
		t.insert(id, t.rest.remove(id, next), step, out)
	}
}

func (t *topN) Save() []*column.Batch {
	return []*column.Batch{t.store.Copy(t.rest.appendAll(t.top.appendAll(nil)))}
}

func (t *topN) Load(tables []*column.Batch) { t.Run(tables, Progress{}, discard()) }
