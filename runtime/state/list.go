package state

import "github.com/weir-cql/weir/runtime/column"

// List is an ordered set of slots, whose links are in a Links. The zero List is empty.
type List struct{ Head, Tail, Len int32 }

// Links joins slots into lists. A slot is in at most one of them.
type Links struct{ of []link }

type link struct{ previous, next int32 }

// Push adds a slot at a list's end.
func (l *Links) Push(list *List, slot int32) {
	if int(slot) >= len(l.of) {
		l.of = Reach(l.of, slot)
	}
	l.of[slot] = link{previous: list.Tail}
	if list.Tail == None {
		list.Head = slot
	} else {
		l.of[list.Tail].next = slot
	}
	list.Tail = slot
	list.Len++
}

// Remove takes a slot out of its list.
func (l *Links) Remove(list *List, slot int32) {
	removed := l.of[slot]
	if removed.previous == None {
		list.Head = removed.next
	} else {
		l.of[removed.previous].next = removed.next
	}
	if removed.next == None {
		list.Tail = removed.previous
	} else {
		l.of[removed.next].previous = removed.previous
	}
	list.Len--
}

// Pop takes out and returns a list's first slot.
func (l *Links) Pop(list *List) int32 {
	head := list.Head
	l.Remove(list, head)
	return head
}

// Next returns the slot after another, or None.
func (l *Links) Next(slot int32) int32 { return l.of[slot].next }

// AppendTo adds a list's slots, in order, to a slice.
func (l *Links) AppendTo(slots []int32, list List) []int32 {
	for slot := list.Head; slot != None; slot = l.Next(slot) {
		slots = append(slots, slot)
	}
	return slots
}

// Queue is a first-in, first-out queue. The zero Queue is empty.
type Queue[T any] struct {
	items []T
	head  int
}

// Len returns how many items wait.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// Push adds an item at the end.
func (q *Queue[T]) Push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		q.items, q.head = q.items[:copy(q.items, q.items[q.head:])], 0
	}
	q.items = append(column.Grow(q.items, 1), item)
}

// Front returns the first item.
func (q *Queue[T]) Front() T { return q.items[q.head] }

// Pop takes out and returns the first item.
func (q *Queue[T]) Pop() T {
	q.head++
	return q.items[q.head-1]
}

// Items lends the waiting items, oldest first.
func (q *Queue[T]) Items() []T { return q.items[q.head:] }
