package pattern

import "github.com/weir-cql/weir/runtime/column"

// tail is the last match that was read from a trellis. With SKIP TO NEXT ROW, each row of a run may start a match, but
// their paths soon meet. So a match is made from the one before it, at the cost of the rows in which they differ.
type tail struct {
	// trellis is nil if the measures have seen another match since.
	trellis *trellis
	// nodes and path have an entry for each row from base on, and the match has those from start on.
	nodes, path []int32
	base, start int32
	// lead is the nodes of the next match, up to where it meets this one.
	lead    []int32
	dropped []int32
}

// settledMatch returns the match of a row's attempt, which has settled.
func (r *recognizer) settledMatch(p *partition, t *trellis, row int32) *match {
	start, last := p.rows.Items()[row].start, &r.tail
	if !r.measures.overlap {
		r.follow(t, start)
		return r.matchAt(p, row, r.path)
	}
	if last.trellis != t || row < last.start {
		last.nodes = last.nodes[:0]
	}
	met := false
	last.lead = last.lead[:0]
	for n := &t.nodes[start]; n.next < n.end && !met; {
		id, at := t.edges[n.next].to, int(row-last.base)+len(last.lead)
		if met = uint(at) < uint(len(last.nodes)) && last.nodes[at] == id; !met {
			last.lead, n = append(last.lead, id), &t.nodes[id]
		}
	}
	found := r.matchAt(p, row, nil)
	if met {
		meeting := int(row-last.base) + len(last.lead)
		last.dropped = append(last.dropped[:0], last.path[last.start-last.base:meeting]...)
		found.shared, found.dropped = len(last.path)-meeting, last.dropped
	} else {
		last.base, last.nodes, last.path = row, column.Sized(last.nodes, len(last.lead)), column.Sized(last.path, len(last.lead))
	}
	last.trellis, last.start = t, row
	found.path, found.isTail = last.path[row-last.base:], true
	copy(last.nodes[row-last.base:], last.lead)
	for i, id := range last.lead {
		found.path[i] = t.nodes[id].position
	}
	return found
}
