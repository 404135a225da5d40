// Package option reads the typed options of an endpoint.
//
// A connector asks a Set for each option that it has, and then calls Err once.
package option

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// engineOptions never reach a connector, but a misspelling of one does.
var engineOptions = []string{"lateness", "idle", "max_ahead", "on_error", "dead_letter", "delivery"}

// Error is a fault in one option.
type Error struct {
	// Name is the option's, in lower case.
	Name, Message, Hint string
}

func (e *Error) Error() string { return e.Message }

// Set hands out options, and keeps the first fault.
type Set struct {
	values map[string]string
	known  []string
	fault  *Error
}

// New wraps an endpoint's options.
func New(values map[string]string) *Set { return &Set{values: values} }

// Lookup returns an option's text, and whether it was given.
func (s *Set) Lookup(name string) (string, bool) {
	if !slices.Contains(s.known, name) {
		s.known = append(s.known, name)
	}
	text, given := s.values[name]
	return text, given
}

// Fail records a fault that the connector found.
func (s *Set) Fail(name, message, hint string) {
	if s.fault == nil {
		s.fault = &Error{Name: name, Message: message, Hint: hint}
	}
}

// Reject records that an option's value is not what is wanted, such as "a single character".
func (s *Set) Reject(name, wanted, hint string) {
	s.Fail(name, fmt.Sprintf("option %s must be %s, not %s", name, wanted, scalar.Quote(s.values[name])), hint)
}

// Text returns an option as it was written.
func (s *Set) Text(name, fallback string) string {
	if text, given := s.Lookup(name); given {
		return text
	}
	return fallback
}

// Path returns the name of a file, which starts at a folder unless it is absolute; or "" if it is not given.
func (s *Set) Path(name, folder string) string {
	path := s.Text(name, "")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// Bool returns an option that is true or false.
func (s *Set) Bool(name string, fallback bool) bool {
	text, given := s.Lookup(name)
	if !given {
		return fallback
	}
	value, err := scalar.ParseBool(text)
	if err != nil {
		s.Reject(name, "true or false", "")
	}
	return value
}

// Int returns a whole number from least to most.
func (s *Set) Int(name string, fallback, least, most int64) int64 {
	text, given := s.Lookup(name)
	if !given {
		return fallback
	}
	value, err := scalar.ParseInt(text)
	if err != nil || value < least || value > most {
		s.Reject(name, fmt.Sprintf("a whole number from %d to %d", least, most), "")
		return fallback
	}
	return value
}

// Duration returns a length of time that is not negative. A bare number is seconds.
func (s *Set) Duration(name string, fallback time.Duration) time.Duration {
	text, given := s.Lookup(name)
	if !given {
		return fallback
	}
	nanos, err := scalar.ParseInterval(text)
	if err != nil || nanos < 0 {
		s.Reject(name, "a length of time such as '2s' or '5 minutes'", "")
		return fallback
	}
	return time.Duration(nanos)
}

// Choice returns one of the lower-case choices, which may be written in any case.
func (s *Set) Choice(name, fallback string, choices ...string) string {
	text, given := s.Lookup(name)
	if !given {
		return fallback
	}
	if choice := strings.ToLower(text); slices.Contains(choices, choice) {
		return choice
	}
	s.Reject(name, "'"+strings.Join(choices, "' or '")+"'", lang.DidYouMean(text, choices))
	return fallback
}

// Err returns an *Error for an option that nobody asked for, or else for the first fault, or nil.
func (s *Set) Err() error {
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		if slices.Contains(s.known, name) {
			continue
		}
		hint := lang.DidYouMean(name, slices.Concat(s.known, engineOptions))
		if hint == "" && len(s.known) > 0 {
			hint = "this address takes " + strings.Join(slices.Sorted(slices.Values(s.known)), ", ")
		}
		return &Error{Name: name, Message: "unknown option " + name, Hint: hint}
	}
	if s.fault != nil {
		return s.fault
	}
	return nil
}
