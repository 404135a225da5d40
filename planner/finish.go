package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
)

// Running says how a graph will be run.
type Running struct {
	// Trace asks for finite input in order of time, even where no query needs that.
	Trace bool
	// Interactive feeds stay open, where a script's end with it.
	Interactive bool
}

// Live reports whether a source may never end.
func (r Running) Live(source *plan.Source) bool {
	if source.Kind == plan.AddressSource {
		return !source.Traits.Finite
	}
	return source.Kind == plan.EdgeSource || source.Kind != plan.UnitSource && r.Interactive
}

// Finish makes the graph that runs some outputs. It copies their nodes, so the planner may go on.
func Finish(outputs []*plan.Output, running Running) *plan.Graph {
	lowerings := map[plan.Scan]*lowering{}
	graph := &plan.Graph{}
	var roots []*plan.Node
	for _, output := range outputs {
		copied := *output
		if copied.Used == nil && !copied.Fixed {
			copied.Order = orderFor(output, running, len(outputs) > 1)
		}
		scans := plan.Scan{Order: copied.Order, Cohort: copied.Cohort}
		if lowerings[scans] == nil {
			lowerings[scans] = &lowering{scans: scans, copies: map[*plan.Node]*plan.Node{}, common: map[preparation]*plan.Node{}}
		}
		copied.Node = lowerings[scans].lower(output.Node)
		graph.Outputs, roots = append(graph.Outputs, &copied), append(roots, copied.Node)
	}
	plan.Walk(roots, func(n *plan.Node) { graph.Nodes = append(graph.Nodes, n) })
	prune(graph)
	return graph
}

// orderFor decides how an output's sources are put in order. A query without state takes rows as
// they come, unless that would mix finite inputs or results in an order that depends on chance.
func orderFor(output *plan.Output, running Running, besideOthers bool) plan.Order {
	live, streams, mayBeLate, sources := false, false, false, 0
	plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) {
		if op, ok := n.Op.(*plan.Scan); ok {
			sources++
			live = live || running.Live(op.Source)
			streams = streams || op.Source.Kind == plan.AddressSource && op.Source.StatedLateness
			mayBeLate = mayBeLate || op.Source.TimeColumn != plan.NoColumn && (op.Source.StatedLateness || op.Source.Kind == plan.FeedSource)
		}
	})
	switch {
	case !Stateless(output):
		return plan.ByTime
	case live || !running.Trace && sources == 1 && (streams || !besideOthers):
		return plan.AsTheyCome
	case mayBeLate:
		return plan.Patiently
	}
	return plan.ByTime
}

// Stateless reports whether each row of an output comes from one row of a source alone.
func Stateless(output *plan.Output) bool {
	stateless := true
	plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) {
		switch n.Op.(type) {
		case *plan.Scan, *plan.Filter, *plan.Project, *plan.Union, *plan.Gate, *plan.Flatten, *plan.Unnest, *plan.Limit:
		default:
			stateless = false
		}
	})
	return stateless
}

// lowering copies nodes, building each HOP from other operators and leaving out gates that pass everything.
type lowering struct {
	// scans is what every scan becomes, but for its source.
	scans  plan.Scan
	copies map[*plan.Node]*plan.Node
	// endless says that the input is live, so that a query needs no clock to tell where it ends.
	endless bool
	// common, unless it is nil, has the preparations that queries share, so that their filters stand side by side on one node.
	common map[preparation]*plan.Node
}

// preparation is what a query does to a stream's steps before it looks at any value.
type preparation struct {
	input *plan.Node
	op    string
}

func (l *lowering) shared(n *plan.Node) *plan.Node {
	switch n.Op.(type) {
	case *plan.Sequence, *plan.Flatten, *plan.Gate:
		if l.common != nil && len(n.Inputs) == 1 {
			key := preparation{n.Inputs[0], fmt.Sprintf("%#v", n.Op)}
			l.common[key] = cmp.Or(l.common[key], n)
			return l.common[key]
		}
	}
	return n
}

func (l *lowering) lower(n *plan.Node) *plan.Node {
	if l.copies[n] == nil {
		l.copies[n] = l.copyOf(n)
	}
	return l.copies[n]
}

func (l *lowering) copyOf(n *plan.Node) *plan.Node {
	copied := withInputs(n, slices.Clone(n.Inputs)...)
	copied.Columns = slices.Clone(n.Columns)
	switch op := n.Op.(type) {
	case *plan.Hop:
		return l.lower(builder{name: n.Query}.hop(n.Inputs[0], op, nil))
	case *plan.Gate:
		if op.From <= 1 && op.To == plan.Endless {
			return l.lower(n.Inputs[0])
		}
		copied.Op = &plan.Gate{From: op.From, To: op.To}
	case *plan.Scan:
		copied.Op = &plan.Scan{Source: op.Source, Order: l.scans.Order, Cohort: l.scans.Cohort}
	case *plan.Matching:
		matching := *op
		copied.Op, matching.StartsWhenIdle = &matching, op.TimedFromStart(0)
		plan.Walk(n.Inputs, func(under *plan.Node) {
			if scan, ok := under.Op.(*plan.Scan); ok && !scan.Source.Table && !(Running{}).Live(scan.Source) {
				matching.StartsWhenIdle = false
			}
		})
	case *plan.Union:
		copied.Op = &plan.Union{Unordered: l.scans.Order == plan.AsTheyCome || l.scans.Order == plan.Judged}
	case *plan.Stop:
		if l.endless && op.Last == plan.Endless {
			copied.Inputs = copied.Inputs[:1]
		}
	}
	for i, input := range copied.Inputs {
		copied.Inputs[i] = l.lower(input)
	}
	return l.shared(copied)
}
