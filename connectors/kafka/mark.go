package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	markKind = "kafka source"
	// renewEvery is how often an offset that has not changed is committed again, so that it does not expire.
	renewEvery = 10 * time.Minute
	startOver  = "start over with an empty state folder"
)

// mark is where a source stands. Its lists go by partition, and are replaced rather than changed.
type mark struct {
	Topic string `json:"topic"`
	// TopicID is empty if the broker does not tell it.
	TopicID string `json:"topic_id,omitempty"`
	// Start and Stop are the options as the first run resolved them. A live source has no Stop.
	Start       []int64                     `json:"start"`
	Next        []int64                     `json:"next"`
	Stop        []int64                     `json:"stop,omitempty"`
	Conventions map[string]codec.Convention `json:"conventions,omitempty"`
}

// recover returns the mark that a reader starts at, and what it has to read. Fresh is what a first run would read.
func (s *source) recover(ctx context.Context, client *client, recovery contract.Recovery, fresh []span) (*mark, []span, error) {
	m := &mark{Topic: client.topic}
	// A broker older than Kafka 2.8 hangs up on the question.
	if reply, err := callAny[*flexibleReply](ctx, client, topicIDRequest(client.topic)); err == nil {
		m.TopicID = reply.topicID()
	}
	for _, p := range fresh {
		if m.Start = append(m.Start, p.from); s.stop != never {
			m.Stop = append(m.Stop, p.to)
		}
	}
	stop := m.Stop
	if m.Next = m.Start; recovery.Saved != nil {
		if err := m.adopt(recovery.Saved); err != nil {
			return nil, nil, err
		}
	}
	if recovery.Again {
		m.Next, m.Stop = m.Start, m.Next
	} else if s.durable != "" {
		// Each run of a subscription goes on to the end as it is then.
		m.widen(len(fresh))
		m.Start, m.Stop = m.Next, stop
	}
	spans := make([]span, len(m.Next))
	for i, next := range m.Next {
		if spans[i] = (span{next, endless}); m.Stop != nil {
			spans[i].to = m.Stop[i]
		}
	}
	return m, spans, nil
}

// adopt moves the mark of a first run to a saved one.
func (m *mark) adopt(data []byte) error {
	var old mark
	_, err := saved.Decode(data, markKind, &old)
	switch count := len(old.Next); {
	case err != nil:
		return err
	case count == 0 || len(old.Start) != count || old.Stop != nil && len(old.Stop) != count || slices.Min(old.Next) < 0:
		return saved.ErrDamaged
	case old.Topic != m.Topic:
		return fmt.Errorf("the checkpoint has the offsets of topic %s; %s", old.Topic, startOver)
	case count > len(m.Next) || old.TopicID != "" && m.TopicID != "" && old.TopicID != m.TopicID:
		return errors.New("this is not the topic of the checkpoint: it was deleted and created again, or is in another cluster; " + startOver)
	}
	partitions := len(m.Next)
	m.Start, m.Next, m.TopicID, m.Conventions = old.Start, old.Next, cmp.Or(m.TopicID, old.TopicID), old.Conventions
	if m.Stop != nil && old.Stop != nil {
		m.Stop = old.Stop
	} else {
		m.widen(partitions)
	}
	return nil
}

// widen adds partitions that are newer than the first run, and so are to be read from offset 0.
func (m *mark) widen(partitions int) {
	if added := partitions - len(m.Next); added > 0 {
		m.Start, m.Next = slices.Concat(m.Start, make([]int64, added)), slices.Concat(m.Next, make([]int64, added))
	}
}

func (m *mark) advance(e event) {
	if m.widen(e.partitions); e.next > m.Next[e.partition] {
		m.Next = slices.Clone(m.Next)
		m.Next[e.partition] = e.next
	}
}
