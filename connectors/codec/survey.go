package codec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

const (
	// maxColumns bounds inference, for input whose keys are really data.
	maxColumns = 10_000
	// closeLook is how many records at the start of an input take the slow path, which also sees
	// the numbers in a column that is already known to be text.
	closeLook = 20
)

// ErrNoRows is the error of an inference that met no record.
var ErrNoRows = errors.New("no rows to infer the columns from")

// Survey infers columns. It runs the fast paths as checks, so only a record that shows something
// new is parsed. One goroutine uses it; several surveys can share an input and be merged.
type Survey struct {
	rows   rowWriter
	rules  timeRules
	slots  map[string]*slot
	layout *layout
	syntax syntax
	// fault is about the first malformed record.
	fault error
	// selecting is nil without a selector. Until that takes a record, the columns are those of unselected.
	selecting  *Decoder
	unselected *Survey
}

// NewSurvey starts a survey.
func NewSurvey(settings Settings) *Survey {
	s := &Survey{rules: settings.times, slots: map[string]*slot{}}
	s.rows.ignored.action = skipValue
	s.rows.resize(1024)
	if text := settings.selector; text != "" {
		settings.selector = ""
		s.selecting, s.unselected = onlySelecting(text), NewSurvey(settings)
	}
	return s
}

func (s *Survey) known(key string) *slot {
	if found := s.slots[strings.TrimSpace(key)]; found != nil || len(s.slots) < maxColumns {
		return found
	}
	return &s.rows.ignored
}

// Add looks at a chunk. The index gives its place in the input.
func (s *Survey) Add(chunk Chunk, index int) {
	if chunk.refusal != "" {
		return
	}
	position := chunk.positions()
	if s.layout != chunk.layout {
		s.layout, s.syntax = chunk.layout, chunk.layout.newSyntax(&s.rows, s)
		if d := s.layout.dialect; d != nil {
			for i, name := range d.names {
				s.observe(member{key: name}, [3]int{index, -1, i}, position)
			}
		}
	}
	if s.selecting != nil {
		s.addSelected(chunk, index, position)
		return
	}
	for at, n := 0, 0; at < len(chunk.data); n++ {
		if s.rows.row = 0; index > 0 || n >= closeLook {
			if at = s.syntax.scan(chunk.data, at); s.rows.row == s.rows.room {
				continue
			}
		}
		start, end, next := s.layout.record(chunk.data, at, true)
		if start < end {
			s.addRecord(chunk.data[start:end], index, start, position)
		}
		at = next
	}
}

func (s *Survey) addSelected(chunk Chunk, index int, position func(int) string) {
	screen := s.selecting.screen(s.layout)
	defer s.selecting.screens.Put(screen)
	screen.judgeChunk(chunk.data)
	seen := 0
	for row, verdict := range screen.verdicts {
		if verdict < 0 {
			continue
		}
		at := int(screen.starts[row])
		s.unselected, s.rows.row, s.rows.room = nil, 0, 1
		if seen++; index == 0 && seen <= closeLook || s.syntax.scan(chunk.data, at) == at {
			start, end, _ := s.layout.record(chunk.data, at, true)
			s.addRecord(chunk.data[start:end], index, start, position)
		}
	}
	if s.unselected != nil {
		s.unselected.Add(chunk, index)
	}
}

func (s *Survey) addRecord(record []byte, index, offset int, position func(int) string) {
	members, err := s.syntax.parse(record)
	if err != nil && s.fault == nil {
		s.fault = fmt.Errorf("%s: %w", position(offset), err)
	}
	spellings := make(map[string]string, len(members))
	for i, m := range members {
		e := s.observe(m, [3]int{index, offset, i}, position)
		if e == nil {
			continue
		}
		if earlier, met := spellings[fold(e.key)]; !met {
			spellings[fold(e.key)] = e.key
		} else if earlier != e.key {
			e.twin = true
		}
	}
}

func (s *Survey) observe(m member, place [3]int, position func(int) string) *evidence {
	found := s.known(m.key)
	if found == nil {
		found = &slot{evidence: &evidence{key: strings.Clone(strings.TrimSpace(m.key)), rules: &s.rules, first: place, position: position(place[1])}}
		s.slots[found.evidence.key] = found
	}
	if e := found.evidence; e != nil {
		seen := classify(m.token, &s.rules)
		if e.seen |= seen; seen == sawText && e.word == "" && strings.Trim(m.text, "+0123456789") != "" {
			e.word = scalar.Quote(m.text) + " at " + position(place[1])
		}
		if place[0] == 0 && seen != 0 && e.example == "" {
			e.example, e.doubt = scalar.Quote(m.text)+" at "+position(place[1]), doubtAbout(e.key, m.token, seen)
		}
		found.action = e.action()
	}
	return found.evidence
}

// Merge adds what another survey saw.
func (s *Survey) Merge(other *Survey) {
	if other.unselected == nil {
		s.unselected = nil
	} else if s.unselected != nil {
		s.unselected.Merge(other.unselected)
	}
	for key, theirs := range other.slots {
		ours := s.slots[key]
		if ours == nil {
			s.slots[key] = theirs
			continue
		}
		a, b := ours.evidence, theirs.evidence
		if a.absorb(b); compareFirst(b, a) < 0 {
			a.first, a.position = b.first, b.position
		}
	}
	if s.fault == nil {
		s.fault = other.fault
	}
}

func compareFirst(a, b *evidence) int { return slices.Compare(a.first[:], b.first[:]) }

// merged returns the evidence for each column in the order of first appearance. Keys that differ
// only in case are one column, unless a record has both.
func (s *Survey) merged() []*evidence {
	var all, columns []*evidence
	twins := map[string]bool{}
	for _, found := range s.slots {
		all = append(all, found.evidence)
		twins[fold(found.evidence.key)] = twins[fold(found.evidence.key)] || found.evidence.twin
	}
	slices.SortFunc(all, compareFirst)
	names := newNameIndex(true)
	for _, e := range all {
		name := e.key
		if _, taken := names.folded[fold(name)]; taken && twins[fold(name)] {
			name += twinSuffix
		}
		if _, taken := names.folded[fold(name)]; !taken && len(columns) < maxColumns {
			names.add(name, len(columns))
			columns = append(columns, &evidence{key: name, first: e.first, position: e.position})
		}
	}
	for _, e := range all {
		if index, ok := names.columnOf(e.key); ok {
			columns[index].absorb(e)
		}
	}
	return columns
}

// Columns returns the columns that hold every value seen.
func (s *Survey) Columns() ([]lang.Column, error) {
	if s.unselected != nil {
		return s.unselected.Columns()
	}
	var columns []lang.Column
	for _, e := range s.merged() {
		columns = append(columns, lang.Column{Name: e.key, Type: e.seen.kind().Type()})
	}
	switch {
	case columns != nil:
		return columns, nil
	case s.fault != nil:
		return nil, s.fault
	}
	return nil, ErrNoRows
}

// Notices returns what may surprise the user: a column that the first chunk did not have, and one
// of numbers or times that is not read as such.
func (s *Survey) Notices() (notices []string) {
	for _, e := range s.merged() {
		if e.first[0] > 0 {
			notices = append(notices, fmt.Sprintf("field %s first shows up at %s, and is NULL before that", scalar.Quote(e.key), e.position))
		}
		if e.seen&(sawInt|sawFloat|sawTime|sawDayFirst|sawMonthFirst) != 0 && e.seen.kind() == lang.Varchar && e.word != "" {
			notices = append(notices, fmt.Sprintf("column %s has numbers or times, but is read as VARCHAR because of %s; "+
				"declare its type, or use TRY_CAST, to compute with it", scalar.Quote(e.key), e.word))
		} else if notice := e.doubt.notice(e); notice != "" {
			notices = append(notices, notice)
		}
	}
	return notices[:min(len(notices), maxNewFields)]
}
