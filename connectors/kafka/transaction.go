package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/addoffsetstotxn"
	"github.com/segmentio/kafka-go/protocol/addpartitionstotxn"
	"github.com/segmentio/kafka-go/protocol/endtxn"
	"github.com/segmentio/kafka-go/protocol/initproducerid"
	"github.com/segmentio/kafka-go/protocol/txnoffsetcommit"

	"github.com/weir-cql/weir/connectors/remote"
)

// noNumber stands for a number that the broker does not have.
const noNumber = -1

// session is a producer that holds a transactional id, and makes the requests of its transactions.
// Each transaction leaves its number with an offset of the group that has the same name as the id.
type session struct {
	*producer
	owner, group coordinator
	timeout      time.Duration
	identity     identity

	// guests are producers for other topics, which share its transactions.
	guests []*producer
	// sequences has the identity in each partition. The broker keeps one count there, however many producers write the topic.
	sequences map[topicPartition]*identity

	// began is zero unless a transaction may be open.
	began time.Time
	// unanswered says that a request was given up, and might still reach the broker during a later transaction.
	unanswered bool
}

type topicPartition struct {
	topic string
	index int
}

func newSession(p *producer, id string, timeout time.Duration) *session {
	p.transactionalID = id
	return &session{producer: p, timeout: timeout, sequences: map[topicPartition]*identity{},
		owner: coordinator{client: p.client, kind: kafkago.CoordinatorKeyTypeTransaction, key: id},
		group: coordinator{client: p.client, kind: kafkago.CoordinatorKeyTypeConsumer, key: id}}
}

// insist is ask, repeated through an outage.
func insist[Response protocol.Message](ctx context.Context, s *session, c *coordinator, request protocol.Message,
	judge func(Response) error) error {
	for {
		err := ask(ctx, c, request, judge)
		if err == nil || !passing(err) {
			s.outage.Passed(wholeTopic)
			return err
		}
		if _, answered := errors.AsType[refusal](err); !answered {
			s.unanswered = true
		}
		wait, err := s.outage.Failed(wholeTopic, err)
		if err = cmp.Or(err, remote.Sleep(ctx, wait)); err != nil {
			return err
		}
	}
}

func hasCode(err error, codes ...kafkago.Error) bool {
	code, ok := errors.AsType[kafkago.Error](err)
	return ok && slices.Contains(codes, code)
}

var errFenced = errors.New("this job was fenced")

func isFenced(err error) bool {
	return hasCode(err, kafkago.ProducerFenced, kafkago.InvalidProducerEpoch)
}

// isLost reports whether an error means that the transaction cannot go on, though another might.
func isLost(err error) bool {
	return isFenced(err) || hasCode(err, kafkago.InvalidTransactionState, kafkago.InvalidProducerIDMapping,
		kafkago.UnknownProducerId, kafkago.OutOfOrderSequenceNumber)
}

// takeOver ends whatever an earlier holder of the id left open, and fences that holder.
func (s *session) takeOver(ctx context.Context) error {
	err := insist(ctx, s, &s.owner, &initproducerid.Request{TransactionalID: s.transactionalID,
		TransactionTimeoutMs: int32(s.timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1},
		func(r *initproducerid.Response) error {
			s.identity = identity{producer: r.ProducerID, epoch: r.ProducerEpoch}
			return refused(r.ErrorCode, "")
		})
	if hasCode(err, kafkago.InvalidTransactionTimeout) {
		return fmt.Errorf("transaction_timeout is %s, which is more than the broker's transaction.max.timeout.ms", s.timeout)
	}
	s.dropOutboxes()
	clear(s.sequences)
	for _, index := range s.indexes {
		s.outage.Passed(index)
	}
	s.closed()
	s.unanswered = false
	return err
}

func (s *session) closed() {
	s.began, s.landed = time.Time{}, nil
	for _, p := range append(s.guests, s.producer) {
		for _, o := range p.outboxes {
			o.enrolled = false
		}
	}
}

// renew aborts the transaction and takes a new epoch, unless another producer has taken the id.
func (s *session) renew(ctx context.Context) (timedOut bool, err error) {
	if err = s.end(ctx, s.identity.epoch, false); isFenced(err) {
		// A timeout gives the same error as a rival. It leaves an abort in the very next epoch, though,
		// which the broker lets anyone repeat; a rival moves on to the epoch after that. Half the timeout
		// allows for clocks that jump.
		if timedOut = !s.began.IsZero() && time.Since(s.began) >= s.timeout/2; timedOut {
			err = s.end(ctx, s.identity.epoch+1, false)
		}
		if isLost(err) {
			return false, fmt.Errorf("%w: another producer has taken its transactional id %s, "+
				"as a second run from a copy of the state folder would", errFenced, s.transactionalID)
		}
	}
	if err != nil && !isLost(err) {
		return false, err
	}
	return timedOut, s.takeOver(ctx)
}

func (s *session) endRequest(epoch int16, commit bool) *endtxn.Request {
	return &endtxn.Request{TransactionalID: s.transactionalID, ProducerID: s.identity.producer, ProducerEpoch: epoch, Committed: commit}
}

func judgeEnd(r *endtxn.Response) error { return refused(r.ErrorCode, "") }

func (s *session) end(ctx context.Context, epoch int16, commit bool) error {
	return insist(ctx, s, &s.owner, s.endRequest(epoch, commit), judgeEnd)
}

func (s *session) begin() {
	if s.began.IsZero() {
		// The wall clock, unlike the monotonic one, also runs while the machine sleeps.
		s.began = time.Now().Round(0)
	}
}

// produce adds records that have their partitions to the transaction.
func (s *session) produce(ctx context.Context, records []record) error {
	return s.produceWith(ctx, s.producer, records)
}

func (s *session) produceWith(ctx context.Context, p *producer, records []record) error {
	p.queue(records)
	topic := addpartitionstotxn.RequestTopic{Name: p.client.topic}
	for _, o := range p.outboxes {
		if len(o.records) > 0 && !o.enrolled {
			o.enrolled, topic.Partitions = true, append(topic.Partitions, int32(o.index))
			at := topicPartition{topic.Name, o.index}
			o.id = cmp.Or(s.sequences[at], new(s.identity))
			s.sequences[at] = o.id
		}
	}
	if topic.Partitions != nil {
		s.begin()
		err := insist(ctx, s, &s.owner, &addpartitionstotxn.Request{TransactionalID: s.transactionalID, ProducerID: s.identity.producer,
			ProducerEpoch: s.identity.epoch, Topics: []addpartitionstotxn.RequestTopic{topic}},
			func(r *addpartitionstotxn.Response) (err error) {
				for _, t := range r.Results {
					for _, p := range t.Results {
						// When one partition is refused, the others say that they were not tried: error 55, which kafka-go misnames.
						if err == nil || hasCode(err, kafkago.BrokerAuthorizationFailed) {
							err = cmp.Or(refused(p.ErrorCode, ""), err)
						}
					}
				}
				return err
			})
		if err != nil {
			return err
		}
	}
	return p.flush(ctx)
}

// commit ends the transaction, with its number in it.
func (s *session) commit(ctx context.Context, number int64) error {
	s.begin()
	id := s.identity
	err := insist(ctx, s, &s.owner, &addoffsetstotxn.Request{TransactionalID: s.transactionalID, ProducerID: id.producer,
		ProducerEpoch: id.epoch, GroupID: s.group.key}, func(r *addoffsetstotxn.Response) error { return refused(r.ErrorCode, "") })
	if err != nil {
		return err
	}
	// The offset only carries the number. It is the partition's end, so that the group shows no lag to speak of.
	err = insist(ctx, s, &s.group, &txnoffsetcommit.Request{TransactionalID: s.transactionalID, GroupID: s.group.key,
		ProducerID: id.producer, ProducerEpoch: id.epoch, GenerationID: -1,
		Topics: []txnoffsetcommit.RequestTopic{{Name: s.client.topic, Partitions: []txnoffsetcommit.RequestPartition{
			{CommittedOffset: s.firstEnd, CommittedLeaderEpoch: -1, CommittedMetadata: strconv.FormatInt(number, 10)}}}}},
		func(r *txnoffsetcommit.Response) error {
			if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
				return errNotKafka
			}
			return refused(r.Topics[0].Partitions[0].ErrorCode, "")
		})
	if err != nil {
		return err
	}
	if err = s.end(ctx, id.epoch, true); err == nil {
		s.closed()
	}
	return err
}

// lastNumber returns the number of the last transaction that committed, or noNumber.
func (s *session) lastNumber(ctx context.Context) (int64, error) {
	var note string
	err := insist(ctx, s, &s.group, stableNoteRequest(s.group.key, s.client.topic), func(r *flexibleReply) (err error) {
		note, err = r.note()
		return err
	})
	if number, malformed := strconv.ParseInt(note, 10, 64); malformed == nil {
		return number, err
	}
	return noNumber, err
}

// close aborts an open transaction if it can, so that readers need not wait for its timeout.
func (s *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if !s.began.IsZero() {
		_ = ask(ctx, &s.owner, s.endRequest(s.identity.epoch, false), judgeEnd)
	}
	s.client.close()
}
