package embedded

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// ErrNoSubscription is the error for a name that no subscription or queue has.
var ErrNoSubscription = errors.New("there is no such subscription")

// Subscriptions lists the topics' subscriptions, durable or not, and then the queues.
func (b *Broker) Subscriptions() (all []contract.Subscription, err error) {
	err = b.eachCursor(func(c *channel, cursor *store.Cursor) error {
		described, err := c.describe(cursor)
		all = append(all, described)
		return jms.Named(c.address, err)
	})
	return all, err
}

// Pending returns the oldest messages of a name, which is a durable name on any topics, or else a queue's name or address.
func (b *Broker) Pending(name string, most int) (all []contract.PendingMessage, err error) {
	found, err := b.named(name)
	for _, n := range found {
		if all, err = n.channel.appendPending(all, n.cursor, n.cursor.Note(), most); err != nil {
			return nil, jms.Named(n.channel.address, err)
		}
	}
	return all, err
}

// Drop removes what has a name, as for Pending, with its messages. It fails while any of that has a reader.
func (b *Broker) Drop(name string) error {
	found, err := b.named(name)
	// One that is being read goes first, so that its refusal leaves the others.
	slices.SortStableFunc(found, func(x, y namedCursor) int { return y.readers - x.readers })
	for i := 0; i < len(found) && err == nil; i++ {
		err = jms.Named(found[i].channel.address, found[i].channel.drop(found[i].cursor))
	}
	return err
}

type namedCursor struct {
	channel *channel
	cursor  *store.Cursor
	readers int
}

func (b *Broker) named(name string) ([]namedCursor, error) {
	var exact, folded, queues []namedCursor
	err := b.eachCursor(func(c *channel, cursor *store.Cursor) error {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		switch n := (namedCursor{c, cursor, c.of(cursor).readers}); {
		case isQueue(c.address) && (c.address == name || c.address == queueScheme+name):
			queues = append(queues, n)
		case cursor.Name() == "":
		case cursor.Name() == name:
			exact = append(exact, n)
		case strings.EqualFold(cursor.Name(), name) && (folded == nil || folded[0].cursor.Name() == cursor.Name()):
			folded = append(folded, n)
		}
		return nil
	})
	for _, found := range [][]namedCursor{exact, queues, folded} {
		if err != nil || found != nil {
			return found, err
		}
	}
	return nil, fmt.Errorf("%w: %s", ErrNoSubscription, scalar.Quote(name))
}

func (b *Broker) eachCursor(visit func(*channel, *store.Cursor) error) error {
	s, err := b.open()
	if err != nil {
		return err
	}
	for _, address := range slices.Concat(s.Logs(topicScheme), s.Logs(queueScheme)) {
		c, err := b.channel(address)
		if err != nil {
			return err
		}
		for _, cursor := range c.log.Cursors() {
			if err := visit(c, cursor); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *channel) describe(cursor *store.Cursor) (contract.Subscription, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.of(cursor)
	pending, err := c.pending(s)
	return contract.Subscription{Subscriber: contract.Subscriber{Durable: cursor.Name(), Selector: cursor.Note()},
		Address: c.address, Active: int64(s.readers), Pending: pending}, err
}

func (c *channel) appendPending(all []contract.PendingMessage, cursor *store.Cursor, selector string, most int) ([]contract.PendingMessage, error) {
	messages, err := c.peek(cursor, selector, most-len(all))
	for _, m := range messages {
		pending := contract.PendingMessage{Time: m.Time, Body: string(m.Value)}
		object := []byte("{")
		for _, p := range m.Properties {
			if p.Name == jms.MessageID {
				pending.ID = p.Value.Text
			} else if p.Name != jms.Timestamp && p.Name != jms.DeliveryMode && p != wholeProperty(jms.Priority, jms.DefaultPriority) {
				object = appendMember(object, p)
			}
		}
		pending.Properties = string(object) + "}"
		all = append(all, pending)
	}
	return all, err
}

func appendMember(object []byte, p codec.Property) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	value := column.Vector{Type: lang.Type{Kind: p.Kind}}
	value.Append(p.Value)
	return scalar.AppendJSON(append(scalar.AppendJSONString(object, p.Name), ':'), &value, 0)
}
