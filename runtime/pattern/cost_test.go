package pattern_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/pattern"
)

func recognizing(clauses string) string {
	return "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k " + clauses + ");"
}

// driver feeds batches to the operator of a pattern that reads one stream.
type driver struct {
	operator.Operator
	in      []*column.Batch
	out     operator.Output
	rows    int64
	results int
}

func newDriver(t testing.TB, query string) *driver {
	for _, n := range mustCompile(t, query).Nodes {
		op, found, err := pattern.New(n)
		if err != nil {
			t.Fatal(err)
		} else if found {
			d := &driver{Operator: op, in: []*column.Batch{column.NewBatch(n.Reads[0])}}
			d.out = operator.Output{Batch: column.NewBatch(n.Types()), Send: func(b *column.Batch) { d.results += b.Len() },
				Fail: func(_ operator.Shape, _ *column.Batch, _ int, reason string) { t.Fatal(reason) }}
			return d
		}
	}
	t.Fatal("the query has no pattern")
	return nil
}

func (d *driver) batch(events []event) *column.Batch {
	b := batchOf(d.in[0].Types(), events)
	b.Ranks = make([]int64, b.Len())
	return b
}

// push runs a batch, whose rows it gives the next milliseconds as their times.
func (d *driver) push(b *column.Batch) {
	for row := range b.Steps {
		d.rows++
		b.Steps[row], b.Ranks[row] = column.Step{Time: d.rows * milli, Seq: 1}, d.rows
	}
	d.in[0] = b
	d.Run(d.in, operator.Progress{Until: d.rows*milli + 1, Horizon: d.rows * milli}, &d.out)
}

func series(count int, make func(i int64) event) (events []event) {
	for i := range int64(count) {
		e := make(i)
		e.time, e.id = i, i
		events = append(events, e)
	}
	return events
}

var workloads = []struct{ name, query string }{
	{"v shape", recognizing("MEASURES S.id a, U.id b, LAST(D.v) c AFTER MATCH SKIP TO LAST U PATTERN (S D+ U) DEFINE D AS v < PREV(v), U AS v > PREV(v)")},
	{"rare start", recognizing("MEASURES A.id a, COUNT(*) n PATTERN (A B+ C) DEFINE A AS v < 10, B AS v < 900, C AS v >= 900")},
	{"earlier variable", recognizing("MEASURES A.id a PATTERN (A B+ C) DEFINE B AS v < A.v, C AS v > A.v")},
	{"aggregate", recognizing("MEASURES A.id a PATTERN (A+ B) DEFINE A AS SUM(A.v) < 1000, B AS v > 500")},
	{"within", recognizing("MEASURES A.id a PATTERN (A B*? C) WITHIN 10 SECONDS DEFINE A AS v < 500, C AS v > 950")},
	{"all rows", recognizing("MEASURES SUM(v) n ALL ROWS PER MATCH PATTERN (A B+) DEFINE B AS v > PREV(v)")},
	{"followed by", "SELECT a.id, b.id MATCHING EVERY a := s(v < 500) FOLLOWED BY b := s(k = a.k, v >= 500) WITHIN 10 SECONDS;"},
}

func (d *driver) randomBatches(count int) (batches []*column.Batch) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range count {
		batches = append(batches, d.batch(series(4096, func(int64) event { return event{k: rng.Int64N(1000), v: rng.Int64N(1000)} })))
	}
	return batches
}

func BenchmarkPatterns(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			d := newDriver(b, w.query)
			batches := d.randomBatches(64)
			for i := 0; b.Loop(); i++ {
				d.push(batches[i%len(batches)])
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(d.rows), "ns/row")
		})
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	for _, w := range workloads {
		d := newDriver(t, w.query)
		batches := d.randomBatches(8)
		allocations := testing.AllocsPerRun(1, func() {
			for range 3 {
				for _, b := range batches {
					d.push(b)
				}
			}
		})
		if perRow := 2 * allocations / float64(d.rows); perRow > 0.02 || d.results == 0 {
			t.Errorf("%s: %.3f allocations a row, with %d results", w.name, perRow, d.results)
		}
	}
}

func TestLongRunsShareTheirStates(t *testing.T) {
	const run = 50_000
	for _, clauses := range []string{
		"PATTERN (A+ B) DEFINE B AS v < PREV(v)",
		"AFTER MATCH SKIP TO NEXT ROW PATTERN ((A | C)* C* B) DEFINE B AS v < PREV(v)",
		"ALL MATCHES PATTERN (A+ B) DEFINE B AS v < PREV(v)",
		"PATTERN (A+ C? B) WITHIN 1 HOUR DEFINE B AS v < A.v",
		"PATTERN (A C* B) DEFINE B AS v < A.v",
	} {
		d := newDriver(t, recognizing("MEASURES COUNT(*) n "+clauses))
		d.push(d.batch(series(run, func(i int64) event { return event{v: i} })))
		if _, rows, nodes := pattern.Held(d.Operator); rows != run || nodes > 20*run {
			t.Errorf("%s: %d nodes for %d rows", clauses, nodes, rows)
		}
	}
}

// Match by match this is 10¹⁰ rows.
func TestOverlappingMatchesCostOnlyWhereTheyDiffer(t *testing.T) {
	const run = 150_000
	for _, measures := range []string{"", ", MATCH_NUMBER() number"} {
		d := newDriver(t, recognizing("MEASURES COUNT(*) n, SUM(C.v) total, MAX(v) most, FIRST(C.v) since, LAST(v, 1) upto"+measures+
			" AFTER MATCH SKIP TO NEXT ROW PATTERN (A C* B) DEFINE C AS v > PREV(v), B AS v < PREV(v)"))
		d.push(d.batch(series(run+1, func(i int64) event { return event{v: i % run} })))
		if d.results != run {
			t.Errorf("%d matches", d.results)
		}
	}
}

func TestIdleKeysHoldOnlyWhatPrevReads(t *testing.T) {
	for _, c := range []struct {
		clauses    string
		keys, rows int
	}{
		{"PATTERN (A B) DEFINE A AS v = 7", 0, 0},
		{"PATTERN (A B) DEFINE A AS v = 0, B AS v > A.v", 0, 0},
		{"PATTERN (A B+ C) WITHIN 1 SECOND DEFINE C AS v = 7", 0, 0},
		{"PATTERN (A B) DEFINE A AS v < PREV(v, 2)", 100, 200},
	} {
		d := newDriver(t, recognizing("MEASURES A.v n "+c.clauses))
		d.push(d.batch(series(500, func(i int64) event { return event{k: i % 100, v: i / 100} })))
		d.rows += 1000
		d.push(d.batch(nil))
		if keys, rows, nodes := pattern.Held(d.Operator); keys != c.keys || rows != c.rows || nodes != 0 {
			t.Errorf("%s: holds %d keys, %d rows and %d nodes", c.clauses, keys, rows, nodes)
		}
	}
}

// Without hashing this is 10¹⁰ tests.
func TestManyOpenOrders(t *testing.T) {
	const orders = 100_000
	d := newDriver(t, "SELECT a.id, b.id MATCHING EVERY a := s(v = 0) FOLLOWED BY b := s(v = 1 AND k = a.k AND id > a.id);")
	d.push(d.batch(series(2*orders, func(i int64) event { return event{k: i % orders, v: i / orders} })))
	if d.results != orders {
		t.Errorf("%d matches", d.results)
	}
}

func TestLimitsGiveRowErrors(t *testing.T) {
	pattern.SetLimits(t, 20)
	// Key 1 has one short match after key 0's long run, and must not be harmed by it.
	events := series(2102, func(i int64) event { return event{k: i / 2100, v: 1 - i/2101} })
	for query, want := range map[string]string{
		recognizing("MEASURES COUNT(*) n PATTERN (A+ B) DEFINE B AS v = 0"):                         "have more than 2000 rows",
		recognizing("MEASURES COUNT(*) n PATTERN ((A | C)+ B) DEFINE B AS v = 0 AND SUM(A.id) > 0"): "has more than 20 partial matches",
		recognizing("MEASURES COUNT(*) n ALL MATCHES PATTERN (A+ B) WITHIN 30 MS"):                  "more than 20 matches end",
		"SELECT b.k, 2 MATCHING EVERY a := s FOLLOWED BY b := s(v = 0);":                            "wait for more than 20 things",
	} {
		lines, reasons := manners[0].run(t, mustCompile(t, query), events, 2101)
		if len(reasons) == 0 || !strings.Contains(reasons[0], want) || !slices.Contains(lines, "@2101 1 2") {
			t.Errorf("%s: got %d lines and the errors %.200v", query, len(lines), reasons)
		}
	}
}

func TestLargePatterns(t *testing.T) {
	for text, fits := range map[string]bool{
		"A{50000}": true, "A{1,50000} B": true, "PERMUTE(A, B, C, D, E, F, G, H, I, J, K, L)": true, "PERMUTE(A+, B+, C*, D, E?, F)": true,
		strings.Repeat("(", 40) + "A" + strings.Repeat(")+", 40): true,
		"A{2000000000}": false, "(){2000000000} A": false, "((A{1000}){1000}){1000}": false, "(A?){5000}": false,
		"PERMUTE(A" + strings.Repeat(", A", 40) + ")": false, "PERMUTE(A" + strings.Repeat(", A+", 12) + ")": false,
	} {
		p, err := compile(t, recognizing("MEASURES A.v n PATTERN ("+text+")"))
		if fits != (err == nil) || !fits && !strings.Contains(err.Error(), "too large") {
			t.Errorf("%s: %v", text, err)
		} else if fits && !slices.ContainsFunc(p.Nodes, func(n *plan.Node) bool { _, ok := n.Op.(*plan.Recognize); return ok }) {
			t.Errorf("%s: no pattern in the plan", text)
		}
	}
}

func TestRefusals(t *testing.T) {
	for query, want := range map[string]string{
		recognizing("PATTERN (A $)"):                                                "no last row",
		recognizing("PATTERN (A) DEFINE B AS v > 0"):                                "PATTERN has no variable `B`",
		recognizing("PATTERN (A) DEFINE A AS v > 0, a AS v < 0"):                    "defined twice",
		recognizing("PATTERN (A) DEFINE A AS FINAL LAST(v) > 0"):                    "takes no FINAL",
		recognizing("PATTERN (A) DEFINE A AS v"):                                    "BOOLEAN",
		recognizing("MEASURES X.v n PATTERN (A)"):                                   "no variable or subset `X`",
		recognizing("MEASURES A.w n PATTERN (A)"):                                   "no column `w`",
		recognizing("MEASURES A.v, B.v PATTERN (A B)"):                              "two measures",
		recognizing("MEASURES SUM(A.v + B.v) n PATTERN (A B)"):                      "the same variable",
		recognizing("MEASURES FIRST(PREV(v)) n PATTERN (A)"):                        "PREV is not allowed here",
		recognizing("MEASURES PREV(v, -1) n PATTERN (A)"):                           "0 or more",
		recognizing("MEASURES MAX(SUM(v)) n PATTERN (A)"):                           "SUM is not allowed here",
		recognizing("ORDER BY v PATTERN (A)"):                                       "order of its time",
		recognizing("AFTER MATCH SKIP TO B PATTERN (A)"):                            "no variable or subset `B`",
		recognizing("PATTERN (A) SUBSET A = (A)"):                                   "already has",
		recognizing("ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN (A {- B -})"):   "exclusion",
		recognizing("PATTERN (A) DURATION 5 DEFINE A AS NEXT(v) > 0"):               "does not go with NEXT",
		"SELECT 1 MATCHING EVERY NOT s;":                                            "as soon as it starts",
		"SELECT 1 MATCHING a := s FOLLOWED BY a := u;":                              "two sources",
		"SELECT 1 MATCHING a := s AND b := u(k = a.k);":                             "no source or column `a`",
		"SELECT 1 MATCHING a := s FOLLOWED BY b := u RETAIN BATCH OF 5 EVENTS;":     "RETAIN takes only",
		"SELECT 1 MATCHING a := s FOLLOWED BY b := u(k IN (SELECT k FROM s [NOW]))": "subquery",
	} {
		if _, err := compile(t, query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}
