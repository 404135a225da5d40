package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// cut has the keyed tasks make a node's rows, and send them to a stage. It returns nil if they cannot.
func (s *splitter) cut(n *plan.Node, columns []int, to *plan.Stage) *plan.Node {
	// The rows of several tasks lose their sequence and the order in which they leave. And an idle
	// source follows the time of another only where their rows meet in one task.
	live := func(n *plan.Node) int {
		return len(slices.DeleteFunc((&plan.Output{Node: n}).Sources(), func(source *plan.Source) bool { return !Running{}.Live(source) }))
	}
	if n.Sequenced || n.InOrder && n.Flow == plan.Changes || live(n) != live(s.root) {
		return nil
	}
	share := s.byKey(n, nil, true)
	if share == nil {
		return nil
	}
	return s.sent(n, share, columns, to)
}

// sent returns a node's rows as a stage gets them over an edge, from the tasks that make a share of them. Only the used columns travel.
func (s *splitter) sent(n, share *plan.Node, keys []int, to *plan.Stage) *plan.Node {
	b, edge := builder{name: n.Query, eql: true}, &plan.Edge{To: to}
	var travelling []int
	var exprs []*plan.Expr
	for column := range n.Columns {
		if s.used(n, column) || slices.Contains(keys, column) {
			travelling, exprs = append(travelling, column), append(exprs, share.Column(column))
		}
	}
	for _, column := range keys {
		edge.Keys = append(edge.Keys, slices.Index(travelling, column))
	}
	sender := b.project(share, exprs)
	received := s.receiver(edge, s.localSource(n), sender, sender.Columns)
	received.Flow = n.Flow

	restored := nullsLike(n.Columns)
	for place, column := range travelling {
		restored[column] = received.Column(place)
	}
	whole := b.project(received, restored)
	whole.Columns = n.Columns
	return whole
}

// receiver returns the Scan of an edge. Its rows come from a source's tasks, or with none from the keyed ones.
func (s *splitter) receiver(edge *plan.Edge, from *plan.Source, sender *plan.Node, columns []lang.Column) *plan.Node {
	// Row errors after the edge still count against a source.
	blamed := s.sharedUnder(s.root)[0]
	source := &plan.Source{Kind: plan.EdgeSource, Edge: edge, Columns: columns, TimeColumn: plan.NoColumn}
	if edge.From = s.keyed; from != nil {
		blamed, edge.From, edge.OwnTime, source.Lateness = from, s.stageOf(from), from.TimeColumn != plan.NoColumn, from.Lateness
	}
	source.Name, source.DeadLetter, source.FailOnError = blamed.Name, blamed.DeadLetter, blamed.FailOnError
	s.senders[edge] = sender
	return &plan.Node{Op: &plan.Scan{Source: source}, Columns: columns, Shared: true}
}

// combined returns an aggregate over a TUMBLE or over panes as a stage makes it from the partial results of a source's
// tasks, or nil if it cannot. Chosen has the places among its keys of those that pick the task.
func (s *splitter) combined(n *plan.Node, chosen []int, to *plan.Stage) *plan.Node {
	op, ok := n.Op.(*plan.Aggregate)
	if !ok || op.Always || op.Phase >= plan.Final || s.accepts != nil || !(grouping{calls: op.Calls}).mergeable() {
		return nil
	}
	rows, tumble := s.beforeTumble(n.Inputs[0])
	if rows == nil {
		return nil
	}
	b, g := builder{name: n.Query, eql: true}, grouping{calls: slices.Clone(op.Calls)}
	for _, key := range op.Keys {
		g.keys = append(g.keys, rows.Column(key))
	}
	for i := range g.calls {
		if !s.used(n, len(op.Keys)+i) {
			g.calls[i] = countRows
		}
	}
	sender := b.project(rows, slices.Concat(g.keys, g.arguments()))
	partial := partialOver(b, sender.Columns, g)
	edge := &plan.Edge{To: to, Keys: chosen, Pane: *tumble, Partial: Finish([]*plan.Output{{Node: partial, Fixed: true}}, Running{})}

	merged := withInputs(n, b.tumble(s.receiver(edge, s.localSource(rows), sender, partial.Columns), tumble))
	phase := plan.Final
	if op.Phase == plan.Partial {
		phase = plan.Middle
	}
	merged.Op = &plan.Aggregate{Keys: plan.FirstColumns(len(op.Keys)), Calls: op.Calls, Phase: phase}
	return merged
}

// partialOver aggregates each step of some rows, which have a grouping's keys and then its arguments.
func partialOver(b builder, columns []lang.Column, g grouping) *plan.Node {
	rows := &plan.Node{Op: &plan.Scan{Source: &plan.Source{Kind: plan.EdgeSource}}, Columns: columns, Flow: plan.Pulse}
	return b.group(rows, g.reading(rows, plan.FirstColumns(len(columns))), plan.Partial)
}

// beforeTumble returns a node's rows as a source's tasks can make them without the Tumble under it, or nil.
func (s *splitter) beforeTumble(n *plan.Node) (*plan.Node, *plan.Tumble) {
	var exprs []*plan.Expr
	switch op := n.Op.(type) {
	case *plan.Tumble:
		stream, width := n.Inputs[0], len(n.Inputs[0].Columns)
		if op.Zone != "" || s.localSource(stream) == nil || s.used(n, width) || s.used(n, width+1) {
			return nil, nil
		}
		return builder{name: n.Query}.project(stream, append(columnsOf(stream, 0, width), nullsLike(n.Columns[width:])...)), op
	case *plan.Project:
		exprs = op.Exprs
	case *plan.Filter:
		exprs = []*plan.Expr{op.Condition}
	default:
		return nil, nil
	}
	input, tumble := s.beforeTumble(n.Inputs[0])
	if input == nil || readsTime(exprs...) {
		return nil, nil
	}
	copied := withInputs(n, input)
	copied.Flow = plan.Stream
	return copied, tumble
}
