package weir

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// inFolder returns a script that runs in a new folder, with the file in.jsonl.
func inFolder(t *testing.T, lines []string, text string) Script {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "in.jsonl"), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return Script{Name: "x.cql", Text: text, Folder: folder}
}

func manyLines(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"ts":%d,"k":%d,"v":%d}`, i, i%7, i%100)
	}
	return lines
}

const declareFile = "CREATE STREAM s (ts BIGINT, k BIGINT, v BIGINT) FROM 'in.jsonl' TIMESTAMP BY ts"

func TestAFileGivesOneAnswerHoweverItsRowsLie(t *testing.T) {
	inOrder := append(manyLines(150_000), "not JSON")
	lastIsOldest := append(slices.Clone(inOrder[1:]), inOrder[0])
	shuffled := slices.Clone(inOrder)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for query, rows := range map[string]int{
		"SELECT k, SUM(v) AS total FROM s [TUMBLE 10 SECONDS] GROUP BY k": 15 * 7,
		"SELECT SUM(v) AS total FROM s [TUMBLE 10 MS] LIMIT 1":            1,
		"SELECT ts, LAG(v) OVER (PARTITION BY k) AS before FROM s":        150_000,
	} {
		var first string
		for i, lines := range [][]string{inOrder, lastIsOldest, shuffled} {
			got, bad, err := output(t, Options{Workers: 1 + 4*i}, "jsonl", inFolder(t, lines, declareFile+";"+query))
			if i == 0 {
				first = got
			}
			if err != nil || bad != 1 || got != first || strings.Count(got, "\n") != rows {
				t.Errorf("%s, order %d: %d lines, %d bad rows, error %v; same as the first: %v", query, i, strings.Count(got, "\n"), bad, err, got == first)
			}
		}
	}
}

func TestAFileWithLatenessObeysIt(t *testing.T) {
	script := inFolder(t, []string{`{"ts":5000,"v":1}`, `{"ts":1000,"v":2}`, `{"ts":4500,"v":4}`},
		declareFile+" LATENESS 1 SECOND WITH (dead_letter = 'dead.jsonl'); SELECT SUM(v) AS total FROM s [TUMBLE 1 MINUTE]")
	got, bad, err := output(t, Options{}, "jsonl", script)
	letters, _ := os.ReadFile(filepath.Join(script.Folder, "dead.jsonl"))
	if err != nil || bad != 1 || got != `{"total":5}`+"\n" || !strings.Contains(string(letters), `in.jsonl:2"`) ||
		!strings.Contains(string(letters), `"raw":"{\"ts\":1000,\"v\":2}"`) {
		t.Errorf("got %q, %d bad rows, error %v, dead letters %s", got, bad, err, letters)
	}
}

func TestOnErrorFailStopsAtTheFirstBadRow(t *testing.T) {
	lines := []string{`{"ts":1,"v":1}`, `{"ts":2,"v":"x"}`, `{"ts":3,"v":3}`, `broken`}
	for query, want := range map[string]string{"SELECT v FROM s": `{"v":1}` + "\n", "SELECT SUM(v) FROM s [TUMBLE 1]": ""} {
		got, bad, err := output(t, Options{}, "jsonl", inFolder(t, lines, declareFile+" WITH (on_error = 'fail');"+query))
		if err == nil || !strings.Contains(err.Error(), "in.jsonl:2") || bad != 1 || got != want {
			t.Errorf("%s: got %q, %d bad rows, error %v", query, got, bad, err)
		}
	}
}

func TestAFileIsNotWrittenWhileItIsRead(t *testing.T) {
	for _, from := range []string{"in.jsonl", "*.jsonl", "./in.jsonl"} {
		script := inFolder(t, manyLines(3), "INSERT INTO 'in.jsonl' SELECT * FROM '"+from+"'")
		_, _, err := output(t, Options{}, "jsonl", script)
		if kept, _ := os.ReadFile(filepath.Join(script.Folder, "in.jsonl")); err == nil || string(kept) != strings.Join(manyLines(3), "\n") {
			t.Errorf("%s: error %v, and the file is %q", from, err, kept)
		}
	}
}

type stopsAtOnce func()

func (stop stopsAtOnce) Write(text []byte) (int, error) {
	stop()
	return len(text), nil
}

func TestStoppingDoesNotWaitForAnEndlessResult(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printer, _ := NewPrinter("jsonl", io.Writer(stopsAtOnce(stop)))
	_, err := Run(ctx, Options{}, printer, Script{Text: `CREATE STREAM s (v BIGINT);
		SELECT COUNT(*) FROM s [RANGE 1 DAY SLIDE 1 NANOSECOND];
		AT 0 INSERT INTO s VALUES (1); ADVANCE TIME BY 1 DAY`})
	if err != nil || ctx.Err() == nil {
		t.Errorf("error %v; stopped: %v", err, ctx.Err())
	}
}
