package plan

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// Recognize is MATCH_RECOGNIZE. Its columns are its Terms, from which a projection makes the measures.
type Recognize struct {
	Keys      []int
	Variables []Variable
	// Sets says of each variable whether it is a member. Set EveryRow has them all.
	Sets [][]bool
	// Positions is the pattern as an automaton, which starts at AnyStart or FirstStart.
	Positions []Position
	Terms     []Term
	Rows      lang.RowsPerMatch
	Skip      lang.SkipKind
	SkipSet   int
	// SkipName is that set as it was written.
	SkipName   string
	AllMatches bool
	Deadline   DeadlineKind
	Length     int64
}

// DeadlineKind says what happens Length after a match's first row.
type DeadlineKind uint8

// The kinds of deadline.
const (
	NoDeadline DeadlineKind = iota
	Within
	WithinInclusive
	Duration
	DurationMultiples
)

// Lasts reports whether a match must go on unbroken until its deadline.
func (k DeadlineKind) Lasts() bool { return k >= Duration }

// The positions before a match's first row.
const (
	AnyStart   int32 = iota
	FirstStart       // at the first row of a key, where ^ holds
)

// Position is a place in a pattern, reached by giving a row to Variable.
type Position struct {
	Variable int32
	Excluded bool
	// Accepts says that a match may end here. That is preferred less than all of Next.
	Accepts bool
	// Next has the positions that may take the next row, the most preferred first.
	Next []int32
}

// Before lists, for each position, those that lead to it.
func Before(positions []Position) [][]int32 {
	before := make([][]int32, len(positions))
	for id, position := range positions {
		for _, next := range position.Next {
			before[next] = append(before[next], int32(id))
		}
	}
	return before
}

// Variable is a pattern variable with its DEFINE. Its expressions read Terms.
type Variable struct {
	Name  string
	Terms []Term
	// Condition is nil for a variable that takes any row.
	Condition *Expr
	// Screen is the part of the condition that reads only the row and those before it. It may be nil.
	Screen *Expr
}

// EveryRow is the set of all variables.
const EveryRow = 0

// TermKind says what a Term gives.
type TermKind uint8

// The kinds of term. The first three are of the row that the term leads to.
const (
	ValueTerm     TermKind = iota // Column
	LabelTerm                     // the name of the variable
	PresentTerm                   // whether there is such a row
	OwnTerm                       // Column of the row that a result stands for, in a match or not
	NumberTerm                    // MATCH_NUMBER
	MatchedTerm                   // false for an unmatched row
	AggregateTerm                 // Call over the rows of Set
)

// Term is a value that is read from a match.
//
// It leads to the last or the First of the rows of Set, then Skip rows further into the set, and
// then Shift rows on among all the key's rows.
type Term struct {
	Kind        TermKind
	Type        lang.Type
	Set         int
	First       bool
	Skip, Shift int
	// Inside says how many of the rows that Shift goes back are sure to be in the match.
	Inside int
	// Final looks at the whole match, and not only as far as the current row.
	Final  bool
	Column int
	// Call reads Inputs, whose current row is each row of Set in turn.
	Call   Aggregation
	Inputs []Term
}

// Navigates reports whether the term leads to a row.
func (t *Term) Navigates() bool { return t.Kind <= PresentTerm }

// FromCurrent reports whether the term leads to the current row, or to one at a fixed distance from it.
func (t *Term) FromCurrent() bool {
	return t.Navigates() && t.Set == EveryRow && !t.First && t.Skip == 0 && !t.Final
}

// visitTerms calls visit for some terms and for their inputs.
func visitTerms(terms []Term, visit func(*Term)) {
	for i := range terms {
		visit(&terms[i])
		visitTerms(terms[i].Inputs, visit)
	}
}

// Ahead returns how many rows past the current one some terms may read.
func Ahead(terms []Term) int {
	ahead := 0
	visitTerms(terms, func(t *Term) { ahead = max(ahead, t.Shift) })
	return ahead
}

// Numbered reports whether some terms read MATCH_NUMBER.
func Numbered(terms []Term) bool {
	found := false
	visitTerms(terms, func(t *Term) { found = found || t.Kind == NumberTerm })
	return found
}

// Defined lists the terms of all the conditions.
func (r *Recognize) Defined() []Term {
	var terms []Term
	for _, v := range r.Variables {
		terms = append(terms, v.Terms...)
	}
	return terms
}

// Behind returns how many rows before a match it may read.
func (r *Recognize) Behind() int {
	behind := 0
	visitTerms(slices.Concat(r.Terms, r.Defined()), func(t *Term) { behind = max(behind, -t.Shift-t.Inside) })
	return behind
}

// Anchored reports whether ^ makes a key's first row special.
func (r *Recognize) Anchored() bool {
	first, other := r.Positions[FirstStart], r.Positions[AnyStart]
	return first.Accepts != other.Accepts || !slices.Equal(first.Next, other.Next)
}

// Needs takes the keys, and what the conditions and the used terms read.
func (r *Recognize) Needs(used []bool, inputs [][]bool) {
	Mark(inputs[0], r.Keys...)
	terms := r.Defined()
	for i, t := range r.Terms {
		if used[i] {
			terms = append(terms, t)
		}
	}
	visitTerms(terms, func(t *Term) {
		if t.Kind == ValueTerm || t.Kind == OwnTerm {
			Mark(inputs[0], t.Column)
		}
	})
}

// Explain implements Op.
func (r *Recognize) Explain(n *Node) Explanation {
	names := make([]string, len(r.Variables))
	for i, v := range r.Variables {
		names[i] = v.Name
	}
	e := Explanation{Does: "Match " + list(names) + By(n.Inputs[0], r.Keys), Keeps: "the rows of partial matches"}
	if r.Deadline != NoDeadline && r.Deadline != DurationMultiples {
		e.Keeps += ", for at most " + lang.FormatDuration(r.Length)
	}
	switch {
	case len(r.Keys) == 0:
	case r.Behind() > 0:
		e.Keeps += ", and for each key the rows that PREV reads"
	case r.Anchored() || Numbered(r.Terms) || Numbered(r.Defined()):
		e.Keeps += ", and a count for each key"
	}
	return e
}
