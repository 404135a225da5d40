package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	scaleEvents     = 8_000_000
	scalePartitions = 4
)

var scaleQueries = map[string]string{
	"count":   "SELECT window_end, COUNT(*) AS n FROM s [TUMBLE 1 SECOND]",
	"keyed":   "SELECT window_end, merchant, SUM(amount) AS total FROM s [TUMBLE 10 SECONDS] GROUP BY merchant",
	"join":    "ISTREAM(SELECT a.id, a.card, b.id AS earlier FROM s [NOW] AS a JOIN s [RANGE 1 SECOND] AS b ON a.card = b.card AND b.id < a.id AND a.amount + b.amount > 950)",
	"pattern": "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY card MEASURES a.id AS first PATTERN (a b{5}) DEFINE b AS amount > PREV(amount)) AS m",
}

// BenchmarkScaleOut has one and then two instances, each held to one core, work through a backlog. The
// broker shares the cores, so the time is the CPU time of the busier instance.
func BenchmarkScaleOut(b *testing.B) {
	broker, topic := sharedKafka(b), freshName()
	b.Setenv("GOMAXPROCS", "1")
	createTopic(b, broker, topic, scalePartitions)
	for partition := range scalePartitions {
		produce := exec.CommandContext(b.Context(), "kcat", "-P", "-z", "lz4", "-b", broker, "-t", topic, "-p", fmt.Sprint(partition))
		pipe, _ := produce.StdinPipe()
		if err := produce.Start(); err != nil {
			b.Fatal(err)
		}
		lines := bufio.NewWriter(pipe)
		for i := partition; i < scaleEvents; i += scalePartitions {
			mixed := uint64(i) * 0x9E3779B97F4A7C15
			mixed = (mixed ^ mixed>>29) * 0xBF58476D1CE4E5B9
			_, _ = fmt.Fprintf(lines, `{"id":%d,"ts":%d,"card":%d,"merchant":"m%d","amount":%d.25,"site":"rw","brand":"Visa"}`+"\n",
				i, 1767225600000+i/20, mixed>>20%100_000, mixed>>40%1000, mixed>>50%500)
		}
		if lines.Flush() != nil || pipe.Close() != nil || produce.Wait() != nil {
			b.Fatal("kcat cannot write")
		}
	}
	for name, query := range scaleQueries {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				one, _ := workThrough(b, broker, topic, query, 1)
				two, written := workThrough(b, broker, topic, query, 2)
				b.ReportMetric(scaleEvents/one.Seconds()/1e6, "Mevents/s-on-one")
				b.ReportMetric(one.Seconds()/two.Seconds(), "times-on-two")
				b.ReportMetric(float64(written)/scaleEvents, "B/event-to-Kafka")
			}
		})
	}
}

// workThrough returns the most CPU time that an instance has taken, and the bytes that all have written.
func workThrough(b *testing.B, broker, topic, query string, instances int) (longest time.Duration, written int64) {
	name := freshName()
	script := scriptFile(b, fmt.Sprintf(`CREATE STREAM s (id BIGINT, ts BIGINT, card BIGINT, merchant VARCHAR, amount DOUBLE)
		FROM 'kafka://%s/%s' TIMESTAMP BY ts WITH (durable = '%s'); INSERT INTO 'kafka://%[1]s/%[3]s' WITH (timestamp = 'clock') %s`, broker, topic, name, query))
	var running []*process
	for range instances {
		running = append(running, startProcess(b, "run", script))
	}
	// The work is done once all is read and the results have stopped coming.
	for last, since := -1, time.Now(); time.Since(since) < 3*time.Second; time.Sleep(500 * time.Millisecond) {
		shown := weirPrints(b, 0, "cluster", script)
		if count := len(results(b, broker, name)); count != last || count == 0 || regexp.MustCompile(`"lag":[1-9]`).MatchString(shown) {
			last, since = count, time.Now()
		}
	}
	for _, p := range running {
		counters, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.command.Process.Pid))
		_, rest, _ := strings.Cut(string(counters), "wchar: ")
		own, _ := strconv.ParseInt(strings.SplitN(rest, "\n", 2)[0], 10, 64)
		written += own
	}
	for _, p := range running {
		p.kill()
		longest = max(longest, p.command.ProcessState.UserTime()+p.command.ProcessState.SystemTime())
	}
	return longest, written
}
