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
	all := plan.FirstColumns(len(n.Columns))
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

var rowCountFields = countFields[rowCounts]{
	func(counts *rowCounts) *int64 { return &counts.in[0] },
	func(counts *rowCounts) *int64 { return &counts.in[1] },
}

func (m *multiplicity) Save() []*column.Batch {
	return []*column.Batch{rowCountFields.save(&m.counts, m.types)}
}

func (m *multiplicity) Load(tables []*column.Batch) {
	for _, id := range rowCountFields.load(&m.counts, tables[0]) {
		m.counts.Values[id].given = m.wanted(m.counts.Values[id].in)
	}
}
