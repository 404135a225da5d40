package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/weir-cql/weir/connectors/testkit"
)

// process is a weir that runs until it is told otherwise.
type process struct {
	testing.TB
	command           *exec.Cmd
	results, messages Transcript
	done              chan struct{}
	// mayEnd is set once the test has asked for its end, or waits for it.
	mayEnd atomic.Bool
}

func startProcess(t testing.TB, args ...string) *process {
	p := &process{TB: t, command: exec.Command("weir", args...), done: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = &p.results, &p.messages
	if err := p.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		if err := p.command.Wait(); !p.mayEnd.Load() {
			t.Errorf("weir ended unasked: %v", err)
		}
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Logf("process %d said:\n%s", p.command.Process.Pid, p.messages.String())
		}
	})
	return p
}

// signal does nothing once the process has ended.
func (p *process) signal(s os.Signal) { _ = p.command.Process.Signal(s) }

func (p *process) kill() {
	p.mayEnd.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.done
}

// stop asks for a clean end.
func (p *process) stop() {
	p.Helper()
	p.mayEnd.Store(true)
	p.signal(syscall.SIGTERM)
	p.exits(0)
}

func (p *process) exits(status int) {
	p.Helper()
	p.mayEnd.Store(true)
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.Fatal("weir does not end")
	}
	if got := p.command.ProcessState.ExitCode(); got != status {
		p.Fatalf("the exit status is %d, and not %d", got, status)
	}
}

func (p *process) says(text string) {
	p.Helper()
	Eventually(p, "weir has said "+strconv.Quote(text), func() bool { return p.messages.Count(text) > 0 })
}

// prints waits until the results have some text.
func (p *process) prints(text string) {
	p.Helper()
	Eventually(p, "weir has printed "+text, func() bool { return p.results.Count(text) > 0 })
}

// printsOnly waits until the results are some lines, in any order.
func (p *process) printsOnly(lines ...string) {
	p.Helper()
	Until(p, func() string {
		if got := slices.Sorted(slices.Values(p.results.Lines())); !slices.Equal(got, slices.Sorted(slices.Values(lines))) {
			return fmt.Sprintf("%q prints %q, and not %q", p.command.Args, got, lines)
		}
		return ""
	})
}

// putFile returns the file's path.
func putFile(t testing.TB, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func scriptFile(t testing.TB, text string) string { return putFile(t, t.TempDir(), "app.cql", text) }

// weirPrints runs a command that ends by itself with a status, and returns all that it has written.
func weirPrints(t testing.TB, status int, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "weir", args...)
	printed, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status {
		t.Fatalf("weir %q: %v, but the status should be %d\n%s", args, err, status, printed)
	}
	return string(printed)
}
