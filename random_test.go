package weir

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
)

var seeds = flag.Uint64("seeds", 1000, "how many random queries of each dialect to judge")

func TestRandomQueriesAgreeWithTheNaiveEvaluator(t *testing.T) {
	for name, generate := range map[string]func(*generator) (string, []event){"CQL": (*generator).cql, "EQL": (*generator).eql} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withRows := uint64(0)
			for seed := range *seeds {
				g := newGenerator(seed)
				query, events := generate(g)
				if len(events) > 0 {
					withRows++
				}
				if problem := judge(t, g.script(query), events, g.Rand); problem != "" {
					t.Fatalf("seed %d: %s\n%s", seed, problem, g.script(query))
				}
			}
			if withRows < *seeds/2 {
				t.Errorf("only %d of %d queries gave rows", withRows, *seeds)
			}
		})
	}
}

// judge returns what is wrong with the engine's answers to a script, or "".
func judge(t *testing.T, text string, events []event, random *rand.Rand) string {
	var want []string
	for _, e := range events {
		want = append(want, e.String())
	}
	var trace bytes.Buffer
	printer, _ := NewPrinter("trace", &trace)
	script := Script{Name: "random", Text: text}
	if bad, err := Run(t.Context(), Options{Workers: 1 + random.IntN(9)}, printer, script); err != nil || bad > 0 {
		return fmt.Sprintf("%d bad rows, error %v", bad, err)
	}
	var got []string
	for line := range strings.Lines(trace.String()) {
		var millis float64
		at, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "q1 @"), " ")
		if _, err := fmt.Sscan(at, &millis); err != nil {
			return err.Error()
		}
		got = append(got, fmt.Sprintf("%.0f %s", millis*1e6, rest))
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		return fmt.Sprintf("\nmissing %q\nextra %q", without(want, got), without(got, want))
	}
	if smooth, rough := drive(t, script, nil), drive(t, script, random); !slices.Equal(smooth, rough) || len(smooth) != len(want) {
		return fmt.Sprintf("in one piece\n%q\nbut in small ones, saved and loaded\n%q", smooth, rough)
	}
	return ""
}

func without(lines, others []string) []string {
	lines = slices.Clone(lines)
	for _, other := range others {
		if i := slices.Index(lines, other); i >= 0 {
			lines = slices.Delete(lines, i, i+1)
		}
	}
	return lines
}

// drive pushes a script's inserted rows through its graph, and returns each query's rows in the
// order given. With a random source it pushes a few rows at a time, from any scan, and now and then
// saves the state and resumes with another number of workers: first with 2, and then with 3.
func drive(t *testing.T, script Script, random *rand.Rand) []string {
	session := NewSession(Options{Mode: Offline})
	compiled, err := session.Compile(t.Context(), script)
	if err != nil {
		t.Fatal(err)
	}
	var outputs []*plan.Output
	for _, q := range compiled.Queries {
		outputs = append(outputs, &q.Output)
	}
	planned := planner.Finish(outputs, planner.Running{Trace: true})
	results := make([][]string, len(outputs))
	start := func(workers int) *graph.Graph {
		g, err := graph.New(planned, workers, func(graph.Failure) {})
		if err != nil {
			t.Fatal(err)
		}
		for i, output := range planned.Outputs {
			g.Listen(output.Node, func(rows *column.Batch, _ operator.Progress) {
				for row, step := range rows.Steps {
					results[i] = append(results[i], fmt.Sprint(step.Time, rows.Sign(row), graph.RowText(output.Node.Columns, rows, row)))
				}
			})
		}
		return g
	}
	scans, workers := scansOf(t, session, planned), 1
	if random != nil {
		workers = 2
	}
	numbers := map[*plan.Node]int{}
	for number, n := range planned.Nodes {
		numbers[n] = number
	}
	g := start(workers)
	g.Start()
	for len(scans) > 0 {
		which, rows := 0, 1<<30
		if random != nil {
			which, rows = random.IntN(len(scans)), 1+random.IntN(4)
		}
		if !scans[which].push(g, rows, session.clock.virtualTime()) {
			scans = slices.Delete(scans, which, which+1)
		}
		if crashes := g.Crashes(); len(crashes) > 0 {
			t.Fatal(crashes[0].Err)
		}
		if random != nil && random.IntN(3) == 0 {
			saved := g.Save()
			workers = workers%3 + 1
			g = start(workers)
			if err := g.Load(saved, numbers); err != nil {
				t.Fatal(err)
			}
		}
	}
	return slices.Concat(results...)
}

type drivenScan struct {
	node *plan.Node
	rows *column.Batch
	next int
}

func scansOf(t *testing.T, session *Session, planned *plan.Graph) (scans []*drivenScan) {
	sources, err := session.sourcesOf(planned, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range planned.Nodes {
		scan, ok := n.Op.(*plan.Scan)
		if !ok {
			continue
		}
		if scan.Source.Kind != plan.FeedSource || scan.Source.TimeColumn != plan.NoColumn {
			t.Skip("the script's rows are not all timed by AT")
		}
		reader, err := sources[scan.Source].Open(t.Context(), contract.Request{})
		rows := contract.Rows{Batch: column.NewBatch(n.Types())}
		for err == nil {
			var piece contract.Piece
			if piece, err = reader.Next(t.Context()); piece.Decode != nil {
				piece.Decode(&rows)
			}
		}
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		scans = append(scans, &drivenScan{node: n, rows: rows.Batch})
	}
	return scans
}

// push gives the graph some rows or the end, and reports whether there is more.
func (s *drivenScan) push(g *graph.Graph, rows int, lastInstant int64) bool {
	if s.next == s.rows.Len() {
		g.Push(s.node, nil, operator.Progress{Until: column.Forever, Horizon: lastInstant})
		return false
	}
	lent := new(column.Batch).View(s.rows, s.next, min(s.next+rows, s.rows.Len())).Clone()
	s.next += lent.Len()
	last := lent.Steps[lent.Len()-1].Time
	g.Push(s.node, lent, operator.Progress{Until: last, Horizon: last})
	// The batch was only lent, so nothing may depend on it any more.
	clear(lent.Steps)
	for _, v := range lent.Columns {
		clear(v.Ints)
		clear(v.Floats)
		clear(v.Texts)
		clear(v.Nulls)
	}
	return true
}
