//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
)

// patience is far beyond what any step takes, even on a busy machine.
const patience = 30 * time.Second

// terminal runs a program in a pseudo-terminal, and emulates its screen.
type terminal struct {
	testing.TB
	folder  string
	program *exec.Cmd
	pty     *os.File
	screen  vt10x.Terminal

	mutex sync.Mutex
	// sent is all that the program has written.
	sent bytes.Buffer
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
		for output := bufio.NewReader(io.TeeReader(term.pty, term)); term.screen.Parse(output) == nil; {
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

func (t *terminal) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.sent.Write(p)
}

func (t *terminal) output() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.sent.String()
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

// expect waits until the screen matches a pattern, in which ^ and $ are a line's ends.
func (t *terminal) expect(pattern string) []string {
	t.Helper()
	wanted := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		screen := t.text()
		if match := wanted.FindStringSubmatch(screen); match != nil {
			return match
		} else if time.Now().After(deadline) {
			t.Fatalf("the screen does not match %s:\n%s", pattern, screen)
		}
	}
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
	defer time.AfterFunc(patience, func() { _ = t.program.Process.Kill() }).Stop()
	if err := t.program.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, t.text())
	}
}

func (t *terminal) writeFile(name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(t.folder, name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func (t *terminal) readFile(name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(t.folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
