package pattern

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// start begins a part as an operand of a parent. Nothing matches or fails during a start.
func (m *matcher) start(number, parent, operand int32, b binding) {
	id, part := m.create(running, number, parent, operand, b), &m.Parts[number]
	switch part.Kind {
	case lang.EventSource:
		m.listeners[part.Source].add(id)
	case lang.EventAnd:
		for i, inner := range part.Operands {
			m.start(inner, m.create(shelf, number, id, int32(i), b), 0, b)
		}
	case lang.EventOr:
		for i, inner := range part.Operands {
			m.start(inner, id, int32(i), b)
		}
	default:
		switch part.Kind {
		case lang.EventWithin:
			m.setTimer(id, column.Later(m.now.Time, part.Within))
		case lang.EventNot:
			m.negations.Push(m.refer(id))
		}
		m.start(part.Operands[0], id, 0, b)
	}
}

// settle lets the NOTs that have just started hold, as they do until their operand matches.
func (m *matcher) settle() {
	for m.lent = m.lent[:0]; m.negations.Len() > 0; m.lent = m.lent[:0] {
		if not := m.negations.Pop(); m.alive(not) {
			m.matched(not.id, m.lend(m.bindingOf(not.id)), false)
		}
	}
}

// hasRoom reports whether another partial match may start.
func (m *matcher) hasRoom() bool {
	m.overflowed = m.overflowed || m.size() >= m.limit
	return m.size() < m.limit
}

// matched passes on a match of an instance. If that is its last, the instance ends.
func (m *matcher) matched(id int32, found binding, last bool) {
	parent, operand := m.instances[id].parent, m.instances[id].operand
	if m.hold(found); last {
		m.end(id)
	}
	switch x := &m.instances[parent]; {
	case parent == state.None:
		m.emit(found)
	case x.role == guard:
		m.matched(parent, found, last)
	case x.role == shelf:
		m.combine(parent, found)
	default:
		m.operandMatched(parent, operand, found, last)
	}
	m.letGo(found)
}

func (m *matcher) operandMatched(id, operand int32, found binding, last bool) {
	switch part := &m.Parts[m.instances[id].part]; part.Kind {
	case lang.EventEvery:
		if last || m.hasRoom() {
			m.start(part.Operands[0], id, 0, m.bindingOf(id))
		}
		m.matched(id, found, false)
	case lang.EventNot:
		m.failed(id)
	case lang.EventFollowedBy:
		next := operand + 1
		switch due := m.retainedUntil(found); {
		case int(next) == len(part.Operands):
			m.matched(id, found, m.instances[id].children.Len == 0)
		case !last && !m.hasRoom():
		case due == column.Forever:
			m.start(part.Operands[next], id, next, found)
		default:
			around := m.create(guard, m.instances[id].part, id, next, found)
			m.setTimer(around, due)
			m.start(part.Operands[next], around, 0, found)
		}
	default:
		// All operands of a negative OR hold at its start, and it says so once.
		if !part.Absence && (!part.Negative || operand == 0) {
			m.matched(id, found, last)
		}
	}
}

// failed ends an instance that can match no more, and tells its parent.
func (m *matcher) failed(id int32) {
	parent := m.instances[id].parent
	m.end(id)
	x := &m.instances[parent]
	switch part := &m.Parts[x.part]; {
	case parent == state.None:
	case x.role == shelf:
		m.failed(x.parent)
	case x.role == running && part.Kind == lang.EventEvery:
		m.start(part.Operands[0], parent, 0, m.bindingOf(parent))
	case x.role == running && part.Kind == lang.EventNot:
	case x.children.Len == 0:
		m.failed(parent)
	}
}

// timeOut acts on an instance's timer.
func (m *matcher) timeOut(id int32) {
	switch x := m.instances[id]; {
	case x.role == held && m.instances[x.parent].children.Len > 1:
		m.end(id)
	case x.role == running && m.Parts[x.part].Absence:
		m.matched(id, m.lend(m.bindingOf(id)), true)
	case x.role == running && m.Parts[x.part].Idle && m.repeats(x.parent) && x.children.Len > 0:
		// Until the next event it would only start and fail again, so it goes straight to its last failure.
		m.end(x.children.Head)
		m.setTimer(id, m.quietUntil-int64(uint64(m.quietUntil-m.now.Time)%uint64(m.Parts[x.part].Within)))
	default:
		m.failed(id)
	}
	m.settle()
}

func (m *matcher) repeats(id int32) bool {
	x := &m.instances[id]
	return id != state.None && x.role == running && m.Parts[x.part].Kind == lang.EventEvery
}

// goesOn reports whether the operand on a shelf may match again. It is the shelf's first child until it ends.
func (m *matcher) goesOn(shelf int32) bool {
	first := &m.instances[m.instances[shelf].children.Head]
	return m.instances[shelf].children.Len > 0 && first.role == running && !m.Parts[first.part].Negative
}

// firstHeld returns the oldest match on a shelf, or state.None.
func (m *matcher) firstHeld(shelf int32) int32 {
	first := m.instances[shelf].children.Head
	if first != state.None && m.instances[first].role == running {
		return m.siblings.Next(first)
	}
	return first
}

// combine puts a match of one operand of an AND together with those of the others.
func (m *matcher) combine(own int32, found binding) {
	and := m.refer(m.instances[own].parent)
	complete, othersGoOn := true, false
	for other := m.instances[and.id].children.Head; other != state.None; other = m.siblings.Next(other) {
		if other != own {
			complete, othersGoOn = complete && m.firstHeld(other) != state.None, othersGoOn || m.goesOn(other)
		}
	}
	// A match is kept only if another operand may still give one to go with it. A NOT's is always kept.
	last := complete && !othersGoOn && !m.goesOn(own) && !m.Parts[m.instances[own].part].Negative
	if !last && (!m.goesOn(own) || (othersGoOn || !complete) && m.hasRoom()) {
		m.setTimer(m.create(held, m.instances[own].part, own, 0, found), m.retainedUntil(found))
	}
	if complete {
		m.product(and, m.instances[and.id].children.Head, own, found, last)
	}
}

// product passes on each way to add a match from every shelf from one on. If last, the final one ends the AND.
func (m *matcher) product(and reference, shelf, own int32, partial binding, last bool) {
	if shelf == own {
		shelf = m.siblings.Next(shelf)
	}
	if shelf == state.None {
		m.matched(and.id, partial, last)
		return
	}
	for match := m.firstHeld(shelf); match != state.None && m.alive(and); {
		next, mark := m.siblings.Next(match), len(m.lent)
		joined, added := m.lend(partial), m.bindingOf(match)
		for source, slot := range added.slots {
			joined.slots[source] = max(joined.slots[source], slot)
		}
		joined.oldest = min(joined.oldest, added.oldest)
		m.product(and, m.siblings.Next(shelf), own, joined, last && next == state.None)
		match, m.lent = next, m.lent[:mark]
	}
}
