package plan

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
)

// Period is the instants that lie Offset after a multiple of Every. The zero Period is every instant.
type Period struct{ Every, Offset int64 }

// Ceiling returns the first instant of the period at or after t, or Endless if there is none.
func (p Period) Ceiling(t int64) int64 {
	if p.Every == 0 {
		return t
	}
	wait := (p.Offset - t%p.Every) % p.Every
	if wait < 0 {
		wait += p.Every
	}
	if t > Endless-wait {
		return Endless
	}
	return t + wait
}

// The operators that turn a stream into a relation.
type (
	// Range holds each row for Length, and changes only at the instants of Slide.
	Range struct {
		PassesOn
		Length int64
		Slide  Period
		// Drain makes the input's end wait for the last slide that holds a row, as HOP needs.
		Drain bool
	}
	// Tumble moves each row to the end of its window, and adds the window's start and end.
	Tumble struct {
		PassesOn
		Length int64
		Zone   string
		// Early counts each row 1 ns before its time, which makes windows (start, end].
		Early bool
		// Pane says that the rows go on to a sliding window, which decides whether the input's end waits for them.
		Pane bool
	}
	// Hop is a Tumble whose windows overlap. The planner builds it from other operators.
	Hop struct {
		PassesOn
		Length, Slide int64
		Early         bool
	}
	// Session gives a key's rows when it has had none for Gap, and adds the session's start and end.
	Session struct {
		Gap  int64
		Keys []int
	}
	// Latest holds the last N rows per key of an input whose rows leave in order. They enter Slide at a time.
	Latest struct {
		Keys     []int
		N, Slide int64
	}
	// Ranked lets the row with the worst Order leave for good while a key has more than N, or
	// while its value is not above the newest row's Floor. Its input's rows leave in order.
	Ranked struct {
		Keys  []int
		Order []SortColumn
		N     int64
		Floor int
	}
	// Table applies upserts, deletes, and the edits in its input's last column.
	Table struct {
		ComparesRows
		Keys []int
	}
)

// Needs takes the keys too.
func (s *Session) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	Mark(inputs[0], s.Keys...)
}

// Needs takes the keys too.
func (l *Latest) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	Mark(inputs[0], l.Keys...)
}

// Needs takes the keys and the order too.
func (r *Ranked) Needs(used []bool, inputs [][]bool) {
	copy(inputs[0], used)
	Mark(inputs[0], r.Keys...)
	markOrder(inputs[0], r.Order)
	if r.Floor != NoColumn {
		Mark(inputs[0], r.Floor)
	}
}

// Explain implements Op.
func (r *Range) Explain(n *Node) Explanation {
	e := Explanation{Does: "Window RANGE UNBOUNDED"}
	if r.Length != Endless {
		what := "rows"
		if partial, ok := n.Inputs[0].Op.(*Aggregate); ok && partial.Phase == Partial {
			what = "panes"
		}
		length := lang.FormatDuration(r.Length)
		e = Explanation{Does: "Window RANGE " + length, Keeps: fmt.Sprintf("the %s of %s", what, length)}
	}
	if r.Slide.Every != 0 {
		e.Does += " SLIDE " + lang.FormatDuration(r.Slide.Every)
	}
	return e
}

// Explain implements Op.
func (t *Tumble) Explain(n *Node) Explanation {
	if _, labelsOnly := n.Inputs[0].Op.(*Aggregate); labelsOnly {
		return Explanation{}
	}
	if t.Pane {
		return Explanation{Does: "Panes of " + lang.FormatDuration(t.Length)}
	}
	does := "Window TUMBLE " + lang.FormatDuration(t.Length)
	if t.Zone != "" {
		does += " TIME ZONE " + lang.QuoteString(t.Zone)
	}
	return Explanation{Does: does}
}

// Explain implements Op.
func (h *Hop) Explain(*Node) Explanation {
	return Explanation{Does: "Window HOP " + lang.FormatDuration(h.Length)}
}

// Explain implements Op.
func (s *Session) Explain(n *Node) Explanation {
	return Explanation{Does: "Window SESSION " + lang.FormatDuration(s.Gap) + By(n, s.Keys), Keeps: "the rows of open sessions"}
}

// Explain implements Op.
func (l *Latest) Explain(n *Node) Explanation {
	does := fmt.Sprintf("Window ROWS %d", l.N)
	if l.Slide > 1 {
		does += fmt.Sprintf(" SLIDE %d", l.Slide)
	}
	return Explanation{Does: does + By(n, l.Keys), Keeps: rowsPerKey(l.N+l.Slide-1, l.Keys), Accumulates: len(l.Keys) > 0}
}

// Explain implements Op.
func (r *Ranked) Explain(n *Node) Explanation {
	e := Explanation{Does: fmt.Sprintf("Window of the best %d %s", r.N, orderText(n, r.Order)), Keeps: rowsPerKey(r.N, r.Keys)}
	if r.Floor != NoColumn {
		e = Explanation{Does: "Window RANGE ON " + n.Columns[r.Order[0].Column].Name, Keeps: "the rows within the range"}
	}
	e.Does += By(n, r.Keys)
	e.Accumulates = len(r.Keys) > 0
	return e
}

// Explain implements Op.
func (t *Table) Explain(n *Node) Explanation {
	return Explanation{Does: "Table" + By(n, t.Keys), Keeps: "the table's rows"}
}

func rowsPerKey(n int64, keys []int) string {
	text := fmt.Sprintf("%d rows", n)
	if n == 1 {
		text = "1 row"
	}
	if len(keys) > 0 {
		text += " per key"
	}
	return text
}
