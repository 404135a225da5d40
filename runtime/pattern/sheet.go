package pattern

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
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
