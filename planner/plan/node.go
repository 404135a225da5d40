package plan

import (
	"math"

	"github.com/weir-cql/weir/lang"
)

// Endless is a length of time or a number of rows without limit.
const Endless int64 = math.MaxInt64

// Beginning is the time of the rows that a table holds before any stream row.
const Beginning int64 = math.MinInt64 + 1

// Flow says how the rows of a node make up a relation.
type Flow uint8

// The flows.
const (
	// Stream rows enter and never leave.
	Stream Flow = iota
	// Pulse rows enter, and leave 1 ns later without that being sent.
	Pulse
	// Changes carry a sign. A row that leaves entered at an earlier step.
	Changes
)

// Node is an operator with its inputs.
type Node struct {
	Op      Op
	Inputs  []*Node
	Columns []lang.Column
	Flow    Flow
	// InOrder says that the oldest row is always the next to leave.
	InOrder bool
	// Sequenced says that one instant may have several steps.
	Sequenced bool
	// Shared nodes have other readers, so rewrites do not reach into them.
	Shared bool
	// Query names the query or view that a row error here belongs to.
	Query string
	// Reads has, in a finished graph, the types of each input with NULL for the columns not read.
	Reads [][]lang.Type
}

// Op is what a node does.
type Op interface {
	// Needs marks the input columns that it takes to make the used output columns.
	Needs(used []bool, inputs [][]bool)
	// Explain says what the node does and what bounds its state.
	Explain(n *Node) Explanation
}

// Explanation is one line of EXPLAIN.
type Explanation struct {
	Does string
	// Keeps is empty for an operator without state.
	Keeps string
	// Accumulates says that the state lasts as long as the input's rows do.
	Accumulates bool
}

// Types lists the types of the node's columns.
func (n *Node) Types() []lang.Type {
	types := make([]lang.Type, len(n.Columns))
	for i, c := range n.Columns {
		types[i] = c.Type
	}
	return types
}

// Column reads one of the node's columns.
func (n *Node) Column(i int) *Expr { return ColumnAt(i, n.Columns[i].Type) }

// Walk visits every node that the roots read, once each and inputs first.
func Walk(roots []*Node, visit func(*Node)) {
	seen := map[*Node]bool{}
	var walk func(*Node)
	walk = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, input := range n.Inputs {
			walk(input)
		}
		visit(n)
	}
	for _, root := range roots {
		walk(root)
	}
}

// Under returns the set of the roots and all the nodes that they read.
func Under(roots ...*Node) map[*Node]bool {
	under := map[*Node]bool{}
	Walk(roots, func(n *Node) { under[n] = true })
	return under
}

// MarkRead marks the columns that expressions read.
func MarkRead(needed []bool, exprs ...*Expr) {
	for _, e := range exprs {
		e.Visit(func(e *Expr) {
			if e.Kind == ColumnExpr {
				needed[e.Column] = true
			}
		})
	}
}

// Mark marks the listed columns.
func Mark(needed []bool, columns ...int) {
	for _, c := range columns {
		needed[c] = true
	}
}

func markAll(needed []bool) {
	for i := range needed {
		needed[i] = true
	}
}

// PassesOn is embedded by the operators whose output starts with their first input's columns.
type PassesOn struct{}

// Needs takes from the first input what is used of the output.
func (PassesOn) Needs(used []bool, inputs [][]bool) { copy(inputs[0], used) }

// ComparesRows is embedded by the operators that tell rows apart by all their columns.
type ComparesRows struct{}

// Needs takes all of the first input.
func (ComparesRows) Needs(_ []bool, inputs [][]bool) { markAll(inputs[0]) }

// SortColumn is one column of an order.
type SortColumn struct {
	Column     int
	Descending bool
	NullsFirst bool
}

func markOrder(needed []bool, order []SortColumn) {
	for _, key := range order {
		needed[key.Column] = true
	}
}

// RowsLeave reports whether a node may send a row that leaves. A window without end does not, nor does what only computes on its rows.
func (n *Node) RowsLeave() bool {
	if n.Flow != Changes {
		return false
	}
	switch op := n.Op.(type) {
	case *Range:
		return op.Length != Endless
	case *Project, *Filter:
		return n.Inputs[0].RowsLeave()
	}
	return true
}

// FirstColumns lists the columns from 0 up to n.
func FirstColumns(n int) []int {
	columns := make([]int, n)
	for i := range columns {
		columns[i] = i
	}
	return columns
}
