package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"github.com/weir-cql/weir/runtime/backlog"
	"github.com/weir-cql/weir/runtime/contract"
)

// taskTimeout is how long a dead task that nobody takes over may hold up the readers of its topics.
const taskTimeout = time.Minute

// task is a transactional id that writes a task's checkpoints, edges and results. Records wait in memory until their
// checkpoint, so a transaction is open only for a moment, and one goroutine makes all its requests.
type task struct {
	*session
	hub *hub
}

func (h *hub) Take(ctx context.Context, log string, partition int) (contract.Task, error) {
	// With connections of its own, a task that is closed leaves no request under way.
	own, err := h.topic(log).newClient()
	if err != nil {
		return nil, err
	}
	p, err := newProducer(ctx, own, compress.Snappy, true, nil)
	if err != nil {
		return nil, err
	}
	t := &task{newSession(p, fmt.Sprintf("%s.%d", own.topic, partition), taskTimeout), h}
	if err := t.takeOver(ctx); err != nil {
		t.Close()
		return nil, own.named(err)
	}
	return t, nil
}

func (t *task) host(p *producer) {
	p.transactionalID, t.guests = t.transactionalID, append(t.guests, p)
}

func (t *task) Writer(ctx context.Context, log string) (contract.LogWriter, error) {
	topic := t.hub.topic(log).topic
	if topic == t.client.topic {
		return &logWriter{task: t, producer: t.producer}, nil
	}
	p, err := newProducer(ctx, t.client.about(topic), compress.Snappy, true, nil)
	if err != nil {
		return nil, err
	}
	t.host(p)
	return &logWriter{task: t, producer: p}, nil
}

func (t *task) Commit(ctx context.Context) error {
	if err := t.end(ctx, t.identity.epoch, true); err != nil {
		return t.client.named(err)
	}
	// The request that was given up might yet commit half of the next transaction. A new owner has a new epoch.
	if t.closed(); t.unanswered {
		return t.client.named(errFenced)
	}
	return nil
}

func (t *task) Close() { t.close(context.Background()) }

type logWriter struct {
	task     *task
	producer *producer
	waiting  backlog.Backlog[record]
}

func (w *logWriter) Append(ctx context.Context, partition int, value []byte) error {
	return w.waiting.Add(ctx, record{value: value, partition: partition, millis: time.Now().UnixMilli()}, len(value))
}

func (w *logWriter) Seal() func(context.Context) error {
	return w.waiting.Seal(func(ctx context.Context, records []record) error {
		return w.producer.client.named(w.task.produceWith(ctx, w.producer, records))
	})
}

// Adopt takes a topic that is on the hub's cluster, and is written by the same user.
func (t *task) Adopt(ctx context.Context, d contract.Destination) (contract.Destination, bool, error) {
	topic, ok := d.(*destination)
	if !ok || topic.cluster.user != t.client.user {
		return nil, false, nil
	}
	theirs, err := topic.cluster.newClient()
	if err != nil {
		return nil, false, topic.cluster.named(err)
	}
	defer theirs.close()
	var ids []string
	for _, c := range []*client{t.client, theirs} {
		response, err := callAny[*metadata.Response](ctx, c, &metadata.Request{TopicNames: []string{}})
		if err != nil {
			return nil, false, c.advised(err)
		}
		ids = append(ids, response.ClusterID)
	}
	return &adopted{topic, t}, ids[0] == ids[1], nil
}

// adopted is a destination that commits with a task, and so has no state of its own.
type adopted struct {
	topic *destination
	task  *task
}

func (a *adopted) Open(ctx context.Context, shapes []contract.Shape, notify contract.Notify) (contract.Sink, error) {
	s, err := a.topic.open(ctx, shapes, notify)
	if err != nil {
		return nil, err
	}
	a.task.host(s.producer)
	return &adoptedSink{sink: s, task: a.task}, nil
}

type adoptedSink struct {
	*sink
	task    *task
	waiting backlog.Backlog[[]record]
}

func (s *adoptedSink) Encode(parts []contract.Part) contract.Delivery {
	records := s.records(parts)
	size := memoryOf(records)
	return func(ctx context.Context) error { return s.waiting.Add(ctx, records, size) }
}

// Flush implements contract.Flusher.
func (s *adoptedSink) Flush() func(context.Context) error {
	return s.waiting.Seal(func(ctx context.Context, deliveries [][]record) error {
		for _, records := range deliveries {
			s.producer.place(ctx, records)
			s.producer.queue(records)
		}
		return s.producer.client.named(s.task.produceWith(ctx, s.producer, nil))
	})
}
