package kafka

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/weir-cql/weir/runtime/contract"
)

// maxHeld bounds the records that wait in memory for the commit before theirs.
const maxHeld = 32 << 20

// Resume implements contract.Resumable.
func (d *destination) Resume(ctx context.Context, shapes []contract.Shape, notify contract.Notify, key string,
	recovery contract.Recovery) (contract.Committer, error) {
	s, err := d.open(ctx, shapes, notify)
	if err != nil {
		return nil, err
	}
	// The key is hashed since it may be long, and is not for all who can list the cluster's groups.
	hash := sha256.Sum256([]byte(key))
	id := fmt.Sprintf("%s-%x", recovery.Application, hash[:8])
	c := &committer{sink: s, ledger: &ledger{session: newSession(s.producer, id, d.transactionTimeout), inDoubt: d.inDoubt}}
	if err := c.ledger.resume(ctx, recovery.Saved); err != nil {
		c.ledger.close(ctx)
		return nil, c.named(err)
	}
	return c, nil
}

// committer sends rows as they come, in a transaction for each checkpoint.
type committer struct {
	*sink
	ledger *ledger
	// committing is set while a Pending has the ledger, and then gets the result of its Commit.
	committing chan error
	// running is locked during a Commit.
	running sync.Mutex
	// held has the deliveries that came meanwhile.
	held     [][]record
	heldSize int
	// fault ends the sink, since a checkpoint after it would lack rows.
	fault error
}

func (c *committer) named(err error) error {
	if hasCode(err, kafkago.TransactionalIDAuthorizationFailed, kafkago.GroupAuthorizationFailed, kafkago.TopicAuthorizationFailed) {
		err = fmt.Errorf("%w; exactly-once output needs Write on the transactional id %s, Read on the group of that name, "+
			"and both on the topic; delivery = 'at_least_once' needs only Write on the topic", err, c.ledger.transactionalID)
	}
	return c.producer.client.named(err)
}

func (c *committer) Encode(parts []contract.Part) contract.Delivery {
	records := c.records(parts)
	size := memoryOf(records)
	return func(ctx context.Context) error {
		if len(records) == 0 {
			return c.fault
		}
		c.held, c.heldSize = append(c.held, records), c.heldSize+size
		if c.committing != nil && len(c.committing) == 0 && c.heldSize <= maxHeld {
			return c.fault
		}
		return c.sendHeld(ctx)
	}
}

func memoryOf(records []record) (size int) {
	for _, r := range records {
		size += len(r.key) + len(r.value) + 2*recordOverhead
	}
	return size
}

// sendHeld waits for the commit that is under way, if any, and then sends all that has been delivered.
func (c *committer) sendHeld(ctx context.Context) error {
	if c.committing != nil && c.fault == nil {
		select {
		case c.fault = <-c.committing:
			c.committing = nil
		case <-ctx.Done():
			c.fault = ctx.Err()
		}
	}
	for i := 0; i < len(c.held) && c.fault == nil; i++ {
		c.fault = c.named(c.ledger.add(ctx, c.held[i]))
	}
	c.held, c.heldSize = nil, 0
	return c.fault
}

func (c *committer) Prepare(ctx context.Context) (contract.Pending, error) {
	if err := c.sendHeld(ctx); err != nil {
		return contract.Pending{}, err
	}
	result := make(chan error, 1)
	c.committing = result
	return contract.Pending{State: c.ledger.prepare(), Commit: func(ctx context.Context) (err error) {
		c.running.Lock()
		defer c.running.Unlock()
		if !c.ledger.idle() {
			err = c.named(c.ledger.finish(ctx, false))
		}
		result <- err
		return err
	}}, nil
}

// Close waits for a Commit that is running. It aborts a transaction that is only prepared, which Resume then sends again.
func (c *committer) Close(ctx context.Context) error {
	c.running.Lock()
	defer c.running.Unlock()
	c.fault = errors.New("the destination is closed")
	c.ledger.close(ctx)
	return nil
}
