package weir

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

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
