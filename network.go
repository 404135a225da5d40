package weir

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// Status is how an engine stands. Counts start with the process; those of a Node start again with its job.
type Status struct {
	// Time is the machine's, and VirtualTime the virtual clock's if that is in use.
	Time        time.Time     `json:"time"`
	VirtualTime *time.Time    `json:"virtual_time,omitempty"`
	Catalog     []Entry       `json:"catalog"`
	Queries     []QueryStatus `json:"queries"`
	// Nodes and Edges are the network of the queries, from their sources to their destinations.
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	// BadRows counts them, and RecentBadRows has the latest, oldest first.
	BadRows       int64         `json:"bad_rows"`
	RecentBadRows []TimedBadRow `json:"recent_bad_rows"`
	Checkpoints   Checkpoints   `json:"checkpoints"`
}

// Entry is a STREAM, TABLE, VIEW, QUERY or FUNCTION of the catalog.
type Entry struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	// From has a source's addresses, or a view's query.
	From string `json:"from,omitempty"`
	// Takes says that rows can be sent to it. Sent counts them, and Kept is the bytes that wait for queries.
	Takes bool  `json:"takes"`
	Sent  int64 `json:"sent"`
	Kept  int64 `json:"kept_bytes"`
}

// Node is a source, an operator or a destination.
type Node struct {
	// ID stays the same while the job's queries do. The jobs that read one stream share its node.
	ID string `json:"id"`
	// Kind is source, operator, query or destination.
	Kind  string `json:"kind"`
	Label string `json:"label"`
	// Detail has a source's address, or what an operator keeps.
	Detail string `json:"detail,omitempty"`
	// Query is the query or view that it belongs to.
	Query string `json:"query,omitempty"`
	// Rows counts what it has given.
	Rows int64 `json:"rows"`
	// EventTime is how far it has come, and Lag how far that is behind the machine's clock, for a live address.
	EventTime time.Time     `json:"event_time,omitzero"`
	Lag       time.Duration `json:"lag_ns"`
	// StateBytes is an estimate, which may be a few seconds old.
	StateBytes int64 `json:"state_bytes"`
}

// Edge leads from one node to another.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// TimedBadRow is a bad row with when it was found.
type TimedBadRow struct {
	Time     time.Time `json:"time"`
	Source   string    `json:"source"`
	Position string    `json:"position"`
	Query    string    `json:"query"`
	Reason   string    `json:"reason"`
	Raw      string    `json:"raw"`
}

// Checkpoints describes those of all jobs: how many, how long ago the latest was, and how long it took.
type Checkpoints struct {
	Count    int64         `json:"count"`
	Age      time.Duration `json:"age_ns"`
	Duration time.Duration `json:"duration_ns"`
}

// Catalog lists what statements can refer to.
func (e *Engine) Catalog() (entries []Entry) {
	e.mutex.Lock()
	names, inlets := e.names, e.inlets
	e.mutex.Unlock()
	e.intake.mutex.Lock()
	defer e.intake.mutex.Unlock()
	for _, name := range names {
		entry := Entry{Kind: name.Kind, Name: name.Name, Columns: described(name.Columns), From: e.secrets.scrub(name.From)}
		if in, takes := inlets[strings.ToLower(name.Name)]; takes && (name.Kind == "STREAM" || name.Kind == "TABLE") {
			if entry.Takes = true; in != nil {
				entry.Sent, entry.Kept = in.feed.rows, in.feed.log.Size()
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// Status looks at the whole engine. It does not wait for a statement or a query that is busy.
func (e *Engine) Status() Status {
	n := network{Engine: e, Status: Status{Time: time.Now(), Catalog: e.Catalog()}, at: map[string]int{}, linked: map[Edge]bool{}, ends: map[*plan.Node][]string{}}
	if virtual := e.intake.virtualTime(); virtual != column.Dawn {
		n.VirtualTime = new(time.Unix(0, virtual).UTC())
	}
	n.BadRows, n.RecentBadRows = e.badRows.recent()
	e.mutex.Lock()
	latest := e.checkpoints
	e.mutex.Unlock()
	runs := map[*run]bool{}
	for _, q := range e.listed() {
		status := e.statusOf(q, false)
		r := n.add(q, status)
		if n.Queries = append(n.Queries, status); r != nil && !runs[r] {
			runs[r], latest = true, r.addCheckpoints(latest)
		}
	}
	if n.Checkpoints.Count = latest.Count; latest.Count > 0 {
		n.Checkpoints.Age, n.Checkpoints.Duration = time.Since(latest.At), latest.Took
	}
	return n.Status
}

func (r *run) addCheckpoints(all engine.CheckpointStatus) engine.CheckpointStatus {
	for _, job := range r.execution.Jobs() {
		own := job.Checkpoints()
		if all.Count += own.Count; own.At.After(all.At) {
			all.At, all.Took = own.At, own.Took
		}
	}
	return all
}

// network draws the queries.
type network struct {
	*Engine
	Status
	at     map[string]int
	linked map[Edge]bool
	// ends has the nodes that stand for each operator. One that has nothing to say stands for its inputs.
	ends map[*plan.Node][]string
}

func (n *network) node(node Node, inputs []string) {
	node.Label, node.Detail = n.secrets.scrub(node.Label), n.secrets.scrub(node.Detail)
	if at, known := n.at[node.ID]; !known {
		n.at[node.ID], n.Nodes = len(n.Nodes), append(n.Nodes, node)
	} else if shared := &n.Nodes[at]; node.Kind == "destination" {
		shared.Rows += node.Rows
	} else if shared.Rows, shared.Lag = max(shared.Rows, node.Rows), max(shared.Lag, node.Lag); node.EventTime.After(shared.EventTime) {
		shared.EventTime = node.EventTime
	}
	for _, input := range inputs {
		n.link(input, node.ID)
	}
}

func (n *network) link(from, to string) {
	if edge := (Edge{n.secrets.scrub(from), n.secrets.scrub(to)}); !n.linked[edge] {
		n.linked[edge], n.Edges = true, append(n.Edges, edge)
	}
}

// add draws a query from its job's plan, or from its own if it has no job to itself here. It returns its run, if any.
func (n *network) add(q *query, status QueryStatus) *run {
	n.mutex.Lock()
	r, output := q.run, q.output
	n.mutex.Unlock()
	root, job, sizes := q.drawn, (*Job)(nil), map[*plan.Node]int64(nil)
	if r != nil && r.execution.Job != nil {
		job, sizes = r.execution.Job, r.lastSizes()
		root = job.Plan().Outputs[output].Node
	}
	id := "query:" + q.Name
	result := Node{ID: id, Kind: "query", Label: q.Name, Detail: string(status.State), Query: q.Name, Rows: status.Progress.RowsOut}
	if n.timed(&result, status.Progress.EventTime, status.Progress.Current); job != nil {
		n.timed(&result, job.Node(root).Until, status.Progress.Current)
	}
	n.node(result, n.draw(root, q, job, sizes))
	if q.pipe != nil {
		n.node(Node{ID: "source:" + q.pipe.source.Name, Kind: "source", Label: q.pipe.source.Name}, []string{id})
	} else if to := status.Destination; to != "" {
		n.node(Node{ID: "destination:" + to, Kind: "destination", Label: to, Rows: result.Rows}, []string{id})
	}
	return r
}

func (n *network) timed(node *Node, at int64, current bool) {
	if at > plan.Beginning && at != column.Forever {
		if node.EventTime = time.Unix(0, at).UTC(); current {
			node.Lag = max(n.Time.Sub(node.EventTime), 0)
		}
	}
}

func (n *network) draw(op *plan.Node, q *query, job *Job, sizes map[*plan.Node]int64) (ends []string) {
	if known, drawn := n.ends[op]; drawn {
		return known
	}
	for _, input := range planner.DataInputs(op) {
		ends = append(ends, n.draw(input, q, job, sizes)...)
	}
	explained := op.Op.Explain(op)
	node := Node{ID: fmt.Sprintf("operator:%s:%d", q.Name, n.drawnOf(q)), Kind: "operator", Label: explained.Does, Detail: explained.Keeps,
		Query: cmp.Or(op.Query, q.Name), StateBytes: sizes[op]}
	if job != nil {
		counted := job.Node(op)
		node.Rows = counted.Rows
		n.timed(&node, counted.Until, slices.ContainsFunc(q.sources, liveAddress))
	}
	if scan, ok := op.Op.(*plan.Scan); ok {
		name := n.secrets.scrub(scan.Source.Name)
		node.ID, node.Kind, node.Label, node.Detail, node.Query = "source:"+name, "source", name, lang.Redact(scan.Source.Endpoint.Address), ""
	}
	if node.Label != "" {
		n.node(node, ends)
		ends = []string{node.ID}
	}
	n.ends[op] = ends
	return ends
}

// drawnOf numbers a query's operators.
func (n *network) drawnOf(q *query) int {
	n.at[q.key()]++
	return n.at[q.key()]
}

// sizesLast is how long an estimate of a job's state is used, since making one takes the job's own time.
const sizesLast = 5 * time.Second

// lastSizes waits only a moment for a new estimate.
func (r *run) lastSizes() map[*plan.Node]int64 {
	e := r.group.engine
	r.mutex.Lock()
	stale := time.Since(r.sized) > sizesLast
	if stale {
		r.sized = time.Now()
	}
	r.mutex.Unlock()
	if stale && e.admit() {
		done := make(chan struct{})
		go func() {
			defer e.background.Done()
			defer close(done)
			// A job that has ended has none.
			sizes, _ := r.execution.Job.Sizes(r.ctx)
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.sizes = sizes
		}()
		select {
		case <-done:
		case <-time.After(5 * time.Millisecond):
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.sizes
}

const (
	// recentBadRows is how many a Status has, and shownRaw how many bytes of each.
	recentBadRows = 100
	shownRaw      = 2000
	// keptErrors is how many a new query over errors still gets.
	keptErrors = 100_000
)

// badRows feeds the stream of errors. Those that come together are written together.
type badRows struct {
	engine *Engine
	feed   *feed
	// writing is held while the rows that wait are written.
	writing sync.Mutex

	mutex   sync.Mutex
	count   int64
	latest  []TimedBadRow
	waiting *column.Batch
}

func newBadRows(e *Engine, in *intake) *badRows {
	source := &plan.Source{Name: "errors", Kind: plan.ErrorSource, Columns: plan.ErrorColumns(), TimeColumn: plan.NoColumn}
	b := &badRows{engine: e, feed: in.newFeed(errorsFeed, source, keptErrors)}
	b.feed.open()
	return b
}

func (b *badRows) add(bad BadRow) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.count++
	b.latest = append(b.latest[max(len(b.latest)+1-recentBadRows, 0):],
		TimedBadRow{time.Now().UTC(), bad.Source, bad.Position, bad.Query, bad.Reason, strings.ToValidUTF8(strings.Clone(bad.Raw[:min(len(bad.Raw), shownRaw)]), "\uFFFD")})
	// An error in reading errors is not fed back, which would never end.
	if bad.Source == b.feed.source.Name {
		return
	} else if b.waiting == nil {
		if b.waiting = column.NewBatch(typesOf(b.feed.source.Columns)); b.engine.admit() {
			go func() {
				defer b.engine.background.Done()
				b.flush()
			}()
		}
	}
	b.waiting.AppendRow(column.Step{}, column.Enter, engine.ErrorValues(bad)...)
}

func (b *badRows) flush() {
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mutex.Lock()
	rows := b.waiting
	b.waiting = nil
	b.mutex.Unlock()
	if rows == nil {
		return
	} else if err := b.feed.send(b.feed, rows); err != nil {
		b.engine.notify("bad rows could not be added to errors: " + err.Error())
	}
}

func (b *badRows) recent() (int64, []TimedBadRow) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.count, slices.Clone(b.latest)
}
