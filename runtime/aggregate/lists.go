package aggregate

import "github.com/weir-cql/weir/runtime/column"

// pool hands out numbered nodes from one slice. Number 0 is no node.
type pool[N any] struct {
	nodes []N
	free  []int32
}

func (p *pool[N]) take(node N) int32 {
	if last := len(p.free) - 1; last >= 0 {
		at := p.free[last]
		p.free, p.nodes[at] = p.free[:last], node
		return at
	}
	if len(p.nodes) == 0 {
		p.nodes = make([]N, 1)
	}
	p.nodes = append(column.Grow(p.nodes, 1), node)
	return int32(len(p.nodes) - 1)
}

func (p *pool[N]) release(at int32) {
	var empty N
	p.nodes[at], p.free = empty, append(p.free, at)
}

type link[T comparable] struct {
	value      T
	prev, next int32
	// note is for the list's user.
	note int64
}

type ends struct{ head, tail int32 }

// lists keeps a doubly linked list of values for each group.
type lists[T comparable] struct {
	groups[ends]
	pool[link[T]]
	domain[T]
}

func (l *lists[T]) push(group int32, value T) int32 {
	list := &l.groups[group]
	at := l.take(link[T]{value: l.own(value), prev: list.tail})
	if list.tail == 0 {
		list.head = at
	} else {
		l.nodes[list.tail].next = at
	}
	list.tail = at
	return at
}

func (l *lists[T]) unlink(group, at int32) {
	list, node := &l.groups[group], &l.nodes[at]
	if node.prev == 0 {
		list.head = node.next
	} else {
		l.nodes[node.prev].next = node.next
	}
	if node.next == 0 {
		list.tail = node.prev
	} else {
		l.nodes[node.next].prev = node.prev
	}
	l.release(at)
}

func (l *lists[T]) all(group int32) func(yield func(*link[T]) bool) {
	return func(yield func(*link[T]) bool) {
		for at := l.groups[group].head; at != 0 && yield(&l.nodes[at]); {
			at = l.nodes[at].next
		}
	}
}

func (l *lists[T]) clear(group int32) {
	for l.groups[group].head != 0 {
		l.unlink(group, l.groups[group].head)
	}
}

func (l *lists[T]) export(dst []byte, group int32) []byte {
	for node := range l.all(group) {
		dst = l.save(dst, node.value)
	}
	return dst
}

// member names a value within a group.
type member[T comparable] struct {
	group int32
	value T
}
