// Package testkit has what the tests of the connectors and the commands share. They import it with a dot.
package testkit

import (
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait for what must happen, on a machine that may be busy. It is no measure of speed.
const Patience = 90 * time.Second

// Must returns a value whose making should not fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends a test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantText ends a test unless a text has all of some parts.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in\n%s", part, text)
		}
	}
}

// WantError ends a test unless there is an error with all of some parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there is no error, and should be one with %q", parts)
	}
	WantText(t, err.Error(), parts...)
}

// Within reports whether a condition comes to hold in some time. It is looked at ever less often, and so
// must be one that stays true.
func Within(limit time.Duration, holds func() bool) bool {
	for began := time.Now(); ; time.Sleep(min(time.Millisecond+time.Since(began)/8, 200*time.Millisecond)) {
		// A process that was held up past the limit still gets a last look.
		if late := time.Since(began) > limit; holds() {
			return true
		} else if late {
			return false
		}
	}
}

// Until waits for a condition, which returns what is still amiss, or "".
func Until(t testing.TB, amiss func() string) {
	t.Helper()
	problem := ""
	Within(Patience, func() bool {
		problem = amiss()
		return problem == "" || t.Failed()
	})
	if problem != "" {
		t.Fatal(problem)
	}
}

// Eventually is Until for a condition that has nothing to show.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Until(t, func() string {
		if holds() {
			return ""
		}
		return "gave up waiting until " + what
	})
}

// Transcript is what has been written or told so far. Any goroutine may use it.
type Transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *Transcript) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(p)
}

// Add takes a notice, as a line.
func (s *Transcript) Add(notice string) { _, _ = s.Write([]byte(notice + "\n")) }

func (s *Transcript) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

// Lines keeps their ends.
func (s *Transcript) Lines() []string { return slices.Collect(strings.Lines(s.String())) }

// Count returns how often a text is in it.
func (s *Transcript) Count(part string) int { return strings.Count(s.String(), part) }

// DeadAddress returns a port on loopback where nothing listens. It is the near end of a connection
// that lasts as long as the test, so that no other program is given it.
func DeadAddress(t testing.TB) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	held := Must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() { Check(t, errors.Join(held.Close(), listener.Close())) })
	return held.LocalAddr().String()
}
