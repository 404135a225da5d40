package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

const (
	// Frame is how often a footer is redrawn.
	Frame = 100 * time.Millisecond
	// Silence is how long a query gives nothing before it says why.
	Silence = 3 * time.Second
	// rateSpan is how far back a rate looks.
	rateSpan = 2 * time.Second
)

// Meter follows a job, to tell its rate, its time left and whether it has fallen silent.
type Meter struct {
	job *weir.Job
	// samples are those of the last rateSpan, oldest first.
	samples []sample
	// phase is the first sample from which progress has only grown.
	phase sample
	// spoke is when the job last gave a row.
	spoke time.Time
}

type sample struct {
	weir.Progress
	at time.Time
}

// NewMeter starts to follow a job.
func NewMeter(job *weir.Job) *Meter {
	first := sample{weir.ProgressOf(job), time.Now()}
	return &Meter{job: job, samples: []sample{first}, phase: first, spoke: first.at}
}

// Look takes a sample.
func (m *Meter) Look() {
	now, last := sample{weir.ProgressOf(m.job), time.Now()}, m.latest()
	if now.RowsOut != last.RowsOut {
		m.spoke = now.at
	}
	if now.Sorting != last.Sorting || now.Measured != last.Measured {
		m.phase = now
	}
	for m.samples = append(m.samples, now); len(m.samples) > 2 && now.at.Sub(m.samples[1].at) >= rateSpan; {
		m.samples = m.samples[1:]
	}
}

func (m *Meter) latest() sample { return m.samples[len(m.samples)-1] }

// Silent reports whether no row has come for a few seconds.
func (m *Meter) Silent() bool { return m.latest().at.Sub(m.spoke) >= Silence }

// Footer gives the status line, below the reason for any silence.
func (m *Meter) Footer(screen *Screen, explain bool) (lines []Line) {
	for query := 0; explain && query < len(m.job.Plan().Outputs); query++ {
		lines = append(lines, screen.Wrap(SilenceOf(m.job, query), Yellow)...)
	}
	width, _ := Size(screen.Terminal)
	status := len(lines)
	for _, part := range m.status() {
		if last := len(lines) - 1; last >= status && runewidth.StringWidth(lines[last].Text+" · "+part) < width {
			lines[last].Text += " · " + part
		} else {
			lines = append(lines, Line{part, Cyan})
		}
	}
	return lines
}

// SilenceOf says what holds one of a job's queries back.
func SilenceOf(job *weir.Job, query int) string {
	sentence := weir.Why(job, query).Sentence
	if outputs := job.Plan().Outputs; len(outputs) > 1 {
		sentence = outputs[query].Name + ": " + sentence
	}
	return Harmless(sentence)
}

func (m *Meter) status() []string {
	now, first := m.latest(), m.samples[0]
	rate := float64(now.RowsIn-first.RowsIn) / max(now.at.Sub(first.at).Seconds(), Frame.Seconds())
	parts := []string{Short(float64(now.RowsIn)) + " in", Short(float64(now.RowsOut)) + " out", Short(rate) + "/s", Short(float64(now.BadRows)) + " bad"}
	if now.EventTime != column.Dawn {
		at := time.Unix(0, now.EventTime).UTC()
		parts = append(parts, "time "+at.Format(time.RFC3339))
		if stopped(m.job.Sources()) {
			parts = append(parts, "stopped (replay)")
		} else if now.Current {
			parts = append(parts, "lag "+Span(max(now.at.Sub(at), 0)))
		}
	}
	if !now.Measured {
		return parts
	}
	progress := fmt.Sprintf("%d%%", int(now.Done*100))
	if now.Sorting {
		progress = "sorting " + progress
	}
	if gained := now.Done - m.phase.Done; gained > 0.001 {
		progress += ", " + Span(time.Duration(float64(now.at.Sub(m.phase.at))*(1-now.Done)/gained)) + " left"
	}
	return append(parts, progress)
}

func stopped(sources []engine.SourceStatus) bool {
	for _, s := range sources {
		if s.Stopped {
			return true
		}
	}
	return false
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

// Looking says what a statement that takes long to compile is doing.
func Looking(session *weir.Session, began time.Time) string {
	address, part := session.Inferring()
	if address == "" {
		return "Looking at the source… " + Span(time.Since(began))
	}
	return fmt.Sprintf("Inferring the columns of %s… %d%%", Harmless(address), int(part*100))
}
