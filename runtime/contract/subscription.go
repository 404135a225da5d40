package contract

import (
	"context"
	"errors"
)

// Sharing says what a Consumed source does about other processes that read its subscription or queue.
type Sharing uint8

// The ways of sharing.
const (
	// Compete takes a share of the messages. Where the broker cannot share, it is StandBy.
	Compete Sharing = iota
	// StandBy takes all messages in order, and waits while another process has them. It is not caught up meanwhile.
	StandBy
	// Alone takes all messages in order, and fails with ErrTaken if another process has them.
	Alone
	// Browse looks at a queue's messages and leaves them there. A topic is read as with Compete.
	Browse
)

// ErrTaken says that another process reads a subscription that cannot be shared.
var ErrTaken = errors.New("another process reads the subscription")

// Subscriber is who reads a JMS topic or queue.
type Subscriber struct {
	// Durable names a subscription that outlasts its reader, unless it is empty.
	Durable string
	// Selector is a valid JMS selector, or empty.
	Selector string
}

// Subscription is a topic's subscriber, or a queue, as its broker knows it.
type Subscription struct {
	Subscriber
	// Address has no secret.
	Address string
	// Active counts its readers, and Pending the messages that it has not acknowledged. Either may be Unknown.
	Active, Pending int64
}

// Unknown is a count that the broker does not give.
const Unknown = -1

// PendingMessage is a message that waits for a subscriber.
type PendingMessage struct {
	ID string
	// Time is in nanoseconds.
	Time int64
	// Properties is a JSON object, and Body the text or a map's JSON.
	Properties, Body string
}

// Subscribed is a Source with a durable subscription or a queue. None of its methods consumes a message.
type Subscribed interface {
	// Subscribe makes the subscription if it does not exist, so that messages are kept for it.
	Subscribe(ctx context.Context) error
	// Subscriptions has one for each member at which it exists.
	Subscriptions(ctx context.Context) ([]Subscription, error)
	// Pending returns the oldest messages.
	Pending(ctx context.Context, most int) ([]PendingMessage, error)
	// Unsubscribe removes the subscription with its messages. It fails while the subscription has a reader.
	Unsubscribe(ctx context.Context) error
}
