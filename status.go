package weir

import (
	"strings"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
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
