package embedded

import (
	"context"
	"io"
	"math"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/store"
)

// heartbeat is how often a feed with nothing new says so.
const heartbeat = 100 * time.Millisecond

// feed is one reader of a subscription. A message's offset is its number plus a shift, which keeps
// offsets rising when the feed goes back for messages that another reader has returned.
type feed struct {
	channel        *channel
	subscription   *subscription
	filter         *filter
	browses        bool
	withProperties bool
	// publishers, if set, are waited for before end is fixed.
	publishers *Publishers

	// The next message is looked for from from up to end.
	from, end   uint64
	next, shift int64
	returns     int
	// rested says that the last batch had no messages.
	rested bool

	mutex sync.Mutex
	// held has the messages that were given and are not acknowledged.
	held   []holding
	given  int64
	closed bool
}

type holding struct {
	spans store.Spans
	shift int64
}

// cut parts the messages with offsets below next from the others.
func (h holding) cut(next int64) (before, after store.Spans) {
	limit := uint64(max(next-h.shift, 0))
	if h.spans[len(h.spans)-1].End <= limit {
		return h.spans, nil
	}
	for _, span := range h.spans {
		if span.First < limit {
			before = before.With(span.First, min(span.End, limit))
		}
		if span.End > limit {
			after = after.With(max(span.First, limit), span.End)
		}
	}
	return before, after
}

func (f *feed) Next(ctx context.Context) (jms.Batch, error) {
	var timeout <-chan time.Time
	for ctx.Err() == nil {
		changed, urgent := f.channel.log.Changed(), false
		if f.publishers != nil {
			var left bool
			if left, urgent = f.publishers.state(f.channel.address); !left {
				f.publishers, f.end = nil, f.channel.log.End()
			}
		}
		switch batch, found, err := f.take(); {
		case err != nil || found:
			f.rested = false
			return batch, err
		case f.end != math.MaxUint64:
			return jms.Batch{}, io.EOF
		}
		idle := jms.Batch{Next: f.next, CaughtUp: true, Urgent: urgent}
		if !f.rested {
			f.rested = true
			return idle, nil
		} else if timeout == nil {
			timeout = time.After(heartbeat)
		}
		select {
		case <-changed:
			f.rested = f.publishers == nil || !f.publishers.awaitsCommit(f.channel.address) || urgent
		case <-timeout:
			return idle, nil
		case <-ctx.Done():
		}
	}
	return jms.Batch{}, ctx.Err()
}

// take returns the next messages. A batch that it finds may be empty, if they were not for this reader.
func (f *feed) take() (batch jms.Batch, found bool, err error) {
	cursor := f.subscription.cursor
	read := cursor.Waiting
	if !f.browses {
		if read = cursor.Free; cursor.Returns() != f.returns {
			f.returns, f.from = cursor.Returns(), 0
		}
	}
	blocks, err := read(store.Span{First: f.from, End: f.end})
	if blocks == nil {
		return batch, false, err
	}
	f.shift = max(f.shift, f.next-int64(blocks[0].Wanted[0].First))
	f.from = blocks[len(blocks)-1].End
	f.next = int64(f.from) + f.shift
	if passed := f.filter.narrow(f.channel, blocks); !isQueue(f.channel.address) {
		cursor.Done(passed)
	}
	h := holding{shift: f.shift}
	for i := range blocks {
		if !f.browses {
			blocks[i].Wanted = cursor.Take(blocks[i].Wanted)
		}
		for _, span := range blocks[i].Wanted {
			h.spans = h.spans.With(span.First, span.End)
		}
	}
	if batch.Next = f.next; h.spans == nil {
		return batch, true, nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.given += int64(h.spans.Count()); !f.browses {
		f.held = append(f.held, h)
	}
	batch.Unpack = func() []codec.Message {
		messages := f.channel.unpack(blocks, f.withProperties)
		for i := range messages {
			messages[i].Offset += h.shift
		}
		return messages
	}
	return batch, true, nil
}

// heldBefore lists the held messages whose offsets are below next.
func (f *feed) heldBefore(next int64) (spans store.Spans) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, h := range f.held {
		before, _ := h.cut(next)
		for _, span := range before {
			spans = spans.With(span.First, span.End)
		}
	}
	return spans
}

// Acknowledge lets go of the messages only once that is durable, since marks must prove it until then.
func (f *feed) Acknowledge(_ context.Context, next int64) error {
	f.subscription.cursor.Done(f.heldBefore(next))
	if err := f.channel.store.Sync(); err != nil {
		return err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var kept []holding
	for _, h := range f.held {
		if _, h.spans = h.cut(next); h.spans != nil {
			kept = append(kept, h)
		}
	}
	f.held = kept
	return nil
}

// Measure implements contract.Measurer.
func (f *feed) Measure() (done, total int64) {
	waiting := f.subscription.cursor.Count() - int64(f.heldBefore(math.MaxInt64).Count())
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.browses {
		return f.given, max(f.given, waiting)
	}
	return f.given, f.given + max(waiting, 0)
}

func (f *feed) Close() error {
	c, s := f.channel, f.subscription
	held := f.heldBefore(math.MaxInt64)
	c.mutex.Lock()
	closed := f.closed
	if f.closed = true; !closed && !f.browses {
		s.cursor.Return(held)
		s.readers, s.exclusive = s.readers-1, false
	}
	c.mutex.Unlock()
	if closed || isQueue(c.address) || s.cursor.Name() != "" {
		return nil
	}
	return c.drop(s.cursor)
}
