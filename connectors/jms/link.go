package jms

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

// unread is the position of a member that has given nothing.
const unread = -1

// link is a member with the feed that is open on it, if any. One goroutine at a time opens, reads and drops it.
type link struct {
	member  Member
	reading Reading
	stop    int64
	outage  *remote.Outage
	// next is that of the last batch, and ended says that a finite read is over.
	next  int64
	ended bool

	mutex sync.Mutex
	feed  Feed
	// settled is the position up to which the feed has nothing to acknowledge.
	settled int64
	told    bool
}

func (l *link) held() Feed {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.feed
}

func (l *link) open(ctx context.Context) error {
	reading := l.reading
	reading.From, reading.Resumed = max(l.next, 0), l.next != unread
	feed, err := l.member.Open(ctx, reading)
	if err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.feed, l.settled = feed, reading.From; l.member.Traits().Positioned {
		l.settled = 0
	}
	return nil
}

func (l *link) drop() error {
	l.mutex.Lock()
	feed := l.feed
	l.feed = nil
	l.mutex.Unlock()
	if feed == nil {
		return nil
	}
	return feed.Close()
}

// read returns the feed's next batch. A time to stop at cuts it short, and what follows stays with the broker.
func (l *link) read(ctx context.Context) (Batch, error) {
	if l.ended {
		return Batch{}, io.EOF
	}
	b, err := l.held().Next(ctx)
	if err != nil {
		l.ended = err == io.EOF
		return Batch{}, err
	}
	if l.stop < latest {
		b.unpack()
		if i := slices.IndexFunc(b.Messages, func(m codec.Message) bool { return m.Time >= l.stop }); i >= 0 {
			b.Messages, b.Next, l.ended = b.Messages[:i], b.Messages[i].Offset, true
		}
	}
	l.next = b.Next
	l.outage.Passed(0)
	return b, nil
}

// acknowledge reports false if the broker may not have heard. It then delivers the messages again.
func (l *link) acknowledge(ctx context.Context, next int64) bool {
	l.mutex.Lock()
	feed, settled := l.feed, l.settled
	l.mutex.Unlock()
	if feed == nil || next <= settled || l.reading.Sharing == contract.Browse && l.member.Traits().Queue {
		return true
	}
	err := feed.Acknowledge(ctx, next)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case feed != l.feed:
	case err == nil:
		l.settled, l.told = next, false
	case !Passing(err) && ctx.Err() == nil && !l.told:
		l.told = true
		l.outage.Tell("cannot acknowledge messages, so they will be delivered again: %v", err)
	}
	return err == nil
}
