package state

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

func TestIndexAgreesWithAMap(t *testing.T) {
	text, number, double := lang.Varchar.Type(), lang.BigInt.Type(), lang.Double.Type()
	for _, types := range [][]lang.Type{{number}, {text}, {text, text}, {double, number}, {number, number}, {number, text}} {
		random := rand.New(rand.NewPCG(1, uint64(len(types))))
		var index Index[int]
		keys, model := NewKeys(Live(types)), map[[2]lang.Value]int32{}
		for range 20_000 {
			var key [2]lang.Value
			for i, kind := range types {
				n := random.IntN(40)
				key[i] = map[lang.Type]lang.Value{number: {Int: int64(n-20) << (n + 15)}, text: {Text: strings.Repeat("\x00a", n)[:n]}, double: {Float: float64(n) / 4}}[kind]
				if n == 39 {
					key[i] = lang.Value{Null: true}
				}
			}
			// A NULL in another row must not change how this one is read.
			b := column.NewBatch(types)
			b.AppendRow(column.Step{}, column.Enter, key[:len(types)]...)
			b.AppendRow(column.Step{}, column.Enter, lang.Value{Null: random.IntN(2) == 0}, lang.Value{})
			keys.Read(b)
			if found := index.Find(keys, 0); found != model[key] {
				t.Fatalf("%v: found %d, want %d", key, found, model[key])
			}
			model[key] = index.Add(keys, 0)
			decoded := column.NewBatch(types)
			index.Decode(model[key], types, decoded.Columns)
			for i := range types {
				if got := decoded.Columns[i].Value(0); got != key[i] {
					t.Fatalf("%v came back as %v", key[i], got)
				}
			}
			if random.IntN(3) == 0 {
				index.Remove(model[key])
				delete(model, key)
			}
			if index.Len() != len(model) {
				t.Fatalf("%d keys, want %d", index.Len(), len(model))
			}
		}
	}
}

func TestEqualDoublesAreOneKey(t *testing.T) {
	b := &column.Batch{Steps: make([]column.Step, 4), Columns: []column.Vector{{Type: lang.Double.Type(),
		Floats: []float64{0, math.Copysign(0, -1), math.NaN(), -math.NaN()}}}}
	keys := NewKeys([]int{0})
	keys.Read(b)
	var index Index[int]
	if index.Add(keys, 0) != index.Add(keys, 1) || index.Add(keys, 2) != index.Add(keys, 3) || index.Len() != 2 {
		t.Errorf("%d keys, want 2", index.Len())
	}
}

func TestStoreKeepsOldTextThroughRepacking(t *testing.T) {
	types := []lang.Type{lang.Varchar.Type()}
	store, b := NewStore(types), column.NewBatch(types)
	b.AppendRow(column.Step{}, column.Enter, lang.Value{Text: "kept"})
	kept := store.Put(b)[0]
	b.Columns[0].Texts[0] = strings.Repeat("x", 1000)
	for range 3 * spareText / 1000 {
		store.Drop(store.Put(b)[0])
	}
	if got := store.Columns[0].Texts[kept]; got != "kept" || store.Len() > 3 || store.written > 2*spareText {
		t.Errorf("the text is %q, in %d slots that pin %d bytes", got, store.Len(), store.written)
	}
}
