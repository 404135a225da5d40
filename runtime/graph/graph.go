// Package graph runs a plan's operators. It is synchronous: rows pushed into a scan have gone as
// far as they can when the call returns. It knows nothing of sources, sinks or the machine's clock.
package graph

import (
	"slices"
	"sync/atomic"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/pattern"
)

// Receiver takes a node's rows, which are lent and may be none, and how far the node has come.
type Receiver func(rows *column.Batch, p operator.Progress)

// Failure is a row that an operator could not work on.
type Failure struct {
	Node   *plan.Node
	Time   int64
	Reason string
	// Row has the values that were at hand, as a JSON object.
	Row string
}

// Graph is a running plan.
type Graph struct {
	nodes  []*node
	byPlan map[*plan.Node]*node
	boards []*switchboard
	fail   func(Failure)
	// doubtful failures lie after their node's horizon, so their query may end before them.
	doubtful []Failure
	// held counts the rows that wait for another input.
	held      int
	abandoned atomic.Bool
	crashes   []Crash
}

// New makes the operators of a plan. Keyed ones are shared out among the workers.
func New(p *plan.Graph, workers int, fail func(Failure)) (*Graph, error) {
	g := &Graph{byPlan: map[*plan.Node]*node{}, fail: fail}
	boards := switchboards(p.Nodes)
	beforeBoards := before(boards)
	for _, planned := range p.Nodes {
		op, err := newOperator(planned)
		if keyed, ok := op.(operator.Keyed); ok && err == nil {
			op, err = newSharded(planned, keyed, workers)
		}
		if err != nil {
			return nil, err
		}
		n := newNode(g, planned, op)
		g.nodes, g.byPlan[planned] = append(g.nodes, n), n
		g.connect(n, boards, beforeBoards[planned])
	}
	return g, nil
}

func (g *Graph) connect(n *node, boards map[socket]*switchboard, takesAll bool) {
	receive := n.receiveInParts
	if takesAll {
		receive = n.receive
	}
	at, value := equalityIn(n.plan)
	board := boards[at]
	for i, input := range n.plan.Inputs {
		from := g.byPlan[input]
		if from.readers++; board == nil {
			from.receivers = append(from.receivers, func(rows *column.Batch, p operator.Progress) { receive(i, rows, p) })
		} else if board.connect(n, value); len(board.lines) == 1 {
			from.receivers, g.boards = append(from.receivers, board.receive), append(g.boards, board)
		}
	}
}

func newOperator(n *plan.Node) (operator.Operator, error) {
	if op, ok, err := pattern.New(n); ok {
		return op, err
	}
	return operator.New(n)
}

// Listen hands a node's output to a receiver.
func (g *Graph) Listen(n *plan.Node, receiver Receiver) {
	g.byPlan[n].receivers = append(g.byPlan[n].receivers, receiver)
	g.byPlan[n].readers++
}

// Start ends the nodes that nothing feeds. It is called once all receivers listen.
func (g *Graph) Start() {
	for _, n := range g.nodes {
		if _, scan := n.plan.Op.(*plan.Scan); !scan && len(n.plan.Inputs) == 0 {
			n.forward(n.nothing, operator.Progress{Until: column.Forever, Horizon: column.Dawn})
		}
	}
	passAll(g.boards)
}

// Push gives a scan some rows, which may be nil, and says how far it has come after them.
// Unless the scan takes rows as they come, they are in order and none is after p.Until.
func (g *Graph) Push(scan *plan.Node, rows *column.Batch, p operator.Progress) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		}
	}()
	n := g.byPlan[scan]
	if rows == nil {
		rows = n.nothing
	}
	n.forward(rows, p)
	passAll(g.boards)
}

// abandoned unwinds a Push. One row can make millions, so the operators cannot be left to finish.
type abandoned struct{}

// Abandoned reports whether Abandon has been called.
func (g *Graph) Abandoned() bool { return g.abandoned.Load() }

// Abandon makes any Push return soon, and the graph useless. Any goroutine may call it.
func (g *Graph) Abandon() { g.abandoned.Store(true) }

// Held returns how many rows wait for another input to catch up.
func (g *Graph) Held() int { return g.held }

// Count returns how many rows a node has given, and the first instant that it has not completed.
// Any goroutine may call it.
func (g *Graph) Count(n *plan.Node) (rows, until int64) {
	return g.byPlan[n].rows.Load(), g.byPlan[n].until.Load()
}

// Doubtful returns the failures that Settle has not reported yet. Doubt takes them back in after a Load.
func (g *Graph) Doubtful() []Failure { return g.doubtful }

// Doubt replaces the failures that wait for Settle.
func (g *Graph) Doubt(failures []Failure) { g.doubtful = failures }

// Settle reports the failures that are now known to lie within their query's time.
func (g *Graph) Settle() {
	if len(g.doubtful) == 0 {
		return
	}
	horizons := map[string]int64{}
	for _, n := range g.nodes {
		if known, ok := horizons[n.plan.Query]; !ok || n.sent.Horizon > known {
			horizons[n.plan.Query] = n.sent.Horizon
		}
	}
	g.doubtful = slices.DeleteFunc(g.doubtful, func(f Failure) bool {
		reached := f.Time <= horizons[f.Node.Query]
		if reached {
			g.fail(f)
		}
		return reached
	})
}
