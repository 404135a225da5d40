package display

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Size returns a terminal's columns and rows, or the classic ones if it does not tell.
func Size(f *os.File) (width, height int) {
	width, height, err := term.GetSize(int(f.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// Line is one line of a footer. Its text has no control character.
type Line struct {
	Text   string
	Colour Colour
}

// Screen is a terminal with a footer: lines below all that is printed, which are redrawn in place.
// The cursor rests at the footer's start, so that however a resized terminal rewraps the footer,
// erasing from there removes it. Any goroutine may use it.
type Screen struct {
	Terminal *os.File
	Style    Style

	mutex  sync.Mutex
	footer []Line
	// drawn is the footer as it was last sent.
	drawn string
}

// NewScreen takes a terminal. On one that cannot move its cursor there is never a footer.
func NewScreen(terminal *os.File) *Screen {
	return &Screen{Terminal: terminal, Style: StyleOf(terminal)}
}

const eraseBelow = "\r\x1b[J"

// Write prints whole lines above the footer.
func (s *Screen) Write(text []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.drawn == "" {
		return s.Terminal.Write(text)
	}
	s.drawn = s.render()
	_, err := s.Terminal.Write(slices.Concat([]byte(eraseBelow), text, []byte(s.drawn)))
	return len(text), err
}

// SetFooter replaces the footer. What does not fit the terminal is cut.
func (s *Screen) SetFooter(lines ...Line) {
	if !Capable(s.Terminal) {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.footer = lines
	text := s.render()
	if text == s.drawn {
		return
	}
	if s.drawn = text; text == "" {
		text = eraseBelow
	}
	// A terminal that has gone is noticed by whoever prints results or reads keys.
	_, _ = s.Terminal.WriteString(text)
}

// EraseLine removes what the terminal itself has put on the cursor's line.
func (s *Screen) EraseLine() { _, _ = s.Write([]byte(eraseBelow)) }

func (s *Screen) render() string {
	width, height := Size(s.Terminal)
	lines := s.footer[max(len(s.footer)-max(height-1, 1), 0):]
	if len(lines) == 0 {
		return ""
	}
	// Wrapping is off, in case the terminal takes a character to be wider than weir does.
	text := []string{"\r\x1b[?7l"}
	for i, line := range lines {
		if i > 0 {
			text = append(text, "\x1b[K\r\n")
		}
		text = append(text, s.Style.Paint(line.Colour, runewidth.Truncate(line.Text, width-1, "…")))
	}
	text = append(text, "\x1b[J\x1b[?7h\r")
	if len(lines) > 1 {
		text = append(text, fmt.Sprintf("\x1b[%dA", len(lines)-1))
	}
	return strings.Join(text, "")
}

// Wrap breaks a sentence into lines that fit the screen.
func (s *Screen) Wrap(sentence string, colour Colour) (lines []Line) {
	width, _ := Size(s.Terminal)
	for word := range strings.FieldsSeq(sentence) {
		if last := len(lines) - 1; last >= 0 && runewidth.StringWidth(lines[last].Text+" "+word) < width {
			lines[last].Text += " " + word
		} else {
			lines = append(lines, Line{word, colour})
		}
	}
	return lines
}
