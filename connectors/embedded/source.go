package embedded

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

// Source reads a topic, a queue, or the members of a replicated topic. It is a contract.Subscribed.
type Source struct {
	broker     *Broker
	addresses  []string
	options    map[string]string
	subscriber contract.Subscriber
	shared     *jms.Source

	mutex sync.Mutex
	// early has the subscriptions without a name that Subscribe has made for the next Open.
	early      map[string]*subscription
	publishers *Publishers
	alwaysEnds bool
}

// NewSource checks the addresses and the first one's options. It does not open the store.
func NewSource(broker *Broker, members []contract.Endpoint, subscriber contract.Subscriber) (_ *Source, err error) {
	s := &Source{broker: broker, options: members[0].Options, subscriber: subscriber, early: map[string]*subscription{}}
	for _, endpoint := range members {
		switch address, err := checkAddress(endpoint.Address); {
		case err != nil:
			return nil, err
		case slices.Contains(s.addresses, address):
			return nil, fmt.Errorf("%s is named twice", address)
		default:
			s.addresses = append(s.addresses, address)
		}
	}
	if s.shared, _, err = s.assemble(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Source) assemble() (*jms.Source, []*member, error) {
	var own []*member
	var members []jms.Member
	for _, address := range s.addresses {
		m := &member{source: s, address: address}
		own, members = append(own, m), append(members, m)
	}
	shared, err := jms.NewSource(members, option.New(s.options))
	return shared, own, err
}

// Traits implements contract.Source.
func (s *Source) Traits() contract.Traits { return s.shared.Traits() }

// Infer gives the columns of the latest publishers with their types, and then any others that waiting messages have.
func (s *Source) Infer(ctx context.Context) ([]lang.Column, error) {
	known, err := s.published()
	if err != nil {
		return nil, err
	}
	sampled, err := s.shared.Infer(ctx)
	if err != nil && (known == nil || !errors.Is(err, codec.ErrNoRows)) {
		return nil, err
	}
	return union(known, sampled), nil
}

func (s *Source) published() (columns []lang.Column, err error) {
	for _, address := range s.addresses {
		own, err := s.broker.published(address)
		if err != nil {
			return nil, jms.Named(address, err)
		}
		columns = union(columns, own)
	}
	return columns, nil
}

// Await is called before Open. A source with stop = 'latest' then also reads all that the publishers send to
// its addresses. If always is set, a source without stop ends too, once none of them is left and it is drained.
func (s *Source) Await(publishers *Publishers, always bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.publishers, s.alwaysEnds = publishers, always
}

func (s *Source) awaited() (publishers *Publishers, always bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.publishers, s.alwaysEnds
}

func (s *Source) takeEarly(address string) *subscription {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer delete(s.early, address)
	return s.early[address]
}

// Open implements contract.Source.
func (s *Source) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	if request.Selector == s.subscriber.Selector {
		request.Selector = ""
	}
	if request.Recovery != nil {
		recovery := *request.Recovery
		marks, rest := store.CutMarks(recovery.Saved)
		opened, err := s.broker.open()
		if err == nil {
			err = opened.Settle(marks)
		}
		if err == nil {
			err = opened.Sync()
		}
		if err != nil {
			return nil, jms.Named(s.addresses[0], err)
		}
		recovery.Saved, request.Recovery = rest, &recovery
	}
	shared, members, err := s.assemble()
	if err != nil {
		return nil, err
	}
	inner, err := shared.Open(ctx, request)
	if err != nil || request.Recovery == nil || !s.Traits().Resumable {
		return inner, err
	}
	return &provingReader{inner.(sharedReader), members}, nil
}

type sharedReader interface {
	contract.Reader
	contract.Acknowledger
	contract.Measurer
	contract.Pauser
}

// provingReader starts each mark with the very messages that it covers. A position alone would
// not tell Store.Recover which of a queue's messages were this reader's.
type provingReader struct {
	sharedReader
	members []*member
}

func (r *provingReader) Next(ctx context.Context) (contract.Piece, error) {
	piece, err := r.sharedReader.Next(ctx)
	if mark := piece.Mark; mark != nil {
		piece.Mark = func() []byte { return r.prove(mark()) }
	}
	return piece, err
}

func (r *provingReader) prove(mark []byte) (proof []byte) {
	var position struct{ Next []int64 }
	if _, err := saved.Decode(mark, "jms source", &position); err != nil {
		panic(err) // the shared reader has just made it
	}
	for i, m := range r.members {
		if f := m.feed.Load(); f != nil {
			proof = append(proof, f.subscription.cursor.Mark(f.heldBefore(position.Next[i]))...)
		}
	}
	return append(proof, mark...)
}

func (r *provingReader) Acknowledge(ctx context.Context, mark []byte) {
	_, rest := store.CutMarks(mark)
	r.sharedReader.Acknowledge(ctx, rest)
}

func (s *Source) eachChannel(visit func(*channel) error) error {
	for _, address := range s.addresses {
		c, err := s.broker.channel(address)
		if err == nil {
			err = visit(c)
		}
		if err != nil {
			return jms.Named(address, err)
		}
	}
	return nil
}

// Subscribe also works without a durable name. Messages are then kept for the next Open, or until Release.
func (s *Source) Subscribe(context.Context) error {
	return s.eachChannel(func(c *channel) error {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.early[c.address] != nil {
			return nil
		}
		made, err := c.subscribe(s.subscriber)
		if err == nil && !isQueue(c.address) && s.subscriber.Durable == "" {
			s.early[c.address] = made
		}
		return err
	})
}

// Release ends the subscriptions without a durable name that Subscribe has made and no Open has taken.
func (s *Source) Release() (err error) {
	for _, address := range s.addresses {
		if early := s.takeEarly(address); early != nil {
			c, failure := s.broker.channel(address)
			if failure == nil {
				failure = c.drop(early.cursor)
			}
			err = errors.Join(err, jms.Named(address, failure))
		}
	}
	return err
}

func (s *Source) eachCursor(visit func(*channel, *store.Cursor) error) error {
	return s.eachChannel(func(c *channel) error {
		if cursor := c.cursorOf(s.subscriber); cursor != nil {
			return visit(c, cursor)
		}
		return nil
	})
}

// Subscriptions implements contract.Subscribed. A queue's count is that of all its messages.
func (s *Source) Subscriptions(context.Context) (all []contract.Subscription, err error) {
	err = s.eachCursor(func(c *channel, cursor *store.Cursor) error {
		described, err := c.describe(cursor)
		all = append(all, described)
		return err
	})
	return all, err
}

// Pending implements contract.Subscribed.
func (s *Source) Pending(_ context.Context, most int) (all []contract.PendingMessage, err error) {
	err = s.eachCursor(func(c *channel, cursor *store.Cursor) (err error) {
		selector := cursor.Note()
		if isQueue(c.address) {
			selector = s.subscriber.Selector
		}
		all, err = c.appendPending(all, cursor, selector, most)
		return err
	})
	return all, err
}

// Unsubscribe implements contract.Subscribed.
func (s *Source) Unsubscribe(context.Context) error { return s.eachCursor((*channel).drop) }
