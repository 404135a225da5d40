package operator

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// lookup joins each event with a relation as it is at the event's step. It keeps only the relation.
type lookup struct {
	eager
	equality
	kind     plan.LookupKind
	residual *expr.Program
	keys     *state.Keys
	relation *state.Bag
	// rows and slots are the pairs not yet sent. Unless the join is inner, each event's pairs end
	// with one whose slot is None, which stands for it having no match.
	rows, slots []int32
	candidates  *column.Batch
	passed      []int32
}

func newLookup(n *plan.Node, op *plan.Lookup) (*lookup, error) {
	l := &lookup{equality: equality(op.On), kind: op.Kind, keys: state.NewKeys(op.On.Left),
		candidates: column.NewBatch(slices.Concat(n.Reads...))}
	l.relation = l.newBag(n, 1)
	var err error
	if op.Residual != nil {
		l.residual, err = expr.Compile(op.Residual)
	}
	return l, err
}

func (l *lookup) Run(in []*column.Batch, _ Progress, out *Output) {
	events, changes, applied := in[0], in[1], 0
	l.keys.Read(events)
	l.relation.Read(changes)
	firstIsEnough := l.kind == plan.MarkLookup && l.residual == nil
	for row, step := range events.Steps {
		for ; applied < changes.Len() && changes.Steps[applied].Compare(step) <= 0; applied++ {
			l.apply(changes, applied)
		}
		for slot := l.relation.First(l.keys, row); slot != state.None; slot = l.relation.Next(slot) {
			l.rows, l.slots = append(l.rows, int32(row)), append(l.slots, slot)
			if firstIsEnough {
				break
			}
		}
		if l.kind != plan.InnerLookup {
			l.rows, l.slots = append(l.rows, int32(row)), append(l.slots, state.None)
		}
		if len(l.rows) >= fullBatch {
			l.flush(events, out)
		}
	}
	l.flush(events, out)
	for ; applied < changes.Len(); applied++ {
		l.apply(changes, applied)
	}
}

func (l *lookup) apply(changes *column.Batch, row int) {
	if l.matchesNothing(1, changes, row) {
		l.relation.Skip(row)
	} else {
		l.relation.Apply(row, changes.Sign(row))
	}
}

func (l *lookup) flush(events *column.Batch, out *Output) {
	if l.residual != nil {
		l.dropFailingPairs(events, out)
	}
	if l.kind != plan.InnerLookup {
		l.settleEvents()
	}
	if l.kind == plan.MarkLookup {
		l.gatherEvents(out.Batch, events)
		for _, slot := range l.slots {
			out.Columns[len(events.Columns)].Append(lang.Value{Int: flag(slot != state.None)})
		}
	} else {
		l.gatherPairs(out.Batch, events)
	}
	l.rows, l.slots = l.rows[:0], l.slots[:0]
	out.Flush()
}

func (l *lookup) gatherEvents(into, events *column.Batch) {
	front := *into
	front.Columns = into.Columns[:len(events.Columns)]
	front.Gather(events, l.rows)
	into.Steps, into.Ranks = front.Steps, front.Ranks
}

func (l *lookup) gatherPairs(into, events *column.Batch) {
	l.gatherEvents(into, events)
	for i := range l.relation.Columns {
		v := &into.Columns[len(events.Columns)+i]
		v.Gather(&l.relation.Columns[i], l.slots)
		if l.kind == plan.InnerLookup || v.Type.Kind == lang.Null {
			continue
		}
		for row, slot := range l.slots {
			if slot == state.None {
				v.SetNull(row)
			}
		}
	}
}

func (l *lookup) dropFailingPairs(events *column.Batch, out *Output) {
	l.candidates.Reset()
	l.gatherPairs(l.candidates, events)
	var failures []expr.Failure
	l.passed, failures = l.residual.Select(l.candidates, l.passed)
	for _, failure := range failures {
		if l.slots[failure.Row] != state.None {
			out.Fail(FirstInput, events, int(l.rows[failure.Row]), failure.Reason)
		}
	}
	passed := l.passed
	l.keepPairs(func(pair int) bool {
		passes := len(passed) > 0 && int(passed[0]) == pair
		if passes {
			passed = passed[1:]
		}
		return passes || l.slots[pair] == state.None
	})
}

// settleEvents keeps an event's pair without a match only if it has no other, and for a mark only its first pair.
func (l *lookup) settleEvents() {
	previous := int32(-1)
	l.keepPairs(func(pair int) bool {
		first := l.rows[pair] != previous
		previous = l.rows[pair]
		return first || l.kind == plan.OuterLookup && l.slots[pair] != state.None
	})
}

func (l *lookup) keepPairs(keep func(pair int) bool) {
	kept := 0
	for pair := range l.rows {
		if keep(pair) {
			l.rows[kept], l.slots[kept] = l.rows[pair], l.slots[pair]
			kept++
		}
	}
	l.rows, l.slots = l.rows[:kept], l.slots[:kept]
}

func (l *lookup) SavedKeys(int) []int         { return l.Right }
func (l *lookup) Save() []*column.Batch       { return []*column.Batch{l.relation.Save()} }
func (l *lookup) Load(tables []*column.Batch) { l.relation.Load(tables[0]) }
