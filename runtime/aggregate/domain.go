package aggregate

import (
	"cmp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// domain is how the aggregates that keep values handle those of one type. Equal values are ==.
type domain[T comparable] struct {
	read    func(in *Input, row int32) T
	value   func(T) lang.Value
	compare func(a, b T) int
	hash    func(T) uint64
	// own copies a value that is about to be kept.
	own  func(T) T
	save func(dst []byte, v T) []byte
	load func(*reader) T
	// doubles says that the values are keys of column.FloatKey.
	doubles bool
}

func numberDomain(t lang.Type) domain[int64] {
	d := domain[int64]{
		read:    func(in *Input, row int32) int64 { return in.Arg.Ints[row] },
		value:   func(n int64) lang.Value { return lang.Value{Int: n} },
		hash:    func(n int64) uint64 { return uint64(n) },
		compare: cmp.Compare[int64], own: func(n int64) int64 { return n }, save: appendInt, load: (*reader).int,
	}
	if t.Kind == lang.Double {
		d.read = func(in *Input, row int32) int64 { return column.FloatKey(in.Arg.Floats[row]) }
		d.value, d.doubles = func(key int64) lang.Value { return lang.Value{Float: column.KeyFloat(key)} }, true
	}
	return d
}

func textDomain(t lang.Type) domain[string] {
	d := domain[string]{
		read:    func(in *Input, row int32) string { return in.Arg.Texts[row] },
		value:   func(s string) lang.Value { return lang.Value{Text: s} },
		hash:    xxh3.HashString,
		compare: strings.Compare, own: new(keeper).keep, save: appendText, load: (*reader).text,
	}
	if t.Kind == lang.Decimal {
		d.compare = column.CompareDecimals
	}
	return d
}

// keptBlock is far smaller than an Arena's: kept values leave in any order, and each pins its block.
const keptBlock = 512

// keeper copies short texts into shared blocks.
type keeper struct{ block []byte }

func (k *keeper) keep(text string) string {
	if len(text) == 0 || len(text) > keptBlock/4 {
		return strings.Clone(text)
	}
	if len(text) > cap(k.block)-len(k.block) {
		k.block = make([]byte, 0, keptBlock)
	}
	k.block = append(k.block, text...)
	return column.Borrow(k.block[len(k.block)-len(text):])
}
