package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/weir-cql/weir/connectors/saved"
)

const (
	stateKind = "kafka destination"
	// maxJournal bounds the compressed records of one checkpoint.
	maxJournal = 1 << 30
	// maxAttempts bounds how often in a row a transaction is begun again.
	maxAttempts = 5
)

// sinkState is what a checkpoint holds, followed by the journal.
type sinkState struct {
	Topic string `json:"topic"`
	// Number is that of the journal's transaction, or with no journal that of the last one.
	Number int64 `json:"number"`
	// Unkeyed counts the records without a key, which decides the partition of the next.
	Unkeyed int64    `json:"unkeyed"`
	Landed  *landing `json:"landed,omitempty"`
}

// ledger gets each checkpoint's records committed once, however many transactions that takes. One goroutine uses it at a time.
type ledger struct {
	*session
	// inDoubt is the user's word on a transaction whose fate is unknown: "resend", "skip" or "".
	inDoubt string
	journal journal
	// number is that of the last transaction with records that was prepared, and noted when it was last committed.
	number int64
	noted  time.Time
}

// resume takes the id over, and completes the commit of a saved state.
func (l *ledger) resume(ctx context.Context, data []byte) error {
	var state sinkState
	if data != nil {
		records, err := saved.Decode(data, stateKind, &state)
		if err != nil {
			return err
		}
		if l.journal.load(records); state.Topic != l.client.topic && !l.journal.empty() {
			return fmt.Errorf("the checkpoint has rows for topic %s; name that topic again, or %s", state.Topic, startOver)
		}
	}
	if err := l.takeOver(ctx); err != nil {
		return err
	}
	if state.Topic != l.client.topic {
		last, err := l.lastNumber(ctx)
		if err != nil {
			return err
		}
		state = sinkState{Number: max(last, 0)}
	}
	l.number, l.unkeyed = state.Number, state.Unkeyed
	if err := l.reconcile(ctx, state.Landed); err != nil {
		return err
	}
	// Even with nothing to send, this leaves the broker with a number that will not expire soon.
	return l.finish(ctx, true)
}

// reconcile follows a takeover, and clears the journal if its transaction has committed.
func (l *ledger) reconcile(ctx context.Context, landed *landing) error {
	last, err := l.lastNumber(ctx)
	switch {
	case err != nil:
		return err
	case last == l.number || last == noNumber && l.journal.empty():
		l.journal.clear()
	case last == noNumber:
		return l.reconcileWithoutNumber(ctx, landed)
	case last > l.number:
		return fmt.Errorf("the broker has committed transaction %d of this job, and the checkpoint is at %d, so going on would repeat rows: "+
			"the state folder is an old copy; use the newest, or %s", last, l.number, startOver)
	case last < l.number-1 || l.journal.empty():
		return fmt.Errorf("the checkpoint is at transaction %d, and the last that the broker has is %d, so it has lost committed rows; %s",
			l.number, last, startOver)
	}
	return nil
}

// reconcileWithoutNumber is for a group whose offset has expired. The topic itself may still show a commit.
func (l *ledger) reconcileWithoutNumber(ctx context.Context, landed *landing) error {
	committed, err := l.shows(ctx, landed)
	switch {
	case err != nil:
		return err
	case committed || l.inDoubt == "skip":
		l.journal.clear()
	case l.inDoubt == "":
		return fmt.Errorf("cannot tell whether the rows of the last checkpoint were committed: the offset of group %s has expired or "+
			"was deleted, and the topic does not show them; for one run, set in_doubt = 'resend' to send them again, "+
			"or in_doubt = 'skip' to go on without them", l.group.key)
	}
	return nil
}

// shows reports whether a reader of committed records finds a batch where it landed.
func (l *ledger) shows(ctx context.Context, at *landing) (found bool, err error) {
	if at == nil || at.Partition < 0 || at.Partition >= len(l.leaders) {
		return false, nil
	}
	request := &fetchRequest{topic: l.client.topic, order: []int{at.Partition},
		wanted: map[int]span{at.Partition: {at.Offset, at.Offset + 1}}, answered: func() bool { return true }}
	err = l.client.settle(ctx, false, func(leaders []string) error {
		if at.Partition >= len(leaders) || leaders[at.Partition] == "" {
			return errNoLeader
		}
		reply, err := call[*fetched](ctx, l.client, leaders[at.Partition], dataTimeout, request)
		if err != nil {
			return err
		}
		p := reply.partitions[at.Partition]
		if p == nil {
			return errNoLeader
		}
		if len(p.chunks) > 0 {
			first := batch(p.chunks[0].batches)
			found = first.firstOffset() == at.Offset && first.producer() == at.Producer
		}
		return p.err
	})
	if hasCode(err, kafkago.OffsetOutOfRange, kafkago.TopicAuthorizationFailed) {
		return false, nil
	}
	return found, err
}

// add sends records in the open transaction.
func (l *ledger) add(ctx context.Context, records []record) error {
	l.place(ctx, records)
	if l.journal.add(records); l.journal.size > maxJournal {
		return fmt.Errorf("the rows of one checkpoint take more than %d MiB; take checkpoints more often", maxJournal>>20)
	}
	return l.retry(ctx, l.produce(ctx, records), func() error { return l.resend(ctx) })
}

func (l *ledger) resend(ctx context.Context) error {
	return l.journal.replay(func(records []record) error { return l.produce(ctx, records) })
}

// prepare numbers the open transaction, and returns the state with which resume can complete it.
func (l *ledger) prepare() []byte {
	if !l.journal.empty() {
		l.number++
	}
	return l.journal.appendTo(saved.Encode(stateKind, sinkState{l.client.topic, l.number, l.unkeyed, l.landed}))
}

// idle reports whether a checkpoint has nothing to commit.
func (l *ledger) idle() bool { return l.journal.empty() && time.Since(l.noted) < renewEvery }

// finish commits the prepared transaction, whose records may be unsent.
func (l *ledger) finish(ctx context.Context, unsent bool) error {
	landed := l.landed
	attempt := func(resend bool) error {
		if resend {
			if err := l.resend(ctx); err != nil {
				return err
			}
			landed = l.landed
		}
		return l.commit(ctx, l.number)
	}
	err := l.retry(ctx, attempt(unsent), func() error {
		if err := l.reconcile(ctx, landed); err != nil {
			return err
		}
		return attempt(true)
	})
	if err == nil && l.unanswered {
		// A new epoch keeps a late EndTxn from committing half of the next transaction.
		_, err = l.renew(ctx)
	}
	l.journal.clear()
	l.noted = time.Now().Round(0)
	return err
}

// retry begins a transaction again for as long as an error says that it is lost.
func (l *ledger) retry(ctx context.Context, err error, again func() error) error {
	for attempts := 1; isLost(err); attempts++ {
		timedOut, fatal := l.renew(ctx)
		switch {
		case fatal != nil:
			return fatal
		case attempts == maxAttempts && timedOut:
			return errors.New("the transaction keeps timing out; raise transaction_timeout, or take checkpoints more often")
		case attempts == maxAttempts:
			return fmt.Errorf("the transaction failed %d times: %w", attempts, err)
		case timedOut:
			l.outage.Tell("a transaction was open for longer than transaction_timeout, which is %s; sending its rows again", l.timeout)
		}
		err = again()
	}
	return err
}
