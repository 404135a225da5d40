package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir-cql/weir"
)

const (
	// Frame is how often a footer is redrawn.
	Frame = 100 * time.Millisecond
	// Silence is how long a query gives nothing before it says why.
	Silence = 3 * time.Second
)

// SilenceOf says what holds one of a job's queries back.
func SilenceOf(job *weir.Job, query int) string {
	sentence := weir.Why(job, query).Sentence
	if outputs := job.Plan().Outputs; len(outputs) > 1 {
		sentence = outputs[query].Name + ": " + sentence
	}
	return Harmless(sentence)
}

// Short gives a count in a few characters, as in 950, 12.3k and 4.5M.
func Short(n float64) string {
	switch {
	case n < 1e4:
		return fmt.Sprintf("%.0f", n)
	case n < 1e6:
		return fmt.Sprintf("%.1fk", n/1e3)
	case n < 1e9:
		return fmt.Sprintf("%.1fM", n/1e6)
	}
	return fmt.Sprintf("%.1fG", n/1e9)
}

// Span gives a length of time in a few characters.
func Span(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 48*time.Hour:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return fmt.Sprintf("%.0fd", d.Hours()/24)
}

// Inferring says how far the search for an address's columns has come.
func Inferring(address string, part float64) string {
	return fmt.Sprintf("Inferring the columns of %s… %d%%", Harmless(address), int(part*100))
}
