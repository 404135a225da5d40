package expr

import (
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// maxText is the most bytes that a function may put in one value.
const maxText = 16 << 20

var (
	errDivision = errors.New("division by zero")
	errTooLong  = fmt.Errorf("the result is longer than %d MiB", maxText>>20)
	errBigInt   = errors.New("the result is out of range for BIGINT")
	errDouble   = errors.New("the result is out of range for DOUBLE")
	errInstant  = errors.New("the result is out of range for TIMESTAMP")
	errInterval = errors.New("the result is out of range for INTERVAL")
)

func overflow(kind lang.Kind) error {
	switch kind {
	case lang.Timestamp:
		return errInstant
	case lang.Interval:
		return errInterval
	}
	return errBigInt
}

// node is one operation. Its result has a place for every row of the batch, but only the rows that
// it was asked for mean anything.
type node struct {
	*run
	expr *plan.Expr
	args []*node
	// in holds the latest results of the args.
	in  []*column.Vector
	out column.Vector
	// eval computes the ascending rows.
	eval func(rows []int32) *column.Vector
	// narrow, if set, is a quicker way to filter.
	narrow filter
	// value is set if the node is a constant.
	value *lang.Value
	live  []int32
}

// filter puts in dst the rows where a condition is TRUE. dst is at least as long as rows, and may be rows.
type filter func(rows, dst []int32) []int32

// builder gives a node, whose arguments are compiled, its eval.
type builder func(n *node)

var builders = sync.OnceValue(func() map[string]builder {
	all := logicBuilders()
	for _, more := range []map[string]builder{comparisonBuilders(), arithmeticBuilders(), mathBuilders(), castBuilders(),
		textBuilders(), patternBuilders(), timeBuilders(), jsonBuilders()} {
		maps.Copy(all, more)
	}
	return all
})

func (r *run) compile(e *plan.Expr) (*node, error) {
	n := &node{run: r, expr: e, out: column.Vector{Type: e.Type}}
	switch e.Kind {
	case plan.ConstantExpr:
		n.constant(e.Value)
	case plan.ColumnExpr:
		n.eval = func([]int32) *column.Vector { return &r.batch.Columns[e.Column] }
	case plan.TimeExpr:
		n.eval = n.stepTimes
	default:
		return n, n.compileCall()
	}
	return n, nil
}

func (n *node) compileCall() error {
	build := builders()[n.expr.Function]
	if n.expr.Native != nil {
		build = native
	} else if build == nil {
		return fmt.Errorf("no kernel for the function %s", n.expr.Function)
	}
	foldable := n.expr.Native == nil
	for _, e := range n.expr.Args {
		arg, err := n.compile(e)
		if err != nil {
			return err
		}
		n.args, foldable = append(n.args, arg), foldable && arg.value != nil
	}
	n.in = make([]*column.Vector, len(n.args))
	build(n)
	if foldable {
		// One that fails stays as it is, and fails for the rows that need it.
		n.batch, n.failures = oneRow(), nil
		if value := n.eval([]int32{0}).Value(0); len(n.failures) == 0 {
			n.constant(value)
		}
	}
	return nil
}

// constant makes the node a vector of one value, which is filled once and then only viewed.
func (n *node) constant(value lang.Value) {
	n.value, n.narrow, n.args, n.in = &value, nil, nil, nil
	filled, length, viewed := column.Vector{Type: n.out.Type}, 0, -1
	n.eval = func([]int32) *column.Vector {
		if rows := n.batch.Len(); rows != viewed {
			for ; length < rows; length++ {
				filled.Append(value)
			}
			n.out, viewed = filled.Slice(0, rows), rows
		}
		return &n.out
	}
}

func (n *node) stepTimes(rows []int32) *column.Vector {
	n.begin()
	for _, row := range rows {
		n.out.Ints[row] = n.batch.Steps[row].Time
	}
	return &n.out
}

func (n *node) begin() { n.out.Resize(n.batch.Len()) }

func (n *node) kind(arg int) lang.Kind { return n.args[arg].expr.Type.Kind }

// word returns an argument that typing has made sure is a text constant.
func (n *node) word(arg int) string { return n.args[arg].value.Text }

func (n *node) fail(row int32, err error) {
	n.out.SetNull(int(row))
	n.failures = append(n.failures, Failure{Row: int(row), Reason: err.Error()})
}

func hasNulls(v *column.Vector) bool { return len(v.Nulls) > 0 || v.Type.Kind == lang.Null }

func (n *node) evalArgs(rows []int32) {
	for i, arg := range n.args {
		n.in[i] = arg.eval(rows)
	}
}

// present evaluates the arguments, and returns the rows where none of them is NULL.
func (n *node) present(rows []int32) []int32 {
	n.evalArgs(rows)
	for _, in := range n.in {
		if !hasNulls(in) {
			continue
		}
		live := n.live[:0]
		for _, row := range rows {
			if !in.IsNull(int(row)) {
				live = append(live, row)
			}
		}
		n.live, rows = live, live
	}
	return rows
}

// strict makes the node NULL where an argument is, and leaves the other rows to a kernel.
func (n *node) strict(kernel func(rows []int32)) {
	n.eval = func(rows []int32) *column.Vector {
		live := n.present(rows)
		n.begin()
		if len(live) < len(rows) {
			n.nullBut(rows, live)
		}
		kernel(live)
		return &n.out
	}
}

// nullBut marks the rows as NULL, except those that are live.
func (n *node) nullBut(rows, live []int32) {
	n.out.SetNull(int(rows[len(rows)-1]))
	for _, row := range rows {
		n.out.Nulls[row] = true
	}
	for _, row := range live {
		n.out.Nulls[row] = false
	}
}

// lenient hands a kernel every row, NULL arguments too.
func (n *node) lenient(kernel func(rows []int32)) {
	n.eval = func(rows []int32) *column.Vector {
		n.evalArgs(rows)
		n.begin()
		kernel(rows)
		return &n.out
	}
}

func (n *node) filter(rows, dst []int32) []int32 {
	if n.narrow != nil {
		return n.narrow(rows, dst)
	}
	return n.whereTrue(rows, dst)
}

// predicate builds a strict BOOLEAN function from a filter over rows without NULLs.
func (n *node) predicate(keep filter) {
	var hits []int32
	n.strict(func(rows []int32) {
		for _, row := range rows {
			n.out.Ints[row] = 0
		}
		hits = keep(rows, column.Sized(hits, len(rows)))
		for _, row := range hits {
			n.out.Ints[row] = 1
		}
	})
	n.narrow = func(rows, dst []int32) []int32 { return keep(n.present(rows), dst) }
}

// test builds a predicate from a test of one row.
func (n *node) test(holds func(row int32) bool) {
	n.predicate(func(rows, dst []int32) []int32 {
		kept := 0
		for _, row := range rows {
			dst[kept] = row
			kept += bit(holds(row))
		}
		return dst[:kept]
	})
}

func bit(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

type stored interface{ int64 | float64 | string }

// each is a kernel that calls a function for each row, and stores its results in one of out's slices.
func each[T stored](n *node, results *[]T, f func(row int32) (T, error)) func(rows []int32) {
	return func(rows []int32) {
		out := *results
		for _, row := range rows {
			var err error
			if out[row], err = f(row); err != nil {
				n.fail(row, err)
			}
		}
	}
}

func (n *node) ints(f func(row int32) (int64, error))     { n.strict(each(n, &n.out.Ints, f)) }
func (n *node) floats(f func(row int32) (float64, error)) { n.strict(each(n, &n.out.Floats, f)) }
func (n *node) texts(f func(row int32) (string, error))   { n.strict(each(n, &n.out.Texts, f)) }

// writer appends one row's text to an empty buffer.
type writer func(dst []byte, row int32) ([]byte, error)

func (n *node) written(write writer) func(rows []int32) {
	return each(n, &n.out.Texts, func(row int32) (string, error) {
		text, err := write(n.text[:0], row)
		if err != nil {
			return "", err
		}
		if len(text) > maxText {
			return "", errTooLong
		}
		n.text = text
		return n.arena.String(text), nil
	})
}

func (n *node) writes(write writer) { n.strict(n.written(write)) }

// null is how a function of one row gives NULL.
func (n *node) null(row int32) { n.out.SetNull(int(row)) }

func (n *node) intAt(arg int, row int32) int64     { return n.in[arg].Ints[row] }
func (n *node) floatAt(arg int, row int32) float64 { return n.in[arg].Floats[row] }
func (n *node) textAt(arg int, row int32) string   { return n.in[arg].Texts[row] }

// remembered keeps what was last made from a text, such as a pattern, which is mostly a constant.
func remembered[T any](build func(string) (T, error)) func(string) (T, error) {
	var (
		known bool
		last  string
		made  T
		err   error
	)
	return func(text string) (T, error) {
		if !known || text != last {
			known, last = true, text
			made, err = build(text)
		}
		return made, err
	}
}
