// Package order puts rows in order of time. Ties keep the order of partition, and then of arrival.
package order

import (
	"cmp"
	"container/heap"
	"slices"
	"sort"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// mergedRows is how many rows a merge gives at a time.
const mergedRows = 4096

// Sorted returns a batch's rows in order: the batch itself if they already are.
func Sorted(b *column.Batch) *column.Batch {
	if InOrder(b) {
		return b
	}
	type keyed struct {
		step column.Step
		row  int32
	}
	keys := make([]keyed, b.Len())
	for row, step := range b.Steps {
		keys[row] = keyed{step, int32(row)}
	}
	slices.SortFunc(keys, func(x, y keyed) int {
		if x.step != y.step {
			return x.step.Compare(y.step)
		}
		return int(x.row - y.row)
	})
	rows := make([]int32, len(keys))
	for i, key := range keys {
		rows[i] = key.row
	}
	sorted := column.NewBatch(b.Types())
	sorted.Gather(b, rows)
	return sorted
}

// InOrder reports whether a batch's rows are in order.
func InOrder(b *column.Batch) bool {
	for row := 1; row < b.Len(); row++ {
		if before, step := b.Steps[row-1], b.Steps[row]; step.Time < before.Time || step.Time == before.Time && step.Seq < before.Seq {
			return false
		}
	}
	return true
}

// run is rows that are in order.
type run struct {
	partition, serial int
	head              column.Step
	// rows is nil until the run's first row is the next of all.
	rows *column.Batch
	at   int
	// more gives the run's next rows, or nil. It is nil if there are none.
	more func() (*column.Batch, error)
}

// precedes reports whether a row of the run comes before another run's next row.
func (r *run) precedes(step column.Step, other *run) bool {
	if step != other.head {
		return step.Compare(other.head) < 0
	}
	return cmp.Or(r.partition-other.partition, r.serial-other.serial) < 0
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return h[i].precedes(h[i].head, h[j]) }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	(*h)[len(*h)-1], *h = nil, (*h)[:len(*h)-1]
	return last
}

// Merger holds rows until they are asked for, and gives them in order.
type Merger struct {
	runs    runHeap
	serial  int
	out     *column.Batch
	waiting map[int]int
	spare   []*column.Batch
}

// NewMerger makes a merger of batches with some types.
func NewMerger(types []lang.Type) *Merger {
	return &Merger{out: column.NewBatch(types), waiting: map[int]int{}}
}

// Add copies a partition's next rows, which may be in any order.
func (m *Merger) Add(partition int, b *column.Batch) {
	if b.Len() == 0 {
		return
	}
	var rows *column.Batch
	if last := len(m.spare) - 1; last >= 0 {
		rows, m.spare = m.spare[last], m.spare[:last]
	} else {
		rows = column.NewBatch(m.out.Types())
	}
	rows.AppendRange(Sorted(b), 0, b.Len())
	m.serial++
	m.waiting[partition] += b.Len()
	heap.Push(&m.runs, &run{partition: partition, serial: m.serial, head: rows.Steps[0], rows: rows})
}

// Save returns the rows that are held, each run's with its partition as their rank.
func (m *Merger) Save() []byte {
	var coder column.Coder
	var saved []byte
	for _, r := range slices.SortedFunc(slices.Values(m.runs), func(a, b *run) int { return a.serial - b.serial }) {
		rows := new(column.Batch).View(r.rows, r.at, r.rows.Len())
		rows.Ranks = slices.Repeat([]int64{int64(r.partition)}, rows.Len())
		saved = coder.Append(saved, rows)
	}
	return saved
}

// Load takes in saved rows.
func (m *Merger) Load(saved []byte) (err error) {
	var coder column.Coder
	var rows column.Batch
	for len(saved) > 0 {
		if saved, err = coder.Decode(saved, &rows); err != nil {
			return err
		}
		partition := int(rows.Ranks[0])
		rows.Ranks = nil
		m.Add(partition, &rows)
	}
	return nil
}

// Clear drops all rows.
func (m *Merger) Clear() { *m = *NewMerger(m.out.Types()) }

// Bytes returns about how much memory the held rows take.
func (m *Merger) Bytes() (size int64) {
	for _, rows := range m.waiting {
		size += int64(rows) * 16 * int64(1+len(m.out.Columns))
	}
	return size
}

// Waiting returns about how many of a partition's rows are held.
func (m *Merger) Waiting(partition int) int { return m.waiting[partition] }

// Holds reports whether a row is earlier than a time.
func (m *Merger) Holds(before int64) bool { return len(m.runs) > 0 && m.runs[0].head.Time < before }

// Take lends the next rows that are earlier than a time. There are none once all have been given.
func (m *Merger) Take(before int64) (*column.Batch, error) {
	m.out.Reset()
	for m.Holds(before) && m.out.Len() < mergedRows {
		first := m.runs[0]
		if first.rows != nil {
			end := m.lead(first, before)
			m.out.AppendRange(first.rows, first.at, end)
			first.at = end
		}
		if err := m.advance(first); err != nil {
			return nil, err
		}
	}
	return m.out, nil
}

// lead returns the end of the rows with which the first run is ahead of all others.
func (m *Merger) lead(first *run, before int64) int {
	rival := &run{head: column.Step{Time: before, Seq: column.Dawn}}
	for _, other := range m.runs[1:min(3, len(m.runs))] {
		if other.precedes(other.head, rival) {
			rival = other
		}
	}
	// A lead is mostly a few rows, or else very many.
	const fewRows = 16
	steps, end := first.rows.Steps, first.at+1
	for ; end < min(first.at+fewRows, len(steps)); end++ {
		if !first.precedes(steps[end], rival) {
			return end
		}
	}
	return end + sort.Search(len(steps)-end, func(i int) bool { return !first.precedes(steps[end+i], rival) })
}

func (m *Merger) advance(first *run) error {
	const mostSpare = 16
	if first.more != nil && (first.rows == nil || first.at == first.rows.Len()) {
		var err error
		if first.rows, err = first.more(); err != nil {
			return err
		}
		first.at = 0
	}
	if first.rows != nil && first.at < first.rows.Len() {
		first.head = first.rows.Steps[first.at]
		heap.Fix(&m.runs, 0)
		return nil
	}
	heap.Pop(&m.runs)
	if first.rows != nil {
		m.waiting[first.partition] -= first.rows.Len()
		if first.rows.Reset(); len(m.spare) < mostSpare {
			m.spare = append(m.spare, first.rows)
		}
	}
	return nil
}
