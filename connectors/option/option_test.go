package option

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func read(values map[string]string) (follow bool, rows int64, wait time.Duration, format string, err error) {
	s := New(values)
	return s.Bool("follow", false), s.Int("rows", 7, 0, 100), s.Duration("wait", time.Second), s.Choice("format", "json", "json", "csv"), s.Err()
}

func TestValuesAndFallbacks(t *testing.T) {
	follow, rows, wait, format, err := read(map[string]string{"follow": "TRUE", "wait": "2 minutes", "format": "CSV"})
	if !follow || rows != 7 || wait != 2*time.Minute || format != "csv" || err != nil {
		t.Fatal(follow, rows, wait, format, err)
	}
}

func TestFaultsNameTheOption(t *testing.T) {
	for _, c := range []struct{ name, value, message, hint string }{
		{"folow", "true", "unknown option folow", "follow"},
		{"latenes", "1s", "unknown option latenes", "lateness"},
		{"zzzzzz", "1", "unknown option zzzzzz", "follow, format, rows, wait"},
		{"rows", "101", `from 0 to 100, not "101"`, ""},
		{"follow", "maybe", "true or false", ""},
		{"wait", "-1s", "a length of time", ""},
		{"format", "jsno", "'json' or 'csv'", "json"},
	} {
		_, _, _, _, err := read(map[string]string{c.name: c.value})
		fault, ok := errors.AsType[*Error](err)
		if !ok || fault.Name != c.name || !strings.Contains(fault.Message, c.message) || !strings.Contains(fault.Hint, c.hint) {
			t.Errorf("%s = %s gave %#v", c.name, c.value, err)
		}
	}
}

func TestColumns(t *testing.T) {
	s := New(map[string]string{"key": " a,b c ", "properties": "a,,b"})
	if got := s.Columns("key"); !slices.Equal(got, []string{"a", "b c"}) || s.Columns("other") != nil {
		t.Errorf("got %q", got)
	}
	if got := s.Columns("properties"); got != nil || !strings.Contains(s.Err().Error(), "option properties must be a column's name") {
		t.Errorf("got %q, %v", got, s.Err())
	}
}
