package weir

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

// inlet turns a program's events into the rows of a feed.
type inlet struct {
	planner.Inlet
	feed *feed
	// time gives a row's own, if it has one.
	time *plan.Expr
	// senders has a *sync.Pool of senders for each Go type.
	senders sync.Map
}

func newInlet(target planner.Inlet, f *feed) (in *inlet, err error) {
	if in = (&inlet{Inlet: target, feed: f}); f.ownTime() {
		in.time, err = target.Time()
	}
	return in, err
}

// inletOf finds a stream or table to send to.
func (e *Engine) inletOf(ctx context.Context, name string) (*inlet, error) {
	e.mutex.Lock()
	in, takesRows := e.inlets[strings.ToLower(name)]
	names := e.names
	e.mutex.Unlock()
	switch {
	case in != nil:
		return in, nil
	case takesRows:
		return e.giveFeed(ctx, name)
	case slices.ContainsFunc(names, func(n planner.Name) bool {
		return strings.EqualFold(n.Name, name) && n.Kind != "QUERY" && n.Kind != "FUNCTION"
	}):
		return nil, errorOf(ErrBadInput, "`%s` gets its rows from elsewhere; declare a stream without FROM to send to", name)
	}
	return nil, errorOf(ErrNotFound, "there is no stream or table `%s`", name)
}

func (e *Engine) giveFeed(ctx context.Context, name string) (*inlet, error) {
	if err := e.lock(ctx); err != nil {
		return nil, err
	}
	defer e.unlock()
	target, found := e.session.planner.Inlet(name)
	if !found {
		return nil, errorOf(ErrNotFound, "`%s` has been dropped", name)
	}
	c := e.newChange(ctx, Request{})
	f, err := c.feedOf(target, lang.Span{})
	if err != nil {
		return nil, classed{err, ErrBadInput}
	}
	return f.inlet, c.commit()
}

// admitSend is admitCall for a sender.
func (e *Engine) admitSend(ctx context.Context, name string) (*inlet, error) {
	if err := e.admitCall(ctx); err != nil {
		return nil, err
	}
	in, err := e.inletOf(ctx, name)
	if err == nil && in.Table && len(in.feed.source.KeyColumns) > 0 {
		err = e.checkUpsert(in.feed)
	}
	if err != nil {
		e.background.Done()
	}
	return in, err
}

// checkUpsert refuses rows that those of an earlier INSERT ... SELECT would replace.
func (e *Engine) checkUpsert(f *feed) error {
	if f.endsWithCopy.Load() {
		return classed{planner.ErrAfterCopy, ErrBadInput}
	}
	for _, q := range e.snapshot() {
		if e.isFilling(q, f) {
			return errorOf(ErrBadInput, "these rows would take effect before those that %s adds to `%s`; send them once that query has ended", q.Name, f.source.Name)
		}
	}
	return nil
}

// add adds all the rows or none, and keeps nothing of the batch.
func (in *inlet) add(ctx context.Context, rows *column.Batch) error {
	if rows.Len() == 0 {
		return nil
	}
	if in.Table {
		for _, key := range in.Feed.KeyColumns {
			if row := slices.Index(rows.Columns[key].Nulls, true); row >= 0 {
				return errorOf(ErrBadInput, "row %d: the primary key is NULL", row+1)
			}
		}
		rows = operator.AsInserts(rows)
	}
	if err := in.feed.awaitRoom(ctx); err != nil {
		return err
	}
	return in.feed.send(in.feed, rows)
}

// Send adds rows to a stream without FROM, or upserts them into a table, as one INSERT does: all or none, and at one instant unless they
// have TIMESTAMP BY. With a state folder they are on disk when it returns. It waits while a running query is far behind.
func (e *Engine) Send(ctx context.Context, stream string, rows ...Row) error {
	return Send(ctx, e, stream, rows...)
}

// Send is Engine.Send for Rows or structs. An exported field goes to the column of its name, or of its tag `weir:"name"`, in any
// case; `weir:"-"` leaves it out. A nil pointer is NULL, and so is a column without a field.
func Send[T any](ctx context.Context, e *Engine, stream string, events ...T) error {
	in, err := e.admitSend(ctx, stream)
	if err != nil {
		return err
	}
	defer e.background.Done()
	pool := in.poolFor(reflect.TypeFor[T]())
	s, _ := pool.Get().(*sender[T])
	if s == nil {
		w, err := newRowWriter[T](in.Columns, in.time)
		if err != nil {
			return classed{err, ErrBadInput}
		}
		s = &sender[T]{w, column.NewBatch(w.types)}
	}
	defer pool.Put(s)
	if err := s.writeOver(s.rows, events); err != nil {
		return classed{err, ErrBadInput}
	}
	return in.add(ctx, s.rows)
}

// sender has what one call of Send needs, for the next to use again.
type sender[T any] struct {
	*rowWriter[T]
	rows *column.Batch
}

func (in *inlet) poolFor(events reflect.Type) *sync.Pool {
	pool, known := in.senders.Load(events)
	if !known {
		pool, _ = in.senders.LoadOrStore(events, new(sync.Pool))
	}
	return pool.(*sync.Pool)
}

// Message is one for the embedded broker: a JSON object, and properties that selectors read.
type Message = embedded.Message

// Publish sends messages to a topic:// or queue:// address, all or none. It reports false for a topic with no subscriber.
func (e *Engine) Publish(ctx context.Context, address string, messages ...Message) (kept bool, err error) {
	if err := e.admitCall(ctx); err != nil {
		return false, err
	}
	defer e.background.Done()
	if kept, err = e.session.connectors.local.broker.Publish(ctx, address, messages); errors.Is(err, embedded.ErrBadMessage) {
		err = classed{err, ErrBadInput}
	}
	return kept, err
}
