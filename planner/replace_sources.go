package planner

import "github.com/weir-cql/weir/planner/plan"

// Reading makes outputs read other sources in place of some. It copies their nodes, and keeps them shared where they were.
func Reading(outputs []*plan.Output, replacements map[*plan.Source]*plan.Source) {
	var roots []*plan.Node
	for _, output := range outputs {
		roots = append(roots, output.Node)
	}
	copies := map[*plan.Node]*plan.Node{}
	plan.Walk(roots, func(n *plan.Node) {
		copies[n] = withInputs(n)
		for _, input := range n.Inputs {
			copies[n].Inputs = append(copies[n].Inputs, copies[input])
		}
		if scan, ok := n.Op.(*plan.Scan); ok && replacements[scan.Source] != nil {
			copies[n].Op = &plan.Scan{Source: replacements[scan.Source]}
		}
	})
	for _, output := range outputs {
		output.Node = copies[output.Node]
	}
}
