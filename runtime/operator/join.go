package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// equality is the keys of a join's two inputs, and of the two tables that it saves.
type equality plan.Equality

// InputKeys implements Keyed.
func (e *equality) InputKeys(input int) []int { return [...][]int{e.Left, e.Right}[input] }

// matchesNothing reports whether a row has a NULL where the other side must be equal.
func (e *equality) matchesNothing(input int, b *column.Batch, row int) bool {
	for i, c := range e.InputKeys(input) {
		if b.Columns[c].IsNull(row) && !e.NullSafe[i] {
			return true
		}
	}
	return false
}

func (e *equality) newBag(n *plan.Node, input int) *state.Bag {
	return state.NewBagIn(state.NewUndatedStore(n.Reads[input]), e.InputKeys(input), n.Inputs[input].InOrder || n.Inputs[input].Flow == plan.Stream)
}

// join keeps both inputs' rows, hashed by key. In each step it takes leaving rows before entering
// ones, so every pair that leaves was there before the step, and every pair that enters is there after it.
type join struct {
	equality
	sides [2]*state.Bag
	picks [2]picks
	cursors
}

func newJoin(n *plan.Node, op *plan.Join) *join {
	j := &join{equality: equality(op.On)}
	j.sides = [2]*state.Bag{j.newBag(n, 0), j.newBag(n, 1)}
	return j
}

func (j *join) Run(in []*column.Batch, _ Progress, out *Output) {
	j.sides[0].Read(in[0])
	j.sides[1].Read(in[1])
	for j.start(in); j.next(); {
		for phase, sign := range [...]int8{column.Leave, column.Leave, column.Enter, column.Enter} {
			side := phase % 2
			for row := j.from[side]; row < j.to[side]; row++ {
				if in[side].Sign(row) == sign {
					j.change(side, row, sign, int64(phase)*RankPhase+in[side].Ranks[row], out)
				}
			}
		}
	}
	j.flush(out)
}

func (j *join) change(side, row int, sign int8, rank int64, out *Output) {
	own, other := j.sides[side], j.sides[1-side]
	if j.matchesNothing(side, j.in[side], row) {
		own.Skip(row)
		return
	}
	slot := own.Apply(row, sign)
	for match := other.First(own.Keys, row); match != state.None; match = other.Next(match) {
		j.picks[side].add(out, slot, j.step, sign)
		j.picks[1-side].rows = append(j.picks[1-side].rows, match)
		out.Ranks = append(out.Ranks, rank)
		if out.Full() {
			j.flush(out)
		}
	}
}

func (j *join) flush(out *Output) {
	j.picks[1].copyTo(out.Columns[len(j.sides[0].Columns):], j.sides[1].Columns)
	j.picks[0].flush(out, &j.sides[0].Batch)
}

func (j *join) SavedKeys(table int) []int { return j.InputKeys(table) }
func (j *join) Save() []*column.Batch     { return []*column.Batch{j.sides[0].Save(), j.sides[1].Save()} }

func (j *join) Load(tables []*column.Batch) {
	j.sides[0].Load(tables[0])
	j.sides[1].Load(tables[1])
}
