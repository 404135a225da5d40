package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// rangeWindow is a time window. It sends a row on at once, dated at the slide at which it enters,
// and keeps it if it is to leave.
type rangeWindow struct {
	eager
	*plan.Range
	store   *state.Store
	held    state.Queue[heldRow]
	horizon int64
	picks   picks
	restepped
}

type heldRow struct {
	leaves int64
	slot   int32
}

func newRange(n *plan.Node, op *plan.Range) *rangeWindow {
	return &rangeWindow{Range: op, store: state.NewUndatedStore(n.Types()), horizon: column.Dawn}
}

func (w *rangeWindow) Run(in []*column.Batch, p Progress, out *Output) {
	if w.Length == plan.Endless {
		w.pass(in[0], out)
		return
	}
	for row, slot := range w.store.Put(in[0]) {
		step := in[0].Steps[row]
		leaves := w.Slide.Ceiling(column.Later(step.Time, w.Length))
		if step = w.entry(step); leaves == step.Time {
			w.store.Drop(slot)
			continue
		}
		w.horizon = step.Time
		if w.Drain {
			w.horizon = leaves - w.Slide.Every
		}
		w.expire(step.Time+1, out)
		w.picks.add(out, slot, step, column.Enter)
		if leaves == column.Forever {
			w.store.Drop(slot)
		} else {
			w.held.Push(heldRow{leaves, slot})
		}
	}
	w.expire(p.Until, out)
	w.picks.flush(out, &w.store.Batch)
}

// entry returns the step at which a row enters.
func (w *rangeWindow) entry(own column.Step) column.Step {
	if w.Slide.Every == 0 {
		return own
	}
	return column.Step{Time: w.Slide.Ceiling(own.Time)}
}

// pass is all that a window without end does: it dates its rows, and copies none.
func (w *rangeWindow) pass(b *column.Batch, out *Output) {
	if b.Len() == 0 {
		return
	}
	entering := w.of(b)
	for row, step := range b.Steps {
		entering.Steps[row] = w.entry(step)
	}
	// Some rows may have no slide left before the end of time.
	if entering.Truncate(entering.CountBefore(column.Forever)); entering.Len() > 0 {
		w.horizon = entering.Steps[entering.Len()-1].Time
		out.Send(entering)
	}
}

func (w *rangeWindow) expire(before int64, out *Output) {
	for w.held.Len() > 0 && w.held.Front().leaves < before {
		row := w.held.Pop()
		w.picks.add(out, row.slot, column.Step{Time: row.leaves}, column.Leave)
		w.store.Drop(row.slot)
		if out.Len() >= 4*fullBatch {
			w.picks.flush(out, &w.store.Batch)
		}
	}
}

func (w *rangeWindow) Move(p Progress) Progress {
	p.Horizon = max(p.Horizon, w.horizon)
	return p
}

func (w *rangeWindow) Save() []*column.Batch {
	var slots []int32
	var leaves []int64
	for _, row := range w.held.Items() {
		slots, leaves = append(slots, row.slot), append(leaves, row.leaves)
	}
	return []*column.Batch{withNumbers(w.store.Copy(slots), leaves)}
}

func (w *rangeWindow) Load(tables []*column.Batch) {
	for row, slot := range w.store.Put(tables[0]) {
		w.held.Push(heldRow{lastNumbers(tables[0])[row], slot})
	}
}
