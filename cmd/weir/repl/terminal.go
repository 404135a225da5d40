package repl

import (
	"bytes"
	"io"
	"os"
	"sync"

	"github.com/chzyer/readline"

	"github.com/weir-cql/weir/cmd/weir/display"
)

// terminal is where the REPL shows things. It stays in raw mode, so that Ctrl-C is always a key.
type terminal struct {
	*display.Screen
	input *os.File
	// results is the terminal itself, unless standard output has been redirected.
	results io.Writer

	mutex  sync.Mutex
	cooked *readline.State
	// out takes what is printed: the screen, the line editor, or else held.
	out  io.Writer
	held bytes.Buffer
	// prints counts the writes, so that the line editor can tell whether its lines are still the last.
	prints int
}

func newTerminal() *terminal {
	t := &terminal{Screen: display.NewScreen(os.Stdout), input: os.Stdin}
	if t.results = t; !display.IsTerminal(os.Stdout) {
		t.Screen, t.results = display.NewScreen(os.Stderr), os.Stdout
	}
	t.out = t.Screen
	return t
}

// inPlace reports whether results can be redrawn.
func (t *terminal) inPlace() bool { return display.Capable(os.Stdout) }

func (t *terminal) size() (width, height int) { return display.Size(t.Terminal) }

// control sends a sequence that only a capable terminal knows.
func (t *terminal) control(sequence string) {
	if display.Capable(t.Terminal) {
		// A terminal that has gone is noticed when its keys end.
		_, _ = t.Terminal.WriteString(sequence)
	}
}

const (
	markPastes   = "\x1b[?2004h"
	unmarkPastes = "\x1b[?2004l"
	hideCursor   = "\x1b[?25l"
	showCursor   = "\x1b[?25h"
)

func (t *terminal) enterRaw() (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.cooked == nil {
		t.cooked, err = readline.MakeRaw(int(t.input.Fd()))
		t.control(markPastes)
	}
	return err
}

func (t *terminal) leaveRaw() (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.cooked != nil {
		t.control(unmarkPastes + showCursor)
		err, t.cooked = readline.Restore(int(t.input.Fd()), t.cooked), nil
	}
	return err
}

// hold keeps back what is printed, until release.
func (t *terminal) hold() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.out = &t.held
}

// release prints through a writer from now on, and first what has been held.
func (t *terminal) release(through io.Writer) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.out = through
	// A terminal that has gone is noticed when its keys end.
	_, _ = t.held.WriteTo(through)
}

// Write prints whole lines above the prompt or the footer. Any goroutine may call it.
func (t *terminal) Write(text []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.prints++
	return t.out.Write(text)
}

func (t *terminal) printCount() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.prints
}

// say prints text that is already harmless.
func (t *terminal) say(colour display.Colour, text string) {
	// A terminal that has gone is noticed when its keys end.
	_, _ = io.WriteString(t, t.Style.Paint(colour, text)+"\n")
}

func (t *terminal) note(message string) { t.say(display.Dim, display.Message(message)) }

func (t *terminal) warn(message string) { t.say(display.Yellow, display.Message(message)) }

func (t *terminal) fail(err error) { t.say(display.Red, display.ErrorText(err, "error: ")) }
