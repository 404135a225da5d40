package state

import (
	"iter"
	"slices"

	"github.com/weir-cql/weir/runtime/column"
)

// Tree is an ordered multiset, whose nodes are in a Forest. The zero Tree is empty.
type Tree struct {
	// Len counts the copies of all values.
	Len  int64
	root int32
}

// Forest holds B-trees that can be read by rank. They share their nodes, so that one of a single
// value costs a few words, and one that comes after another has gone costs no allocation.
type Forest[T any] struct {
	Compare func(a, b T) int
	// Own, if set, copies a value that is about to be kept.
	Own func(T) T
	// Apart keeps equal values as they came, where otherwise the first stands for all.
	Apart bool

	// A node is split when it is full and removed when it is empty.
	nodes [][]twig[T]
	free  []int32
	block []twig[T]
	// warmed only keeps the compiler from dropping loads.
	warmed int32
}

// twig is a value with its copies, or a child with its first value and the copies of all its values.
type twig[T any] struct {
	value  T
	copies int64
	child  int32
}

const fullNode = 32

// Change adds copies of a value, or removes them if their number is negative. It returns the value
// that it removed them from, which with Apart is the newest equal one, or the zero T.
func (f *Forest[T]) Change(tree *Tree, value T, copies int64) (removed T) {
	if tree.root == None {
		tree.root = f.newNode()
	}
	removed, copies = f.change(tree.root, value, copies)
	tree.Len += copies
	for root := f.nodes[tree.root]; len(root) == 1 && root[0].child != None; root = f.nodes[tree.root] {
		child := root[0].child
		f.release(tree.root)
		tree.root = child
	}
	switch len(f.nodes[tree.root]) {
	case 0:
		f.Clear(tree)
	case fullNode:
		root := f.newNode()
		second := f.split(tree.root)
		f.nodes[root], tree.root = append(f.nodes[root], f.twigFor(tree.root), second), root
	}
	return removed
}

// change also returns by how many copies the node has grown.
func (f *Forest[T]) change(at int32, value T, copies int64) (removed T, grown int64) {
	node := f.nodes[at]
	f.warm(node)
	after := 0
	for end := len(node); after < end; {
		if middle := int(uint(after+end) / 2); f.Compare(node[middle].value, value) <= 0 {
			after = middle + 1
		} else {
			end = middle
		}
	}
	i := max(after-1, 0)
	switch {
	case len(node) > 0 && node[0].child != None:
		child := node[i].child
		removed, copies = f.change(child, value, copies)
		node[i].copies += copies
		switch below := f.nodes[child]; len(below) {
		case 0:
			f.release(child)
		case fullNode:
			second := f.split(child)
			node[i] = f.twigFor(child)
			f.nodes[at] = slices.Insert(node, i+1, second)
			return removed, copies
		default:
			node[i].value = below[0].value
		}
	case after > 0 && (copies < 0 || !f.Apart) && f.Compare(node[i].value, value) == 0:
		if copies < 0 {
			removed, copies = node[i].value, max(copies, -node[i].copies)
		}
		node[i].copies += copies
	case copies > 0:
		if f.Own != nil {
			value = f.Own(value)
		}
		f.nodes[at] = slices.Insert(node, after, twig[T]{value: value, copies: copies})
		return removed, copies
	default:
		return removed, 0
	}
	if node[i].copies == 0 {
		f.nodes[at] = slices.Delete(node, i, i+1)
	}
	return removed, copies
}

// warm loads a node all at once, where a search would wait for one part after another.
func (f *Forest[T]) warm(node []twig[T]) {
	var seen int32
	for i := 0; i < len(node); i += 2 {
		seen += node[i].child
	}
	f.warmed = seen
}

// split moves the second half of a node to a new one.
func (f *Forest[T]) split(at int32) twig[T] {
	second := f.newNode()
	f.nodes[second] = append(slices.Grow(f.nodes[second], fullNode), f.nodes[at][fullNode/2:]...)
	f.nodes[at] = slices.Delete(f.nodes[at], fullNode/2, fullNode)
	return f.twigFor(second)
}

func (f *Forest[T]) twigFor(child int32) twig[T] {
	summary := twig[T]{value: f.nodes[child][0].value, child: child}
	for _, t := range f.nodes[child] {
		summary.copies += t.copies
	}
	return summary
}

func (f *Forest[T]) newNode() (at int32) {
	if last := len(f.free) - 1; last >= 0 {
		at, f.free = f.free[last], f.free[:last]
		return at
	}
	at = int32(max(len(f.nodes), 1))
	if len(f.block) == 0 {
		f.block = make([]twig[T], min(at, 256))
	}
	f.nodes = column.Extend(f.nodes, int(at)+1-len(f.nodes))
	f.nodes[at], f.block = f.block[:0:1], f.block[1:]
	return at
}

func (f *Forest[T]) release(at int32) {
	clear(f.nodes[at])
	f.nodes[at], f.free = f.nodes[at][:0], append(f.free, at)
}

// Clear empties a tree.
func (f *Forest[T]) Clear(tree *Tree) {
	f.fell(tree.root)
	*tree = Tree{}
}

func (f *Forest[T]) fell(at int32) {
	if at != None {
		for _, t := range f.nodes[at] {
			f.fell(t.child)
		}
		f.release(at)
	}
}

// At returns the value with a rank, counted from 0. It searches from the nearer end.
func (f *Forest[T]) At(tree Tree, rank int64) T {
	for at, size := tree.root, tree.Len; ; {
		node, i := f.nodes[at], 0
		if rank <= size/2 {
			for ; rank >= node[i].copies; i++ {
				rank -= node[i].copies
			}
		} else {
			for i = len(node) - 1; rank < size-node[i].copies; i-- {
				size -= node[i].copies
			}
			rank -= size - node[i].copies
		}
		if at, size = node[i].child, node[i].copies; at == None {
			return node[i].value
		}
	}
}

// All yields a tree's values in order, each with its copies.
func (f *Forest[T]) All(tree Tree) iter.Seq2[T, int64] {
	return func(yield func(T, int64) bool) {
		if tree.root != None {
			f.walk(tree.root, yield)
		}
	}
}

func (f *Forest[T]) walk(at int32, yield func(T, int64) bool) bool {
	for _, t := range f.nodes[at] {
		if t.child == None && !yield(t.value, t.copies) || t.child != None && !f.walk(t.child, yield) {
			return false
		}
	}
	return true
}
