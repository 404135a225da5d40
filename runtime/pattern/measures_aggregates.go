package pattern

import (
	"maps"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
)

// measuredTally is an aggregate in MEASURES. Its one group holds the rows of the match in hand.
type measuredTally struct {
	*tally
	term int
	// overlaps says that it keeps the rows that a match shares with the one before.
	overlaps bool
	// faults counts by reason the rows in its group whose arguments have failed.
	faults map[string]int
}

// ignoresOrder reports whether an aggregate term's value follows from which rows are in the match.
func ignoresOrder(t *plan.Term) bool {
	return !plan.Numbered(t.Inputs) && !slices.Contains([]string{"FIRST", "LAST", "LISTAGG"}, t.Call.Function)
}

// addAggregates adds the instructions that give the aggregates of a match, whose results start at first.
func (m *measures) addAggregates(found *match, first int) {
	for i := range m.aggregates {
		a, next := &m.aggregates[i], first
		running, added := m.op.Rows != lang.OneRow && !m.terms[a.term].Final, found.path
		if a.overlaps && found.shared > 0 {
			added = added[:len(added)-found.shared]
			start := found.start + int32(len(added)-len(found.dropped))
			for offset, id := range found.dropped {
				m.change(a, aggregate.Remove, found, start+int32(offset), id)
			}
		} else {
			a.do(aggregate.Clear, 0, 0)
		}
		for offset, id := range added {
			m.change(a, aggregate.Add, found, found.start+int32(offset), id)
			if running && !m.op.Positions[id].Excluded {
				a.do(aggregate.Emit, 0, 0)
				next++
			}
		}
		for ; next < m.Len(); next++ {
			a.do(aggregate.Emit, 0, 0)
		}
	}
}

// change adds a row to an aggregate or removes it, if its position belongs to the aggregate's set.
func (m *measures) change(a *measuredTally, action aggregate.Action, found *match, row, position int32) {
	if variable := m.op.Positions[position].Variable; a.members[variable] {
		a.change(action, 0, found.rows, row, variable, found.number)
		m.load++
	}
}

// finish gives an aggregate's waiting results, and spoils those that fail or that hold a row whose argument did.
func (a *measuredTally) finish(out *column.Vector, spoil func(result int, reason string)) {
	program := a.program
	failed := a.run(1, out)
	if len(a.failures) > 0 || len(a.faults) > 0 {
		a.traceFaults(program, spoil)
	}
	for _, failure := range failed {
		spoil(failure.Row, failure.Reason)
	}
}

func (a *measuredTally) traceFaults(program []aggregate.Instruction, spoil func(result int, reason string)) {
	reasons, result := map[int32]string{}, 0
	for _, failure := range a.failures {
		reasons[int32(failure.Row)] = failure.Reason
	}
	for _, step := range program {
		switch reason := reasons[step.Row]; {
		case step.Action == aggregate.Clear:
			clear(a.faults)
		case step.Action == aggregate.Emit:
			if result++; len(a.faults) > 0 {
				spoil(result-1, slices.Min(slices.Collect(maps.Keys(a.faults))))
			}
		case reason == "":
		case step.Action == aggregate.Add:
			a.faults[reason]++
		default:
			if a.faults[reason]--; a.faults[reason] == 0 {
				delete(a.faults, reason)
			}
		}
	}
}
