package amqp

import (
	"context"
	"math"
	"strings"
	"time"
)

// The descriptors of what frames hold.
const (
	acceptedOutcome = 0x24
	rejectedOutcome = 0x25
	releasedOutcome = 0x26
	sourceTerminus  = 0x28
	targetTerminus  = 0x29

	selectorFilter = 0x0000468c_00000004
	sessionWindow  = math.MaxInt32
)

// link is a session with one link. The connection's mutex guards it, and one goroutine at a time waits on it.
type link struct {
	*connection
	channel uint16
	// theirChannel is -1 until the session has begun.
	theirChannel int
	changed      chan struct{}

	attached, detached bool
	fault              error
	// node and selector are those that the broker has for a receiver.
	node, selector string
	// nextIn and nextOut number transfer frames, and the broker takes them up to outLimit.
	nextIn, nextOut, outLimit uint32
	// count is the link's delivery count, which may grow up to limit.
	count, limit uint32

	// transferred and disposed take the frames that are for a receiver and for a sender.
	transferred func(f *fields, payload []byte)
	disposed    func(f *fields)
}

// terms is what a link asks for.
type terms struct {
	name           string
	source, target encoded
	capabilities   encoded
}

// attach starts a session and its link. Frames of the connection's earlier links are then ignored.
func (c *connection) attach(ctx context.Context, l *link, t terms) error {
	l.connection, l.theirChannel, l.changed = c, -1, make(chan struct{}, 1)
	c.mutex.Lock()
	if c.link != nil {
		l.channel = c.link.channel + 1
	}
	c.link = l
	c.mutex.Unlock()
	receives, firstCount := l.transferred != nil, number(0)
	if receives {
		firstCount = null
	}
	unsettled, settleFirst := encoded{ubyteCode, 0}, encoded{ubyteCode, 0}
	// A failure to write shows as the end of the connection, with the broker's reason if it gave one.
	_ = l.tell(described(beginFrame, null, number(0), number(sessionWindow), number(sessionWindow)),
		described(attachFrame, text(t.name), number(0), boolean(receives), unsettled, settleFirst, t.source, t.target,
			null, null, firstCount, null, null, t.capabilities))
	return l.call(ctx, func() bool { return l.attached })
}

func (l *link) tell(bodies ...encoded) error {
	var frames []byte
	for _, body := range bodies {
		frames = appendFrame(frames, l.channel, body)
	}
	return l.send(frames)
}

// handle takes a frame, under the mutex.
func (l *link) handle(channel uint16, kind uint64, f *fields, payload []byte) {
	if kind == beginFrame && uint16(f[0].uint()) == l.channel {
		l.theirChannel, l.nextIn, l.outLimit = int(channel), uint32(f[1].uint()), uint32(f[2].uint())
	} else if int(channel) != l.theirChannel {
		return
	}
	switch receives := l.transferred != nil; {
	case kind == attachFrame && receives:
		// A refusal comes as an attach without the terminus, and then a detach.
		l.attached = !f[5].isNull()
		l.node, l.selector = readSource(f[5])
		l.count, l.limit = uint32(f[9].uint()), uint32(f[9].uint())
	case kind == attachFrame:
		l.attached = !f[6].isNull()
	case kind == flowFrame:
		l.outLimit = uint32(f[0].uint() + f[1].uint())
		if count := uint32(f[5].uint()); !f[4].isNull() && !receives {
			l.limit = count + uint32(f[6].uint())
		} else if !f[4].isNull() && before(l.count, count) {
			l.count = count
		}
	case kind == transferFrame && receives:
		l.nextIn++
		l.transferred(f, payload)
	case kind == dispositionFrame && !receives:
		l.disposed(f)
	case kind == detachFrame:
		l.detached, l.fault = true, refusalOf(f[2])
	case kind == endFrame && l.fault == nil:
		l.detached, l.fault = true, refusalOf(f[0])
	}
	l.wake()
}

func (l *link) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// before compares numbers that wrap around.
func before(a, b uint32) bool { return int32(a-b) < 0 }

func readSource(source value) (node, selector string) {
	var f fields
	_ = source.fields(&f)
	for filter, err := range f[7].items() {
		if err == nil && (filter.descriptor == selectorFilter || string(filter.name) == "apache.org:selector-filter:string") {
			selector = strings.Clone(filter.text())
		}
	}
	return strings.Clone(f[0].text()), selector
}

// await waits until a condition holds, which it tests under the mutex. It reports false if the timer fires first.
func (l *link) await(ctx context.Context, timer <-chan time.Time, holds func() bool) (bool, error) {
	for ended := false; ; {
		l.mutex.Lock()
		done, fault := holds(), l.fault
		l.mutex.Unlock()
		switch {
		case done:
			return true, nil
		case fault != nil:
			return false, fault
		case ended:
			return false, l.failure()
		}
		select {
		case <-l.changed:
		case <-l.library.Done():
			ended = true
		case <-timer:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// call awaits the answer to a request.
func (l *link) call(ctx context.Context, answered func() bool) error {
	done, err := l.await(ctx, time.After(callTimeout), answered)
	if !done && err == nil {
		return l.place.explain(context.DeadlineExceeded)
	}
	return err
}

// detach leaves the link. Closing it deletes its durable subscription.
func (l *link) detach(ctx context.Context, closing bool) error {
	if err := l.tell(described(detachFrame, number(0), boolean(closing))); err != nil {
		return err
	}
	if err := l.call(ctx, func() bool { return l.detached }); err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.fault != (refusal{}) {
		return l.fault
	}
	return nil
}
