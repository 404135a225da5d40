package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/chzyer/readline"
	"github.com/mattn/go-runewidth"

	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

const (
	firstPrompt = "weir> "
	laterPrompt = " ...> "
)

// Readline gets these noncharacters for what the editor does itself.
const (
	insertRune = '\ufdd0'
	deleteRune = '\ufdd1'
)

// readlineKeys translates the sequences that readline does not know, or takes for the end of input.
var readlineKeys = map[string]string{
	keyDelete: string(deleteRune), "\x00": "", string(insertRune): "", string(deleteRune): "",
	"\x1b[1~": "\x01", "\x1b[7~": "\x01", "\x1b[4~": "\x05", "\x1b[8~": "\x05",
	"\x1b[1;5D": "\x1bb", "\x1b[1;3D": "\x1bb", "\x1b[1;5C": "\x1bf", "\x1b[1;3C": "\x1bf",
	"\x1b\r": "\r", "\x1b\x03": keyInterrupt,
}

// editor reads lines, and keeps those of an unfinished statement. Readline calls it on goroutines
// of its own, but only while readLine waits.
type editor struct {
	terminal *terminal
	readline *readline.Instance
	// complete returns a line's text before the cursor completed, and the choices if there are several.
	complete func(earlier, before, after string) (completed string, choices []string)

	// pending has the lines that have not been run, and printsSeen the terminal's count when the first began.
	pending    []pendingLine
	printsSeen int
	// opening is what the line starts inside: a quote, the start of a comment, or nothing.
	opening atomic.Pointer[string]
	empty   atomic.Bool

	inserts chan string
	// action replaces the effect of the key that readline is handling.
	action     func(line []rune, cursor int) ([]rune, int)
	suspending atomic.Bool
}

// pendingLine is a line, with the state of the text at its end.
type pendingLine struct {
	text, opening string
	// begun says that a statement has no semicolon yet.
	begun bool
}

func (l pendingLine) unfinished() bool { return l.begun || l.opening != "" }

func newEditor(ctx context.Context, t *terminal, keys *keyboard) (e *editor, err error) {
	e = &editor{terminal: t, inserts: make(chan string, 4)}
	e.opening.Store(new(string))
	e.readline, err = readline.NewEx(&readline.Config{
		Stdin: io.NopCloser(&editorInput{ctx: ctx, keys: keys, editor: e}), Stdout: t.Terminal, Stderr: t.Terminal,
		HistoryLimit: historyLength + 1, DisableAutoSaveHistory: true, HistorySearchFold: true, EOFPrompt: "\n",
		Painter: e, Listener: e, FuncFilterInputRune: e.filter, ForceUseInteractive: true,
		FuncGetWidth: func() int { width, _ := t.size(); return width },
		FuncMakeRaw:  t.enterRaw,
		FuncExitRaw: func() error {
			if e.suspending.Swap(false) {
				return t.leaveRaw()
			}
			return nil
		},
	})
	return e, err
}

// editorInput gives readline one key at a time, so that it never holds one that is meant for the live view.
type editorInput struct {
	ctx    context.Context
	keys   *keyboard
	editor *editor
}

func (in *editorInput) Read(p []byte) (int, error) {
	// Readline prints above its prompt only while it waits for a key. At other times text would land in the line.
	in.editor.terminal.release(in.editor.readline.Stdout())
	defer in.editor.terminal.hold()
	for {
		k, ok := in.keys.next(in.ctx)
		if !ok {
			return 0, io.EOF
		}
		if k.literal {
			in.editor.inserts <- k.text
			k.text = string(insertRune)
		} else if translated, ok := readlineKeys[k.text]; ok {
			k.text = translated
		}
		if k.text != "" {
			return copy(p, k.text), nil
		}
	}
}

var errInterrupted = errors.New("interrupted")

// readLine returns errInterrupted for Ctrl-C, and io.EOF for Ctrl-D.
func (e *editor) readLine() (string, error) {
	if len(e.pending) == 0 {
		e.printsSeen = e.terminal.printCount()
	}
	e.prepare()
	return e.read()
}

func (e *editor) read() (string, error) {
	e.terminal.hold()
	defer e.terminal.release(e.terminal.Screen)
	line, err := e.readline.Readline()
	if errors.Is(err, readline.ErrInterrupt) {
		err = errInterrupted
	}
	return line, err
}

func (e *editor) prepare() {
	last, prompt := e.last(), firstPrompt
	if last.unfinished() {
		prompt = laterPrompt
	}
	e.opening.Store(&last.opening)
	e.readline.SetPrompt(e.terminal.Style.Paint(display.Bold, prompt))
}

func (e *editor) last() (last pendingLine) {
	if len(e.pending) > 0 {
		last = e.pending[len(e.pending)-1]
	}
	return last
}

// add keeps a line until its statement is finished.
func (e *editor) add(line string) {
	last := e.last()
	next, text := pendingLine{text: line, begun: last.begun}, last.opening+line
	for _, t := range lang.Tokens(text) {
		if t.Kind != lang.CommentToken {
			next.begun = text[t.Start:t.End] != ";"
		}
		if t.Unclosed {
			if next.opening = text[t.Start : t.Start+1]; t.Kind == lang.CommentToken {
				next.opening = "/*"
			}
		}
	}
	e.pending = append(e.pending, next)
}

func (e *editor) text() string {
	var text strings.Builder
	for _, line := range e.pending {
		text.WriteString(line.text + "\n")
	}
	return text.String()
}

// take empties the pending lines.
func (e *editor) take() string {
	text := e.text()
	e.pending = nil
	return text
}

// filter turns the keys that the editor handles itself into one that readline ignores.
func (e *editor) filter(r rune) (rune, bool) {
	switch {
	case r == insertRune:
		text := []rune(<-e.inserts)
		e.action = func(line []rune, cursor int) ([]rune, int) {
			return slices.Insert(line, cursor, text...), cursor + len(text)
		}
	case r == deleteRune:
		e.action = func(line []rune, cursor int) ([]rune, int) {
			return slices.Delete(line, cursor, min(cursor+1, len(line))), cursor
		}
	case r == readline.CharTab:
		e.action = e.completeWord
	case (r == readline.CharBackspace || r == readline.CharCtrlH) && e.empty.Load() && len(e.pending) > 0:
		e.action = e.reopenLine
	default:
		e.suspending.Store(r == readline.CharCtrlZ)
		return r, true
	}
	return readline.CharBell, true
}

// OnChange implements readline.Listener.
func (e *editor) OnChange(line []rune, cursor int, r rune) ([]rune, int, bool) {
	if r != readline.CharBell || e.action == nil {
		return nil, 0, false
	}
	line, cursor = e.action(line, cursor)
	e.action = nil
	return line, cursor, true
}

// reopenLine goes back to the end of the line before.
func (e *editor) reopenLine([]rune, int) ([]rune, int) {
	line := []rune(e.last().text)
	e.pending = e.pending[:len(e.pending)-1]
	if width, _ := e.terminal.size(); e.printsSeen == e.terminal.printCount() && display.Capable(e.terminal.Terminal) {
		rows := (len(firstPrompt)+readline.Runes{}.WidthAll(line))/width + 1
		_, _ = fmt.Fprintf(e.readline.Stdout(), "\x1b[%dA\x1b[J", rows)
	}
	e.prepare()
	return line, len(line)
}

func (e *editor) completeWord(line []rune, cursor int) ([]rune, int) {
	before, after := string(line[:cursor]), string(line[cursor:])
	completed, choices := before+"  ", []string(nil)
	if strings.TrimSpace(before) != "" {
		completed, choices = e.complete(e.text(), before, after)
	}
	if completed == before && len(choices) > 0 {
		e.terminal.say("", e.inColumns(choices))
	}
	return []rune(completed + after), len([]rune(completed))
}

// mostChoices fills a good part of a screen.
const mostChoices = 60

func (e *editor) inColumns(choices []string) string {
	if more := len(choices) - mostChoices; more > 0 {
		choices = append(choices[:mostChoices], fmt.Sprintf("(%d more)", more))
	}
	widest := 0
	for _, choice := range choices {
		widest = max(widest, runewidth.StringWidth(choice)+2)
	}
	width, _ := e.terminal.size()
	var lines []string
	for row := range slices.Chunk(choices, max(width/widest, 1)) {
		line := ""
		for _, choice := range row {
			line += runewidth.FillRight(choice, widest)
		}
		lines = append(lines, display.Harmless(strings.TrimRight(line, " ")))
	}
	return strings.Join(lines, "\n")
}

var tokenColours = map[lang.TokenKind]display.Colour{
	lang.KeywordToken: display.Cyan, lang.StringToken: display.Green, lang.NumberToken: display.Yellow,
	lang.ParameterToken: display.Magenta, lang.CommentToken: display.Dim,
}

// Paint implements readline.Painter.
func (e *editor) Paint(line []rune, _ int) []rune {
	if e.empty.Store(len(line) == 0); !e.terminal.Style {
		return line
	}
	opening := *e.opening.Load()
	// Readline ends a finished line with a line break, which must stay outside any colour.
	text, finished := strings.CutSuffix(string(line), "\n")
	if text = paint(e.terminal.Style, opening+text, len(opening)); finished {
		text += "\n"
	}
	return []rune(text)
}

// paint colours a text's tokens, and leaves out its first bytes.
func paint(style display.Style, text string, done int) string {
	var painted strings.Builder
	for _, t := range lang.Tokens(text) {
		if start := max(t.Start, done); start == 0 || text[start-1] != '\\' {
			painted.WriteString(text[done:start] + style.Paint(tokenColours[t.Kind], text[start:t.End]))
			done = t.End
		}
	}
	return painted.String() + text[done:]
}

// recall gives readline the history. It starts afresh, because readline would otherwise save a
// recalled line in place of the statement that it became part of.
func (e *editor) recall(entries []string) {
	e.readline.ResetHistory()
	for _, entry := range entries {
		// Readline has no file here, so this cannot fail.
		_ = e.readline.SaveHistory(entry)
	}
}

// ask reads one line under a prompt of its own.
func (e *editor) ask(question string) (string, error) {
	e.readline.SetPrompt(question)
	return e.read()
}
