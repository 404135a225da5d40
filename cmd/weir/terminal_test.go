//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"

	. "github.com/weir-cql/weir/connectors/testkit"
)

// terminal runs a program in a pseudo-terminal, and emulates its screen.
type terminal struct {
	testing.TB
	folder  string
	program *exec.Cmd
	pty     *os.File
	screen  vt10x.Terminal
	// sent is all that the program has written.
	sent Transcript
}

func startTerminal(t testing.TB, folder string, rows int, env []string, program ...string) *terminal {
	const columns = 100
	term := &terminal{TB: t, folder: folder, program: exec.Command(program[0], program[1:]...), screen: vt10x.New(vt10x.WithSize(columns, rows))}
	term.program.Dir = folder
	term.program.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "TERM=xterm"}, env...)
	var err error
	if term.pty, err = pty.StartWithSize(term.program, &pty.Winsize{Cols: columns, Rows: uint16(rows)}); err != nil {
		t.Fatal(err)
	}
	go func() {
		for output := bufio.NewReader(io.TeeReader(term.pty, &term.sent)); term.screen.Parse(output) == nil; {
		}
	}()
	t.Cleanup(func() {
		_ = term.program.Process.Kill()
		_ = term.program.Wait()
		_ = term.pty.Close()
	})
	return term
}

// startREPL waits for the first prompt.
func startREPL(t testing.TB, env ...string) *terminal {
	term := startTerminal(t, t.TempDir(), 40, env, "weir")
	term.expectPrompt()
	return term
}

// text is the screen without trailing space.
func (t *terminal) text() string {
	lines := strings.Split(t.screen.String(), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}

func (t *terminal) press(keys string) {
	t.Helper()
	if _, err := t.pty.WriteString(keys); err != nil {
		t.Fatal(err)
	}
}

func (t *terminal) enter(line string) { t.press(line + "\r") }

// expect waits until the screen matches a pattern, in which ^ and $ are a line's ends. The pattern
// must go on matching, since any frame may be missed.
func (t *terminal) expect(pattern string) []string {
	t.Helper()
	return expectScreen(t, "(?m)"+pattern, t.text)
}

func expectScreen(t testing.TB, pattern string, read func() string) (match []string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	Until(t, func() string {
		screen := read()
		if match = wanted.FindStringSubmatch(screen); match == nil {
			return "the screen does not match " + pattern + ":\n" + screen
		}
		return ""
	})
	return match
}

// expectChange waits until a pattern's first group is no longer what it is now.
func (t *terminal) expectChange(pattern string) {
	t.Helper()
	first := t.expect(pattern)[1]
	Eventually(t, pattern+" is past "+first, func() bool { return t.expect(pattern)[1] != first })
}

// completes types some text and Tab at an empty prompt, and leaves the completed line there.
// The REPL gives up on a slow look-up, so the line may have to be typed again.
func (t *terminal) completes(typed, completed string) {
	t.Helper()
	Until(t, func() string {
		t.clear()
		t.press(typed + "\t")
		if Within(5*time.Second, func() bool { return t.text() == "weir> "+completed }) {
			return ""
		}
		defer t.press(ctrlC)
		return "Tab does not give " + completed + ":\n" + t.text()
	})
}

func (t *terminal) expectPrompt() {
	t.Helper()
	t.expect(`^weir>\z`)
}

// do clears the screen, enters a line, and waits for a pattern and the next prompt.
func (t *terminal) do(line, pattern string) {
	t.Helper()
	t.clear()
	t.enter(line)
	t.expect(`(?s:.)\n` + `weir>\z`)
	t.expect(pattern)
}

func (t *terminal) clear() {
	t.Helper()
	t.expectPrompt()
	t.press("\x0c")
	t.expect(`\Aweir>\z`)
}

func (t *terminal) refuse(pattern string) {
	t.Helper()
	if screen := t.text(); regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
		t.Fatalf("the screen matches %s:\n%s", pattern, screen)
	}
}

func (t *terminal) expectExit() {
	t.Helper()
	defer time.AfterFunc(Patience, func() { _ = t.program.Process.Kill() }).Stop()
	if err := t.program.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, t.text())
	}
}

func (t *terminal) writeFile(name, text string) {
	t.Helper()
	putFile(t, t.folder, name, text)
}

func (t *terminal) readFile(name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(t.folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
