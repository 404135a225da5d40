package amqp

import (
	"context"
	"errors"
	"math"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/contract"
)

// parkedFor is how long the subscription that gave a sample waits for its reader.
const parkedFor = 30 * time.Second

type source struct {
	*jms.Source
	members []*member
}

// NewSource returns the source for an address such as amqp://host:5672/topic/name, or for the several
// members of a replicated topic, which have the same options. It is also a contract.Subscribed.
func NewSource(endpoints []contract.Endpoint, subscriber contract.Subscriber) (contract.Source, error) {
	options := option.New(endpoints[0].Options)
	s := &source{}
	var members []jms.Member
	for _, endpoint := range endpoints {
		p, err := readPlace(endpoint, options)
		if err != nil {
			return nil, err
		}
		for _, other := range s.members {
			if other.queue != p.queue || other.String() == p.String() {
				return nil, errors.New("the members must be different addresses, and all topics or all queues")
			}
		}
		m := &member{place: p, Subscriber: subscriber}
		s.members, members = append(s.members, m), append(members, m)
	}
	var err error
	if s.Source, err = jms.NewSource(members, options); err != nil {
		return nil, err
	}
	return s, nil
}

// member is a jms.Member.
type member struct {
	*place
	contract.Subscriber
	// parked is a subscription that is not durable, and still has the messages of a sample.
	parked atomic.Pointer[receiver]
}

func (m *member) Traits() jms.Traits {
	return jms.Traits{Address: m.String(), Queue: m.queue, Durable: m.queue || m.Durable != "", Remote: true, Selects: true}
}

func (m *member) isDurableTopic() bool { return !m.queue && m.Durable != "" }

// subscription is the name at the broker. It has the topic's too, since one application may read several.
func (m *member) subscription() string {
	return url.QueryEscape(m.Durable) + "@" + url.QueryEscape(m.name)
}

// lock is the identity by which the readers of one subscription or queue know of each other.
func (m *member) lock(sole bool) identity {
	if m.queue {
		return identity{"weir:queue:" + url.QueryEscape(m.name) + ":" + url.QueryEscape(m.Selector), sole}
	}
	return identity{"weir:" + m.subscription(), sole}
}

// connectAs connects as a reader with some way of sharing.
func (m *member) connectAs(ctx context.Context, sharing contract.Sharing) (*connection, error) {
	sole := sharing == contract.StandBy || sharing == contract.Alone
	switch known := brand(m.brand.Load()); {
	case !m.queue && m.Durable == "", m.queue && sharing == contract.Browse:
		return m.connect(ctx, anyone())
	case sole || !m.queue || known == artemis:
		return m.connect(ctx, m.lock(sole))
	}
	c, err := m.connect(ctx, anyone())
	if err != nil || c.brand != artemis {
		return c, err
	}
	c.end()
	return m.connect(ctx, m.lock(false))
}

// terms asks for a node's messages. A copy leaves them in their queue.
func (m *member) terms(b brand, node string, asCopy bool) terms {
	t := terms{name: anyone().container, capabilities: null}
	durability, expiry, mode, filter, capabilities := number(0), symbol("link-detach"), null, null, symbols(m.kind())
	if m.Selector != "" && (m.queue || !asCopy) {
		filter = pairs(symbol("jms-selector"), append(appendWord(encoded{describedCode}, ulongCode, selectorFilter), text(b.spell(m.Selector))...))
	}
	if asCopy || !m.queue {
		mode = symbol("copy")
	}
	if m.isDurableTopic() && !asCopy {
		t.name, durability, expiry, capabilities = m.subscription(), number(2), symbol("never"), symbols("topic", "shared", "global")
	}
	t.source = described(sourceTerminus, text(node), durability, expiry, null, null, null, mode, filter, described(releasedOutcome), null, capabilities)
	return t
}

// attachAs returns a receiver on a connection of its own.
func (m *member) attachAs(ctx context.Context, sharing contract.Sharing) (*receiver, error) {
	c, err := m.connectAs(ctx, sharing)
	if err != nil {
		return nil, err
	}
	var r *receiver
	switch node := m.node(c.brand); {
	case m.isDurableTopic():
		r, err = m.subscribe(ctx, c)
	case m.queue && c.identity.sole && c.brand == classic:
		r, err = c.receive(ctx, m.terms(c.brand, node+"?consumer.exclusive=true", false))
	default:
		r, err = c.receive(ctx, m.terms(c.brand, node, m.queue && sharing == contract.Browse))
	}
	if err != nil {
		c.end()
		return nil, err
	}
	return r, nil
}

func (m *member) Open(ctx context.Context, reading jms.Reading) (jms.Feed, error) {
	f := &feed{receiver: m.parked.Swap(nil), member: m, notify: reading.Request.Notify, converter: converter{csv: reading.CSV},
		from: reading.From, finite: reading.Finite,
		browse: m.queue && reading.Sharing == contract.Browse, pending: math.MaxInt64}
	if f.receiver != nil {
		return f, nil
	}
	var err error
	if f.receiver, err = m.attachAs(ctx, reading.Sharing); err != nil {
		return nil, err
	}
	if f.browse && f.brand == classic && !f.finite && !reading.Resumed && f.notify != nil {
		f.notify(m.String() + ": this broker shows a browser only the messages that are in the queue now")
	}
	if reading.Finite && !m.Traits().Durable {
		f.pending = 0
	} else if reading.Finite {
		if pending, known := m.count(ctx, f.brand, messageCount); known {
			f.pending = pending
		}
	}
	return f, nil
}

func (m *member) Sample(ctx context.Context, most int, wait bool) ([]codec.Message, error) {
	// The limit on the wait for messages is none on a slow connection.
	patient := context.WithoutCancel(ctx)
	var r *receiver
	var err error
	if m.Traits().Durable {
		if err = m.ensure(patient); err == nil {
			r, err = m.look(patient)
		}
	}
	if r == nil && (err == nil || errors.Is(err, contract.ErrTaken)) {
		passing := &member{place: m.place, Subscriber: contract.Subscriber{Selector: m.Selector}}
		r, err = passing.attachAs(patient, contract.Browse)
	}
	if err != nil {
		return nil, err
	}
	payloads, err := r.peek(ctx, most, wait)
	if m.Traits().Durable || len(payloads) == 0 || !m.parked.CompareAndSwap(nil, r) {
		r.end()
	} else {
		time.AfterFunc(parkedFor, func() {
			if m.parked.CompareAndSwap(r, nil) {
				r.end()
			}
		})
	}
	return new(converter).convert(payloads, 0), err
}
