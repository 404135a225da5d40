package lang

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// Diagnostic says why a script does not compile, and where.
type Diagnostic struct {
	Span    Span
	Message string
	Hint    string
}

// ErrorAt makes a diagnostic that points at a node.
func ErrorAt(at Node, format string, args ...any) *Diagnostic {
	return &Diagnostic{Span: at.Where(), Message: fmt.Sprintf(format, args...)}
}

// WithHint adds what the user might do instead. An empty hint is none.
func (d *Diagnostic) WithHint(hint string) *Diagnostic {
	d.Hint = hint
	return d
}

// A long line is cut to this many columns before and after the place that a diagnostic points at.
const (
	columnsBefore = 80
	columnsAfter  = 60
)

// Error renders the diagnostic: its position and message, the line with a caret under the place,
// and the hint. Secrets are hidden and control characters are spelt out.
func (d *Diagnostic) Error() string {
	text := harmless(Redact(d.Message))
	if d.Span.File != nil {
		text = harmless(d.Span.Position()) + ": " + text + "\n" + d.Span.excerpt()
	}
	if d.Hint != "" {
		text += "\nhint: " + harmless(Redact(d.Hint))
	}
	return text
}

// Position returns file:line:column, counting lines and characters from 1.
func (s Span) Position() string {
	if s.File == nil {
		return ""
	}
	before := s.File.Text[:s.Start]
	column := 1 + utf8.RuneCountInString(before[s.line().start:])
	return fmt.Sprintf("%s:%d:%d", s.File.Name, 1+countLineBreaks(before), column)
}

func countLineBreaks(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}

// line returns the line on which the span starts.
func (s Span) line() byteRange {
	text := s.File.Text
	line := byteRange{strings.LastIndexAny(text[:s.Start], "\r\n") + 1, len(text)}
	if line.start == 0 && strings.HasPrefix(text[:s.Start], string(byteOrderMark)) {
		line.start = utf8.RuneLen(byteOrderMark)
	}
	if n := strings.IndexAny(text[s.Start:], "\r\n"); n >= 0 {
		line.end = s.Start + n
	}
	return line
}

// excerpt shows the span's first line, with a caret under its start.
func (s Span) excerpt() string {
	// An option may start some lines above its value. The search is bounded because scripts can be huge.
	const lookBack = 1 << 16
	line := s.line()
	from := max(0, line.start-lookBack)
	text, caret := s.File.Text[from:line.end], s.Start-from
	var shown strings.Builder
	split, done := -1, line.start-from
	copyTo := func(end int) {
		if split < 0 && caret <= end {
			split = shown.Len() + max(0, caret-done)
		}
		shown.WriteString(text[done:end])
	}
	for _, secret := range findSecrets(text) {
		if secret.end <= done {
			continue
		}
		copyTo(max(done, secret.start))
		if split < 0 && caret < secret.end {
			split = shown.Len()
		}
		shown.WriteString(hidden)
		done = secret.end
	}
	copyTo(len(text))

	before, after := harmless(shown.String()[:split]), harmless(shown.String()[split:])
	if excess := runewidth.StringWidth(before) - columnsBefore; excess > 0 {
		before = runewidth.TruncateLeft(before, excess, "...")
	}
	after = runewidth.Truncate(after, columnsAfter+columnsBefore-runewidth.StringWidth(before), "...")
	return "  " + before + after + "\n  " + strings.Repeat(" ", runewidth.StringWidth(before)) + "^"
}

// SteersTerminal reports whether a terminal would obey a character, and not show it.
func SteersTerminal(r rune) bool {
	const firstBidiControl = 0x61c
	return unicode.IsControl(r) || r >= firstBidiControl && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// harmless makes text safe for one line of a terminal, and its width independent of tab stops.
func harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\t':
			safe.WriteString("    ")
		case SteersTerminal(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
