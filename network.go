package weir

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

// Status is how an engine stands. Counts start with the process; those of a Node start again with its job.
// Of an application's work it has the share of this instance.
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
				entry.Sent, entry.Kept = in.feed.rows, in.feed.kept()
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// Status looks at the whole engine. It does not wait for a statement or a query that is busy.
func (e *Engine) Status() Status {
	n := network{Engine: e, Status: Status{Time: time.Now(), Catalog: e.Catalog()}, at: map[string]int{}, linked: map[Edge]bool{}, ends: map[*plan.Node][]string{},
		works: map[*run]*work{}}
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
	ends  map[*plan.Node][]string
	works map[*run]*work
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

// add draws a query, and returns its run, if any.
func (n *network) add(q *query, status QueryStatus) *run {
	n.mutex.Lock()
	r, output := q.run, q.output
	n.mutex.Unlock()
	d, roots := drawing{network: n, q: q, live: slices.ContainsFunc(q.sources, liveAddress)}, []placedOperator{{Node: q.drawn}}
	if r != nil {
		if n.works[r] == nil {
			n.works[r] = r.survey()
		}
		d.work = n.works[r]
		roots = d.work.results(q, output)
	}
	id := "query:" + q.Name
	result := Node{ID: id, Kind: "query", Label: q.Name, Detail: string(status.State), Query: q.Name, Rows: status.Progress.RowsOut}
	n.timed(&result, status.Progress.EventTime, status.Progress.Current)
	var ends []string
	reached := column.Forever
	for i, root := range roots {
		ends, reached = append(ends, d.draw(root, childID(id, i))...), min(reached, root.count().Until)
	}
	n.timed(&result, reached, status.Progress.Current)
	n.node(result, ends)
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

// drawing adds one query's operators to a network.
type drawing struct {
	*network
	q *query
	// work is nil unless the query runs.
	work *work
	live bool
}

// childID names an operator after its place, so that all the jobs that run one INSERT draw the same nodes for it.
func childID(parent string, input int) string {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, parent, " ", input) // a hash takes all
	return fmt.Sprintf("operator:%x", hash.Sum64())
}

func (d drawing) draw(op placedOperator, id string) (ends []string) {
	if known, drawn := d.ends[op.Node]; drawn {
		return known
	}
	inputs, explained, counted := d.work.inputs(op), op.Op.Explain(op.Node), op.count()
	node := Node{ID: id, Kind: "operator", Label: explained.Does, Detail: explained.Keeps, Query: cmp.Or(op.Query, d.q.Name),
		Rows: counted.Rows, StateBytes: d.work.size(op)}
	d.timed(&node, counted.Until, d.live)
	scan, scans := op.Op.(*plan.Scan)
	if target := d.filledBy(op, inputs); target != "" {
		node, ends = asSource(node, target, ""), d.drawInserts(target, inputs)
	} else if scans {
		node = asSource(node, d.secrets.scrub(scan.Source.Name), lang.Redact(scan.Source.Endpoint.Address))
	} else {
		for i, input := range inputs {
			ends = append(ends, d.draw(input, childID(id, i))...)
		}
	}
	if node.Label != "" {
		d.node(node, ends)
		ends = []string{node.ID}
	}
	d.ends[op.Node] = ends
	return ends
}

func asSource(node Node, name, address string) Node {
	node.ID, node.Kind, node.Label, node.Detail, node.Query = "source:"+name, "source", name, address, ""
	return node
}

// inserting starts the name that the planner gives to the operators of an INSERT INTO a stream or table.
const inserting = "INSERT INTO "

// filledBy names the stream or table whose rows an operator gathers from INSERTs that run within its readers' job, if it does.
func (d drawing) filledBy(op placedOperator, inputs []placedOperator) string {
	if _, unites := op.Op.(*plan.Union); !unites || op.Query != "" {
		return ""
	}
	for _, input := range inputs {
		if target, inserts := strings.CutPrefix(input.Query, inserting); inserts {
			if at := slices.IndexFunc(d.Status.Catalog, func(e Entry) bool { return e.Takes && strings.EqualFold(e.Name, target) }); at >= 0 {
				return d.Status.Catalog[at].Name
			}
		}
	}
	return ""
}

// drawInserts gives each INSERT a node. The rows that are sent to the target need none but its own.
func (d drawing) drawInserts(target string, inputs []placedOperator) (ends []string) {
	for _, input := range inputs {
		if strings.HasPrefix(input.Query, inserting) {
			id := childID("source:"+target, len(ends))
			d.node(Node{ID: id, Kind: "operator", Label: inserting + target, Query: input.Query, Rows: input.count().Rows}, d.draw(input, childID(id, 0)))
			ends = append(ends, id)
		}
	}
	return ends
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
