package pattern

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// match is a run of a key's rows, with the position that took each.
type match struct {
	rows             []heldRow
	start            int32
	path             []int32
	number, at, rank int64
	// sets has the path's rows by set, if they are known.
	sets []setRows
	// isTail says that the next match may be made from this one. If this one was, it has the last shared
	// positions in common with the match before, which had the dropped ones ahead of those.
	isTail  bool
	shared  int
	dropped []int32
}

// measures turns matches into rows of terms.
type measures struct {
	sheet
	op *plan.Recognize
	// used lists the terms that are read, but for the aggregates.
	used       []int
	aggregates []measuredTally
	// sets has the rows of the match in hand for each set, of which those in tracked are kept up.
	sets, spareSets []setRows
	tracked         []int
	// ahead is the most rows that NEXT reads past a match.
	ahead    int
	numbered bool
	// overlap says that a match may be made from the one before it; see tail.
	overlap bool
	// owners has the slot of the row that each waiting result stands for.
	owners []int32
	// load counts the rows that wait in the sheets.
	load  int
	match match
}

type setRows struct {
	// fromEnd has how far each row is before the match's last, latest first. Seen of them are not past the current row.
	fromEnd []int32
	seen    int
}

func (m *measures) prepare(c *compiler, n *plan.Node, op *plan.Recognize, store *state.Store) {
	m.sheet, m.op, m.spareSets, m.ahead = newSheet(op.Terms, op, store), op, make([]setRows, len(op.Sets)), plan.Ahead(op.Terms)
	m.overlap = op.Skip == lang.SkipToNextRow && op.Rows == lang.OneRow && m.ahead == 0
	m.Batch = column.NewBatch(n.Types())
	for i := range op.Terms {
		t, read := &op.Terms[i], n.Columns[i].Type.Kind != lang.Null
		if t.Navigates() && (read || t.Shift > 0) && !slices.Contains(m.tracked, t.Set) {
			m.tracked = append(m.tracked, t.Set)
		}
		switch {
		case read && t.Kind == plan.AggregateTerm:
			overlaps, departure := m.overlap && ignoresOrder(t), plan.NeverLeave
			if overlaps {
				departure = plan.LeaveAnyhow
			}
			m.aggregates = append(m.aggregates, measuredTally{tally: newTally(c, t, op, store, departure), term: i, overlaps: overlaps, faults: map[string]int{}})
		case read:
			m.used = append(m.used, i)
		}
		m.numbered = m.numbered || read && plan.Numbered(op.Terms[i:i+1])
	}
}

// sort lists the rows of a match by set, with all of them seen.
func (m *measures) sort(found *match) {
	if m.sets = found.sets; m.sets != nil {
		return
	}
	m.sets = m.spareSets
	for _, s := range m.tracked {
		members, fromEnd := m.op.Sets[s], m.sets[s].fromEnd
		kept := 0
		if found.shared > 0 {
			kept, _ = slices.BinarySearch(fromEnd, int32(found.shared))
		}
		fromEnd = fromEnd[:kept]
		for back := found.shared; back < len(found.path); back++ {
			if members[m.op.Positions[found.path[len(found.path)-1-back]].Variable] {
				fromEnd = append(fromEnd, int32(back))
			}
		}
		m.sets[s] = setRows{fromEnd, len(fromEnd)}
	}
}

// sorted returns a path's rows by set, to keep.
func (m *measures) sorted(path []int32) []setRows {
	m.sort(&match{path: path})
	sets := slices.Clone(m.sets)
	for i := range sets {
		sets[i].fromEnd = slices.Clone(sets[i].fromEnd)
	}
	return sets
}

// locate returns how far from the match's start a term leads, if it leads anywhere.
func (m *measures) locate(found *match, t *plan.Term) (int, bool) {
	set := &m.sets[t.Set]
	count := set.seen
	if t.Final {
		count = len(set.fromEnd)
	}
	if t.Skip >= count {
		return 0, false
	}
	nth := count - 1 - t.Skip
	if t.First {
		nth = t.Skip
	}
	return len(found.path) - 1 - int(set.fromEnd[len(set.fromEnd)-1-nth]) + t.Shift, true
}

// waits reports whether NEXT leads from a match to a row that has not come.
func (m *measures) waits(found *match) bool {
	m.sort(found)
	for i := range m.terms {
		if t := &m.terms[i]; t.Shift > 0 && t.Kind != plan.LabelTerm {
			if offset, ok := m.locate(found, t); ok && int(found.start)+offset >= len(found.rows) {
				return true
			}
		}
	}
	return false
}

// add gives the rows of a match.
func (m *measures) add(found *match) {
	if len(found.path) == 0 && m.op.Rows == lang.AllRowsOmitEmpty {
		return
	}
	first := m.Len()
	if m.sort(found); m.op.Rows == lang.OneRow || len(found.path) == 0 {
		m.addRow(found, found.start, true)
	} else {
		m.addEachRow(found)
	}
	m.addAggregates(found, first)
}

func (m *measures) addEachRow(found *match) {
	for _, s := range m.tracked {
		m.sets[s].seen = 0
	}
	for offset, id := range found.path {
		position := &m.op.Positions[id]
		for _, s := range m.tracked {
			m.sets[s].seen += int(bit(m.op.Sets[s][position.Variable]))
		}
		if !position.Excluded {
			m.addRow(found, found.start+int32(offset), true)
		}
	}
}

// unmatched gives a row that is in no match.
func (m *measures) unmatched(empty *match) {
	m.sort(empty)
	m.addRow(empty, empty.start, false)
	m.addAggregates(empty, m.Len()-1)
}

func (m *measures) addRow(found *match, own int32, matched bool) {
	for _, i := range m.used {
		switch t := &m.terms[i]; t.Kind {
		case plan.OwnTerm:
			m.slots[i] = append(m.slots[i], found.rows[own].slot)
		case plan.NumberTerm:
			m.Columns[i].Append(lang.Value{Int: found.number})
		case plan.MatchedTerm:
			m.Columns[i].Append(lang.Value{Int: bit(matched)})
		default:
			slot, variable := state.None, noVariable
			if offset, ok := m.locate(found, t); ok {
				if slot = slotAt(found.rows, int(found.start)+offset); offset >= 0 && offset < len(found.path) {
					variable = m.op.Positions[found.path[offset]].Variable
				}
			}
			m.put(i, slot, variable)
		}
	}
	if m.Steps = append(m.Steps, column.Step{Time: found.at}); len(m.op.Keys) > 0 {
		m.Ranks = append(m.Ranks, found.rank)
	}
	m.load, m.owners = m.load+1, append(m.owners, found.rows[own].slot)
}

// flush finishes the waiting rows and sends them on, less those whose aggregates failed.
func (m *measures) flush(out *operator.Output) {
	if m.load == 0 {
		return
	}
	m.fill()
	var reasons []string
	spoil := func(row int, reason string) {
		if reasons == nil {
			reasons = make([]string, m.Len())
		}
		reasons[row] = reason
	}
	for i := range m.aggregates {
		m.aggregates[i].finish(&m.Columns[m.aggregates[i].term], spoil)
	}
	if reasons == nil && m.Len() > 0 {
		out.Send(m.Batch)
	}
	for row, reason := range reasons {
		if reason == "" {
			out.AppendRange(m.Batch, row, row+1)
		} else {
			reject(out, m.store, m.owners[row], m.Steps[row], reason)
		}
	}
	out.Flush()
	m.Reset()
	m.load, m.owners = 0, m.owners[:0]
}
