package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	. "github.com/weir-cql/weir/connectors/testkit"
)

func TestJavaPaymentsAreCounted(t *testing.T) {
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		const seconds = 5
		topic := b.Topic()
		var results []func() amqptest.Message
		for i, with := range []string{"", `, selector = "site = 'rw'"`} {
			out, with := b.Queue(), fmt.Sprintf("WITH (durable = 'app%d'%s", i, with)
			stream := fmt.Sprintf("CREATE STREAM payments (dateTime TIMESTAMP, amount DOUBLE) FROM '%s' TIMESTAMP BY dateTime %s", topic, with)
			runUntil(t, Patience, "-e", stream+", stop = 'latest'); SELECT * FROM payments")
			command := exec.CommandContext(t.Context(), "weir", "run", "-e", stream+"); INSERT INTO '"+out+
				"' SELECT COUNT(*) AS n FROM payments [TUMBLE 1 SECOND]")
			command.Stderr = os.Stderr
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = command.Wait() })
			results = append(results, b.Consume(t, out, ""))
		}
		// Old times keep the clock out of it, and the last two seconds close the windows before them.
		var messages []amqptest.Message
		for n := range 10 * (seconds + 2) {
			messages = append(messages, amqptest.Message{Entries: amqptest.Values{"dateTime": 1767225600000 + 100*n, "amount": 9.5},
				Properties: amqptest.Values{"site": []string{"rw", "pa"}[n%2]}})
		}
		b.StartSending(t, topic, 10, messages...)()
		for range seconds {
			for i, want := range []int64{10, 5} {
				if m := results[i](); m.Kind != amqptest.Map || m.Entries["n"] != want {
					t.Fatalf("got %+v, want a count of %d", m, want)
				}
			}
		}
	})
}

func TestKillsLoseNoJMSMessage(t *testing.T) {
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		const count = 3000
		var messages []amqptest.Message
		var want []string
		for n := range count {
			messages, want = append(messages, amqptest.Message{Entries: amqptest.Values{"id": n}}), append(want, fmt.Sprintf(`{"id":%d}`+"\n", n))
		}
		for _, address := range []string{b.Topic(), b.Queue()} {
			random, folder, relayed := rand.New(rand.NewPCG(*killSeed, 0)), t.TempDir(), b.Queue()
			out := filepath.Join(folder, "out.jsonl")
			script := fmt.Sprintf(`CREATE STREAM s (id BIGINT) FROM '%s' WITH (durable = 'app');
				INSERT INTO '%s' SELECT id FROM s; INSERT INTO '%s' SELECT id FROM s`, address, out, relayed)
			runUntil(t, Patience, "-e", "CREATE STREAM s (id BIGINT) FROM '"+address+"' WITH (durable = 'app', stop = 'latest'); SELECT * FROM s")
			wait := b.StartSending(t, address, 600, messages...)
			var got []byte
			lives, most, progressed := 0, 0, time.Now()
			for life := 500 * time.Millisecond; lives < 5 || bytes.Count(got, []byte("\n")) < count; lives, life = lives+1, life+life/8 {
				// The broker sets the sender's pace, so only a standstill is a failure.
				if rows := bytes.Count(got, []byte("\n")); rows > most {
					most, progressed = rows, time.Now()
				} else if time.Since(progressed) > Patience {
					t.Fatalf("%d of %d rows after %d kills", rows, count, lives)
				}
				runUntil(t, life/2+time.Duration(random.Int64N(int64(life))), "--state", filepath.Join(folder, "state"), "--checkpoint-every", "100ms", "-e", script)
				got, _ = os.ReadFile(out)
			}
			wait()
			// A last life may have written rows that it never committed.
			var relay []string
			for start, life := time.Now(), 2*time.Second; ; life += life / 2 {
				runUntil(t, life, "--state", filepath.Join(folder, "state"), "--checkpoint-every", "100ms", "-e", script)
				copies, err := exec.CommandContext(t.Context(), "weir", "run", "-e",
					"CREATE STREAM r (id BIGINT) FROM '"+relayed+"' WITH (stop = 'latest'); SELECT * FROM r").Output()
				got, _ = os.ReadFile(out)
				if messages := slices.Collect(strings.Lines(string(copies))); err != nil {
					t.Fatal(err)
				} else if relay = append(relay, messages...); containsAll(relay, want) && bytes.Count(got, []byte("\n")) >= count {
					break
				} else if time.Since(start) > Patience {
					t.Fatalf("%s has %d of %d messages", relayed, len(relay), count)
				}
			}
			if rows := slices.Collect(strings.Lines(string(got))); len(rows) != count || !containsAll(rows, want) {
				t.Errorf("%s: after %d kills the file has %d rows, want each of %d once", address, lives, len(rows), count)
			}
		}
	})
}

func containsAll(lines, wanted []string) bool {
	lines = slices.Sorted(slices.Values(lines))
	return !slices.ContainsFunc(wanted, func(line string) bool {
		_, found := slices.BinarySearch(lines, line)
		return !found
	})
}
