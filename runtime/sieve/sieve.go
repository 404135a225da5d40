// Package sieve sorts messages by their properties, a batch at a time: those that a selector turns
// away, those of each selector group, and those that no group takes.
package sieve

import (
	"errors"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/scalar"
)

// Verdict is what becomes of a message. One that is not negative is the index of its group, or 0 without groups.
type Verdict int32

// The verdicts that give no row.
const (
	// Passed messages do not exist for this reader.
	Passed Verdict = -1 - iota
	// Unmatched messages are bad rows, for the reason ErrUnmatched.
	Unmatched
)

// ErrUnmatched is why a message that no group takes is a bad row.
var ErrUnmatched = errors.New(plan.Unmatched)

// Sieve is a compiled selection, for use by one goroutine. Its user calls Reset, fills Values, and calls Judge.
type Sieve struct {
	// Names are the properties that it needs, and Values has a column for each.
	Names  []string
	Values []expr.Mixed
	// Decisive counts the first Names, which the selectors read. Only queries read the others.
	Decisive int

	selection contract.Selection
	selector  *expr.Program
	groups    []*expr.Program
	// shown has the column of each of the selection's Properties.
	shown []*expr.Mixed

	batch    column.Batch
	verdicts []Verdict
	rows     []int32
	text     []byte
	arena    column.Arena
}

// Needed reports whether a selection asks for anything.
func Needed(s contract.Selection) bool {
	return s.Selector != "" || len(s.Groups) > 0 || len(s.Properties) > 0
}

// New compiles a selection.
func New(selection contract.Selection) (*Sieve, error) {
	var roots []*selector.Node
	for _, group := range append([]contract.SelectorGroup{{Selector: selection.Selector}}, selection.Groups...) {
		root, err := selector.Parse(group.Selector)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	s := &Sieve{selection: selection, Names: selector.Names(roots...)}
	s.Decisive = len(s.Names)
	for _, name := range selection.Properties {
		if !slices.Contains(s.Names, name) {
			s.Names = append(s.Names, name)
		}
	}
	s.Values = make([]expr.Mixed, len(s.Names))
	property := func(name string) *expr.Mixed { return &s.Values[slices.Index(s.Names, name)] }
	for _, name := range selection.Properties {
		s.shown = append(s.shown, property(name))
	}
	for _, root := range roots {
		program, err := expr.CompileSelector(root, property)
		if err != nil {
			return nil, err
		}
		s.groups = append(s.groups, program)
	}
	s.selector, s.groups = s.groups[0], s.groups[1:]
	return s, nil
}

// Reset starts on some messages, none of which has a property yet.
func (s *Sieve) Reset(messages int) {
	for i := range s.Values {
		s.Values[i].Reset(messages)
	}
}

// Reports says whether this reader is the one to report the messages that belong to no group.
func (s *Sieve) Reports() bool {
	only := s.selection.OnlyGroup
	return only == "" || len(s.groups) == 0 || only == s.selection.Groups[0].Name
}

// Judge gives a verdict on each message. The caller may change them, and has them until the next call.
func (s *Sieve) Judge(messages int) []Verdict {
	s.batch.Steps = column.Sized(s.batch.Steps, messages)
	s.verdicts = slices.Grow(s.verdicts[:0], messages)[:messages]
	for i := range s.verdicts {
		s.verdicts[i] = Passed
	}
	selected := Unmatched
	if len(s.groups) == 0 {
		selected = 0
	}
	s.rule(s.selector, Passed, selected)
	for i, group := range s.groups {
		verdict := Verdict(i)
		if only := s.selection.OnlyGroup; only != "" && only != s.selection.Groups[i].Name {
			verdict = Passed
		}
		s.rule(group, Unmatched, verdict)
	}
	for i := 0; !s.Reports() && i < messages; i++ {
		s.verdicts[i] = max(s.verdicts[i], Passed)
	}
	return s.verdicts
}

// rule changes one verdict to another wherever a selector is TRUE.
func (s *Sieve) rule(program *expr.Program, from, to Verdict) {
	s.rows, _ = program.Select(&s.batch, s.rows)
	for _, row := range s.rows {
		if s.verdicts[row] == from {
			s.verdicts[row] = to
		}
	}
}

// AddColumns fills the columns of a batch from an index on with the groups and properties of the listed messages.
func (s *Sieve) AddColumns(batch *column.Batch, from int, messages []int32) {
	added := batch.Columns[from:]
	if len(s.groups) > 0 {
		for _, m := range messages {
			added[0].Append(lang.Value{Text: s.selection.Groups[s.verdicts[m]].Name})
		}
		added = added[1:]
	}
	if len(s.shown) == 0 || added[0].Layout() == column.NoLayout {
		return
	}
	for _, m := range messages {
		s.text = append(s.text[:0], '{')
		for i, values := range s.shown {
			s.text = append(scalar.AppendJSONString(s.text, s.selection.Properties[i]), ':')
			s.text = append(values.AppendJSON(s.text, int(m)), ',')
		}
		s.text[len(s.text)-1] = '}'
		added[0].Append(lang.Value{Text: s.arena.String(s.text)})
	}
}
