package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/weir-cql/weir/connectors/testkit"
)

var (
	kills    = flag.Int("kills", 10, "how often each kill test kills weir")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of the kill tests")
)

// killedQueries are those of the kill tests, by the name of their destination.
var killedQueries = map[string]string{
	"totals": "SELECT window_end, card, COUNT(*) AS n, SUM(amount) AS total FROM s [HOP 40 SECONDS SLIDE 20 SECONDS] GROUP BY card HAVING COUNT(*) > 3",
	"pairs":  "ISTREAM(SELECT a.id, a.card, b.id AS earlier FROM s [NOW] AS a JOIN s [RANGE 2 SECONDS] AS b ON a.card = b.card AND b.id < a.id)",
	"falls": `SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY card MEASURES a.id AS top, up.id AS turn
		PATTERN (a down{2,} up) DEFINE down AS amount < PREV(amount), up AS amount > PREV(amount)) AS m`,
}

// payments are a little out of order, and one in 5,000 is a bad row.
func payments(n int, random *rand.Rand) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":%d,"ts":%d,"card":%d,"amount":%d.%02d}`, i, 1767225600000+int64(i)+random.Int64N(50), random.IntN(20_000), random.IntN(500), random.IntN(100))
		if i%5000 == 4999 {
			lines[i] = fmt.Sprintf("broken line %d", i)
		}
	}
	return lines
}

func killedScript(t *testing.T, folder, from, with string, address func(name string) string) string {
	text := "CREATE STREAM s (id BIGINT, ts BIGINT, card BIGINT, amount DOUBLE) FROM '" + from + "' TIMESTAMP BY ts " + with + ";\n"
	for _, name := range slices.Sorted(maps.Keys(killedQueries)) {
		text += "INSERT INTO " + address(name) + " " + killedQueries[name] + ";\n"
	}
	return putFile(t, folder, "app.cql", text)
}

// outages counts the beginnings and the ends of a broker's restarts, and so is odd during one.
var outages atomic.Int64

// runUntil runs weir, and kills it after a while. It reports whether weir got to its end first, or was killed.
func runUntil(t *testing.T, life time.Duration, args ...string) (ended, killed bool) {
	command := exec.CommandContext(t.Context(), "weir", append([]string{"run"}, args...)...)
	var messages bytes.Buffer
	command.Stderr = &messages
	before := outages.Load()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	// The kill fails only if the process has ended.
	defer time.AfterFunc(life, func() { _ = command.Process.Kill() }).Stop()
	err := command.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signaled() {
		return false, true
	} else if ok && exit.ExitCode() == 1 && (before%2 == 1 || outages.Load() != before) {
		// A run that starts while its broker is down says so and ends, and its supervisor starts it again.
		t.Log(messages.String())
		time.Sleep(time.Second)
		return false, false
	} else if err != nil && exit.ExitCode() != 3 {
		t.Fatalf("%v: %s", err, messages.String())
	}
	return true, false
}

// killRepeatedly runs a script to its end, killing it at random moments. It returns how often it did.
func killRepeatedly(t *testing.T, script string, whole *time.Duration, random *rand.Rand) (count int) {
	args := []string{"--state", filepath.Join(filepath.Dir(script), "state"), script}
	for longest := *whole / 2; ; {
		every := fmt.Sprint(time.Duration(1+random.IntN(20)) * time.Millisecond)
		life := time.Duration(random.Int64N(int64(longest)))
		ended, killed := runUntil(t, life, append(args, "--checkpoint-every", every, "--workers", fmt.Sprint(1+random.IntN(9)))...)
		if ended {
			// The machine may be quicker now than when the whole run was timed.
			if count < 2 {
				*whole = max(*whole/2, time.Millisecond)
			}
			return count
		} else if killed {
			// Lives grow, so that the job ends on a machine of any speed.
			count, longest = count+1, longest+longest/8
		}
	}
}

func timed(t *testing.T, script string) time.Duration {
	start := time.Now()
	if ended, _ := runUntil(t, 5*time.Minute, script); !ended {
		t.Fatal("an unbroken run does not end")
	}
	return time.Since(start)
}

func TestKillsFromFileToFile(t *testing.T) {
	random := rand.New(rand.NewPCG(*killSeed, 0))
	lines := payments(300_000, random)
	unsorted, sorted := filepath.Join(t.TempDir(), "in.jsonl"), filepath.Join(t.TempDir(), "in.jsonl")
	err := os.WriteFile(unsorted, []byte(strings.Join(lines, "\n")), 0o600)
	timeOf := func(line string) string {
		_, from, _ := strings.Cut(line, `"ts":`)
		return from
	}
	slices.SortFunc(lines, func(a, b string) int { return strings.Compare(timeOf(a), timeOf(b)) })
	if err = errors.Join(err, os.WriteFile(sorted, []byte(strings.Join(lines, "\n")), 0o600)); err != nil {
		t.Fatal(err)
	}
	const letters = "WITH (dead_letter = 'dead.jsonl')"
	inputs := [][2]string{{unsorted, "LATENESS 1 SECOND " + letters}, {unsorted, letters}, {sorted, letters}}
	address := func(name string) string { return "'" + name + ".csv'" }
	count := 0
	for round := 0; count < *kills || round < len(inputs); round++ {
		input, unbroken, broken := inputs[round%len(inputs)], t.TempDir(), t.TempDir()
		whole := timed(t, killedScript(t, unbroken, input[0], input[1], address))
		count += killRepeatedly(t, killedScript(t, broken, input[0], input[1], address), &whole, random)
		for _, name := range []string{"totals.csv", "pairs.csv", "falls.csv", "dead.jsonl"} {
			want, _ := os.ReadFile(filepath.Join(unbroken, name))
			if got, _ := os.ReadFile(filepath.Join(broken, name)); !bytes.Equal(got, want) || len(want) < 1000 {
				t.Fatalf("round %d: %s has %d bytes, and after an unbroken run %d others", round, name, len(got), len(want))
			}
		}
	}
	t.Logf("%d kills", count)
}

// committed returns a topic's committed records as a client that is not weir's reads them, partition by partition.
func committed(t *testing.T, broker, topic string) []string {
	read, err := exec.CommandContext(t.Context(), "kcat", "-C", "-e", "-b", broker, "-t", topic, "-X", "isolation.level=read_committed", "-f", "%p %k %s\n").Output()
	if err != nil {
		t.Fatalf("kcat cannot read %s: %v", topic, err)
	}
	records := slices.Collect(strings.Lines(string(read)))
	slices.SortStableFunc(records, func(a, b string) int { return int(a[0]) - int(b[0]) })
	return records
}

// ownBroker starts a broker that the test may restart, and returns its address and what restarts it.
func ownBroker(t *testing.T) (address string, restart func()) {
	sharedKafka(t)
	folder := t.TempDir()
	brokers := func(action string) string {
		command := exec.Command("../../.ci/brokers", action, "kafka")
		command.Env = append(os.Environ(), "WEIR_BROKERS_DIR="+folder)
		printed, err := command.Output()
		if err != nil {
			t.Errorf("brokers %s: %v", action, err)
		}
		return string(printed)
	}
	t.Cleanup(func() { brokers("stop") })
	return strings.TrimSpace(strings.TrimPrefix(brokers("start"), "export WEIR_KAFKA=")), func() { brokers("restart") }
}

func TestKillsFromKafkaToKafka(t *testing.T) {
	broker, restart := ownBroker(t)
	random := rand.New(rand.NewPCG(*killSeed, 1))
	lines := payments(150_000, random)
	for partition := range 3 {
		var own strings.Builder
		for i := partition; i < len(lines); i += 3 {
			own.WriteString(lines[i] + "\n")
		}
		produce := exec.CommandContext(t.Context(), "kcat", "-P", "-b", broker, "-t", "in", "-p", fmt.Sprint(partition))
		if produce.Stdin = strings.NewReader(own.String()); produce.Run() != nil {
			t.Fatal("kcat cannot write")
		}
	}
	script := func(run string, lateness string) string {
		topic := "'kafka://" + broker + "/" + run
		return killedScript(t, t.TempDir(), "kafka://"+broker+"/in", lateness+" WITH (stop = 'latest', dead_letter = "+topic+"-dead')",
			// The rows are older than the broker's retention, so the records take the clock's time.
			func(name string) string { return topic + "-" + name + "' WITH (key = 'card', timestamp = 'clock')" })
	}
	timed(t, script("warm", ""))
	whole, count, restarts := 2*timed(t, script("unbroken", "")), 0, 0
	for round := 0; count < *kills || round < 2; round++ {
		run := fmt.Sprint("round", round)
		var restarting sync.WaitGroup
		if round%4 == 1 {
			restarts++
			wait := time.Duration(random.Int64N(int64(whole)))
			outages.Add(1)
			t.Cleanup(restarting.Wait)
			restarting.Go(func() {
				time.Sleep(wait)
				restart()
				time.Sleep(3 * time.Second)
				outages.Add(1)
			})
		}
		count += killRepeatedly(t, script(run, []string{"", "LATENESS 1 SECOND"}[(round+round/4)%2]), &whole, random)
		restarting.Wait()
		for _, name := range []string{"totals", "pairs", "falls", "dead"} {
			// The broker writes a transaction's markers after it has answered the commit.
			Until(t, func() string {
				want, got := committed(t, broker, "unbroken-"+name), committed(t, broker, run+"-"+name)
				if name == "dead" {
					// Bad rows of different partitions come in no fixed order.
					want, got = withoutPartitions(want), withoutPartitions(got)
				}
				if !slices.Equal(got, want) || len(want) < 10 {
					return fmt.Sprintf("round %d: %s has %d records, and after an unbroken run %d others", round, name, len(got), len(want))
				}
				return ""
			})
		}
	}
	t.Logf("%d kills, %d broker restarts", count, restarts)
}

func withoutPartitions(records []string) []string {
	for i := range records {
		records[i] = records[i][1:]
	}
	slices.Sort(records)
	return records
}
