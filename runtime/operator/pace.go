package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// pace is EQL's OUTPUT. Given a stream, it keeps the rows of one period. Given the changes of
// groups, it keeps each group's row; a row's rank in the store is 1 until it has been released.
type pace struct {
	*plan.Pace
	grouped bool
	rows    *state.Bag
	// count is how many rows this period has had, and ends is its end, or Forever if none is open.
	count, ends int64
	horizon     int64
	slots       []int32
	picks       picks
}

func newPace(n *plan.Node, op *plan.Pace) *pace {
	return &pace{Pace: op, grouped: n.Inputs[0].Flow == plan.Changes, rows: newBag(n, state.NewStore(n.Reads[0])), ends: column.Forever, horizon: column.Dawn}
}

func (p *pace) Run(in []*column.Batch, progress Progress, out *Output) {
	b := in[0]
	p.rows.Read(b)
	for row, step := range b.Steps {
		if step.Time > max(progress.Horizon, p.horizon) {
			break
		}
		// A period's end is one step with the rows that expire then, and comes before those that arrive.
		counted := step.Time + min(step.Seq, 1)
		p.endPeriods(counted, out)
		if b.Sign(row) == column.Leave {
			p.rows.Remove(row)
		} else {
			p.take(row, step, counted, out)
		}
		stepGoesOn := p.grouped && row+1 < b.Len() && b.Steps[row+1] == step
		if p.Events > 0 && p.count >= p.Events && !stepGoesOn {
			p.release(step, out)
		}
	}
	p.endPeriods(min(progress.Until, column.Later(max(progress.Horizon, p.horizon), 1)), out)
	p.picks.flush(out, &p.rows.Batch)
}

func (p *pace) take(row int, step column.Step, counted int64, out *Output) {
	p.count++
	if p.Every > 0 {
		p.ends = plan.Period{Every: p.Every}.Ceiling(counted)
	}
	if p.Mode != plan.PaceAll && !p.grouped {
		p.rows.Clear()
	}
	slot := p.rows.Add(row)
	p.rows.Ranks[slot] = flag(p.Mode != plan.PaceFirst)
	switch {
	case p.Mode == plan.PaceFirst && p.count == 1:
		p.picks.add(out, slot, step, column.Enter)
	case p.Mode != plan.PaceFirst && p.Every > 0:
		p.horizon = p.ends
	}
}

func (p *pace) repeats() bool { return p.grouped && p.Mode == plan.PaceAll }

func (p *pace) endPeriods(before int64, out *Output) {
	for p.ends < before {
		p.release(column.Step{Time: p.ends}, out)
		if p.repeats() && !p.rows.Empty() {
			p.ends = column.Later(p.ends, p.Every)
		} else {
			p.ends = column.Forever
		}
	}
}

func (p *pace) release(step column.Step, out *Output) {
	p.count = 0
	p.slots = p.rows.AppendSlots(p.slots[:0])
	for _, slot := range p.slots {
		if p.rows.Ranks[slot] == 1 || p.repeats() {
			p.picks.add(out, slot, step, column.Enter)
		}
		p.rows.Ranks[slot] = 0
	}
	if !p.grouped {
		p.rows.Clear()
	}
	if out.Full() {
		p.picks.flush(out, &p.rows.Batch)
	}
}

func (p *pace) Move(progress Progress) Progress {
	progress.Horizon = max(progress.Horizon, p.horizon)
	return progress
}

func (p *pace) Save() []*column.Batch {
	return []*column.Batch{p.rows.Save(), Numbers(p.count, p.ends, p.horizon)}
}

func (p *pace) Load(tables []*column.Batch) {
	p.rows.Load(tables[0])
	saved := NumbersOf(tables[1])
	p.count, p.ends, p.horizon = saved[0], saved[1], saved[2]
}
