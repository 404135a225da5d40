package pattern

import "github.com/weir-cql/weir/planner/plan"

// trellis records how an automaton has run over one key's rows, with a layer of nodes for each row.
//
// An attempt is the search for a match from one row. Attempts that reach the same position with the
// same memory share a node from there on, so a row costs the same however many are open. What
// becomes of a node is passed back along the edges, once, so an attempt's first node tells its fate.
type trellis struct {
	nodes []node
	edges []edge
	// frontier is the first node of the newest layer.
	frontier int32
	// memories has one entry for each node of that layer, if conditions look into the match.
	memories memories
	// The rows from base up to fed have layers, and those up to seeded have attempts.
	base, fed, seeded int32
	// solo says that only the row at base is to have an attempt.
	solo bool
	// stamp is the mark of the nodes that lead to a wanted end.
	stamp int32
}

type fate uint8

const (
	open    fate = iota
	dead         // no match goes through the node
	settled      // the preferred way on from the node is known, and is a match
)

const noEdge int32 = -1

type node struct {
	position int32
	// latest is the first row of the latest attempt that reaches the node.
	latest int32
	// The edges from next up to end leave the node, the most preferred first. Any before next are dead.
	next, end int32
	// in heads the list of the edges that reach the node.
	in   int32
	mark int32
	fate fate
}

type edge struct{ from, to, nextIn int32 }

func (t *trellis) reset(base int32, solo bool) {
	t.nodes, t.edges = t.nodes[:0], t.edges[:0]
	t.memories.reset()
	t.frontier, t.base, t.fed, t.seeded, t.solo, t.stamp = 0, base, base, base, solo, 1
}

func (t *trellis) width() int { return len(t.nodes) - int(t.frontier) }

func (t *trellis) add(position, latest int32, f fate) int32 {
	t.nodes = append(t.nodes, node{position: position, latest: latest, in: noEdge, fate: f})
	return int32(len(t.nodes) - 1)
}

// link adds an edge. Those that leave one node are added one after another.
func (t *trellis) link(from, to int32) {
	source, target, id := &t.nodes[from], &t.nodes[to], int32(len(t.edges))
	if source.end == 0 {
		source.next = id
	}
	t.edges = append(t.edges, edge{from: from, to: to, nextIn: target.in})
	source.end, target.in, target.latest = id+1, id, max(target.latest, source.latest)
}

// walker holds the working lists for going through trellises.
type walker struct {
	positions []plan.Position
	// ends has the fate of a node at each position once no edge is left to it.
	ends []fate
	work []int32
	// found has the first rows of the attempts that resolve has settled, or that mark has reached.
	found []int32
	// path has the position of each row of a match.
	path  []int32
	trail []int32
}

// resolve works out the fates of some nodes that have all their edges, and of those before them.
// It leaves alone the nodes that only attempts before head reach.
func (w *walker) resolve(t *trellis, from, to, head int32) {
	nodes, edges, work := t.nodes, t.edges, w.work[:0]
	for id := from; id < to; id++ {
		for work = append(work, id); len(work) > 0; {
			n := &nodes[work[len(work)-1]]
			work = work[:len(work)-1]
			if n.fate != open || n.latest < head {
				continue
			}
			for n.next < n.end && nodes[edges[n.next].to].fate == dead {
				n.next++
			}
			if n.next == n.end {
				n.fate = w.ends[n.position]
			} else if n.fate = nodes[edges[n.next].to].fate; n.fate == open {
				continue
			}
			if n.in == noEdge && n.fate == settled {
				w.found = append(w.found, n.latest)
			}
			for e := n.in; e != noEdge; e = edges[e].nextIn {
				work = append(work, edges[e].from)
			}
		}
	}
	w.work = work
}

// mark stamps the nodes that lead to one of the newest layer at which a match may end.
func (w *walker) mark(t *trellis, head int32) {
	w.found, w.work = w.found[:0], w.work[:0]
	for id := t.frontier; int(id) < len(t.nodes); id++ {
		if w.positions[t.nodes[id].position].Accepts {
			w.work = append(w.work, id)
		}
	}
	for len(w.work) > 0 {
		n := &t.nodes[w.work[len(w.work)-1]]
		w.work = w.work[:len(w.work)-1]
		if n.mark == t.stamp || n.latest < head {
			continue
		}
		if n.mark = t.stamp; n.in == noEdge {
			w.found = append(w.found, n.latest)
		}
		for e := n.in; e != noEdge; e = t.edges[e].nextIn {
			w.work = append(w.work, t.edges[e].from)
		}
	}
}

// follow sets the path to the match of a settled attempt.
func (w *walker) follow(t *trellis, start int32) {
	w.path = w.path[:0]
	for n := &t.nodes[start]; n.next < n.end; {
		n = &t.nodes[t.edges[n.next].to]
		w.path = append(w.path, n.position)
	}
}

// firstMarked sets the path to the most preferred way through marked nodes.
func (w *walker) firstMarked(t *trellis, start int32) {
	w.path, w.trail = w.path[:0], w.trail[:0]
	w.descend(t, start, 0)
}

// descend lengthens the path from a node, by no edge before least, and reports whether it could.
func (w *walker) descend(t *trellis, id, least int32) bool {
	length := len(w.path)
	for n, e := &t.nodes[id], max(t.nodes[id].first(t), least); e < n.end; {
		if target := &t.nodes[t.edges[e].to]; target.mark == t.stamp {
			w.path, w.trail = append(w.path, target.position), append(w.trail, e)
			n, e = target, target.first(t)
		} else {
			e++
		}
	}
	return len(w.path) > length
}

// first returns the first edge that leaves a node, dead or not.
func (n *node) first(t *trellis) int32 {
	e := n.end
	for e > 0 && t.edges[e-1].from == t.edges[n.end-1].from {
		e--
	}
	return e
}

// nextMarked moves the path on to the next way through marked nodes, if there is one.
func (w *walker) nextMarked(t *trellis) bool {
	for last := len(w.trail) - 1; last >= 0; last-- {
		e := w.trail[last]
		w.path, w.trail = w.path[:last], w.trail[:last]
		if w.descend(t, t.edges[e].from, e+1) {
			return true
		}
	}
	return false
}
