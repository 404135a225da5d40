package webhook

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir-cql/weir/connectors/store"
)

// faultRecord is what is stored of a fault. Its row stays in the outbox.
type faultRecord struct {
	Outbox      string
	Row         uint64
	Key, Error  string
	Attempts    int
	First, Last int64
	Marked      bool
}

func (r *faultRecord) failed(err error) {
	r.Attempts, r.Error, r.Last, r.Marked = r.Attempts+1, err.Error(), time.Now().UnixNano(), false
}

type fault struct {
	number int64
	faultRecord
	// held has the later rows of its key that a courier has come to.
	held store.Spans
	// Before counted there are heldCount of them in all.
	counted   uint64
	heldCount int64
}

func faultKey(number int64) string { return fmt.Sprint(faultPrefix, number) }

// The callers of the outbox's methods in this file hold its mutex.

func (o *outbox) save(f *fault) { store.Set(o.store, faultKey(f.number), f.faultRecord) }

func (o *outbox) add(f *fault) {
	o.cursor.Take(only(f.Row))
	if o.faults[f.number], f.counted = f, f.Row+1; f.Key != "" {
		o.holds[f.Key] = f
	}
}

// resolve removes a fault with its row, and frees the rows behind it.
func (o *outbox) resolve(f *fault) {
	o.cursor.Done(only(f.Row))
	o.store.Delete(faultKey(f.number))
	delete(o.faults, f.number)
	delete(o.holds, f.Key)
	if o.cursor.Return(f.held); o.courier != nil && f.held != nil {
		o.courier.from = min(o.courier.from, f.Row)
	}
}

// sortedFaults is in the order of their rows.
func (o *outbox) sortedFaults() []*fault {
	return slices.SortedFunc(maps.Values(o.faults), func(a, b *fault) int { return cmp.Compare(a.Row, b.Row) })
}

// eachBody gives the bodies of faults in the order of their rows, and nil for a row that is gone.
func (o *outbox) eachBody(faults []*fault, visit func(f *fault, body []byte)) error {
	var rows []row
	for _, f := range faults {
		for len(rows) > 0 && rows[0].number < f.Row {
			rows = rows[1:]
		}
		if len(rows) == 0 {
			blocks, err := o.cursor.Waiting(store.Span{First: f.Row, End: faults[len(faults)-1].Row + 1})
			if err != nil {
				return err
			}
			rows = rowsOf(blocks)
		}
		if len(rows) > 0 && rows[0].number == f.Row {
			visit(f, rows[0].body)
		} else {
			visit(f, nil)
		}
	}
	return nil
}

// countHeld looks only at rows that are new since the last count, as none leaves from behind a fault.
func (o *outbox) countHeld() error {
	span := store.Span{First: o.log.End(), End: o.log.End()}
	for _, f := range o.holds {
		span.First = min(span.First, f.counted)
	}
	for {
		blocks, err := o.cursor.Waiting(span)
		if err != nil {
			return err
		} else if blocks == nil {
			break
		}
		span.First = blocks[len(blocks)-1].End
		for _, r := range rowsOf(blocks) {
			if f := o.holds[r.key]; f != nil && r.number >= f.counted {
				f.counted, f.heldCount = r.number+1, f.heldCount+1
			}
		}
	}
	for _, f := range o.holds {
		f.counted = max(f.counted, span.End)
	}
	return nil
}

func (o *outbox) describe(f *fault, body []byte) Fault {
	return Fault{Number: f.number, Address: o.record.Shown, Attempts: f.Attempts, Error: f.Error, First: f.First, Last: f.Last,
		Key: f.Key, Body: string(body), Held: f.heldCount, Marked: f.Marked}
}

// retry makes one attempt at a fault, unless it is gone. The caller has the outbox's turn.
func (c *courier) retry(ctx context.Context, f *fault) (result Result, err error) {
	var body []byte
	c.mutex.Lock()
	err = c.eachBody([]*fault{f}, func(_ *fault, found []byte) { body = found })
	c.mutex.Unlock()
	if body == nil {
		return result, err
	}
	failure := c.client.post(ctx, c.idempotencyKey(f.Row), body)
	if failure != nil && ctx.Err() != nil {
		return result, ctx.Err()
	}
	c.mutex.Lock()
	if result.Outcome = Delivered; failure == nil {
		f.Attempts++
		c.resolve(f)
	} else {
		result.Outcome = Failed
		f.failed(failure)
		c.save(f)
	}
	result.Fault = c.describe(f, body)
	c.mutex.Unlock()
	return result, c.store.Sync()
}
