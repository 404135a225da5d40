package weir

import (
	"context"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// A follower is behind once mostQueued rows wait for it. It is cut off if it stays so for mostBehind, or at many times that many.
	mostQueued = 1 << 16
	mostBehind = 2 * time.Second
	// KeptRows is the most recent rows that a new follower can ask for.
	KeptRows = 1000
	// toldBadRows is how many of a query's bad rows a follower is told of.
	toldBadRows = 10
)

// hub hands one query's rows to its followers, and keeps what a new one starts with.
type hub struct {
	info QueryInfo
	// stores says that a relation outlasts the process, and repeatable that the query gives the same rows in the same order after a failure.
	stores, repeatable bool
	// waits says that a bare query's follower would rather hold up the senders than be cut off.
	waits   atomic.Bool
	badRows atomic.Int64

	mutex     sync.Mutex
	followers []*Follower
	relation  *Relation
	// shared says that the relation is made of the shares of an application's tasks.
	shared bool
	// recent has the last chunks, with recentRows rows.
	recent     []*Chunk
	recentRows int
	// given counts the rows so far, and safe those that a checkpoint covers. The relation's changes in between are in unsafe.
	given, safe int64
	unsafe      []*Chunk
	// over is closed when the query is, and err is then why.
	over chan struct{}
	err  error
}

func newHub(info QueryInfo) *hub {
	h := &hub{info: info, over: make(chan struct{})}
	if info.Shape.Changes && !info.Bare && info.Destination == "" {
		h.relation = NewRelation(info)
	}
	return h
}

func (h *hub) chunk(rows *column.Batch) *Chunk { return &Chunk{Rows: rows, Shape: &h.info.Shape} }

// attach starts a follower with the relation's rows, or with the recent ones that it asks for.
func (h *hub) attach(f *Follower, recent int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.relation != nil {
		first := h.chunk(h.relation.First(math.MaxInt))
		first.Snapshot = true
		f.push(first)
	} else if recent = min(recent, KeptRows, h.recentRows); recent > 0 && !h.info.Shape.Changes {
		rows := column.NewBatch(h.recent[0].Rows.Types())
		for _, c := range h.recent {
			rows.AppendRange(c.Rows, 0, c.Rows.Len())
		}
		f.push(h.chunk(new(column.Batch).View(rows, rows.Len()-recent, rows.Len())))
	}
	// What it starts with does not count against it.
	if f.allowance = f.queued; isClosed(h.over) {
		f.end(h.err)
	} else {
		h.followers = append(h.followers, f)
	}
}

func (h *hub) count() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return len(h.followers)
}

// deliver passes rows on, after waiting for the followers that ask for that. A job that is stopping waits for none.
func (h *hub) deliver(c *Chunk, stopping <-chan struct{}, mayRewind bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for !isClosed(stopping) {
		at := slices.IndexFunc(h.followers, func(f *Follower) bool { return f.blocks && f.queued > mostQueued })
		if at < 0 {
			break
		}
		room := h.followers[at].room
		h.mutex.Unlock()
		select {
		case <-room:
		case <-stopping:
		}
		h.mutex.Lock()
	}
	if h.given += int64(c.Rows.Len()); h.relation != nil && mayRewind {
		h.unsafe = append(h.unsafe, c)
	}
	h.broadcast(c)
}

func (h *hub) broadcast(c *Chunk) {
	if c.at = time.Now(); h.relation != nil {
		h.relation.Apply(c.Rows)
	} else if !h.info.Bare {
		h.remember(c)
	}
	h.followers = slices.DeleteFunc(h.followers, func(f *Follower) bool {
		behind := f.queued - f.allowance
		if cut := !f.blocks && behind > mostQueued && (behind > 32*mostQueued || c.at.Sub(f.waitingSince()) > mostBehind); cut {
			f.queue, f.queued = nil, 0
			f.end(ErrCutOff)
			return true
		}
		f.push(c)
		return false
	})
}

func (h *hub) remember(c *Chunk) {
	if size := c.Rows.Len(); size > 2*KeptRows {
		c = h.chunk(new(column.Batch).View(c.Rows, size-KeptRows, size).Clone())
	}
	for h.recent, h.recentRows = append(h.recent, c), h.recentRows+c.Rows.Len(); h.recentRows-h.recent[0].Rows.Len() >= KeptRows; {
		h.recentRows -= h.recent[0].Rows.Len()
		h.recent[0], h.recent = nil, h.recent[1:]
	}
}

func (h *hub) badRow(bad BadRow) {
	h.badRows.Add(1)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, f := range h.followers {
		if f.told++; f.told <= toldBadRows {
			c := h.chunk(column.NewBatch(typesOf(h.info.Shape.Columns)))
			c.BadRow, c.at = &bad, time.Now()
			f.push(c)
		}
	}
}

// end tells the followers, once they have read all, that the query is over.
func (h *hub) end(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if isClosed(h.over) {
		return
	}
	close(h.over)
	for _, f := range h.followers {
		f.end(err)
	}
	h.err, h.followers = err, nil
}

// reopen is for a failed query that is resumed.
func (h *hub) reopen() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if isClosed(h.over) {
		h.over, h.err = make(chan struct{}), nil
	}
}

func (h *hub) wait(ctx context.Context) error {
	h.mutex.Lock()
	over := h.over
	h.mutex.Unlock()
	select {
	case <-over:
		h.mutex.Lock()
		defer h.mutex.Unlock()
		return h.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// load takes up the relation that a checkpoint has.
func (h *hub) load(saved []byte) error {
	if len(saved) == 0 {
		return nil
	}
	var rows column.Batch
	_, err := new(column.Coder).Decode(saved, &rows)
	if err == nil {
		h.relation.Apply(&rows)
	}
	return err
}

// rewind goes back to the last checkpoint after a failure. A relation's changes since are undone;
// of a stream it returns how many rows the followers already have.
func (h *hub) rewind() (repeats int64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.relation == nil && h.repeatable {
		return h.given - h.safe
	}
	for _, c := range slices.Backward(h.unsafe) {
		undone := column.NewBatch(c.Rows.Types())
		picks := make([]int32, c.Rows.Len())
		for i := range picks {
			picks[i] = int32(len(picks) - 1 - i)
		}
		undone.Gather(c.Rows, picks)
		undone.Signs = make([]int8, len(picks))
		for i, row := range picks {
			undone.Signs[i] = -c.Rows.Sign(int(row))
		}
		h.broadcast(h.chunk(undone))
	}
	h.given, h.unsafe = h.safe, nil
	return 0
}

// hubSink is a hub as one run's destination. Its rows are passed on at once, and a checkpoint has its relation.
type hubSink struct {
	hub *hub
	run *run
	// repeats counts the rows to pass over, and state is the relation as of so many rows.
	repeats, stateAt int64
	state            []byte
	resumed          bool
}

func (s *hubSink) Open(context.Context, []contract.Shape, contract.Notify) (contract.Sink, error) {
	return s, nil
}

func (s *hubSink) Resume(_ context.Context, _ []contract.Shape, _ contract.Notify, _ string, recovery contract.Recovery) (contract.Committer, error) {
	s.repeats, s.resumed = s.hub.rewind(), true
	s.state, s.stateAt = recovery.Saved, s.hub.safe
	return s, nil
}

func (s *hubSink) Encode(parts []contract.Part) contract.Delivery {
	rows := joined(parts)
	return func(context.Context) error {
		if passed := min(s.repeats, int64(rows.Len())); passed > 0 {
			s.repeats, rows = s.repeats-passed, new(column.Batch).View(rows, int(passed), rows.Len())
		}
		if rows.Len() > 0 {
			s.hub.deliver(s.hub.chunk(rows), s.run.ctx.Done(), s.resumed)
		}
		return nil
	}
}

func (s *hubSink) Prepare(context.Context) (contract.Pending, error) {
	h := s.hub
	h.mutex.Lock()
	defer h.mutex.Unlock()
	given, chunks := h.given-s.repeats, len(h.unsafe)
	if h.relation != nil && h.stores && given != s.stateAt {
		s.state, s.stateAt = new(column.Coder).Append(nil, h.relation.First(math.MaxInt)), given
	}
	return contract.Pending{State: s.state, Commit: func(context.Context) error {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.safe, h.unsafe = given, slices.Delete(h.unsafe, 0, chunks)
		return nil
	}}, nil
}

func (s *hubSink) Close(context.Context) error { return nil }

func (f *Follower) push(c *Chunk) {
	f.queue, f.queued = append(f.queue, c), f.queued+c.Rows.Len()
	signal(f.news)
}

func (f *Follower) waitingSince() time.Time {
	for _, c := range f.queue {
		if !c.at.IsZero() {
			return c.at
		}
	}
	return time.Now()
}

func (f *Follower) end(err error) {
	if f.err = err; err == nil {
		f.err = io.EOF
	}
	signal(f.news)
	signal(f.room)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
