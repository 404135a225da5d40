package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// emission says how a query is to be made a stream.
type emission struct {
	// operator is ISTREAM, DSTREAM, RSTREAM or empty. It is wrapped if it stands around the query.
	operator string
	wrapped  bool
	using    []lang.Expr
	// labelled asks for a relation's changes as a stream with an _op column.
	labelled bool
}

const opColumn = "_op"

// run plans a whole query and what it emits.
func (q *query) run(ast *lang.Query, e emission) result {
	_, emitted := q.runBoth(ast, e)
	return emitted
}

// runBoth also returns the query's relation, as a view hands it on.
func (q *query) runBoth(ast *lang.Query, e emission) (held, emitted result) {
	if own := operatorOf(ast); own != "" && e.operator != "" {
		fail(lang.ErrorAt(ast, "the query has both %s and %s", e.operator, own))
	} else if own != "" {
		e.operator = own
	}
	sorted := q.sorted(ast, nil)
	held = q.limited(sorted, ast)
	operator := q.operatorFor(sorted, e)
	// A bare LIMIT counts the rows of a stream, and so ends the query.
	if ast.Limit != nil && len(sortExprs(ast)) == 0 && operator != "" && !e.wrapped {
		return held, q.limited(q.emit(sorted, operator, e, ast.Output), ast)
	}
	return held, q.emit(held, q.operatorFor(held, e), e, ast.Output)
}

// operatorFor returns the stream operator that applies to a result, or "" if it gives a relation's changes.
func (q *query) operatorFor(r result, e emission) string {
	switch {
	case e.operator == "RSTREAM" && q.builder.eql && !e.wrapped:
		return "DSTREAM"
	case e.operator != "":
		return e.operator
	case q.builder.eql || r.node.Flow == plan.Stream || r.reads.only(readsPeriodic) || r.reads == readsUntimed:
		return "ISTREAM"
	case r.aggregated && r.reads.only(readsSliding):
		return "RSTREAM"
	}
	return ""
}

func (q *query) emit(r result, operator string, e emission, output *lang.Output) result {
	b := q.builder
	clocks := q.settleClocks(r.relation)
	// Rows that only ever enter need no clock to tell where the query ends, and RSTREAM has its own.
	endsByItself := operator == "RSTREAM" || operator == "ISTREAM" && r.node.Flow == plan.Pulse
	ready := operator == "ISTREAM" && output == nil && len(e.using) == 0 && isSpacedResult(r.node)
	if ready {
		r.node = b.as(plan.Stream, r.node)
	} else if output != nil && r.grouped && operator == "ISTREAM" {
		r.node = q.pace(q.begun(r), output)
	} else {
		r.node = q.stream(r, operator, e, clocks)
		if output != nil {
			r.node = q.pace(r.node, output)
		}
	}
	if len(r.order) > 0 {
		r.node, r.ordered = b.stepwise(&plan.Sort{Order: r.order}, r.node.Flow, r.node), true
	}
	r.fields = slices.Clone(r.fields)
	if operator == "" && e.labelled {
		r.node = b.project(r.node, append(columnsOf(r.node, 0, len(r.fields)), lastColumn(r.node)))
		r.fields = append(r.fields, field{name: opColumn, column: len(r.fields)})
	}
	r.node = b.named(b.keep(r.node, len(r.fields)), r.fields)
	if r.reads&(readsSliding|readsWindow|readsPeriodic) != 0 && !ready || output != nil {
		inputs := []*plan.Node{r.node}
		for _, c := range clocks {
			// A row that WHERE rejects still enters its window, and the query runs on until it has.
			if c.waits && !endsByItself {
				inputs = append(inputs, c.first)
			}
		}
		r.node = b.node(&plan.Stop{Last: plan.Endless}, inputs)
	}
	r.reads = emittedKind(r.reads)
	r.clocks = []clock{q.clockOf(r.relation)}
	r.order, r.aggregated, r.grouped = nil, false, false
	return r
}

// isSpacedResult reports whether a node gives complete windows that are more than 1 ns apart. Then
// every row is new, and none lies after the query's end, so they can be sent on as they are made.
func isSpacedResult(n *plan.Node) bool {
	grouped := false
	for ; n.Flow == plan.Pulse; n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case *plan.Project, *plan.Filter:
		case *plan.Aggregate:
			grouped = true
		case *plan.Snapshot:
			return op.Clocks[0].Repeat.Every > 1
		case *plan.Tumble:
			if n.Inputs[0].Flow != plan.Pulse {
				return grouped && op.Length > 1
			}
		default:
			return false
		}
	}
	return false
}

func emittedKind(reads inputKinds) inputKinds {
	switch {
	case reads == readsUntimed:
		return readsUntimed
	case reads.only(readsPeriodic) || reads.only(readsWindowEnds):
		return readsWindowEnds
	}
	return readsStream
}

// clockOf returns the clock of a stream that has no window.
func (q *query) clockOf(r relation) clock {
	if r.reads == readsUntimed {
		return clock{changes: q.planner.unit, first: q.planner.unit, untimed: true}
	}
	return clock{changes: r.node, first: r.node}
}

// begun dates what tables hold from the beginning at the query's start.
func (q *query) begun(r result) *plan.Node {
	if r.reads&readsTable == 0 || r.node.Flow != plan.Changes {
		return r.node
	}
	return q.builder.rowwise(&plan.Begin{}, r.node)
}

func (q *query) stream(r result, operator string, e emission, clocks []clock) *plan.Node {
	b, n := q.builder, r.node
	if operator == "RSTREAM" {
		if len(e.using) > 0 {
			fail(lang.ErrorAt(e.using[0], "DIFFERENCE USING goes with ISTREAM or DSTREAM, not RSTREAM"))
		}
		return q.snapshot(n, clocks)
	}
	n = q.begun(r)
	difference := &plan.Difference{Width: len(r.fields), Gross: b.eql}
	n, difference.Using = b.extend(n, q.resultColumns(r, e.using, "DIFFERENCE USING")...)
	flow := plan.Stream
	switch {
	case operator == "ISTREAM" && n.Flow == plan.Stream && len(e.using) == 0:
		return n
	case operator == "ISTREAM":
		difference.Side = plan.Entering
	case operator == "DSTREAM":
		difference.Side = plan.Leaving
	case e.labelled:
		difference.Side = plan.Labelled
	case isNet(n, difference.Width) && len(e.using) == 0 && !n.Sequenced:
		return n
	default:
		flow = plan.Changes
	}
	if difference.Side != plan.Entering || len(e.using) > 0 {
		n = b.changes(n)
	}
	emitted := b.stepwise(difference, flow, n)
	if difference.Side == plan.Labelled {
		emitted.Columns = append(emitted.Columns, lang.Column{Name: opColumn, Type: lang.Varchar.Type()})
	}
	return emitted
}

// isNet reports whether a node has already cancelled the rows that are equal in their first columns.
func isNet(n *plan.Node, width int) bool {
	op, ok := n.Op.(*plan.Difference)
	return ok && op.Side == plan.BothSides && op.Width == width && !op.Gross && len(op.Using) == 0
}

func (q *query) snapshot(n *plan.Node, clocks []clock) *plan.Node {
	if n.Flow == plan.Pulse {
		return q.builder.as(plan.Stream, n)
	}
	op, inputs := &plan.Snapshot{}, []*plan.Node{n}
	for _, c := range clocks {
		op.Clocks = append(op.Clocks, plan.Clock{Input: len(inputs), Repeat: c.repeat})
		inputs = append(inputs, c.changes)
	}
	return q.builder.stepwise(op, plan.Stream, inputs...)
}

// settleClocks returns the clocks that make a query's steps, and connects its start to them.
func (q *query) settleClocks(r relation) []clock {
	b := q.builder
	var clocks []clock
	for _, c := range r.clocks {
		switch {
		case c.untimed && !r.reads.stored():
			continue
		case c.loads && r.reads.stored():
			c.changes = b.rowwise(&plan.Begin{}, c.changes)
			c.first = c.changes
		case c.loads:
			afterLoad := call(">", plan.StepTime(), plan.Constant(lang.Timestamp.Type(), lang.Value{Int: plan.Beginning}))
			c.changes = b.rowwise(&plan.Filter{Condition: afterLoad}, c.changes)
			c.first = c.changes
		}
		clocks = append(clocks, c)
		q.start.Inputs = append(q.start.Inputs, b.flat(b.rowwise(&plan.Limit{N: 1}, b.as(plan.Stream, b.keep(c.first, 0)))))
	}
	return clocks
}

func (q *query) pace(n *plan.Node, output *lang.Output) *plan.Node {
	op := &plan.Pace{Mode: map[string]plan.PaceMode{"FIRST": plan.PaceFirst, "LAST": plan.PaceLast}[output.Mode]}
	if output.Events != nil {
		op.Events = positiveCount(output.Events)
	} else {
		op.Every = positiveDuration(output.Period)
	}
	return q.builder.stepwise(op, plan.Stream, q.builder.changes(n))
}
