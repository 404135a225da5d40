package weir_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

func TestRelationIsTheSumOfItsChanges(t *testing.T) {
	q := openEngine(t, weir.Config{}).exec("CREATE STREAM s (n BIGINT); SELECT n FROM s [ROWS 9] ORDER BY n DESC").Queries[0]
	r, held, random := weir.NewRelation(q), map[int64]int{}, rand.New(rand.NewPCG(1, 2))
	for range 40 {
		changes := column.NewBatch([]lang.Type{lang.BigInt.Type()})
		for range 500 {
			n, sign := random.Int64N(50), column.Enter
			if held[n] > 0 && random.IntN(3) > 0 {
				sign = column.Leave
			}
			held[n] += int(sign)
			changes.AppendRow(column.Step{}, sign, lang.Value{Int: n})
		}
		r.Apply(changes)
		var want []int64
		for _, n := range slices.Backward(slices.Sorted(maps.Keys(held))) {
			want = append(want, slices.Repeat([]int64{n}, held[n])...)
		}
		if got := r.First(r.Len()).Columns[0].Ints; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
