package graph

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/scalar"
)

var notStarted = operator.Progress{Until: column.Dawn, Horizon: column.Dawn}

// node holds an operator's input back until the operator may see it, and hands its output on.
type node struct {
	graph     *Graph
	plan      *plan.Node
	op        operator.Operator
	mover     operator.Mover
	receivers []Receiver
	// readers counts those that still want its rows. A retired node has ended or has none, and runs no more.
	readers int
	retired bool
	// eager nodes take their first input's open instant; immediate ones hold nothing back.
	eager, immediate bool
	// driven nodes end with their first input, whatever the others do.
	driven bool

	edges   []edge
	in      []*column.Batch
	out     operator.Output
	nothing *column.Batch
	// seen is the progress that the operator was last given, and sent what its receivers were.
	seen, sent  operator.Progress
	rows, until atomic.Int64
}

// edge is one input, with the rows that wait. Those before head have gone.
type edge struct {
	progress    operator.Progress
	held, spare *column.Batch
	head        int
	view        column.Batch
}

func newNode(g *Graph, planned *plan.Node, op operator.Operator) *node {
	n := &node{graph: g, plan: planned, op: op, seen: notStarted, sent: notStarted, nothing: column.NewBatch(planned.Types()),
		in: make([]*column.Batch, len(planned.Inputs))}
	n.until.Store(column.Dawn)
	n.mover, _ = op.(operator.Mover)
	if eager, ok := op.(operator.Eager); ok {
		n.eager = eager.Eager()
	}
	_, union := planned.Op.(*plan.Union)
	_, lookup := planned.Op.(*plan.Lookup)
	n.immediate, n.driven = n.eager && (len(planned.Inputs) == 1 || union), lookup && planned.Flow == plan.Stream
	for _, types := range planned.Reads {
		n.edges = append(n.edges, edge{progress: notStarted, held: column.NewBatch(types), spare: column.NewBatch(types)})
	}
	n.out = operator.Output{Batch: column.NewBatch(planned.Types()), Send: n.send, Fail: n.reportFailure}
	return n
}

// mostRows bounds an operator's batch, and so its scratch space, of which a job may have thousands.
const mostRows = 8192

func (n *node) receiveInParts(input int, rows *column.Batch, p operator.Progress) {
	if rows.Len() <= mostRows || n.op == nil {
		n.receive(input, rows, p)
		return
	}
	var part column.Batch
	from := 0
	for ; rows.Len()-from > mostRows && n.op != nil; from += mostRows {
		until := max(min(p.Until, rows.Steps[from+mostRows-1].Time), n.edges[input].progress.Until)
		n.receive(input, part.View(rows, from, from+mostRows), operator.Progress{Until: until, Horizon: p.Horizon})
	}
	n.receive(input, part.View(rows, from, rows.Len()), p)
}

func (n *node) receive(input int, rows *column.Batch, p operator.Progress) {
	if n.op == nil || n.retired {
		return
	}
	n.edges[input].progress = p
	all, cut := n.combinedProgress()
	if n.immediate {
		n.in[0] = rows
		n.run(n.in[:1], all)
		return
	}
	// Rows are copied only if they must wait, or follow others that did.
	arrived := &n.edges[input]
	direct := arrived.head == arrived.held.Len()
	if !direct {
		n.hold(arrived, rows, 0)
	}
	for i := range n.edges {
		e := &n.edges[i]
		if e == arrived && direct {
			n.in[i] = e.view.View(rows, 0, rows.CountBefore(cut))
			n.hold(e, rows, n.in[i].Len())
			continue
		}
		n.in[i] = e.view.View(e.held, e.head, max(e.head, e.held.CountBefore(cut)))
		e.head += n.in[i].Len()
		n.graph.held -= n.in[i].Len()
	}
	if first := &n.edges[0]; n.driven {
		all.Horizon = max(first.progress.Horizon, min(all.Until, first.progress.Until-1))
		if first.progress.Until == column.Forever && first.head == first.held.Len() {
			all = first.progress
		}
	}
	n.run(n.in, all)
}

// combinedProgress returns how far all inputs have come, and the time before which their rows may pass.
func (n *node) combinedProgress() (all operator.Progress, cut int64) {
	all, cut = operator.Progress{Until: column.Forever, Horizon: column.Dawn}, column.Forever
	for i := range n.edges {
		p := n.edges[i].progress
		all = operator.Progress{Until: min(all.Until, p.Until), Horizon: max(all.Horizon, p.Horizon)}
		if i == 0 && n.eager {
			p.Until = column.Later(p.Until, 1)
		}
		cut = min(cut, p.Until)
	}
	return all, cut
}

func (n *node) hold(e *edge, rows *column.Batch, from int) {
	if e.head > e.held.Len()/2 {
		e.spare.Reset()
		e.spare.AppendRange(e.held, e.head, e.held.Len())
		e.held, e.spare, e.head = e.spare, e.held, 0
	}
	e.held.AppendRange(rows, from, rows.Len())
	n.graph.held += rows.Len() - from
}

func (n *node) run(in []*column.Batch, p operator.Progress) {
	idle := p == n.seen
	for _, rows := range in {
		idle = idle && rows.Len() == 0
	}
	if idle {
		return
	}
	defer n.contain()
	n.seen = p
	n.op.Run(in, p, &n.out)
	if n.forward(n.out.Batch, n.moved()); n.out.Len() > 0 {
		n.out.Reset()
	}
	// A query without GROUP BY has a window of all rows, only to learn of the first.
	if _, limited := n.plan.Op.(*plan.Limit); limited && n.sent.Until == column.Forever {
		n.retire()
	}
}

func (n *node) retire() {
	n.retired = true
	for _, input := range n.plan.Inputs {
		from := n.graph.byPlan[input]
		if from.readers--; from.readers == 0 {
			from.retire()
		}
	}
}

// contain keeps an operator's panic to the queries that depend on it.
func (n *node) contain() {
	switch cause := recover(); cause {
	case nil:
	case abandoned{}:
		panic(cause)
	default:
		n.op = nil
		n.graph.crashes = append(n.graph.crashes, Crash{n.plan, fmt.Errorf("an internal error, which is weir's fault: %v\n%s", cause, debug.Stack())})
	}
}

func (n *node) moved() operator.Progress {
	if n.mover != nil {
		return n.mover.Move(n.seen)
	}
	return n.seen
}

// send hands on rows while the operator runs, so the last row's instant may have more.
func (n *node) send(rows *column.Batch) {
	if rows.Len() > 0 {
		p := n.moved()
		p.Until = min(p.Until, rows.Steps[rows.Len()-1].Time)
		n.forward(rows, p)
	}
}

func (n *node) forward(rows *column.Batch, p operator.Progress) {
	if n.graph.abandoned.Load() {
		panic(abandoned{})
	}
	p = operator.Progress{Until: max(p.Until, n.sent.Until), Horizon: max(p.Horizon, n.sent.Horizon)}
	if rows.Len() == 0 && p == n.sent {
		return
	}
	n.sent = p
	n.rows.Add(int64(rows.Len()))
	n.until.Store(p.Until)
	for _, receiver := range n.receivers {
		receiver(rows, p)
	}
}

func (n *node) reportFailure(of operator.Shape, rows *column.Batch, row int, reason string) {
	columns := n.plan.Columns
	if of != operator.Result {
		columns = n.plan.Inputs[of].Columns
	}
	f := Failure{Node: n.plan, Time: rows.Steps[row].Time, Reason: reason, Row: RowText(columns, rows, row)}
	if f.Time > n.moved().Horizon {
		n.graph.doubtful = append(n.graph.doubtful, f)
	} else {
		n.graph.fail(f)
	}
}

// RowText writes a row's columns that are at hand as a JSON object.
func RowText(columns []lang.Column, rows *column.Batch, row int) string {
	text := []byte{'{'}
	seen := map[string]bool{}
	for i, c := range columns[:min(len(columns), len(rows.Columns))] {
		if rows.Columns[i].Type.Kind == lang.Null || seen[c.Name] {
			continue
		}
		if seen[c.Name] = true; len(text) > 1 {
			text = append(text, ',')
		}
		text = scalar.AppendJSON(append(scalar.AppendJSONString(text, c.Name), ':'), &rows.Columns[i], row)
	}
	return string(append(text, '}'))
}
