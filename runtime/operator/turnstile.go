package operator

import (
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// turnstile gives the changes of a window that a row may enter and leave within one step. Such a
// row is never seen.
type turnstile struct {
	store   *state.Store
	entered []int32
	fresh   []bool
	picks   picks
}

func (t *turnstile) enter(slot int32) {
	t.fresh = state.Reach(t.fresh, slot)
	t.fresh[slot] = true
	t.entered = append(t.entered, slot)
}

func (t *turnstile) leave(slot int32, step column.Step, out *Output) {
	if int(slot) < len(t.fresh) && t.fresh[slot] {
		t.fresh[slot] = false
	} else {
		t.picks.add(out, slot, step, column.Leave)
	}
	t.store.Drop(slot)
}

// each calls change for every row of a batch, and gives the changes of each step.
func (t *turnstile) each(b *column.Batch, out *Output, change func(row int, slot int32)) {
	for row, slot := range t.store.Put(b) {
		change(row, slot)
		if row+1 < b.Len() && b.Steps[row+1] == b.Steps[row] {
			continue
		}
		for _, slot := range t.entered {
			if t.fresh[slot] {
				t.fresh[slot] = false
				t.picks.add(out, slot, b.Steps[row], column.Enter)
			}
		}
		t.entered = t.entered[:0]
	}
	t.picks.flush(out, &t.store.Batch)
}
