package pattern

import (
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// The buckets that are not those of a key.
const (
	looseBucket int32 = -1 // hears every event
	noBucket    int32 = -2 // has a NULL key, and hears none
)

// listeners are the instances of one source that wait for an event. They are hashed by the values
// of earlier variables that the event must equal.
type listeners struct {
	*plan.EventSource
	m      *matcher
	number int
	// loose has those with no key: all, if the filter has no such equality, or else those whose key failed.
	loose   state.List
	buckets state.Index[state.List]
	links   state.Links

	screening      *expr.Program
	event, earlier keyMaker
	// verdicts has one for each row of the batch in hand.
	verdicts []verdict
	filter   *expr.Program
	// table has the columns of the node that the filter reads, for some listeners.
	table              *column.Batch
	candidates, passed []int32
	slots              []int32
}

// keyMaker computes keys.
type keyMaker struct {
	programs []*expr.Program
	values   column.Batch
	keys     *state.Keys
	failures []expr.Failure
}

func newKeyMaker(c *compiler, exprs []*plan.Expr, firstColumn int) keyMaker {
	k := keyMaker{keys: state.NewKeys(plan.FirstColumns(len(exprs))), values: column.Batch{Columns: make([]column.Vector, len(exprs))}}
	for _, e := range exprs {
		k.programs = append(k.programs, c.program(e.Shift(-firstColumn)))
	}
	return k
}

func (k *keyMaker) read(b *column.Batch) {
	k.values.Steps, k.failures = b.Steps, k.failures[:0]
	for i, program := range k.programs {
		values, failures := program.Eval(b)
		k.values.Columns[i], k.failures = *values, append(k.failures, failures...)
	}
	k.keys.Read(&k.values)
}

func (k *keyMaker) hasNull(row int) bool {
	for i := range k.values.Columns {
		if k.values.Columns[i].IsNull(row) {
			return true
		}
	}
	return false
}

func newListeners(c *compiler, m *matcher, number int) listeners {
	s := &m.Sources[number]
	l := listeners{EventSource: s, m: m, number: number, screening: c.program(s.Screen.Shift(-s.From)), filter: c.program(s.Filter),
		event: newKeyMaker(c, s.EventKeys, s.From), earlier: newKeyMaker(c, s.EarlierKeys, 0),
		table: &column.Batch{Columns: make([]column.Vector, s.To)}}
	s.Filter.Visit(func(e *plan.Expr) {
		if e.Kind == plan.ColumnExpr {
			l.table.Columns[e.Column].Type = e.Type
		}
	})
	return l
}

// tabulate fills the table with the bindings of some listeners and, unless it is state.None, an event.
func (l *listeners) tabulate(ids []int32, event int32) {
	l.table.Steps = column.Sized(l.table.Steps, len(ids))
	for i := range l.table.Steps {
		l.table.Steps[i] = l.m.now
	}
	for number, s := range l.m.Sources[:l.number+1] {
		l.slots = l.slots[:0]
		for c := s.From; c < s.To; c++ {
			values := &l.table.Columns[c]
			if values.Layout() == column.NoLayout {
				continue
			}
			for _, id := range ids[len(l.slots):] {
				if l.slots = append(l.slots, event); number != l.number {
					l.slots[len(l.slots)-1] = l.m.bindingOf(id).slots[number]
				}
			}
			values.Resize(0)
			gatherSlots(values, &l.m.streams[s.Input].Columns[c-s.From], l.slots)
		}
	}
}

func (l *listeners) add(id int32) {
	x := &l.m.instances[id]
	if len(l.EarlierKeys) > 0 {
		l.candidates = append(l.candidates[:0], id)
		l.tabulate(l.candidates, state.None)
		l.earlier.read(l.table)
	}
	switch {
	case len(l.EarlierKeys) == 0 || len(l.earlier.failures) > 0:
		x.bucket = looseBucket
		l.links.Push(&l.loose, id)
	case l.earlier.hasNull(0):
		x.bucket = noBucket
	default:
		x.bucket = l.buckets.Add(l.earlier.keys, 0)
		l.links.Push(&l.buckets.Values[x.bucket], id)
	}
}

func (l *listeners) remove(id int32) {
	switch bucket := l.m.instances[id].bucket; bucket {
	case noBucket:
	case looseBucket:
		l.links.Remove(&l.loose, id)
	default:
		if l.links.Remove(&l.buckets.Values[bucket], id); l.buckets.Values[bucket].Len == 0 {
			l.buckets.Remove(bucket)
		}
	}
}

// screen works out, for a batch of events, all that does not depend on a listener.
func (l *listeners) screen(b *column.Batch) {
	if b.Len() == 0 {
		return
	}
	l.verdicts = append(l.verdicts[:0], make([]verdict, b.Len())...)
	var failures []expr.Failure
	if l.screening == nil {
		for row := range l.verdicts {
			l.verdicts[row] = proved
		}
	} else {
		l.passed, failures = l.screening.Select(b, l.passed)
		for _, row := range l.passed {
			l.verdicts[row] = proved
		}
	}
	for _, failure := range failures {
		l.verdicts[failure.Row] = undecided
	}
	l.event.read(b)
	for _, failure := range l.event.failures {
		if l.verdicts[failure.Row] == proved {
			l.verdicts[failure.Row] = undecided
		}
	}
}

// hear adds to a list, oldest first, the listeners whose filter a row of the batch passes. It also
// returns the first error that the filter raised.
func (l *listeners) hear(hearers []reference, row int, slot int32) (_ []reference, reason string) {
	if l.verdicts[row] == refuted {
		return hearers, ""
	}
	ids, doubtful := l.links.AppendTo(l.candidates[:0], l.loose), l.verdicts[row] == undecided
	switch {
	case len(l.EventKeys) == 0:
	case doubtful && l.event.hasNull(row):
		for bucket := range l.buckets.All() {
			ids = l.links.AppendTo(ids, l.buckets.Values[bucket])
		}
		slices.SortFunc(ids, l.m.byAge)
	default:
		if bucket := l.buckets.Find(l.event.keys, row); bucket != state.None {
			ids = l.links.AppendTo(ids, l.buckets.Values[bucket])
		}
		if l.loose.Len > 0 {
			doubtful = true
			slices.SortFunc(ids, l.m.byAge)
		}
	}
	if l.candidates = ids; len(ids) > 0 && (doubtful || l.Residue) {
		var failures []expr.Failure
		l.tabulate(ids, slot)
		if l.passed, failures = l.filter.Select(l.table, l.passed); len(failures) > 0 {
			reason = failures[0].Reason
		}
		for i, passed := range l.passed {
			ids[i] = ids[passed]
		}
		ids = ids[:len(l.passed)]
	}
	for _, id := range ids {
		hearers = append(hearers, l.m.refer(id))
	}
	return hearers, reason
}
