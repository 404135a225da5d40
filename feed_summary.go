package weir

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

const (
	summaryPrefix = "engine/summary/"
	summaryPlace  = "earlier changes"
	// A table's log is summed up when it has grown by leastSummed bytes, and by the size of its summary.
	leastSummed = 1 << 20
)

// summary stands for the blocks of a table's log before End, which are gone.
type summary struct {
	End   uint64 `cbor:"end"`
	Block []byte `cbor:"block"`
}

func (f *feed) summaryKey() string { return summaryPrefix + strconv.FormatInt(f.id, 10) }

func (f *feed) summary() (summary, error) {
	s, _, err := store.Get[summary](f.store, f.summaryKey())
	return s, err
}

// sumUp keeps a table's log in proportion to its rows. After an error the log is as it was, and its readers report it.
func (f *feed) sumUp() {
	if !f.source.Table || !f.summing.TryLock() {
		return
	}
	defer f.summing.Unlock()
	f.mutex.Lock()
	cursor, first, end := f.cursor, f.trimmed, f.firstNeeded(f.log.End())
	f.mutex.Unlock()
	if cursor == nil || end <= first || f.log.Size() < max(f.sumAt, leastSummed) {
		return
	}
	block, err := f.summed(cursor, end)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err == nil && f.cursor != nil && f.firstNeeded(end) == end {
		// The summary is stored first, so a crash in between only leaves blocks that nobody reads.
		store.Set(f.store, f.summaryKey(), summary{end, block})
		cursor.Done(store.Spans{{End: end}})
		f.trimmed = end
	}
	f.sumAt = f.log.Size() + max(leastSummed, int64(len(block)))
}

// summed returns a block that does what all before one do.
func (f *feed) summed(cursor *store.Cursor, end uint64) ([]byte, error) {
	sum, rows := operator.NewTableSummary(f.source), new(column.Batch)
	sum.Mixed = f.mixed.Load()
	for span := (store.Span{End: end}); span.First < span.End; {
		blocks, err := f.blocksIn(cursor, span)
		if err != nil || blocks == nil {
			return nil, cmp.Or(err, store.ErrDamaged)
		}
		for _, block := range blocks {
			if _, err := decodeBlock(block.Data, rows); err != nil {
				return nil, err
			}
			dateHistory(rows.Steps)
			sum.Add(rows)
			span.First = block.End
		}
	}
	rows = sum.Changes()
	dateHistory(rows.Steps)
	return appendBlock(nil, head{stamp: column.Dawn, virtual: column.Dawn, place: summaryPlace}, rows), nil
}

// blocksIn returns the first few blocks of a span, or the summary that stands for them.
func (f *feed) blocksIn(cursor *store.Cursor, span store.Span) ([]store.Block, error) {
	f.mutex.Lock()
	summed := f.source.Table && span.First < f.trimmed
	f.mutex.Unlock()
	if !summed {
		return cursor.Waiting(span)
	} else if span.First > 0 {
		return nil, fmt.Errorf("the changes to `%s` since this query's checkpoint are no longer kept; replace the query", f.source.Name)
	}
	s, err := f.summary()
	return []store.Block{{Span: store.Span{End: s.End}, Data: s.Block}}, err
}

// dateHistory dates what a table held when a query began: it has held that from the beginning of time. One step keeps the rows in the order of the log.
func dateHistory(steps []column.Step) {
	for i := range steps {
		steps[i] = column.Step{Time: plan.Beginning, Seq: seq(0)}
	}
}
