package weir_test

import (
	"slices"
	"strings"
	"testing"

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
