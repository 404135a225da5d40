//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/weir-cql/weir/connectors/testkit"
)

const (
	ctrlC     = "\x03"
	ctrlD     = "\x04"
	backspace = "\x7f"
	up        = "\x1b[A"
	home      = "\x1b[1~"
	deleteKey = "\x1b[3~"
)

func pasted(text string) string { return "\x1b[200~" + text + "\x1b[201~" }

func TestEditing(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.enter("SELECT 'a;")
	term.expect(`^ \.\.\.>\z`)
	term.enter("b' AS text, -- not the end;")
	term.enter("6 * 7 AS n;")
	term.expect(`^a;\\nb +42\n\(1 row\)`)

	term.clear()
	term.enter("SELECT 11,")
	term.expect(`^ \.\.\.>\z`)
	term.press(backspace)
	term.expect(`\Aweir> SELECT 11,\z`)
	term.enter(backspace + " AS n;")
	term.expect(`^11\n`)

	// Delete on an empty line is not the end of input, and Ctrl-C drops the statement alone.
	term.clear()
	term.enter(deleteKey + "SELECT nonsense")
	term.press(ctrlC)
	term.enter("xSELECT 12 AS n;" + home + deleteKey)
	term.expect(`^12\n`)

	term.do("SELEKT 1;", `^input:1:1: .*\n  SELEKT 1;\n  \^`)
	term.press(ctrlD)
	term.expectExit()
}

func TestHistoryIsPrivateAndSearchable(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.enter("SELECT 'needle' -- a comment")
	term.enter("  AS found;")
	term.expect(`1 row`)
	term.do("CREATE STREAM s (n INT) FROM 'kafka://me:hunter2@broker.invalid:9092/s' WITH (password = 'hunter3');", `CREATE`)
	term.enter("exit")
	term.expectExit()
	if history := term.readFile(".weir_history"); strings.Contains(history, "hunter") || !strings.HasPrefix(history, "SELECT 'needle' AS found;\nCREATE") {
		t.Errorf("the history is %q", history)
	}
	if info, err := os.Stat(filepath.Join(term.folder, ".weir_history")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history's file is %v, %v", info, err)
	}

	term = startTerminal(t, term.folder, 40, nil, "weir")
	term.expectPrompt()
	term.enter("\x12NEED")
	term.expect(`^needle\n`)
	term.clear()
	term.press(up)
	term.expect(`^weir> SELECT 'needle' AS found;\z`)
}

func TestPasteIsOneScript(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.press(pasted("CREATE STREAM s (n INT,\r\n\tt VARCHAR);\r\nSELECT SUM(n) AS total FROM s [RANGE 1 SECOND];\r\n" +
		"AT 1000 INSERT INTO s VALUES (20, 'a\tb'), (22, '');\r\nADVANCE TIME TO 1500;\r\n"))
	term.expect(`^total\n-+\n +42$`)
	term.press("q")
	term.expectPrompt()
	term.enter("SELECT t FROM s LIMIT 1;")
	term.expect(`^a\\tb$`)

	// Without the terminal's marks, a tab still does not complete.
	term.do("SELECT\t5\tAS\tse\t;", `^se\n-+\n 5$`)
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.writeFile("orders.csv", "customerName,unit price\nAda,3\n")
	term.do("CREATE STREAM payments FROM 'demo://payments';", "CREATE")
	for typed, completed := range map[string]string{
		"sel": "select", "SELECT * FROM pay": "SELECT * FROM payments", "SELECT datet": "SELECT dateTime", "SELECT coale": "SELECT coalesce",
		"DESCRIBE 'ord": "DESCRIBE 'orders.csv'", "DESCRIBE 'demo://t": "DESCRIBE 'demo://ticks'", `\wat`: `\watch`, `\format js`: `\format jsonl`,
		"SELECT 1 FROM 'orders.csv' WHERE cust": "SELECT 1 FROM 'orders.csv' WHERE customerName",
		"SELECT 1 FROM 'orders.csv' WHERE `un":  "SELECT 1 FROM 'orders.csv' WHERE `unit price`",
	} {
		term.completes(typed, completed)
		term.press(ctrlC)
	}
	// An address that could not be read is tried again on a later line.
	term.clear()
	term.press("SELECT 1 FROM 'later.csv' WHERE coale\t")
	term.expect(`coalesce\z`)
	term.press(ctrlC)
	term.writeFile("later.csv", "warehouse\n1\n")
	term.completes("SELECT 1 FROM 'later.csv' WHERE wareh", "SELECT 1 FROM 'later.csv' WHERE warehouse")
	term.press(ctrlC)
	term.clear()
	term.press("SHOW T\t")
	term.expect(`^TABLES +TOPICS\nweir> SHOW T\z`)
}

func TestColour(t *testing.T) {
	t.Parallel()
	coloured := regexp.MustCompile(`\x1b\[[\d;]*m`)
	for _, env := range []string{"NO_COLOR=", "NO_COLOR=1"} {
		term := startREPL(t, env)
		term.do("SELECT nothing;", "input:1:8")
		if coloured.MatchString(term.sent.String()) != (env == "NO_COLOR=") {
			t.Errorf("with %s the output is %q", env, term.sent.String())
		}
	}
}

func TestStreamScrollsPausesAndStops(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.enter("SELECT brand, amount FROM 'demo://payments';")
	term.expect(`^Visa +[\d.]+\n(?s:.*)^\d+ in · \d+ out · \d+/s · 0 bad · time \S+ · lag `)
	term.press("p")
	term.expect(`paused`)
	rows := func() []string { return regexp.MustCompile(`(?m)^\w+ +[\d.]+$`).FindAllString(term.text(), -1) }
	frozen := rows()
	for range 4 {
		term.expectChange(`^(\S+) in · `)
	}
	if !slices.Equal(rows(), frozen) || frozen == nil {
		t.Errorf("the paused view had %q, and now has %q", frozen, rows())
	}
	term.press("p")
	term.expect(`p pause`)
	term.press(ctrlC)
	term.expect(`^Stopped q1 after \d+ rows\.\nweir>\z`)
	term.refuse(` in · `)
	term.do("SHOW QUERIES;", `no rows`)
	term.do("WHY q1;", `^When it was stopped: `)
}

func TestRelationUpdatesInPlace(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.clear()
	term.enter("SELECT site, COUNT(*) AS n FROM 'demo://payments' GROUP BY site ORDER BY site DESC;")
	term.expectChange(`;\nsite +n\n-+ +-+\nrw +(\d+)\npa +\d+\n.* in · `)
	term.press("c")
	term.expect(`;\nn\nrw +\d+ +█+\npa +\d+ +█+\n`)
	term.press("c")
	term.expect(`;\nsite`)
	term.press(ctrlC)
	term.expect(`;\nsite +n\n-+ +-+\nrw +\d+\npa +\d+\nStopped q1\.\nweir>\z`)

	// One that is taller than the screen is cut while it runs, and printed whole if it ends.
	term.enter("SELECT card, COUNT(*) AS n FROM 'demo://payments' GROUP BY card;")
	term.expect(`^ +card +n\n(?s:.*)^\(\d+ more rows\)$`)
	term.press("q")
	term.do("SELECT merchant, COUNT(*) AS n FROM 'demo://payments' WITH (rows = 90000) GROUP BY merchant;", `^merchant-50 +\d+\n\(50 rows\)`)
	term.do("SELECT site FROM 'demo://payments' WITH (rows = 9000) GROUP BY site ORDER BY MAX(site) DESC;", `^rw\npa\n\(2 rows\)`)
}

func TestRelationOnAScreenWithNoRoomForARow(t *testing.T) {
	t.Parallel()
	term := startTerminal(t, t.TempDir(), 7, nil, "weir")
	term.expectPrompt()
	term.enter("SELECT site, COUNT(*) AS n FROM 'demo://payments' GROUP BY site;")
	term.expect(`^-+ +-+\n\(2 more rows\)$`)
}

func TestTablesAndErrorsAnswerAtOnce(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.writeFile("n.jsonl", "{\"n\":1}\n\x1b[2Jboom\n")
	term.do("CREATE TABLE t (n INT PRIMARY KEY, v VARCHAR); INSERT INTO t VALUES (1, 'old'), (1, 'one');", "CREATE")
	term.do("SELECT v FROM 'n.jsonl' AS s JOIN t ON s.n = t.n;", `^\(1 row\)\n1 bad row`)
	// A bad row is shown when it comes, which may be before or after a result.
	term.expect(`^  \\x1b\[2Jboom$`)
	term.expect(`^one$`)
	term.do("SELECT position FROM errors;", `^n.jsonl:2$`)
}

func TestBackgroundQueries(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.do("CREATE STREAM s (n INT); CREATE QUERY total AS SELECT SUM(n) AS total FROM s;", `total runs in the background`)
	term.enter("SELECT n FROM s;")
	term.expect(`Nothing has arrived in s, which only INSERT feeds`)
	term.press("b")
	term.expect(`q1 runs in the background`)
	term.do("INSERT INTO s VALUES (40), (2);", "INSERT")
	term.enter(`\watch total`)
	term.expect(`^ +42$`)
	term.press(ctrlC)
	term.clear()
	term.enter(`\watch`)
	term.expect(`^ +40\n +2$`)
	term.press("b")
	term.do("SHOW QUERIES;", `^total +running +2 +1 +0 +SELECT SUM.*\nq1 +running`)
	term.do("DROP QUERY total; DROP QUERY q1; SHOW QUERIES;", `no rows`)
	term.do(`\watch total`, "there is no query `total`")

}

func TestNewsComesAboveThePrompt(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.writeFile("n.jsonl", `{"n":1}`+"\n")
	term.do("CREATE QUERY two AS SELECT n FROM 'n.jsonl' WITH (follow = true) LIMIT 2;", `two runs in the background`)
	term.press("SELECT half")
	term.expect(`^weir> SELECT half\z`)
	file := Must(os.OpenFile(filepath.Join(term.folder, "n.jsonl"), os.O_APPEND|os.O_WRONLY, 0))
	Must(file.WriteString(`{"n":2}` + "\n"))
	Check(t, file.Close())
	term.expect(`^two has ended.*\nweir> SELECT half\z`)
	term.press(ctrlC)
	term.do(`\watch two`, `^\(2 rows\)`)

	// These end just as the prompt is drawn.
	for i := range 60 {
		term.clear()
		term.enter(fmt.Sprintf("CREATE QUERY few%d AS SELECT site FROM 'demo://payments' LIMIT %d;", i, 1+i))
		term.expect(`;\n(few\d+ runs in the background.*\n)?few\d+ has ended.*\nweir>\z`)
	}
}

func TestChart(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.enter(`\chart SELECT SUM(amount) AS total FROM 'demo://payments' [RANGE 1 SECOND SLIDE 100 MS]`)
	term.expect(`^total = [\d.]+ .*\d\d+ values.*\n +[\d.]+ [┤┼]`)
	term.press(ctrlC)
	term.expect(`[┤┼].*\nStopped q1`)
	term.do(`\chart SELECT 1e308 * 1.5 AS n`, `no numbers`)
	term.do(`\chart SELECT 5 AS n`, `^n = 5 `)
	term.do(`\chart SELECT 'a'`, `needs a numeric column`)
}

func TestBackslashCommands(t *testing.T) {
	t.Parallel()
	term := startREPL(t, "EDITOR=cp edited.cql")
	term.writeFile("edited.cql", "SELECT 'edited' AS a;\n")
	term.writeFile("two words.cql", "SELECT 'included' AS a;\n")
	term.do(`\help`, `\\record FILE`)
	term.do(`\help windows`, `TUMBLE`)
	term.do(`\help coalesce`, `^COALESCE\(`)
	term.do(`\nonsense`, `there is no command`)
	term.do(`\i 'two words.cql'`, `^included$`)
	term.do(`\e`, `^edited$`)
	term.do(`\format jsonl`, `jsonl\.`)
	term.do(`\timing`, `is on`)
	term.do("SELECT 1 AS a;", `^\{"a":1\}\n(?s:.*)^Time: [\d.]+ s$`)
	term.enter(`\q`)
	term.expectExit()
}

func TestSaveAndRecord(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.writeFile("fees.csv", "brand,rate\nVisa,2\n")
	term.do("CREATE STREAM p FROM 'demo://payments'; CREATE TABLE fees FROM 'fees.csv';", "CREATE")
	term.do("CREATE STREAM k (n INT) FROM 'kafka://broker.invalid:9092/k' WITH (sasl = 'plain', user = 'me', password = 'hunter2');", `;\nweir>`)
	term.do("CREATE VIEW gone AS SELECT 1 AS a; DROP VIEW gone; CREATE VIEW v AS SELECT amount * rate AS fee FROM p JOIN fees USING (brand);", "CREATE")
	term.do("CREATE QUERY total AS SELECT SUM(fee) AS fees FROM v [RANGE 1 SECOND SLIDE 200 MS];", "background")
	term.do(`\save saved/app`, `Wrote 5 statements(?s:.*)secrets`)
	if saved := term.readFile("saved/app.cql"); strings.Contains(saved, "hunter2") || strings.Contains(saved, "gone") || !strings.Contains(saved, "'../fees.csv'") {
		t.Errorf("the saved script is:\n%s", saved)
	}
	term.enter(`\save saved/app`)
	term.expect(`Replace it\? \[y/N\]\z`)
	term.enter("")
	term.expect(`nothing was written`)

	term.clear()
	term.enter(`\record saved/total total`)
	term.expect(`(^ *[\d.]+\n){3}`)
	term.press(ctrlC)
	term.expect(`^Wrote saved/total.cql(?s:.*)^weir>\z`)
	term.refuse(`differs|mending`)
	term.writeFile("odd.jsonl", `{"t":2000,"s":"it's ${HOME}\n","j":{"a":[1]}}`+"\n"+`{"t":1000,"s":null,"j":null}`+"\n")
	term.do(`\record saved/odd SELECT * FROM 'odd.jsonl' TIMESTAMP BY t WITH (time_unit = 'ms') [ROWS 1]`, `^Wrote saved/odd.cql with 2 rows`)
	term.refuse(`differs|mending`)
	term.do(`\record saved/full SELECT COUNT(*) AS n FROM 'demo://ticks' WITH (rate = 20000) [TUMBLE 100 MS]`, `recording is full(?s:.*)Wrote`)
	term.refuse(`differs|mending`)

	if err := os.Remove(filepath.Join(term.folder, "saved/full.golden")); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"check", "saved/app.cql"}, {"test", "saved"}} {
		command := exec.Command("weir", args...)
		command.Dir = term.folder
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("weir %s: %v\n%s", args, err, output)
		}
	}
}

func TestLeavingWaitsForWriters(t *testing.T) {
	t.Parallel()
	term := startREPL(t)
	term.enter("INSERT INTO 'out.jsonl' SELECT * FROM 'demo://payments';")
	term.expect(`· \d\d+ out`)
	term.press("b")
	term.expectPrompt()
	term.press(ctrlD)
	term.expect(`insert1 is still writing.*\nweir>\z`)
	term.press(ctrlD)
	term.expectExit()
	if written := term.readFile("out.jsonl"); !strings.HasSuffix(written, "}\n") {
		t.Errorf("the file is %q", written)
	}
}

func TestTerminationRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	term := startTerminal(t, t.TempDir(), 40, nil, "sh", "-c", `sh -c 'echo $$ > pid; exec weir'; echo "status $?"; read line`)
	term.expectPrompt()
	term.enter("SELECT * FROM 'demo://payments';")
	term.expect(` in · `)
	pid, err := strconv.Atoi(strings.TrimSpace(term.readFile("pid")))
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	term.expect(`^status 0\z`)
	term.press("echoed")
	term.expect(`^echoed\z`)
}

func TestRunShowsStatusAndStopsCleanly(t *testing.T) {
	t.Parallel()
	term := startTerminal(t, t.TempDir(), 40, nil, "weir", "run", "-e", "SELECT * FROM 'demo://payments' WHERE amount < 0")
	term.expect(`\AThe filter amount < 0 rejects all rows.*\n\d+ in · 0 out`)
	term.press(ctrlC)
	term.expectExit()
	term.expect(`^\(no rows\)\z`)
	term.refuse(` in · `)
}

func TestPlainTerminal(t *testing.T) {
	t.Parallel()
	term := startREPL(t, "TERM=dumb")
	term.enter("SELECT COUNT(*) AS n FROM 'demo://payments';")
	term.expect(`^- +\d+\n\+ +\d+$`)
	term.refuse(` in · `)
	term.press(ctrlC)
	term.expectPrompt()
}

func TestExploringKafka(t *testing.T) {
	t.Parallel()
	topic := "kafka://" + sharedKafka(t) + "/" + freshName() + "-payments"
	term := startREPL(t)
	term.do("INSERT INTO '"+topic+"' SELECT * FROM 'demo://payments' WITH (rows = 250);", `^Wrote 250 rows`)
	term.completes("CREATE STREAM p FROM '"+strings.TrimSuffix(topic, "payments"), "CREATE STREAM p FROM '"+topic+"'")
	term.enter(" TIMESTAMP BY dateTime;")
	term.clear()
	term.enter(`\record tps SELECT COUNT(*) AS n FROM p [TUMBLE 1 SECOND]`)
	term.expect(`^ +100\n +100\nTime has stopped at 2026-01-01T09:00:02`)
	term.press(ctrlC)
	term.expect(`^Wrote tps.cql with 250 rows in, and tps.golden with 2 out\.\n.*\nweir>\z`)
}

// TestResizing needs tmux, which rewraps lines and knows wide characters.
func TestResizing(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip(err)
	}
	folder := t.TempDir()
	tmux := func(args ...string) string {
		command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", "socket"}, args...)...)
		command.Dir, command.Env = folder, append(os.Environ(), "HOME="+folder, "WEIR_HISTORY=", "SHELL=/bin/sh")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("tmux %s: %v\n%s", args, err, output)
		}
		return string(output)
	}
	expect := func(pattern string) {
		t.Helper()
		expectScreen(t, pattern, func() string { return tmux("capture-pane", "-p") })
	}
	tmux("new-session", "-d", "-x", "100", "-y", "30", "weir")
	defer tmux("kill-server")
	expect(`weir>`)
	tmux("send-keys", "SELECT DECODE(site, 'pa', '東京商事', 'x') AS who, COUNT(*) AS n, REPEAT('語', 30) AS wide FROM 'demo://payments' GROUP BY 1 ; ", "Enter")
	expect(`;\nwho .*\n-.*\nx {9}[ \d]+語{30}\n東京商事  [ \d]+語{30}\n\d+ in`)
	tmux("resize-window", "-x", "40")
	expect(`^([^語]*'語'[^語]*)?who .*\n-.*\nx {9}[ \d]+語+…\n東京商事  [ \d]+語+…\n\d+ in[^語]*$`)
}

// BenchmarkInterrupt times Ctrl-C until the next prompt, while a query gives a million rows a second.
func BenchmarkInterrupt(b *testing.B) {
	for name, query := range map[string]string{
		"stream":   "SELECT * FROM 'demo://payments' WITH (rate = 1000000);",
		"relation": "SELECT dateTime, COUNT(*) FROM 'demo://payments' WITH (rate = 1000000) [RANGE 1 MINUTE] GROUP BY dateTime;",
	} {
		b.Run(name, func(b *testing.B) {
			term := startREPL(b)
			for b.Loop() {
				b.StopTimer()
				term.enter(query)
				term.expect(` in · `)
				time.Sleep(time.Second)
				b.StartTimer()
				term.press(ctrlC)
				term.expectPrompt()
			}
		})
	}
}
