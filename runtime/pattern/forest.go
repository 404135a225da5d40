package pattern

import (
	"cmp"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// binding is the events of a match or a partial match.
type binding struct {
	// slots has each source's event, or state.None.
	slots []int32
	// oldest is the first event's time or number, whichever RETAIN goes by, or column.Forever.
	oldest int64
}

// role says what an instance is.
type role uint8

const (
	running role = iota // a start of its part
	shelf               // under an AND: one of its operands, with that operand's matches
	held                // on a shelf: a match that waits for the other operands
	guard               // around a later step of FOLLOWED BY, which it ends when RETAIN does
)

type instance struct {
	// serial counts the instances ever made. It is 0 for a free one.
	serial int64
	oldest int64
	// operand says which of its parent's operands it is.
	part, parent, operand int32
	children              state.List
	// bucket is where a source listens.
	bucket int32
	role   role
}

// reference is an instance that may have ended since.
type reference struct {
	id     int32
	serial int64
}

// forest holds the instances, each with a binding.
type forest struct {
	instances []instance
	siblings  state.Links
	// slots has width of them for each instance.
	slots  []int32
	width  int
	free   []int32
	serial int64
	// deadlines go by time, and counts by the number of events.
	deadlines, counts timers
	// lent has the slots of the bindings that are on their way up.
	lent []int32
}

func newForest(width int) forest {
	return forest{instances: make([]instance, 1), slots: make([]int32, width), width: width}
}

func (f *forest) size() int { return len(f.instances) - 1 - len(f.free) }

func (f *forest) refer(id int32) reference { return reference{id, f.instances[id].serial} }

func (f *forest) alive(r reference) bool { return f.instances[r.id].serial == r.serial }

func (f *forest) byAge(a, b int32) int {
	return cmp.Compare(f.instances[a].serial, f.instances[b].serial)
}

// bindingOf returns an instance's binding, which is valid until the instance ends.
func (f *forest) bindingOf(id int32) binding {
	return binding{f.slots[int(id)*f.width:][:f.width], f.instances[id].oldest}
}

// lend copies a binding, until the event or deadline in hand has been dealt with.
func (f *forest) lend(b binding) binding {
	f.lent = append(f.lent, b.slots...)
	return binding{f.lent[len(f.lent)-f.width:], b.oldest}
}

func (f *forest) nothing() binding { return f.lend(binding{f.slots[:f.width], column.Forever}) }

func (m *matcher) create(r role, part, parent, operand int32, b binding) int32 {
	id := int32(len(m.instances))
	if last := len(m.free) - 1; last >= 0 {
		id, m.free = m.free[last], m.free[:last]
		copy(m.bindingOf(id).slots, b.slots)
	} else {
		m.instances, m.slots = append(m.instances, instance{}), append(m.slots, b.slots...)
	}
	m.serial++
	m.instances[id] = instance{serial: m.serial, oldest: b.oldest, part: part, parent: parent, operand: operand, role: r}
	m.siblings.Push(&m.instances[parent].children, id)
	m.hold(b)
	return id
}

func (m *matcher) hold(b binding) {
	for source, slot := range b.slots {
		if slot != state.None {
			m.streams[m.Sources[source].Input].holders[slot]++
		}
	}
}

func (m *matcher) letGo(b binding) {
	for source, slot := range b.slots {
		if slot != state.None {
			m.streams[m.Sources[source].Input].release(slot)
		}
	}
}

// end removes an instance and all below it, and tells nobody.
func (m *matcher) end(id int32) {
	for m.instances[id].children.Len > 0 {
		m.end(m.instances[id].children.Head)
	}
	x := &m.instances[id]
	if part := &m.Parts[x.part]; x.role == running && part.Kind == lang.EventSource {
		m.listeners[part.Source].remove(id)
	}
	m.clockOf(x.role).cancel(id)
	m.siblings.Remove(&m.instances[x.parent].children, id)
	m.letGo(m.bindingOf(id))
	x.serial, m.free = 0, append(m.free, id)
}

func (m *matcher) clockOf(r role) *timers {
	if r != running && m.RetainEvents > 0 {
		return &m.counts
	}
	return &m.deadlines
}

func (m *matcher) setTimer(id int32, due int64) {
	if x := &m.instances[id]; due != column.Forever {
		m.clockOf(x.role).set(timer{due: due, order: x.serial, id: id})
	}
}

// retainedUntil returns when RETAIN ends a partial match.
func (m *matcher) retainedUntil(b binding) int64 {
	if length := max(m.RetainTime, m.RetainEvents); length > 0 {
		return column.Later(b.oldest, length)
	}
	return column.Forever
}
