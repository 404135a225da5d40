package plan

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
)

// Order says how a scan's rows are put in order.
type Order uint8

// The orders. Patiently and AsTheyCome are for queries without state, for which no row is late.
const (
	ByTime    Order = iota // a row that comes too late is a row error
	Patiently              // by time, waiting for the input's end if need be
	AsTheyCome
	Judged // as they come, less those that are late: the first half of ByTime, in a task that sends them on
)

// The operators that look at one row at a time.
type (
	// Scan reads a source.
	Scan struct {
		Source *Source
		Order  Order
		Cohort int
	}
	// Filter keeps the rows for which a condition is TRUE.
	Filter struct{ Condition *Expr }
	// Project computes new columns.
	Project struct{ Exprs []*Expr }
	// Union merges its inputs by step; within one, earlier inputs come first.
	Union struct {
		// Unordered passes each input's rows on as they come.
		Unordered bool
	}
	// Flatten makes each instant one step, or with ToBeginning the whole input one step at the Beginning.
	Flatten struct {
		PassesOn
		ToBeginning bool
		// With a Statement, that step is at Time instead, just before the rows that the statement inserts.
		Time, Statement int64 `json:",omitempty"`
		// Follows leaves alone the rows that come after both Time and time 0: the later changes of the tables that are copied.
		Follows bool `json:",omitempty"`
	}
	// Unnest gives a row for each item of a JSON array, with the item and its position from 1.
	Unnest struct {
		Array int
		// Outer gives a row with NULLs where there is no item.
		Outer bool
	}
	// Number gives row k the time k ns.
	Number struct{ PassesOn }
	// Sequence gives each row of all its inputs a step of its own, and passes on the input Own.
	Sequence struct{ Own int }
	// Gate drops the inserted rows whose statement is numbered below From, or To and above.
	Gate struct {
		PassesOn
		From, To int64
	}
	// Limit ends its input after N rows.
	Limit struct {
		PassesOn
		N int64
	}
	// Begin moves the rows that tables hold from the Beginning to time 0, or to the next step if that is earlier.
	Begin struct{ PassesOn }
	// Stop ends a query where its input does: it drops the steps after the last instant at which a
	// row enters one of its inputs, and those after Last.
	Stop struct {
		PassesOn
		Last int64
	}
	// Stamp adds the time at which a row entered, which it keeps when it leaves.
	Stamp struct{ ComparesRows }
)

// Needs takes nothing, as a scan has no input.
func (*Scan) Needs([]bool, [][]bool) {}

// Needs takes the condition's columns too.
func (f *Filter) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	MarkRead(inputs[0], f.Condition)
}

// Needs takes what the used expressions read.
func (p *Project) Needs(used []bool, inputs [][]bool) {
	for i, e := range p.Exprs {
		if used[i] {
			MarkRead(inputs[0], e)
		}
	}
}

// Needs takes the same columns of every input.
func (*Union) Needs(used []bool, inputs [][]bool) {
	for _, input := range inputs {
		copy(input, used)
	}
}

// Needs takes the array too.
func (u *Unnest) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	Mark(inputs[0], u.Array)
}

// Explain implements Op.
func (u *Unnest) Explain(n *Node) Explanation {
	return Explanation{Does: "Unnest " + n.Columns[u.Array].Name}
}

// Needs takes only the steps of the other inputs.
func (s *Sequence) Needs(used []bool, inputs [][]bool) { copy(inputs[s.Own], used) }

// Explain implements Op.
func (s *Scan) Explain(n *Node) Explanation {
	does := "Read " + s.Source.Name
	if live := liveNames(n); live != "" {
		does += " (" + live + ")"
	}
	return Explanation{Does: does}
}

// Explain implements Op.
func (f *Filter) Explain(n *Node) Explanation {
	return Explanation{Does: "Filter " + f.Condition.Format(n.Inputs[0].Columns)}
}

// Explain implements Op. A projection that only picks columns has nothing to say.
func (p *Project) Explain(n *Node) Explanation {
	var computed []string
	for i, e := range p.Exprs {
		if e.Kind == CallExpr && n.Columns[i].Type.Kind != lang.Null {
			computed = append(computed, e.Format(n.Inputs[0].Columns))
		}
	}
	if len(computed) == 0 {
		return Explanation{}
	}
	return Explanation{Does: "Compute " + list(computed)}
}

// Explain implements Op.
func (*Union) Explain(n *Node) Explanation {
	if len(n.Inputs) < 2 {
		return Explanation{}
	}
	return Explanation{Does: "Union"}
}

// Explain implements Op.
func (*Flatten) Explain(*Node) Explanation { return Explanation{} }

// Explain implements Op.
func (*Number) Explain(*Node) Explanation { return Explanation{Does: "Time rows by their number"} }

// Explain implements Op.
func (*Sequence) Explain(*Node) Explanation { return Explanation{Does: "Make each event a step"} }

// Explain implements Op.
func (*Gate) Explain(*Node) Explanation { return Explanation{} }

// Explain implements Op.
func (l *Limit) Explain(n *Node) Explanation {
	if len(n.Columns) == 0 {
		return Explanation{}
	}
	return Explanation{Does: fmt.Sprintf("Limit %d", l.N)}
}

// Explain implements Op.
func (*Begin) Explain(*Node) Explanation { return Explanation{} }

// Explain implements Op.
func (*Stop) Explain(*Node) Explanation { return Explanation{} }

// Explain implements Op.
func (*Stamp) Explain(*Node) Explanation {
	return Explanation{Does: "Remember NOW()", Keeps: "the rows of its input", Accumulates: true}
}
