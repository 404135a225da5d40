package planner

import (
	"fmt"
	"slices"

	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// byKey returns a keyed task's share of a node's rows, or nil if they cannot be shared out. Rows that
// agree in the columns are in one task; with no columns, any way of sharing will do.
// With mayCut, rows may go from one keyed task to another, which changes their order within a step.
func (s *splitter) byKey(n *plan.Node, columns []int, mayCut bool) *plan.Node {
	return s.once(placement{n, s.keyed, fmt.Sprint(columns), mayCut}, func() *plan.Node {
		switch {
		case len(s.sharedUnder(n)) == 0:
			return nil
		case s.localSource(n) != nil && columns != nil && (s.accepts == nil || s.accepts(n, columns)):
			return s.sent(n, n, columns, s.keyed)
		case s.localSource(n) != nil:
			return nil
		}
		if share := s.inPlace(n, columns, mayCut); share != nil || columns == nil || !mayCut {
			return share
		}
		return s.cut(n, columns, s.keyed)
	})
}

// inPlace is byKey without an edge right after the node.
func (s *splitter) inPlace(n *plan.Node, columns []int, mayCut bool) *plan.Node {
	mayCut = mayCut && ignoresOrder(n)
	keys, keyed := keysOf(n)
	if !keyed {
		return s.through(n, columns, mayCut)
	}
	// Chosen has places among the keys.
	share := func(chosen []int, mayCut bool) *plan.Node {
		if combined := s.combined(n, chosen, s.keyed); combined != nil {
			return combined
		}
		copied := withInputs(n)
		for i, input := range n.Inputs {
			part := s.byKey(input, picked(keys.inputs[i], chosen), mayCut)
			if part == nil && len(s.sharedUnder(input)) == 0 && servesAll(n, i) {
				part = input
			} else if part == nil {
				return nil
			}
			copied.Inputs = append(copied.Inputs, part)
		}
		return copied
	}
	if columns == nil {
		return bestKey(plan.FirstColumns(len(keys.inputs[0])), mayCut, share)
	}
	var chosen []int
	for _, column := range columns {
		place, isKey := keys.places[column]
		if !isKey {
			return nil
		}
		chosen = append(chosen, place)
	}
	return share(chosen, mayCut)
}

// bestKey shares rows out by as many of some columns as it can, and without a further edge if it can.
func bestKey(columns []int, mayCut bool, share func(columns []int, mayCut bool) *plan.Node) *plan.Node {
	for _, cutting := range slices.Compact([]bool{false, mayCut}) {
		usable := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return c < 0 || share([]int{c}, cutting) == nil })
		if len(usable) == 0 {
			continue
		}
		if best := share(usable, cutting); best != nil {
			return best
		}
		return share(usable[:1], cutting)
	}
	return nil
}

// through shares out a node that treats each row by itself.
func (s *splitter) through(n *plan.Node, columns []int, mayCut bool) *plan.Node {
	data := len(n.Inputs)
	switch op := n.Op.(type) {
	case *plan.Filter, *plan.Project, *plan.Unnest, *plan.Gate, *plan.Union, *plan.Range, *plan.Tumble, *plan.Stamp, *plan.Difference, *plan.Stop:
	case *plan.Flatten:
		if op.ToBeginning {
			return nil
		}
	case *plan.Snapshot:
		// Each task needs every step. A HOP's are its slides, which a task without rows may skip.
		if data = 1; n.Flow != plan.Pulse && slices.ContainsFunc(op.Clocks, func(c plan.Clock) bool { return c.Input == 0 }) {
			return nil
		}
	default:
		return nil
	}
	below := passedOn(n, columns)
	if below == nil && columns != nil {
		return nil
	}
	copied := withInputs(n)
	for i, input := range n.Inputs {
		if i >= data {
			copied.Inputs = append(copied.Inputs, s.whole(input, s.keyed, false))
		} else if part := s.byKey(input, below, mayCut); part != nil {
			copied.Inputs = append(copied.Inputs, part)
		} else {
			return nil
		}
	}
	return copied
}

// passedOn returns the columns of a node's input that some of its own repeat, or nil if one is computed.
func passedOn(n *plan.Node, columns []int) (below []int) {
	for _, column := range columns {
		if project, ok := n.Op.(*plan.Project); ok {
			if project.Exprs[column].Kind != plan.ColumnExpr {
				return nil
			}
			column = project.Exprs[column].Column
		}
		if column >= len(n.Inputs[0].Columns) {
			return nil
		}
		below = append(below, column)
	}
	return below
}

func picked(all, places []int) (some []int) {
	for _, place := range places {
		some = append(some, all[place])
	}
	return some
}

// nodeKeys are the columns in which rows must agree to affect each other in a node.
type nodeKeys struct {
	// inputs has each input's keys, and places the place among those of each output column that repeats one.
	inputs [][]int
	places map[int]int
}

// keysOf reports false for a node that has no notion of keys. One whose rows all affect each other has none.
func keysOf(n *plan.Node) (keys nodeKeys, keyed bool) {
	keys.places = map[int]int{}
	repeated := func(offset int, columns []int) {
		for place, column := range columns {
			keys.places[offset+column] = place
		}
	}
	passed := func(inputs ...[]int) {
		keys.inputs = inputs
		repeated(0, inputs[0])
	}
	switch op := n.Op.(type) {
	case *plan.Aggregate:
		keys.inputs = [][]int{op.Keys}
		repeated(0, plan.FirstColumns(len(op.Keys)))
	case *plan.Session:
		passed(op.Keys)
	case *plan.Latest:
		passed(op.Keys)
	case *plan.Ranked:
		passed(op.Keys)
	case *plan.Over:
		passed(op.Keys)
	case *plan.TopN:
		passed(op.Keys)
	case *plan.Join:
		passed(op.On.Left, op.On.Right)
		repeated(len(n.Inputs[0].Columns), op.On.Right)
	case *plan.Lookup:
		passed(op.On.Left, op.On.Right)
	case *plan.Presence:
		passed(op.On.Left, op.On.Right)
	case *plan.Multiplicity:
		passed(slices.Repeat([][]int{plan.FirstColumns(len(n.Columns))}, len(n.Inputs))...)
	case *plan.Difference:
		if len(op.Using) > 0 {
			passed(op.Using)
		} else if !op.Gross {
			passed(plan.FirstColumns(op.Width))
		}
	case *plan.Recognize:
		keys.inputs = [][]int{op.Keys}
		for column, term := range op.Terms {
			if place := slices.Index(op.Keys, term.Column); term.Kind == plan.OwnTerm && place >= 0 {
				keys.places[column] = place
			}
		}
	}
	return keys, keys.inputs != nil
}

// servesAll reports whether a node may have all of one input beside a share of the other.
func servesAll(n *plan.Node, input int) bool {
	switch n.Op.(type) {
	case *plan.Join:
		return true
	case *plan.Lookup, *plan.Presence:
		return input == 1
	}
	return false
}

// ignoresOrder reports whether a node's rows are the same for any order of the rows within a step.
func ignoresOrder(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Aggregate:
		return !slices.ContainsFunc(op.Calls, func(c plan.Aggregation) bool {
			c.Distinct = false
			return !function.Mergeable(c) && c.Function != "MEDIAN"
		})
	case *plan.Filter, *plan.Project, *plan.Union, *plan.Unnest, *plan.Gate, *plan.Flatten, *plan.Range, *plan.Tumble, *plan.Session,
		*plan.Join, *plan.Lookup, *plan.Presence, *plan.Multiplicity, *plan.TopN, *plan.Difference, *plan.Snapshot, *plan.Sort, *plan.Stamp, *plan.Stop:
		return true
	}
	return false
}
