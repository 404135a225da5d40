package pattern

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// noVariable is the variable of a row outside a match.
const noVariable int32 = -1

// sheet is a batch with a column for each of some terms. Stored values are listed by slot, and
// copied a column at a time.
type sheet struct {
	*column.Batch
	terms     []plan.Term
	variables []plan.Variable
	store     *state.Store
	slots     [][]int32
}

func newSheet(terms []plan.Term, op *plan.Recognize, store *state.Store) sheet {
	types := make([]lang.Type, len(terms))
	for i, t := range terms {
		types[i] = t.Type
	}
	return sheet{Batch: column.NewBatch(types), terms: terms, variables: op.Variables, store: store, slots: make([][]int32, len(terms))}
}

// put adds the value of a term that leads to a stored row, or to state.None.
func (s *sheet) put(term int, slot, variable int32) {
	switch kind := s.terms[term].Kind; {
	case kind == plan.ValueTerm || kind == plan.OwnTerm:
		s.slots[term] = append(s.slots[term], slot)
	case kind == plan.PresentTerm:
		s.Columns[term].Append(lang.Value{Int: bit(slot != state.None)})
	case variable == noVariable:
		s.Columns[term].AppendNull()
	default:
		s.Columns[term].Append(lang.Value{Text: s.variables[variable].Name})
	}
}

// putRow adds a row of terms that read only the current row, the rows around it and the match's number.
func (s *sheet) putRow(rows []heldRow, current, variable int32, number int64) {
	for i := range s.terms {
		if t := &s.terms[i]; t.Kind == plan.NumberTerm {
			s.Columns[i].Append(lang.Value{Int: number})
		} else {
			s.put(i, slotAt(rows, int(current)+t.Shift), variable)
		}
	}
	s.Steps = append(s.Steps, s.store.Steps[rows[current].slot])
}

func slotAt(rows []heldRow, row int) int32 {
	if row < 0 || row >= len(rows) {
		return state.None
	}
	return rows[row].slot
}

// fill copies the listed values, and returns the finished batch.
func (s *sheet) fill() *column.Batch {
	for i, slots := range s.slots {
		if len(slots) > 0 {
			gatherSlots(&s.Columns[i], &s.store.Columns[s.terms[i].Column], slots)
			s.slots[i] = slots[:0]
		}
	}
	return s.Batch
}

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
