package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// latest keeps each key's last rows. A key is forgotten when its input holds none of them.
type latest struct {
	*plan.Latest
	turnstile
	keys     *state.Keys
	keyTypes []lang.Type
	index    state.Index[latestRows]
	links    state.Links
}

type latestRows struct {
	held, waiting state.List
	// displaced counts the rows that have left here, but not yet left the input.
	displaced int64
}

func newLatest(n *plan.Node, op *plan.Latest) *latest {
	return &latest{Latest: op, turnstile: turnstile{store: state.NewUndatedStore(n.Reads[0])},
		keys: state.NewKeys(op.Keys), keyTypes: typesAt(n.Reads[0], op.Keys)}
}

func (l *latest) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	l.keys.Read(b)
	l.each(b, out, func(row int, slot int32) {
		id := l.index.Add(l.keys, row)
		if b.Sign(row) == column.Enter {
			l.arrive(&l.index.Values[id], slot, b.Steps[row], out)
		} else {
			l.store.Drop(slot)
			l.depart(id, b.Steps[row], out)
		}
	})
}

func (l *latest) arrive(rows *latestRows, slot int32, step column.Step, out *Output) {
	l.links.Push(&rows.waiting, slot)
	if int64(rows.waiting.Len) < l.Slide {
		return
	}
	for rows.waiting.Len > 0 {
		slot := l.links.Pop(&rows.waiting)
		l.links.Push(&rows.held, slot)
		l.enter(slot)
	}
	for int64(rows.held.Len) > l.N {
		l.leave(l.links.Pop(&rows.held), step, out)
		rows.displaced++
	}
}

func (l *latest) depart(id int32, step column.Step, out *Output) {
	rows := &l.index.Values[id]
	switch {
	case rows.displaced > 0:
		rows.displaced--
	case rows.held.Len > 0:
		l.leave(l.links.Pop(&rows.held), step, out)
	default:
		l.store.Drop(l.links.Pop(&rows.waiting))
	}
	if *rows == (latestRows{}) {
		l.index.Remove(id)
	}
}

var latestFields = countFields[latestRows]{func(rows *latestRows) *int64 { return &rows.displaced }}

func (l *latest) Save() []*column.Batch {
	var held, waiting []int32
	for id := range l.index.All() {
		rows := l.index.Values[id]
		held, waiting = l.links.AppendTo(held, rows.held), l.links.AppendTo(waiting, rows.waiting)
	}
	return []*column.Batch{latestFields.save(&l.index, l.keyTypes), l.store.Copy(held), l.store.Copy(waiting)}
}

func (l *latest) Load(tables []*column.Batch) {
	latestFields.load(&l.index, tables[0])
	for i, table := range tables[1:] {
		l.keys.Read(table)
		for row, slot := range l.store.Put(table) {
			rows := &l.index.Values[l.index.Find(l.keys, row)]
			l.links.Push([...]*state.List{&rows.held, &rows.waiting}[i], slot)
		}
	}
}
