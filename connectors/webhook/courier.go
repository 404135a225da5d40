package webhook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// No more rows are read from the outbox while this many, or this many bytes, are in hand.
	mostInHand, mostBytesInHand = 16_384, 32 << 20
	// recordEvery is how often deliveries are made durable, and so bounds those that a crash repeats.
	recordEvery = 50 * time.Millisecond
)

// courier delivers an outbox's rows with a pool of workers. The outbox's mutex guards it.
type courier struct {
	*outbox
	client *client
	// users is guarded by the outbox's life.
	users   int
	started sync.Once
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	unsaved chan struct{}

	notify contract.Notify
	// from is where the next rows are read.
	from   uint64
	inHand map[uint64]bool
	bytes  int
	// ready has, oldest first, the rows that wait only for a worker.
	ready []row
	// behind has an entry for each key with a row that is ready or under way: its later rows.
	behind map[string][]row
	// retrying says that the faults marked for it are being retried.
	retrying bool
	told     int
	failure  error
}

func newCourier(o *outbox, client *client) *courier {
	c := &courier{outbox: o, client: client, unsaved: make(chan struct{}, 1), inHand: map[uint64]bool{}, behind: map[string][]row{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *courier) start() {
	c.started.Do(func() {
		for range c.client.concurrency {
			c.workers.Go(c.work)
		}
		c.workers.Go(c.keepRecord)
	})
}

func (c *courier) stop() {
	c.cancel()
	c.workers.Wait()
	c.client.http.CloseIdleConnections()
}

// fail ends the deliveries. The caller holds the mutex.
func (c *courier) fail(err error) {
	c.failure = cmp.Or(c.failure, err)
	c.cancel()
	c.log.Wake()
}

func (c *courier) keepRecord() {
	for {
		select {
		case <-c.unsaved:
		case <-c.ctx.Done():
			return
		}
		// A failure of the store comes up at its next use.
		if c.store.Sync() != nil || remote.Sleep(c.ctx, recordEvery) != nil {
			return
		}
	}
}

// await returns once a condition holds, which is tested under the mutex, or the deliveries have failed.
func (c *courier) await(ctx context.Context, condition func() bool) error {
	for {
		changed := c.log.Changed()
		c.mutex.Lock()
		met := c.failure == nil && condition()
		failure := c.failure
		c.mutex.Unlock()
		if met || failure != nil {
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// settle waits until each row before an end is delivered, a fault, or held behind one.
func (c *courier) settle(ctx context.Context, end uint64) error {
	return c.await(ctx, func() bool { return !c.retrying && !c.cursor.HasFree(store.Span{End: end}) })
}

func (c *courier) work() {
	for c.ctx.Err() == nil {
		var next row
		if c.await(c.ctx, func() (found bool) {
			if c.load(); len(c.ready) > 0 {
				next, c.ready[0], c.ready, found = c.ready[0], row{}, c.ready[1:], true
			}
			return found
		}) == nil {
			c.deliver(next)
		}
	}
}

// load reads rows until one is ready.
func (c *courier) load() {
	for len(c.ready) == 0 && len(c.inHand) < mostInHand && c.bytes < mostBytesInHand {
		blocks, err := c.cursor.Free(store.From(c.from))
		if err != nil {
			c.fail(err)
		}
		if blocks == nil {
			return
		}
		c.from = blocks[len(blocks)-1].End
		for _, r := range rowsOf(blocks) {
			if f := c.holds[r.key]; f != nil && f.Row < r.number {
				c.hold(f, r.number)
			} else if !c.inHand[r.number] {
				c.admit(r)
			}
		}
		c.log.Wake()
	}
}

func (c *courier) admit(r row) {
	c.inHand[r.number], c.bytes = true, c.bytes+len(r.body)
	if later, busy := c.behind[r.key]; busy {
		c.behind[r.key] = append(later, r)
		return
	}
	if c.ready = append(c.ready, r); r.key != "" {
		c.behind[r.key] = nil
	}
}

func (c *courier) letGo(r row) {
	delete(c.inHand, r.number)
	c.bytes -= len(r.body)
}

func (c *courier) hold(f *fault, number uint64) {
	c.cursor.Take(only(number))
	f.held = f.held.With(number, number+1)
}

// deliver tries a row until it arrives or its retries run out. A stop leaves it in the outbox.
func (c *courier) deliver(r row) {
	record := faultRecord{Outbox: c.name, Row: r.number, Key: r.key, First: time.Now().UnixNano()}
	for {
		err := c.client.post(c.ctx, c.idempotencyKey(r.number), r.body)
		if err == nil {
			c.delivered(r)
			return
		} else if c.ctx.Err() != nil {
			return
		}
		if record.failed(err); record.Attempts > c.client.retries {
			c.giveUp(r, record)
			return
		} else if remote.Sleep(c.ctx, c.client.retryWait) != nil {
			return
		}
	}
}

func (c *courier) delivered(r row) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.cursor.Done(only(r.number))
	c.letGo(r)
	if later := c.behind[r.key]; len(later) == 0 {
		delete(c.behind, r.key)
	} else {
		at, _ := slices.BinarySearchFunc(c.ready, later[0], func(a, b row) int { return cmp.Compare(a.number, b.number) })
		c.ready, c.behind[r.key] = slices.Insert(c.ready, at, later[0]), later[1:]
	}
	c.log.Wake()
	select {
	case c.unsaved <- struct{}{}:
	default:
	}
}

// mostTold is how many faults a run announces one by one.
const mostTold = 5

func (c *courier) giveUp(r row, record faultRecord) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	attempts := fmt.Sprintf("%d attempts", record.Attempts)
	if record.Attempts == 1 {
		attempts = "1 attempt"
	}
	if c.owner == nil {
		c.fail(fmt.Errorf("a row was not delivered in %s: %s; with --state it would be kept as a fault, and the run would go on", attempts, record.Error))
		return
	}
	f := &fault{number: c.owner.newNumber(), faultRecord: record}
	c.add(f)
	c.save(f)
	c.letGo(r)
	for _, later := range c.behind[r.key] {
		c.letGo(later)
		c.hold(f, later.number)
	}
	delete(c.behind, r.key)
	if err := c.store.Sync(); err != nil {
		c.fail(err)
	} else if c.told++; c.notify != nil && c.told <= mostTold {
		message := fmt.Sprintf("%s: recovery required: fault %d after %s: %s", c.client.shown, f.number, attempts, f.Error)
		if c.told == mostTold {
			message += "; SHOW FAULTS lists any more"
		}
		c.notify(message)
	}
	c.log.Wake()
}

// retryMarked starts on the faults that waited for their query's secrets.
func (c *courier) retryMarked() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	marked := slices.DeleteFunc(c.sortedFaults(), func(f *fault) bool { return !f.Marked })
	if c.retrying || len(marked) == 0 {
		return
	}
	c.retrying = true
	c.workers.Go(func() {
		var err error
		if release, stopped := c.takeTurn(c.ctx); stopped == nil {
			for i := 0; i < len(marked) && err == nil; i++ {
				_, err = c.retry(c.ctx, marked[i])
			}
			release()
		}
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.retrying = false; err != nil && c.ctx.Err() == nil {
			c.fail(err)
		}
		c.log.Wake()
	})
}
