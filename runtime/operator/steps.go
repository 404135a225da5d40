package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// cursors walks several inputs together, one step at a time.
type cursors struct {
	in []*column.Batch
	// from and to bound each input's rows in the current step.
	from, to []int
	step     column.Step
}

func (c *cursors) start(in []*column.Batch) {
	c.in = in
	c.from = append(c.from[:0], make([]int, len(in))...)
	c.to = append(c.to[:0], make([]int, len(in))...)
}

// next moves to the next step, and reports whether there is one.
func (c *cursors) next() bool {
	found := false
	for i, b := range c.in {
		c.from[i] = c.to[i]
		if at := c.from[i]; at < b.Len() && (!found || b.Steps[at].Compare(c.step) < 0) {
			c.step, found = b.Steps[at], true
		}
	}
	for i, b := range c.in {
		if at := c.from[i]; at < b.Len() && b.Steps[at] == c.step {
			c.to[i] = b.StepEnd(at)
		}
	}
	return found
}

// union merges its inputs by step.
type union struct {
	single bool
	cursors
}

func (u *union) Eager() bool { return u.single }

func (u *union) Run(in []*column.Batch, _ Progress, out *Output) {
	if u.single {
		for _, b := range in {
			out.Send(b)
		}
		return
	}
	for u.start(in); u.next(); {
		for i, b := range in {
			out.AppendRange(b, u.from[i], u.to[i])
		}
	}
}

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
	toBeginning bool
}

func (f *flatten) Move(p Progress) Progress {
	if f.toBeginning && p.Until != column.Forever {
		p.Until = plan.Beginning
	}
	return p
}

func (f *flatten) Run(in []*column.Batch, _ Progress, out *Output) {
	flat := f.of(in[0])
	for row, step := range in[0].Steps {
		if f.toBeginning {
			step.Time = plan.Beginning
		}
		flat.Steps[row] = column.Step{Time: step.Time}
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

// gate hides the rows that were inserted before a query was created, or after it was dropped.
type gate struct {
	eager
	*plan.Gate
	rows []int32
}

func (g *gate) Run(in []*column.Batch, _ Progress, out *Output) {
	g.rows = g.rows[:0]
	for row, step := range in[0].Steps {
		if statement := step.Seq >> statementShift; statement == 0 || g.From <= statement && statement < g.To {
			g.rows = append(g.rows, int32(row))
		}
	}
	sendRows(out, in[0], g.rows)
}

// An inserted row's Seq has the number of its statement, and below that its own, with room for derived events.
const (
	statementShift = 36
	rowShift       = 12
)

// InsertedSeq returns the Seq of a row of a statement. Statements count from 1.
func InsertedSeq(statement int64, row int) int64 {
	return statement<<statementShift + int64(row)<<rowShift
}
