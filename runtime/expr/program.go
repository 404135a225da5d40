// Package expr evaluates typed expressions over batches, one operation at a time over many rows.
//
// Every operation is given the rows to work on, so a branch never sees a row that does not need it.
package expr

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// Failure is a row for which an expression raised an error.
type Failure struct {
	Row    int
	Reason string
}

// Program is a compiled expression, for use by one goroutine. What it returns is valid until its next call.
type Program struct {
	root *node
	run  run
	// every is 0, 1, 2, ...
	every, suspects []int32
}

// run is what the nodes of one program share.
type run struct {
	batch    *column.Batch
	failures []Failure
	arena    column.Arena
	text     []byte
}

// Compile chooses the kernels for an expression.
func Compile(e *plan.Expr) (*Program, error) {
	p := new(Program)
	var err error
	if p.root, err = p.run.compile(e); err != nil {
		return nil, err
	}
	return p, nil
}

// Constant evaluates an expression that reads no column, at step time 0.
func Constant(e *plan.Expr) (lang.Value, error) {
	if e.Kind == plan.ConstantExpr {
		return e.Value, nil
	}
	reads := false
	e.Visit(func(e *plan.Expr) { reads = reads || e.Kind == plan.ColumnExpr })
	if reads {
		return lang.Value{}, errors.New("expected a constant, but this reads a column")
	}
	p, err := Compile(e)
	if err != nil {
		return lang.Value{}, err
	}
	result, failures := p.Eval(oneRow())
	if len(failures) > 0 {
		return lang.Value{}, errors.New(failures[0].Reason)
	}
	return result.Value(0), nil
}

func oneRow() *column.Batch { return &column.Batch{Steps: make([]column.Step, 1)} }

func (p *Program) start(b *column.Batch) []int32 {
	p.run.batch, p.run.failures = b, p.run.failures[:0]
	for len(p.every) < b.Len() {
		p.every = append(p.every, int32(len(p.every)))
	}
	return p.every[:b.Len()]
}

// Eval gives the value of every row. Rows that fail are NULL, and are listed once each, in order.
func (p *Program) Eval(b *column.Batch) (*column.Vector, []Failure) {
	result := p.root.eval(p.start(b))
	if len(p.run.failures) == 0 {
		return result, nil
	}
	failures := p.run.settle(0)
	for _, failure := range failures {
		result.SetNull(failure.Row)
	}
	return result, failures
}

// Select appends to rows[:0] the rows where a condition is TRUE. A row that fails is not among them.
func (p *Program) Select(b *column.Batch, rows []int32) ([]int32, []Failure) {
	rows = p.root.filter(p.start(b), column.Sized(rows, b.Len()))
	if len(p.run.failures) == 0 {
		return rows, nil
	}
	// A later part of an AND may have made the failed part needless, which only Eval's logic sees.
	p.suspects = p.suspects[:0]
	for _, failure := range p.run.settle(0) {
		p.suspects = append(p.suspects, int32(failure.Row))
	}
	p.run.failures = p.run.failures[:0]
	p.root.eval(p.suspects)
	return without(rows, p.suspects, rows), p.run.settle(0)
}

// settle orders the failures since a mark by row, keeps the first of each row, and returns them.
func (r *run) settle(mark int) []Failure {
	recent := r.failures[mark:]
	slices.SortStableFunc(recent, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	recent = slices.CompactFunc(recent, func(a, b Failure) bool { return a.Row == b.Row })
	r.failures = r.failures[:mark+len(recent)]
	return recent
}

// without puts in dst, which may be rows, those of the ascending rows that are not in the ascending unwanted.
func without(rows, unwanted, dst []int32) []int32 {
	dst = dst[:0]
	for _, row := range rows {
		for len(unwanted) > 0 && unwanted[0] < row {
			unwanted = unwanted[1:]
		}
		if len(unwanted) == 0 || unwanted[0] != row {
			dst = append(dst, row)
		}
	}
	return dst
}
