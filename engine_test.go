package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
)

// bench is an engine under test.
type bench struct {
	testing.TB
	*weir.Engine
	ctx    context.Context
	folder string
}

func openEngine(t testing.TB, config weir.Config) *bench {
	t.Helper()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(stop)
	b := &bench{TB: t, ctx: ctx, folder: t.TempDir()}
	var err error
	b.Engine, err = weir.Open(ctx, config)
	b.ok(err)
	t.Cleanup(func() { b.ok(b.Close()) })
	return b
}

func (b *bench) ok(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) request(text string) weir.Request {
	return weir.Request{Scripts: []weir.Script{{Name: "test", Text: text, Folder: b.folder}}}
}

func (b *bench) exec(text string) *weir.Answer {
	b.Helper()
	answer, err := b.Do(b.ctx, b.request(text))
	b.ok(err)
	return answer
}

func (b *bench) refuses(text, want string) {
	b.Helper()
	_ = b.refusal(text, want)
}

func (b *bench) refusal(text, want string) error {
	b.Helper()
	_, err := b.Do(b.ctx, b.request(text))
	if err == nil || !strings.Contains(err.Error(), want) {
		b.Fatalf("%s\ngives %v, and not %q", text, err, want)
	}
	return err
}

func (b *bench) send(stream string, numbers ...int) {
	b.Helper()
	for _, n := range numbers {
		b.ok(b.Send(b.ctx, stream, weir.Row{n}))
	}
}

func (b *bench) follow(query string) *weir.Follower {
	b.Helper()
	f, err := b.Follow(query, weir.Following{})
	b.ok(err)
	return f
}

func compact(lines []byte) string {
	return strings.TrimSpace(strings.NewReplacer("\n", " ", `"_op":`, "", `"`, "", "{", "", "}", "").Replace(string(lines)))
}

// gets checks what has come to a follower since it was last asked.
func (b *bench) gets(f *weir.Follower, want string) {
	b.Helper()
	b.ok(b.Flush(b.ctx))
	var got []byte
	for c, err := f.Poll(); c != nil || err != nil && !errors.Is(err, io.EOF); c, err = f.Poll() {
		b.ok(err)
		got = append(got, c.JSON()...)
	}
	if compact(got) != want {
		b.Fatalf("%s gives %q, and not %q", f.Info.Name, compact(got), want)
	}
}

func (b *bench) holds(query, want string) {
	b.Helper()
	b.ok(b.Flush(b.ctx))
	f := b.follow(query)
	defer f.Close()
	b.gets(f, want)
}

func (b *bench) selects(text, want string) {
	b.Helper()
	info := b.exec(text).Queries[0]
	f, err := b.Follow(info.Name, weir.Following{Ticket: info.Ticket})
	b.ok(err)
	var got []byte
	b.ok(f.Each(b.ctx, func(c *weir.Chunk) error { got = append(got, c.JSON()...); return nil }))
	if compact(got) != want {
		b.Fatalf("%s gives %q, and not %q", text, compact(got), want)
	}
}

func (b *bench) shows(text, want string) {
	b.Helper()
	if got := fmt.Sprint(b.exec(text).Reports[0].Rows); !strings.Contains(got, want) {
		b.Fatalf("%s gives %s, without %s", text, got, want)
	}
}

func (b *bench) write(name, text string) {
	b.Helper()
	b.ok(os.WriteFile(filepath.Join(b.folder, name), []byte(text), 0o600))
}

func (b *bench) file(name, want string) {
	b.Helper()
	b.ok(b.Flush(b.ctx))
	got, err := os.ReadFile(filepath.Join(b.folder, name))
	if b.ok(err); compact(got) != want {
		b.Fatalf("%s has %q, and not %q", name, compact(got), want)
	}
}

func (b *bench) until(what string, holds func() bool) {
	for b.Helper(); !holds(); time.Sleep(2 * time.Millisecond) {
		if b.ctx.Err() != nil {
			b.Fatalf("it never came true that %s", what)
		}
	}
}

func (b *bench) status(query string) weir.QueryStatus {
	b.Helper()
	status, err := b.Query(query)
	b.ok(err)
	return status
}

func withAndWithoutState(t *testing.T, test func(*bench)) {
	t.Run("memory", func(t *testing.T) { test(openEngine(t, weir.Config{})) })
	t.Run("state", func(t *testing.T) { test(openEngine(t, weir.Config{State: t.TempDir()})) })
}

func TestEngineScriptIsAllOrNone(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.exec("CREATE STREAM s (n INT); CREATE TABLE t (n INT); CREATE QUERY total AS SELECT SUM(n) AS n FROM s; INSERT INTO s VALUES (1);")
		const changes = "CREATE STREAM other (n INT); INSERT INTO s VALUES (100); INSERT INTO t VALUES (1); DROP QUERY total; CREATE QUERY total AS SELECT 1 AS n FROM s;\n"
		err := b.refusal(changes+"SELECT nothing FROM s;", "test:2:8")
		if _, placed := errors.AsType[*lang.Diagnostic](err); !placed || weir.ExitStatus(err, 0) != weir.StatusRefused {
			b.Errorf("the error is %#v", err)
		}
		b.write("full.jsonl", "{}\n")
		if err := b.refusal(changes+"INSERT INTO 'full.jsonl' SELECT * FROM s;", "test:2:1"); weir.ExitStatus(err, 0) != weir.StatusFault {
			b.Errorf("the error is %#v", err)
		}
		b.refuses(changes+"CREATE STREAM m (n INT) FROM 'missing.jsonl'; CREATE QUERY m AS SELECT * FROM m;", "missing.jsonl")
		checked := b.request(changes)
		checked.Check = true
		_, err = b.Do(b.ctx, checked)
		b.ok(err)
		b.refuses("DESCRIBE other;", "there is no")
		b.send("s", 2)
		b.holds("total", "+,n:3")
		b.selects("SELECT * FROM t", "")
	})
}

func TestEngineChangesQueriesWhileOthersGoOn(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.exec(`CREATE STREAM s (n INT); CREATE QUERY a AS SELECT ISTREAM SUM(n) AS n FROM s [ROWS 3]; CREATE QUERY b AS SELECT ISTREAM SUM(n) AS n FROM s [ROWS 2];
			CREATE QUERY c AS SELECT n FROM s; INSERT INTO 'out.jsonl' SELECT n FROM s;`)
		first, second, third := b.follow("a"), b.follow("b"), b.follow("c")
		b.send("s", 1, 2)
		b.gets(second, "n:1 n:3")
		b.exec("PAUSE QUERY b;")
		b.send("s", 4, 8)
		b.gets(second, "")
		b.shows("SHOW QUERIES", "[b paused 2 2 0")
		b.exec("CREATE OR REPLACE QUERY c AS SELECT -n AS n FROM s;")
		if err := third.Each(b.ctx, func(*weir.Chunk) error { return nil }); !errors.Is(err, weir.ErrDropped) {
			b.Errorf("the follower of a replaced query gets %v", err)
		}
		third = b.follow("c")
		b.send("s", 16)
		b.exec("RESUME QUERY b;")
		b.send("s", 32)
		b.gets(second, "n:6 n:12 n:24 n:48")
		b.exec("DROP QUERY b;")
		b.send("s", 64)
		b.gets(first, "n:1 n:3 n:7 n:14 n:28 n:56 n:112")
		b.gets(third, "n:-16 n:-32 n:-64")
		b.file("out.jsonl", "n:1 n:2 n:4 n:8 n:16 n:32 n:64")
		for _, entry := range b.Catalog() {
			if entry.Kept > 0 {
				b.Errorf("%s keeps %d bytes that all its queries have", entry.Name, entry.Kept)
			}
		}
	})
}

func TestEngineLosesNothingToChangesUnderLoad(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.exec(`CREATE STREAM s (n INT); CREATE STREAM m (n INT) FROM 'topic://m'; CREATE QUERY other AS SELECT n FROM s;
			CREATE QUERY sent AS SELECT COUNT(*) AS n FROM s; CREATE QUERY published AS SELECT n FROM m;`)
		published, sent := b.follow("published"), b.follow("other")
		var senders sync.WaitGroup
		var want []string
		for n := range 300 {
			want = append(want, fmt.Sprint("n:", n))
		}
		senders.Go(func() {
			for n := range want {
				_, err := b.Publish(b.ctx, "topic://m", weir.Message{Body: fmt.Appendf(nil, `{"n":%d}`, n)})
				if err = errors.Join(err, b.Send(b.ctx, "s", weir.Row{n})); err != nil {
					b.Error(err)
				}
				time.Sleep(200 * time.Microsecond)
			}
		})
		for range 10 {
			b.exec("PAUSE QUERY other;")
			b.Status()
			b.exec("RESUME QUERY other;")
		}
		senders.Wait()
		b.holds("sent", "+,n:300")
		b.gets(sent, strings.Join(want, " "))
		b.gets(published, strings.Join(want, " "))
	})
}

func TestEngineCompanionsShareTheirSubscription(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		publish := func(n int) {
			_, err := b.Publish(b.ctx, "topic://orders", weir.Message{Body: fmt.Appendf(nil, `{"n":%d}`, n)})
			b.ok(err)
		}
		b.exec("CREATE STREAM o (n INT) FROM 'topic://orders' WITH (durable = 'billing'); CREATE QUERY a AS SELECT n FROM o;")
		first := b.follow("a")
		publish(1)
		b.gets(first, "n:1")
		b.exec("CREATE QUERY b AS SELECT n FROM o;")
		second := b.follow("b")
		if notices := b.exec("PAUSE QUERY a;").Notices; len(notices) != 1 {
			b.Errorf("the notices are %q", notices)
		}
		looking, err := b.Select(b.ctx, "SELECT n FROM o")
		b.ok(err)
		publish(2)
		publish(3)
		_, err = looking.Next(b.ctx)
		b.ok(err)
		b.shows("SHOW SUBSCRIPTIONS", "[billing topic://orders  0 2]")
		b.exec("RESUME QUERY b;")
		b.gets(first, "n:2 n:3")
		b.gets(second, "n:2 n:3")
		b.exec("DROP QUERY a; DROP QUERY b; DROP SUBSCRIPTION billing;")
	})
}

func TestEngineFailedQueryLeavesTheOthersAndResumes(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.exec(`CREATE STREAM s (n INT); CREATE QUERY rows AS SELECT n FROM s; CREATE QUERY total AS SELECT SUM(n) AS n FROM s;
			INSERT INTO 'out.jsonl' SELECT n FROM s;`)
		rows := b.follow("rows")
		b.send("s", 1)
		b.file("out.jsonl", "n:1")
		b.write("out.jsonl", "{\"n\":1}\nanother program's\n")
		b.send("s", 2, 4)
		if err := b.Wait(b.ctx, "insert1"); err == nil || b.status("insert1").State != weir.Failed {
			b.Fatalf("the query is %+v, with %v", b.status("insert1"), err)
		}
		b.shows("SHOW QUERIES", "another program")
		b.send("s", 8)
		b.gets(rows, "n:1 n:2 n:4 n:8")
		b.holds("total", "+,n:15")
		b.exec("RESUME QUERY insert1;")
		b.file("out.jsonl", "n:1 n:2 n:4 n:8")
	})
}

func TestEngineLaterStatementsReachRunningQueries(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.exec(`CREATE STREAM s (n INT); CREATE STREAM more (n INT); CREATE TABLE rates (n INT PRIMARY KEY, rate INT); INSERT INTO rates VALUES (1, 10);
			CREATE STREAM old (ts BIGINT, n INT) TIMESTAMP BY ts; INSERT INTO derived SELECT n FROM s;`)
		b.exec("CREATE QUERY total AS SELECT SUM(n) AS n FROM derived; CREATE QUERY rated AS SELECT rate FROM s JOIN rates USING (n);")
		b.exec("CREATE QUERY replayed AS SELECT rate FROM old JOIN rates USING (n);")
		rated, replayed := b.follow("rated"), b.follow("replayed")
		b.send("s", 1)
		b.ok(b.Send(b.ctx, "old", weir.Row{1000, 1}))
		b.exec("UPDATE rates SET rate = 20; INSERT INTO derived SELECT n * 100 FROM more;")
		b.send("s", 1)
		b.ok(b.Send(b.ctx, "old", weir.Row{2000, 1}))
		b.ok(b.Send(b.ctx, "rates", weir.Row{1, 30}))
		b.send("s", 1)
		b.ok(b.Send(b.ctx, "old", weir.Row{3000, 1}, weir.Row{4000, 2}))
		b.send("more", 1)
		b.send("derived", 1000)
		b.gets(rated, "rate:10 rate:20 rate:30")
		b.gets(replayed, "rate:10 rate:20 rate:30")
		b.holds("total", "+,n:1103")
		b.selects("SELECT * FROM rates", "+,n:1,rate:30")
		b.refuses("INSERT INTO more SELECT n FROM derived;", "cycle")
	})
}

func TestEngineWindowsCloseOnTheClock(t *testing.T) {
	b := openEngine(t, weir.Config{})
	f, err := b.Select(b.ctx, "CREATE STREAM s (n INT); SELECT DSTREAM n FROM s [RANGE 100 MS];")
	b.ok(err)
	b.send("s", 7)
	c, err := f.Next(b.ctx)
	if b.ok(err); compact(c.JSON()) != "n:7" {
		t.Errorf("the row that leaves is %s", c.JSON())
	}
	f.Close()
	b.shows("SHOW QUERIES", "[]")
	if why := b.exec("WHY q1").Reports[0].Text; !strings.Contains(why, weir.WhenStopped) {
		t.Errorf("WHY says %s", why)
	}
}

func TestEngineCutsOffOnlyTheSlowFollower(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE STREAM s (n INT); CREATE QUERY q AS SELECT n FROM s;")
	slow := b.follow("q")
	patient, err := b.Follow("q", weir.Following{Wait: true})
	b.ok(err)
	const batches, size = 40, 60_000
	go func() {
		for range batches {
			if err := weir.Send(b.ctx, b.Engine, "s", make([]struct{ N int }, size)...); err != nil {
				t.Error(err)
			}
		}
	}()
	for rows := 0; rows < batches*size; {
		c, err := patient.Next(b.ctx)
		b.ok(err)
		rows += c.Rows.Len()
	}
	if _, err := slow.Next(b.ctx); !errors.Is(err, weir.ErrCutOff) {
		t.Errorf("the slow follower gets %v", err)
	}
}

func TestEngineRefusesBadEventsWhole(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE STREAM s (ts TIMESTAMP, price DECIMAL(5,2), doc JSON) TIMESTAMP BY ts; CREATE QUERY q AS SELECT price, doc FROM s;")
	f := b.follow("q")
	type event struct {
		At    time.Time `weir:"ts"`
		Price *string
		Local int `weir:"-"`
	}
	text := func(format, text string) error { _, err := b.SendText(b.ctx, "s", format, []byte(text)); return err }
	for want, err := range map[string]error{
		"line 2":                 text("jsonl", "{\"ts\":1}\n{\"ts\":2,\"price\":\"dear\"}\n"),
		"line 3":                 text("csv", "ts,price\n1,1\n,2\n"),
		"row 2, price":           b.Send(b.ctx, "s", weir.Row{1, 1, nil}, weir.Row{2, 1e9, nil}),
		"row 1, doc":             b.Send(b.ctx, "s", weir.Row{1, 1, "{"}),
		"the time is NULL":       b.Send(b.ctx, "s", weir.Row{nil, 1, nil}),
		"1 values for 3 columns": b.Send(b.ctx, "s", weir.Row{1}),
		"out of range":           weir.Send(b.ctx, b.Engine, "s", event{}),
		"field Cost":             weir.Send(b.ctx, b.Engine, "s", struct{ Cost int }{}),
	} {
		if !errors.Is(err, weir.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, and not %q", err, want)
		}
	}
	if err := b.Send(b.ctx, "nowhere", weir.Row{1}); !errors.Is(err, weir.ErrNotFound) {
		t.Errorf("the error is %v", err)
	}
	b.exec("CREATE STREAM clicks (page VARCHAR);")
	if _, err := b.SendText(b.ctx, "clicks", "jsonl", []byte(`{"pge":"/"}`)); !errors.Is(err, weir.ErrBadInput) {
		t.Errorf("a misspelt field gives %v", err)
	}
	ended, end := context.WithCancel(b.ctx)
	if end(); !errors.Is(b.Send(ended, "s", weir.Row{1, 1, nil}), context.Canceled) {
		t.Error("a row was sent after its context had ended")
	}
	b.ok(text("jsonl", `[{"ts":1,"doc":{"a": 1}}]`))
	b.ok(text("csv", "price,ts\n1.5,2\n"))
	b.ok(weir.Send(b.ctx, b.Engine, "s", event{At: time.Unix(1, 0), Price: new("2")}, event{At: time.Unix(2, 0)}))
	b.ok(b.Send(b.ctx, "s", weir.Row{3000, float32(2.5), "[1, 2]"}))
	b.gets(f, "price:null,doc:a:1 price:1.50,doc:null price:2.00,doc:null price:null,doc:null price:2.50,doc:[1,2]")
}

func TestEngineStatus(t *testing.T) {
	b := openEngine(t, weir.Config{MaxQueries: 3})
	b.exec("CREATE STREAM s (n INT); CREATE QUERY q AS SELECT SUM(10 / n) AS n FROM s [ROWS 5]; INSERT INTO 'out.jsonl' SELECT n FROM s WHERE n > 1;")
	b.send("s", 0, 1, 2)
	b.ok(b.Flush(b.ctx))
	b.selects("SELECT reason FROM errors", "reason:division by zero")
	b.exec("CREATE QUERY third AS SELECT * FROM s")
	if err := b.refusal("SELECT 1", "at most 3"); !errors.Is(err, weir.ErrLimit) {
		t.Errorf("the error is %#v", err)
	}
	var status weir.Status
	nodes := map[string]weir.Node{}
	b.until("the state is measured", func() (measured bool) {
		status = b.Status()
		for _, node := range status.Nodes {
			nodes[node.ID], measured = node, measured || node.Query == "q" && node.StateBytes > 0
		}
		return measured
	})
	for _, edge := range status.Edges {
		if nodes[edge.From].Label == "" || nodes[edge.To].Label == "" {
			t.Errorf("the edge %v leads nowhere", edge)
		}
	}
	if nodes["source:s"].Rows != 3 || nodes["destination:out.jsonl"].Rows != 1 || status.BadRows != 1 || len(status.RecentBadRows) != 1 || status.Checkpoints.Count == 0 {
		t.Errorf("the status is %+v", status)
	}
}

func TestEngineRunsScriptsApartOrInItsCatalog(t *testing.T) {
	b := openEngine(t, weir.Config{State: t.TempDir()})
	run := func(text string) (string, int) {
		var out strings.Builder
		printer, err := weir.NewPrinter("trace", &out)
		b.ok(err)
		request := b.request(text)
		request.Restricted = true
		bad, err := b.Run(b.ctx, request, weir.Output{Printer: printer})
		return out.String(), weir.ExitStatus(err, bad)
	}
	for range 2 {
		if out, status := run("CREATE STREAM s (n INT); CREATE QUERY q AS SELECT 6 / n AS n FROM s; AT 5 INSERT INTO s VALUES (2), (0);"); out != "q @5 + {\"n\":3}\n" || status != weir.StatusBadRows {
			t.Errorf("apart, it gives %q and %d", out, status)
		}
	}
	if _, status := run("CREATE TABLE t (n INT); INSERT INTO t VALUES (1); CREATE STREAM s (n INT); CREATE QUERY q AS SELECT n FROM s;"); status != weir.StatusDone || b.status("q").State != weir.Running {
		t.Errorf("a script that defines gives %d", status)
	}
	if out, status := run("SELECT n FROM t"); out != "q1 @0 + {\"n\":1}\n" || status != weir.StatusDone {
		t.Errorf("in the catalog, it gives %q and %d", out, status)
	}
	for _, text := range []string{"SELECT n FROM nowhere", "AT 5 INSERT INTO s VALUES (1)"} {
		if _, status := run(text); status != weir.StatusRefused {
			t.Errorf("%s gives %d", text, status)
		}
	}
}

func TestEngineCloseLeavesNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	endless := weir.NewSource(func(ctx context.Context) iter.Seq2[struct{ N int }, error] {
		return func(yield func(struct{ N int }, error) bool) {
			for yield(struct{ N int }{1}, nil) {
			}
		}
	})
	b := openEngine(t, weir.Config{Sources: map[string]weir.Source{"ones": endless}})
	b.exec(`CREATE STREAM s (n INT); CREATE QUERY a AS SELECT COUNT(*) FROM s [RANGE 1 HOUR]; CREATE QUERY b AS SELECT * FROM 'go://ones';
		CREATE STREAM m (n INT) FROM 'topic://m'; INSERT INTO 'topic://n' SELECT * FROM m; SELECT * FROM 'demo://ticks';`)
	stuck, err := b.Follow("b", weir.Following{Wait: true})
	b.ok(err)
	b.send("s", 1)
	b.until("the follower holds its query up", func() bool { return b.status("b").Progress.RowsOut > 1<<16 })
	b.ok(b.Close())
	if err := stuck.Each(b.ctx, func(*weir.Chunk) error { return nil }); !errors.Is(err, weir.ErrClosed) {
		t.Errorf("the follower gets %v", err)
	}
	if _, err := b.Exec(b.ctx, "SELECT 1"); !errors.Is(err, weir.ErrClosed) || !errors.Is(b.Send(b.ctx, "s", weir.Row{1}), weir.ErrClosed) {
		t.Errorf("a closed engine gives %v", err)
	}
	b.until("the goroutines have ended", func() bool { return runtime.NumGoroutine() <= before })
}

func TestEngineRunsAThousandQueriesInOneJob(t *testing.T) {
	b := openEngine(t, weir.Config{State: t.TempDir()})
	script := "CREATE STREAM s (n INT);"
	for i := range 1000 {
		script += fmt.Sprintf("CREATE QUERY a%d AS SELECT n FROM s WHERE n = %d;", i, i)
	}
	b.exec(script)
	last := b.follow("a999")
	b.send("s", 999, 5)
	b.exec("DROP QUERY a5;")
	b.send("s", 999)
	b.gets(last, "n:999 n:999")
	if status := b.Status(); len(status.Queries) != 999 || status.Checkpoints.Count > 100 {
		t.Errorf("%d queries have taken %d checkpoints", len(status.Queries), status.Checkpoints.Count)
	}
}

func TestEngineBareQueryOutlastsAFailedDrop(t *testing.T) {
	b := openEngine(t, weir.Config{})
	f, err := b.Select(b.ctx, "CREATE STREAM s (n INT); SELECT ISTREAM SUM(n) AS n FROM s;")
	b.ok(err)
	b.send("s", 1)
	b.gets(f, "n:1")
	b.refuses("DROP QUERY q1; CREATE STREAM m (n INT) FROM 'missing.jsonl'; CREATE QUERY m AS SELECT * FROM m;", "missing.jsonl")
	b.send("s", 2)
	b.gets(f, "n:3")
	b.exec("DROP QUERY q1;")
	if _, err := f.Next(b.ctx); !errors.Is(err, weir.ErrDropped) {
		t.Errorf("its follower gets %v", err)
	}
}

func TestEngineJoinsAKafkaApplication(t *testing.T) {
	if os.Getenv("WEIR_KAFKA") == "" {
		t.Skip("WEIR_KAFKA is not set")
	}
	b := openEngine(t, weir.Config{})
	name := fmt.Sprint("engine-", time.Now().UnixNano())
	topic := "'kafka://" + os.Getenv("WEIR_KAFKA") + "/" + name + "'"
	next := func(f *weir.Follower, want string) {
		c, err := f.Next(b.ctx)
		if b.ok(err); compact(c.JSON()) != want {
			t.Fatalf("%s gives %s, and not %s", f.Info.Name, c.JSON(), want)
		}
	}
	b.exec("INSERT INTO " + topic + " (n) VALUES (1);")
	f, err := b.Select(b.ctx, "CREATE STREAM k (n INT) FROM "+topic+" WITH (durable = '"+name+"'); CREATE QUERY q AS SELECT n FROM k;")
	b.ok(err)
	next(f, "n:1")
	b.shows("SHOW CLUSTER", "read k")
	b.exec("PAUSE QUERY q;")
	b.exec("INSERT INTO " + topic + " (n) VALUES (2);")
	b.selects("SELECT n FROM k LIMIT 2", "n:1 n:2")
	b.shows("SHOW SUBSCRIPTIONS", name)
	b.exec("RESUME QUERY q;")
	next(f, "n:2")
	b.exec("DROP QUERY q; DROP SUBSCRIPTION `" + name + "`;")
}

func TestEngineAppliesNothingForAContextThatHasEnded(t *testing.T) {
	b := openEngine(t, weir.Config{})
	ctx, cancel := context.WithCancel(b.ctx)
	cancel()
	for range 20 {
		if _, err := b.Exec(ctx, "CREATE STREAM s (n INT)"); !errors.Is(err, context.Canceled) || len(b.Catalog()) != 1 {
			t.Fatalf("it gives %v, and the catalog has %v", err, b.Catalog())
		}
	}
}
