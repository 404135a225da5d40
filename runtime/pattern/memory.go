package pattern

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// memories is a list of byte strings.
type memories struct {
	bytes []byte
	ends  []int
}

func (m *memories) reset() { m.bytes, m.ends = m.bytes[:0], m.ends[:0] }

func (m *memories) add(memory []byte) {
	m.bytes = append(m.bytes, memory...)
	m.ends = append(m.ends, len(m.bytes))
}

// at returns nil past the end, which is where the first node of a new attempt lies.
func (m *memories) at(i int32) []byte {
	switch {
	case int(i) >= len(m.ends):
		return nil
	case i == 0:
		return m.bytes[:m.ends[0]]
	}
	return m.bytes[m.ends[i-1]:m.ends[i]]
}

// memory keeps for each partial match just what conditions can still read of it, so that those
// that they cannot tell apart have equal bytes: the words of the cells, and then each aggregate's
// exported state after its length.
type memory struct {
	remembers bool
	positions []plan.Position
	cells     []cell
	// live has, for each position, a bit for each cell that a later condition reads. Cells share bits past 64.
	live []uint64
	// size is the length of the words, and words has them for each move.
	size  int
	words []byte
	// unread has, for each move, the aggregates' states that are not yet loaded.
	unread  [][]byte
	takers  []int
	encoded []byte
}

const (
	noCell   = -1
	wordSize = 4
)

// cell is one thing that is remembered of a set's rows.
//
// A word is a row's place or variable plus 1, or 0. For LAST the words are the latest rows, newest
// first. For FIRST they are how many rows have come, up to the wanted one, and that row.
type cell struct {
	set          int
	members      []bool
	first, label bool
	skip         int
	from, to     int
	// An aggregate has no words, but a result and a state for each move.
	tally           *tally
	results, states column.Vector
}

func (m *memory) cellFor(c *compiler, t *plan.Term, op *plan.Recognize, store *state.Store) int {
	if t.Kind == plan.NumberTerm || t.FromCurrent() {
		return noCell
	}
	added := cell{set: t.Set, members: op.Sets[t.Set], first: t.First, label: t.Kind == plan.LabelTerm, skip: t.Skip, from: m.size}
	switch same := slices.IndexFunc(m.cells, func(other cell) bool {
		return other.tally == nil && other.set == added.set && other.first == added.first && other.label == added.label && other.skip == added.skip
	}); {
	case t.Kind == plan.AggregateTerm:
		added.tally, added.results.Type, added.states.Type = newTally(c, t, op, store, plan.NeverLeave), t.Type, lang.Varchar.Type()
	case same >= 0:
		return same
	case t.First:
		m.size += 2 * wordSize
	default:
		m.size += (t.Skip + 1) * wordSize
	}
	added.to, m.remembers = m.size, true
	m.cells = append(m.cells, added)
	return len(m.cells) - 1
}

func cellBit(cell int) uint64 { return 1 << (cell % 64) }

func (m *memory) findLive(tests []test) {
	if !m.remembers {
		return
	}
	reads := make([]uint64, len(tests))
	for v, t := range tests {
		for _, cell := range t.cells {
			if cell != noCell {
				reads[v] |= cellBit(cell)
			}
		}
	}
	m.live = make([]uint64, len(m.positions))
	before := plan.Before(m.positions)
	var work []int32
	for id, position := range m.positions {
		for _, next := range position.Next {
			m.live[id] |= reads[m.positions[next].Variable]
		}
		work = append(work, int32(id))
	}
	for len(work) > 0 {
		id := work[len(work)-1]
		work = work[:len(work)-1]
		for _, earlier := range before[id] {
			if m.live[id]&^m.live[earlier] != 0 {
				m.live[earlier] |= m.live[id]
				work = append(work, earlier)
			}
		}
	}
}

// remember works out the memory that each move would lead to. A move whose aggregate fails is
// refuted, and the first such error is returned.
func (m *memory) remember(rows []heldRow, t *trellis, moves []move, number int64) (reason string) {
	m.words, m.unread = m.words[:0], m.unread[:0]
	for _, move := range moves {
		if old := t.memories.at(move.from - t.frontier); old == nil {
			m.words, m.unread = append(m.words, make([]byte, m.size)...), append(m.unread, nil)
		} else {
			m.words, m.unread = append(m.words, old[:m.size]...), append(m.unread, old[m.size:])
		}
	}
	for c := range m.cells {
		cell := &m.cells[c]
		if cell.tally != nil {
			reason = cmp.Or(reason, m.accumulate(cell, rows, t.fed, moves, number))
			continue
		}
		for i, move := range moves {
			if variable := m.positions[move.position].Variable; cell.members[variable] {
				cell.note(m.words[i*m.size:][cell.from:cell.to], t.fed, variable)
			}
		}
	}
	return reason
}

func (c *cell) note(words []byte, row, variable int32) {
	noted := uint32(row + 1)
	if c.label {
		noted = uint32(variable + 1)
	}
	if !c.first {
		copy(words[wordSize:], words)
		binary.LittleEndian.PutUint32(words, noted)
	} else if count := binary.LittleEndian.Uint32(words); int(count) <= c.skip {
		binary.LittleEndian.PutUint32(words, count+1)
		if int(count) == c.skip {
			binary.LittleEndian.PutUint32(words[wordSize:], noted)
		}
	}
}

// recall returns the row or variable that a cell has after a move, or -1.
func (m *memory) recall(move, cell int) int32 {
	return int32(binary.LittleEndian.Uint32(m.words[move*m.size+m.cells[cell].to-wordSize:])) - 1
}

// accumulate loads each move's state into a group of its own, adds the row, and reads the group out again.
func (m *memory) accumulate(c *cell, rows []heldRow, current int32, moves []move, number int64) (reason string) {
	t := c.tally
	c.states.Truncate(0)
	for i, unread := range m.unread {
		if length, skip := binary.Uvarint(unread); length > 0 {
			t.do(aggregate.Merge, i, c.states.Len())
			c.states.Texts = append(c.states.Texts, column.Borrow(unread[skip:][:length]))
			m.unread[i] = unread[skip+int(length):]
		} else {
			m.unread[i] = unread[skip:]
		}
	}
	t.runOn(aggregate.Input{Arg: &c.states, Groups: len(moves)}, &c.results)
	m.takers = m.takers[:0]
	for i, move := range moves {
		if variable := m.positions[move.position].Variable; t.members[variable] {
			t.change(aggregate.Add, i, rows, current, variable, number)
			m.takers = append(m.takers, i)
		}
		t.do(aggregate.Emit, i, 0)
	}
	c.results.Truncate(0)
	for _, failure := range t.run(len(moves), &c.results) {
		moves[failure.Row].verdict, reason = refuted, cmp.Or(reason, failure.Reason)
	}
	for _, failure := range t.failures {
		moves[m.takers[failure.Row]].verdict, reason = refuted, cmp.Or(reason, failure.Reason)
	}
	for i := range moves {
		t.do(aggregate.Export, i, 0)
		t.do(aggregate.Clear, i, 0)
	}
	c.states.Truncate(0)
	t.runOn(aggregate.Input{Groups: len(moves)}, &c.states)
	return reason
}

// memoryAfter lends the memory of a move, less what no condition reads after its position.
func (m *memory) memoryAfter(move int, position int32) []byte {
	m.encoded = append(m.encoded[:0], m.words[move*m.size:][:m.size]...)
	for c := range m.cells {
		switch cell, live := &m.cells[c], m.live[position]&cellBit(c) != 0; {
		case cell.tally != nil && live:
			exported := cell.states.Texts[move]
			m.encoded = append(binary.AppendUvarint(m.encoded, uint64(len(exported))), exported...)
		case cell.tally != nil:
			m.encoded = append(m.encoded, 0)
		case !live:
			clear(m.encoded[cell.from:cell.to])
		}
	}
	return m.encoded
}
