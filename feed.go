package weir

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// feed is the rows that have been sent to a stream or table. A stream keeps each until all its queries have it in a checkpoint.
// The intake's mutex guards it.
type feed struct {
	*intake
	id     int64
	source *plan.Source
	inlet  *inlet
	log    *store.Log
	// cursor is nil before the feed is committed, and after it is dropped.
	cursor *store.Cursor
	// issued and newest are the latest times of the rows that have been added and that can be seen, if they have their own.
	issued, newest int64
	rows           int64
	unlogged       unlogged

	// holds has the first block that each query still needs, and trimmed is the first that is kept.
	holds   map[*query]uint64
	trimmed uint64
	// recent has the blocks with the last rows of the history.
	history, remembered int
	recent              []recentBlock

	// A table's log is summed up at the size sumAt, which summing guards.
	summing sync.Mutex
	sumAt   int64
	// A mixed table has rows from elsewhere too. See planner.Inlet for the other.
	mixed, endsWithCopy atomic.Bool

	// readers read it, and watchers need to hear of its rows. Room is closed when a reader has caught up a little.
	readers, watchers map[*feedReader]bool
	room              chan struct{}
	// crowded says, without the mutex, that a reader may be far behind.
	crowded atomic.Bool
}

type recentBlock struct {
	number uint64
	rows   int
}

func (in *intake) newFeed(id int64, source *plan.Source, history int) *feed {
	return &feed{intake: in, id: id, source: source, history: history, issued: column.Dawn, newest: column.Dawn,
		holds: map[*query]uint64{}, readers: map[*feedReader]bool{}, watchers: map[*feedReader]bool{}}
}

func (f *feed) name() string { return feedPrefix + strconv.FormatInt(f.id, 10) }

func (f *feed) ownTime() bool { return f.source.TimeColumn != plan.NoColumn }

// open makes the feed's log, or takes it up.
func (f *feed) open() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.log != nil {
		return
	}
	f.log, f.feeds[f] = f.store.Log(f.name()), true
	f.cursor = f.log.Lasting("engine", "")
	// The store's checksums have been found right.
	if newest, found, _ := store.Get[int64](f.store, f.name()); found {
		f.issued, f.newest = newest, newest
	}
	s, _ := f.summary()
	f.trimmed = s.End
}

// drop removes the feed, unless a query still reads it.
func (f *feed) drop() bool {
	f.open()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.holds) > 0 {
		return false
	}
	f.cursor.Drop()
	f.store.Delete(f.name())
	f.store.Delete(f.summaryKey())
	f.cursor, f.unlogged = nil, unlogged{}
	delete(f.feeds, f)
	return true
}

// admit checks that the feed can take so many more bytes.
func (f *feed) admit(size int) error {
	if f.cursor == nil {
		return errorOf(ErrNotFound, "`%s` has been dropped", f.source.Name)
	}
	return f.store.Room(size)
}

func (f *feed) noteTimes(rows *column.Batch) {
	if f.ownTime() {
		for _, step := range rows.Steps {
			f.issued = max(f.issued, step.Time)
		}
	}
}

// logBlock adds rows that have been admitted.
func (f *feed) logBlock(block []byte, rows int) error {
	receipt, err := f.log.Add(block, 1)
	if err != nil {
		return err
	} else if f.onDisk && f.ownTime() {
		store.Set(f.store, f.name(), f.issued)
	}
	for r := range f.readers {
		if r.unread += int64(len(block)); r.unread > mostUnread {
			f.crowded.Store(true)
		}
	}
	f.remember(receipt.First, rows)
	return nil
}

// kept returns the bytes that some query has yet to be done with. The caller holds the mutex.
func (f *feed) kept() int64 {
	if f.logUnlogged() == nil && len(f.holds) == 0 {
		f.trim()
	}
	return f.log.Size()
}

func (f *feed) remember(block uint64, rows int) {
	if f.history == 0 || f.source.Table {
		return
	}
	for f.recent, f.remembered = append(f.recent, recentBlock{block, rows}), f.remembered+rows; f.remembered-f.recent[0].rows >= f.history; {
		f.recent, f.remembered = f.recent[1:], f.remembered-f.recent[0].rows
	}
}

// start returns the first block that a new query gets of a stream.
func (f *feed) start() uint64 {
	if len(f.recent) > 0 {
		return f.recent[0].number
	} else if f.log == nil {
		return 0
	}
	return f.log.Next()
}

func (f *feed) hold(q *query) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if _, known := q.record.From[f.id]; !known {
		// A store that has failed tells the next sender and reader.
		_ = f.logUnlogged()
		q.record.From[f.id] = f.start()
	}
	if f.holds[q] = q.record.From[f.id]; f.source.Table {
		// Until its first checkpoint, it needs all that the table has.
		f.holds[q] = f.trimmed
	}
}

func (f *feed) letGo(q *query) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.holds, q)
	f.trim()
}

// passed notes that some queries need no block before one.
func (f *feed) passed(queries []*query, block uint64) {
	for _, q := range queries {
		if _, holds := f.holds[q]; holds {
			f.holds[q] = block
		}
	}
	f.trim()
}

// firstNeeded returns the first block that a query may still need, or a limit if that is earlier. The caller holds the mutex.
func (f *feed) firstNeeded(limit uint64) uint64 {
	for _, needed := range f.holds {
		limit = min(limit, needed)
	}
	return limit
}

func (f *feed) trim() {
	if f.cursor == nil || f.source.Table {
		return
	}
	if first := f.firstNeeded(f.start()); first > f.trimmed {
		f.cursor.Done(store.Spans{{First: f.trimmed, End: first}})
		f.trimmed = first
	}
}

// grown wakes the readers that the feed's news matters to.
func (f *feed) grown() {
	if len(f.holds) == 0 {
		f.trim()
	}
	for r := range f.watchers {
		signal(r.wake)
	}
}

// awaitRoom waits while a running query is far behind. A bare one whose follower has not asked for that is cut off instead.
func (f *feed) awaitRoom(ctx context.Context) error {
	for f.crowded.Load() {
		var room chan struct{}
		crowded := false
		f.mutex.Lock()
		for r := range f.readers {
			crowded = crowded || r.unread > mostUnread
			if q := r.queries[0]; q.bare && r.unread > 8*mostUnread && !q.hub.waits.Load() {
				r.cutOff()
			} else if r.unread > mostUnread && (!q.bare || q.hub.waits.Load()) {
				if f.room == nil {
					f.room = make(chan struct{})
				}
				room = f.room
			}
		}
		f.crowded.Store(crowded)
		f.mutex.Unlock()
		if room == nil {
			return ctx.Err()
		}
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		case <-f.closed:
			return ErrClosed
		}
	}
	return nil
}

func (f *feed) makeRoom() {
	if f.room != nil {
		close(f.room)
		f.room = nil
	}
}
