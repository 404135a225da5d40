package amqp

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/runtime/contract"
)

// Both brokers empty a durable subscription that is asked for with another selector, so weir first finds
// out which it has. Artemis tells a link that names no source. Classic tells it too, but then takes that link
// for one without a selector. So on Classic a second subscription, the note, has the selector in the name of
// its topic, to which nothing is published.
const noteTopic = "weir.selector."

// note is the subscription that records a selector.
func (m *member) note(selector string) *member {
	return &member{place: &place{name: noteTopic + base64.RawURLEncoding.EncodeToString([]byte(selector))},
		Subscriber: contract.Subscriber{Durable: m.Durable}}
}

func (m *member) noteName() string { return m.subscription() + "@selector" }

// find attaches to a durable subscription by its name alone. It returns nil if there is none.
func (c *connection) find(ctx context.Context, name string) (*receiver, error) {
	r, err := c.receive(ctx, terms{name: name, source: null, capabilities: symbols("shared", "global")})
	if isNotFound(err) {
		return nil, nil
	}
	return r, err
}

// existing attaches to the durable subscription as it is, whatever its selector. It returns nil if there is none.
func (m *member) existing(ctx context.Context, c *connection) (r *receiver, err error) {
	if c.brand == classic {
		if r, err = c.find(ctx, m.noteName()); err != nil {
			return nil, err
		}
	}
	if r == nil {
		if r, err = c.find(ctx, m.subscription()); err == nil && r != nil && r.selector == c.brand.spell(m.Selector) {
			r.selector = m.Selector
		}
		return r, err
	}
	_, name, _ := strings.Cut(r.node, noteTopic)
	selector, err := base64.RawURLEncoding.DecodeString(name)
	if err != nil {
		return nil, fmt.Errorf("the subscription %s at the broker is not weir's", m.noteName())
	} else if err := r.detach(ctx, false); err != nil {
		return nil, err
	}
	old := &member{place: m.place, Subscriber: contract.Subscriber{Durable: m.Durable, Selector: string(selector)}}
	return old.create(ctx, c)
}

// create attaches to the durable subscription with the member's selector.
func (m *member) create(ctx context.Context, c *connection) (*receiver, error) {
	r, err := c.receive(ctx, m.terms(c.brand, m.node(c.brand), false))
	if err != nil {
		return nil, err
	}
	r.selector = m.Selector
	return r, nil
}

// record replaces Classic's note. A subscription without a selector has none.
func (m *member) record(ctx context.Context, c *connection, selector string) error {
	if c.brand != classic {
		return nil
	}
	r, err := c.find(ctx, m.noteName())
	if r != nil && err == nil {
		err = r.detach(ctx, true)
	}
	if err != nil || selector == "" {
		return err
	}
	note := m.note(selector)
	t := note.terms(classic, note.node(classic), false)
	t.name = m.noteName()
	if r, err = c.receive(ctx, t); err != nil {
		return err
	}
	return r.detach(ctx, false)
}

// subscribe attaches to the durable subscription, and changes its selector only if it is empty.
func (m *member) subscribe(ctx context.Context, c *connection) (*receiver, error) {
	r, err := m.existing(ctx, c)
	if err != nil || r != nil && r.selector == m.Selector {
		return r, err
	}
	if r != nil {
		if pending, err := r.exhaust(ctx, 1); err != nil {
			return nil, err
		} else if pending > 0 {
			return nil, jms.SelectorChanged(m.Durable, r.selector)
		}
		if active, _ := m.count(ctx, c.brand, consumerCount); active > 1 {
			return nil, fmt.Errorf("the selector of subscription %s cannot change while another process reads it", m.Durable)
		}
		if err := r.detach(ctx, c.brand == classic); err != nil {
			return nil, err
		}
	}
	if err := m.record(ctx, c, m.Selector); err != nil {
		return nil, err
	}
	if r, err = m.create(ctx, c); err != nil && !jms.Passing(err) && ctx.Err() == nil {
		// A note of a selector that the broker refuses would make every later attempt fail.
		_ = m.record(ctx, c, "")
	}
	return r, err
}

var (
	selectorWords = regexp.MustCompile(`'(?:[^']|'')*'|[\pL\pN_$]+`)
	artemisWords  = map[string]string{jms.Priority: "AMQPriority", jms.Timestamp: "AMQTimestamp", jms.DeliveryMode: "AMQDurable",
		jms.MessageID: "AMQUserID", "JMSExpiration": "AMQExpiration", jms.GroupID: "AMQGroupID",
		"'PERSISTENT'": "'DURABLE'", "'NON_PERSISTENT'": "'NON_DURABLE'"}
)

// spell gives headers the names that the broker knows. Artemis does not translate those of a topic's subscriber over AMQP.
func (b brand) spell(selector string) string {
	if b != artemis {
		return selector
	}
	hasMode := strings.Contains(selector, jms.DeliveryMode)
	return selectorWords.ReplaceAllStringFunc(selector, func(word string) string {
		if other, found := artemisWords[word]; found && (hasMode || word[0] != '\'') {
			return other
		}
		return word
	})
}
