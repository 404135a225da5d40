package weir_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
)

// churner changes the table t at random, by much more than it holds, and knows what it should then hold.
type churner struct {
	*bench
	random *rand.Rand
	want   map[int]int
}

func (c *churner) churn(rounds int) {
	padding := strings.Repeat("x", 1000)
	for range rounds {
		rows := make([]weir.Row, 100)
		for i := range rows {
			key, n := c.random.IntN(20), c.random.IntN(1000)
			rows[i], c.want[key] = weir.Row{key, n, padding}, n
		}
		c.ok(c.Send(c.ctx, "t", rows...))
		switch key := c.random.IntN(40); c.random.IntN(4) {
		case 0:
			c.exec(fmt.Sprint("DELETE FROM t WHERE k = ", key))
			delete(c.want, key)
		case 1:
			c.exec(fmt.Sprint("UPDATE t SET n = n + 1 WHERE k >= ", key))
			for k := range c.want {
				if k >= key {
					c.want[k]++
				}
			}
		}
	}
}

func (c *churner) check() {
	c.Helper()
	var rows []string
	for _, key := range slices.Sorted(maps.Keys(c.want)) {
		rows = append(rows, fmt.Sprintf("+,k:%d,n:%d", key, c.want[key]))
	}
	c.selects("SELECT k, n FROM t ORDER BY k", strings.Join(rows, " "))
}

func (b *bench) kept(name string) int64 {
	entries := b.Catalog()
	return entries[slices.IndexFunc(entries, func(e weir.Entry) bool { return e.Name == name })].Kept
}

func TestATableKeepsItsRowsAndNotItsPast(t *testing.T) {
	const columns = "CREATE TABLE t (k INT PRIMARY KEY, n INT, padding VARCHAR)"
	for name, script := range map[string]string{
		"sent": columns + "; INSERT INTO t VALUES (30, 1, ''), (31, 2, '')", "from a file": columns + " FROM 't.csv'",
		"from a query": columns + "; INSERT INTO t SELECT * FROM 't.csv'",
	} {
		t.Run(name, func(t *testing.T) {
			config := weir.Config{State: t.TempDir()}
			c := churner{openEngine(t, config), rand.New(rand.NewPCG(3, 4)), map[int]int{30: 1, 31: 2}}
			c.write("t.csv", "k,n,padding\n30,1,a\n31,2,b\n")
			c.exec(script)
			c.churn(60)
			if kept := c.kept("t"); kept > 2<<20 {
				t.Errorf("of 6 MB of changes, %d bytes are kept", kept)
			}
			c.check()
			c.reopen(config)
			c.check()
			c.churn(30)
			c.check()
		})
	}
}

func TestAPausedQueryMissesNoChangeToATable(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, config weir.Config) {
		c := churner{openEngine(t, config), rand.New(rand.NewPCG(5, 6)), map[int]int{}}
		c.exec("CREATE TABLE t (k INT PRIMARY KEY, n INT, padding VARCHAR)")
		c.churn(30)
		c.exec("CREATE QUERY total AS SELECT SUM(n) AS n FROM t; PAUSE QUERY total;")
		c.churn(30)
		c.exec("RESUME QUERY total")
		c.until("the changes that it has had are gone", func() bool {
			c.churn(1)
			return c.kept("t") < 2<<20
		})
		total := 0
		for _, n := range c.want {
			total += n
		}
		c.holds("total", fmt.Sprint("+,n:", total))
	})
}

func TestALaterQuerySeesATablesLastChange(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE TABLE t (k INT PRIMARY KEY, n INT); CREATE STREAM s (n INT); CREATE QUERY q AS SELECT * FROM t;")
	b.ok(b.Send(b.ctx, "t", weir.Row{1, 10}))
	b.exec("INSERT INTO t SELECT 1, n FROM s")
	b.send("s", 20)
	b.holds("q", "+,k:1,n:20")
	b.selects("SELECT n FROM t", "+,n:20")
}

func TestChangesToATableKeepTheirOrder(t *testing.T) {
	config := weir.Config{State: t.TempDir()}
	b := openEngine(t, config)
	b.write("t.csv", "k,n\n1,10\n2,20\n")
	b.exec("CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (3, 3)")
	b.refuses("INSERT INTO t SELECT * FROM 't.csv'; DELETE FROM t", "would take effect before the rows that insert")
	b.ok(b.Wait(b.ctx, b.exec("INSERT INTO t SELECT * FROM 't.csv'").Queries[0].Name))
	b.exec("DELETE FROM t WHERE k = 2")
	b.exec("CREATE TABLE u (k INT PRIMARY KEY, n INT); INSERT INTO u VALUES (1, 1); INSERT INTO u SELECT * FROM 't.csv'")
	for range 2 {
		b.selects("SELECT * FROM t ORDER BY k", "+,k:1,n:10 +,k:3,n:3")
		b.selects("SELECT * FROM u ORDER BY k", "+,k:1,n:10 +,k:2,n:20")
		b.refuses("DELETE FROM u", "would take effect before the rows of an earlier INSERT")
		if err := b.Send(b.ctx, "u", weir.Row{1, 2}); !errors.Is(err, weir.ErrBadInput) {
			t.Errorf("an upsert that would be overwritten gives %v", err)
		}
		b.reopen(config)
	}
}

func TestAChangeThatACopiedTableWouldOverwriteIsRefused(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE TABLE a (k INT, n INT); CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO a VALUES (1, 1); INSERT INTO t SELECT * FROM a")
	b.refuses("UPDATE t SET n = 2", "would take effect before the rows of an earlier INSERT")
	b.selects("SELECT * FROM t", "+,k:1,n:1")
}

func TestNoChangeOvertakesTheQueryThatFillsATable(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.write("t.csv", "k,n\n1,10\n2,20\n")
		b.exec("CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (3, 3)")
		b.exec("INSERT INTO t SELECT * FROM 't.csv'; PAUSE QUERY insert1")
		for _, change := range []string{"DELETE FROM t", "INSERT INTO t VALUES (1, 1)", "INSERT INTO t SELECT 1, 1"} {
			b.refuses(change, "would take effect before the rows that insert1 adds")
		}
		if err := b.Send(b.ctx, "t", weir.Row{1, 1}); !errors.Is(err, weir.ErrBadInput) {
			b.Errorf("an upsert that would be overwritten gives %v", err)
		}
		b.exec("RESUME QUERY insert1")
		b.ok(b.Wait(b.ctx, "insert1"))
		b.exec("DELETE FROM t WHERE k = 2")
		b.refuses("INSERT INTO t SELECT * FROM 't.csv'; INSERT INTO t SELECT 1, 1", "would take effect before the rows that insert")
		b.selects("SELECT * FROM t ORDER BY k", "+,k:1,n:10 +,k:3,n:3")
	})
}

func TestInsertsIntoATableWithoutAKeyNeedNoTurn(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
	b.ok(b.Wait(b.ctx, b.exec("INSERT INTO t SELECT 2; INSERT INTO t VALUES (3)").Queries[0].Name))
	b.selects("SELECT * FROM t ORDER BY n", "+,n:1 +,n:2 +,n:3")
}
