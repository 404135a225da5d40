package operator

import (
	"errors"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// table keeps a table's rows. With a primary key, a row that enters replaces the one with its key,
// and a row that leaves needs only its key. A row may enter and leave in one step.
type table struct {
	eager
	// primary is the primary key, if there is one.
	primary []int
	store   *state.Store
	keys    *state.Keys
	index   state.Index[state.List]
	twins   state.Links
	// all lists the rows in the order in which they came.
	all   state.List
	order state.Links
	view  column.Batch
	picks picks
}

func newTable(n *plan.Node, op *plan.Table) *table {
	types := n.Reads[0][:len(n.Columns)]
	t := &table{primary: op.Keys, store: state.NewStore(types), keys: state.NewKeys(op.Keys)}
	if len(op.Keys) == 0 {
		t.keys = state.NewKeys(state.Live(types))
	}
	return t
}

func (t *table) Run(in []*column.Batch, _ Progress, out *Output) {
	b, from := in[0], 0
	edits := &b.Columns[len(b.Columns)-1]
	for row := range b.Len() {
		if edits.IsNull(row) {
			continue
		}
		t.apply(t.view.View(b, from, row), out)
		if err := t.edit(edits.Texts[row], b.Steps[row], out); err != nil {
			out.Fail(FirstInput, &column.Batch{Steps: b.Steps}, row, "an UPDATE changed nothing: "+err.Error())
		}
		from = row + 1
	}
	t.apply(t.view.View(b, from, b.Len()), out)
}

func (t *table) apply(b *column.Batch, out *Output) {
	t.keys.Read(b)
	for row, slot := range t.store.Put(b) {
		step, enters := column.Step{Time: b.Steps[row].Time}, b.Sign(row) == column.Enter
		if enters && t.lacksKey(b, row) {
			out.Fail(FirstInput, b, row, errNullKey.Error())
			t.store.Drop(slot)
			continue
		}
		id := t.index.Add(t.keys, row)
		rows := &t.index.Values[id]
		if rows.Len > 0 && (len(t.primary) > 0 || !enters) {
			old := t.twins.Pop(rows)
			t.order.Remove(&t.all, old)
			t.picks.add(out, old, step, column.Leave)
			t.store.Drop(old)
		}
		if enters {
			t.twins.Push(rows, slot)
			t.order.Push(&t.all, slot)
			t.picks.add(out, slot, step, column.Enter)
		} else {
			t.store.Drop(slot)
		}
		if rows.Len == 0 {
			t.index.Remove(id)
		}
	}
	t.picks.flush(out, &t.store.Batch)
}

var errNullKey = errors.New("the primary key is NULL")

func (t *table) lacksKey(b *column.Batch, row int) bool {
	for _, c := range t.primary {
		if b.Columns[c].IsNull(row) {
			return true
		}
	}
	return false
}

func (t *table) Save() []*column.Batch {
	return []*column.Batch{t.store.Copy(t.order.AppendTo(nil, t.all))}
}

func (t *table) Load(tables []*column.Batch) { t.apply(tables[0], discard()) }
