package plan

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
)

// Side says which changes a Difference gives.
type Side uint8

// The sides.
const (
	BothSides Side = iota // leaving rows, then entering rows, with their signs
	Entering
	Leaving
	Labelled // as BothSides, but as a stream with "-" or "+" in a last column
)

// PaceMode says which rows an OUTPUT clause releases.
type PaceMode uint8

// The modes.
const (
	PaceAll PaceMode = iota
	PaceFirst
	PaceLast
)

// The operators that decide what a query emits.
type (
	// Difference gives the changes of each step.
	Difference struct {
		Side Side
		// Equal rows that enter and leave in one step cancel; they are compared in the first Width columns.
		Width int
		// Gross rows keep their identity and never cancel, as in EQL.
		Gross bool
		// Using keeps only the rows whose values in these columns were not in the relation before.
		Using []int
	}
	// Snapshot gives its first input's whole relation at each step of its Clocks.
	Snapshot struct {
		PassesOn
		Clocks []Clock
	}
	// Sort orders each step's rows, leaving rows first.
	Sort struct {
		Order []SortColumn
		// Steps makes each run of equal rows a step of its own.
		Steps bool
	}
	// Pace is EQL's OUTPUT. It releases rows after every Events rows, or at each multiple of Every.
	Pace struct {
		PassesOn
		Mode          PaceMode
		Events, Every int64
	}
)

// Clock is an input of a Snapshot whose changes are steps. So are the instants of Repeat while it holds a row.
type Clock struct {
	Input  int
	Repeat Period
}

// Needs takes the compared columns too.
func (d *Difference) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	Mark(inputs[0], d.Using...)
	if !d.Gross {
		markAll(inputs[0][:d.Width])
	}
}

// Needs takes the order too.
func (s *Sort) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	markOrder(inputs[0], s.Order)
}

// Explain implements Op.
func (d *Difference) Explain(n *Node) Explanation {
	e := Explanation{Does: [...]string{"Net changes", "ISTREAM", "DSTREAM", "Net changes, with _op"}[d.Side]}
	if len(d.Using) > 0 {
		e.Does += " of new keys" + By(n, d.Using)
		e.Keeps, e.Accumulates = "the keys of its input", true
	}
	return e
}

// Explain implements Op.
func (*Snapshot) Explain(*Node) Explanation {
	return Explanation{Does: "RSTREAM", Keeps: "the rows of its input", Accumulates: true}
}

// Explain implements Op.
func (s *Sort) Explain(n *Node) Explanation {
	return Explanation{Does: "Sort each step " + orderText(n, s.Order)}
}

// Explain implements Op.
func (p *Pace) Explain(n *Node) Explanation {
	every := fmt.Sprintf("%d EVENTS", p.Events)
	if p.Events == 0 {
		every = lang.FormatDuration(p.Every)
	}
	e := Explanation{Does: "OUTPUT " + [...]string{"ALL", "FIRST", "LAST"}[p.Mode] + " EVERY " + every, Keeps: "the rows of one period"}
	if n.Inputs[0].Flow == Changes {
		e.Keeps, e.Accumulates = "one row per group", true
	}
	return e
}
