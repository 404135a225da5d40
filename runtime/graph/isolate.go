package graph

import "github.com/weir-cql/weir/planner/plan"

// Crash is an operator that has panicked, and gives nothing more.
type Crash struct {
	Node *plan.Node
	Err  error
}

// Crashes returns those since its last call.
func (g *Graph) Crashes() []Crash {
	crashes := g.crashes
	g.crashes = nil
	return crashes
}

// KeepOnly drops every operator, with its state, that none of some nodes needs. It is called between pushes.
func (g *Graph) KeepOnly(roots []*plan.Node) {
	needed := plan.Under(roots...)
	for _, n := range g.nodes {
		if needed[n.plan] {
			continue
		}
		for _, e := range n.edges {
			g.held -= e.held.Len() - e.head
		}
		n.op, n.mover, n.edges, n.in, n.out.Batch = nil, nil, nil, nil, nil
	}
}
