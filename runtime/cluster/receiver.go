package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
)

// trimEvery is how often the records that a checkpoint covers are deleted.
const trimEvery = 5 * time.Second

// edgeSource is one task's partition of an edge. To its job, each sender is a partition.
type edgeSource struct {
	hub       contract.Hub
	log       string
	partition int
	columns   []lang.Column
}

// receiverMark is how far each sender's records have been taken: up to Reached, unless Next says otherwise.
type receiverMark struct {
	Reached int64         `json:"reached"`
	Next    map[int]int64 `json:"next,omitempty"`
}

func (m receiverMark) of(sender int) int64 {
	if next, apart := m.Next[sender]; apart {
		return next
	}
	return m.Reached
}

func (m receiverMark) oldest() int64 {
	oldest := m.Reached
	for _, next := range m.Next {
		oldest = min(oldest, next)
	}
	return oldest
}

func (*edgeSource) Traits() contract.Traits {
	return contract.Traits{Timed: true, Remote: true, Resumable: true}
}

func (s *edgeSource) Infer(context.Context) ([]lang.Column, error) { return s.columns, nil }

func (s *edgeSource) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	first, end, err := s.hub.Span(ctx, s.log, s.partition)
	if err != nil {
		return nil, err
	}
	r := &receiver{edgeSource: s, mark: receiverMark{Reached: first, Next: map[int]int64{}}, trimmed: time.Now(),
		finds: make(chan find), own: map[int]*cursor{}, paused: map[int]chan struct{}{}}
	if saved := request.Recovery.Saved; saved != nil {
		if err := json.Unmarshal(saved, &r.mark); err != nil {
			return nil, err
		} else if r.mark.oldest() < first || r.mark.Reached > end {
			return nil, fmt.Errorf("the internal topic %s has lost rows that were yet to be read; start over with weir cluster remove", s.log)
		}
	}
	r.life, r.end = context.WithCancel(context.WithoutCancel(ctx))
	r.passed = r.mark.oldest()
	r.start(everySender, r.passed)
	return r, nil
}

// receiver reads all senders' records with one cursor. A sender that is paused, since it is far ahead
// of the others in time, gets a cursor of its own until that has caught up. So its rows wait in the log.
type receiver struct {
	*edgeSource
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	finds   chan find
	trimmed time.Time

	mark receiverMark
	// passed is the offset that the common cursor has reached.
	passed int64
	own    map[int]*cursor

	mutex sync.Mutex
	// paused has a channel that is closed when the pause ends.
	paused map[int]chan struct{}
}

const everySender = -1

type cursor struct {
	sender int
	stop   context.CancelFunc
}

// find is a record, or the error that ends a cursor.
type find struct {
	*cursor
	edgeRecord
	offset int64
	err    error
}

func (r *receiver) start(sender int, from int64) *cursor {
	ctx, stop := context.WithCancel(r.life)
	c := &cursor{sender, stop}
	hand := func(f find) {
		select {
		case r.finds <- f:
		case <-ctx.Done():
		}
	}
	r.running.Go(func() {
		if err := r.follow(ctx, c, from, hand); ctx.Err() == nil {
			hand(find{cursor: c, err: err})
		}
	})
	return c
}

func (r *receiver) follow(ctx context.Context, c *cursor, from int64, hand func(find)) error {
	r.awaitResumed(ctx, c.sender)
	reader, err := r.hub.Follow(ctx, r.log, r.partition, from)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		records, _, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		for _, record := range records {
			parsed, err := parseRecord(record.Value)
			if err != nil {
				return r.damaged(record.Offset, err)
			}
			if c.sender == everySender || c.sender == parsed.sender {
				r.awaitResumed(ctx, c.sender)
				// After one record has been dropped, no later one may get through.
				if ctx.Err() != nil {
					return ctx.Err()
				}
				hand(find{cursor: c, edgeRecord: parsed, offset: record.Offset})
			}
		}
	}
}

func (r *receiver) damaged(offset int64, cause error) error {
	return fmt.Errorf("the internal topic %s cannot be read at partition %d, offset %d: %w", r.log, r.partition, offset, cause)
}

func (r *receiver) pauseOf(sender int) chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.paused[sender]
}

func (r *receiver) awaitResumed(ctx context.Context, sender int) {
	if resumed := r.pauseOf(sender); resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
}

// Pause implements contract.Pauser.
func (r *receiver) Pause(sender int, paused bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if resumed := r.paused[sender]; paused && resumed == nil {
		r.paused[sender] = make(chan struct{})
	} else if !paused && resumed != nil {
		close(resumed)
		delete(r.paused, sender)
	}
}

func (r *receiver) Next(ctx context.Context) (contract.Piece, error) {
	for {
		select {
		case <-ctx.Done():
			return contract.Piece{}, ctx.Err()
		case f := <-r.finds:
			if f.err != nil {
				return contract.Piece{}, f.err
			} else if r.takes(f) {
				return r.piece(f)
			}
		}
	}
}

// takes reports whether a record is its sender's next, and moves the mark.
func (r *receiver) takes(f find) (taken bool) {
	sender, next := f.head.sender, f.offset+1
	if by := f.cursor; by.sender != everySender {
		if taken = r.own[sender] == by; taken {
			r.mark.Next[sender] = next
		}
		if taken && next >= r.passed {
			f.stop()
			delete(r.own, sender)
		}
		return taken
	}
	switch {
	case r.own[sender] != nil || f.offset < r.mark.of(sender):
	case r.pauseOf(sender) != nil:
		r.mark.Next[sender], r.own[sender] = f.offset, r.start(sender, f.offset)
	case next < r.mark.Reached:
		r.mark.Next[sender], taken = next, true
	default:
		delete(r.mark.Next, sender)
		taken = true
	}
	r.passed, r.mark.Reached = next, max(r.mark.Reached, next)
	return taken
}

func (r *receiver) piece(f find) (contract.Piece, error) {
	mark := receiverMark{r.mark.Reached, maps.Clone(r.mark.Next)}
	piece := contract.Piece{Partition: f.head.sender, Partitions: f.senders, Watermark: f.watermark, Mark: func() []byte { return encoded(mark) }}
	if f.watermark != nil {
		return piece, nil
	}
	rows := new(column.Batch)
	if _, err := new(column.Coder).Decode(f.rows, rows); err != nil {
		return piece, r.damaged(f.offset, err)
	} else if len(rows.Columns) != len(r.columns) {
		return piece, r.damaged(f.offset, errRecord)
	}
	piece.Decode = func(into *contract.Rows) {
		into.Batch.AppendRange(rows, 0, rows.Len())
		into.Origin = func(row int) (position, raw string) {
			return fmt.Sprintf("a row from task %d", f.head.sender), graph.RowText(r.columns, rows, row)
		}
	}
	return piece, nil
}

// Acknowledge implements contract.Acknowledger.
func (r *receiver) Acknowledge(ctx context.Context, saved []byte) {
	var mark receiverMark
	if time.Since(r.trimmed) >= trimEvery && json.Unmarshal(saved, &mark) == nil {
		r.trimmed = time.Now()
		// Records that stay are harmless, and go next time.
		_ = r.hub.Trim(ctx, r.log, r.partition, mark.oldest())
	}
}

func (r *receiver) Close() error {
	r.end()
	r.running.Wait()
	return nil
}
