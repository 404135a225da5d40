package operator

import (
	"cmp"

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

type rankedCounts struct{ held, arrived, departed int64 }

func newRanked(n *plan.Node, op *plan.Ranked) *ranked {
	store := state.NewStore(n.Reads[0])
	return &ranked{Ranked: op, turnstile: turnstile{store: store}, keys: state.NewKeys(op.Keys), keyTypes: typesAt(n.Reads[0], op.Keys),
		worstFirst: newSortedSlots(func(x, y int32) int {
			if c := compareRows(&store.Batch, op.Order, int(y), int(x)); c != 0 {
				return c
			}
			return cmp.Compare(store.Ranks[x], store.Ranks[y])
		})}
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
	counts.held++
	r.worstFirst.add(id, slot)
	r.enter(slot)
	for counts.held > 0 {
		worst := r.worstFirst.first(id)
		if counts.held <= r.N && !r.belowFloor(worst, slot) {
			break
		}
		r.worstFirst.remove(id, worst)
		r.leave(worst, step, out)
		counts.held--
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
	if held := r.worstFirst.removeEqual(id, slot); held != state.None {
		r.leave(held, step, out)
		counts.held--
	}
	r.store.Drop(slot)
	if counts.departed == counts.arrived {
		r.index.Remove(id)
	}
}

func (r *ranked) Save() []*column.Batch {
	keys := column.NewBatch(r.keyTypes)
	var arrived, departed []int64
	for id := range r.index.All() {
		saveKey(keys, &r.index, id, r.keyTypes)
		arrived, departed = append(arrived, r.index.Values[id].arrived), append(departed, r.index.Values[id].departed)
	}
	return []*column.Batch{withNumbers(withNumbers(keys, arrived), departed), r.store.Copy(r.worstFirst.all())}
}

func (r *ranked) Load(tables []*column.Batch) {
	counts := tables[0].Columns[len(r.Keys):]
	for row, id := range loadKeys(tables[0], &r.index, len(r.Keys)) {
		r.index.Values[id] = rankedCounts{arrived: counts[0].Ints[row], departed: counts[1].Ints[row]}
	}
	r.keys.Read(tables[1])
	for row, slot := range r.store.Put(tables[1]) {
		id := r.index.Find(r.keys, row)
		r.index.Values[id].held++
		r.worstFirst.add(id, slot)
	}
}
