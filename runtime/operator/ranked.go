package operator

import (
	"cmp"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// ranked keeps each key's best rows; of equal ones, the oldest is the worst. A row's rank in the
// store is its place among its key's arrivals, by which it is found when it leaves the input.
type ranked struct {
	*plan.Ranked
	turnstile
	keys       *state.Keys
	keyTypes   []lang.Type
	index      state.Index[rankedCounts]
	worstFirst *sortedSlots
}

type rankedCounts struct{ arrived, departed int64 }

func newRanked(n *plan.Node, op *plan.Ranked) *ranked {
	store, reversed := state.NewStore(n.Reads[0]), slices.Clone(op.Order)
	for i, key := range reversed {
		reversed[i].Descending, reversed[i].NullsFirst = !key.Descending, !key.NullsFirst
	}
	return &ranked{Ranked: op, turnstile: turnstile{store: store}, keys: state.NewKeys(op.Keys), keyTypes: typesAt(n.Reads[0], op.Keys),
		worstFirst: newSortedSlots(store, reversed, func(x, y int32) int { return cmp.Compare(store.Ranks[x], store.Ranks[y]) })}
}

func (r *ranked) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	r.keys.Read(b)
	r.each(b, out, func(row int, slot int32) {
		id := r.index.Add(r.keys, row)
		if b.Sign(row) == column.Enter {
			r.arrive(id, slot, b.Steps[row], out)
		} else {
			r.depart(id, slot, b.Steps[row], out)
		}
	})
}

func (r *ranked) arrive(id, slot int32, step column.Step, out *Output) {
	counts := &r.index.Values[id]
	r.store.Ranks[slot] = counts.arrived
	counts.arrived++
	r.worstFirst.add(id, slot)
	r.enter(slot)
	for held := r.worstFirst.len(id); held > 0; held-- {
		worst := r.worstFirst.first(id)
		if held <= r.N && !r.belowFloor(worst, slot) {
			break
		}
		r.worstFirst.remove(id, worst)
		r.leave(worst, step, out)
	}
}

func (r *ranked) belowFloor(slot, newest int32) bool {
	if r.Floor == plan.NoColumn {
		return false
	}
	values := &r.store.Columns[r.Order[0].Column]
	value, floor := values.Value(int(slot)), r.store.Columns[r.Floor].Value(int(newest))
	return value.Null || !floor.Null && column.Compare(values.Type, value, floor) <= 0
}

func (r *ranked) depart(id, slot int32, step column.Step, out *Output) {
	counts := &r.index.Values[id]
	r.store.Ranks[slot] = counts.departed
	counts.departed++
	if held := r.worstFirst.remove(id, slot); held != state.None {
		r.leave(held, step, out)
	}
	r.store.Drop(slot)
	if counts.departed == counts.arrived {
		r.index.Remove(id)
	}
}

var rankedFields = countFields[rankedCounts]{
	func(counts *rankedCounts) *int64 { return &counts.arrived },
	func(counts *rankedCounts) *int64 { return &counts.departed },
}

func (r *ranked) Save() []*column.Batch {
	return []*column.Batch{rankedFields.save(&r.index, r.keyTypes), r.store.Copy(r.worstFirst.appendAll(nil))}
}

func (r *ranked) Load(tables []*column.Batch) {
	rankedFields.load(&r.index, tables[0])
	r.keys.Read(tables[1])
	for row, slot := range r.store.Put(tables[1]) {
		r.worstFirst.add(r.index.Find(r.keys, row), slot)
	}
}
