package codec

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
)

// action is what a fast path tries first on a slot's value. If that does not fit, it converts.
type action uint8

const (
	convertValue action = iota
	skipValue
	checkInt
	keepInt
	checkFloat
	keepFloat
	checkText
	keepText
	// keepEpoch takes an integer as a time in a unit that is already known.
	keepEpoch
	// endRow belongs to the brace that closes a JSON record.
	endRow
)

// slot is where one goroutine puts the values of one column.
type slot struct {
	action action
	// stamp is the serial of the last record that had a value for the slot.
	stamp int
	// vector is nil for a column that is only checked.
	vector *column.Vector
	// For keepEpoch: a number up to limit is a time in unit, and is stored multiplied by factor.
	unit, limit, factor int64
	minute              minute

	// A slot has a field while decoding, evidence during a survey, and a property while selecting. One with none is ignored.
	property *expr.Mixed
	field    *field
	evidence *evidence
}

// binder finds the slot for a key. It returns nil for a key that the slow path must see first.
type binder interface {
	known(key string) *slot
}

// rowWriter fills a batch a row at a time. The vectors are longer than the rows written so far, so
// a value is stored by index, and a record that fails leaves little to undo.
type rowWriter struct {
	// row is being written, and room rows fit.
	row, room int
	// serial numbers the attempts at a record, and filled counts the kept slots that this one has set.
	serial, filled int
	time           int64
	steps          []column.Step
	// starts has each row's offset in the input.
	starts []int32
	// kept lists the slots with a vector.
	kept    []*slot
	ignored slot
	arena   column.Arena
	scratch []byte
}

// begin starts an attempt at a record.
func (w *rowWriter) begin() { w.serial, w.filled = w.serial+1, 0 }

// claim marks a kept slot as set, and reports whether this record had not yet set it.
func (w *rowWriter) claim(s *slot) bool {
	first := s.stamp != w.serial
	s.stamp = w.serial
	w.filled++
	return first
}

// putEpoch stores a number that is within the slot's limit.
func (w *rowWriter) putEpoch(s *slot, n int64) {
	s.vector.Ints[w.row] = n * s.factor
	if s.field.timed {
		w.time = n * s.unit
	}
}

// complete makes NULL what the record left out, and reports whether the row has its time.
func (w *rowWriter) complete() bool {
	for _, s := range w.kept {
		if s.stamp != w.serial {
			if s.field.timed {
				return false
			}
			s.vector.SetNull(w.row)
		}
	}
	return true
}

// commit ends a row.
func (w *rowWriter) commit(start int) {
	w.steps[w.row] = column.Step{Time: w.time}
	w.starts[w.row] = int32(start)
	w.row++
}

// undo takes back the NULLs of an attempt that failed.
func (w *rowWriter) undo() {
	for _, s := range w.kept {
		s.vector.Nulls = s.vector.Nulls[:min(len(s.vector.Nulls), w.row)]
	}
}

func resized[T column.Step | int32 | int64 | float64 | string](s []T, n int) []T {
	return slices.Grow(s, max(n-len(s), 0))[:n]
}

// resize sets the length of every vector.
func (w *rowWriter) resize(n int) {
	w.room, w.steps, w.starts = n, resized(w.steps, n), resized(w.starts, n)
	for _, s := range w.kept {
		switch v := s.vector; v.Layout() {
		case column.IntLayout:
			v.Ints = resized(v.Ints, n)
		case column.FloatLayout:
			v.Floats = resized(v.Floats, n)
		case column.TextLayout:
			v.Texts = resized(v.Texts, n)
		}
	}
}

// makeRoom ensures that another row fits.
func (w *rowWriter) makeRoom() {
	if w.row == w.room {
		w.resize(max(w.room+w.room/2, 16))
	}
}

// checkAction returns the action that checks a value of a kind without keeping it.
func checkAction(kind lang.Kind) action {
	switch kind {
	case lang.BigInt:
		return checkInt
	case lang.Double:
		return checkFloat
	case lang.Varchar:
		return checkText
	}
	return convertValue
}

// keepAction returns the action that stores a value of a kind.
func keepAction(kind lang.Kind) action {
	switch kind {
	case lang.BigInt:
		return keepInt
	case lang.Double:
		return keepFloat
	case lang.Varchar:
		return keepText
	}
	return convertValue
}
