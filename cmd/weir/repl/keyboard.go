package repl

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Keys that are not text.
const (
	keyInterrupt = "\x03"
	keyEnter     = "\r"
	keySuspend   = "\x1a"
	keyDelete    = "\x1b[3~"
	pasteStart   = "\x1b[200~"
	pasteEnd     = "\x1b[201~"
)

// longBurst is a length of text that nobody types between two reads, and that is slow to echo key by key.
const longBurst = 40

// key is one key, or some text that came at once.
type key struct {
	text string
	// literal text is inserted as it is, tabs too.
	literal bool
	// pasted keys came between the terminal's paste marks, and a key that was alone came in a read of its own.
	pasted, alone bool
}

// keyboard owns the terminal's input, for the editor and the live view in turn. It reads only when
// asked to, so that no read is left waiting to take a key from an external editor.
type keyboard struct {
	input *bufio.Reader
	// interrupts are signals, which count as Ctrl-C.
	interrupts <-chan os.Signal
	// queue has the keys that nobody has taken yet.
	queue   []key
	reading bool
	// reads is closed at the end of the input.
	reads chan []key
	ended bool
	// afterReturn says that a line feed now would only finish a CRLF.
	afterReturn bool
}

func newKeyboard(input io.Reader, interrupts <-chan os.Signal) *keyboard {
	return &keyboard{input: bufio.NewReaderSize(input, 64<<10), interrupts: interrupts, reads: make(chan []key, 1)}
}

// await returns where the next keys will come. Whoever receives them calls received.
func (k *keyboard) await() <-chan []key {
	if !k.reading {
		k.reading = true
		go func() {
			if keys, err := k.read(); err != nil {
				close(k.reads)
			} else {
				k.reads <- keys
			}
		}()
	}
	return k.reads
}

func (k *keyboard) received() { k.reading = false }

// next waits for a key. It returns false when there will be no more.
func (k *keyboard) next(ctx context.Context) (key, bool) {
	for len(k.queue) == 0 {
		select {
		case keys, open := <-k.await():
			if k.ended = !open; k.ended {
				return key{}, false
			}
			k.received()
			k.queue = keys
		case <-k.interrupts:
			return key{text: keyInterrupt}, true
		case <-ctx.Done():
			return key{}, false
		}
	}
	first := k.queue[0]
	k.queue = k.queue[1:]
	return first, true
}

// pasting reports whether more of a paste is waiting.
func (k *keyboard) pasting() bool { return len(k.queue) > 0 && k.queue[0].pasted }

// read waits for input, and returns all that has come, with the whole of any paste.
func (k *keyboard) read() (keys []key, err error) {
	pasted := false
	var run strings.Builder
	endRun := func() {
		text := run.String()
		if run.Reset(); text != "" && (pasted || len(text) >= longBurst || strings.Contains(text, "\t")) {
			keys = append(keys, key{text: text, literal: true, pasted: pasted})
			return
		}
		for _, r := range text {
			keys = append(keys, key{text: string(r)})
		}
	}
	for more := true; more; more = pasted || k.input.Buffered() > 0 {
		text, err := k.readOne()
		if err != nil {
			return nil, err
		}
		skip := text == "" || text == "\n" && k.afterReturn
		k.afterReturn = text == keyEnter
		switch r, _ := utf8.DecodeRuneInString(text); {
		case skip:
		// A tab with more right behind it was pasted, whether or not the terminal says so.
		case !unicode.IsControl(r) || r == '\t' && (pasted || k.input.Buffered() > 0 && !k.tabFollows()):
			run.WriteString(text)
		case text == pasteStart || text == pasteEnd:
			endRun()
			pasted = text == pasteStart
		case r == '\r' || r == '\n':
			endRun()
			keys = append(keys, key{text: keyEnter, pasted: pasted})
		case !pasted:
			endRun()
			keys = append(keys, key{text: text})
		}
	}
	if endRun(); len(keys) == 1 {
		keys[0].alone = !keys[0].pasted
	}
	return keys, nil
}

// tabFollows reports whether all that is waiting is tabs, as when the key is pressed twice.
func (k *keyboard) tabFollows() bool {
	waiting, _ := k.input.Peek(k.input.Buffered())
	return len(waiting) < 3 && strings.Trim(string(waiting), "\t") == ""
}

// readOne returns a character or an escape sequence. The Escape key alone gives nothing.
func (k *keyboard) readOne() (string, error) {
	const escape = '\x1b'
	r, _, err := k.input.ReadRune()
	if err != nil || r != escape {
		return string(r), err
	} else if k.input.Buffered() == 0 {
		return "", nil
	}
	sequence := []rune{r}
	for {
		if r, _, err = k.input.ReadRune(); err != nil {
			return "", err
		}
		sequence = append(sequence, r)
		if opened := len(sequence) == 2 && (r == '[' || r == 'O'); !opened && (len(sequence) == 2 || r < ' ' || r > '?') {
			return string(sequence), nil
		}
	}
}

// typeAhead keeps received keys for the prompt, and reports whether Ctrl-C was among them. As in a
// shell, that throws away all that was typed before it.
func (k *keyboard) typeAhead(keys []key) (interrupted bool) {
	k.received()
	for _, typed := range keys {
		if typed.text == keyInterrupt && !interrupted {
			k.queue, interrupted = nil, true
		} else {
			k.queue = append(k.queue, typed)
		}
	}
	return interrupted
}
