package operator

import (
	"errors"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// edit carries out an UPDATE or DELETE. A row whose new values cannot be computed stays as it is.
func (t *table) edit(encoded string, step column.Step, out *Output) error {
	edit, err := plan.DecodeEdit(encoded)
	if err != nil {
		return err
	}
	old, err := t.selectRows(edit, step, out)
	if err != nil {
		return err
	}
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
	sound := unsound.rejectFrom(FirstInput, old, out)
	changes := column.NewBatch(old.Types())
	changes.Gather(old, sound)
	for range sound {
		changes.Signs = append(changes.Signs, column.Leave)
	}
	if edit.Set != nil {
		changes.Gather(updated, sound)
	}
	if err := t.checkKeys(changes); err != nil {
		return err
	}
	t.apply(changes, out)
	return nil
}

// selectRows returns the rows that an edit is for, dated at its step.
func (t *table) selectRows(edit plan.Edit, step column.Step, out *Output) (*column.Batch, error) {
	rows := t.store.Copy(t.candidates(edit.Key))
	for row := range rows.Steps {
		rows.Steps[row] = step
	}
	where, err := expr.Compile(edit.Where)
	if err != nil {
		return nil, err
	}
	passed, failures := where.Select(rows, nil)
	for _, failure := range failures {
		out.Fail(FirstInput, rows, failure.Row, failure.Reason)
	}
	selected := column.NewBatch(rows.Types())
	selected.Gather(rows, passed)
	return selected, nil
}

// candidates lists the slot of the row with a key, or without one all slots.
func (t *table) candidates(key []*plan.Expr) []int32 {
	wanted := column.NewBatch(t.store.Types())
	wanted.Stamp(column.Step{}, column.Enter)
	for i, e := range key {
		value, err := expr.Constant(e)
		if err != nil {
			key = nil
		}
		wanted.Columns[t.primary[i]].Append(value)
	}
	if len(key) == 0 {
		return t.order.AppendTo(nil, t.all)
	}
	t.keys.Read(wanted)
	if id := t.index.Find(t.keys, 0); id != state.None {
		return t.twins.AppendTo(nil, t.index.Values[id])
	}
	return nil
}

// checkKeys refuses changes, leaving rows first, in which an entering row would replace another or has no key.
func (t *table) checkKeys(changes *column.Batch) error {
	if len(t.primary) == 0 {
		return nil
	}
	var added state.Index[int8]
	t.keys.Read(changes)
	for row := range changes.Len() {
		id := added.Add(t.keys, row)
		added.Values[id] += changes.Sign(row)
		switch {
		case t.lacksKey(changes, row):
			return errNullKey
		case int64(added.Values[id])+flag(t.index.Find(t.keys, row) != state.None) > 1:
			return errors.New("two rows would have one primary key")
		}
	}
	return nil
}
