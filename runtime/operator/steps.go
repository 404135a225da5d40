package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// restepped is a view of a batch with steps of its own.
type restepped struct {
	view  column.Batch
	steps []column.Step
}

// of returns the view; the caller sets every step.
func (r *restepped) of(b *column.Batch) *column.Batch {
	r.steps = column.Sized(r.steps, b.Len())
	r.view.View(b, 0, b.Len()).Steps = r.steps
	return &r.view
}

type flatten struct {
	eager
	restepped
	// to, if set, is the one step of all rows up to the time last.
	to   *column.Step
	last int64
}

func newFlatten(op *plan.Flatten) *flatten {
	f := &flatten{last: column.Forever - 1}
	if op.Follows {
		f.last = max(op.Time, 0)
	}
	if op.Statement > 0 {
		f.to = &column.Step{Time: op.Time, Seq: InsertedSeq(op.Statement, 0) - 1}
	} else if op.ToBeginning {
		f.to = &column.Step{Time: plan.Beginning}
	}
	return f
}

func (f *flatten) Move(p Progress) Progress {
	if f.to != nil && p.Until <= f.last {
		p.Until = f.to.Time
	}
	return p
}

func (f *flatten) Run(in []*column.Batch, _ Progress, out *Output) {
	flat := f.of(in[0])
	for row, step := range in[0].Steps {
		if f.to == nil {
			step.Seq = 0
		} else if step.Time <= f.last {
			step = *f.to
		}
		flat.Steps[row] = step
	}
	out.Send(flat)
}

// number gives row k the time k ns.
type number struct {
	eager
	restepped
	count int64
}

func (n *number) Run(in []*column.Batch, _ Progress, out *Output) {
	numbered := n.of(in[0])
	for row := range numbered.Steps {
		n.count++
		numbered.Steps[row] = column.Step{Time: n.count}
	}
	out.Send(numbered)
}

func (n *number) Move(p Progress) Progress {
	return Progress{Until: max(p.Until, n.count), Horizon: max(p.Horizon, n.count)}
}

func (n *number) Save() []*column.Batch       { return []*column.Batch{Numbers(n.count)} }
func (n *number) Load(tables []*column.Batch) { n.count = NumbersOf(tables[0])[0] }

// sequence gives every event a step of its own, after its instant's step 0, in which rows expire.
// The step is just after any that the event already has, so that what a query derives from an
// inserted event sorts between that event and the next.
type sequence struct {
	own int
	cursors
	restepped
}

func (s *sequence) Run(in []*column.Batch, _ Progress, out *Output) {
	events := s.of(in[s.own])
	last := column.Step{Time: column.Dawn}
	if len(in) == 1 {
		for row, step := range in[0].Steps {
			last = stepAfter(last, step)
			events.Steps[row] = last
		}
		out.Send(events)
		return
	}
	for s.start(in); s.next(); {
		for i := range in {
			for row := s.from[i]; row < s.to[i]; row++ {
				if last = stepAfter(last, s.step); i == s.own {
					events.Steps[row] = last
				}
			}
		}
	}
	out.Send(events)
}

func stepAfter(last, own column.Step) column.Step {
	if own.Time != last.Time {
		last.Seq = 0
	}
	return column.Step{Time: own.Time, Seq: max(last.Seq, own.Seq) + 1}
}
