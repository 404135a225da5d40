package amqp

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// mostUnacknowledged and unacknowledgedBytes limit what a live reader holds. It is Urgent from half of that.
	mostUnacknowledged, unacknowledgedBytes = 32_768, 32 << 20
	// doubtfulBytes is how much a live reader may hold and still believe that there is no more: a broker
	// reads nothing from its disk while unacknowledged messages fill its memory. A finite reader
	// looks into it from suspectBytes.
	doubtfulBytes, suspectBytes = 1 << 20, 16 << 20
	// brokerOverhead is about what a message takes in a broker's memory beside its bytes.
	brokerOverhead = 1024
	// worryingAttempts is half of the deliveries after which Artemis, by default, gives up on a message.
	worryingAttempts = 5
)

// feed is a jms.Feed.
type feed struct {
	*receiver
	member    *member
	notify    contract.Notify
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
		_, settled = f.counts()
		switch held := (f.taken - settled) * size; {
		case f.browse:
		case !f.finite && b.CaughtUp && held > doubtfulBytes:
			b.CaughtUp, b.Urgent, f.empties = false, true, 0
		case !f.finite:
			b.Urgent = f.taken-settled >= window/2
		case b.CaughtUp && f.taken < f.pending && held > suspectBytes:
			if err := f.checkEnd(ctx); err != nil {
				return jms.Batch{}, err
			}
		}
		if f.ended = f.finite && b.CaughtUp; payloads != nil {
			b.Messages = f.convert(payloads, f.from+earlier)
		}
		if payloads != nil || b.CaughtUp || b.Urgent {
			return b, nil
		}
	}
	return jms.Batch{}, io.EOF
}

// convert warns, once, of a message that the broker may soon drop. Artemis counts the connections that
// break while they hold a message, whatever outcome the link asks for, so only the operator can prevent that.
func (f *feed) convert(payloads [][]byte, offset int64) []codec.Message {
	before := f.converter.attempts
	messages := f.converter.convert(payloads, offset)
	if now := f.converter.attempts; before < worryingAttempts && now >= worryingAttempts && f.brand == artemis && f.notify != nil {
		f.notify(fmt.Sprintf("%s: a message has come %d times without being acknowledged; by default Artemis drops it after 10, "+
			"so set the address's max-delivery-attempts to -1", f.member, now+1))
	}
	return messages
}

// checkEnd finds out whether a finite read has ended only because the broker's memory is full.
func (f *feed) checkEnd(ctx context.Context) error {
	m := f.member
	all, known := m.count(ctx, f.brand, messageCount)
	held, _ := m.count(ctx, f.brand, deliveringCount)
	later, _ := m.count(ctx, f.brand, scheduledCount)
	switch {
	case known && all <= held+later:
	case known && (!m.queue || m.Selector == ""):
		return fmt.Errorf("the broker gives only %d of %d messages until some are acknowledged; "+
			"read them without stop, or raise its max-read-page-bytes", f.taken, f.pending)
	case f.notify != nil:
		f.notify(fmt.Sprintf("%s: the broker has no more after %d messages; if they fill its memory, others are still pending", m, f.taken))
	}
	return nil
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
