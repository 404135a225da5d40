package repl

import (
	"context"
	"sync"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// keptRows is how many of its latest rows a query keeps, for a later view or a chart.
	keptRows = weir.KeptRows
	// page is how many rows are printed between two looks at the keyboard.
	page = 256
	// mostUnseen is how far a query may be ahead of its view.
	mostUnseen = 4 * keptRows
)

// results is what has come of one query. While it is held, the query waits for its view and no
// row is skipped; otherwise only the latest rows are kept.
type results struct {
	// ctx is the query's.
	ctx   context.Context
	shape contract.Shape
	trace bool
	// ready has a signal when a page of rows waits.
	ready chan struct{}

	mutex sync.Mutex
	taken *sync.Cond
	held  bool
	// latest ends with the rows from next on, which have not been shown. Skipped counts those that never will be.
	latest  *column.Batch
	next    int
	skipped int64
	// relation is nil for rows that scroll.
	relation *weir.Relation
	info     weir.QueryInfo
}

func newResults(ctx context.Context, q weir.QueryInfo, format string, inPlace bool) *results {
	r := &results{ctx: ctx, trace: format == codec.Trace, ready: make(chan struct{}, 1), shape: q.Shape, info: q}
	r.latest = r.empty()
	r.taken = sync.NewCond(&r.mutex)
	context.AfterFunc(ctx, func() { r.hold(false) })
	if q.Shape.Changes && inPlace && format == codec.Table && q.Destination == "" {
		r.relation = weir.NewRelation(q)
	}
	return r
}

func (r *results) empty() *column.Batch {
	var types []lang.Type
	for _, c := range r.shape.Columns {
		types = append(types, c.Type)
	}
	return column.NewBatch(types)
}

func (r *results) receive(c *weir.Chunk) {
	if c.Snapshot {
		r.mutex.Lock()
		if r.relation != nil {
			r.relation = weir.NewRelation(r.info)
		}
		r.mutex.Unlock()
	}
	// A view sees whole steps, unless one is so large that Ctrl-C would wait for it.
	for rows, from, to := c.Rows, 0, 0; from < rows.Len() && r.ctx.Err() == nil; from = to {
		if to = min(from+mostUnseen, rows.Len()); r.trace {
			to = rows.StepEnd(to - 1)
		} else {
			to = new(column.Batch).View(rows, 0, min(to+mostUnseen, rows.Len())).StepEnd(to - 1)
		}
		r.add(new(column.Batch).View(rows, from, to))
	}
}

func (r *results) add(rows *column.Batch) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for r.held && r.latest.Len()-r.next > mostUnseen {
		r.taken.Wait()
	}
	if r.relation != nil {
		r.relation.Apply(rows)
	}
	r.latest.AppendRange(rows, 0, rows.Len())
	unwanted := r.latest.Len() - keptRows
	if r.relation != nil {
		r.next = r.latest.Len()
	} else if r.held {
		unwanted = min(unwanted, r.next)
	}
	if unwanted > keptRows && unwanted > r.latest.Len()/2 {
		r.skipped += int64(max(unwanted-r.next, 0))
		r.latest, r.next = r.part(unwanted, r.latest.Len()), max(r.next-unwanted, 0)
	}
	r.signal()
}

func (r *results) part(from, to int) *column.Batch {
	return new(column.Batch).View(r.latest, from, to).Clone()
}

func (r *results) signal() {
	if r.latest.Len()-r.next >= page {
		select {
		case r.ready <- struct{}{}:
		default:
		}
	}
}

func (r *results) hold(held bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.held = held && r.ctx.Err() == nil
	r.taken.Broadcast()
}

// take returns up to so many rows that have not been shown, and how many were skipped before them.
func (r *results) take(most int) (rows *column.Batch, skipped int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	to := min(r.next+most, r.latest.Len())
	// A trace puts each step in order, so it takes steps whole.
	if r.trace && to > r.next {
		to = r.latest.StepEnd(to - 1)
	}
	rows, skipped = r.part(r.next, to), r.skipped
	r.next, r.skipped = to, 0
	r.taken.Broadcast()
	r.signal()
	return rows, skipped
}

// recent returns the latest rows, whether shown or not.
func (r *results) recent() *column.Batch {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.part(max(r.latest.Len()-keptRows, 0), r.latest.Len())
}

// rewind has the rows that are kept shown again, out of a total.
func (r *results) rewind(total int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.relation == nil {
		r.next, r.skipped = 0, max(total-int64(r.latest.Len()), 0)
	}
}

// table returns up to so many first rows of the relation and its size, or nil for rows that scroll.
func (r *results) table(most int) (rows *column.Batch, size int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.relation == nil {
		return nil, 0
	}
	return r.relation.First(most), r.relation.Len()
}

// discard frees the rows of a query that is over.
func (r *results) discard() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.latest, r.next, r.relation = column.NewBatch(r.latest.Types()), 0, nil
}
