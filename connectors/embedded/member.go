package embedded

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/sieve"
)

// member is one address of one reader of a source.
type member struct {
	source  *Source
	address string
	// feed is the latest that was opened.
	feed atomic.Pointer[feed]
}

func (m *member) Traits() jms.Traits {
	queue := isQueue(m.address)
	return jms.Traits{Address: m.address, Queue: queue, Durable: queue || m.source.subscriber.Durable != "", Positioned: true, Selects: true}
}

func (m *member) Open(_ context.Context, reading jms.Reading) (jms.Feed, error) {
	s := m.source
	c, err := s.broker.channel(m.address)
	if err != nil {
		return nil, err
	}
	f := &feed{channel: c, browses: reading.Sharing == contract.Browse && isQueue(m.address), next: reading.From, end: math.MaxUint64,
		withProperties: len(s.addresses) > 1 || sieve.Needed(reading.Request.Selection)}
	if f.filter, err = newFilter(s.subscriber.Selector); err != nil {
		return nil, err
	}
	f.subscription = s.takeEarly(m.address)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if f.subscription == nil {
		if f.subscription, err = c.subscribe(s.subscriber); err != nil {
			return nil, err
		}
	}
	if own := f.subscription; !f.browses {
		exclusive := reading.Sharing == contract.StandBy || reading.Sharing == contract.Alone
		if own.exclusive || exclusive && own.readers > 0 {
			return nil, contract.ErrTaken
		}
		own.readers, own.exclusive = own.readers+1, exclusive
	}
	if publishers, always := s.awaited(); publishers != nil && (reading.Finite || always) {
		f.publishers = publishers
	} else if reading.Finite {
		f.end = c.log.End()
	}
	m.feed.Store(f)
	return f, nil
}

// Sample takes a topic's messages from any of its subscriptions. It waits only if nothing else tells the columns.
func (m *member) Sample(ctx context.Context, most int, wait bool) ([]codec.Message, error) {
	s := m.source
	c, err := s.broker.channel(m.address)
	if err != nil {
		return nil, err
	}
	known, err := s.published()
	if err != nil {
		return nil, err
	}
	if wait = wait && known == nil; wait && !isQueue(m.address) {
		defer c.log.Passing("").Drop()
	}
	for {
		changed := c.log.Changed()
		for _, cursor := range c.log.Cursors() {
			if messages, err := c.peek(cursor, s.subscriber.Selector, most); err != nil || len(messages) > 0 {
				return messages, err
			}
		}
		if !wait {
			return nil, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, nil
		}
	}
}
