package aggregate

import (
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// Bank holds several aggregates of the same groups.
type Bank struct {
	teams []placedTeam
	// These live here so that a call allocates nothing.
	in       []Input
	out      []*column.Vector
	failures []Failure
}

// team is one call, or the DISTINCT calls that share a set. It appends to the failures that it is given.
type team interface {
	run(program []Instruction, in []Input, out []*column.Vector, failures []Failure) []Failure
}

type placedTeam struct {
	team
	calls []int
}

// NewBank makes the aggregates of groups whose rows leave in a given way.
func NewBank(calls []plan.Aggregation, departure plan.Departure) (*Bank, error) {
	b := new(Bank)
	for i, call := range calls {
		shared := slices.IndexFunc(b.teams, func(t placedTeam) bool {
			first := calls[t.calls[0]]
			return needsSet(call) && needsSet(first) && call.Set != 0 && call.Set == first.Set && len(t.calls) < mostSharers
		})
		if shared < 0 {
			shared, b.teams = len(b.teams), append(b.teams, placedTeam{})
		}
		b.teams[shared].calls = append(b.teams[shared].calls, i)
	}
	for i := range b.teams {
		var err error
		if b.teams[i].team, err = newTeam(calls, b.teams[i].calls, departure); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// needsSet is false for LISTAGG, which sorts its values and so meets equal ones anyway.
func needsSet(a plan.Aggregation) bool { return a.Distinct && a.Order == nil }

func newTeam(calls []plan.Aggregation, members []int, departure plan.Departure) (team, error) {
	first := calls[members[0]]
	if !needsSet(first) {
		return newRunner(first, departure)
	}
	if departure != plan.NeverLeave {
		departure = plan.LeaveAnyhow // A value leaves with its last copy.
	}
	sharers := make([]*runner, len(members))
	for i, member := range members {
		var err error
		if sharers[i], err = newRunner(calls[member], departure); err != nil {
			return nil, err
		}
	}
	t, leaves := first.Arg.Type, departure != plan.NeverLeave
	if column.LayoutOf(t) == column.TextLayout {
		return newDistinct(textDomain(t), t, sharers, leaves), nil
	}
	return newDistinct(numberDomain(t), t, sharers, leaves), nil
}

// Run carries out a program on every call, each with its own input and output. The failures are valid until the next Run.
func (b *Bank) Run(program []Instruction, in []Input, out []*column.Vector) []Failure {
	b.failures = b.failures[:0]
	for _, t := range b.teams {
		b.in, b.out = b.in[:0], b.out[:0]
		for _, call := range t.calls {
			b.in, b.out = append(b.in, in[call]), append(b.out, out[call])
		}
		b.failures = t.run(program, b.in, b.out, b.failures)
	}
	return b.failures
}
