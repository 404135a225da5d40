package operator

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// grouper is GROUP BY. A group's old row leaves when a step first touches it, and its new row
// enters when the step ends. It keeps a running result per group, and forgets an empty group.
type grouper struct {
	*plan.Aggregate
	accumulators
	sequenced, pulse  bool
	add, remove, give aggregate.Action

	keys     *state.Keys
	keyTypes []lang.Type
	groups   state.Index[group]
	// ids has the group of each row of the batch in hand.
	ids []int32
	// keyRows are rows of that batch whose keys the output has yet to get, which is quicker than decoding them. That needs exact
	// keys: a group's is not always its rows', as with the two zeros of a DOUBLE.
	keyRows   []int32
	exactKeys bool
	// span is above the number of every group that was ever cleared.
	span int
	// touched lists the groups that the open step has changed.
	open    column.Step
	touched []touch
}

type group struct {
	rows           int64
	touched, given bool
}

type touch struct {
	// row is one of the group's in the batch in hand, or noRow.
	id, row int32
	rank    int64
}

const noRow = -1

func newAggregate(n *plan.Node, op *plan.Aggregate) (*grouper, error) {
	input := n.Inputs[0]
	g := &grouper{Aggregate: op, sequenced: input.Sequenced, pulse: input.Flow == plan.Pulse,
		add: aggregate.Add, remove: aggregate.Remove, give: aggregate.Emit,
		keys: state.NewKeys(op.Keys), keyTypes: typesAt(n.Reads[0], op.Keys)}
	g.exactKeys = !slices.ContainsFunc(g.keyTypes, func(t lang.Type) bool { return t.Kind == lang.Double })
	departure := plan.LeaveAnyhow
	if !input.RowsLeave() {
		departure = plan.NeverLeave
	} else if input.InOrder {
		departure = plan.LeaveInOrder
	}
	var err error
	g.accumulators, err = newAccumulators(n, op.Calls, len(op.Keys), departure)
	if op.Phase == plan.Partial || op.Phase == plan.Middle {
		g.give = aggregate.Export
	}
	if op.Phase >= plan.Final {
		g.add, g.remove = aggregate.Merge, aggregate.Unmerge
		for i := range g.calls {
			g.calls[i].arg = g.calls[i].result
		}
	}
	return g, err
}

// Eager holds unless an instant has several steps: workers could not tell when one of those ends.
func (g *grouper) Eager() bool { return !g.sequenced }

func (g *grouper) Run(in []*column.Batch, p Progress, out *Output) {
	b := in[0]
	g.keys.Read(b)
	if len(in) > 1 && in[1].Len() > 0 && g.groups.Len() == 0 && (b.Len() == 0 || in[1].Steps[0].Compare(b.Steps[0]) < 0) {
		g.open = in[1].Steps[0]
		g.touch(touch{loadKeys(Numbers(0), &g.groups, 0)[0], noRow, 0}, b, out)
	}
	g.ids = column.Sized(g.ids, b.Len())
	g.groups.Guess(g.keys, 0, g.ids)
	inherited := len(g.touched)
	for from, to := 0, 0; from < b.Len(); from = to {
		if to = b.StepEnd(from); b.Steps[from] != g.open {
			g.closeStep(b, out)
			g.open, inherited = b.Steps[from], 0
		}
		g.take(b, from, to, out)
	}
	if p.Until > g.open.Time {
		g.closeStep(b, out)
	}
	g.flush(b, out)
	for i := inherited; i < len(g.touched); i++ {
		g.touched[i].row = noRow
	}
}

// take adds some rows of the open step to their groups.
func (g *grouper) take(b *column.Batch, from, to int, out *Output) {
	ids := g.ids[from:to]
	g.groups.AddGuessed(g.keys, from, ids)
	groups := g.groups.Values
	for i, id := range ids {
		if g.pulse && int(id) <= len(g.touched) {
			// A pulse's groups are numbered as they are touched, and need no count, so most rows need not load theirs.
			continue
		}
		if !groups[id].touched {
			g.touch(touch{id, int32(from + i), b.Ranks[from+i]}, b, out)
		}
		groups[id].rows += int64(b.Sign(from + i))
	}
	start := len(g.program)
	g.program = slices.Grow(g.program, len(ids))[:start+len(ids)]
	for i, id := range ids {
		action := g.add
		if b.Sign(from+i) == column.Leave {
			action = g.remove
		}
		g.program[start+i] = aggregate.Instruction{Group: id, Row: int32(from + i), Action: action}
	}
}

func (g *grouper) touch(t touch, b *column.Batch, out *Output) {
	g.groups.Values[t.id].touched = true
	g.touched = append(g.touched, t)
	if g.groups.Values[t.id].given {
		g.emit(t, column.Leave, t.rank, b, out)
	}
}

func (g *grouper) emit(t touch, sign int8, rank int64, b *column.Batch, out *Output) {
	g.do(g.give, t.id, 0)
	if t.row != noRow && g.exactKeys {
		g.keyRows = append(g.keyRows, t.row)
	} else {
		g.gatherKeys(b, out)
		g.groups.Decode(t.id, g.keyTypes, out.Columns)
	}
	out.Stamp(g.open, sign)
	out.Ranks = append(out.Ranks, rank)
}

func (g *grouper) gatherKeys(b *column.Batch, out *Output) {
	for i := 0; i < len(g.Keys) && len(g.keyRows) > 0; i++ {
		out.Columns[i].Gather(&b.Columns[g.Keys[i]], g.keyRows)
	}
	g.keyRows = g.keyRows[:0]
}

func (g *grouper) closeStep(args *column.Batch, out *Output) {
	for _, t := range g.touched {
		current := &g.groups.Values[t.id]
		current.touched, current.given = false, current.rows > 0 || g.Always
		if current.given {
			g.emit(t, column.Enter, RankPhase+t.rank, args, out)
		}
		if g.pulse || !current.given {
			g.do(aggregate.Clear, t.id, 0)
		}
		if !g.pulse && !current.given {
			g.groups.Remove(t.id)
		}
		if out.Full() {
			g.flush(args, out)
		}
	}
	if g.pulse {
		g.span = max(g.span, len(g.groups.Values))
		g.groups.Clear()
	}
	g.touched = g.touched[:0]
}

func (g *grouper) flush(args *column.Batch, out *Output) {
	if g.gatherKeys(args, out); len(g.program) > 0 {
		g.run(args, max(g.span, len(g.groups.Values)), out.Batch)
		g.send(out)
	}
}

func (g *grouper) InputKeys(int) []int { return g.Keys }
func (g *grouper) SavedKeys(int) []int { return plan.FirstColumns(len(g.Keys)) }

// Save gives each group's keys, its number of rows, whether the open step has touched it, and its calls' states.
func (g *grouper) Save() []*column.Batch {
	size := g.groups.Len()
	table := column.NewBatch(g.keyTypes)
	table.Steps, table.Ranks = column.Grow(table.Steps, size), column.Grow(table.Ranks, size)
	for i := range table.Columns {
		table.Columns[i].Resize(size)
		table.Columns[i].Truncate(0)
	}
	ids, rows, touched := column.Grow([]int32(nil), size), column.Grow([]int64(nil), size), column.Grow([]int64(nil), size)
	add := func(id int32, rank int64) {
		g.groups.Decode(id, g.keyTypes, table.Columns)
		table.Steps, table.Ranks = append(table.Steps, g.open), append(table.Ranks, rank)
		ids, rows = append(ids, id), append(rows, g.groups.Values[id].rows)
		touched = append(touched, flag(g.groups.Values[id].touched))
	}
	for id := range g.groups.All() {
		if !g.groups.Values[id].touched {
			add(id, 0)
		}
	}
	for _, t := range g.touched {
		add(t.id, t.rank)
	}
	return []*column.Batch{g.save(withNumbers(withNumbers(table, rows), touched), ids, max(g.span, len(g.groups.Values)))}
}

func (g *grouper) Load(tables []*column.Batch) {
	table := tables[0]
	rows, touched := table.Columns[len(g.Keys)].Ints, table.Columns[len(g.Keys)+1].Ints
	ids := loadKeys(table, &g.groups, len(g.Keys))
	for row, id := range ids {
		g.groups.Values[id] = group{rows: rows[row], touched: touched[row] == 1, given: touched[row] == 0}
		if touched[row] == 1 {
			g.open, g.touched = table.Steps[row], append(g.touched, touch{id, noRow, table.Ranks[row]})
		}
	}
	g.load(table, ids, len(g.groups.Values))
}
