package weir

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
)

// secrets keeps the values of the parameters that Access names out of what the engine says.
type secrets struct {
	mutex    sync.RWMutex
	values   map[string]string
	replacer *strings.Replacer
}

// shortestSecret spares the digits and letters of other words.
const shortestSecret = 3

func (s *secrets) add(name, value string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(value) < shortestSecret || s.values[value] != "" {
		return
	} else if s.values == nil {
		s.values = map[string]string{}
	}
	s.values[value], s.values[strings.ToLower(value)] = name, name
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(s.values), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, "${"+s.values[value]+"}")
	}
	s.replacer = strings.NewReplacer(pairs...)
}

func (s *secrets) scrub(text string) string {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.replacer == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// scrubError keeps an error's place, and how ExitStatus classes it.
func (s *secrets) scrubError(err error) error {
	if err == nil || s.scrub(err.Error()) == err.Error() {
		return err
	}
	scrubbed := errors.New(s.scrub(err.Error()))
	if d, placed := errors.AsType[*lang.Diagnostic](err); placed {
		scrubbed = &lang.Diagnostic{Span: d.Span, Message: s.scrub(d.Message), Hint: s.scrub(d.Hint)}
	}
	if _, unreachable := errors.AsType[Unreachable](err); unreachable {
		return planner.CannotReach(scrubbed)
	} else if _, refused := errors.AsType[Refusal](err); refused {
		return Refusal{scrubbed}
	}
	return scrubbed
}

func (s *secrets) scrubReport(report *Report) {
	report.Text = s.scrub(report.Text)
	for _, row := range report.Rows {
		for i, cell := range row {
			if !slices.Contains(report.Numbers, report.Columns[i]) {
				row[i] = s.scrub(cell)
			}
		}
	}
}

func (s *secrets) scrubAnswer(answer *Answer) {
	for _, report := range answer.Reports {
		s.scrubReport(report)
	}
	for i, notice := range answer.Notices {
		answer.Notices[i] = s.scrub(notice)
	}
}

func (s *secrets) scrubRow(bad BadRow) BadRow {
	bad.Source, bad.Position, bad.Reason = s.scrub(bad.Source), s.scrub(bad.Position), s.scrub(bad.Reason)
	return bad
}
