package column

import (
	"cmp"
	"math"
	"sort"

	"github.com/weir-cql/weir/lang"
)

// The ends of time. No row carries either.
const (
	Dawn    int64 = math.MinInt64
	Forever int64 = math.MaxInt64
)

// Later returns t + d for a d that is not negative, or Forever if that overflows.
func Later(t, d int64) int64 {
	if t > Forever-d {
		return Forever
	}
	return t + d
}

// Step is when a change happens: nanoseconds since the epoch, and a sequence number that
// separates EQL's tied events.
type Step struct{ Time, Seq int64 }

// Compare orders two steps.
func (s Step) Compare(other Step) int {
	if s.Time != other.Time {
		return cmp.Compare(s.Time, other.Time)
	}
	return cmp.Compare(s.Seq, other.Seq)
}

// The signs of a change.
const (
	Enter int8 = 1
	Leave int8 = -1
)

// Batch is a run of signed changes.
type Batch struct {
	Columns []Vector
	Steps   []Step
	// Signs has one sign for each row, or is empty when all rows enter.
	Signs []int8
	// Ranks fixes the order within a step where workers' results are merged. Elsewhere it is empty.
	Ranks []int64
}

// NewBatch makes an empty batch.
func NewBatch(types []lang.Type) *Batch {
	b := &Batch{Columns: make([]Vector, len(types))}
	for i, t := range types {
		b.Columns[i].Type = t
	}
	return b
}

// Types lists the types of the columns.
func (b *Batch) Types() []lang.Type {
	types := make([]lang.Type, len(b.Columns))
	for i := range b.Columns {
		types[i] = b.Columns[i].Type
	}
	return types
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Steps) }

// Sign returns a row's sign.
func (b *Batch) Sign(row int) int8 {
	if len(b.Signs) == 0 {
		return Enter
	}
	return b.Signs[row]
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { b.Truncate(0) }

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) { b.View(b, 0, n) }

// View makes b a view of the rows of src from up to to, and returns b. Nothing may be added to a
// view of another batch.
func (b *Batch) View(src *Batch, from, to int) *Batch {
	if len(b.Columns) != len(src.Columns) {
		b.Columns = make([]Vector, len(src.Columns))
	}
	for i := range src.Columns {
		b.Columns[i] = src.Columns[i].Slice(from, to)
	}
	b.Steps, b.Signs, b.Ranks = src.Steps[from:to], part(src.Signs, from, to), part(src.Ranks, from, to)
	return b
}

// Stamp adds the step and sign of a row whose values the caller adds to the columns.
func (b *Batch) Stamp(step Step, sign int8) {
	if sign != Enter || len(b.Signs) > 0 {
		b.padSigns()
		b.Signs = append(b.Signs, sign)
	}
	b.Steps = append(b.Steps, step)
}

func (b *Batch) padSigns() {
	for len(b.Signs) < len(b.Steps) {
		b.Signs = append(b.Signs, Enter)
	}
}

// AppendRow adds one row of values.
func (b *Batch) AppendRow(step Step, sign int8, values ...lang.Value) {
	for i := range b.Columns {
		b.Columns[i].Append(values[i])
	}
	b.Stamp(step, sign)
}

// AppendRange adds the rows of src from up to to.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	if from == to {
		return
	}
	for i := range b.Columns {
		b.Columns[i].AppendRange(&src.Columns[i], from, to)
	}
	if len(src.Signs) > 0 {
		b.padSigns()
		b.Signs = append(b.Signs, src.Signs[from:to]...)
	}
	b.Steps = append(Grow(b.Steps, to-from), src.Steps[from:to]...)
	b.Ranks = append(b.Ranks, part(src.Ranks, from, to)...)
	b.evenSigns()
}

// Gather adds the listed rows of src.
func (b *Batch) Gather(src *Batch, rows []int32) {
	for i := range b.Columns {
		b.Columns[i].Gather(&src.Columns[i], rows)
	}
	if len(src.Signs) > 0 {
		b.padSigns()
		b.Signs = gather(b.Signs, src.Signs, rows)
	}
	b.Steps = gather(b.Steps, src.Steps, rows)
	if len(src.Ranks) > 0 {
		b.Ranks = gather(b.Ranks, src.Ranks, rows)
	}
	b.evenSigns()
}

func (b *Batch) evenSigns() {
	if len(b.Signs) > 0 {
		b.padSigns()
	}
}

// Clone returns a copy that is the caller's to keep.
func (b *Batch) Clone() *Batch {
	copied := NewBatch(b.Types())
	copied.AppendRange(b, 0, b.Len())
	return copied
}

// CountBefore returns how many rows of a batch in step order are earlier than a time.
func (b *Batch) CountBefore(time int64) int {
	return sort.Search(b.Len(), func(i int) bool { return b.Steps[i].Time >= time })
}

// StepEnd returns the first row after from that has another step, or the length.
func (b *Batch) StepEnd(from int) int {
	end := from + 1
	for end < len(b.Steps) && b.Steps[end] == b.Steps[from] {
		end++
	}
	return end
}
