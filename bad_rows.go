package weir

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
)

const (
	// recentBadRows is how many a Status has, and shownRaw how many bytes of each.
	recentBadRows = 100
	shownRaw      = 2000
	// keptErrors is how many a new query over errors still gets.
	keptErrors = 100_000
)

// badRows feeds the stream of errors. Those that come together are written together.
type badRows struct {
	engine *Engine
	feed   *feed
	// writing is held while the rows that wait are written.
	writing sync.Mutex

	mutex   sync.Mutex
	count   int64
	latest  []TimedBadRow
	waiting *column.Batch
}

func newBadRows(e *Engine, in *intake) *badRows {
	source := &plan.Source{Name: "errors", Kind: plan.ErrorSource, Columns: plan.ErrorColumns(), TimeColumn: plan.NoColumn}
	b := &badRows{engine: e, feed: in.newFeed(errorsFeed, source, keptErrors)}
	b.feed.open()
	return b
}

func (b *badRows) add(bad BadRow) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.count++
	b.latest = append(b.latest[max(len(b.latest)+1-recentBadRows, 0):],
		TimedBadRow{time.Now().UTC(), bad.Source, bad.Position, bad.Query, bad.Reason, strings.ToValidUTF8(strings.Clone(bad.Raw[:min(len(bad.Raw), shownRaw)]), "\uFFFD")})
	// An error in reading errors is not fed back, which would never end.
	if bad.Source == b.feed.source.Name {
		return
	} else if b.waiting == nil {
		b.waiting = column.NewBatch(typesOf(b.feed.source.Columns))
		b.engine.inBackground(b.flush)
	}
	b.waiting.AppendRow(column.Step{}, column.Enter, engine.ErrorValues(bad)...)
}

func (b *badRows) flush() {
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mutex.Lock()
	rows := b.waiting
	b.waiting = nil
	b.mutex.Unlock()
	if rows == nil {
		return
	} else if err := b.feed.send(b.feed, rows); err != nil {
		b.engine.notify("bad rows could not be added to errors: " + err.Error())
	}
}

func (b *badRows) recent() (int64, []TimedBadRow) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.count, slices.Clone(b.latest)
}
