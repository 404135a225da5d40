package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// multiplicity counts each distinct row in its inputs, and gives it as often as its rule says.
// A row is forgotten when no input holds it.
type multiplicity struct {
	rule    plan.SetRule
	grows   bool
	types   []lang.Type
	keys    [2]*state.Keys
	counts  state.Index[rowCounts]
	touched []int32
	cursors
}

type rowCounts struct {
	in      [2]int64
	given   int64
	touched bool
}

func newMultiplicity(n *plan.Node, op *plan.Multiplicity) *multiplicity {
	all := firstColumns(len(n.Columns))
	return &multiplicity{rule: op.Rule, grows: n.Flow == plan.Stream, types: n.Reads[0],
		keys: [2]*state.Keys{state.NewKeys(all), state.NewKeys(all)}}
}

// Eager holds where rows only ever enter, since then part of a step gives part of the result.
func (m *multiplicity) Eager() bool { return m.grows && m.rule == plan.Distinct }

func (m *multiplicity) wanted(in [2]int64) int64 {
	switch m.rule {
	case plan.Intersect:
		return min(in[0], in[1], 1)
	case plan.IntersectAll:
		return min(in[0], in[1])
	case plan.Except:
		return flag(in[0] > 0 && in[1] == 0)
	case plan.ExceptAll:
		return max(in[0]-in[1], 0)
	}
	return min(in[0], 1)
}

func (m *multiplicity) Run(in []*column.Batch, _ Progress, out *Output) {
	for i, b := range in {
		m.keys[i].Read(b)
	}
	for m.start(in); m.next(); {
		for i, b := range in {
			for row := m.from[i]; row < m.to[i]; row++ {
				id := m.counts.Add(m.keys[i], row)
				counts := &m.counts.Values[id]
				counts.in[i] += int64(b.Sign(row))
				if !counts.touched {
					counts.touched, m.touched = true, append(m.touched, id)
				}
			}
		}
		for _, id := range m.touched {
			m.settle(id, out)
		}
		m.touched = m.touched[:0]
	}
}

func (m *multiplicity) settle(id int32, out *Output) {
	counts := &m.counts.Values[id]
	counts.touched = false
	for wanted := m.wanted(counts.in); counts.given != wanted; {
		sign := column.Enter
		if counts.given > wanted {
			sign = column.Leave
		}
		counts.given += int64(sign)
		m.counts.Decode(id, m.types, out.Columns)
		out.Stamp(m.step, sign)
		if out.Full() {
			out.Flush()
		}
	}
	if counts.in == [2]int64{} {
		m.counts.Remove(id)
	}
}

func (m *multiplicity) Save() []*column.Batch {
	rows := column.NewBatch(m.types)
	var first, second []int64
	for id := range m.counts.All() {
		saveKey(rows, &m.counts, id, m.types)
		first, second = append(first, m.counts.Values[id].in[0]), append(second, m.counts.Values[id].in[1])
	}
	return []*column.Batch{withNumbers(withNumbers(rows, first), second)}
}

func (m *multiplicity) Load(tables []*column.Batch) {
	saved := tables[0].Columns[len(m.types):]
	for row, id := range loadKeys(tables[0], &m.counts, len(m.types)) {
		in := [2]int64{saved[0].Ints[row], saved[1].Ints[row]}
		m.counts.Values[id] = rowCounts{in: in, given: m.wanted(in)}
	}
}
