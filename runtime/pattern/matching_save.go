package pattern

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// The numbers that are saved of an instance, before the rows of its binding.
const (
	savedParent = iota
	savedPart
	savedRole
	savedOperand
	savedOldest
	savedDue
	savedFields
)

// Save gives the counters, the instances from the oldest on, and the events that they refer to.
func (m *matcher) Save() []*column.Batch {
	var ids []int32
	for id := range m.instances {
		if m.instances[id].serial != 0 {
			ids = append(ids, int32(id))
		}
	}
	slices.SortFunc(ids, m.byAge)
	held, rowOf := make([][]int32, len(m.streams)), make([][]int64, len(m.streams))
	for i, s := range m.streams {
		rowOf[i] = make([]int64, s.Len())
	}
	numberOf := make([]int64, len(m.instances))
	var numbers []int64
	for i, id := range ids {
		numberOf[id] = int64(i + 1)
		x, due := &m.instances[id], column.Forever
		if t, found := m.clockOf(x.role).find(id); found {
			due = t.due
		}
		numbers = append(numbers, numberOf[x.parent], int64(x.part), int64(x.role), int64(x.operand), x.oldest, due)
		for source, slot := range m.bindingOf(id).slots {
			input := m.Sources[source].Input
			if slot != state.None && rowOf[input][slot] == 0 {
				held[input] = append(held[input], slot)
				rowOf[input][slot] = int64(len(held[input]))
			}
			numbers = append(numbers, rowOf[input][slot])
		}
	}
	tables := []*column.Batch{operator.Numbers(bit(m.started), m.events), operator.Numbers(numbers...)}
	for i, s := range m.streams {
		tables = append(tables, s.Copy(held[i]))
	}
	return tables
}

func (m *matcher) Load(tables []*column.Batch) {
	counters := operator.NumbersOf(tables[0])
	m.started, m.events = counters[0] != 0, counters[1]
	for i := range m.streams {
		m.streams[i].put(tables[2+i])
	}
	// A new forest numbers its instances from 1, as Save did.
	for saved := range slices.Chunk(operator.NumbersOf(tables[1]), savedFields+len(m.Sources)) {
		b := m.nothing()
		b.oldest = saved[savedOldest]
		for source, row := range saved[savedFields:] {
			if row != 0 {
				b.slots[source] = m.streams[m.Sources[source].Input].slots[row-1]
			}
		}
		id := m.create(role(saved[savedRole]), int32(saved[savedPart]), int32(saved[savedParent]), int32(saved[savedOperand]), b)
		m.setTimer(id, saved[savedDue])
		if x := &m.instances[id]; x.role == running && m.Parts[x.part].Kind == lang.EventSource {
			m.listeners[m.Parts[x.part].Source].add(id)
		}
		m.lent = m.lent[:0]
	}
	for i := range m.streams {
		for _, slot := range m.streams[i].slots {
			m.streams[i].release(slot)
		}
	}
}
