package amqp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// mostInFlight is well under the number of ids by which Artemis and weir recognise a resend.
	mostInFlight = 4096
	// transferOverhead is more than a transfer frame's size without its payload.
	transferOverhead = 64
	// resendAfter lets the broker finish with a broken connection's messages, which the resent ones would otherwise overtake.
	resendAfter = time.Second
)

// producer sends messages in order on a goroutine of its own, and keeps each until the broker has it.
type producer struct {
	place  *place
	outage *remote.Outage
	cancel context.CancelFunc
	done   chan struct{}

	mutex sync.Mutex
	// queue has the messages after the first confirmed ones.
	queue     [][]byte
	confirmed int64
	// progress is closed and replaced when messages are confirmed.
	progress chan struct{}
	sender   *sender
	// err is set before done is closed.
	err error
}

func startProducer(ctx context.Context, d *destination, notify contract.Notify) (*producer, error) {
	p := &producer{place: d.place, done: make(chan struct{}), progress: make(chan struct{}),
		outage: &remote.Outage{Address: d.place.String(), Server: "broker", Notify: notify, GiveUpAfter: d.giveUpAfter, Passing: jms.Passing}}
	if err := p.connect(ctx); err != nil {
		return nil, jms.Named(p.outage.Address, err)
	}
	ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(p.done)
		p.err = jms.Named(p.outage.Address, p.run(ctx))
	}()
	return p, nil
}

func (p *producer) connect(ctx context.Context) error {
	c, err := p.place.connect(ctx, anyone())
	if err != nil {
		return err
	}
	s := &sender{}
	s.disposed = s.dispose
	err = c.attach(ctx, &s.link, terms{name: c.identity.container, source: described(sourceTerminus), capabilities: null,
		target: described(targetTerminus, text(p.place.node(c.brand)), null, null, null, null, null, symbols(p.place.kind()))})
	if err != nil {
		c.end()
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.sender = s
	return nil
}

func (p *producer) run(ctx context.Context) error {
	for {
		// A write to a broker that reads nothing must not outlast the producer.
		s := p.sender
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(closeTimeout, func() { _ = s.Close() }) })
		err := p.pump(ctx, s)
		s.end()
		if stop(); len(s.flying) > 0 && jms.Passing(err) {
			if err := remote.Sleep(ctx, resendAfter); err != nil {
				return err
			}
		}
		for ; err != nil; err = p.connect(ctx) {
			wait, fatal := p.outage.Failed(0, err)
			if fatal != nil {
				return fatal
			} else if err := remote.Sleep(ctx, wait); err != nil {
				return err
			}
		}
	}
}

// pump sends on one connection until it fails.
func (p *producer) pump(ctx context.Context, s *sender) error {
	var frames []byte
	for stalled := false; ; {
		var queue [][]byte
		accepted := 0
		frames = frames[:0]
		moved, err := s.await(ctx, time.After(callTimeout), func() bool {
			accepted = s.takeAccepted()
			queue = p.confirm(accepted)
			if s.fault == nil {
				frames = s.appendTransfers(frames, queue)
			}
			return accepted > 0 || len(frames) > 0
		})
		switch {
		case err != nil:
			return err
		case accepted > 0 || len(queue) == 0:
			stalled = false
			p.outage.Passed(0)
		case !moved && !stalled:
			stalled = true
			p.outage.Tell("the broker has taken no message for %s, as when it is full; weir is still waiting", callTimeout)
		}
		if len(frames) > 0 {
			if err := s.send(frames); err != nil {
				return err
			}
		}
	}
}

// confirm drops messages that the broker has, and returns the rest.
func (p *producer) confirm(count int) [][]byte {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if count > 0 {
		clear(p.queue[:count])
		p.queue, p.confirmed = p.queue[count:], p.confirmed+int64(count)
		close(p.progress)
		p.progress = make(chan struct{})
	}
	return p.queue
}

// enqueue returns when few messages wait.
func (p *producer) enqueue(ctx context.Context, payloads [][]byte) error {
	p.mutex.Lock()
	p.queue = append(p.queue, payloads...)
	total := p.confirmed + int64(len(p.queue))
	p.sender.wake()
	p.mutex.Unlock()
	select {
	case <-p.done:
		return p.err
	default:
		return p.awaitConfirmed(ctx, total-mostInFlight)
	}
}

func (p *producer) awaitConfirmed(ctx context.Context, count int64) error {
	for ended := false; ; {
		p.mutex.Lock()
		confirmed, progress := p.confirmed, p.progress
		p.mutex.Unlock()
		if confirmed >= count {
			return nil
		} else if ended {
			return p.err
		}
		select {
		case <-progress:
		case <-p.done:
			ended = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Flush implements contract.Flusher.
func (p *producer) Flush() func(context.Context) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	total := p.confirmed + int64(len(p.queue))
	return func(ctx context.Context) error { return p.awaitConfirmed(ctx, total) }
}

func (p *producer) Close(ctx context.Context) error {
	err := p.Flush()(ctx)
	p.cancel()
	<-p.done
	return err
}

// sender is a link that gives messages.
type sender struct {
	link
	// flying says of each message from the delivery id first on whether it is accepted.
	flying []bool
	first  uint32
	// part is how much of the next message has been sent.
	part int
}

func (s *sender) dispose(f *fields) {
	from, to := uint32(f[1].uint()), uint32(f[1].uint())
	if !f[2].isNull() {
		to = uint32(f[2].uint())
	}
	switch outcome := f[4]; {
	case outcome.descriptor == acceptedOutcome:
		for i := max(int(int32(from-s.first)), 0); i <= int(int32(to-s.first)) && i < len(s.flying); i++ {
			s.flying[i] = true
		}
	case outcome.descriptor == rejectedOutcome:
		var reason fields
		_ = outcome.fields(&reason)
		r := refusalOf(reason[0])
		// Sending it again would help only if the broker is full or stopping.
		if s.fault = errors.New("a message was refused: " + r.Error()); r.isTemporary() {
			s.fault = fmt.Errorf("a message was refused: %w", unreachable(r.Error()))
		}
	case f[3].bool():
		s.fault = unreachable("the broker gave a message back")
	}
}

func (s *sender) takeAccepted() (count int) {
	for count < len(s.flying) && s.flying[count] {
		count++
	}
	s.flying, s.first = s.flying[count:], s.first+uint32(count)
	return count
}

// appendTransfers adds the frames of as much of the queue as the broker has room for.
func (s *sender) appendTransfers(frames []byte, queue [][]byte) []byte {
	var body []byte
	for len(s.flying) < min(len(queue), mostInFlight) && len(frames) < blockSize && before(s.nextOut, s.outLimit) &&
		(s.part > 0 || before(s.count, s.limit)) {
		rest := queue[len(s.flying)][s.part:]
		size := min(len(rest), s.frameLimit-transferOverhead)
		var tag [4]byte
		binary.BigEndian.PutUint32(tag[:], s.count)
		var at int
		body, at = openCompound(appendDescriptor(body[:0], transferFrame), listCode)
		body = appendSized(appendUint(append(body, uint0Code), s.count), binaryCode, column.Borrow(tag[:]))
		body = appendBool(append(body, uint0Code, falseCode), size < len(rest))
		closeCompound(body, at, 6)
		frames = appendFrame(frames, s.channel, body, rest[:size])
		if s.nextOut, s.part = s.nextOut+1, s.part+size; size == len(rest) {
			s.flying, s.count, s.part = append(s.flying, false), s.count+1, 0
		}
	}
	return frames
}
