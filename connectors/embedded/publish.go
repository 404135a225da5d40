package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/runtime/scalar"
)

// mostPublished is the most bytes in one call of Publish.
const mostPublished = 256 << 20

// ErrBadMessage marks the errors of Publish that are the caller's fault.
var ErrBadMessage = errors.New("cannot publish")

// Message is one to publish.
type Message struct {
	// Body is a JSON object.
	Body []byte
	// Properties may include headers, such as JMSType and JMSMessageID.
	Properties []codec.Property
}

// Publish sends all the messages or none, and returns once they are durable. Concurrent calls share
// their writes. It reports false if the address is a topic with no subscriber to keep them for.
func (b *Broker) Publish(ctx context.Context, address string, messages []Message) (kept bool, err error) {
	if address, err = checkAddress(address); err != nil {
		return false, fmt.Errorf("%w: %w", ErrBadMessage, err)
	}
	size, names := 0, map[string]bool{}
	for i, m := range messages {
		if err := m.check(names); err != nil {
			return false, fmt.Errorf("%w: message %d: %w", ErrBadMessage, i+1, err)
		}
		size += len(m.Body) + 8
	}
	d := newDraft(min(size, mostPublished))
	for _, m := range messages {
		if d.add(func(dst []byte) []byte { return append(dst, m.Body...) }, m.Properties); len(d.data) > mostPublished {
			return false, fmt.Errorf("%w: the messages have over 256 MiB; send fewer at a time", ErrBadMessage)
		}
	}
	c, err := b.channel(address)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil || d.count == 0 {
		return err == nil, jms.Named(address, err)
	}
	c.addSender()
	defer c.removeSender()
	receipt, err := c.log.Append(d.stamped(), d.count)
	if err == nil {
		err = c.siftUnread(receipt.Span)
	}
	return err == nil && !receipt.Dropped, jms.Named(address, err)
}

// check adds to names those that it has found right.
func (m Message) check(names map[string]bool) error {
	if len(m.Body) > codec.MaxRowSize {
		return errors.New("it has over 16 MiB")
	} else if !bytes.HasPrefix(bytes.TrimSpace(m.Body), []byte("{")) || !jx.Valid(m.Body) {
		return errors.New("its body is not a JSON object")
	}
	for _, p := range m.Properties {
		switch {
		case !names[p.Name] && !isName(p.Name) || p.Name == jms.Timestamp || p.Name == jms.DeliveryMode:
			return fmt.Errorf("a sender cannot set a property named %s", scalar.Quote(p.Name))
		case p.Value.Null || p.Kind != lang.Boolean && p.Kind != lang.BigInt && p.Kind != lang.Double && p.Kind != lang.Varchar:
			return fmt.Errorf("the property %s is not a boolean, a number or a text", p.Name)
		case p.Name == jms.MessageID && (p.Kind != lang.Varchar || p.Value.Text == ""):
			return errors.New("JMSMessageID must be a text that is not empty")
		}
		names[p.Name] = true
	}
	return nil
}

// isName reports whether a selector could read a property of a name.
func isName(name string) bool {
	root, err := selector.Parse(name)
	return err == nil && slices.Equal(selector.Names(root), []string{name})
}
