package plan

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// Matching is EQL's MATCHING. Its columns are those of each of its Sources in turn.
type Matching struct {
	// Parts is the pattern's tree, with the root first.
	Parts   []Part
	Sources []EventSource
	// RetainTime and RetainEvents bound how long a partial match lives, unless they are 0.
	RetainTime, RetainEvents int64
	// StartsWhenIdle starts the pattern as soon as time moves, which it does before the first event only if all sources are idle.
	StartsWhenIdle bool `json:"-"`
}

// TimedFromStart reports whether a WITHIN counts from when a part starts, so that it matters when that is.
func (m *Matching) TimedFromStart(part int32) bool {
	p := m.Parts[part]
	if p.Kind == lang.EventFollowedBy {
		return m.TimedFromStart(p.Operands[0])
	}
	return p.Kind == lang.EventWithin || slices.ContainsFunc(p.Operands, m.TimedFromStart)
}

// Part is an operator of a MATCHING pattern.
type Part struct {
	Kind     lang.EventPatternKind
	Operands []int32
	Source   int
	Within   int64
	// Negative says that the part only tells what must not come. It holds from its start until it fails.
	Negative bool
	// Absence makes a WITHIN of such a part match at its end.
	Absence bool
	// Idle says that only events move a WITHIN's operand: it has no WITHIN or NOT in it.
	Idle bool
}

// EventSource is a stream with its filter, whose expressions read the columns of the Matching node.
type EventSource struct {
	Name  string
	Input int
	// From and To bound its own columns.
	From, To int
	// Negations counts the NOTs around it.
	Negations int
	// Filter is nil if any event will do.
	Filter *Expr
	// Screen is the part of the filter that reads only the event. It may be nil.
	Screen *Expr
	// EventKeys read only the event, and must equal EarlierKeys, which do not read it.
	EventKeys, EarlierKeys []*Expr
	// Residue says that the filter has more to it than those.
	Residue bool
}

// Needs takes of each source what is used, and what the filters read.
func (m *Matching) Needs(used []bool, inputs [][]bool) {
	needed := slices.Clone(used)
	for _, s := range m.Sources {
		MarkRead(needed, s.Filter)
	}
	for _, s := range m.Sources {
		for c, wanted := range needed[s.From:s.To] {
			if wanted {
				Mark(inputs[s.Input], c)
			}
		}
	}
}

// Explain implements Op.
func (m *Matching) Explain(n *Node) Explanation {
	names := make([]string, len(m.Sources))
	for i, s := range m.Sources {
		names[i] = s.Name
		for k, key := range s.EventKeys {
			if k == 0 {
				names[i] += " hashed by"
			}
			names[i] += " " + key.Format(n.Columns)
		}
	}
	e := Explanation{Does: "Match " + list(names), Keeps: "partial matches"}
	e.Accumulates = m.RetainTime == 0 && m.RetainEvents == 0 && m.piles(0)
	return e
}

// piles reports whether a part can gather partial matches that no WITHIN ends.
func (m *Matching) piles(part int32) bool {
	p := m.Parts[part]
	if p.Kind == lang.EventWithin {
		return false
	}
	repeated := false
	for _, operand := range p.Operands {
		waits := repeated && p.Kind == lang.EventFollowedBy && m.Parts[operand].Kind != lang.EventWithin
		repeated = repeated || m.repeats(operand)
		if waits || repeated && p.Kind == lang.EventAnd || m.piles(operand) {
			return true
		}
	}
	return false
}

func (m *Matching) repeats(part int32) bool {
	p := m.Parts[part]
	return p.Kind == lang.EventEvery || p.Kind != lang.EventNot && slices.ContainsFunc(p.Operands, m.repeats)
}
