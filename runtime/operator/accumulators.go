package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
)

// accumulators runs one program of instructions on each of an operator's aggregate calls.
type accumulators struct {
	bank    *aggregate.Bank
	calls   []callColumns
	in      []aggregate.Input
	results []*column.Vector
	program []aggregate.Instruction
	spoilt  spoilt
}

type callColumns struct{ arg, order, result int }

// newAccumulators prepares the calls, whose results are the node's columns from first on. It leaves out the unread ones.
func newAccumulators(n *plan.Node, calls []plan.Aggregation, first int, departure plan.Departure) (a accumulators, err error) {
	var read []plan.Aggregation
	for i, call := range calls {
		if n.Columns[first+i].Type.Kind != lang.Null {
			read, a.calls = append(read, call), append(a.calls, callColumns{columnOf(call.Arg), columnOf(call.Order), first + i})
		}
	}
	a.in, a.results = make([]aggregate.Input, len(read)), make([]*column.Vector, len(read))
	a.bank, err = aggregate.NewBank(read, departure)
	return a, err
}

func columnOf(e *plan.Expr) int {
	if e == nil {
		return plan.NoColumn
	}
	return e.Column
}

func vectorAt(b *column.Batch, c int) *column.Vector {
	if c == plan.NoColumn {
		return nil
	}
	return &b.Columns[c]
}

func (a *accumulators) do(action aggregate.Action, group, row int32) {
	a.program = append(a.program, aggregate.Instruction{Group: group, Row: row, Action: action})
}

// run carries out the program, which adds its results to an output.
func (a *accumulators) run(args *column.Batch, groups int, out *column.Batch) {
	for i, call := range a.calls {
		a.in[i] = aggregate.Input{Arg: vectorAt(args, call.arg), Order: vectorAt(args, call.order), Groups: groups}
		a.results[i] = &out.Columns[call.result]
	}
	for _, failure := range a.bank.Run(a.program, a.in, a.results) {
		a.spoilt.failures = append(a.spoilt.failures, expr.Failure(failure))
	}
	a.program = a.program[:0]
}

// send hands on an output, less the rows with a result that could not be given.
func (a *accumulators) send(out *Output) {
	if len(a.spoilt.failures) == 0 {
		out.Flush()
		return
	}
	sound := column.NewBatch(out.Types())
	sound.Gather(out.Batch, a.spoilt.rejectFrom(Result, out.Batch, out))
	out.Reset()
	out.Send(sound)
}

// save adds a column to a table for each call, with the state of the listed groups.
func (a *accumulators) save(table *column.Batch, ids []int32, groups int) *column.Batch {
	states := make([]column.Vector, len(a.calls))
	for i := range states {
		states[i] = column.Vector{Type: lang.Varchar.Type(), Texts: column.Grow([]string(nil), len(ids))}
		a.in[i], a.results[i] = aggregate.Input{Groups: groups}, &states[i]
	}
	a.runOn(aggregate.Export, ids)
	table.Columns = append(table.Columns, states...)
	return table
}

// load restores the listed groups from a table's last columns.
func (a *accumulators) load(table *column.Batch, ids []int32, groups int) {
	states := table.Columns[len(table.Columns)-len(a.calls):]
	for i := range states {
		a.in[i] = aggregate.Input{Arg: &states[i], Groups: groups}
	}
	a.runOn(aggregate.Merge, ids)
}

// runOn does one thing to each of some groups, whose rows are their places in the list. It then lets go of the vectors.
func (a *accumulators) runOn(action aggregate.Action, ids []int32) {
	for row, id := range ids {
		if a.do(action, id, int32(row)); len(a.program) == fullBatch || row == len(ids)-1 {
			a.bank.Run(a.program, a.in, a.results)
			a.program = a.program[:0]
		}
	}
	clear(a.in)
	clear(a.results)
}
