package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
)

// retain puts EQL's window on a stream.
func (q *query) retain(r relation, ast *lang.Retain, lookBacks []*lang.Call) relation {
	b := q.builder
	within := reach{rows: plan.Endless, length: plan.Endless, partition: ast.PartitionBy}
	if ast.Events != nil {
		within.rows = positiveCount(ast.Events)
	}
	if ast.Length != nil && ast.BasedOn == nil {
		r.needTime(ast)
		within.length = positiveDuration(ast.Length)
	}
	within.batched = ast.Batch
	r = q.lookBack(q.numbered(r), lookBacks, within)
	keys, by := q.keyColumns(&r, ast.PartitionBy), q.keyColumns(&r, ast.KeepBy)
	switch {
	case ast.BasedOn != nil && (ast.Batch || ast.Keep != ""):
		fail(lang.ErrorAt(ast.BasedOn, "BASED ON goes with neither BATCH OF nor WITH"))
	case ast.BasedOn != nil:
		return q.rangeOn(r, ast.BasedOn, ast.Length, keys)
	case ast.Events != nil:
		op := &plan.Latest{Keys: keys, N: within.rows, Slide: 1}
		if ast.Batch {
			op.Slide = op.N
		}
		r = q.narrowed(r, op, len(keys) == 0)
	case ast.Length != nil:
		if ast.Batch {
			r.node = b.keep(b.tumble(r.node, &plan.Tumble{Length: within.length}), len(r.node.Columns))
		}
		r = q.timeWindow(r, &plan.Range{Length: within.length})
		r.clocks[0].waits = ast.Batch
	}
	count := int64(1)
	if ast.KeepCount != nil {
		count = positiveCount(ast.KeepCount)
	}
	switch ast.Keep {
	case "UNIQUE":
		r = q.narrowed(r, &plan.Latest{Keys: slices.Concat(keys, by), N: count, Slide: 1}, false)
	case "LARGEST", "SMALLEST":
		op := &plan.Ranked{Keys: keys, N: count, Floor: plan.NoColumn}
		for _, c := range by {
			op.Order = append(op.Order, plan.SortColumn{Column: c, Descending: ast.Keep == "LARGEST"})
		}
		r = q.narrowed(r, op, false)
	}
	return r
}

// reach is how far PREV can look back in a window.
type reach struct {
	rows, length int64
	batched      bool
	partition    []lang.Expr
}

func isLookBack(c *lang.Call) bool {
	return c.Over == nil && (strings.EqualFold(c.Name.Text, "PREV") || strings.EqualFold(c.Name.Text, "PRIOR"))
}

// lookBack gives each event, as it arrives, the values of the PREV and PRIOR calls that read its stream.
func (q *query) lookBack(r relation, calls []*lang.Call, within reach) relation {
	for _, c := range calls {
		if len(c.Args) < 1 || len(c.Args) > 2 {
			fail(lang.ErrorAt(c, "%s takes a number of events and a column", strings.ToUpper(c.Name.Text)).WithHint("as in PREV(1, price)"))
		}
		check(bind.Plain(c))
		argument, back := c.Args[len(c.Args)-1], int64(1)
		if slices.ContainsFunc(pathsIn(argument), func(path *lang.Path) bool { return !r.knows(path) }) {
			continue
		}
		if len(c.Args) == 2 {
			back = q.rowCount(c.Args[0])
		}
		limits := within
		if strings.EqualFold(c.Name.Text, "PRIOR") {
			limits = reach{rows: plan.Endless, length: plan.Endless}
		}
		var places []int
		value := q.earlier(&r, q.fixedBinder(r, "PREV").value(argument), back, limits)
		r.node, places = q.builder.extend(r.node, value)
		r.fields = append(slices.Clone(r.fields), field{column: places[0], hidden: true, answers: c})
	}
	return r
}

// earlier returns a value as it was some events back, or NULL if the window no longer holds that event.
func (q *query) earlier(r *relation, value *plan.Expr, back int64, within reach) *plan.Expr {
	if back >= within.rows {
		return plan.NullOf(value.Type)
	}
	keys := q.fixedBinder(*r, "a window").values(within.partition)
	seen := q.frame(r, frameSpec{keys: keys, rows: true, preceding: back}, []plan.Aggregation{countRows}, []*plan.Expr{value, plan.StepTime()})
	held := call(">", seen[0], plan.Integer(back))
	switch {
	case within.batched && within.rows != plan.Endless:
		arrived := q.frame(r, frameSpec{keys: keys, rows: true, preceding: plan.Endless}, []plan.Aggregation{countRows}, nil)[0]
		held = call(">=", call("%", call("-", arrived, plan.Integer(1)), plan.Integer(within.rows)), plan.Integer(back))
	case within.batched:
		r.node = q.batchStarts(r.node, within.length)
		held = call(plan.FuncAnd, held, call(">=", seen[2], lastColumn(r.node)))
	case within.length != plan.Endless:
		held = call(plan.FuncAnd, held, call("<", call("-", plan.StepTime(), seen[2]), interval(within.length)))
	}
	return onlyIf(held, seen[1])
}

// batchStarts adds the start of each event's time batch.
func (q *query) batchStarts(n *plan.Node, length int64) *plan.Node {
	epoch := plan.Constant(lang.Timestamp.Type(), lang.Value{})
	return q.builder.project(n, append(columnsOf(n, 0, len(n.Columns)), call("DATE_BIN", interval(length), plan.StepTime(), epoch)))
}

// rowCount reads a constant number of rows.
func (q *query) rowCount(e lang.Expr) int64 {
	if paths := pathsIn(e); len(paths) > 0 {
		fail(lang.ErrorAt(paths[0], "a number of rows must be a constant").WithHint("the number comes first in PREV(1, col), and second in LAG(col, 1)"))
	}
	n := q.fixedBinder(relation{node: &plan.Node{}}, "a number of rows").value(e)
	if n.Kind != plan.ConstantExpr || n.Type.Kind != lang.BigInt || n.Value.Null || n.Value.Int < 0 {
		fail(lang.ErrorAt(e, "this must be a whole number, 0 or more"))
	}
	return n.Value.Int
}
