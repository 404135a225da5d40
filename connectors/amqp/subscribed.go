package amqp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	goamqp "github.com/Azure/go-amqp"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// The counts that Artemis keeps for a queue.
const (
	messageCount    = "getMessageCount"
	deliveringCount = "getDeliveringCount"
	scheduledCount  = "getScheduledCount"
	consumerCount   = "getConsumerCount"
)

// mostCounted is where counting messages one by one gives up.
const mostCounted = 100_000

// each calls a function for the members that keep messages.
func (s *source) each(do func(m *member) error) (err error) {
	for _, m := range s.members {
		if m.Traits().Durable {
			err = errors.Join(err, jms.Named(m.String(), do(m)))
		}
	}
	return err
}

// reachable is each, content if some member can be reached.
func (s *source) reachable(do func(m *member) error) error {
	var outage error
	reached := false
	err := s.each(func(m *member) error {
		err := do(m)
		if jms.Passing(err) {
			outage = cmp.Or(outage, jms.Named(m.String(), err))
			return nil
		}
		reached = true
		return err
	})
	if !reached {
		return outage
	}
	return err
}

func (s *source) Subscribe(ctx context.Context) error {
	return s.reachable(func(m *member) error { return m.ensure(ctx) })
}

// ensure makes the durable subscription. One that is taken exists.
func (m *member) ensure(ctx context.Context) error {
	if m.queue {
		return nil
	}
	r, err := m.attachAs(ctx, contract.Compete)
	if err == nil {
		r.end()
	} else if !errors.Is(err, contract.ErrTaken) {
		return err
	}
	return nil
}

// artemisQueue is the queue that holds the messages at Artemis.
func (m *member) artemisQueue() string {
	if m.queue {
		return m.name
	}
	return m.subscription() + ":global"
}

// look returns a receiver whose messages stay where they are, with the subscription's selector; or nil
// if there is no subscription. Classic shows a subscription only to its one reader.
func (m *member) look(ctx context.Context) (r *receiver, err error) {
	if m.queue {
		return m.attachAs(ctx, contract.Browse)
	}
	c, err := m.connect(ctx, anyone())
	if err == nil && c.brand != artemis {
		c.end()
		c, err = m.connect(ctx, m.lock(false))
	}
	if err != nil {
		return nil, err
	}
	if r, err = m.existing(ctx, c); r != nil && err == nil && c.brand == artemis {
		selector := r.selector
		if err = r.detach(ctx, false); err == nil {
			r, err = c.receive(ctx, m.terms(artemis, m.name+"::"+m.artemisQueue(), true))
		}
		if err == nil {
			r.selector = selector
		}
	}
	if r == nil || err != nil {
		c.end()
		return nil, err
	}
	return r, nil
}

func (s *source) Subscriptions(ctx context.Context) (all []contract.Subscription, err error) {
	err = s.reachable(func(m *member) error {
		found := contract.Subscription{Subscriber: m.Subscriber, Address: m.String(), Active: contract.Unknown, Pending: contract.Unknown}
		exists, err := m.describe(ctx, &found)
		if exists || jms.Passing(err) {
			all = append(all, found)
		}
		return err
	})
	return all, err
}

func (m *member) describe(ctx context.Context, s *contract.Subscription) (exists bool, err error) {
	r, err := m.look(ctx)
	if errors.Is(err, contract.ErrTaken) {
		s.Active = 1
		return true, nil
	} else if r == nil {
		return false, err
	}
	known := false
	if !m.queue || m.Selector == "" {
		s.Pending, known = m.count(ctx, r.brand, messageCount)
	}
	if !known {
		if s.Pending, err = r.exhaust(ctx, mostCounted); s.Pending >= mostCounted {
			s.Pending = contract.Unknown
		}
	}
	r.end()
	switch {
	case r.brand == classic && m.queue:
		s.Active = m.classicConsumers(ctx)
	case r.brand == classic:
		s.Active = 0
	default:
		s.Active, _ = m.count(ctx, r.brand, consumerCount)
	}
	if !m.queue {
		s.Selector = r.selector
	}
	return true, err
}

// classicConsumers counts the advisory messages that Classic repeats for a new subscriber, one for each consumer.
func (m *member) classicConsumers(ctx context.Context) int64 {
	c, err := m.connect(ctx, anyone())
	if err != nil {
		return contract.Unknown
	}
	defer c.end()
	advisory := &member{place: &place{name: "ActiveMQ.Advisory.Consumer.Queue." + m.name}}
	r, err := c.receive(ctx, advisory.terms(classic, advisory.node(classic), false))
	if err != nil {
		return contract.Unknown
	}
	count, err := r.exhaust(ctx, mostCounted)
	if err != nil {
		return contract.Unknown
	}
	return count
}

// count asks Artemis's management address, which the user may have no right to.
func (m *member) count(ctx context.Context, b brand, operation string) (n int64, known bool) {
	if b == artemis {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var counts []int64
		if reply, err := m.manage(ctx, operation); err == nil && json.Unmarshal([]byte(reply), &counts) == nil && len(counts) == 1 {
			return counts[0], true
		}
	}
	return contract.Unknown, false
}

func (m *member) manage(ctx context.Context, operation string) (string, error) {
	c, err := m.connect(ctx, anyone())
	if err != nil {
		return "", err
	}
	defer c.end()
	session, err := c.library.NewSession(ctx, nil)
	if err != nil {
		return "", err
	}
	replies, err := session.NewReceiver(ctx, "", &goamqp.ReceiverOptions{DynamicAddress: true})
	if err != nil {
		return "", err
	}
	requests, err := session.NewSender(ctx, "activemq.management", nil)
	if err != nil {
		return "", err
	}
	err = requests.Send(ctx, &goamqp.Message{Value: "[]", Properties: &goamqp.MessageProperties{ReplyTo: new(replies.Address())},
		ApplicationProperties: map[string]any{"_AMQ_ResourceName": "queue." + m.artemisQueue(), "_AMQ_OperationName": operation}}, nil)
	if err != nil {
		return "", err
	}
	reply, err := replies.Receive(ctx, nil)
	if err != nil {
		return "", err
	}
	result, _ := reply.Value.(string)
	return result, nil
}

func (s *source) Pending(ctx context.Context, most int) (all []contract.PendingMessage, err error) {
	err = s.reachable(func(m *member) error {
		r, err := m.look(ctx)
		if errors.Is(err, contract.ErrTaken) {
			return errors.New("this broker shows a subscription's messages only while nobody reads it")
		} else if r == nil {
			return err
		}
		defer r.end()
		payloads, err := r.peek(ctx, most, false)
		earlier := all
		for _, message := range new(converter).convert(payloads, 0) {
			if message.ID != "" && slices.ContainsFunc(earlier, func(p contract.PendingMessage) bool { return p.ID == message.ID }) {
				continue
			}
			properties := []byte{'{'}
			for _, p := range message.Properties {
				if p.Name != jms.MessageID && p.Name != jms.Timestamp && p.Name != jms.DeliveryMode && !strings.HasPrefix(p.Name, "_") {
					properties = append(appendScalar(append(scalar.AppendJSONString(properties, p.Name), ':'), p), ',')
				}
			}
			all = append(all, contract.PendingMessage{ID: message.ID, Time: message.Time, Body: string(message.Value),
				Properties: strings.TrimSuffix(string(properties), ",") + "}"})
		}
		return cmp.Or(err, ctx.Err())
	})
	if len(s.members) > 1 {
		slices.SortStableFunc(all, func(a, b contract.PendingMessage) int { return cmp.Compare(a.Time, b.Time) })
	}
	return all[:min(most, len(all))], err
}

func (s *source) Unsubscribe(ctx context.Context) error {
	return s.each(func(m *member) error {
		if m.queue {
			return errors.New("a queue belongs to its broker, and only the broker's own tools remove it")
		}
		c, err := m.connect(ctx, m.lock(true))
		if err != nil {
			return err
		}
		defer c.end()
		r, err := m.existing(ctx, c)
		if r == nil || err != nil {
			return err
		}
		if err := r.detach(ctx, true); err != nil {
			return err
		}
		if err := m.record(ctx, c, ""); err != nil {
			return err
		}
		// Artemis keeps a subscription that some other client reads, without a word.
		if r, err = m.existing(ctx, c); r != nil && err == nil {
			return contract.ErrTaken
		}
		return err
	})
}
