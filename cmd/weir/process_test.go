package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// longWait is how long a test waits for what must happen, on a machine that may be busy.
const longWait = 90 * time.Second

// until waits for a condition, which returns what is still amiss, or "".
func until(t testing.TB, amiss func() string) {
	t.Helper()
	for deadline := time.Now().Add(longWait); ; time.Sleep(50 * time.Millisecond) {
		if problem := amiss(); problem == "" {
			return
		} else if time.Now().After(deadline) || t.Failed() {
			t.Fatal(problem)
		}
	}
}

// transcript is what a process has written so far.
type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

func (s *transcript) lines() []string { return slices.Collect(strings.Lines(s.String())) }

// process is a weir that runs until it is told otherwise.
type process struct {
	testing.TB
	command           *exec.Cmd
	results, messages transcript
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
	case <-time.After(longWait):
		p.Fatal("weir does not end")
	}
	if got := p.command.ProcessState.ExitCode(); got != status {
		p.Fatalf("the exit status is %d, and not %d", got, status)
	}
}

func (p *process) says(text string) {
	p.Helper()
	until(p, func() string {
		if !strings.Contains(p.messages.String(), text) {
			return "weir has not said " + strconv.Quote(text)
		}
		return ""
	})
}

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

// kafkaLink is one instance's network path to a broker. While it is cut, nothing passes and no connection closes.
type kafkaLink struct {
	address string
	cut     atomic.Bool
}

// newKafkaLink gives its own address wherever the broker gives its.
func newKafkaLink(t testing.TB, broker string) *kafkaLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	link := &kafkaLink{address: listener.Addr().String()}
	t.Cleanup(func() {
		link.cut.Store(false)
		_ = listener.Close()
	})
	onWire := func(address string) []byte {
		host, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		return binary.BigEndian.AppendUint32([]byte(host), uint32(number))
	}
	carry := func(from, to net.Conn) {
		defer func() { _, _ = from.Close(), to.Close() }()
		for size := make([]byte, 4); ; {
			if _, err := io.ReadFull(from, size); err != nil {
				return
			}
			frame := make([]byte, binary.BigEndian.Uint32(size))
			_, err := io.ReadFull(from, frame)
			for link.cut.Load() {
				time.Sleep(20 * time.Millisecond)
			}
			if err == nil {
				_, err = to.Write(slices.Concat(size, bytes.ReplaceAll(frame, onWire(broker), onWire(link.address))))
			}
			if err != nil {
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", broker)
			if err != nil {
				_ = near.Close()
				continue
			}
			go carry(near, far)
			go carry(far, near)
		}
	}()
	return link
}
