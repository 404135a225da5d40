package plan

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
)

// Equality is the columns in which the rows of two inputs must agree.
type Equality struct {
	Left, Right []int
	// NullSafe marks the pairs in which NULL equals NULL.
	NullSafe []bool
}

func (e Equality) mark(inputs [][]bool) {
	Mark(inputs[0], e.Left...)
	Mark(inputs[1], e.Right...)
}

// LookupKind says what a Lookup makes of a row's matches.
type LookupKind uint8

// The kinds of lookup.
const (
	InnerLookup LookupKind = iota
	OuterLookup            // a row without a match gets NULLs
	MarkLookup             // each row gets one BOOLEAN: whether it has a match
)

// Phase says which half of an aggregate over panes a node is.
type Phase uint8

// The phases.
const (
	Whole   Phase = iota
	Partial       // gives each aggregate's state
	Final         // merges the states in the columns after its keys
	Middle        // merges them, and gives a state again
)

// SetRule says how often a row is in the result, given how often it is in each input.
type SetRule uint8

// The rules.
const (
	Distinct SetRule = iota
	Intersect
	IntersectAll
	Except
	ExceptAll
)

// The operators that turn relations into a relation.
type (
	// Join is the inner join of two relations.
	Join struct{ On Equality }
	// Lookup joins each row of its first input with the second as it is at that step.
	Lookup struct {
		On   Equality
		Kind LookupKind
		// Residual is a further condition over both inputs' columns, or nil.
		Residual *Expr
	}
	// Presence adds to each row of its first input whether the second now has a match for it.
	Presence struct{ On Equality }
	// Multiplicity is DISTINCT, INTERSECT or EXCEPT.
	Multiplicity struct{ Rule SetRule }
	// Aggregate gives the Keys and Calls of each group. The calls' arguments are plain columns.
	Aggregate struct {
		Keys  []int
		Calls []Aggregation
		Phase Phase
		// Always keeps the one group when it is empty. It starts at the second input's first row, at the latest.
		Always bool
	}
	// Over adds to each row the Calls over its frame, and then the Oldest columns of the frame's first row.
	Over struct {
		Keys []int
		// Preceding counts rows if Rows is set, and otherwise nanoseconds.
		Rows      bool
		Preceding int64
		Calls     []Aggregation
		Oldest    []int
	}
	// TopN keeps the first N rows per key. A row may enter and leave in one step, so a Difference follows it.
	TopN struct {
		Keys  []int
		Order []SortColumn
		N     int64
	}
)

// Needs takes the keys too.
func (j *Join) Needs(used []bool, inputs [][]bool) {
	copy(inputs[1], used[copy(inputs[0], used):])
	j.On.mark(inputs)
}

// Needs takes the keys and the residual's columns too.
func (l *Lookup) Needs(used []bool, inputs [][]bool) {
	both := make([]bool, len(inputs[0])+len(inputs[1]))
	if l.Kind == MarkLookup {
		used = used[:len(inputs[0])]
	}
	copy(both, used)
	MarkRead(both, l.Residual)
	(&Join{l.On}).Needs(both, inputs)
}

// Needs takes the keys too.
func (p *Presence) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	p.On.mark(inputs)
}

// Needs takes everything.
func (*Multiplicity) Needs(_ []bool, inputs [][]bool) {
	for _, input := range inputs {
		markAll(input)
	}
}

// Needs takes the keys and the arguments of the used calls.
func (a *Aggregate) Needs(used []bool, inputs [][]bool) {
	Mark(inputs[0], a.Keys...)
	for i, call := range a.Calls {
		switch {
		case !used[len(a.Keys)+i]:
		case a.Phase >= Final:
			Mark(inputs[0], len(a.Keys)+i)
		default:
			MarkRead(inputs[0], call.Arg, call.Order)
		}
	}
}

// Needs takes the keys and every call's arguments too.
func (o *Over) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	Mark(inputs[0], o.Keys...)
	Mark(inputs[0], o.Oldest...)
	for _, call := range o.Calls {
		MarkRead(inputs[0], call.Arg, call.Order)
	}
}

// Needs takes everything, since ties go to the smaller row.
func (*TopN) Needs(_ []bool, inputs [][]bool) { markAll(inputs[0]) }

func (e Equality) explain(n *Node) string {
	if len(e.Left) == 0 {
		return " every pair"
	}
	pairs := make([]string, len(e.Left))
	for i := range pairs {
		pairs[i] = n.Inputs[0].Columns[e.Left[i]].Name + " = " + n.Inputs[1].Columns[e.Right[i]].Name
	}
	return " on " + list(pairs)
}

// Explain implements Op.
func (j *Join) Explain(n *Node) Explanation {
	return Explanation{Does: "Join" + j.On.explain(n), Keeps: "the rows of both inputs", Accumulates: true}
}

// Explain implements Op.
func (l *Lookup) Explain(n *Node) Explanation {
	does := [...]string{"Look up", "Look up, or pad,", "Test for a match"}[l.Kind]
	return Explanation{Does: does + l.On.explain(n), Keeps: "the rows of its second input", Accumulates: true}
}

// Explain implements Op.
func (p *Presence) Explain(n *Node) Explanation {
	return Explanation{Does: "Test for a match" + p.On.explain(n),
		Keeps: "the rows of its first input and the keys of its second", Accumulates: true}
}

// Explain implements Op.
func (m *Multiplicity) Explain(*Node) Explanation {
	does := [...]string{"Distinct", "Intersect", "Intersect all", "Except", "Except all"}[m.Rule]
	return Explanation{Does: does, Keeps: "each distinct row of its input", Accumulates: true}
}

// Explain implements Op.
func (a *Aggregate) Explain(n *Node) Explanation {
	input := n.Inputs[0]
	e := Explanation{Does: [...]string{"Aggregate", "Aggregate per pane", "Merge panes", "Merge partial results"}[a.Phase], Keeps: "one result"}
	if a.Phase < Final && len(a.Calls) > 0 {
		e.Does += " " + callsText(input, a.Calls)
	}
	e.Does += By(input, a.Keys)
	if len(a.Keys) > 0 {
		e.Keeps, e.Accumulates = "one result per group", true
	}
	if holdsValues(a.Calls) {
		e.Keeps, e.Accumulates = e.Keeps+", with its values", true
	}
	return e
}

// Explain implements Op.
func (o *Over) Explain(n *Node) Explanation {
	e := Explanation{Does: "Over " + callsText(n, o.Calls) + By(n, o.Keys), Accumulates: len(o.Keys) > 0}
	switch {
	case o.Preceding == Endless:
		e.Keeps, e.Accumulates = "one result per key", e.Accumulates || holdsValues(o.Calls)
	case o.Rows:
		e.Keeps = rowsPerKey(o.Preceding+1, o.Keys)
	default:
		e.Keeps, e.Accumulates = "the rows of "+lang.FormatDuration(o.Preceding), false
	}
	return e
}

// Explain implements Op.
func (t *TopN) Explain(n *Node) Explanation {
	e := Explanation{Does: fmt.Sprintf("Top %d %s%s", t.N, orderText(n, t.Order), By(n, t.Keys)),
		Keeps: "the rows of its input", Accumulates: true}
	if !n.Inputs[0].RowsLeave() {
		e.Keeps, e.Accumulates = rowsPerKey(t.N, t.Keys), len(t.Keys) > 0
	}
	return e
}

func holdsValues(calls []Aggregation) bool {
	for _, call := range calls {
		switch call.Function {
		case "MEDIAN", "AVEDEV", "PERCENTILE_CONT", "PERCENTILE_DISC", "LISTAGG":
			return true
		}
		if call.Distinct {
			return true
		}
	}
	return false
}
