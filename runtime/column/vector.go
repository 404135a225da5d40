// Package column holds rows as batches of typed vectors.
//
// A batch or vector is lent: it is valid until its owner is next called, and whoever keeps a row
// copies it. The strings in it are ordinary immutable strings, but many share one block of memory,
// so state that keeps a string for long clones it.
package column

import (
	"cmp"
	"slices"

	"github.com/weir-cql/weir/lang"
)

// Layout says which of a vector's slices holds its values.
type Layout uint8

// The layouts. A vector of the NULL type stores nothing, and all its values are NULL.
const (
	NoLayout Layout = iota
	IntLayout
	FloatLayout
	TextLayout
)

var layouts = [...]Layout{
	lang.Boolean: IntLayout, lang.BigInt: IntLayout, lang.Timestamp: IntLayout, lang.Interval: IntLayout,
	lang.Double: FloatLayout, lang.Decimal: TextLayout, lang.Varchar: TextLayout, lang.JSON: TextLayout,
}

// LayoutOf returns how values of a type are stored; see lang.Value.
func LayoutOf(t lang.Type) Layout { return layouts[t.Kind] }

// Vector is one column of a batch.
type Vector struct {
	Type   lang.Type
	Ints   []int64
	Floats []float64
	Texts  []string
	// Nulls marks the NULLs, whose stored values mean nothing. It may be shorter than the
	// vector, and is mostly empty: rows past its end are not NULL.
	Nulls []bool
}

// Layout returns which slice holds the values.
func (v *Vector) Layout() Layout { return layouts[v.Type.Kind] }

// Len returns the number of stored values.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Texts) }

// IsNull reports whether a row is NULL.
func (v *Vector) IsNull(row int) bool {
	return row < len(v.Nulls) && v.Nulls[row] || v.Type.Kind == lang.Null
}

// SetNull marks a row as NULL.
func (v *Vector) SetNull(row int) {
	v.padNulls(row + 1)
	v.Nulls[row] = true
}

func (v *Vector) padNulls(n int) {
	if missing := n - len(v.Nulls); missing > 0 {
		v.Nulls = append(v.Nulls, make([]bool, missing)...)
	}
}

// Resize makes the vector n rows long with no NULL. The caller then sets every value.
func (v *Vector) Resize(n int) {
	v.Nulls = v.Nulls[:0]
	switch v.Layout() {
	case IntLayout:
		v.Ints = Sized(v.Ints, n)
	case FloatLayout:
		v.Floats = Sized(v.Floats, n)
	case TextLayout:
		v.Texts = Sized(v.Texts, n)
	}
}

// Sized returns a slice of length n, in the memory of s where that is enough. Its contents mean nothing.
func Sized[T lang.Value | Step | int8 | int32 | int64 | uint64 | float64 | string | bool](s []T, n int) []T {
	return Grow(s[:0], n)[:n]
}

// Truncate keeps the first n rows.
func (v *Vector) Truncate(n int) { *v = v.Slice(0, n) }

// Slice returns a view of the rows from up to to.
func (v *Vector) Slice(from, to int) Vector {
	return Vector{Type: v.Type, Ints: part(v.Ints, from, to), Floats: part(v.Floats, from, to),
		Texts: part(v.Texts, from, to), Nulls: part(v.Nulls, from, to)}
}

type element interface {
	Step | int8 | int64 | float64 | string | bool
}

func part[T element](s []T, from, to int) []T { return s[min(from, len(s)):min(to, len(s))] }

// Value returns one row's value.
func (v *Vector) Value(row int) lang.Value {
	switch {
	case v.IsNull(row):
		return lang.Value{Null: true}
	case v.Layout() == IntLayout:
		return lang.Value{Int: v.Ints[row]}
	case v.Layout() == FloatLayout:
		return lang.Value{Float: v.Floats[row]}
	}
	return lang.Value{Text: v.Texts[row]}
}

// Append adds a value.
func (v *Vector) Append(value lang.Value) {
	switch v.Layout() {
	case NoLayout:
		return
	case IntLayout:
		v.Ints = append(v.Ints, value.Int)
	case FloatLayout:
		v.Floats = append(v.Floats, value.Float)
	case TextLayout:
		v.Texts = append(v.Texts, value.Text)
	}
	if value.Null {
		v.SetNull(v.Len() - 1)
	}
}

// AppendNull adds a NULL.
func (v *Vector) AppendNull() { v.Append(lang.Value{Null: true}) }

// AppendRange adds the rows of src from up to to. Like Gather, it takes a src of its own layout,
// or any src if its own type is NULL.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	start := v.Len()
	switch v.Layout() {
	case NoLayout:
		return
	case IntLayout:
		v.Ints = append(Grow(v.Ints, to-from), src.Ints[from:to]...)
	case FloatLayout:
		v.Floats = append(Grow(v.Floats, to-from), src.Floats[from:to]...)
	case TextLayout:
		v.Texts = append(Grow(v.Texts, to-from), src.Texts[from:to]...)
	}
	if nulls := part(src.Nulls, from, to); len(nulls) > 0 {
		v.padNulls(start)
		v.Nulls = append(v.Nulls, nulls...)
	}
}

// Gather adds the listed rows of src.
func (v *Vector) Gather(src *Vector, rows []int32) {
	start := v.Len()
	switch v.Layout() {
	case NoLayout:
		return
	case IntLayout:
		v.Ints = gather(v.Ints, src.Ints, rows)
	case FloatLayout:
		v.Floats = gather(v.Floats, src.Floats, rows)
	case TextLayout:
		v.Texts = gather(v.Texts, src.Texts, rows)
	}
	first := -1
	if len(src.Nulls) > 0 {
		first = slices.IndexFunc(rows, func(row int32) bool { return src.IsNull(int(row)) })
	}
	if first < 0 {
		return
	}
	v.padNulls(start + len(rows))
	for i, row := range rows[first:] {
		v.Nulls[start+first+i] = int(row) < len(src.Nulls) && src.Nulls[row]
	}
}

func gather[T element](dst, src []T, rows []int32) []T {
	start := len(dst)
	dst = Grow(dst, len(rows))[:start+len(rows)]
	added := dst[start:][:len(rows)]
	for i, row := range rows {
		added[i] = src[row]
	}
	return dst
}

// Compare orders two values of one type: NaN after every number, and NULL last.
func Compare(t lang.Type, a, b lang.Value) int {
	switch {
	case a.Null || b.Null:
		return compareFlags(a.Null, b.Null)
	case t.Kind == lang.Decimal:
		return CompareDecimals(a.Text, b.Text)
	case t.Kind == lang.Double:
		return CompareFloats(a.Float, b.Float)
	case LayoutOf(t) == TextLayout:
		return cmp.Compare(a.Text, b.Text)
	}
	return cmp.Compare(a.Int, b.Int)
}
