package planner

import (
	"cmp"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// grouping is what an aggregate computes. Its result has the keys, and then the calls.
type grouping struct {
	keys  []*plan.Expr
	calls []plan.Aggregation
	// start is set if the one group exists even when it is empty, from that node's first row on.
	start *plan.Node
}

func (g grouping) arguments() []*plan.Expr {
	var args []*plan.Expr
	for _, c := range g.calls {
		for _, arg := range []*plan.Expr{c.Arg, c.Order} {
			if arg != nil {
				args = append(args, arg)
			}
		}
	}
	return args
}

func (g grouping) mergeable() bool {
	return !slices.ContainsFunc(g.calls, func(c plan.Aggregation) bool { return !function.Mergeable(c) })
}

// computed adds a grouping's keys and arguments to a node, and returns a grouping of plain columns.
func (b builder) computed(n *plan.Node, g grouping) (*plan.Node, grouping) {
	n, places := b.extend(n, slices.Concat(g.keys, g.arguments())...)
	g.calls = withSets(g.calls)
	return n, g.reading(n, places)
}

// reading returns the grouping for a node that has its keys, and then its arguments, in some places.
func (g grouping) reading(n *plan.Node, places []int) grouping {
	next := func(e *plan.Expr) *plan.Expr {
		if e == nil {
			return nil
		}
		e, places = n.Column(places[0]), places[1:]
		return e
	}
	plain := grouping{start: g.start}
	for _, key := range g.keys {
		plain.keys = append(plain.keys, next(key))
	}
	for _, c := range g.calls {
		c.Arg = next(c.Arg)
		c.Order = next(c.Order)
		plain.calls = append(plain.calls, c)
	}
	return plain
}

// withSets marks the DISTINCT calls that can share a set, since they take one value under different conditions.
func withSets(calls []plan.Aggregation) []plan.Aggregation {
	calls = slices.Clone(calls)
	for i, c := range calls {
		if !c.Distinct || c.Set != 0 {
			continue
		}
		value := function.Unfiltered(c.Arg)
		first := slices.IndexFunc(calls, func(other plan.Aggregation) bool {
			return other.Distinct && function.Unfiltered(other.Arg).Equal(value)
		})
		if first < i {
			calls[first].Set = cmp.Or(calls[first].Set, first+1)
			calls[i].Set = calls[first].Set
		}
	}
	return calls
}

func placesOf(columns []*plan.Expr) []int {
	places := make([]int, len(columns))
	for i, e := range columns {
		places[i] = e.Column
	}
	return places
}

// aggregate groups a node's rows. Right after a time window, it works on the stream inside the
// window, so that the window keeps partial results or only the arguments.
func (b builder) aggregate(n *plan.Node, g grouping) *plan.Node {
	if !n.Shared {
		switch op := n.Op.(type) {
		case *plan.Range:
			if !readsTime(g.keys...) && !readsTime(g.arguments()...) {
				return b.aggregateRange(n.Inputs[0], op, g)
			}
		case *plan.Tumble, *plan.Hop:
			if grouped := b.aggregatePeriodic(n, g); grouped != nil {
				return grouped
			}
		}
	}
	return b.group(n, g, plan.Whole)
}

func (b builder) group(n *plan.Node, g grouping, phase plan.Phase) *plan.Node {
	if g.start != nil {
		n = b.changes(n)
	}
	if phase != plan.Final {
		n, g = b.computed(n, g)
	}
	inputs, flow := []*plan.Node{n}, plan.Changes
	if g.start != nil {
		inputs = append(inputs, g.start)
	} else if n.Flow == plan.Pulse {
		flow = plan.Pulse
	}
	grouped := b.stepwise(&plan.Aggregate{Keys: placesOf(g.keys), Calls: g.calls, Phase: phase, Always: g.start != nil}, flow, inputs...)
	grouped.Columns = nil
	for _, key := range g.keys {
		grouped.Columns = append(grouped.Columns, n.Columns[key.Column])
	}
	for i, c := range g.calls {
		switch phase {
		case plan.Whole:
			grouped.Columns = append(grouped.Columns, lang.Column{Name: c.Format(n.Columns), Type: c.Type})
		case plan.Partial:
			grouped.Columns = append(grouped.Columns, lang.Column{Name: c.Format(n.Columns), Type: lang.Varchar.Type()})
		case plan.Final:
			grouped.Columns = append(grouped.Columns, lang.Column{Name: n.Columns[len(g.keys)+i].Name, Type: c.Type})
		}
	}
	return grouped
}

func (b builder) aggregateRange(stream *plan.Node, window *plan.Range, g grouping) *plan.Node {
	if window.Slide.Every != 0 && g.mergeable() {
		return b.aggregatePanes(b.panes(stream, window, true), window, g)
	}
	stream, g = b.computed(stream, g)
	return b.group(b.hold(stream, window), g, plan.Whole)
}

// panes dates each row at the end of the longest period that no edge of a sliding window cuts.
func (b builder) panes(stream *plan.Node, window *plan.Range, early bool) *plan.Node {
	pane := window.Slide.Every
	for rest := window.Length; rest != 0 && window.Length != plan.Endless; {
		pane, rest = rest, pane%rest
	}
	return b.keep(b.tumble(stream, &plan.Tumble{Length: pane, Early: early, Pane: true}), len(stream.Columns))
}

func (b builder) aggregatePanes(panes *plan.Node, window *plan.Range, g grouping) *plan.Node {
	partial := b.group(panes, grouping{keys: g.keys, calls: g.calls}, plan.Partial)
	g.keys = columnsOf(partial, 0, len(g.keys))
	return b.group(b.hold(partial, window), g, plan.Final)
}

// aggregatePeriodic leaves a window's start and end out of the keys, since the step tells them.
// It returns nil if the grouping computes something from them.
func (b builder) aggregatePeriodic(n *plan.Node, g grouping) *plan.Node {
	stream := n.Inputs[0]
	width := len(stream.Columns)
	isBound := func(key *plan.Expr) bool { return key.Kind == plan.ColumnExpr && key.Column >= width }
	inner := grouping{keys: slices.DeleteFunc(slices.Clone(g.keys), isBound), calls: g.calls}
	if g.start != nil || !readsOnly(0, width, slices.Concat(inner.keys, inner.arguments())...) {
		return nil
	}
	var grouped *plan.Node
	switch op := n.Op.(type) {
	case *plan.Tumble:
		grouped = b.tumble(b.group(n, inner, plan.Whole), &plan.Tumble{Length: op.Length, Zone: op.Zone, Early: true})
	case *plan.Hop:
		grouped = b.hop(stream, op, &inner)
	}
	var exprs []*plan.Expr
	next := 0
	for _, key := range g.keys {
		if isBound(key) {
			exprs = append(exprs, grouped.Column(len(grouped.Columns)-2+key.Column-width))
		} else {
			exprs, next = append(exprs, grouped.Column(next)), next+1
		}
	}
	return b.project(grouped, append(exprs, columnsOf(grouped, next, next+len(g.calls))...))
}

// The columns that TUMBLE, HOP and SESSION add.
const (
	windowStart = "window_start"
	windowEnd   = "window_end"
)

// periodic makes a window that gives its rows at its end, with its start and end.
func (b builder) periodic(op plan.Op, stream *plan.Node) *plan.Node {
	n := b.stepwise(op, plan.Pulse, stream)
	n.Sequenced = false
	n.Columns = append(n.Columns, lang.Column{Name: windowStart, Type: lang.Timestamp.Type()}, lang.Column{Name: windowEnd, Type: lang.Timestamp.Type()})
	return n
}

func (b builder) tumble(stream *plan.Node, op *plan.Tumble) *plan.Node {
	// A tumble does not care which rows share a step, so its input need not be flattened.
	b.eql = true
	return b.periodic(op, stream)
}

// hop gives the rows of each window, or their groups, as snapshots of a sliding window.
func (b builder) hop(stream *plan.Node, op *plan.Hop, g *grouping) *plan.Node {
	window := &plan.Range{Length: op.Length, Slide: plan.Period{Every: op.Slide, Offset: op.Length % op.Slide}, Drain: true}
	panes := b.panes(stream, window, op.Early)
	var held *plan.Node
	switch {
	case g == nil:
		held = b.hold(panes, window)
	case g.mergeable():
		held = b.aggregatePanes(panes, window, *g)
	default:
		computed, plain := b.computed(panes, *g)
		held = b.group(b.hold(computed, window), plain, plan.Whole)
	}
	ends := b.stepwise(&plan.Snapshot{Clocks: []plan.Clock{{Repeat: window.Slide}}}, plan.Pulse, held)
	labelled := b.project(ends, append(columnsOf(ends, 0, len(ends.Columns)), call("-", plan.StepTime(), interval(op.Length)), plan.StepTime()))
	labelled.Columns[len(ends.Columns)].Name, labelled.Columns[len(ends.Columns)+1].Name = windowStart, windowEnd
	return labelled
}

func (b builder) distinct(n *plan.Node) *plan.Node {
	if n.Flow == plan.Pulse {
		return b.aggregate(n, grouping{keys: columnsOf(n, 0, len(n.Columns))})
	}
	return b.stepwise(&plan.Multiplicity{Rule: plan.Distinct}, n.Flow, n)
}
