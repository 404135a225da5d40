package operator

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// limit ends its input after some rows.
type limit struct {
	eager
	left int64
	view column.Batch
}

func (l *limit) Run(in []*column.Batch, _ Progress, out *Output) {
	taken := min(l.left, int64(in[0].Len()))
	l.left -= taken
	out.Send(l.view.View(in[0], 0, int(taken)))
}

func (l *limit) Move(p Progress) Progress {
	if l.left == 0 {
		p.Until = column.Forever
	}
	return p
}

func (l *limit) Save() []*column.Batch       { return []*column.Batch{Numbers(l.left)} }
func (l *limit) Load(tables []*column.Batch) { l.left = NumbersOf(tables[0])[0] }

// stop is the edge of a query. Once an input ends, windows let all their rows leave; stop drops
// the steps that this makes after the query's last instant.
type stop struct {
	last int64
	view column.Batch
}

func (s *stop) Run(in []*column.Batch, p Progress, out *Output) {
	out.Send(s.view.View(in[0], 0, in[0].CountBefore(column.Later(min(p.Horizon, s.last), 1))))
}

func (s *stop) Move(p Progress) Progress {
	switch {
	case p.Until > s.last:
		p.Until = column.Forever
	case p.Until != column.Forever:
		p.Until = min(p.Until, p.Horizon)
	}
	return p
}

// begin keeps what tables hold from the beginning of time until there is a step to give it at.
type begin struct {
	initial *column.Batch
	view    column.Batch
}

func newBegin(n *plan.Node) *begin { return &begin{initial: column.NewBatch(n.Types())} }

func (b *begin) Run(in []*column.Batch, p Progress, out *Output) {
	split := in[0].CountBefore(plan.Beginning + 1)
	b.initial.AppendRange(in[0], 0, split)
	later := b.view.View(in[0], split, in[0].Len())
	if b.initial.Len() > 0 && (later.Len() > 0 || p.Until > 0) {
		var at column.Step
		if later.Len() > 0 {
			at.Time = min(0, later.Steps[0].Time)
		}
		for row := range b.initial.Steps {
			b.initial.Steps[row] = at
		}
		out.Send(b.initial)
		b.initial = column.NewBatch(b.initial.Types())
	}
	out.Send(later)
}

func (b *begin) Move(p Progress) Progress {
	if p.Until > 0 {
		p.Horizon = max(p.Horizon, 0)
	}
	return p
}

func (b *begin) Save() []*column.Batch       { return []*column.Batch{b.initial} }
func (b *begin) Load(tables []*column.Batch) { b.initial = tables[0] }
