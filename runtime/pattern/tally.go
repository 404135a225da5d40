package pattern

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// tally is an aggregate over the rows of a set, with a sheet for its arguments.
type tally struct {
	bank *aggregate.Bank
	// These live here so that a run allocates nothing.
	in  [1]aggregate.Input
	out [1]*column.Vector

	members    []bool
	inputs     sheet
	arg, order *expr.Program
	program    []aggregate.Instruction
	failures   []expr.Failure
}

func newTally(c *compiler, t *plan.Term, op *plan.Recognize, store *state.Store, departure plan.Departure) *tally {
	bank, err := aggregate.NewBank([]plan.Aggregation{t.Call}, departure)
	c.note(err)
	return &tally{bank: bank, members: op.Sets[t.Set], inputs: newSheet(t.Inputs, op, store),
		arg: c.program(t.Call.Arg), order: c.program(t.Call.Order)}
}

func (t *tally) do(action aggregate.Action, group, row int) {
	t.program = append(t.program, aggregate.Instruction{Action: action, Group: int32(group), Row: int32(row)})
}

// change adds a row to a group, or removes it.
func (t *tally) change(action aggregate.Action, group int, rows []heldRow, current, variable int32, number int64) {
	t.do(action, group, t.inputs.Len())
	t.inputs.putRow(rows, current, variable, number)
}

// run carries out the program. It returns the results that failed, and leaves in failures the arguments that did.
func (t *tally) run(groups int, out *column.Vector) []aggregate.Failure {
	t.failures = t.failures[:0]
	t.inputs.fill()
	failures := t.runOn(aggregate.Input{Arg: t.eval(t.arg), Order: t.eval(t.order), Groups: groups}, out)
	t.inputs.Reset()
	return failures
}

func (t *tally) runOn(in aggregate.Input, out *column.Vector) []aggregate.Failure {
	t.in[0], t.out[0] = in, out
	failures := t.bank.Run(t.program, t.in[:], t.out[:])
	t.program = t.program[:0]
	return failures
}

func (t *tally) eval(p *expr.Program) *column.Vector {
	if p == nil {
		return nil
	}
	values, failures := p.Eval(t.inputs.Batch)
	t.failures = append(t.failures, failures...)
	return values
}
