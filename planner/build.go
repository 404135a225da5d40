package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// builder makes the nodes of one query. It never changes a node that it is given.
type builder struct {
	name string
	// eql keeps the steps of one instant apart.
	eql bool
}

// node makes a node that is like its first input, with the added columns.
func (b builder) node(op plan.Op, inputs []*plan.Node, added ...lang.Column) *plan.Node {
	n := &plan.Node{Op: op, Inputs: inputs, Query: b.name, Columns: slices.Concat(inputs[0].Columns, added), Flow: inputs[0].Flow}
	for _, input := range inputs {
		n.Sequenced = n.Sequenced || input.Sequenced
	}
	return n
}

// rowwise makes a node that treats each row by itself, and so keeps their order and their steps.
func (b builder) rowwise(op plan.Op, input *plan.Node, added ...lang.Column) *plan.Node {
	n := b.node(op, []*plan.Node{input}, added...)
	n.InOrder = input.InOrder
	return n
}

// stepwise makes a node whose result depends on which rows share a step.
func (b builder) stepwise(op plan.Op, flow plan.Flow, inputs ...*plan.Node) *plan.Node {
	inputs = slices.Clone(inputs)
	for i, input := range inputs {
		inputs[i] = b.flat(input)
	}
	n := b.node(op, inputs)
	n.Flow = flow
	return n
}

// flat makes each instant one step, unless the query is EQL.
func (b builder) flat(n *plan.Node) *plan.Node {
	if b.eql || !n.Sequenced {
		return n
	}
	flat := b.rowwise(&plan.Flatten{}, n)
	flat.Sequenced = false
	if flat.Flow == plan.Changes {
		return b.net(flat)
	}
	return flat
}

// net cancels the rows that enter and leave in one step.
func (b builder) net(n *plan.Node) *plan.Node {
	return b.stepwise(&plan.Difference{Width: len(n.Columns)}, plan.Changes, b.changes(n))
}

// changes spells out when a pulse's rows leave.
func (b builder) changes(n *plan.Node) *plan.Node {
	if n.Flow != plan.Pulse {
		return n
	}
	return b.hold(n, &plan.Range{Length: 1})
}

func (b builder) hold(n *plan.Node, window *plan.Range) *plan.Node {
	held := b.stepwise(window, plan.Changes, n)
	held.InOrder = true
	return held
}

// as gives the same rows another flow.
func (b builder) as(flow plan.Flow, n *plan.Node) *plan.Node {
	same := b.rowwise(&plan.Union{}, n)
	same.Flow = flow
	return same
}

func (b builder) union(inputs ...*plan.Node) *plan.Node {
	flow := inputs[0].Flow
	if slices.ContainsFunc(inputs, func(n *plan.Node) bool { return n.Flow != flow }) {
		flow, inputs = plan.Changes, slices.Clone(inputs)
		for i, input := range inputs {
			inputs[i] = b.changes(input)
		}
	}
	n := b.node(&plan.Union{}, inputs)
	n.Flow = flow
	return n
}

// withInputs returns a node that does what n does, to other inputs.
func withInputs(n *plan.Node, inputs ...*plan.Node) *plan.Node {
	copied := *n
	copied.Inputs = inputs
	return &copied
}

// stamped makes NOW() in expressions a column where rows leave, since a row must leave as it entered.
func (b builder) stamped(n *plan.Node, exprs []*plan.Expr) (*plan.Node, []*plan.Expr) {
	if n.Flow != plan.Changes || !readsTime(exprs...) {
		return n, exprs
	}
	n = b.rowwise(&plan.Stamp{}, b.flat(n), lang.Column{Name: "NOW()", Type: lang.Timestamp.Type()})
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		exprs[i] = e.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Kind == plan.TimeExpr {
				return lastColumn(n)
			}
			return nil
		})
	}
	return n, exprs
}

func (b builder) project(n *plan.Node, exprs []*plan.Expr) *plan.Node {
	n, exprs = b.stamped(n, exprs)
	projected := b.rowwise(&plan.Project{Exprs: exprs}, n)
	projected.Columns = make([]lang.Column, len(exprs))
	for i, e := range exprs {
		projected.Columns[i] = lang.Column{Name: label(e.Format(n.Columns)), Type: e.Type}
	}
	return projected
}

// label shortens the name that EXPLAIN shows for a computed column.
func label(text string) string {
	const longest = 60
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return text
}

// extend adds to a node those of some expressions that are not its columns, and says where each is.
func (b builder) extend(n *plan.Node, exprs ...*plan.Expr) (*plan.Node, []int) {
	all := columnsOf(n, 0, len(n.Columns))
	places := make([]int, len(exprs))
	for i, e := range exprs {
		if places[i] = slices.IndexFunc(all, e.Equal); places[i] < 0 {
			places[i], all = len(all), append(all, e)
		}
	}
	if len(all) == len(n.Columns) {
		return n, places
	}
	return b.project(n, all), places
}

// keep drops the columns after the first few.
func (b builder) keep(n *plan.Node, width int) *plan.Node {
	if width == len(n.Columns) {
		return n
	}
	return b.project(n, columnsOf(n, 0, width))
}

// named gives a node's columns the names of fields. Until then they may have the labels that EXPLAIN shows.
func (b builder) named(n *plan.Node, fields []field) *plan.Node {
	if slices.EqualFunc(n.Columns, fields, func(c lang.Column, f field) bool { return c.Name == f.name }) {
		return n
	}
	n = b.as(n.Flow, n)
	for i, f := range fields {
		n.Columns[i].Name = f.name
	}
	return n
}
