package pattern

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// move is a way for a node to take the next row.
type move struct {
	from, position int32
	verdict        verdict
}

func (r *recognizer) startOf(p *partition, row int32) int32 {
	if row == 0 && !p.trimmed {
		return plan.FirstStart
	}
	return plan.AnyStart
}

// seeds reports whether the next row starts its attempt now. Attempts that do not merge would crowd
// the layers with work that the oldest one's match may make needless, so they wait for its end.
func (r *recognizer) seeds(t *trellis) bool {
	return t.seeded == t.fed && (r.seedsAll || t.fed == t.base || !t.solo && t.width() < r.crowd)
}

// blocked reports whether the next row cannot be judged until the rows that NEXT reads have come.
func (r *recognizer) blocked(p *partition, t *trellis) bool {
	known := int(p.arrived - t.fed - 1)
	if r.ended || known >= max(r.conditions.ahead, r.measures.ahead) {
		return false
	} else if r.AllMatches {
		return true
	}
	verdicts := r.conditions.screens.of(p.rows.Items()[t.fed].slot)
	waits := func(from int32) bool {
		for _, position := range r.Positions[from].Next {
			if v := r.Positions[position].Variable; verdicts[v] != refuted && r.conditions.tests[v].ahead > known {
				return true
			}
		}
		return false
	}
	for _, n := range t.nodes[t.frontier:] {
		if n.fate == open && n.latest >= p.head && waits(n.position) {
			return true
		}
	}
	return r.seeds(t) && waits(r.startOf(p, t.fed))
}

// feed adds the layer of the next row.
func (r *recognizer) feed(p *partition, t *trellis) {
	row := &p.rows.Items()[t.fed]
	if r.seeds(t) {
		if t.seeded++; row.flags&rowDone == 0 {
			row.start = t.add(r.startOf(p, t.fed), t.fed, open)
		}
	}
	from, to := t.frontier, int32(len(t.nodes))
	verdicts, moves, asks := r.conditions.screens.of(row.slot), r.moves[:0], r.conditions.remembers
	for id := from; id < to; id++ {
		if n := &t.nodes[id]; n.fate == open && n.latest >= p.head {
			for _, position := range r.positions[n.position].Next {
				if v := verdicts[r.positions[position].Variable]; v != refuted {
					moves, asks = append(moves, move{id, position, v}), asks || v == undecided
				}
			}
		}
	}
	if r.moves = moves; asks && len(moves) > 0 {
		if reason := r.conditions.decide(p, t, moves); reason != "" {
			r.fail(p, t.fed, reason)
		}
	}
	if t.frontier, t.fed = to, t.fed+1; r.conditions.remembers {
		r.linkByMemory(t)
	} else {
		r.linkByPosition(t)
	}
	r.found = r.found[:0]
	r.resolve(t, from, to, p.head)
	r.giveSettled(p, t)
	switch {
	case r.Deadline.Lasts():
	case r.AllMatches:
		r.giveEnding(p, t)
	case r.Deadline != plan.NoDeadline:
		r.mark(t, p.head) // The stamp stays, so a deadline finds the best match so far.
	}
	if t.width() > r.limits.width || len(t.nodes) > r.limits.size || len(t.edges) > 2*r.limits.size {
		r.overflow(p, t)
	}
}

// targets finds the node of the new layer that a move leads to.
type targets struct {
	// at has an entry for each position, which counts if it is of this layer.
	at    []target
	layer int64
	// table is an open hash table of nodes, for those that also differ by memory. Node 0 is never a target.
	table []int32
}

type target struct {
	layer int64
	node  int32
}

func (r *recognizer) linkByPosition(t *trellis) {
	r.targets.layer++
	for _, m := range r.moves {
		if m.verdict == refuted {
			continue
		}
		known := &r.targets.at[m.position]
		if known.layer != r.targets.layer {
			*known = target{r.targets.layer, t.add(m.position, 0, r.births[m.position])}
		}
		t.link(m.from, known.node)
	}
}

func (r *recognizer) linkByMemory(t *trellis) {
	t.memories.reset()
	table := column.Sized(r.targets.table, 2<<bits.Len(uint(len(r.moves))))
	clear(table)
	r.targets.table = table
	mask := uint64(len(table) - 1)
	for i, m := range r.moves {
		if m.verdict == refuted {
			continue
		}
		memory := r.conditions.memoryAfter(i, m.position)
		at := xxh3.HashSeed(memory, uint64(m.position)) & mask
		for ; table[at] != 0; at = (at + 1) & mask {
			if t.nodes[table[at]].position == m.position && bytes.Equal(t.memories.at(table[at]-t.frontier), memory) {
				break
			}
		}
		if table[at] == 0 {
			table[at] = t.add(m.position, 0, r.births[m.position])
			t.memories.add(memory)
		}
		t.link(m.from, table[at])
	}
}
