package weir_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir"
)

// picture gives the nodes by their labels, and the edges as "from > to".
func picture(status weir.Status) (nodes map[string]weir.Node, edges []string) {
	nodes, labels := map[string]weir.Node{}, map[string]string{}
	for _, node := range status.Nodes {
		nodes[node.Label], labels[node.ID] = node, node.Label
	}
	for _, edge := range status.Edges {
		edges = append(edges, labels[edge.From]+" > "+labels[edge.To])
	}
	slices.Sort(edges)
	return nodes, edges
}

func TestEngineDrawsAnInsertBetweenItsSourceAndItsTarget(t *testing.T) {
	for name, declared := range map[string]string{"stream": "CREATE STREAM s (n INT);", "table": "CREATE TABLE s (n INT);", "undeclared": ""} {
		t.Run(name, func(t *testing.T) {
			b := openEngine(t, weir.Config{})
			b.exec("CREATE STREAM a (n INT);" + declared + "INSERT INTO s SELECT * FROM a WHERE n > 1; CREATE QUERY first AS SELECT * FROM s")
			b.exec("CREATE QUERY second AS SELECT * FROM S")
			b.send("a", 1, 2, 3)
			b.ok(b.Flush(b.ctx))
			nodes, edges := picture(b.Status())
			if want := []string{"Filter n > 1 > INSERT INTO s", "INSERT INTO s > s", "a > Filter n > 1"}; len(edges) < 3 || !slices.Equal(slices.DeleteFunc(slices.Clone(edges), func(edge string) bool {
				return !strings.Contains(edge, "INSERT") && !strings.Contains(edge, "Filter")
			}), want) {
				t.Errorf("the edges are %q", edges)
			}
			if nodes["a"].Rows != 3 || nodes["INSERT INTO s"].Rows != 2 || nodes["s"].Rows != 2 || nodes["second"].Rows != 2 {
				t.Errorf("the nodes are %+v", nodes)
			}
		})
	}
}

// startApplication runs the query sums over a new topic with three rows, and returns its address.
func (b *bench) startApplication() (address string) {
	broker, topic := os.Getenv("WEIR_KAFKA"), fmt.Sprint("status-", time.Now().UnixNano())
	if broker == "" {
		b.Skip("WEIR_KAFKA is not set")
	}
	address = fmt.Sprintf("'kafka://%s/%s'", broker, topic)
	b.ok(b.Wait(b.ctx, b.exec("INSERT INTO " + address + " (k, n) VALUES ('a', 1), ('b', 2), ('c', 3)").Queries[0].Name))
	b.exec("CREATE STREAM s (k VARCHAR, n INT) FROM " + address + " WITH (durable = '" + topic + `', start = 'earliest');
		CREATE QUERY sums AS SELECT k, SUM(n) AS n FROM s [RANGE 1 HOUR] WHERE n > 1 GROUP BY k`)
	return address
}

func (b *bench) comesToHold(query, want string) {
	b.Helper()
	b.until(query+" holds "+want, func() bool {
		f := b.follow(query)
		defer f.Close()
		rows, err := f.Next(b.ctx)
		b.ok(err)
		return compact(rows.JSON()) == want
	})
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

func TestEngineExplainsItsOwnDelivery(t *testing.T) {
	for _, c := range []struct{ state, statement, want string }{
		{"", "SELECT * FROM s", "Delivery: best_effort, since a follower gets rows only while it is connected"},
		{"", "INSERT INTO 'out.jsonl' SELECT * FROM s", "Delivery: at_most_once, since without --state the rows that are sent to s end with the process"},
		{t.TempDir(), "INSERT INTO 'out.jsonl' SELECT * FROM s", "Delivery: exactly_once"},
	} {
		b := openEngine(t, weir.Config{State: c.state})
		if got := b.exec("CREATE STREAM s (n INT); EXPLAIN " + c.statement).Reports[0].Text; !strings.Contains(got, c.want) {
			t.Errorf("%s gives\n%s", c.statement, got)
		}
	}
}

func TestEngineNamesTheQueriesOfAStreamThatIsGone(t *testing.T) {
	for _, edit := range []string{"DROP STREAM s", "CREATE OR REPLACE STREAM s (n INT)"} {
		b := openEngine(t, weir.Config{})
		b.exec("CREATE STREAM s (n INT); CREATE QUERY q AS SELECT * FROM s; CREATE QUERY gone AS SELECT * FROM s")
		want := []string{"q still reads the former s, to which nothing can be sent any more; replace or drop that query too"}
		if got := b.exec(edit + "; DROP QUERY gone").Notices; !slices.Equal(got, want) {
			t.Errorf("%s says %q", edit, got)
		}
		if got := b.exec("CREATE STREAM other (n INT)").Notices; got != nil {
			t.Errorf("a later request says %q", got)
		}
	}
}
