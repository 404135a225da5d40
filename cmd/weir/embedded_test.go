package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/weir-cql/weir/connectors/testkit"
)

// stateFolder runs scripts one after another on one state.
type stateFolder struct {
	testing.TB
	path string
}

func newStateFolder(t testing.TB) stateFolder { return stateFolder{t, t.TempDir()} }

func (f stateFolder) write(name, text string) string { return putFile(f, f.path, name, text) }

func (f stateFolder) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Minute)
	f.Cleanup(cancel)
	return exec.CommandContext(ctx, "weir", "run", "--state", filepath.Join(f.path, "state"), f.write("script.cql", script))
}

// run fails the test unless the script succeeds and prints each wanted text.
func (f stateFolder) run(script string, wanted ...string) {
	f.Helper()
	printed, err := f.command(script).CombinedOutput()
	if err != nil || slices.ContainsFunc(wanted, func(text string) bool { return !bytes.Contains(printed, []byte(text)) }) {
		f.Fatalf("%s\ngave %v, and should print %q:\n%s", script, err, wanted, printed)
	}
}

// numbers writes the file in.jsonl, and returns its lines.
func (f stateFolder) numbers(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":%d,"site":"%c","amount":%d.5}`+"\n", i, "ab"[i%2], i%500)
	}
	f.write("in.jsonl", strings.Join(lines, ""))
	return lines
}

const numberColumns = "(id BIGINT, site VARCHAR, amount DOUBLE)"

func TestAWebhooksFaultsOutliveAKill(t *testing.T) {
	var mutex sync.Mutex
	broken, attempts, accepted := true, map[string][]time.Time{}, []string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		mutex.Lock()
		defer mutex.Unlock()
		body := string(data)
		if attempts[body] = append(attempts[body], time.Now()); broken && !strings.Contains(body, "cy") {
			http.Error(w, "the ledger is down", http.StatusBadGateway)
		} else {
			accepted = append(accepted, body)
		}
	}))
	defer server.Close()
	f := newStateFolder(t)
	f.write("orders.jsonl", `{"id":1,"who":"al"}`+"\n"+`{"id":2,"who":"bo"}`+"\n"+`{"id":3,"who":"al"}`+"\n"+`{"id":4,"who":"cy"}`+"\n")
	live := f.command(`CREATE STREAM orders (id BIGINT, who VARCHAR) FROM 'orders.jsonl' WITH (follow = true);
		INSERT INTO '` + server.URL + `/hook' WITH (retries = 2, retry_wait = '100ms', key = 'who') SELECT * FROM orders;`)
	if err := live.Start(); err != nil {
		t.Fatal(err)
	}
	// Deliveries are in order, so both faults are stored before the last row is sent.
	Eventually(t, "the last row has come", func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		return len(accepted) > 0
	})
	if err := live.Process.Kill(); err != nil || live.Wait() == nil {
		t.Fatalf("weir was not killed: %v", err)
	}
	mutex.Lock()
	if at := attempts[`{"id":1,"who":"al"}`]; len(at) != 3 || at[1].Sub(at[0]) < 100*time.Millisecond || at[2].Sub(at[1]) < 100*time.Millisecond {
		t.Errorf("attempts at %v", at)
	}
	broken = false
	mutex.Unlock()

	f.run("SHOW FAULTS;", "recovery required", "502 Bad Gateway: the ledger is down")
	f.run("RETRY FAULT 1;", "delivered")
	f.run("ABORT FAULT 2;", "aborted")
	if printed, err := f.command("SHOW FAULTS;").CombinedOutput(); err != nil || bytes.Contains(printed, []byte("recovery required")) {
		t.Errorf("%v: %s", err, printed)
	}
	mutex.Lock()
	defer mutex.Unlock()
	// The kill may have come before the delivery of row 4 was recorded.
	others := slices.DeleteFunc(accepted, func(body string) bool { return strings.Contains(body, "cy") })
	if !slices.Equal(others, []string{`{"id":1,"who":"al"}`, `{"id":3,"who":"al"}`}) {
		t.Errorf("the webhook took %q", others)
	}
}

const (
	publishNumbers = "CREATE STREAM numbers " + numberColumns + " FROM 'in.jsonl';\n" +
		"INSERT INTO 'topic://t' WITH (properties = 'site') SELECT * FROM numbers; INSERT INTO 'queue://q' SELECT * FROM numbers;\n"
	evenNumbers = "CREATE STREAM t " + numberColumns + ` FROM 'topic://t' WITH (durable = 'd', selector = "site = 'a'", stop = 'latest');`
	readNumbers = evenNumbers + "CREATE STREAM q " + numberColumns + " FROM 'queue://q' WITH (stop = 'latest');\n" +
		"INSERT INTO 'topic.jsonl' SELECT * FROM t; INSERT INTO 'queue.jsonl' SELECT * FROM q;\n"
)

func TestKillsThroughTheEmbeddedBrokerBetweenScripts(t *testing.T) {
	killThroughBroker(t, publishNumbers, readNumbers)
}

func TestKillsThroughTheEmbeddedBrokerInOneJob(t *testing.T) {
	f := newStateFolder(t)
	f.numbers(10)
	if ended, _ := runUntil(t, Patience, "--state", filepath.Join(f.path, "state"), f.write("app.cql", publishNumbers+readNumbers)); !ended {
		t.Fatal("a job that reads what it publishes does not end")
	}
	killThroughBroker(t, publishNumbers+readNumbers)
}

// killThroughBroker runs scripts one after another, once the durable subscription exists.
func killThroughBroker(t *testing.T, scripts ...string) {
	random, whole := rand.New(rand.NewPCG(*killSeed, 2)), 300*time.Millisecond
	for round, count := 0, 0; count < *kills; round++ {
		f := newStateFolder(t)
		lines := f.numbers(200_000)
		f.run(evenNumbers + "SELECT id FROM t;")
		for _, script := range scripts {
			count += killRepeatedly(t, f.write("app.cql", script), &whole, random)
		}
		even := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, `"b"`) })
		for name, want := range map[string][]string{"topic.jsonl": even, "queue.jsonl": lines} {
			if got, _ := os.ReadFile(filepath.Join(f.path, name)); string(got) != strings.Join(want, "") {
				t.Fatalf("round %d: %s has %d lines, and should have %d others", round, name, bytes.Count(got, []byte("\n")), len(want))
			}
		}
		if left, _ := filepath.Glob(filepath.Join(f.path, "state", "broker", "blocks-*")); left != nil {
			t.Errorf("round %d: %v are left", round, left)
		}
	}
}

// BenchmarkEmbeddedBroker times a script that publishes a file and then one that reads it, from launch to exit.
func BenchmarkEmbeddedBroker(b *testing.B) {
	const messages = 5_000_000
	f := newStateFolder(b)
	f.numbers(messages)
	for b.Loop() {
		if err := os.RemoveAll(filepath.Join(f.path, "state")); err != nil {
			b.Fatal(err)
		}
		subscribe := "CREATE STREAM t " + numberColumns + " FROM 'topic://t' WITH (durable = 'd', stop = 'latest');\n"
		f.run(subscribe + "SELECT id FROM t;")
		f.run("CREATE STREAM numbers " + numberColumns + " FROM 'in.jsonl'; INSERT INTO 'topic://t' SELECT * FROM numbers;")
		f.run(subscribe+fmt.Sprintf("SELECT * FROM t WHERE id = %d;", messages-1), fmt.Sprint(messages-1))
	}
	b.ReportMetric(float64(b.N)*messages/b.Elapsed().Seconds(), "messages/s")
}
