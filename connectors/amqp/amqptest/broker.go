// Package amqptest gives tests the real JMS brokers of .ci/brokers, and a Java client for them.
package amqptest

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// The brokers' names.
const (
	Artemis = "artemis"
	Classic = "classic"
)

var variables = map[string]string{Artemis: "WEIR_AMQP", Classic: "WEIR_AMQP_CLASSIC"}

// Broker is a running broker.
type Broker struct {
	Name string
	// Server is the host and port of AMQP.
	Server string
	// folder is set for a test's own broker.
	folder string
}

// Shared returns the broker that all tests use, and skips the test if there is none.
func Shared(t testing.TB, name string) *Broker {
	t.Helper()
	server := os.Getenv(variables[name])
	if server == "" {
		t.Skip(variables[name] + " is not set")
	}
	return &Broker{Name: name, Server: server}
}

// Each runs a test on both shared brokers, beside each other.
func Each(t *testing.T, test func(t *testing.T, b *Broker)) {
	for _, name := range []string{Artemis, Classic} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Shared(t, name))
		})
	}
}

// Own starts another broker of the same kind, which the test may restart. It ends with the test.
func (b *Broker) Own(t testing.TB) *Broker {
	t.Helper()
	own := &Broker{Name: b.Name, folder: t.TempDir()}
	t.Cleanup(func() { own.control(t, "stop") })
	_, own.Server, _ = strings.Cut(own.control(t, "start"), "=")
	return own
}

// Restart stops a test's own broker in good order, and starts it again.
func (b *Broker) Restart(t testing.TB) { b.control(t, "restart") }

// Crash kills a test's own broker, and starts it again.
func (b *Broker) Crash(t testing.TB) { b.control(t, "crash") }

// File returns the path of ca.pem or password for a test's own broker.
func (b *Broker) File(name string) string { return filepath.Join(b.folder, b.Name, name) }

func (b *Broker) control(t testing.TB, verb string) string {
	t.Helper()
	if b.folder == "" && verb != "classpath" {
		t.Fatal("other tests use the shared broker; call Own first")
	}
	_, file, _, _ := runtime.Caller(0)
	command := exec.Command("bash", filepath.Join(filepath.Dir(file), "../../../.ci/brokers"), verb, b.Name)
	var complaints bytes.Buffer
	command.Env, command.Stderr = append(os.Environ(), "WEIR_BROKERS_DIR="+b.folder), &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf(".ci/brokers %s %s: %v\n%s", verb, b.Name, err, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// Topic returns the address of a topic that nobody has used.
func (b *Broker) Topic() string { return "amqp://" + b.Server + "/topic/t" + rand.Text()[:12] }

// Queue returns the address of a queue that nobody has used.
func (b *Broker) Queue() string { return "amqp://" + b.Server + "/queue/q" + rand.Text()[:12] }
