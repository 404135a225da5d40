package lang

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2s": 2 * time.Second, "500ms": 500 * time.Millisecond, " 2 SECONDS ": 2 * time.Second, "1h30m": 90 * time.Minute,
		"1.5": 1500 * time.Millisecond, "0.1 day": 144 * time.Minute, "3µs": 3 * time.Microsecond, "0": 0,
		"01:02:03": time.Hour + 2*time.Minute + 3*time.Second, "9223372036854775807 ns": 1<<63 - 1, "010s": 10 * time.Second,
	} {
		if got, err := ParseDuration(text); err != nil || got != int64(want) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "s", "-1s", "1s 2", "5 parsecs", "1 month", "0.5ns", "9223372036854775808 ns", "1e99999999s", "1::2"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q reads as %d", text, got)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0 SECONDS", 1: "1 NANOSECOND", 5 * time.Second: "5 SECONDS", 1500 * time.Millisecond: "1500 MILLISECONDS",
		90 * time.Minute: "90 MINUTES", -day: "-1 DAY",
	} {
		if got := FormatDuration(int64(d)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
