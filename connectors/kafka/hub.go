package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/createpartitions"
	"github.com/segmentio/kafka-go/protocol/createtopics"
	"github.com/segmentio/kafka-go/protocol/deletegroups"
	"github.com/segmentio/kafka-go/protocol/deletetopics"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/contract"
)

// logSettings keep an internal topic's records until weir deletes them, and give their space back soon after.
var logSettings = []createtopics.RequestConfig{{Name: "cleanup.policy", Value: "delete"}, {Name: "retention.ms", Value: "-1"},
	{Name: "retention.bytes", Value: "-1"}, {Name: "segment.bytes", Value: "67108864"}, {Name: "max.message.bytes", Value: "8388608"}}

// hub is an application's place on a cluster: a group of its instances, and a topic for each log, whose names all start with the prefix.
type hub struct {
	client *client
	notify contract.Notify
	prefix string
	// groups have the offsets of its sources.
	groups []string
}

// NewHub returns the hub of an application, whose sources have some selector groups. It connects to nothing yet.
// The endpoint is a source's own, with all its options, or else an exchange.
func NewHub(endpoint contract.Endpoint, isSource bool, application string, selectorGroups []string, notify contract.Notify) (contract.Hub, error) {
	options := option.New(endpoint.Options)
	cluster, err := readCluster(endpoint, options)
	if !isSource {
		err = cmp.Or(err, options.Err())
	}
	if err != nil {
		return nil, err
	}
	cluster.topic = ""
	h := &hub{notify: notify, prefix: "weir." + application, groups: []string{application}}
	for _, group := range selectorGroups {
		h.groups = append(h.groups, application+"."+group)
	}
	h.client, err = cluster.newClient()
	return h, cluster.named(err)
}

func (h *hub) Close() { h.client.close() }

func (h *hub) topic(log string) *client { return h.client.about(h.prefix + "." + log) }

func (h *hub) Passing(err error) bool {
	return passing(err) || isLost(err) || errors.Is(err, errFenced)
}

func (h *hub) Logs(ctx context.Context) (map[string]int, error) {
	topics, err := h.client.topics(ctx)
	logs := map[string]int{}
	for _, t := range topics {
		// A log's name has one dot, so the topics of an application whose name goes on from this one's have more.
		if log, own := strings.CutPrefix(t.Name, h.prefix+"."); own && strings.Count(log, ".") == 1 {
			logs[log] = t.Partitions
		}
	}
	return logs, h.client.advised(err)
}

func (h *hub) Provide(ctx context.Context, log string, partitions int) (count int, err error) {
	const byDefault = -1
	c, timeout := h.topic(log), int32(callTimeout.Milliseconds())
	created, err := callAny[*createtopics.Response](ctx, c, &createtopics.Request{TimeoutMs: timeout, Topics: []createtopics.RequestTopic{
		{Name: c.topic, NumPartitions: int32(partitions), ReplicationFactor: byDefault, Configs: logSettings}}})
	if err == nil && len(created.Topics) == 1 {
		err = refused(created.Topics[0].ErrorCode, created.Topics[0].ErrorMessage)
	}
	if err != nil && !errors.Is(err, kafkago.TopicAlreadyExists) {
		return 0, c.named(fmt.Errorf("the instances of an application need this internal topic, which cannot be created: %w", err))
	}
	err = c.await(ctx, func(leaders []string) error {
		if count = len(leaders); count >= partitions {
			return nil
		}
		// Another instance may add them at the same time, so only the count shows success.
		_, err := callAny[*createpartitions.Response](ctx, c, &createpartitions.Request{TimeoutMs: timeout,
			Topics: []createpartitions.RequestTopic{{Name: c.topic, Count: int32(partitions)}}})
		return cmp.Or[error](err, errNoLeader)
	})
	return count, c.named(err)
}

// onLeader uses a partition's leader.
func (c *client) onLeader(ctx context.Context, partition int, use func(leader string) error) error {
	return c.named(c.settle(ctx, false, func(leaders []string) error {
		if partition >= len(leaders) || leaders[partition] == "" {
			return errNoLeader
		}
		return use(leaders[partition])
	}))
}

func (h *hub) Span(ctx context.Context, log string, partition int) (first, end int64, err error) {
	c := h.topic(log)
	err = c.onLeader(ctx, partition, func(leader string) error {
		firsts, err := c.offsetsOn(ctx, leader, earliest, partition)
		if err != nil {
			return err
		}
		ends, err := c.offsetsOn(ctx, leader, latest, partition)
		first, end = firsts[partition], ends[partition]
		return err
	})
	return first, end, err
}

func (h *hub) Trim(ctx context.Context, log string, partition int, before int64) error {
	c := h.topic(log)
	return c.onLeader(ctx, partition, func(leader string) error {
		reply, err := call[*flexibleReply](ctx, c, leader, callTimeout, deleteRecordsRequest(c.topic, partition, before))
		if err != nil {
			return err
		}
		return reply.deletion()
	})
}

func (h *hub) Follow(ctx context.Context, log string, partition int, from int64) (contract.LogReader, error) {
	c, r := h.topic(log), &logReader{reached: from}
	err := c.settle(ctx, false, func(leaders []string) error {
		if partition >= len(leaders) {
			return errNoLeader
		}
		spans := make([]span, len(leaders))
		spans[partition] = span{from, endless}
		r.consumer = newConsumer(c, leaders, spans, manner{fixed: true}, nil)
		return nil
	})
	return r, c.named(err)
}

type logReader struct {
	consumer *consumer
	reached  int64
}

func (r *logReader) Next(ctx context.Context) (records []contract.LogRecord, reached int64, err error) {
	e, err := r.consumer.next(ctx)
	if r.reached = max(r.reached, e.next); err != nil || e.chunk == nil {
		return nil, r.reached, err
	}
	defer e.chunk.release()
	for _, m := range e.chunk.unpack() {
		if m.Fault != nil {
			return nil, 0, r.consumer.client.named(m.Fault)
		}
		records = append(records, contract.LogRecord{Offset: m.Offset, Value: slices.Clone(m.Value)})
	}
	return records, r.reached, nil
}

func (r *logReader) Close() { r.consumer.close() }

func (h *hub) Remove(ctx context.Context) error {
	if members, err := h.Members(ctx); err != nil {
		return err
	} else if len(members) > 0 {
		return fmt.Errorf("%d of its instances are running, or were a few seconds ago; stop them first", len(members))
	}
	logs, err := h.Logs(ctx)
	if err != nil {
		return err
	}
	// The offsets go first: without them, what is left is an application that goes on from its checkpoints.
	for _, group := range append(h.groups, h.prefix) {
		err = cmp.Or(err, askSoon(ctx, h.groupCoordinator(group), &deletegroups.Request{GroupIDs: []string{group}}, func(r *deletegroups.Response) error {
			if len(r.Responses) == 1 && kafkago.Error(r.Responses[0].ErrorCode) != kafkago.GroupIdNotFound {
				return refused(r.Responses[0].ErrorCode, "")
			}
			return nil
		}))
	}
	request := &deletetopics.Request{TimeoutMs: int32(callTimeout.Milliseconds())}
	for log := range logs {
		request.TopicNames = append(request.TopicNames, h.topic(log).topic)
	}
	if err != nil || len(logs) == 0 {
		return h.client.named(err)
	}
	deleted, err := callAny[*deletetopics.Response](ctx, h.client, request)
	for i := 0; err == nil && i < len(deleted.Responses); i++ {
		err = refused(deleted.Responses[i].ErrorCode, deleted.Responses[i].Name)
	}
	return h.client.named(err)
}

func (h *hub) groupCoordinator(group string) *coordinator {
	return &coordinator{client: h.client, kind: kafkago.CoordinatorKeyTypeConsumer, key: group}
}

// deleteRecordsRequest is DeleteRecords 2, which kafka-go lacks.
func deleteRecordsRequest(topic string, partition int, before int64) *flexibleRequest {
	// There is one topic with one partition, each without tags. The timeout and no tags follow.
	body := be.AppendUint64(be.AppendUint32(append(appendCompact([]byte{2}, topic), 2), uint32(partition)), uint64(before))
	return &flexibleRequest{protocol.DeleteRecords, 2, append(be.AppendUint32(append(body, 0, 0), uint32(callTimeout.Milliseconds())), 0)}
}

func (r *flexibleReply) deletion() (err error) {
	r.skip(4) // the throttle time
	r.eachCompact(func() {
		r.compact()
		r.eachCompact(func() {
			r.skip(12) // the partition and its first offset
			err = refused(int16(r.number(2)), "")
		})
	})
	return err
}
