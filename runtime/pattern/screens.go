package pattern

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// screens judges whole batches by the parts of conditions that read only a row and those before it.
type screens struct {
	store    *state.Store
	programs []*expr.Program
	// passing has each variable's verdict on a row that passes its screen.
	passing []verdict
	// verdicts has one for each variable for each slot.
	verdicts []verdict
	// terms are those of all the screens, and batch has their values.
	terms   []plan.Term
	batch   column.Batch
	earlier []earlierRows
	passed  []int32
}

// earlierRows has, for each row of a batch, the slot of its key's row some distance back.
type earlierRows struct {
	back  int
	slots []int32
}

func (s *screens) prepare(c *compiler, op *plan.Recognize, store *state.Store) {
	s.store = store
	for _, v := range op.Variables {
		s.programs = append(s.programs, c.program(v.Screen.MapColumns(func(e *plan.Expr) *plan.Expr {
			return plan.ColumnAt(s.share(v.Terms[e.Column]), e.Type)
		})))
		if v.Screen.Equal(v.Condition) {
			s.passing = append(s.passing, proved)
		} else {
			s.passing = append(s.passing, undecided)
		}
	}
}

// share returns the place of a term among those of all the screens.
func (s *screens) share(t plan.Term) int {
	at := slices.IndexFunc(s.terms, func(u plan.Term) bool { return t.Kind == u.Kind && t.Column == u.Column && t.Shift == u.Shift })
	if at >= 0 {
		return at
	}
	if t.Shift < 0 && s.backBy(-t.Shift) == nil {
		s.earlier = append(s.earlier, earlierRows{back: -t.Shift})
	}
	s.terms, s.batch.Columns = append(s.terms, t), append(s.batch.Columns, column.Vector{Type: t.Type})
	return len(s.terms) - 1
}

func (s *screens) backBy(back int) *earlierRows {
	for i := range s.earlier {
		if s.earlier[i].back == back {
			return &s.earlier[i]
		}
	}
	return nil
}

func (s *screens) begin(rows int) {
	for i := range s.earlier {
		s.earlier[i].slots = column.Sized(s.earlier[i].slots, rows)
	}
}

// lookBack notes the rows before a row of the batch, which is the last of those held.
func (s *screens) lookBack(row int, held []heldRow) {
	for i := range s.earlier {
		s.earlier[i].slots[row] = slotAt(held, len(held)-1-s.earlier[i].back)
	}
}

func (s *screens) of(slot int32) []verdict {
	return s.verdicts[int(slot)*len(s.programs):][:len(s.programs)]
}

// judge gives the verdicts on a batch that is stored in some slots.
func (s *screens) judge(b *column.Batch, slots []int32) {
	stride := len(s.programs)
	if missing := s.store.Len()*stride - len(s.verdicts); missing > 0 {
		s.verdicts = append(s.verdicts, make([]verdict, missing)...)
	}
	s.read(b, slots)
	for v, program := range s.programs {
		verdicts, passed := s.verdicts[min(v, len(s.verdicts)):], s.passing[v]
		others := refuted
		if program == nil {
			others = passed
		}
		for _, slot := range slots {
			verdicts[int(slot)*stride] = others
		}
		if program == nil {
			continue
		}
		var failures []expr.Failure
		s.passed, failures = program.Select(&s.batch, s.passed)
		for _, row := range s.passed {
			verdicts[int(slots[row])*stride] = passed
		}
		for _, failure := range failures {
			verdicts[int(slots[failure.Row])*stride] = undecided
		}
	}
}

func (s *screens) read(b *column.Batch, own []int32) {
	s.batch.Steps = b.Steps
	for i, t := range s.terms {
		values, slots := &s.batch.Columns[i], own
		if t.Shift == 0 && t.Kind == plan.ValueTerm {
			*values = b.Columns[t.Column]
			continue
		} else if t.Shift < 0 {
			slots = s.backBy(-t.Shift).slots
		}
		if values.Truncate(0); t.Kind == plan.ValueTerm {
			gatherSlots(values, &s.store.Columns[t.Column], slots)
			continue
		}
		for _, slot := range slots {
			values.Append(lang.Value{Int: bit(slot != state.None)})
		}
	}
}
