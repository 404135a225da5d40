package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// prune gives the NULL type to each column that nothing reads, so that it is neither decoded nor kept.
func prune(graph *plan.Graph) {
	used := map[*plan.Node][]bool{}
	keepsBadRows := false
	for _, n := range graph.Nodes {
		used[n] = make([]bool, len(n.Columns))
		if read, ok := n.Op.(*plan.Scan); ok {
			keepsBadRows = keepsBadRows || read.Source.DeadLetter != nil || read.Source.Kind == plan.ErrorSource
		}
	}
	saved := map[*plan.Node]bool{}
	for _, output := range graph.Outputs {
		if masks := output.Used; masks != nil {
			plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) {
				if saved[n] = true; len(masks) > 0 {
					copy(used[n], masks[0])
					masks = masks[1:]
				}
			})
		}
		plan.Mark(used[output.Node], plan.FirstColumns(len(output.Node.Columns))...)
	}
	for _, n := range slices.Backward(graph.Nodes) {
		needed := make([][]bool, len(n.Inputs))
		for i, input := range n.Inputs {
			needed[i] = make([]bool, len(input.Columns))
		}
		n.Op.Needs(used[n], needed)
		if keepsBadRows && !saved[n] && canFail(n) {
			for c, read := range needed[0] {
				needed[0][c] = read || n.Inputs[0].Columns[c].Name != elementTime
			}
		}
		n.Reads = make([][]lang.Type, len(n.Inputs))
		for i, input := range n.Inputs {
			n.Reads[i] = make([]lang.Type, len(input.Columns))
			for c, read := range needed[i] {
				if read {
					n.Reads[i][c], used[input][c] = input.Columns[c].Type, true
				}
			}
		}
		for c := range n.Columns {
			if !used[n][c] {
				n.Columns[c].Type = lang.Type{}
			}
		}
	}
}

// canFail reports whether a node may reject a row, which is then wanted whole.
func canFail(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Filter:
		return function.CanFail(op.Condition)
	case *plan.Project:
		return slices.ContainsFunc(op.Exprs, function.CanFail)
	}
	return false
}
