package pattern_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/scalar"
)

const (
	streams = "CREATE STREAM s (id BIGINT, k BIGINT, v BIGINT); CREATE STREAM u (id BIGINT, k BIGINT, v BIGINT);\n"
	milli   = 1_000_000
	null    = -1
)

// event is a row of stream s, or else of u. Its time is in milliseconds.
type event struct {
	time, id, k, v int64
	inU            bool
}

func randomEvents(rng *rand.Rand, count int, keys, gap int64) []event {
	events := make([]event, count)
	var now int64
	for i := range events {
		now += gap * rng.Int64N(3)
		if events[i] = (event{time: now, id: int64(i), k: rng.Int64N(keys), v: rng.Int64N(4)}); rng.IntN(15) == 0 {
			events[i].v = null
		}
	}
	return events
}

func pick[T any](rng *rand.Rand, options ...T) T { return options[rng.IntN(len(options))] }

func compile(t testing.TB, query string) (*plan.Graph, error) {
	compiled, err := weir.NewSession(weir.Options{Mode: weir.Offline}).Compile(t.Context(), weir.Script{Text: streams + query})
	if err != nil {
		return nil, err
	}
	return planner.Finish([]*plan.Output{&compiled.Queries[0].Output}, planner.Running{Trace: true}), nil
}

func mustCompile(t testing.TB, query string) *plan.Graph {
	t.Helper()
	p, err := compile(t, query)
	if err != nil {
		t.Fatalf("%s\n%v", query, err)
	}
	return p
}

// manner is a way to run a plan, which must not change its result.
type manner struct {
	batch, workers int
	// restarts saves the state after each batch, and goes on in a new graph with another number of workers.
	restarts bool
}

var manners = []manner{{1000, 1, false}, {1, 1, false}, {3, 3, false}, {1, 1, true}, {4, 2, true}}

func batchOf(types []lang.Type, events []event) *column.Batch {
	b := column.NewBatch(types)
	for _, e := range events {
		b.AppendRow(column.Step{Time: e.time * milli, Seq: e.id + 1}, column.Enter,
			lang.Value{Int: e.id}, lang.Value{Int: e.k}, lang.Value{Int: e.v, Null: e.v == null}, lang.Value{Int: e.time * milli})
	}
	return b
}

// run returns a line for each result, with its time and values, and the reasons of the row errors.
func (m manner) run(t testing.TB, p *plan.Graph, events []event, end int64) (lines, reasons []string) {
	start := func(workers int) *graph.Graph {
		g, err := graph.New(p, workers, func(f graph.Failure) { reasons = append(reasons, f.Reason) })
		if err != nil {
			t.Fatal(err)
		}
		g.Listen(p.Outputs[0].Node, func(rows *column.Batch, _ operator.Progress) {
			for row, step := range rows.Steps {
				line := fmt.Appendf(nil, "@%d", step.Time/milli)
				for c := range rows.Columns {
					line = scalar.AppendJSON(append(line, ' '), &rows.Columns[c], row)
				}
				lines = append(lines, string(line))
			}
		})
		return g
	}
	g := start(m.workers)
	push := func(events []event, progress operator.Progress) {
		for _, n := range p.Nodes {
			if scan, ok := n.Op.(*plan.Scan); ok {
				own := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.inU != (scan.Source.Name == "u") })
				g.Push(n, batchOf(n.Types(), own), progress)
			}
		}
	}
	for batch := range slices.Chunk(events, m.batch) {
		last := batch[len(batch)-1].time * milli
		if push(batch, operator.Progress{Until: last, Horizon: last}); m.restarts {
			saved := g.Save()
			numbers := map[*plan.Node]int{}
			for number, n := range p.Nodes {
				numbers[n] = number
			}
			if g = start(1 + int(batch[0].id)%3); g.Load(saved, numbers) != nil {
				t.Fatal("the saved state does not load")
			}
		}
	}
	push(nil, operator.Progress{Until: column.Forever, Horizon: end * milli})
	g.Settle()
	return lines, reasons
}

// runEveryWay checks that all manners give the same lines in the same order, and returns them.
func runEveryWay(t *testing.T, query string, events []event, end int64) (lines, reasons []string) {
	t.Helper()
	p := mustCompile(t, query)
	lines, reasons = manners[0].run(t, p, events, end)
	for _, m := range manners[1:] {
		if other, errors := m.run(t, p, events, end); !slices.Equal(lines, other) || len(errors) != len(reasons) {
			t.Fatalf("%s\n%v\nin one batch:\n%s\n%v\nas %+v:\n%s\n%v", query, events,
				strings.Join(lines, "\n"), reasons, m, strings.Join(other, "\n"), errors)
		}
	}
	return lines, reasons
}

func checkSameLines(t *testing.T, query string, events []event, got, want []string) {
	t.Helper()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("%s\n%v\ngot:\n%s\nwant:\n%s", query, events, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func shown(n int64) string {
	if n == null {
		return "null"
	}
	return fmt.Sprint(n)
}
