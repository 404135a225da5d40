package weir_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir"
)

// newApplication fills a new topic with three rows. It returns the address, and a script that has the query sums over it.
func (b *bench) newApplication(options string) (address, script string) {
	broker, topic := os.Getenv("WEIR_KAFKA"), fmt.Sprint("status-", time.Now().UnixNano())
	if broker == "" {
		b.Skip("WEIR_KAFKA is not set")
	}
	address = fmt.Sprintf("'kafka://%s/%s'", broker, topic)
	b.exec("INSERT INTO " + address + " (k, n) VALUES ('a', 1), ('b', 2), ('c', 3)")
	return address, "CREATE STREAM s (k VARCHAR, n INT) FROM " + address + " WITH (durable = '" + topic + "', start = 'earliest'" + options + `);
		CREATE QUERY sums AS SELECT k, SUM(n) AS n FROM s [RANGE 1 HOUR] WHERE n > 1 GROUP BY k;`
}

func (b *bench) startApplication() (address string) {
	address, script := b.newApplication("")
	b.exec(script)
	return address
}

// relation returns the rows that a query's new follower starts with.
func (b *bench) relation(query string) []string {
	f := b.follow(query)
	defer f.Close()
	rows, err := f.Next(b.ctx)
	b.ok(err)
	return strings.Fields(compact(rows.JSON()))
}

func (b *bench) comesToHold(query, want string) {
	b.Helper()
	b.until(query+" holds "+want, func() bool { return strings.Join(b.relation(query), " ") == want })
}

func (b *bench) fileComesToHave(name, want string) {
	b.Helper()
	b.until(name+" has "+want, func() bool {
		// It may not be there yet.
		text, _ := os.ReadFile(filepath.Join(b.folder, name))
		return strings.Join(slices.Sorted(slices.Values(strings.Fields(compact(text)))), " ") == want
	})
}

// stopAt ends a run when it prints a text.
type stopAt struct {
	text string
	stop func()
}

func (s stopAt) Write(printed []byte) (int, error) {
	if strings.Contains(compact(printed), s.text) {
		s.stop()
	}
	return io.Discard.Write(printed)
}

// runUntil runs a script as weir run does, until it prints a text.
func (b *bench) runUntil(script, text string) {
	b.Helper()
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	printer, _ := weir.NewPrinter("jsonl", stopAt{text, stop})
	_, err := weir.Run(ctx, weir.Options{}, printer, weir.Script{Text: script})
	b.ok(err)
	b.ok(b.ctx.Err())
}

func TestEngineHasTheRelationThatAnotherProcessChanged(t *testing.T) {
	t.Parallel()
	b := openEngine(t, weir.Config{})
	address, script := b.newApplication("")
	b.runUntil(script, "k:c,n:3")
	b.exec(script + "INSERT INTO " + address + " (k, n) VALUES ('d', 4)")
	b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3 +,k:d,n:4")
	b.exec("PAUSE QUERY sums; INSERT INTO " + address + " (k, n) VALUES ('b', 5)")
	b.runUntil(strings.Replace(script, "sums", "renamed", 1), "k:b,n:7")
	b.exec("RESUME QUERY sums; INSERT INTO " + address + " (k, n) VALUES ('b', 2)")
	b.comesToHold("sums", "+,k:b,n:9 +,k:c,n:3 +,k:d,n:4")
}

func TestALargeRelationOfAnApplicationIsWholeAfterARestart(t *testing.T) {
	t.Parallel()
	b := openEngine(t, weir.Config{})
	address, script := b.newApplication("")
	b.exec(script)
	const keys = 10_000
	var lines strings.Builder
	for k := range keys {
		fmt.Fprintf(&lines, `{"k":"%0200d","n":2}`+"\n", k)
	}
	b.write("in.jsonl", lines.String())
	for round := 1; round <= 3; round++ {
		b.exec("INSERT INTO " + address + " SELECT * FROM 'in.jsonl'")
		b.until("all keys have their sum", func() bool {
			rows := b.relation("sums")
			return len(rows) == keys+2 && !slices.ContainsFunc(rows[:keys], func(row string) bool { return !strings.HasSuffix(row, fmt.Sprint(",n:", 2*round)) })
		})
		b.exec("PAUSE QUERY sums")
		b.exec("RESUME QUERY sums")
	}
}

func TestTwoEnginesShareARelation(t *testing.T) {
	t.Parallel()
	first, second := openEngine(t, weir.Config{State: t.TempDir()}), openEngine(t, weir.Config{})
	address, script := first.newApplication("")
	first.exec(script)
	addToAll := func(sum int) (want []string) {
		var rows []string
		for k := range 40 {
			rows, want = append(rows, fmt.Sprintf("('k%02d', 2)", k)), append(want, fmt.Sprintf("+,k:k%02d,n:%d", k, sum))
		}
		first.exec("INSERT INTO " + address + " (k, n) VALUES " + strings.Join(rows, ", "))
		return append([]string{"+,k:b,n:2", "+,k:c,n:3"}, want...)
	}
	first.comesToHold("sums", strings.Join(addToAll(2), " "))
	second.exec(script)
	want := addToAll(4)
	first.until("each has a share, and both have all", func() bool {
		one, other := first.relation("sums"), second.relation("sums")
		return len(one) > 0 && len(other) > 0 && slices.Equal(slices.Sorted(slices.Values(slices.Concat(one, other))), want)
	})
	second.ok(second.Close())
	first.comesToHold("sums", strings.Join(addToAll(6), " "))
}

func TestAnApplicationOnAnEngineWithStateGainsAFile(t *testing.T) {
	t.Parallel()
	config := weir.Config{State: t.TempDir()}
	b := openEngine(t, config)
	address := b.startApplication()
	b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3")
	if notices := b.exec("INSERT INTO 'keys.csv' SELECT k FROM s").Notices; len(notices) != 1 || !strings.Contains(notices[0], "a place of its own") {
		t.Errorf("the notices are %q", notices)
	}
	b.fileComesToHave("keys.csv", "a b c k")
	b.reopen(config)
	b.exec("INSERT INTO " + address + " (k, n) VALUES ('d', 4)")
	b.fileComesToHave("keys.csv", "a b c d k")
	b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3 +,k:d,n:4")
}

func TestAnApplicationDoesNotLeaveItsStateOnKafka(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"", ", subscription = 'singleton'"} {
		b := openEngine(t, weir.Config{})
		address, script := b.newApplication(options)
		b.exec(script)
		b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3")
		b.refuses("INSERT INTO 'topic://keys' SELECT k FROM s", "only this machine knows what has been sent to topic://keys")
		b.exec("INSERT INTO " + address + " (k, n) VALUES ('b', 5)")
		b.comesToHold("sums", "+,k:b,n:7 +,k:c,n:3")
	}
}

func TestAnApplicationDoesNotLeaveItsStateOnItsMachine(t *testing.T) {
	t.Parallel()
	withAndWithoutState(t, func(b *bench) {
		address, script := b.newApplication("")
		local := b.exec(script + "INSERT INTO 'topic://keys' SELECT k FROM s").Queries[1].Name
		b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3")
		b.exec("DROP QUERY " + local)
		b.exec("INSERT INTO " + address + " (k, n) VALUES ('b', 5)")
		b.comesToHold("sums", "+,k:b,n:7 +,k:c,n:3")
	})
}

func TestAnApplicationsFileOutlastsAChangeOfItsQueries(t *testing.T) {
	t.Parallel()
	b := openEngine(t, weir.Config{})
	address, script := b.newApplication("")
	b.exec(script + "INSERT INTO 'new.csv' SELECT k FROM s; INSERT INTO 'replaced.csv' WITH (overwrite = true) SELECT k FROM s")
	b.fileComesToHave("new.csv", "a b c k")
	b.fileComesToHave("replaced.csv", "a b c k")
	b.refuses("INSERT INTO 'new.csv' SELECT n FROM s", "its header")
	b.exec("CREATE QUERY other AS SELECT k FROM s; INSERT INTO " + address + " (k, n) VALUES ('d', 4)")
	b.fileComesToHave("new.csv", "a b c d k")
	b.fileComesToHave("replaced.csv", "a b c d k")
}

func TestEngineKeepsTheRelationOfAnApplication(t *testing.T) {
	config := weir.Config{State: t.TempDir()}
	b := openEngine(t, config)
	address := b.startApplication()
	b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3")
	b.ok(b.Close())
	b = openEngine(t, config)
	b.comesToHold("sums", "+,k:b,n:2 +,k:c,n:3")
	b.exec("CREATE QUERY other AS SELECT k FROM s; INSERT INTO " + address + " (k, n) VALUES ('b', 5)")
	b.comesToHold("sums", "+,k:b,n:7 +,k:c,n:3")
	b.exec("CREATE OR REPLACE QUERY sums AS SELECT k, MAX(n) AS n FROM s [RANGE 1 HOUR] GROUP BY k; INSERT INTO " + address + " (k, n) VALUES ('d', 4)")
	b.comesToHold("sums", "+,k:d,n:4")
}

func TestEngineCountsTheTasksOfAnApplication(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.startApplication()
	b.until("the tasks are counted and measured", func() bool {
		status := b.Status()
		nodes, _ := picture(status)
		progress, aggregate := status.Queries[len(status.Queries)-1].Progress, nodes["Aggregate SUM(n) per k"]
		return nodes["s"].Rows == 3 && nodes["Filter n > 1"].Rows == 2 && aggregate.Rows == 2 && aggregate.StateBytes > 0 &&
			nodes["sums"].Lag > 0 && progress.RowsIn == 3 && progress.RowsOut == 2
	})
	b.exec("PAUSE QUERY sums")
	if status, err := b.Query("sums"); err != nil || status.Progress.RowsIn != 3 || status.Progress.RowsOut != 2 {
		t.Errorf("once it is paused it has %+v, %v", status.Progress, err)
	}
}

func TestAQueryDoesNotStartPausedWithoutAPlace(t *testing.T) {
	b := openEngine(t, weir.Config{})
	_, script := b.newApplication(", subscription = 'each'")
	b.refuses(strings.Replace(script, "earliest", "latest", 1)+"PAUSE QUERY sums", "pause it afterwards")
}
