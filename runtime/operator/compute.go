package operator

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
)

// filter keeps the rows for which a condition is TRUE.
type filter struct {
	eager
	condition *expr.Program
	rows      []int32
}

func newFilter(op *plan.Filter) (*filter, error) {
	condition, err := expr.Compile(op.Condition)
	return &filter{condition: condition}, err
}

func (f *filter) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	if b.Len() == 0 {
		return
	}
	var failures []expr.Failure
	f.rows, failures = f.condition.Select(b, f.rows)
	for _, failure := range failures {
		out.reject(FirstInput, b, failure.Row, failure.Reason)
	}
	sendRows(out, b, f.rows)
}

// sendRows sends some rows of a batch, which are listed in order.
func sendRows(out *Output, b *column.Batch, rows []int32) {
	if len(rows) == b.Len() {
		out.Send(b)
	} else {
		out.Gather(b, rows)
		out.Flush()
	}
}

// spoilt lists the rows of a batch in which some value could not be computed.
type spoilt struct {
	failures []expr.Failure
	sound    []int32
}

// rejectFrom reports the spoilt rows of a batch, once each, and returns the others.
func (s *spoilt) rejectFrom(of Shape, b *column.Batch, out *Output) []int32 {
	slices.SortStableFunc(s.failures, func(x, y expr.Failure) int { return x.Row - y.Row })
	s.sound = s.sound[:0]
	failures := s.failures
	for row := range b.Len() {
		if len(failures) == 0 || failures[0].Row != row {
			s.sound = append(s.sound, int32(row))
			continue
		}
		out.reject(of, b, row, failures[0].Reason)
		for len(failures) > 0 && failures[0].Row == row {
			failures = failures[1:]
		}
	}
	s.failures = s.failures[:0]
	return s.sound
}

// project computes columns. One that only picks a column copies nothing.
type project struct {
	eager
	// programs is nil for the columns that nothing reads.
	programs []*expr.Program
	result   column.Batch
	spoilt   spoilt
}

func newProject(n *plan.Node, op *plan.Project) (*project, error) {
	p := &project{programs: make([]*expr.Program, len(op.Exprs)), result: *column.NewBatch(n.Types())}
	for i, e := range op.Exprs {
		if n.Columns[i].Type.Kind == lang.Null {
			continue
		}
		var err error
		if p.programs[i], err = expr.Compile(e); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *project) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	if b.Len() == 0 {
		return
	}
	p.result.Steps, p.result.Signs = b.Steps, b.Signs
	for i, program := range p.programs {
		if program != nil {
			values, failures := program.Eval(b)
			p.result.Columns[i] = *values
			p.spoilt.failures = append(p.spoilt.failures, failures...)
		}
	}
	if len(p.spoilt.failures) == 0 {
		out.Send(&p.result)
		return
	}
	out.Gather(&p.result, p.spoilt.rejectFrom(FirstInput, b, out))
}
