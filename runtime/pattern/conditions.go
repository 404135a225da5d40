package pattern

import (
	"cmp"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/state"
)

// conditions decides which moves a row allows.
type conditions struct {
	screens screens
	memory
	tests []test
	// ahead is the most rows that NEXT reads past the current one.
	ahead  int
	passed []int32
}

// test is a variable's whole condition, run on all the moves of a row at once.
type test struct {
	sheet
	program *expr.Program
	// cells has, for each term that looks into the match, its place in the memory.
	cells []int
	ahead int
	// moves has the move of each row of the sheet.
	moves []int
}

func (c *conditions) prepare(compiler *compiler, op *plan.Recognize, store *state.Store) {
	c.screens.prepare(compiler, op, store)
	c.positions = op.Positions
	for _, v := range op.Variables {
		t := test{sheet: newSheet(v.Terms, op, store), program: compiler.program(v.Condition), ahead: plan.Ahead(v.Terms)}
		for i := range v.Terms {
			t.cells = append(t.cells, c.cellFor(compiler, &v.Terms[i], op, store))
		}
		c.tests, c.ahead = append(c.tests, t), max(c.ahead, t.ahead)
	}
	c.findLive(c.tests)
}

// decide settles the verdicts of the moves of a trellis's next row. It returns the first error that
// a condition raised, if any did; such a condition does not hold.
func (c *conditions) decide(p *partition, t *trellis, moves []move) (reason string) {
	rows := p.rows.Items()[:p.arrived]
	if c.remembers {
		reason = c.remember(rows, t, moves, p.matches+1)
	}
	for i, m := range moves {
		if m.verdict == undecided {
			c.ask(rows, t.fed, i, c.positions[m.position].Variable, p.matches+1)
			moves[i].verdict = refuted
		}
	}
	for v := range c.tests {
		test := &c.tests[v]
		if len(test.moves) == 0 {
			continue
		}
		var failures []expr.Failure
		c.passed, failures = test.program.Select(test.fill(), c.passed)
		for _, row := range c.passed {
			moves[test.moves[row]].verdict = proved
		}
		if len(failures) > 0 {
			reason = cmp.Or(reason, failures[0].Reason)
		}
		test.moves = test.moves[:0]
		test.Reset()
	}
	return reason
}

// ask adds a move to the sheet of its variable.
func (c *conditions) ask(rows []heldRow, current int32, move int, variable int32, number int64) {
	t := &c.tests[variable]
	t.moves, t.Steps = append(t.moves, move), append(t.Steps, t.store.Steps[rows[current].slot])
	for i, cell := range t.cells {
		switch term := &t.terms[i]; {
		case term.Kind == plan.NumberTerm:
			t.Columns[i].Append(lang.Value{Int: number})
		case term.Kind == plan.AggregateTerm:
			t.Columns[i].Append(c.cells[cell].results.Value(move))
		case cell == noCell:
			t.put(i, slotAt(rows, int(current)+term.Shift), variable)
		case term.Kind == plan.LabelTerm:
			t.put(i, state.None, c.recall(move, cell))
		case c.recall(move, cell) < 0:
			t.put(i, state.None, noVariable)
		default:
			t.put(i, slotAt(rows, int(c.recall(move, cell))+term.Shift), noVariable)
		}
	}
}
