package weir

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// Following says how to follow a query.
type Following struct {
	// Wait holds the query up, and with it the others of its script and their senders, while the follower is behind.
	// Otherwise such a follower ends with ErrCutOff. A server does not let its clients set it.
	Wait bool `json:"-"`
	// Recent asks for up to so many of a stream's latest rows first, of KeptRows.
	Recent int `json:"recent,omitempty"`
	// Ticket claims a follower that a request has attached. The other fields are then that request's.
	Ticket string `json:"ticket,omitempty"`
}

// Follower reads a query's results. One goroutine at a time reads it, and any may close it.
type Follower struct {
	// Info describes the query.
	Info QueryInfo

	hub    *hub
	blocks bool
	// left is called when it is closed.
	left   func()
	expiry *time.Timer
	// news has a signal when there may be something to read, and room when there may be room for more.
	news, room chan struct{}

	// The hub's mutex guards the rest.
	queue                   []*Chunk
	queued, allowance, told int
	err                     error
}

// Chunk is some of a query's rows, in order. Its followers share it, so nobody changes it.
type Chunk struct {
	// Rows has each one's values, time and sign, and Shape says what they are.
	Rows  *column.Batch
	Shape *contract.Shape
	// Snapshot marks a relation's first chunk, which has the rows that it held when the follower came.
	Snapshot bool
	// BadRow, in a chunk without rows, is one of the first few since the follower came.
	BadRow *BadRow

	at            time.Time
	lines, events encoded
}

type encoded struct {
	once sync.Once
	text []byte
}

// JSON returns the rows as weir run prints them, a line each. They are encoded once for all followers.
func (c *Chunk) JSON() []byte {
	c.lines.once.Do(func() {
		encoder := codec.NewRowEncoder(codec.Format{Name: codec.JSON}, *c.Shape)
		for row := range c.Rows.Len() {
			c.lines.text = append(encoder.AppendRow(c.lines.text, c.Rows, row), '\n')
		}
	})
	return c.lines.text
}

// TimedJSON is JSON with lines such as {"time":"2026-01-01T09:00:00Z","op":"+","row":{"n":1}}.
func (c *Chunk) TimedJSON() []byte {
	c.events.once.Do(func() {
		bare := *c.Shape
		bare.Changes = false
		encoder, text := codec.NewRowEncoder(codec.Format{Name: codec.JSON}, bare), []byte(nil)
		for row, step := range c.Rows.Steps {
			op := `","op":"+","row":`
			if c.Rows.Sign(row) == column.Leave {
				op = `","op":"-","row":`
			}
			text = append(scalar.AppendTimestamp(append(text, `{"time":"`...), step.Time), op...)
			text = append(encoder.AppendRow(text, c.Rows, row), "}\n"...)
		}
		c.events.text = text
	})
	return c.events.text
}

// Follow starts to read a query. A relation starts with its present rows. The caller closes the follower, or reads it with an iterator.
func (e *Engine) Follow(query string, how Following) (*Follower, error) {
	if how.Ticket != "" {
		if f := e.claim(how.Ticket); f != nil {
			return f, nil
		}
		return nil, errorOf(ErrNotFound, "the ticket for `%s` has been used, or has expired", query)
	}
	q, err := e.find(query)
	if err != nil {
		return nil, err
	} else if q.bare {
		return nil, errorOf(ErrNotFound, "`%s` is a bare query, which only its own caller reads", query)
	}
	return q.follow(how), nil
}

func (q *query) follow(how Following) *Follower {
	f := &Follower{Info: q.info, hub: q.hub, blocks: how.Wait || q.bare, left: func() {}, news: make(chan struct{}, 1), room: make(chan struct{}, 1)}
	q.hub.attach(f, how.Recent)
	return f
}

// ticketLife is how long an attached follower waits to be claimed.
const ticketLife = time.Minute

// park attaches a follower to a query that has yet to give a row, and returns its ticket.
func (e *Engine) park(q *query, how *Following) string {
	how = cmp.Or(how, &Following{})
	f, ticket := q.follow(*how), rand.Text()
	if q.hub.waits.Store(how.Wait); q.bare {
		f.left = func() { e.endBare(q) }
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.tickets[ticket], f.expiry = f, time.AfterFunc(ticketLife, func() { e.abandon([]QueryInfo{{Ticket: ticket}}) })
	return ticket
}

// endBare stops a bare query that nobody reads any more.
func (e *Engine) endBare(q *query) {
	e.mutex.Lock()
	r, ended := q.run, q.unread
	q.unread = true
	e.mutex.Unlock()
	if ended {
		return
	} else if e.tidySoon(); r != nil {
		r.cancel()
	}
}

func (e *Engine) claim(ticket string) *Follower {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	f := e.tickets[ticket]
	if delete(e.tickets, ticket); f != nil {
		f.expiry.Stop()
	}
	return f
}

// abandon closes the followers that have been attached to some queries.
func (e *Engine) abandon(queries []QueryInfo) {
	for _, info := range queries {
		if f := e.claim(info.Ticket); f != nil {
			f.Close()
		}
	}
}

func (e *Engine) abandonAll() {
	e.mutex.Lock()
	tickets := slices.Collect(maps.Keys(e.tickets))
	e.mutex.Unlock()
	for _, ticket := range tickets {
		e.abandon([]QueryInfo{{Ticket: ticket}})
	}
}

// Next waits for the next chunk. At the query's end it returns io.EOF; otherwise the query's failure, ErrCutOff,
// ErrDropped or ErrClosed. After ctx's error it can be called again.
func (f *Follower) Next(ctx context.Context) (*Chunk, error) {
	for {
		if c, err := f.Poll(); c != nil || err != nil {
			return c, err
		}
		select {
		case <-f.news:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Poll is Next, but returns nil and no error when it would have to wait.
func (f *Follower) Poll() (*Chunk, error) {
	f.hub.mutex.Lock()
	defer f.hub.mutex.Unlock()
	if len(f.queue) == 0 {
		return nil, f.err
	}
	c := f.queue[0]
	f.queue[0], f.queue = nil, f.queue[1:]
	f.queued, f.allowance = f.queued-c.Rows.Len(), max(f.allowance-c.Rows.Len(), 0)
	signal(f.room)
	return c, nil
}

// Close ends the following, and with it a bare query.
func (f *Follower) Close() {
	h := f.hub
	h.mutex.Lock()
	h.followers = slices.DeleteFunc(h.followers, func(other *Follower) bool { return other == f })
	f.queue, f.queued = nil, 0
	f.end(f.err)
	h.mutex.Unlock()
	f.left()
}

// Each calls a function with each chunk until the query ends, and then closes the follower.
func (f *Follower) Each(ctx context.Context, use func(*Chunk) error) error {
	defer f.Close()
	for {
		c, err := f.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = use(c)
		}
		if err != nil {
			return err
		}
	}
}

// Result is a row of a query.
type Result[T any] struct {
	Row  T
	Time time.Time
	// Leaves says that the row leaves a relation.
	Leaves bool
}

// Row is a row's values, in the order of its columns: nil, bool, int64, float64, string, time.Time, time.Duration or json.RawMessage.
// A DECIMAL is a string. Send takes any other kind of number too.
type Row []any

var errLoopLeft = errors.New("the loop has been left")

// Results gives a follower's rows as Rows or as structs, whose fields are matched to columns as for Send. It closes the
// follower when the loop ends. An error is its last value.
func Results[T any](ctx context.Context, f *Follower) iter.Seq2[Result[T], error] {
	return func(yield func(Result[T], error) bool) {
		read, err := newRowReader[T](f.Info.Shape.Columns)
		if err == nil {
			err = f.Each(ctx, func(c *Chunk) error {
				rows, err := read(c.Rows)
				var at time.Time
				for i, row := range rows {
					if steps := c.Rows.Steps; i == 0 || steps[i].Time != steps[i-1].Time {
						at = time.Unix(0, steps[i].Time).UTC()
					}
					if !yield(Result[T]{row, at, c.Rows.Sign(i) == column.Leave}, nil) {
						return errLoopLeft
					}
				}
				return err
			})
		}
		if f.Close(); err != nil && !errors.Is(err, errLoopLeft) {
			yield(Result[T]{}, err)
		}
	}
}
