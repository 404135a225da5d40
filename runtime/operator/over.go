package operator

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// over is SQL's OVER. It keeps the arguments of the rows in each key's frame, and a running result
// per key. With a frame of time, a key is forgotten when its frame is empty.
type over struct {
	*plan.Over
	accumulators
	store    *state.Store
	keys     *state.Keys
	keyTypes []lang.Type
	frames   state.Index[state.List]
	links    state.Links
	// byAge has the rows of all frames of time, oldest first.
	byAge  state.Queue[framedRow]
	ids    []int32
	oldest picks
	// added holds the new columns, and result those beside the input's.
	added  *column.Batch
	result column.Batch
}

type framedRow struct{ slot, id int32 }

func newOver(n *plan.Node, op *plan.Over) (*over, error) {
	types := n.Reads[0]
	needed := make([]bool, len(types))
	plan.Mark(needed, op.Oldest...)
	for _, call := range op.Calls {
		plan.MarkRead(needed, call.Arg, call.Order)
	}
	stored := make([]lang.Type, len(types))
	for i := range stored {
		if needed[i] {
			stored[i] = types[i]
		}
	}
	o := &over{Over: op, store: state.NewStore(stored), keys: state.NewKeys(op.Keys), keyTypes: typesAt(types, op.Keys),
		added: column.NewBatch(n.Types())}
	departure := plan.LeaveInOrder
	if op.Preceding == plan.Endless {
		departure = plan.NeverLeave
	}
	var err error
	o.accumulators, err = newAccumulators(n, op.Calls, len(types), departure)
	return o, err
}

// Eager holds for a frame of rows; one of time includes the later rows of its step.
func (o *over) Eager() bool { return o.Rows }

func (o *over) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	if b.Len() == 0 {
		return
	}
	o.keys.Read(b)
	slots := o.store.Put(b)
	for from, to := 0, 0; from < b.Len(); from = to {
		to = from + 1
		if !o.Rows {
			to = b.StepEnd(from)
			o.expire(b.Steps[from].Time)
		}
		o.ids = o.ids[:0]
		for row := from; row < to; row++ {
			o.ids = append(o.ids, o.add(row, slots[row]))
		}
		for _, id := range o.ids {
			o.do(aggregate.Emit, id, 0)
			o.oldest.rows = append(o.oldest.rows, o.frames.Values[id].Head)
		}
	}
	o.give(b, out)
}

func (o *over) expire(now int64) {
	for o.byAge.Len() > 0 && column.Later(o.store.Steps[o.byAge.Front().slot].Time, o.Preceding) < now {
		id := o.byAge.Pop().id
		o.removeOldest(id)
		if o.frames.Values[id].Len == 0 {
			o.do(aggregate.Clear, id, 0)
			o.frames.Remove(id)
		}
	}
}

func (o *over) removeOldest(id int32) {
	slot := o.links.Pop(&o.frames.Values[id])
	o.do(aggregate.Remove, id, slot)
	o.store.Drop(slot)
}

func (o *over) add(row int, slot int32) int32 {
	id := o.frames.Add(o.keys, row)
	if o.Rows && int64(o.frames.Values[id].Len) > o.Preceding {
		o.removeOldest(id)
	}
	o.do(aggregate.Add, id, slot)
	o.hold(id, slot)
	return id
}

// hold keeps a row in its frame. Of a frame without end, only the first row matters.
func (o *over) hold(id, slot int32) {
	frame := &o.frames.Values[id]
	if o.Preceding == plan.Endless && frame.Len > 0 {
		o.store.Drop(slot)
		return
	}
	o.links.Push(frame, slot)
	if !o.Rows && o.Preceding != plan.Endless {
		o.byAge.Push(framedRow{slot, id})
	}
}

func (o *over) give(b *column.Batch, out *Output) {
	o.added.Reset()
	o.run(&o.store.Batch, len(o.frames.Values), o.added)
	for i, c := range o.Oldest {
		o.added.Columns[len(b.Columns)+len(o.Calls)+i].Gather(&o.store.Columns[c], o.oldest.rows)
	}
	o.oldest.rows = o.oldest.rows[:0]
	o.result.Columns = append(append(o.result.Columns[:0], b.Columns...), o.added.Columns[len(b.Columns):]...)
	o.result.Steps, o.result.Ranks = b.Steps, b.Ranks
	if len(o.spoilt.failures) == 0 {
		out.Send(&o.result)
		return
	}
	out.Gather(&o.result, o.spoilt.rejectFrom(FirstInput, b, out))
	out.Flush()
}

func (o *over) InputKeys(int) []int { return o.Keys }
func (o *over) SavedKeys(int) []int { return plan.FirstColumns(len(o.Keys)) }

// Save gives each key's states, and the rows of the frames after their keys.
func (o *over) Save() []*column.Batch {
	states, keys := column.NewBatch(o.keyTypes), column.NewBatch(o.keyTypes)
	var ids, slots []int32
	for id := range o.frames.All() {
		ids, slots = append(ids, id), o.links.AppendTo(slots, o.frames.Values[id])
		saveKey(states, &o.frames, id, o.keyTypes)
		for range o.frames.Values[id].Len {
			saveKey(keys, &o.frames, id, o.keyTypes)
		}
	}
	rows := o.store.Copy(slots)
	rows.Columns = slices.Concat(keys.Columns, rows.Columns)
	return []*column.Batch{o.save(states, ids, len(o.frames.Values)), rows}
}

func (o *over) Load(tables []*column.Batch) {
	ids := loadKeys(tables[0], &o.frames, len(o.Keys))
	o.load(tables[0], ids, len(o.frames.Values))
	ids = loadKeys(tables[1], &o.frames, len(o.Keys))
	rows := *tables[1]
	rows.Columns = rows.Columns[len(o.Keys):]
	for row, slot := range o.store.Put(&rows) {
		o.hold(ids[row], slot)
	}
}
