package weir_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/checkpoint"
)

func (b *bench) reopen(config weir.Config) {
	b.Helper()
	b.ok(b.Close())
	reopened, err := weir.Open(b.ctx, config)
	b.ok(err)
	b.Engine = reopened
}

func parameters(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1], true
			}
		}
		return "", false
	}
}

func TestEngineGoesOnAfterARestart(t *testing.T) {
	config := weir.Config{State: t.TempDir()}
	b := openEngine(t, config)
	b.write("names.csv", "n,name\n1,one\n")
	app := b.request(`CREATE STREAM s (n INT); CREATE TABLE t (n INT); INSERT INTO t VALUES (${first}); CREATE TABLE names FROM 'names.csv';
		CREATE FUNCTION s(x) AS x * ${first}; CREATE VIEW v AS SELECT n FROM s; CREATE OR REPLACE VIEW v AS SELECT s(n) AS n FROM v;
		CREATE QUERY total AS SELECT SUM(n) AS n FROM v; CREATE QUERY held AS SELECT COUNT(*) AS n FROM s; INSERT INTO 'out.jsonl' SELECT n FROM s;
		CREATE QUERY once AS SELECT COUNT(*) AS n FROM 'names.csv';`)
	app.Parameters, app.Ensure = map[string]string{"first": "10"}, true
	for round := range 3 {
		_, err := b.Do(b.ctx, app)
		b.ok(err)
		if b.send("s", 1); round == 0 {
			b.holds("held", "+,n:1")
			b.exec("PAUSE QUERY held; INSERT INTO 'queue://q' VALUES (1); CREATE STREAM gone (n INT); DROP STREAM gone;")
			b.ok(b.Wait(b.ctx, "once"))
		}
		b.reopen(config)
	}
	b.holds("total", "+,n:30")
	b.holds("held", "+,n:1")
	b.shows("SHOW QUERIES", "[once ended")
	b.exec("RESUME QUERY held;")
	b.holds("held", "+,n:3")
	b.file("out.jsonl", "n:1 n:1 n:1")
	b.selects("SELECT * FROM t", "+,n:10")
	b.shows("SHOW SUBSCRIPTIONS", "queue://q  0 1]")
	if _, err := weir.Open(b.ctx, config); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second engine on the folder gives %v", err)
	}
	b.exec("DROP QUERY total; DROP QUERY held; DROP QUERY once; DROP QUERY insert1;")
	if jobs, err := os.ReadDir(filepath.Join(config.State, "jobs")); err != nil || len(jobs) > 0 {
		t.Errorf("the jobs %v are left, with %v", jobs, err)
	}
}

func TestEngineStoresNoSecret(t *testing.T) {
	config := weir.Config{State: t.TempDir(), Parameters: parameters("pw", "hunter2")}
	b := openEngine(t, config)
	const stream = "CREATE STREAM k (n INT) FROM 'amqp://broker.invalid/queue/k' WITH (user = 'me', password = '%s');"
	b.refuses(fmt.Sprintf(stream, "hunter2"), "write ${name}")
	given := b.request(fmt.Sprintf(stream, "${mine}"))
	given.Parameters = map[string]string{"mine": "hunter2"}
	if _, err := b.Do(b.ctx, given); err == nil || !strings.Contains(err.Error(), "write ${name}") {
		t.Errorf("a request's own secret gives %v", err)
	}
	b.exec(fmt.Sprintf(stream, "${pw}") + `CREATE STREAM s (n INT); INSERT INTO 'http://hook.invalid/' WITH (headers = '{"Authorization": "Bearer ${pw}"}') SELECT * FROM s;`)
	b.reopen(config)
	b.shows("SHOW STREAMS", "amqp://broker.invalid")
	b.ok(b.Close())
	b.ok(filepath.WalkDir(config.State, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("hunter2")) {
			t.Errorf("%s has the secret", path)
		}
		return err
	}))
	if _, err := weir.Open(b.ctx, weir.Config{State: config.State}); err == nil || !strings.Contains(err.Error(), "`pw` has no value") {
		t.Errorf("without the parameter, Open gives %v", err)
	}
}

func TestEngineSharesItsFolderWithScripts(t *testing.T) {
	var healthy atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer hook.Close()
	config := weir.Config{State: t.TempDir()}
	b := openEngine(t, config)
	b.exec("CREATE STREAM o (n INT) FROM 'topic://orders' WITH (durable = 'billing'); CREATE QUERY total AS SELECT SUM(n) AS n FROM o;")
	b.ok(b.Close())
	_, err := weir.Run(b.ctx, weir.Options{State: &weir.State{Folder: config.State}}, weir.Printer{},
		weir.Script{Text: "INSERT INTO 'topic://orders' (n) VALUES (5); INSERT INTO '" + hook.URL + "' WITH (retries = 0) VALUES (1);"})
	b.ok(err)
	b.reopen(config)
	b.until("the message's instant closes", func() bool { return b.status("total").Progress.RowsOut > 0 })
	b.holds("total", "+,n:5")
	healthy.Store(true)
	b.shows("SHOW FAULTS", "recovery required")
	b.shows("RETRY ALL FAULTS", "delivered")
}

const killedState = "WEIR_TEST_KILLED_ENGINE"

// sendUntilKilled goes on from the number of events that the catalog's query has had, and prints each that has been taken.
func sendUntilKilled(t *testing.T, folder string) {
	b := openEngine(t, weir.Config{State: filepath.Join(folder, "state"), CheckpointEvery: 10 * time.Millisecond})
	b.folder = folder
	app := b.request(`CREATE STREAM s (n INT); CREATE STREAM copied (n INT); CREATE QUERY tally AS SELECT COUNT(*) AS n FROM s;
		INSERT INTO 'out.jsonl' SELECT n FROM copied; CREATE QUERY other AS SELECT COUNT(*) AS n FROM s;`)
	for _, text := range []string{app.Scripts[0].Text, "INSERT INTO copied SELECT n FROM s;"} {
		app.Scripts[0].Text, app.Ensure = text, true
		_, err := b.Do(b.ctx, app)
		b.ok(err)
	}
	for n := b.tally(); ; n++ {
		if n%2 == 0 {
			b.send("s", n)
		} else {
			b.exec(fmt.Sprintf("INSERT INTO s VALUES (%d); %s QUERY other;", n, map[bool]string{true: "PAUSE", false: "RESUME"}[n%16 == 1]))
		}
		fmt.Println(n)
	}
}

func (b *bench) tally() int {
	b.ok(b.Flush(b.ctx))
	f := b.follow("tally")
	defer f.Close()
	first, err := f.Next(b.ctx)
	if b.ok(err); first.Rows.Len() == 0 {
		return 0
	}
	return int(first.Rows.Columns[0].Ints[0])
}

func TestEngineSurvivesKills(t *testing.T) {
	if folder := os.Getenv(killedState); folder != "" {
		sendUntilKilled(t, folder)
	}
	folder, taken, random := t.TempDir(), 0, rand.New(rand.NewPCG(1, 2))
	for range 8 {
		ctx, kill := context.WithCancel(t.Context())
		child := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestEngineSurvivesKills$")
		child.Env = append(os.Environ(), killedState+"="+folder, "TMPDIR="+folder)
		output, err := child.StdoutPipe()
		if err = errors.Join(err, child.Start()); err != nil {
			t.Fatal(err)
		}
		for lines, left := bufio.NewScanner(output), 1+random.IntN(40); lines.Scan(); {
			n, err := strconv.Atoi(lines.Text())
			if err != nil || n < taken {
				t.Errorf("after %d events the engine says: %s", taken, lines.Text())
			}
			if taken, left = n+1, left-1; left == 0 {
				time.AfterFunc(time.Duration(random.IntN(5000))*time.Microsecond, kill)
			}
		}
		kill()
		_ = child.Wait() // it has been killed
	}
	b := openEngine(t, weir.Config{State: filepath.Join(folder, "state")})
	b.folder = folder
	var want []string
	for n := range b.tally() {
		want = append(want, fmt.Sprint("n:", n))
	}
	if len(want) < taken || len(want) > taken+1 {
		t.Errorf("%d events were taken, and %d are counted", taken, len(want))
	}
	b.file("out.jsonl", strings.Join(want, " "))
	b.exec("RESUME QUERY other;")
	b.holds("other", fmt.Sprint("+,n:", len(want)))
}

var writeCatalog = flag.Bool("write-catalog", false, "make testdata/catalog-v1, which is only ever done for a new version")

func TestEngineReadsCatalogVersion1(t *testing.T) {
	const fixture = "testdata/catalog-v1"
	if *writeCatalog {
		b := openEngine(t, weir.Config{State: fixture, VirtualTime: true})
		b.folder = "/"
		b.exec(`CREATE STREAM s (ts BIGINT, n INT) TIMESTAMP BY ts; CREATE STREAM more (n INT); CREATE STREAM joined (n INT);
			CREATE TABLE t (n INT PRIMARY KEY, name VARCHAR); INSERT INTO t VALUES (1, 'one'), (2, 'two'); UPDATE t SET name = 'TWO' WHERE n = 2;
			CREATE FUNCTION twice(x) AS x * 2; INSERT INTO joined SELECT twice(n) FROM s;
			CREATE QUERY total AS SELECT SUM(n) AS n FROM joined [RANGE 10 SECONDS]; CREATE QUERY held AS SELECT name FROM s JOIN t USING (n);`)
		b.exec("INSERT INTO joined SELECT n FROM more; PAUSE QUERY held; INSERT INTO s VALUES (1000, 1), (2000, 2); AT 3000 INSERT INTO more VALUES (100);")
		b.ok(b.Flush(b.ctx))
		b.exec("ADVANCE TIME TO 4000;")
		b.holds("total", "+,n:106")
		b.ok(b.Close())
	}
	config := weir.Config{State: t.TempDir()}
	if err := os.CopyFS(config.State, os.DirFS(fixture)); err != nil {
		t.Fatal(err)
	}
	b := openEngine(t, config)
	b.holds("total", "+,n:106")
	held := b.follow("held")
	b.exec("RESUME QUERY held; INSERT INTO s VALUES (5000, 1); ADVANCE TIME TO 11500;")
	b.gets(held, "name:one name:TWO name:one")
	b.holds("total", "+,n:106")
	b.exec("ADVANCE TIME TO 13500;")
	b.holds("total", "+,n:2")
	b.ok(b.Close())

	values, err := store.Open(filepath.Join(config.State, "broker"), checkpoint.RealDisk{})
	b.ok(err)
	store.Set(values, "engine/version", 2)
	b.ok(values.Close())
	if _, err := weir.Open(b.ctx, config); err == nil || !strings.Contains(err.Error(), "newer weir") {
		t.Errorf("a newer catalog gives %v", err)
	}
}
