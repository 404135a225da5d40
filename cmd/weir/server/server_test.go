package server

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

const counting = "CREATE STREAM s (k VARCHAR, n INT); CREATE QUERY totals AS SELECT k, SUM(n) AS n FROM s GROUP BY k; CREATE QUERY events AS SELECT n FROM s;"

func TestStatements(t *testing.T) {
	s := start(t)
	for _, contentType := range []string{"", "application/x-www-form-urlencoded", "application/json", "text/plain; charset=utf-8", ";;"} {
		s.same(s.expect(200, "POST /v1/statements", "SELECT 1 + 1 AS n, 'a&b=%41' AS t", "Content-Type", contentType), `{"n":2,"t":"a&b=%41"}`+"\n")
	}
	s.same(s.submit("\ufeffCREATE TABLE t (n INT); INSERT INTO t VALUES (3)"), "")
	s.same(s.expect(200, "POST /v1/statements?format=csv", "SELECT 1 AS n"), "n\n1\n")
	s.has(s.submit("SHOW TABLES"), `{"name":"t",`)
	s.expect(400, "POST /v1/statements?format=xml", "SELECT 1")
	s.expect(400, "POST /v1/statements", "{", "Content-Type", wire.SubmissionType)
	s.has(s.expect(200, "POST /v1/statements?format=frames", counting+"EXPLAIN SELECT 1; SELECT 1 / 0 AS n; SELECT 2 AS n"),
		`{"started":["totals","events"]}`, `{"report":{"rows":[],"text":`, `{"shapes":[{"query":"q1","columns":[{"name":"n","type":"BIGINT"}],"relation":false},`,
		`"reason":"division by zero"`, `{"rows":[{"_query":"q2","n":2}]}`, `{"end":{"status":3,"bad_rows":1}}`)
	response := s.open("POST /v1/statements", "SELECT 1 / 0")
	s.read(response)
	s.same(response.Trailer.Get(statusTrailer), "3")
	s.same(s.expect(200, "POST /v1/statements?format=trace", "CREATE STREAM s (n INT); SELECT * FROM s; AT 5 INSERT INTO s VALUES (1)"), "q1 @5 + {\"n\":1}\n")
}

func TestBadRowsAndNoticesAreInTheBody(t *testing.T) {
	s := start(t)
	script := "CREATE STREAM s (n INT); SELECT 6 / n AS n FROM s; AT 1 INSERT INTO s VALUES (2)" + strings.Repeat(", (0)", toldBadRows+5)
	answer := s.submit(script)
	s.has(answer, `{"n":3}`+"\n", `{"_notice":"this script moves time`, `{"_bad_row":{"source":`, `"reason":"division by zero"`)
	if strings.Count(answer, `{"_bad_row":`) != toldBadRows || !strings.HasSuffix(answer, "\n"+`{"_bad_rows":105}`+"\n") {
		t.Errorf("the answer is\n%s", answer)
	}
	s.has(s.expect(200, "POST /v1/statements?format=table", script), "\n3\n", "105 bad rows\n")
	s.same(s.expect(200, "POST /v1/statements?format=csv", script), "n\n3\n")
}

func TestAScriptIsAppliedWholeOrNotAtAll(t *testing.T) {
	s := start(t)
	s.submit("CREATE TABLE t (n INT)")
	script := "CREATE STREAM s (n INT); INSERT INTO t VALUES (1);\n SELECT 'é', missing FROM s"
	for _, route := range []string{"POST /v1/statements", "POST /v1/check"} {
		var p wire.Problem
		if err := json.Unmarshal([]byte(s.expect(400, route, script)), &p); err != nil {
			t.Fatal(err)
		}
		s.same(fmt.Sprint(p.Line, p.Column, p.EndLine, p.EndColumn, p.Status), "2 14 2 21 2")
		s.has(p.Text, "input:2:14: "+p.Message)
	}
	s.expect(204, "POST /v1/check", strings.Replace(script, "missing", "n", 1))
	s.same(s.submit("SELECT * FROM t"), "")
	s.expect(400, "POST /v1/statements", "DESCRIBE s")
}

func TestAnAnswerThatFailsDoesNotLookComplete(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "n.csv"), []byte("n\n1\nx\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := start(t, func(c *setup) { c.engine.Access.Folders = []string{folder} })
	s.submit("CREATE STREAM s (n INT) FROM 'n.csv' WITH (on_error = 'fail')")
	s.has(s.submit("SELECT * FROM s"), `{"_error":`)
	csv := s.listen("POST /v1/statements?format=csv", "SELECT * FROM s")
	if text, err := io.ReadAll(csv.lines); err == nil {
		t.Errorf("the answer ends well after %q", text)
	}
	s.expect(422, "POST /v1/statements", "SELECT * FROM 'missing.csv'")
}

func TestPublishingEvents(t *testing.T) {
	s := start(t)
	s.submit(counting)
	rows := s.listen("POST /v1/statements", "SELECT n FROM s")
	defer rows.close()
	const route = "POST /v1/streams/S/events"
	s.same(s.expect(200, route, "{\"n\":1}\n{\"n\":2}\n"), "{\"accepted\":2}\n")
	s.expect(200, route, "{\n  \"n\": 3\n}")
	s.has(s.expect(400, route, "{\"n\":0}\n{\"n\":\"x\"}"), "line 2")
	s.expect(200, route, `[{"n":4},{"n":5}]`)
	s.expect(200, route, "k,n\na,6\n", "Content-Type", "text/csv; charset=utf-8")
	s.same(s.expect(200, route, ""), "{\"accepted\":0}\n")
	rows.gives(`{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`, `{"n":5}`, `{"n":6}`)
	s.expect(404, "POST /v1/streams/missing/events", "{}")
}

func TestPublishingMessages(t *testing.T) {
	s := start(t)
	s.has(s.expect(200, "POST /v1/topics/nobodys/messages", "{}"), "no subscriber")
	for _, kind := range []string{"topic", "queue"} {
		s.submit(fmt.Sprintf(`CREATE STREAM %s_in (n INT) FROM '%[1]s://orders' WITH (selector = "site = 'eu' AND n > 0");
			CREATE QUERY %[1]s_out AS SELECT n FROM %[1]s_in`, kind))
		rows, route := s.listen("GET /v1/queries/"+kind+"_out/follow", ""), "POST /v1/"+kind+"s/orders/messages?properties=site,n"
		for _, bad := range []string{`{"site":"eu","n":9} 7`, `{"site":"eu","n":9} x`, `{"site":"eu","n":9} {"n":`, `[{"site":"eu","n":9}`, `{"site":[]}`, `{} tru`, `{} ]`} {
			s.expect(400, route, bad)
		}
		s.has(s.expect(200, route, `{"site":"eu","n":1} [{"site":"us","n":2}, {"site":"eu","n":3}]`+"\n"), `"accepted":3`)
		s.expect(200, route, "site,n\neu,0\neu,4\n", "Content-Type", "text/csv")
		rows.gives("event: start", `data: {"query":"`+kind+`_out","columns":[{"name":"n","type":"BIGINT"}],"relation":false}`, `data: {"n":1}`, `data: {"n":3}`, `data: {"n":4}`)
		rows.close()
	}
}

const eventsStart = `data: {"query":"events","columns":[{"name":"n","type":"BIGINT"}],"relation":false}`

func TestFollowing(t *testing.T) {
	s := start(t)
	s.submit(counting + `INSERT INTO s VALUES ('a', 1), ('a', 2)`)
	s.await("GET /metrics", `weir_query_rows_out_total{query="totals"} 1`)
	totals := s.listen("GET /v1/queries/totals/follow", "")
	totals.gives("event: start", `data: {"query":"totals","columns":[{"name":"k","type":"VARCHAR"},{"name":"n","type":"BIGINT"}],"relation":true}`, `data: {"_op":"+","k":"a","n":3}`)
	s.expect(200, "POST /v1/streams/s/events", `{"k":"a","n":4}`+"\n"+`{"k":"b\n\nevent: end","n":5}`)
	totals.gives(`data: {"_op":"-","k":"a","n":3}`, `data: {"_op":"+","k":"a","n":7}`, `data: {"_op":"+","k":"b\n\nevent: end","n":5}`)
	s.has(s.expect(200, "GET /v1/queries/totals/why", ""), "Aggregate", `"sentence":`)
	s.submit("DROP QUERY totals")
	totals.gives("event: end", `data: {"reason":"ended","error":"the query has been dropped"}`)
	s.expect(404, "GET /v1/queries/missing/follow", "")

	events, bare := s.listen("GET /v1/queries/events/follow?batch=true&recent=2", ""), s.listen("POST /v1/statements", "SELECT * FROM s")
	events.gives("event: start", eventsStart, "event: rows", `data: {"n":4}`, `data: {"n":5}`)
	s.stop()
	events.gives("event: end", `data: {"reason":"shutdown","error":"the server is stopping"}`)
	bare.gives(`{"_error":"the server is stopping"}`)
}

func TestSilentAnswersAreKeptAlive(t *testing.T) {
	s := start(t, func(c *setup) { c.Limits.KeepAlive = 20 * time.Millisecond })
	s.submit(counting)
	s.listen("GET /v1/queries/events/follow", "").gives("event: start", eventsStart, ": alive", ": alive")
	frames := s.listen("POST /v1/statements?format=frames", "SELECT * FROM s")
	for alive := 0; alive < 2; {
		if line, err := frames.lines.ReadString('\n'); err != nil {
			t.Fatal(err)
		} else if line == "{}\n" {
			alive++
		}
	}
	frames.close()
	// A bare query ends with its client.
	s.await("GET /metrics", `weir_queries{state="running"} 2`)
}

func TestASlowFollowerStallsNothingAndIsTold(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.submit(counting)
	slow, bare := s.listen("GET /v1/queries/events/follow", ""), s.listen("POST /v1/statements", "SELECT n FROM s")
	defer bare.close()
	s.listen("GET /v1/queries/events/follow", "").close()
	// These are more than a socket and a follower's queue hold together.
	for batch, sent := strings.Repeat(`{"n":1000000}`+"\n", 100_000), 0; sent < 30; sent++ {
		s.expect(200, "POST /v1/streams/s/events", batch)
	}
	s.await("GET /metrics", `weir_query_rows_out_total{query="events"} 3e+06`)
	text, err := io.ReadAll(slow.lines)
	if err != nil {
		t.Fatal(err)
	}
	s.has(string(text[len(text)-200:]), "event: end\ndata: {\"reason\":\"cut_off\"")
	s.await("GET /metrics", "weir_followers_cut_off_total 1")
}

func TestStatusAndMetrics(t *testing.T) {
	s := start(t, func(c *setup) { c.engine.State, c.Durable = t.TempDir(), true })
	s.submit(counting + "INSERT INTO 'topic://out' SELECT 10 / n AS n FROM s; INSERT INTO s VALUES ('a', 0), ('b', 2)")
	for _, metric := range []string{`weir_query_rows_in_total{query="totals"} 2`, `weir_query_rows_out_total{query="insert1"} 1`, "weir_bad_rows_total 1", "weir_faults 0",
		`weir_query_bad_rows_total{query="insert1"} 1`, `weir_query_rows_out_total{query="totals"} 2`,
		`weir_stream_rows_total{stream="s"} 2`, "weir_checkpoints_total", "weir_query_lag_seconds", "weir_query_state_bytes"} {
		s.await("GET /metrics", metric)
	}
	var status wire.Status
	if err := json.Unmarshal([]byte(s.expect(200, "GET /v1/status", "")), &status); err != nil {
		t.Fatal(err)
	}
	s.same(status.LatestBadRows[0].Reason, "division by zero")
	var network strings.Builder
	for _, node := range status.Nodes {
		fmt.Fprintln(&network, node.Kind, node.Label, node.Queries, len(node.Inputs), node.Rows)
	}
	s.has(network.String(), "source s [totals events insert1] 0 2\n", "destination totals [totals] 1 2\n", "operator insert1 [insert1] 1 1\n", "destination topic://out [insert1] 1 1\n")
}

func TestAnInsertWorksForTheReadersOfItsStream(t *testing.T) {
	s := start(t)
	s.submit("CREATE STREAM a (n INT); CREATE STREAM s (n INT); INSERT INTO s SELECT * FROM a; CREATE QUERY q AS SELECT * FROM s")
	var status wire.Status
	if err := json.Unmarshal([]byte(s.expect(200, "GET /v1/status", "")), &status); err != nil {
		t.Fatal(err)
	}
	var network strings.Builder
	for _, node := range status.Nodes {
		fmt.Fprintln(&network, node.Label, node.Queries, len(node.Inputs))
	}
	s.same(network.String(), "a [q] 0\nINSERT INTO s [q] 1\ns [q] 1\nq [q] 1\n")
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	s := start(t)
	s.has(s.expect(404, "POST /v1/nothing", ""), `{"error":"there is no such route`)
	s.has(s.expect(405, "GET /v1/statements", ""), `{"error":"this route takes POST"`)
	s.has(s.expect(405, "POST /v1/status", ""), `{"error":"this route takes GET"`)
	s.has(s.expect(400, "POST /v1/topics/t/messages", `{"a":1}{"a":`), "message 2: the body ends in the middle of its JSON")
	s.has(s.expect(400, "POST /v1/statements", "SELECT '${HOME}'"), "cannot read the server's environment", "--allow-param HOME")
}
