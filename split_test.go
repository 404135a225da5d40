package weir

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/cluster"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
	"github.com/weir-cql/weir/runtime/graph"
)

var splitSeeds = flag.Uint64("split-seeds", 100, "how many random queries of each kind to run on several instances")

// keyedQueries stack operators with different keys, which the naive evaluator's queries seldom do.
func keyedQueries(g *generator) (string, []event) {
	window := func() string {
		return pick(g, "[RANGE 4 NANOSECONDS]", "[TUMBLE 3 NANOSECONDS]", "[HOP 4 NANOSECONDS SLIDE 2 NANOSECONDS]", "[RANGE 4 NANOSECONDS SLIDE 2 NANOSECONDS]",
			"[PARTITION BY k ROWS 2]", "[PARTITION BY v ROWS 3 SLIDE 2]", "[SESSION 2 NANOSECONDS PARTITION BY k]", "")
	}
	var query func(depth int) string
	query = func(depth int) string {
		from := func() string {
			if depth == 0 || g.IntN(4) == 0 {
				return pick(g, "s ", "s ", "u ") + window()
			}
			return "(" + query(depth-1) + ")"
		}
		switch g.IntN(7) {
		case 0, 1:
			return "SELECT k, " + pick(g, "SUM(v)", "COUNT(*)", "MAX(v)", "COUNT(DISTINCT v)") + " AS v FROM " + from() + " AS a GROUP BY k"
		case 2:
			return "SELECT MIN(k) AS k, v FROM " + from() + " AS a GROUP BY v"
		case 3:
			return "SELECT a.k, " + pick(g, "a.v", "b.v") + " FROM " + from() + " AS a " + pick(g, "", "LEFT ") + "JOIN " + from() + " AS b ON " + pick(g, "a.k = b.k", "a.v = b.v", "a.k = b.k AND a.v = b.v")
		case 4:
			return "SELECT DISTINCT k, v FROM " + from() + " AS a"
		case 5:
			return "SELECT k, v FROM " + pick(g, "s", "u") + " MATCH_RECOGNIZE (PARTITION BY k MEASURES b.v AS v PATTERN (a b) DEFINE b AS b.v >= a.v) AS m"
		}
		return "SELECT k, SUM(v) OVER (PARTITION BY " + pick(g, "k", "v") + " ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS v FROM s"
	}
	return query(g.IntN(3)), nil
}

func TestInstancesGiveWhatOneProcessWould(t *testing.T) {
	for name, generate := range map[string]func(*generator) (string, []event){"CQL": (*generator).cql, "EQL": (*generator).eql, "keyed": keyedQueries} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withRows, keyed := uint64(0), uint64(0)
			// The last ones have an idle source beside an edge that waits for it, and a window that ends where time stops.
			for _, seed := range append(slices.Collect(upTo(*splitSeeds)), 130, 594, 1245) {
				synctest.Test(t, func(t *testing.T) {
					g := newGenerator(seed)
					query, _ := generate(g)
					sim := newSimulation(t, g, query)
					want := sim.inOneProcess()
					if got := sim.onInstances(); !slices.Equal(got, want) {
						t.Fatalf("seed %d:\nmissing %q\nextra %q\n%s", seed, without(want, got), without(got, want), g.script(query))
					}
					if len(want) > 0 {
						withRows++
					}
					if slices.ContainsFunc(sim.stages(), func(s *plan.Stage) bool { return s.Name == plan.KeyedStage }) {
						keyed++
					}
				})
			}
			if withRows < *splitSeeds/3 || name == "keyed" && keyed < *splitSeeds/2 {
				t.Errorf("of %d queries, only %d gave rows, and %d were shared out by key", *splitSeeds, withRows, keyed)
			}
		})
	}
}

func upTo(n uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := uint64(0); i < n && yield(i); i++ {
		}
	}
}

// simulation runs one query over topics whose rows come slowly enough for partitions to go idle.
type simulation struct {
	*testing.T
	random  *rand.Rand
	session *Session
	output  plan.Output
	topics  map[string][][]event
	began   time.Time
	// lasts is when all rows have come.
	lasts time.Duration
}

// pace is the time between the rows of one instant and those of the next.
const pace = 300 * time.Millisecond

func newSimulation(t *testing.T, g *generator, query string) *simulation {
	sim := &simulation{T: t, random: g.Rand, session: NewSession(Options{Mode: Rehearsal}), topics: map[string][][]event{}, lasts: time.Duration(g.end) * pace}
	text := "CREATE TABLE r (k VARCHAR PRIMARY KEY, v BIGINT);"
	for _, name := range []string{"s", "u"} {
		text += fmt.Sprintf("CREATE STREAM %s (k VARCHAR, v BIGINT) FROM 'kafka://broker/%[1]s' WITH (durable = 'app', lateness = '%s');", name, pick(g, "0s", "1s"))
		sim.topics[name] = make([][]event, 1+g.IntN(3))
		for _, e := range g.streams[name] {
			partition := &sim.topics[name][g.IntN(len(sim.topics[name]))]
			*partition = append(*partition, e)
		}
	}
	text += query + ";" + strings.Join(slices.DeleteFunc(slices.Clone(g.inserts), func(s string) bool { return strings.Contains(s, "INTO s") || strings.Contains(s, "INTO u") }), "")
	compiled, err := sim.session.Compile(t.Context(), Script{Text: text})
	if err != nil {
		t.Fatal(err, text)
	}
	sim.output = compiled.Queries[0].Output
	sim.output.Destination = &plan.Endpoint{Address: "kafka://broker/results", Options: map[string]string{"key": pick(g, "", "", "k")}}
	return sim
}

func (sim *simulation) stages() []*plan.Stage {
	return planner.Split([]*plan.Output{new(sim.output)}, coordinated)
}

func (sim *simulation) source(source *plan.Source) (contract.Source, error) {
	if source.Kind == plan.AddressSource {
		return &slowTopic{sim: sim, partitions: sim.topics[source.Name]}, nil
	}
	return sim.session.sourceFor(source, reading{})
}

func (sim *simulation) config(destination contract.Destination) engine.Config {
	return engine.Config{LastInstant: sim.session.clock.virtualTime(), Notify: func(string) {}, BadRow: func(bad BadRow) { sim.Errorf("a bad row: %v", bad) },
		Destination: func(*plan.Output, *plan.Endpoint) (contract.Destination, string, error) {
			return destination, "kafka://results", nil
		}}
}

func (sim *simulation) inOneProcess() []string {
	writer := &memoryWriter{}
	config := sim.config(&lineSink{writer: writer, unflushed: true})
	config.Plan, config.Sources = planner.Finish([]*plan.Output{new(sim.output)}, planner.Running{}), map[*plan.Source]contract.Source{}
	for _, source := range sim.output.Sources() {
		config.Sources[source], _ = sim.source(source)
	}
	sim.began = time.Now()
	ctx, stop := context.WithTimeout(sim.Context(), sim.lasts+3*time.Second)
	defer stop()
	job, err := engine.New(config)
	if err == nil {
		err = job.Run(ctx)
	}
	if err != nil {
		sim.Fatal(err)
	}
	var lines []string
	for _, w := range writer.waiting {
		lines = append(lines, string(w.value))
	}
	// This lets the job's timers run out.
	time.Sleep(time.Minute)
	return slices.Sorted(slices.Values(lines))
}

// onInstances starts instances, cuts them off and lets them come back while the rows arrive.
func (sim *simulation) onInstances() []string {
	ctx, stop := context.WithCancel(sim.Context())
	hub := newMemoryHub()
	var running sync.WaitGroup
	var links []*hubLink
	start := func() {
		link := &hubLink{memoryHub: hub}
		links = append(links, link)
		instance := cluster.New(cluster.Config{Who: cluster.Who{Hub: link, Application: "app", Script: "same", Notify: func(string) {}},
			Stages: sim.stages(), Job: sim.config(nil), Source: sim.source})
		running.Go(func() {
			if err := cluster.Run(ctx, []*cluster.Instance{instance}); err != nil {
				sim.Error(err)
			}
		})
	}
	sim.began = time.Now()
	for start(); time.Since(sim.began) < sim.lasts; time.Sleep(time.Duration(sim.random.Int64N(int64(3 * time.Second)))) {
		if link := links[sim.random.IntN(len(links))]; sim.random.IntN(3) > 0 {
			link.cut.Store(!link.cut.Load())
		} else if len(links) < 3 {
			start()
		}
	}
	links[sim.random.IntN(len(links))].cut.Store(false)
	time.Sleep(12 * time.Second)
	hub.mutex.Lock()
	var lines []string
	for _, record := range hub.logs[resultLog][0].records {
		lines = append(lines, string(record.Value))
	}
	hub.mutex.Unlock()
	stop()
	running.Wait()
	time.Sleep(time.Minute)
	return slices.Sorted(slices.Values(lines))
}

// lineSink writes each row with its time and sign.
type lineSink struct {
	writer    *memoryWriter
	columns   []lang.Column
	unflushed bool
}

func (s *lineSink) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	s.columns = shapes[0].Columns
	return s, nil
}

func (s *lineSink) Encode(parts []contract.Part) contract.Delivery {
	var lines [][]byte
	for _, part := range parts {
		for row, step := range part.Batch.Steps {
			lines = append(lines, fmt.Append(nil, step.Time, part.Batch.Sign(row), graph.RowText(s.columns, part.Batch, row)))
		}
	}
	return func(ctx context.Context) (err error) {
		for _, line := range lines {
			err = s.writer.Append(ctx, 0, line)
		}
		return err
	}
}

func (s *lineSink) Flush() func(context.Context) error {
	if s.unflushed {
		return nil
	}
	return s.writer.Seal()
}

func (*lineSink) Close(context.Context) error { return nil }

// slowTopic gives each row at the moment that its time stands for.
type slowTopic struct {
	contract.Source
	contract.Partitioned
	sim        *simulation
	partitions [][]event

	next []int
	turn int
}

func (*slowTopic) Traits() contract.Traits {
	return contract.Traits{Timed: true, Remote: true, Messages: true, Resumable: true, Consumed: true}
}

func (s *slowTopic) Partitions(context.Context) (int, error) { return len(s.partitions), nil }

func (s *slowTopic) Only(partition int) contract.Source {
	return &slowTopic{sim: s.sim, partitions: s.partitions[partition : partition+1]}
}

func (s *slowTopic) Open(_ context.Context, request contract.Request) (contract.Reader, error) {
	if s.next = make([]int, len(s.partitions)); request.Recovery != nil {
		s.next[0], _ = strconv.Atoi(string(request.Recovery.Saved))
	}
	return s, nil
}

func (s *slowTopic) Next(ctx context.Context) (contract.Piece, error) {
	partition := s.turn % len(s.partitions)
	if s.turn++; partition == 0 {
		time.Sleep(hubTick)
	}
	rest := s.partitions[partition][s.next[partition]:]
	due := keep(rest, func(e event) bool { return time.Duration(e.time)*pace <= time.Since(s.sim.began) })
	s.next[partition] += len(due)
	mark := []byte(strconv.Itoa(s.next[0]))
	piece := contract.Piece{Partition: partition, Partitions: len(s.partitions), CaughtUp: true, Mark: func() []byte { return mark }}
	if len(due) > 0 {
		piece.Decode = func(into *contract.Rows) {
			for _, e := range due {
				values := []lang.Value{{Text: keyText(e.k), Null: e.k == null}, {Int: int64(e.v), Null: e.v == null}, {Null: true}, {}, {}}
				into.Batch.AppendRow(column.Step{Time: int64(e.time)}, column.Enter, values...)
			}
		}
	}
	return piece, ctx.Err()
}

func (*slowTopic) Acknowledge(context.Context, []byte) {}
func (*slowTopic) Close() error                        { return nil }
