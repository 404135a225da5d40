package weir

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
)

// feedView is a feed as a job, or one of its cohorts, reads it.
type feedView struct {
	feed    *feed
	run     *run
	queries []*query
	// ends says that it has only the rows so far.
	ends bool
}

func (v *feedView) Traits() contract.Traits {
	return contract.Traits{Finite: v.ends, Timed: true, Repeatable: true, Resumable: true}
}

func (v *feedView) Infer(context.Context) ([]lang.Column, error) { return v.feed.source.Columns, nil }

// For implements engine.Tenanted.
func (v *feedView) For(names []string) (contract.Source, func(mark []byte)) {
	cohort := *v
	for _, name := range names {
		cohort.queries = append(cohort.queries, v.run.named[name])
	}
	return &cohort, func(mark []byte) {
		block, _ := binary.Uvarint(mark)
		v.feed.mutex.Lock()
		defer v.feed.mutex.Unlock()
		v.feed.passed(cohort.queries, block)
	}
}

// feedReader gives a feed's blocks, and its clock whenever that could matter. An idle one sleeps.
type feedReader struct {
	*feedView
	// from is the block at which its queries began, and next the one to read.
	from, next uint64
	started    bool
	// watched are the feeds that its queries read. A table goes by the time of the streams among them, if all have their own.
	watched, streams []*feed
	// The clock is given every period, until linger after the last news.
	period, linger time.Duration
	news           time.Time
	wake           chan struct{}

	// The intake's mutex guards the rest. Each of flushes is closed once the job has taken all that was there.
	unread  int64
	flushes []chan struct{}
}

func (v *feedView) Open(_ context.Context, request contract.Request) (contract.Reader, error) {
	f := v.feed
	r := &feedReader{feedView: v, wake: make(chan struct{}, 1), from: v.queries[0].record.From[f.id], news: time.Now()}
	if !f.source.Table {
		r.next = r.from
	}
	if recovery := request.Recovery; recovery != nil && recovery.Saved != nil {
		r.next, _ = binary.Uvarint(recovery.Saved)
	}
	r.planClock()
	f.mutex.Lock()
	for _, watched := range r.watched {
		watched.watchers[r] = true
	}
	f.readers[r] = true
	f.mutex.Unlock()
	v.run.mutex.Lock()
	defer v.run.mutex.Unlock()
	v.run.readers = append(v.run.readers, r)
	return r, nil
}

// cutOff ends a bare query whose follower would have the feed keep ever more.
func (r *feedReader) cutOff() {
	r.queries[0].hub.end(ErrCutOff)
	r.run.group.engine.endBare(r.queries[0])
}

func (r *feedReader) Close() error {
	f := r.feed
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, watched := range r.watched {
		delete(watched.watchers, r)
	}
	delete(f.readers, r)
	f.makeRoom()
	for _, flushed := range r.flushes {
		close(flushed)
	}
	r.flushes = nil
	return nil
}

// flush returns what is closed once the job has taken the rows so far, and the time.
func (r *feedReader) flush() <-chan struct{} {
	r.feed.mutex.Lock()
	defer r.feed.mutex.Unlock()
	flushed := make(chan struct{})
	if r.feed.readers[r] {
		r.flushes = append(r.flushes, flushed)
		signal(r.wake)
	} else {
		close(flushed)
	}
	return flushed
}

func (r *feedReader) Next(ctx context.Context) (contract.Piece, error) {
	if !r.run.awaitDecision(ctx) {
		return contract.Piece{}, context.Canceled
	}
	if r.started && r.ends {
		return contract.Piece{}, io.EOF
	} else if r.started {
		if err := r.sleep(ctx); err != nil {
			return contract.Piece{}, err
		}
	}
	return r.piece()
}

func (r *feedReader) sleep(ctx context.Context) error {
	var tick <-chan time.Time
	if now := time.Now(); now.Sub(r.news) < r.linger && r.feed.virtualTime() == column.Dawn {
		// Just after a round time, when windows close, and together with all other readers.
		tick = time.After(now.Truncate(r.period).Add(r.period + time.Millisecond).Sub(now))
	}
	select {
	case <-r.wake:
		r.news = time.Now()
	case <-tick:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// logWatched takes up the small sends that wait in memory, so that the next one wakes the reader again. The caller holds the mutex.
func (r *feedReader) logWatched() (err error) {
	for i := 0; i < len(r.watched) && err == nil && !r.feed.onDisk; i++ {
		err = r.watched[i].logUnlogged()
	}
	return err
}

func (r *feedReader) piece() (contract.Piece, error) {
	f := r.feed
	// The clock is read first, so that no row from before that time can be missed.
	f.mutex.Lock()
	clock, cursor, asked := r.clock(), f.cursor, len(r.flushes)
	err := r.logWatched()
	f.mutex.Unlock()
	if err == nil && !f.onDisk {
		err = f.store.Sync()
	}
	if err != nil {
		return contract.Piece{}, err
	}
	end := f.log.End()
	blocks, err := f.blocksIn(cursor, store.Span{First: r.next, End: end})
	if err != nil {
		return contract.Piece{}, err
	}
	size := 0
	for _, block := range blocks {
		size, r.next = size+len(block.Data), block.End
	}
	if r.started = blocks == nil || r.next >= end; r.started {
		r.next = max(r.next, end)
	}
	next := r.next
	piece := contract.Piece{Mark: func() []byte { return binary.AppendUvarint(nil, next) }}
	if blocks != nil {
		piece.Decode = func(into *contract.Rows) { r.decode(blocks, into) }
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if r.unread = max(r.unread-int64(size), 0); r.unread <= mostUnread {
		f.makeRoom()
	}
	if r.queries[0].bare && !r.ends {
		f.passed(r.queries, next)
	}
	if !r.started {
		return piece, nil
	}
	if piece.Clock = &clock; asked > 0 {
		flushes := r.flushes[:asked]
		r.flushes, piece.Release = r.flushes[asked:], func() {
			for _, flushed := range flushes {
				close(flushed)
			}
		}
	}
	return piece, nil
}

var decodedBlocks = sync.Pool{New: func() any { return new(column.Batch) }}

func (r *feedReader) decode(blocks []store.Block, into *contract.Rows) {
	rows := decodedBlocks.Get().(*column.Batch)
	defer decodedBlocks.Put(rows)
	for _, block := range blocks {
		h, err := decodeBlock(block.Data, rows)
		if err != nil {
			into.Bad = append(into.Bad, BadRow{Position: fmt.Sprint("block ", block.First+1), Reason: err.Error(), Before: into.Batch.Len()})
			continue
		}
		r.date(h, block.First, rows.Steps)
		into.Batch.AppendRange(rows, 0, rows.Len())
		if r.feed.ownTime() {
			for range rows.Steps {
				into.MessageTimes = append(into.MessageTimes, h.virtual)
			}
		}
	}
	into.Origin = r.origins(blocks)
}

// origins decodes the blocks again, with all their columns, for the rare row that proves bad.
func (r *feedReader) origins(blocks []store.Block) func(row int) (position, raw string) {
	var rows column.Batch
	var h head
	at, first := -1, 0
	return func(row int) (position, raw string) {
		if row < first {
			at, first, rows = -1, 0, column.Batch{}
		}
		for at+1 < len(blocks) && row >= first+rows.Len() {
			at, first = at+1, first+rows.Len()
			h, _ = decodeBlock(blocks[at].Data, &rows)
			r.date(h, blocks[at].First, rows.Steps)
		}
		return h.origin(blocks[at].First, row-first, rows.Steps[row-first]), graph.RowText(r.feed.source.Columns, &rows, row-first)
	}
}

// date gives a block's rows their steps.
func (r *feedReader) date(h head, block uint64, steps []column.Step) {
	table, time, keeps := r.feed.source.Table, h.stamp, r.feed.ownTime() || h.stamp == column.Dawn
	switch {
	case table && (block < r.from || h.place == summaryPlace):
		dateHistory(steps)
		return
	case !table || keeps || h.virtual != column.Dawn:
	case h.script == r.queries[0].script && steps[0].Time == plan.Beginning:
		time = plan.Beginning
	case r.streams != nil:
		time = max(h.reached(r.streams)+1, plan.Beginning)
	}
	for i := range steps {
		if !keeps {
			steps[i].Time = time
		}
		if h.stamp != column.Dawn {
			steps[i].Seq = seq(h.first + int64(i))
		}
	}
}
