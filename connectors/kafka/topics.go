package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

// Topic is one of a cluster's topics.
type Topic struct {
	Name       string
	Partitions int
}

// Topics lists a cluster's topics by name, without Kafka's own. The address needs no topic.
func Topics(ctx context.Context, endpoint contract.Endpoint) ([]Topic, error) {
	options := option.New(endpoint.Options)
	cluster, err := readCluster(endpoint, options)
	if err = cmp.Or(err, options.Err()); err != nil {
		return nil, err
	}
	c, err := cluster.newClient()
	if err != nil {
		return nil, cluster.named(err)
	}
	defer c.close()
	topics, err := c.topics(ctx)
	return topics, c.advised(err)
}

func (c *client) topics(ctx context.Context) ([]Topic, error) {
	response, err := callAny[*metadata.Response](ctx, c, &metadata.Request{})
	if err != nil {
		return nil, err
	}
	var topics []Topic
	for _, t := range response.Topics {
		if !t.IsInternal {
			topics = append(topics, Topic{t.Name, len(t.Partitions)})
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics, nil
}

// errNoTopic is unlike a partition that one broker does not know yet.
var errNoTopic = fmt.Errorf("%w", refusal{code: kafkago.UnknownTopicOrPartition})

var errNoLeader = refusal{code: kafkago.LeaderNotAvailable}

// leaders returns the address of each partition's leader, or "" where there is none.
func (c *client) leaders(ctx context.Context, create bool) ([]string, error) {
	response, err := callAny[*metadata.Response](ctx, c,
		&metadata.Request{TopicNames: []string{c.topic}, AllowAutoTopicCreation: create})
	if err != nil {
		return nil, err
	}
	addresses := map[int32]string{}
	var brokers []string
	for _, b := range response.Brokers {
		addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
		brokers = append(brokers, addresses[b.NodeID])
	}
	c.learn("", brokers)
	if len(response.Topics) != 1 || kafkago.Error(response.Topics[0].ErrorCode) == kafkago.UnknownTopicOrPartition {
		return nil, errNoTopic
	}
	topic := response.Topics[0]
	if topic.ErrorCode != 0 || len(topic.Partitions) == 0 {
		return nil, cmp.Or[error](refused(topic.ErrorCode, ""), errNoLeader)
	}
	leaders := make([]string, len(topic.Partitions))
	for _, p := range topic.Partitions {
		if int(uint32(p.PartitionIndex)) < len(leaders) {
			leaders[p.PartitionIndex] = addresses[p.LeaderID]
		}
	}
	return leaders, nil
}

// missing words the error for a topic that does not exist.
func (c *client) missing(ctx context.Context) error {
	// Without the list there is only no hint.
	topics, _ := c.topics(ctx)
	names := make([]string, len(topics))
	for i, t := range topics {
		names[i] = t.Name
	}
	if hint := lang.DidYouMean(c.topic, names); hint != "" {
		return fmt.Errorf("topic %s does not exist; %s", c.topic, hint)
	}
	return fmt.Errorf("topic %s does not exist", c.topic)
}

// settle runs a first use of the topic, and repeats it for a few seconds while leaders are being
// chosen. A broker that cannot be reached is more likely a wrong address, and fails at once.
func (c *client) settle(ctx context.Context, create bool, use func(leaders []string) error) error {
	const patience = 5 * time.Second
	for start := time.Now(); ; {
		leaders, err := c.leaders(ctx, create)
		if err == nil {
			err = use(leaders)
		}
		_, answered := errors.AsType[refusal](err)
		switch late := time.Since(start) > patience; {
		case errors.Is(err, errNoTopic) && (late || !create):
			return c.missing(ctx)
		case !answered || !passing(err) || late:
			return err
		}
		if err := remote.Sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
}

// await is settle for a topic that has just been created, which a broker may not know yet.
func (c *client) await(ctx context.Context, use func(leaders []string) error) error {
	for start := time.Now(); time.Since(start) < callTimeout; {
		if _, err := c.leaders(ctx, false); !errors.Is(err, errNoTopic) || remote.Sleep(ctx, 25*time.Millisecond) != nil {
			break
		}
	}
	return c.settle(ctx, false, use)
}

// The times that stand for the ends of a partition.
const (
	earliest = kafkago.FirstOffset
	latest   = kafkago.LastOffset
)

const readCommitted = 1

// offsets returns, for each partition, the offset of the first message at or after a time in
// milliseconds, or else of its committed end.
func (c *client) offsets(ctx context.Context, leaders []string, at int64) ([]int64, error) {
	led := map[string][]int{}
	for partition, leader := range leaders {
		led[leader] = append(led[leader], partition)
	}
	all := make([]int64, len(leaders))
	if at >= 0 {
		// The end comes first, so that a message written in between is not passed over.
		var err error
		if all, err = c.offsets(ctx, leaders, latest); err != nil {
			return nil, err
		}
	}
	for leader, partitions := range led {
		found, err := c.offsetsOn(ctx, leader, at, partitions...)
		if err != nil {
			return nil, err
		}
		for partition, offset := range found {
			if offset >= 0 {
				all[partition] = offset
			}
		}
	}
	return all, nil
}

// offsetsOn asks one leader. A partition with no message so late has the offset -1.
func (c *client) offsetsOn(ctx context.Context, leader string, at int64, partitions ...int) (map[int]int64, error) {
	if leader == "" {
		return nil, errNoLeader
	}
	topic := listoffsets.RequestTopic{Topic: c.topic}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions,
			listoffsets.RequestPartition{Partition: int32(p), CurrentLeaderEpoch: -1, Timestamp: at})
	}
	response, err := call[*listoffsets.Response](ctx, c, leader, callTimeout,
		&listoffsets.Request{ReplicaID: -1, IsolationLevel: readCommitted, Topics: []listoffsets.RequestTopic{topic}})
	if err != nil {
		return nil, err
	}
	found := map[int]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := refused(p.ErrorCode, ""); err != nil {
				return nil, err
			}
			if slices.Contains(partitions, int(p.Partition)) {
				found[int(p.Partition)] = p.Offset
			}
		}
	}
	if len(found) != len(partitions) {
		return nil, errNoLeader
	}
	return found, nil
}
