// Package jms is all that real and embedded JMS brokers share.
//
// A broker supplies a Member, whose Feed is one connection to one subscription. This package adds
// formats, marks, reconnection, standing by, and the recognition of redeliveries and of the copies
// on a replicated topic. For output, an Encoder gives the parts of each row's message.
package jms

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/contract"
)

// ErrUnreachable marks an error that trying again may cure.
var ErrUnreachable = errors.New("the broker cannot be reached")

// Passing reports whether trying again may cure an error.
func Passing(err error) bool { return errors.Is(err, ErrUnreachable) }

// Member is a subscriber's view of one broker's topic or queue. Its errors need not name the address.
type Member interface {
	Traits() Traits
	// Open takes the subscription, making it if need be, and consumes nothing until the first Next.
	// It does not wait: it returns contract.ErrTaken if the Sharing does not allow another reader that
	// it finds, and ErrUnreachable if the broker is down.
	Open(ctx context.Context, reading Reading) (Feed, error)
	// Sample returns some messages, and leaves them where they are. If there are none and wait is set,
	// it waits for one until ctx ends, which is no error.
	Sample(ctx context.Context, most int, wait bool) ([]codec.Message, error)
}

// Traits is what is known of a member without connecting to it.
type Traits struct {
	// Address has no secret.
	Address string
	Queue   bool
	// Durable says that messages are kept while nobody reads, as they always are on a queue.
	Durable bool
	Remote  bool
	// Positioned members resume at Reading.From and never give a message twice, so no ids are kept for them.
	Positioned bool
	// Selects says that the broker applies the subscriber's selector.
	Selects bool
}

// Reading says how to open a Feed.
type Reading struct {
	Sharing contract.Sharing
	// Finite feeds end after the messages that are pending now, and need no acknowledgement to get there.
	Finite bool
	// Latest asks that a new subscription get only what is published from now on.
	Latest bool
	// From is the Next of the last batch that was used, if Resumed, and else 0. A Positioned member goes on
	// from there. Any other numbers its messages from there.
	From    int64
	Resumed bool
	// CSV says that bodies are read as CSV, which a MapMessage is not.
	CSV bool
	// Request is the source's own.
	Request *contract.Request
}

// Feed is one connection to a subscription. After an error other than its context's it is closed.
// It may be a contract.Measurer, in messages.
type Feed interface {
	// Next waits for messages, or else confirms at least every 250 ms that there are none. A finite feed ends with io.EOF.
	Next(ctx context.Context) (Batch, error)
	// Acknowledge removes the messages whose Offset is below next. It is called beside Next, and after it has ended.
	Acknowledge(ctx context.Context, next int64) error
	// Close leaves what was not acknowledged for the next reader.
	Close() error
}

// Batch is some messages, or news that there are none.
type Batch struct {
	// Messages have rising Offsets, and a Value that is not nil. The reader may change the slice.
	Messages []codec.Message
	// Unpack, if set, gives the messages instead. It is called at most once, on any goroutine.
	Unpack func() []codec.Message
	// Next is above the Offset of every message so far.
	Next int64
	// CaughtUp and Urgent are those of a contract.Piece.
	CaughtUp, Urgent bool
	// Release, if set, is called when the messages are no longer used.
	Release func()
}

func (b *Batch) unpack() {
	if b.Unpack != nil {
		b.Messages, b.Unpack = b.Unpack(), nil
	}
}

func (b *Batch) release() {
	if b.Release != nil {
		b.Release()
	}
}

// The headers that are among a message's Properties.
const (
	MessageID     = "JMSMessageID"
	Timestamp     = "JMSTimestamp"
	Type          = "JMSType"
	CorrelationID = "JMSCorrelationID"
	Priority      = "JMSPriority"
	DeliveryMode  = "JMSDeliveryMode"
	GroupID       = "JMSXGroupID"
)

// DefaultPriority is that of a message whose sender gave none.
const DefaultPriority = 4

// SelectorChanged is the refusal to change the selector of a subscription that has messages.
func SelectorChanged(durable, old string) error {
	had := "no selector"
	if old != "" {
		had = "the selector " + strconv.Quote(old)
	}
	return fmt.Errorf("subscription %s has messages pending under %s; read them with that first, or discard them with DROP SUBSCRIPTION %[1]s", durable, had)
}
