package state

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestForestAgreesWithSortedSlices(t *testing.T) {
	type item struct{ key, arrival int }
	byKey := func(a, b item) int { return cmp.Compare(a.key, b.key) }
	for _, apart := range []bool{false, true} {
		random, forest := rand.New(rand.NewPCG(3, 4)), Forest[item]{Compare: byKey, Apart: apart}
		var trees [3]Tree
		var models [3][]item
		for n := range 60_000 {
			group := random.IntN(len(trees))
			tree, model, x := &trees[group], &models[group], item{key: 1 + random.IntN(3<<(5*group))}
			if apart {
				x.arrival = n
			}
			// The trees grow for a while, and then shrink to nothing.
			adds := random.IntN(10) < [...]int{8, 1}[n/15_000%2]
			if !adds && len(*model) > 0 && random.IntN(8) > 0 {
				x.key = (*model)[random.IntN(len(*model))].key
			}
			after, _ := slices.BinarySearchFunc(*model, item{key: x.key + 1}, byKey)
			var want item
			copies := int64(-1)
			if adds {
				*model, copies = slices.Insert(*model, after, x), 1
			} else if after > 0 && (*model)[after-1].key == x.key {
				want = (*model)[after-1]
				*model = slices.Delete(*model, after-1, after)
			}
			if got := forest.Change(tree, x, copies); got != want || tree.Len != int64(len(*model)) {
				t.Fatalf("step %d removed %v and left %d, want %v and %d", n, got, tree.Len, want, len(*model))
			}
			if rank := random.Int64N(tree.Len + 1); rank < tree.Len && forest.At(*tree, rank) != (*model)[rank] {
				t.Fatalf("step %d: rank %d has %v, want %v", n, rank, forest.At(*tree, rank), (*model)[rank])
			}
			if n%500 == 0 {
				var all []item
				for x, copies := range forest.All(*tree) {
					all = append(all, slices.Repeat([]item{x}, int(copies))...)
				}
				if !slices.Equal(all, *model) {
					t.Fatalf("step %d: the tree holds %v, want %v", n, all, *model)
				}
			}
		}
		for i := range trees {
			forest.Clear(&trees[i])
		}
		if lost := len(forest.nodes) - 1 - len(forest.free); lost != 0 {
			t.Errorf("%d nodes are lost", lost)
		}
	}
}
