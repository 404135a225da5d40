package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// table keeps a table's rows. With a primary key, a row that enters replaces the one with its key,
// and a row that leaves needs only its key. A row may enter and leave in one step.
type table struct {
	eager
	keyed bool
	store *state.Store
	keys  *state.Keys
	index state.Index[state.List]
	twins state.Links
	// all lists the rows in the order in which they came.
	all   state.List
	order state.Links
	view  column.Batch
	picks picks
}

func newTable(n *plan.Node, op *plan.Table) *table {
	types := n.Reads[0][:len(n.Columns)]
	t := &table{keyed: len(op.Keys) > 0, store: state.NewStore(types), keys: state.NewKeys(op.Keys)}
	if !t.keyed {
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
			out.Fail(b, row, err.Error())
		}
		from = row + 1
	}
	t.apply(t.view.View(b, from, b.Len()), out)
}

func (t *table) apply(b *column.Batch, out *Output) {
	t.keys.Read(b)
	for row, slot := range t.store.Put(b) {
		step, enters := column.Step{Time: b.Steps[row].Time}, b.Sign(row) == column.Enter
		id := t.index.Add(t.keys, row)
		rows := &t.index.Values[id]
		if rows.Len > 0 && (t.keyed || !enters) {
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

// edit carries out an UPDATE or DELETE. A row whose new values cannot be computed stays as it is.
func (t *table) edit(encoded string, step column.Step, out *Output) error {
	edit, err := plan.DecodeEdit(encoded)
	if err != nil {
		return err
	}
	rows := t.Save()[0]
	for row := range rows.Steps {
		rows.Steps[row] = step
	}
	where, err := expr.Compile(edit.Where)
	if err != nil {
		return err
	}
	selected, failures := where.Select(rows, nil)
	for _, failure := range failures {
		out.Fail(rows, failure.Row, failure.Reason)
	}
	old := column.NewBatch(rows.Types())
	old.Gather(rows, selected)
	updated := old.Clone()
	var unsound spoilt
	for i, e := range edit.Set {
		program, err := expr.Compile(e)
		if err != nil {
			return err
		}
		values, failures := program.Eval(old)
		updated.Columns[i], unsound.failures = *values, append(unsound.failures, failures...)
	}
	sound := unsound.rejectFrom(old, out)
	changes := column.NewBatch(rows.Types())
	changes.Gather(old, sound)
	for range sound {
		changes.Signs = append(changes.Signs, column.Leave)
	}
	if edit.Set != nil {
		changes.Gather(updated, sound)
	}
	t.apply(changes, out)
	return nil
}

func (t *table) Save() []*column.Batch {
	return []*column.Batch{t.store.Copy(t.order.AppendTo(nil, t.all))}
}

func (t *table) Load(tables []*column.Batch) { t.apply(tables[0], discard()) }
