package amqp

import (
	"context"
	"io"
	"math"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/jms"
)

const (
	// mostUnacknowledged and unacknowledgedBytes limit what a live reader holds. It is Urgent from half of that.
	mostUnacknowledged, unacknowledgedBytes = 32_768, 32 << 20
	// doubtfulBytes is how much a reader may hold and still believe that Classic has no more: the broker
	// reads nothing from its disk while unacknowledged messages fill its memory.
	doubtfulBytes = 1 << 20
	// brokerOverhead is about what a message takes in a broker's memory beside its bytes.
	brokerOverhead = 1024
)

// feed is a jms.Feed.
type feed struct {
	*receiver
	converter converter
	// from is the offset of the first message.
	from           int64
	finite, browse bool
	// pending is how many messages there were at first, or math.MaxInt64 if that is not known.
	pending int64
	given   atomic.Int64
	ended   bool
}

func (f *feed) Next(ctx context.Context) (jms.Batch, error) {
	for !f.ended {
		f.mutex.Lock()
		size := f.receivedBytes/max(f.received, 1) + brokerOverhead
		settled := f.settled
		f.mutex.Unlock()
		window := min(max(unacknowledgedBytes/size, 2), mostUnacknowledged)
		upTo := settled + window
		if f.finite {
			upTo = f.pending
		} else if f.browse {
			upTo = math.MaxInt64
		}
		empty := f.taken >= upTo && f.finite
		if !empty {
			var err error
			if empty, err = f.fill(ctx, f.taken, upTo); err != nil {
				return jms.Batch{}, err
			}
		}
		payloads, earlier := f.take()
		f.given.Store(f.taken)
		b := jms.Batch{Next: f.from + f.taken, CaughtUp: empty && payloads == nil}
		if _, settled = f.counts(); !f.finite && !f.browse {
			doubtful := b.CaughtUp && f.brand == classic && (f.taken-settled)*size > doubtfulBytes
			b.Urgent, b.CaughtUp = f.taken-settled >= window/2 || doubtful, b.CaughtUp && !doubtful
		}
		if f.ended = f.finite && b.CaughtUp; payloads != nil {
			b.Messages = f.converter.convert(payloads, f.from+earlier)
		}
		if payloads != nil || b.CaughtUp || b.Urgent {
			return b, nil
		}
	}
	return jms.Batch{}, io.EOF
}

func (f *feed) Acknowledge(_ context.Context, next int64) error {
	defer f.wake()
	return f.settle(next-f.from, acceptedOutcome)
}

// Measure implements contract.Measurer.
func (f *feed) Measure() (done, total int64) {
	if done = f.given.Load(); f.pending == math.MaxInt64 {
		return done, done
	}
	return done, max(done, f.pending)
}

func (f *feed) Close() error {
	f.end()
	return nil
}
