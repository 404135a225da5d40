package embedded

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
	"github.com/weir-cql/weir/runtime/sieve"
)

// subscription is what the process knows of a cursor. Its channel's mutex guards it.
type subscription struct {
	cursor    *store.Cursor
	readers   int
	exclusive bool
	// Before sifted, the cursor waits only for messages that its selector takes.
	sifted uint64
}

func (c *channel) of(cursor *store.Cursor) *subscription {
	if c.subscriptions[cursor] == nil {
		c.subscriptions[cursor] = &subscription{cursor: cursor}
	}
	return c.subscriptions[cursor]
}

// cursorOf returns a subscriber's lasting cursor, or nil.
func (c *channel) cursorOf(subscriber contract.Subscriber) *store.Cursor {
	switch {
	case isQueue(c.address):
		return c.log.Cursor("")
	case subscriber.Durable == "":
		return nil
	}
	return c.log.Cursor(subscriber.Durable)
}

// subscribe finds or makes a subscription. The caller holds the mutex.
func (c *channel) subscribe(subscriber contract.Subscriber) (*subscription, error) {
	switch {
	case isQueue(c.address):
		return c.of(c.log.Lasting("", "")), c.store.Sync()
	case subscriber.Durable == "":
		return c.of(c.log.Passing(subscriber.Selector)), nil
	}
	s := c.of(c.log.Lasting(subscriber.Durable, subscriber.Selector))
	if old := s.cursor.Note(); old != subscriber.Selector {
		name, was := scalar.Quote(subscriber.Durable), "no selector"
		if old != "" {
			was = "the selector " + scalar.Quote(old)
		}
		switch pending, err := c.pending(s); {
		case err != nil:
			return nil, err
		case s.readers > 0:
			return nil, fmt.Errorf("the subscription %s is being read with %s, so its selector cannot be changed", name, was)
		case pending > 0:
			return nil, fmt.Errorf("the subscription %s has %s and %d pending messages, so its selector cannot be changed; read them first, or DROP SUBSCRIPTION", name, was, pending)
		}
		s.cursor.SetNote(subscriber.Selector)
	}
	return s, c.store.Sync()
}

// pending counts a subscription's messages. The caller holds the mutex.
func (c *channel) pending(s *subscription) (int64, error) {
	end := c.log.End()
	if err := c.sift(s.cursor, store.Span{First: s.sifted, End: end}); err != nil {
		return 0, err
	}
	s.sifted = end
	return s.cursor.Count(), nil
}

// sift ends a cursor's wait for the messages of a span that its selector turns away.
func (c *channel) sift(cursor *store.Cursor, span store.Span) error {
	f, err := newFilter(cursor.Note())
	for f != nil && err == nil {
		var blocks []store.Block
		if blocks, err = cursor.Waiting(span); blocks == nil {
			break
		}
		span.First = blocks[len(blocks)-1].End
		cursor.Done(f.narrow(c, blocks))
	}
	return err
}

// siftUnread frees new messages that no absent subscriber wants. A reader does that for its own subscription.
func (c *channel) siftUnread(span store.Span) error {
	if isQueue(c.address) {
		return nil
	}
	var unread []*store.Cursor
	c.mutex.Lock()
	for _, cursor := range c.log.Cursors() {
		if cursor.Note() != "" && c.of(cursor).readers == 0 {
			unread = append(unread, cursor)
		}
	}
	c.mutex.Unlock()
	if unread == nil {
		return nil
	}
	for _, cursor := range unread {
		if err := c.sift(cursor, span); err != nil {
			return err
		}
	}
	return c.store.Sync()
}

// drop removes a subscription that nobody uses.
func (c *channel) drop(cursor *store.Cursor) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.of(cursor).readers > 0 {
		return errors.New("the subscription has a reader; stop its queries first")
	} else if isQueue(c.address) && c.sinks > 0 {
		return errors.New("the queue has a sender; stop its queries first")
	}
	delete(c.subscriptions, cursor)
	cursor.Drop()
	return c.store.Sync()
}

// peek returns the oldest messages that a cursor waits for and a selector takes.
func (c *channel) peek(cursor *store.Cursor, selector string, most int) (messages []codec.Message, err error) {
	f, err := newFilter(selector)
	for from := uint64(0); err == nil && len(messages) < most; {
		var blocks []store.Block
		if blocks, err = cursor.Waiting(store.From(from)); blocks == nil {
			break
		}
		from = blocks[len(blocks)-1].End
		f.narrow(c, blocks)
		messages = append(messages, c.unpack(blocks, true)...)
	}
	return messages[:max(min(most, len(messages)), 0)], err
}

// filter is a selector for one goroutine. A nil one takes every message.
type filter struct{ sieve *sieve.Sieve }

func newFilter(selector string) (*filter, error) {
	if selector == "" {
		return nil, nil
	}
	s, err := sieve.New(contract.Selection{Selector: selector})
	if err != nil {
		return nil, err
	}
	return &filter{s}, nil
}

// narrow leaves wanted only the messages that the selector takes, and returns the others.
func (f *filter) narrow(c *channel, blocks []store.Block) (passed store.Spans) {
	if f == nil {
		return nil
	}
	messages := c.unpack(blocks, true)
	f.sieve.Reset(len(messages))
	for row := range messages {
		for _, p := range messages[row].Properties {
			if at := slices.Index(f.sieve.Names, p.Name); at >= 0 {
				f.sieve.Values[at].Set(row, p.Kind, p.Value)
			}
		}
	}
	verdicts := f.sieve.Judge(len(messages))
	for i := range blocks {
		var taken store.Spans
		for number := range blocks[i].Wanted.All() {
			if verdicts[0] == sieve.Passed {
				passed = passed.With(number, number+1)
			} else {
				taken = taken.With(number, number+1)
			}
			verdicts = verdicts[1:]
		}
		blocks[i].Wanted = taken
	}
	return passed
}
