package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// refreshEvery is how often a consumer looks for new partitions and leaders.
	refreshEvery = time.Second
	// A fetch that finds nothing lasts from shortWait to longWait. That is the pace of CaughtUp, and so of time on an idle topic.
	shortWait, longWait = 100 * time.Millisecond, 500 * time.Millisecond
	// confirmEvery is the least time between two reports that a quiet partition is caught up.
	confirmEvery = 50 * time.Millisecond
	// queueLength is enough events to keep every core busy during the next fetch.
	queueLength = 16
)

// event is a chunk, or news about a partition.
type event struct {
	partition, partitions int
	chunk                 *chunk
	caughtUp              bool
	// next, unless it is 0, is the offset that the partition has reached.
	next int64
	// lost has offsets that were deleted before they could be read.
	lost span
}

// partition is a consumer's place in one partition.
type partition struct {
	index int

	// The consumer's mutex guards these.
	leader string
	// busy gives the partition to one fetcher, and with it the fields below.
	busy bool
	// backlog runs from the first offset fetched to the end, and reached is the next one to fetch.
	backlog span
	reached int64

	// left is what remains to be read. It starts at earliest in a partition that has just been found.
	left      span
	atEnd     bool
	confirmed time.Time
}

func (p *partition) done() bool { return p.left.from >= p.left.to }

// manner is how a consumer reads.
type manner struct {
	// finite consumers end. They and fixed ones leave new partitions alone.
	finite, fixed bool
	// strict makes it an error that offsets were deleted before they could be read.
	strict bool
}

// consumer fetches a topic's committed records, with a goroutine for each leader.
type consumer struct {
	client *client
	outage *remote.Outage
	manner
	events chan event
	// stale asks for the leaders to be looked up soon.
	stale chan struct{}

	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	mutex sync.Mutex
	// changed wakes the fetchers that have nothing to ask for.
	changed    *sync.Cond
	partitions []*partition
	paused     map[int]bool
	fetchers   map[string]bool
	// quietSince is when a partition was last seen to have records to read.
	quietSince time.Time
}

// onlyOne leaves all spans but one empty.
func onlyOne(spans []span, partition int) []span {
	narrowed := make([]span, len(spans))
	narrowed[partition] = spans[partition]
	return narrowed
}

// newConsumer starts to read a span of each partition.
func newConsumer(client *client, leaders []string, spans []span, how manner, notify contract.Notify) *consumer {
	c := &consumer{client: client, outage: newOutage(client.cluster, "broker", notify), manner: how,
		events: make(chan event, queueLength), stale: make(chan struct{}, 1), paused: map[int]bool{}, fetchers: map[string]bool{},
		quietSince: time.Now()}
	c.changed = sync.NewCond(&c.mutex)
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	context.AfterFunc(c.ctx, func() { c.update(func() {}) })
	for i, s := range spans {
		c.partitions = append(c.partitions, &partition{index: i, left: s})
	}
	c.assign(leaders)
	c.running.Go(c.watchLeaders)
	if c.finite {
		c.running.Go(c.watchEnds)
	}
	return c
}

// next returns io.EOF after the last event of a finite consumer.
func (c *consumer) next(ctx context.Context) (event, error) {
	select {
	case e := <-c.events:
		return e, nil
	case <-ctx.Done():
		return event{}, ctx.Err()
	case <-c.ctx.Done():
	}
	select {
	case e := <-c.events:
		return e, nil
	default:
		return event{}, context.Cause(c.ctx)
	}
}

func (c *consumer) close() {
	c.cancel(nil)
	c.running.Wait()
}

func (c *consumer) fail(err error) { c.cancel(c.client.named(err)) }

// update changes what the mutex guards, and has the fetchers look again.
func (c *consumer) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
	c.changed.Broadcast()
}

func (c *consumer) pause(partition int, paused bool) {
	c.update(func() { c.paused[partition] = paused })
}

func (c *consumer) send(e event) {
	c.mutex.Lock()
	e.partitions = len(c.partitions)
	c.mutex.Unlock()
	// After one event has been dropped, no later one may get through.
	if c.ctx.Err() == nil {
		select {
		case c.events <- e:
		case <-c.ctx.Done():
		}
	}
}

// assign gives each partition to its leader's fetcher. One without a leader stays where it is, and
// one that never had any goes to the fetcher for "": either way its fetches fail, and that is reported.
func (c *consumer) assign(leaders []string) {
	c.update(func() {
		for !c.finite && !c.fixed && len(c.partitions) < len(leaders) {
			p := &partition{index: len(c.partitions), left: span{earliest, endless}}
			if c.partitions = append(c.partitions, p); c.strict {
				p.left.from = 0
			}
		}
		for i, p := range c.partitions {
			if i < len(leaders) && leaders[i] != "" {
				p.leader = leaders[i]
			}
			if leader := p.leader; !c.fetchers[leader] {
				c.fetchers[leader] = true
				c.running.Go(func() { c.fetchFrom(leader) })
			}
		}
	})
}

func (c *consumer) watchLeaders() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.stale:
			// The fetchers ask after every failure.
			_ = remote.Sleep(c.ctx, shortWait)
		case <-time.After(refreshEvery):
		}
		// The fetchers meet the same faults, and judge them.
		if leaders, err := c.client.leaders(c.ctx, false); err == nil {
			c.assign(leaders)
		}
	}
}

// watchEnds confirms the partitions that have reached their stop, until all have.
func (c *consumer) watchEnds() {
	for {
		var done []int
		c.update(func() {
			for _, p := range c.partitions {
				if !p.busy && p.done() {
					done = append(done, p.index)
				}
			}
			c.endIfDone()
		})
		for _, index := range done {
			c.send(event{partition: index, caughtUp: true})
		}
		if remote.Sleep(c.ctx, shortWait) != nil {
			return
		}
	}
}

// endIfDone needs the mutex.
func (c *consumer) endIfDone() {
	if !slices.ContainsFunc(c.partitions, func(p *partition) bool { return p.busy || !p.done() }) {
		c.cancel(io.EOF)
	}
}

// claim waits until a leader has partitions to fetch, and returns none when the consumer ends.
// A paused partition is asked only to confirm that it still has nothing new.
func (c *consumer) claim(leader string) (claimed []*partition) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.ctx.Err() == nil {
		for _, p := range c.partitions {
			if p.leader == leader && !p.busy && !p.done() && (p.atEnd || !c.paused[p.index]) {
				p.busy, claimed = true, append(claimed, p)
			}
		}
		if claimed != nil {
			return claimed
		}
		c.changed.Wait()
	}
	return nil
}

func (c *consumer) fetchFrom(leader string) {
	for round := 0; ; round++ {
		claimed := c.claim(leader)
		if claimed == nil {
			return
		}
		first := round % len(claimed)
		wait := c.fetch(leader, slices.Concat(claimed[first:], claimed[:first]))
		c.update(func() {
			for _, p := range claimed {
				p.busy = false
			}
			c.endIfDone()
		})
		if wait > 0 {
			select {
			case c.stale <- struct{}{}:
			default:
			}
			// While some partitions fail, the others still have to be confirmed in time.
			_ = remote.Sleep(c.ctx, min(wait, shortWait))
		}
	}
}

// fetchWait grows to a tenth of the topic's silence, so that an idle reader asks seldom, and the windows
// that close soon after its last row are not put off. A partition with a backlog must not wait to be resumed.
func (c *consumer) fetchWait() time.Duration {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if slices.ContainsFunc(c.partitions, func(p *partition) bool { return c.paused[p.index] }) {
		return shortWait
	}
	return min(max(time.Since(c.quietSince)/10, shortWait), longWait)
}

// fetch makes one request and hands on its chunks. It returns how long to wait, if anything failed.
func (c *consumer) fetch(leader string, partitions []*partition) (wait time.Duration) {
	settle := func(p *partition, err error) {
		if err == nil {
			c.outage.Passed(p.index)
			return
		}
		var fatal error
		if wait, fatal = c.outage.Failed(p.index, err); fatal != nil {
			c.fail(fmt.Errorf("partition %d: %w", p.index, fatal))
		}
	}
	request := &fetchRequest{topic: c.client.topic, wanted: map[int]span{}, wait: c.fetchWait()}
	var asked []*partition
	for _, p := range partitions {
		if p.left.from == earliest || leader == "" {
			settle(p, c.findStart(leader, p))
			continue
		}
		asked, request.order, request.wanted[p.index] = append(asked, p), append(request.order, p.index), p.left
	}
	if asked == nil {
		return wait
	}
	request.answered = c.outage.Watch(leader, asked[0].index, callTimeout)
	reply, err := call[*fetched](c.ctx, c.client, leader, dataTimeout, request)
	request.answered()
	var ready []*partition
	for _, p := range asked {
		switch {
		case err != nil:
			settle(p, err)
		case reply.partitions[p.index] == nil:
			settle(p, errNoLeader)
		case errors.Is(reply.partitions[p.index].err, kafkago.OffsetOutOfRange):
			settle(p, c.findStart(leader, p))
		case reply.partitions[p.index].err != nil:
			settle(p, reply.partitions[p.index].err)
		default:
			settle(p, nil)
			ready = append(ready, p)
		}
	}
	c.handOn(ready, reply)
	return wait
}

// handOn takes a chunk from each partition in turn, so that their times stay close.
func (c *consumer) handOn(partitions []*partition, reply *fetched) {
	c.mutex.Lock()
	partitions = slices.DeleteFunc(partitions, func(p *partition) bool {
		end := reply.partitions[p.index].end
		if p.measure(end); end > p.left.from {
			c.quietSince = time.Now()
		}
		held := c.paused[p.index] && p.atEnd && end > p.left.from
		p.atEnd = p.atEnd && !held
		return held
	})
	c.mutex.Unlock()

	for turn := 0; len(partitions) > 0; turn++ {
		partitions = slices.DeleteFunc(partitions, func(p *partition) bool {
			got := reply.partitions[p.index]
			if turn < len(got.chunks) {
				c.send(event{partition: p.index, chunk: got.chunks[turn], next: got.chunks[turn].next})
				return false
			}
			p.left.from, p.atEnd = got.next, got.next >= got.end
			if p.done() || p.atEnd && (turn > 0 || time.Since(p.confirmed) >= confirmEvery) {
				p.confirmed = time.Now()
				c.send(event{partition: p.index, caughtUp: true, next: min(got.next, p.left.to)})
			}
			return true
		})
	}
}

// findStart moves a partition that is new, or whose next offset the broker does not have, to the
// first offset that is there.
func (c *consumer) findStart(leader string, p *partition) error {
	starts, err := c.client.offsetsOn(c.ctx, leader, earliest, p.index)
	if err != nil {
		return err
	}
	if start := starts[p.index]; start > p.left.from {
		if c.strict {
			return fmt.Errorf("offsets %d to %d were deleted before they could be read, so the results would lack their rows; "+
				"the topic's retention may be too short; to go on without them, %s", p.left.from, min(start, p.left.to)-1, startOver)
		}
		if p.left.from != earliest {
			c.send(event{partition: p.index, lost: span{p.left.from, min(start, p.left.to)}})
		}
		p.left.from = start
		return nil
	}
	ends, err := c.client.offsetsOn(c.ctx, leader, latest, p.index)
	if err == nil && ends[p.index] < p.left.from {
		return fmt.Errorf("it was read up to offset %d, but now ends at %d: the topic was truncated, or deleted and created again",
			p.left.from, ends[p.index])
	}
	return err
}
