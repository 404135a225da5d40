package weir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// MostSent is the most bytes of text in one call of SendText.
const MostSent = 256 << 20

// inlet turns a program's events into the rows of a feed.
type inlet struct {
	planner.Inlet
	feed *feed
	// time gives a row's own, if it has one.
	time *plan.Expr
	// writers has a *sync.Pool of rowWriters for each Go type.
	writers sync.Map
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

// send adds the rows that a function makes, all or none.
func (e *Engine) send(ctx context.Context, name string, rowsFor func(*inlet) (*column.Batch, error)) (int, error) {
	if err := e.admitCall(ctx); err != nil {
		return 0, err
	}
	defer e.background.Done()
	in, err := e.inletOf(ctx, name)
	if err != nil {
		return 0, err
	}
	rows, err := rowsFor(in)
	if err != nil {
		return 0, classed{err, ErrBadInput}
	} else if rows.Len() == 0 {
		return 0, nil
	}
	if in.Table {
		for _, key := range in.Feed.KeyColumns {
			if row := slices.Index(rows.Columns[key].Nulls, true); row >= 0 {
				return 0, errorOf(ErrBadInput, "row %d: the primary key is NULL", row+1)
			}
		}
		// None is an UPDATE or a DELETE.
		edits := column.Vector{Type: lang.Varchar.Type()}
		for range rows.Steps {
			edits.AppendNull()
		}
		rows.Columns = append(rows.Columns, edits)
	}
	if err = in.feed.awaitRoom(ctx); err == nil {
		err = e.intake.send(in.feed, rows)
	}
	if err != nil {
		return 0, err
	}
	return rows.Len(), nil
}

// Send adds rows to a stream without FROM, or upserts them into a table, as one INSERT does: all or none, and at one instant unless they
// have TIMESTAMP BY. With a state folder they are on disk when it returns. It waits while a running query is far behind.
func (e *Engine) Send(ctx context.Context, stream string, rows ...Row) error {
	return Send(ctx, e, stream, rows...)
}

// Send is Engine.Send for Rows or structs. An exported field goes to the column of its name, or of its tag `weir:"name"`, in any
// case; `weir:"-"` leaves it out. A nil pointer is NULL, and so is a column without a field.
func Send[T any](ctx context.Context, e *Engine, stream string, events ...T) error {
	_, err := e.send(ctx, stream, func(in *inlet) (*column.Batch, error) {
		pool := poolFor[T](&in.writers)
		w, _ := pool.Get().(*rowWriter[T])
		if w == nil {
			var err error
			if w, err = newRowWriter[T](in.Columns, in.time); err != nil {
				return nil, err
			}
		}
		defer pool.Put(w)
		return w.write(events)
	})
	return err
}

// SendText is Send for JSON lines, a JSON array or CSV with a header, in the format jsonl or csv. It returns the number of rows.
// Its error names the first bad line.
func (e *Engine) SendText(ctx context.Context, stream, format string, text []byte) (rows int, err error) {
	return e.send(ctx, stream, func(in *inlet) (*column.Batch, error) {
		if len(text) > MostSent {
			return nil, errors.New("there are over 256 MiB of events; send fewer at a time")
		}
		return in.decode(format, text)
	})
}

func (in *inlet) decode(format string, text []byte) (*column.Batch, error) {
	given := map[string]string{"format": format}
	if in.TimeUnit != "" {
		given["time_unit"] = in.TimeUnit
	}
	options := option.New(given)
	settings := codec.ReadSettings(options, "")
	if err := options.Err(); err != nil {
		return nil, err
	}
	request := contract.Request{Columns: in.Columns, Used: slices.Repeat([]bool{true}, len(in.Columns)), TimeColumn: in.Feed.TimeColumn, Notify: func(string) {}}
	splitter := codec.NewSplitter(codec.Input{Reader: bytes.NewReader(text), Name: "input", Declared: codec.Names(in.Columns)}, settings)
	decoder := codec.NewDecoder(settings, request)
	all := column.NewBatch(request.Types())
	for {
		chunk, err := splitter.Next()
		if errors.Is(err, io.EOF) {
			return all, in.checkNamed(all, text)
		} else if err != nil {
			return nil, err
		}
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		decoder.Decode(chunk, &rows)
		if chunk.Release(); len(rows.Bad) > 0 {
			return nil, fmt.Errorf("line %s: %s", strings.TrimPrefix(rows.Bad[0].Position, "input:"), rows.Bad[0].Reason)
		} else if all.Len() == 0 {
			all = rows.Batch
		} else {
			all.AppendRange(rows.Batch, 0, rows.Batch.Len())
		}
	}
}

// checkNamed refuses JSON with fields of which none is a column, since that is a misspelling or the wrong stream.
func (in *inlet) checkNamed(rows *column.Batch, text []byte) error {
	for c := range rows.Columns {
		for row := range rows.Len() {
			if !rows.Columns[c].IsNull(row) {
				return nil
			}
		}
	}
	names, text := codec.Names(in.Columns), bytes.ToLower(text)
	if rows.Len() == 0 || !bytes.Contains(text, []byte(`":`)) || slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(text, []byte(strings.ToLower(name))) }) {
		return nil
	}
	return fmt.Errorf("no field is one of the columns of `%s`: %s", in.Name, strings.Join(names, ", "))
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

// Flush waits until the running queries have processed all that has been sent or published, and their results have reached their
// followers and destinations. It does not move time: a window that is not complete stays open.
func (e *Engine) Flush(ctx context.Context) error {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	for rounds := 0; ; {
		if err := e.lock(ctx); err != nil {
			return err
		}
		e.tidy()
		var runs []*run
		steps, topics := 1, map[string]bool{}
		for _, g := range e.groups {
			if g.run != nil && g.run.execution.Job != nil {
				runs, steps = append(runs, g.run), steps+g.run.relays(topics)
			}
		}
		e.unlock()
		e.badRows.flush()
		whole := true
		for _, r := range runs {
			whole = r.flush(ctx) && whole
		}
		pending, err := e.pending(topics)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		} else if pending {
			time.Sleep(time.Millisecond)
		} else if rounds++; whole && rounds >= steps {
			return nil
		}
	}
}

// relays counts the queries whose input may be another's result, and notes the embedded addresses that the run consumes.
func (r *run) relays(topics map[string]bool) (relays int) {
	for _, q := range r.queries {
		if q.pipe != nil || slices.ContainsFunc(q.sources, isErrors) {
			relays++
		}
		for _, source := range q.sources {
			if browses := isQueue(source) && (q.bare || r.group.engine.config.Browse); isEmbedded(source.Endpoint.Address) && !browses && !q.bare {
				topics[source.Endpoint.Address] = true
			}
		}
	}
	return relays
}

// pending reports whether a reader of some embedded addresses has messages to go.
func (e *Engine) pending(topics map[string]bool) (bool, error) {
	if len(topics) == 0 {
		return false, nil
	}
	all, err := e.session.connectors.local.broker.Subscriptions()
	return slices.ContainsFunc(all, func(s contract.Subscription) bool { return topics[s.Address] && s.Active > 0 && s.Pending > 0 }), err
}

// flush reports false if the run has ended first.
func (r *run) flush(ctx context.Context) bool {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.ctx, stop)()
	await := func(signal <-chan struct{}) {
		select {
		case <-signal:
		case <-ctx.Done():
		}
	}
	await(r.opened)
	r.mutex.Lock()
	readers := slices.Clone(r.readers)
	r.mutex.Unlock()
	for _, reader := range readers {
		await(reader.flush())
	}
	if r.execution.Job.Flush(ctx) == nil && r.ctx.Err() == nil {
		return true
	} else if r.ctx.Err() != nil {
		<-r.done
	}
	return false
}
