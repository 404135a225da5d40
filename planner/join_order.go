package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// crossAll joins the items of a comma list. Each next one is the first that an equality ties to
// those before it, so that no cross product is made only to be filtered.
func (q *query) crossAll(items []relation, where []lang.Expr) relation {
	var ties [][2][]int
	if len(items) > 2 && joinInAnyOrder(items) {
		ties = tiesAmong(items, where)
	}
	joined, offsets := make([]bool, len(items)), make([]int, len(items))
	isMissing := func(item int) bool { return !joined[item] }
	r := items[0]
	joined[0] = true
	for range items[1:] {
		next := len(items)
		for _, tie := range ties {
			if len(tie[0]) == 1 && isMissing(tie[0][0]) && !slices.ContainsFunc(tie[1], isMissing) {
				next = min(next, tie[0][0])
			}
		}
		if next == len(items) {
			next = slices.Index(joined, false)
		}
		joined[next], offsets[next] = true, len(r.node.Columns)
		r = q.join(r, items[next], &lang.Join{Kind: "CROSS"})
	}
	r.fields = nil
	for i, item := range items {
		for _, f := range item.fields {
			f.column += offsets[i]
			r.fields = append(r.fields, f)
		}
	}
	return r
}

// joinInAnyOrder is false where the order decides whether a stream looks a table up or follows its changes.
func joinInAnyOrder(items []relation) bool {
	moving := slices.DeleteFunc(slices.Clone(items), func(r relation) bool { return r.reads.stored() })
	return len(moving) <= 1 || len(moving) == len(items) || !slices.ContainsFunc(moving, relation.isStream)
}

// tiesAmong lists the items that the two sides of each equality read, both ways round.
func tiesAmong(items []relation, where []lang.Expr) (ties [][2][]int) {
	read := func(e lang.Expr) (found []int) {
		paths := pathsIn(e)
		for i := range items {
			if slices.ContainsFunc(paths, items[i].knows) {
				found = append(found, i)
			}
		}
		return found
	}
	for _, e := range where {
		if equality, ok := e.(*lang.Binary); ok && (equality.Op == "=" || equality.Op == "IS NOT DISTINCT FROM") {
			if left, right := read(equality.Left), read(equality.Right); left != nil && right != nil {
				ties = append(ties, [2][]int{left, right}, [2][]int{right, left})
			}
		}
	}
	return ties
}
