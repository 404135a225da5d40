package weir

import (
	"fmt"
	"slices"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// placedOperator is a node of a plan, with its copies in the jobs that run it here: one, or one for each task of an application.
type placedOperator struct {
	*plan.Node
	copies []placedNode
}

type placedNode struct {
	job  *Job
	node *plan.Node
}

// count adds up the copies. Their time is that of the one furthest behind, among those that have any.
func (op placedOperator) count() engine.NodeStatus {
	all := engine.NodeStatus{Until: column.Forever}
	scan, scans := op.Op.(*plan.Scan)
	for _, c := range op.copies {
		own := c.job.Node(c.node)
		if scans && !coordinated(scan.Source) {
			// Each task reads all of it.
			all.Rows = max(all.Rows, own.Rows)
		} else {
			all.Rows += own.Rows
		}
		if own.Until > plan.Beginning {
			all.Until = min(all.Until, own.Until)
		}
	}
	return all
}

// work is a run's jobs at one moment.
type work struct {
	run   *run
	sizes map[*plan.Node]int64
	// tasks has the copies of each part of an application, by its key.
	tasks map[string][]placedNode
}

func (r *run) survey() *work {
	w := &work{run: r, sizes: r.lastSizes(), tasks: map[string][]placedNode{}}
	if r.execution.Job == nil {
		for _, job := range r.execution.Jobs() {
			for _, part := range job.Plan().Outputs {
				key := partKey(part)
				w.tasks[key] = append(w.tasks[key], placedNode{job, part.Node})
			}
		}
	}
	return w
}

// partKey is the same in all tasks. A query without state has a part for each of its sources.
func partKey(part *plan.Output) string {
	key := part.Name
	for _, source := range part.Sources() {
		key += fmt.Sprintf(" %q %q", source.Name, source.Endpoint.Address)
	}
	return key
}

// parts returns what the tasks of the applications run, on whichever instance, by name: a query's, or an edge's.
func (e *Execution) parts() map[string][]*plan.Output {
	parts := map[string][]*plan.Output{}
	for _, a := range e.applications {
		for _, stage := range a.stages() {
			for _, part := range planner.Finish(stage.Outputs, planner.Running{}).Outputs {
				if !slices.ContainsFunc(parts[part.Name], func(other *plan.Output) bool { return partKey(other) == partKey(part) }) {
					parts[part.Name] = append(parts[part.Name], part)
				}
			}
		}
	}
	return parts
}

// results returns the operators that give a query's rows.
func (w *work) results(q *query, output int) []placedOperator {
	if job := w.run.execution.Job; job != nil {
		root := job.Plan().Outputs[output].Node
		return []placedOperator{{root, []placedNode{{job, root}}}}
	}
	roots := w.named(q.Name)
	for i, root := range roots {
		roots[i] = w.across(root)
	}
	return roots
}

func (w *work) named(name string) (roots []placedOperator) {
	for _, part := range w.run.parts[name] {
		roots = append(roots, placedOperator{part.Node, w.tasks[partKey(part)]})
	}
	return roots
}

// inputs leads across the edges between tasks. The work may be nil.
func (w *work) inputs(op placedOperator) (inputs []placedOperator) {
	for i, node := range planner.DataInputs(op.Node) {
		input := placedOperator{Node: node}
		for _, c := range op.copies {
			input.copies = append(input.copies, placedNode{c.job, planner.DataInputs(c.node)[i]})
		}
		inputs = append(inputs, w.across(input))
	}
	return inputs
}

// across returns the sender in place of an operator that reads an edge.
func (w *work) across(op placedOperator) placedOperator {
	if scan, ok := op.Op.(*plan.Scan); ok && scan.Source.Edge != nil {
		return w.across(w.named(scan.Source.Edge.Name)[0])
	}
	return op
}

func (w *work) size(op placedOperator) (bytes int64) {
	for _, c := range op.copies {
		bytes += w.sizes[c.node]
	}
	return bytes
}
