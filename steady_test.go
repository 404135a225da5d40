package weir

import (
	"strconv"
	"testing"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
)

const steadyRows = 2000

// steady returns a function that gives a query's operators the next steadyRows events, 1 ms apart.
func steady(t testing.TB, query string) (push func()) {
	compiled, err := NewSession(Options{}).Compile(t.Context(),
		Script{Text: "CREATE STREAM s (k BIGINT, name VARCHAR, v DOUBLE) FROM 'demo://ticks';" + query})
	if err != nil {
		t.Fatal(err)
	}
	planned := planner.Finish([]*plan.Output{&compiled.Queries[0].Output}, planner.Running{})
	g, err := graph.New(planned, 1, func(f graph.Failure) { t.Fatal(f.Reason) })
	if err != nil {
		t.Fatal(err)
	}
	g.Start()
	scan := planned.Nodes[0]
	b := column.NewBatch(scan.Types())
	for i := range int64(steadyRows) {
		k := i * 7919 % 100
		b.AppendRow(column.Step{Time: i * int64(time.Millisecond)}, column.Enter,
			lang.Value{Int: k}, lang.Value{Text: "the name of key number " + strconv.Itoa(int(k))}, lang.Value{Float: float64(i*104729%1009) / 100})
	}
	return func() {
		last := b.Steps[steadyRows-1].Time
		g.Push(scan, b, operator.Progress{Until: last, Horizon: last})
		for i := range b.Steps {
			b.Steps[i].Time += steadyRows * int64(time.Millisecond)
		}
	}
}

var steadyQueries = map[string]string{
	"filter":    "SELECT k, v * 2 FROM s WHERE v > 5 AND name LIKE 'the%'",
	"range":     "SELECT name, COUNT(*), SUM(v), MAX(v) FROM s [RANGE 1] GROUP BY name",
	"slide":     "SELECT name, AVG(v) FROM s [RANGE 5 SLIDE 1] GROUP BY name",
	"tumble":    "SELECT k, SUM(v), MIN(v) FROM s [TUMBLE 1] GROUP BY k",
	"hop":       "SELECT k, COUNT(DISTINCT v) FROM s [HOP 3 SLIDE 1] GROUP BY k",
	"session":   "SELECT name, COUNT(*) FROM s [SESSION 50 MS PARTITION BY name] GROUP BY name",
	"rows":      "SELECT k, MIN(v) FROM s [PARTITION BY k ROWS 5] GROUP BY k",
	"range on":  "SELECT k FROM s [RANGE 5 ON v]",
	"largest":   "SELECT name FROM s RETAIN 1 SECOND WITH 3 LARGEST v PARTITION BY k OUTPUT LAST EVERY 1 SECOND",
	"join":      "SELECT a.v, b.name FROM s [RANGE 200 MS] a LEFT JOIN s [ROWS 50] b ON a.k = b.k AND a.v < b.v",
	"lookup":    "ISTREAM(SELECT a.v, b.name FROM s [NOW] a JOIN s [RANGE 200 MS] b ON a.k = b.k)",
	"except":    "SELECT name FROM s [ROWS 70] EXCEPT SELECT name FROM s [ROWS 20]",
	"top":       "RSTREAM(SELECT name, v FROM s [RANGE 1] ORDER BY v DESC LIMIT 3)",
	"over":      "SELECT SUM(v) OVER (PARTITION BY name RANGE 1 SECOND PRECEDING), LAG(v) OVER (PARTITION BY k) FROM s",
	"recognize": "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES LAST(d.v) AS low PATTERN (a d+ u) DEFINE d AS v < PREV(v), u AS v >= PREV(v)) m",
	"matching":  "SELECT b.v MATCHING EVERY a := s FOLLOWED BY b := s(k = a.k) WITHIN 1 SECOND",
}

func TestNoOperatorAllocatesPerRow(t *testing.T) {
	for name, query := range steadyQueries {
		push := steady(t, query)
		for range 10 {
			push()
		}
		if perRow := testing.AllocsPerRun(10, push) / steadyRows; perRow > 0.05 {
			t.Errorf("%s: %.2f allocations a row", name, perRow)
		}
	}
}

func benchmarkSteady(b *testing.B, query string, warmUp int) {
	push := steady(b, query)
	for range warmUp {
		push()
	}
	for b.Loop() {
		push()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steadyRows), "ns/event")
}

func BenchmarkOperators(b *testing.B) {
	for name, query := range steadyQueries {
		b.Run(name, func(b *testing.B) { benchmarkSteady(b, query, 10) })
	}
}

// BenchmarkWindowLength shows that an event costs the same in a window 1,000 times as long.
func BenchmarkWindowLength(b *testing.B) {
	for _, slide := range []string{"", " SLIDE 1"} {
		for _, length := range []string{"1", "1000"} {
			window := "RANGE " + length + slide
			b.Run(window, func(b *testing.B) {
				benchmarkSteady(b, "SELECT k, COUNT(*), SUM(v), MAX(v) FROM s ["+window+"] GROUP BY k", 1100)
			})
		}
	}
}
