package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
	"github.com/segmentio/kafka-go/protocol/initproducerid"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"

	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// batchSize is under Kafka's default limit. It shrinks if the topic's is lower.
	batchSize = 900 << 10
	// requestSize bounds the batches of one request.
	requestSize = 16 << 20
	// recordOverhead is at least what a record takes beside its key and value.
	recordOverhead = 32
	// leadersLast is how long a producer goes without looking for new partitions.
	leadersLast = 10 * time.Second
	// allReplicas is the number of acknowledgements that asks for those of all replicas in sync.
	allReplicas = -1
	// runLength is how many records without a key go to one partition before the next has its turn.
	runLength = 256
)

// outbox has one partition's records that are not yet acknowledged.
type outbox struct {
	index   int
	records []record
	// id is nil until the first write, and again when the broker's count of the sequence is in doubt.
	id *identity
	// batch has the first of the records. It is sent again unchanged until the broker has judged it.
	batch  batch
	memory []byte
	// offset and err are the broker's answer.
	offset int64
	err    error
	// enrolled says that the open transaction has the partition.
	enrolled bool
}

// landing is where a batch was written.
type landing struct {
	Partition int   `json:"partition"`
	Offset    int64 `json:"offset"`
	Producer  int64 `json:"producer"`
}

// producer writes each record once, in order within its partition. One goroutine uses it.
type producer struct {
	client      *client
	outage      *remote.Outage
	compression compress.Compression
	batchSize   int

	leaders   []string
	refreshed time.Time
	outboxes  []*outbox
	// indexes counts from 0, as the balancer wants it.
	indexes []int
	// inOrder sends all records without a key to the first partition; otherwise they take turns.
	inOrder bool
	unkeyed int64
	// retention is 0 if old records are safe, or the user has been told that they are not.
	retention time.Duration

	// transactionalID is empty unless a session has the producer, and gives its outboxes their ids.
	transactionalID string
	// landed is the last batch written, and firstEnd the last known end of the first partition.
	landed   *landing
	firstEnd int64
}

func openProducer(ctx context.Context, cluster *cluster, compression compress.Compression, inOrder bool,
	notify contract.Notify) (*producer, error) {
	client, err := cluster.newClient()
	if err != nil {
		return nil, cluster.named(err)
	}
	return newProducer(ctx, client, compression, inOrder, notify)
}

// newProducer closes the client if it fails.
func newProducer(ctx context.Context, client *client, compression compress.Compression, inOrder bool, notify contract.Notify) (*producer, error) {
	cluster := client.cluster
	p := &producer{client: client, outage: newOutage(cluster, "broker", notify), compression: compression, batchSize: batchSize,
		inOrder: inOrder, unkeyed: rand.Int64N(1<<16) * runLength}
	_, err := client.leaders(ctx, false)
	isNew := errors.Is(err, errNoTopic)
	if _, unanswered := errors.AsType[*brokerError](err); !unanswered {
		err = client.settle(ctx, true, func(leaders []string) error {
			p.route(leaders)
			// This shows whether each leader can be reached and is ready.
			ends, err := client.offsets(ctx, leaders, latest)
			if err == nil {
				p.firstEnd = ends[0]
			}
			return err
		})
	}
	if err != nil {
		client.close()
		return nil, cluster.advised(err)
	}
	if isNew {
		p.outage.Tell("created the topic, with %d partitions", len(p.leaders))
	}
	p.retention = client.retention(ctx)
	return p, nil
}

// retention returns the age at which the topic deletes a record by its own timestamp, or 0 if it
// does not, or will not say.
func (c *client) retention(ctx context.Context) time.Duration {
	const age, policy, clock = "retention.ms", "cleanup.policy", "message.timestamp.type"
	response, err := callAny[*describeconfigs.Response](ctx, c, &describeconfigs.Request{Resources: []describeconfigs.RequestResource{
		{ResourceType: int8(kafkago.ResourceTypeTopic), ResourceName: c.topic, ConfigNames: []string{age, policy, clock}}}})
	if err != nil || len(response.Resources) == 0 {
		return 0
	}
	settings := map[string]string{}
	for _, entry := range response.Resources[0].ConfigEntries {
		settings[entry.ConfigName] = entry.ConfigValue
	}
	millis, err := strconv.ParseInt(settings[age], 10, 43)
	if err != nil || millis < 0 || settings[policy] == "compact" || settings[clock] == "LogAppendTime" {
		return 0
	}
	return time.Duration(millis) * time.Millisecond
}

func (p *producer) route(leaders []string) {
	for len(p.outboxes) < len(leaders) {
		index := len(p.outboxes)
		p.outboxes, p.indexes, p.leaders = append(p.outboxes, &outbox{index: index}), append(p.indexes, index), append(p.leaders, "")
	}
	copy(p.leaders, leaders)
	p.refreshed = time.Now()
}

// refresh keeps the old leaders if it fails: writing to them then meets the same fault, and judges it.
func (p *producer) refresh(ctx context.Context) {
	if leaders, err := p.client.leaders(ctx, false); err == nil {
		p.route(leaders)
	}
}

// write returns when all replicas in sync have the records.
func (p *producer) write(ctx context.Context, records []record) error {
	p.place(ctx, records)
	p.queue(records)
	// No restart has to find the same partitions, so the next delivery need not wait for a run to fill.
	p.unkeyed = (p.unkeyed + runLength - 1) / runLength * runLength
	return p.client.named(p.flush(ctx))
}

// flush sends all that the outboxes have.
func (p *producer) flush(ctx context.Context) error {
	for {
		sent, wait, err := p.round(ctx)
		if err == nil && wait > 0 {
			err = remote.Sleep(ctx, wait)
			p.refresh(ctx)
		}
		if err != nil {
			// A batch may or may not have been written, so its sequence cannot serve another.
			p.dropOutboxes()
			return err
		}
		if !sent {
			return nil
		}
	}
}

func (p *producer) dropOutboxes() {
	for _, o := range p.outboxes {
		*o = outbox{index: o.index}
	}
}

// place gives records their times and partitions, which do not depend on how they are cut into deliveries.
func (p *producer) place(ctx context.Context, records []record) {
	if len(records) > 0 && time.Since(p.refreshed) > leadersLast {
		p.refresh(ctx)
	}
	now := time.Now().UnixMilli()
	for i := range records {
		r := &records[i]
		// A row without a time would look old enough to be deleted at once.
		if r.millis <= 0 {
			r.millis = now
		}
		if p.retention > 0 && now-r.millis > p.retention.Milliseconds() {
			p.outage.Tell("rows timed %s are older than the topic's retention of %s, so Kafka will soon delete them; "+
				"set timestamp = 'clock' to keep them", time.UnixMilli(r.millis).UTC().Format(time.RFC3339), p.retention)
			p.retention = 0
		}
		if r.key != nil {
			r.partition = kafkago.Murmur2Balancer{}.Balance(kafkago.Message{Key: r.key}, p.indexes...)
		} else if !p.inOrder {
			r.partition = int(uint64(p.unkeyed) / runLength % uint64(len(p.outboxes)))
			p.unkeyed++
		}
	}
}

// queue puts records in their partitions' outboxes.
func (p *producer) queue(records []record) {
	for _, r := range records {
		// A saved record may be from before the topic was made again with fewer partitions.
		o := p.outboxes[r.partition%len(p.outboxes)]
		o.records = append(o.records, r)
	}
}

// round sends a batch from each outbox that has records, and says how long to wait if any failed.
func (p *producer) round(ctx context.Context) (sent bool, wait time.Duration, err error) {
	led, sizes := map[string][]*outbox{}, map[string]int{}
	var fresh *identity
	for _, o := range p.outboxes {
		leader := p.leaders[o.index]
		if len(o.records) == 0 || sizes[leader] >= requestSize {
			continue
		}
		if o.id == nil && fresh == nil {
			if fresh, err = p.newIdentity(ctx); err != nil {
				wait, err = p.outage.Failed(wholeTopic, err)
				return true, wait, err
			}
			p.outage.Passed(wholeTopic)
		}
		if o.id == nil {
			o.id = new(*fresh)
		}
		if o.batch == nil {
			if err := p.pack(o); err != nil {
				return false, 0, err
			}
		}
		led[leader], sizes[leader] = append(led[leader], o), sizes[leader]+len(o.batch)
	}
	var requests sync.WaitGroup
	for leader, outboxes := range led {
		requests.Go(func() { p.send(ctx, leader, outboxes) })
	}
	requests.Wait()
	for _, outboxes := range led {
		for _, o := range outboxes {
			pause, err := p.judge(o)
			if wait = max(wait, pause); err != nil {
				return false, 0, err
			}
		}
	}
	return len(led) > 0, wait, nil
}

func (p *producer) newIdentity(ctx context.Context) (*identity, error) {
	response, err := callAny[*initproducerid.Response](ctx, p.client,
		&initproducerid.Request{TransactionTimeoutMs: math.MaxInt32, ProducerID: -1, ProducerEpoch: -1})
	if err != nil {
		return nil, err
	}
	return &identity{producer: response.ProducerID, epoch: response.ProducerEpoch}, refused(response.ErrorCode, "")
}

func (p *producer) pack(o *outbox) (err error) {
	count := 0
	for size := headerSize; count < len(o.records); count++ {
		if size += len(o.records[count].key) + len(o.records[count].value) + recordOverhead; size > p.batchSize && count > 0 {
			break
		}
	}
	if o.batch, err = appendBatch(o.memory[:0], o.records[:count], p.compression); err == nil {
		if p.transactionalID != "" {
			be.PutUint16(o.batch[attributesAt:], o.batch.attributes()|transactionalBit)
		}
		o.batch.sign(*o.id)
		o.memory = o.batch
	}
	return err
}

// send makes one request, and sets each outbox's error.
func (p *producer) send(ctx context.Context, leader string, outboxes []*outbox) {
	topic := rawproduce.RequestTopic{Topic: p.client.topic}
	for _, o := range outboxes {
		o.err = errNoLeader
		sized := io.MultiReader(bytes.NewReader(be.AppendUint32(nil, uint32(len(o.batch)))), bytes.NewReader(o.batch))
		topic.Partitions = append(topic.Partitions,
			rawproduce.RequestPartition{Partition: int32(o.index), RecordSet: protocol.RawRecordSet{Reader: sized}})
	}
	if leader == "" {
		return
	}
	defer p.outage.Watch(leader, outboxes[0].index, callTimeout)()
	response, err := call[*produce.Response](ctx, p.client, leader, dataTimeout, &rawproduce.Request{TransactionalID: p.transactionalID,
		Acks: allReplicas, Timeout: int32((dataTimeout - callTimeout).Milliseconds()), Topics: []rawproduce.RequestTopic{topic}})
	for _, o := range outboxes {
		if err != nil {
			// The abandoned request may still be reading the batch.
			o.err, o.batch, o.memory = err, bytes.Clone(o.batch), nil
			continue
		}
		for _, t := range response.Topics {
			for _, answer := range t.Partitions {
				if int(answer.Partition) == o.index {
					o.offset, o.err = answer.BaseOffset, refused(answer.ErrorCode, refusalDetail(answer))
				}
			}
		}
	}
}

func refusalDetail(answer produce.ResponsePartition) string {
	if len(answer.RecordErrors) > 0 {
		return answer.RecordErrors[0].BatchIndexErrorMessage
	}
	return answer.ErrorMessage
}

// judge acts on the answer to an outbox's batch.
func (p *producer) judge(o *outbox) (wait time.Duration, err error) {
	count := o.batch.count()
	code, _ := errors.AsType[kafkago.Error](o.err)
	tooLarge := code == kafkago.MessageSizeTooLarge || code == kafkago.RecordListTooLarge
	switch {
	case o.err == nil || code == kafkago.DuplicateSequenceNumber:
		p.outage.Passed(o.index)
		if o.err == nil {
			if p.landed = (&landing{o.index, o.offset, o.id.producer}); o.index == 0 {
				p.firstEnd = o.offset + int64(count)
			}
		}
		o.id.sequence = (o.id.sequence + int32(count)) & math.MaxInt32
		clear(o.records[:count])
		if o.batch = nil; count == len(o.records) {
			o.records = o.records[:0]
		} else {
			o.records = o.records[count:]
		}
	case tooLarge && count > 1:
		size := 0
		for _, r := range o.records[:count] {
			size += len(r.key) + len(r.value) + recordOverhead
		}
		o.batch, p.batchSize = nil, min(p.batchSize, size/2)
	case tooLarge:
		return 0, fmt.Errorf("a message of %d bytes is more than the topic takes; see its max.message.bytes",
			len(o.records[0].key)+len(o.records[0].value))
	case (code == kafkago.UnknownProducerId || code == kafkago.OutOfOrderSequenceNumber) && o.id.sequence > 0 && p.transactionalID == "":
		// The broker has forgotten this producer, and refused the batch.
		o.id, o.batch = nil, nil
	case code == kafkago.InvalidTimestamp:
		return 0, fmt.Errorf("%w; set timestamp = 'clock' to time messages as they are sent", o.err)
	default:
		return p.outage.Failed(o.index, o.err)
	}
	return 0, nil
}
