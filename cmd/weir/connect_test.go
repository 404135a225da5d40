//go:build unix

package main

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	. "github.com/weir-cql/weir/connectors/testkit"
)

func (s *served) weir(folder, input string, args ...string) *exec.Cmd {
	ctx, stop := context.WithTimeout(s.Context(), Patience)
	s.Cleanup(stop)
	command := exec.CommandContext(ctx, "weir", args...)
	command.Dir, command.Stdin, command.Env = folder, strings.NewReader(input), append(os.Environ(), "WEIR_TOKEN="+s.token, "greeting=hello")
	return command
}

// outcome runs weir, and returns all that a user would see of it.
func (s *served) outcome(folder, input string, args ...string) string {
	var results, messages strings.Builder
	command := s.weir(folder, input, args...)
	command.Stdout, command.Stderr = &results, &messages
	if err := command.Run(); command.ProcessState == nil {
		s.Fatal(err)
	}
	return fmt.Sprintf("%s--\n%s--\nstatus %d\n", &results, &messages, command.ProcessState.ExitCode())
}

func (s *served) client(folder, input string, args ...string) string {
	return s.outcome(folder, input, append(args, "--connect", s.url)...)
}

func (s *served) compare(folder, input string, args ...string) {
	s.Helper()
	here, there := s.outcome(folder, input, args...), s.client(folder, input, args...)
	if here != there {
		s.Errorf("weir %q in %s differs:\n%.1500s", args, folder, udiff.Unified("local", "remote", here, there))
	}
}

func TestRemoteRunsAreLikeLocalOnes(t *testing.T) {
	t.Parallel()
	allowed, private := t.TempDir(), t.TempDir()
	putFile(t, allowed, "sub/n.csv", "ts,n,t\n3000,1,=a\n1000,0,\"b,\x1b\"\n2000,4,\n")
	putFile(t, allowed, "sub/bad.jsonl", strings.Repeat("{\"n\":1}\nnot json\n", 200))
	putFile(t, allowed, "sub/file.cql", "SELECT SUM(n) AS n FROM 'n.csv' TIMESTAMP BY ts [RANGE 2 SECONDS]")
	putFile(t, private, "main.cql", "INCLUDE 'parts/${part}.cql'; SELECT '${greeting}' AS g, ${n} AS n")
	putFile(t, private, "parts/good.cql", "INCLUDE 'more.cql'")
	putFile(t, private, "parts/more.cql", "CREATE STREAM s (n DECIMAL(5,2), j JSON); CREATE QUERY q AS SELECT * FROM s; AT 7 INSERT INTO s VALUES (${n}, NULL)")
	putFile(t, private, "parts/bad.cql", "\nSELECT missing")
	putFile(t, private, "parts/loop.cql", "INCLUDE 'loop.cql'")
	s := startServer(t, "", "--allow-folder", allowed)
	for _, format := range []string{"jsonl", "csv", "table", "trace"} {
		s.compare(allowed, "", "run", "--format", format, "sub/file.cql")
		s.compare(private, "", "run", "--format", format, "main.cql", "--param", "part=good", "--param", "n=1.5")
		s.compare(allowed, "", "run", "--format", format, "-e", "CREATE QUERY q AS SELECT t, 8 / n AS n FROM 'sub/n.csv'; DESCRIBE q; EXPLAIN SELECT 1; WHY q")
		s.compare(allowed, "SELECT 1 AS n WHERE FALSE; SHOW TABLES", "--format", format)
	}
	for _, part := range []string{"part=bad", "part=loop", "part=missing", "part=good", "other=1"} {
		s.compare(private, "", "run", "main.cql", "--param", part)
	}
	for _, script := range []string{"SELECT COUNT(*) AS n FROM 'sub/bad.jsonl'", "SELECT * FROM 'missing.csv'", "SELEC", "SELECT nope", "EXPLAIN SELECT 1", "SHOW FAULTS",
		"CREATE STREAM s (n INT) FROM 'sub/bad.jsonl' WITH (on_error = 'fail'); SELECT * FROM s", "CREATE STREAM s (n INT) FROM 'missing.csv'; SELECT * FROM s",
		"CREATE STREAM s (n INT); AT 5 INSERT INTO s VALUES (1); SELECT nope FROM s", "CREATE STREAM s (n INT); AT 5 INSERT INTO s VALUES (1); AT 4 INSERT INTO s VALUES (1)",
		"SELECT COUNT(*) AS n FROM 'demo://payments' WITH (rows = 5000)"} {
		s.compare(allowed, "", "run", "-e", script)
	}
	if left := s.queries(); left != "" {
		t.Errorf("scripts that are complete in themselves have left %s", left)
	}
}

func TestGoldenScriptsRunRemotely(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	if err := os.CopyFS(root, os.DirFS("../../testdata")); err != nil {
		t.Fatal(err)
	}
	s, compared := startServer(t, "", "--allow-folder", root), 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		script, golden := strings.CutSuffix(path, ".golden")
		// weir test stands in for addresses, and weir run would contact them.
		if text, _ := os.ReadFile(script + ".cql"); golden && !strings.Contains(string(text), "://") && !strings.Contains(string(text), "INTO '") {
			s.compare(filepath.Dir(path), "", "run", "--format", []string{"trace", "jsonl", "csv"}[compared%3], filepath.Base(script)+".cql")
			compared++
		}
		return err
	})
	if err != nil || compared < 20 {
		t.Fatalf("compared %d scripts: %v", compared, err)
	}
}

func TestRemoteRunsShareTheCatalog(t *testing.T) {
	t.Parallel()
	s := startServer(t, "")
	WantText(t, s.client(".", "CREATE STREAM s (n INT); CREATE QUERY total AS SELECT SUM(n) AS n FROM s"), "--\n--\nstatus 0")
	WantText(t, s.client(".", "", "run", "-e", "INSERT INTO s VALUES (${n})", "--param", "n=7"), "--\n--\nstatus 0")
	s.holds("total", `"n":7`)
	WantText(t, s.client(".", "", "run", "--keep", "-e", "CREATE TABLE t (n INT); INSERT INTO t VALUES (1); SELECT * FROM t"), `"n":1}`)
	WantText(t, s.client(".", "", "run", "-e", "SELECT * FROM t"), `"n":1}`)
	WantText(t, s.client(".", "EXPLAIN SELECT * FROM s"), "Delivery: best_effort, since a follower")
	WantText(t, s.client(".", "", "run", "-e", "SELECT 1", "--state", "x"), "status 2")

	wrong := *s
	wrong.token = "wrong"
	WantText(t, wrong.client(".", "SELECT 1"), "refuses the token in WEIR_TOKEN", "status 1")
	wrong.token = ""
	WantText(t, wrong.client(".", "SELECT 1"), "set WEIR_TOKEN", "status 1")

	ended := make(chan string, 1)
	go func() { ended <- s.client(".", "SELECT * FROM s") }()
	Eventually(t, "the query has started", func() bool { return strings.Count(s.queries(), "running") == 2 })
	s.kill()
	WantText(t, <-ended, "has gone away", "status 1")
	WantText(t, s.client(".", "SELECT 1"), "nothing listens there", "status 1")
}

func TestRemoteREPL(t *testing.T) {
	t.Parallel()
	s, folder := startServer(t, ""), t.TempDir()
	putFile(t, folder, "app.cql", "CREATE STREAM s (k VARCHAR, n INT); CREATE QUERY totals AS SELECT k, SUM(n) * ${factor} AS n FROM s GROUP BY k")
	term := startTerminal(t, folder, 40, []string{"WEIR_TOKEN=" + s.token, "factor=10"}, "weir", "--connect", s.url)
	term.expectPrompt()
	term.enter("SELECT 6 * 7 AS n;")
	term.expect(`^42\n\(1 row\)`)
	term.enter("SELECT nope;")
	term.expect(`^input:1:8: .*nope`)
	term.enter("INCLUDE 'app.cql';")
	term.expect(`totals runs in the background`)
	s.call(http.MethodPost, "/v1/streams/s/events", `{"k":"apples","n":3}`)
	term.enter(`\watch totals`)
	term.expect(`apples +30`)
	s.call(http.MethodPost, "/v1/streams/s/events", `{"k":"apples","n":4}`)
	term.expect(`apples +70`)
	term.press(ctrlC)
	term.expectPrompt()
	term.enter(`\save saved.cql`)
	term.expect(`^Wrote 2 statements.*\nweir>\z`)
	WantText(t, term.readFile("saved.cql"), "CREATE QUERY totals")
	term.press(ctrlD)
	term.expectExit()
	s.holds("totals", `"k":"apples","n":70`)
}
