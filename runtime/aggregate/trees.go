package aggregate

import "math/rand/v2"

type branch[T comparable] struct {
	value    T
	children [2]int32
	priority uint64
	// size counts the copies of all values in the subtree.
	copies, size int64
}

// trees keeps an ordered multiset for each group, as a treap that can be read by rank. All groups
// share one pool, so a small group costs a few words where a B-tree would cost allocations.
type trees[T comparable] struct {
	groups[int32]
	pool[branch[T]]
	domain[T]
	// priority, if set, makes a tree's shape depend on its values alone.
	priority func(T) uint64
	// summarise, if set, is told of a node whose subtree has changed, children first.
	summarise func(at int32)
}

func (t *trees[T]) size(at int32) int64 {
	if at == 0 {
		return 0
	}
	return t.nodes[at].size
}

func (t *trees[T]) refresh(at int32) int32 {
	node := &t.nodes[at]
	node.size = node.copies + t.size(node.children[0]) + t.size(node.children[1])
	if t.summarise != nil {
		t.summarise(at)
	}
	return at
}

// adjust adds or removes copies of a value under a node, and returns the subtree's new root.
func (t *trees[T]) adjust(at int32, value T, copies int64) int32 {
	if at == 0 {
		return t.sprout(value, copies)
	}
	order := t.compare(value, t.nodes[at].value)
	if order == 0 {
		node := &t.nodes[at]
		if node.copies += copies; node.copies > 0 {
			return t.refresh(at)
		}
		children := node.children
		t.release(at)
		return t.join(children[0], children[1])
	}
	side := min(max(order, 0), 1)
	child := t.adjust(t.nodes[at].children[side], value, copies)
	if child == 0 || t.nodes[child].priority <= t.nodes[at].priority {
		t.nodes[at].children[side] = child
		return t.refresh(at)
	}
	t.nodes[at].children[side] = t.nodes[child].children[1-side]
	t.nodes[child].children[1-side] = t.refresh(at)
	return t.refresh(child)
}

func (t *trees[T]) sprout(value T, copies int64) int32 {
	if copies <= 0 {
		return 0
	}
	priority := rand.Uint64()
	if t.priority != nil {
		priority = t.priority(value)
	}
	return t.refresh(t.take(branch[T]{value: t.own(value), priority: priority, copies: copies}))
}

// join makes one tree of two, the first of which has the smaller values.
func (t *trees[T]) join(low, high int32) int32 {
	switch {
	case low == 0 || high == 0:
		return low + high
	case t.nodes[low].priority > t.nodes[high].priority:
		t.nodes[low].children[1] = t.join(t.nodes[low].children[1], high)
		return t.refresh(low)
	}
	t.nodes[high].children[0] = t.join(low, t.nodes[high].children[0])
	return t.refresh(high)
}

// at returns the value with a rank, counted from 0.
func (t *trees[T]) at(root int32, rank int64) T {
	for {
		node := &t.nodes[root]
		switch before := t.size(node.children[0]); {
		case rank < before:
			root = node.children[0]
		case rank < before+node.copies:
			return node.value
		default:
			root, rank = node.children[1], rank-before-node.copies
		}
	}
}

// walk visits a subtree in order, until visit returns false.
func (t *trees[T]) walk(at int32, visit func(*branch[T]) bool) bool {
	return at == 0 || t.walk(t.nodes[at].children[0], visit) && visit(&t.nodes[at]) && t.walk(t.nodes[at].children[1], visit)
}

func (t *trees[T]) fell(at int32) {
	if at != 0 {
		children := t.nodes[at].children
		t.release(at)
		t.fell(children[0])
		t.fell(children[1])
	}
}

func (t *trees[T]) clear(group int32) {
	t.fell(t.groups[group])
	t.groups[group] = 0
}

func (t *trees[T]) change(group int32, in *Input, row int32, sign int64) {
	t.groups[group] = t.adjust(t.groups[group], t.read(in, row), sign)
}

func (t *trees[T]) export(dst []byte, group int32) []byte {
	t.walk(t.groups[group], func(node *branch[T]) bool {
		dst = appendInt(t.save(dst, node.value), node.copies)
		return true
	})
	return dst
}

func (t *trees[T]) merge(group int32, saved *reader, sign int64) {
	for saved.more() {
		t.groups[group] = t.adjust(t.groups[group], t.load(saved), sign*saved.int())
	}
}
