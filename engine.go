package weir

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/engine"
)

// Config sets an engine up. The zero value works.
type Config struct {
	// State is the folder that keeps the catalog, the queries and their input across restarts. Without it all ends with Close.
	State string
	// CheckpointEvery, unless it is 0, is the time between checkpoints.
	CheckpointEvery time.Duration
	// Parameters gives the value of a ${name} that a request does not. Those values are never stored.
	Parameters func(name string) (value string, ok bool)
	// Functions can be called in queries. A stored statement needs its own at every start.
	Functions []Function
	// Sources are the program's own, which scripts read as 'go://name'.
	Sources map[string]Source
	// VirtualTime starts the clock at 0, and lets only AT, ADVANCE TIME and AdvanceTo move it.
	VirtualTime bool
	// History is how many of a stream's latest rows a new query still gets.
	History int
	// Browse makes the named queries that print look at a queue without consuming it, and stay out of a Kafka application.
	// A bare SELECT always does so.
	Browse bool
	// Access is what a Restricted request may reach.
	Access Access
	// MaxQueries, if set, bounds the queries, bare ones included.
	MaxQueries int
	// Workers and MaxMemory are as in Options.
	Workers   int
	MaxMemory int64
	// Stdout, if set, is where INSERT INTO '-' writes.
	Stdout io.Writer
	// Notify is told what is not a result, and BadRow of each bad row. Any goroutine may call them, and they do not call the engine.
	Notify func(message string)
	BadRow func(BadRow)
	// Starting is called before the stored queries go on, so that a follower misses none of their rows.
	Starting func(*Engine) error
}

// Engine is a catalog with its running queries. Any goroutine may call any method.
type Engine struct {
	config Config
	// ctx ends when Close is called, and background is all that Close then waits for.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	closing    func() error

	// instance is its name in the subscriptions that it has to itself. That of a state folder lasts.
	instance string

	owned   *checkpoint.Store
	store   *store.Store
	intake  *intake
	badRows *badRows
	secrets secrets

	// changing is the turn to change the catalog or the jobs, and guards the fields below.
	changing    chan struct{}
	session     *Session
	definitions Definitions
	feeds       map[*plan.Source]*feed
	groups      map[int64]*group
	// denied has the addresses of stored statements that Access no longer allows.
	denied map[string]error
	// passing has, without a state folder, the sources whose subscriptions nobody could find after Close.
	passing map[string]*plan.Source
	lastID  int64
	senders int

	// mutex guards what other calls read of the catalog, and the queries' states.
	mutex sync.Mutex
	// untidy says that a job or the stored catalog may not agree with the queries' states.
	closed, restored, untidy bool
	scratch                  string
	names                    []planner.Name
	inlets                   map[string]*inlet
	queries                  []*query
	// over has the latest queries that have left the catalog by themselves.
	over    []*query
	tickets map[string]*Follower
	// apart counts the queries of the scripts that Run runs apart.
	apart int
	// checkpoints are those of the runs that have ended.
	checkpoints engine.CheckpointStatus
}

// Open starts an engine. With a state folder it takes that folder, and its queries go on where they were.
func Open(ctx context.Context, config Config) (_ *Engine, err error) {
	e := &Engine{config: config, changing: make(chan struct{}, 1), feeds: map[*plan.Source]*feed{}, groups: map[int64]*group{},
		denied: map[string]error{}, passing: map[string]*plan.Source{}, tickets: map[string]*Follower{}, instance: checkpoint.NewApplication()}
	e.ctx, e.cancel = context.WithCancel(context.WithoutCancel(ctx))
	e.closing = sync.OnceValue(e.close)
	options := Options{Mode: Interactive, Workers: config.Workers, MaxMemory: config.MaxMemory, Stdout: config.Stdout, Browse: config.Browse,
		CheckpointEvery: config.CheckpointEvery, Notify: e.notify}
	if config.State != "" {
		options.State = &State{Folder: absolute("", config.State)}
		if e.owned, err = checkpoint.Open(config.State, options.State.disk()); err != nil {
			return nil, err
		}
		e.instance = e.owned.Last.Application
	}
	// Standard input belongs to the program, so the address '-' has no rows.
	options.Stdin, err = os.Open(os.DevNull)
	e.session = NewSession(options)
	e.session.connectors.host = e
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Close())
		}
	}()
	if err == nil {
		err = e.session.register(config.Functions)
	}
	if err == nil {
		e.store, err = e.session.connectors.local.open()
	}
	if err == nil {
		err = e.restore(ctx)
	}
	if err == nil && config.Starting != nil {
		err = config.Starting(e)
	}
	if err == nil {
		err = e.lock(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer e.unlock()
	e.tidy()
	return e, nil
}

func (e *Engine) notify(message string) {
	if e.config.Notify != nil {
		e.config.Notify(e.secrets.scrub(message))
	}
}

func (e *Engine) lock(ctx context.Context) error {
	select {
	case e.changing <- struct{}{}:
		if e.ctx.Err() == nil {
			return nil
		}
		e.unlock()
	case <-e.ctx.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return ErrClosed
}

func (e *Engine) unlock() { <-e.changing }

// enter makes Close end a call's context, and wait until the call has left.
func (e *Engine) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	if err := e.admitCall(ctx); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(e.ctx, func() { cancel(ErrClosed) })
	return ctx, func() {
		forget()
		cancel(nil)
		e.background.Done()
	}, nil
}

// admitCall is admit for a caller, whose context must not have ended.
func (e *Engine) admitCall(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if !e.admit() {
		return ErrClosed
	}
	return nil
}

// admit adds to the background, unless the engine is closed.
func (e *Engine) admit() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !e.closed {
		e.background.Add(1)
	}
	return !e.closed
}

// inBackground starts a function that Close waits for, unless the engine is closed.
func (e *Engine) inBackground(work func()) (started bool) {
	if started = e.admit(); started {
		go func() {
			defer e.background.Done()
			work()
		}()
	}
	return started
}

// Close stops the queries at a checkpoint, and waits until all the engine's goroutines have ended.
// Without a state folder, events that have not been processed are lost; Flush waits for them.
func (e *Engine) Close() error { return e.closing() }

func (e *Engine) close() (err error) {
	e.mutex.Lock()
	e.closed = true
	e.mutex.Unlock()
	e.cancel()
	e.changing <- struct{}{}
	for _, g := range e.groups {
		err = errors.Join(err, g.stop())
		g.release(nil)
	}
	e.background.Wait()
	for _, q := range e.snapshot() {
		q.hub.end(ErrClosed)
	}
	e.abandonAll()
	e.dropPassing()
	if e.restored {
		e.save()
	}
	err = errors.Join(err, e.session.Close(), e.session.options.Stdin.Close())
	if e.owned != nil {
		err = errors.Join(err, e.owned.Close())
	}
	if e.scratch != "" {
		err = errors.Join(err, os.RemoveAll(e.scratch))
	}
	return err
}

// newID is above all that the engine has had, also those of a statement that a crash cut short.
func (e *Engine) newID() int64 {
	e.lastID = max(e.lastID+1, time.Now().UnixMicro())
	return e.lastID
}

// snapshot lists the queries, in a slice that never changes.
func (e *Engine) snapshot() []*query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.queries
}

// find also knows the queries that were over a short while ago.
func (e *Engine) find(name string) (*query, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, q := range slices.Backward(slices.Concat(e.over, e.queries)) {
		if strings.EqualFold(q.Name, name) {
			return q, nil
		}
	}
	return nil, errorOf(ErrNotFound, "there is no query `%s`", name)
}

// Wait returns once a query is over: with nil if it has ended, and otherwise with why not.
func (e *Engine) Wait(ctx context.Context, query string) error {
	q, err := e.find(query)
	if err != nil {
		return err
	}
	return q.hub.wait(ctx)
}

// Inferring is Session.Inferring for the statement that is being compiled.
func (e *Engine) Inferring() (address string, part float64) {
	address, part = e.session.Inferring()
	return e.secrets.scrub(address), part
}

// AdvanceTo moves the virtual clock, as ADVANCE TIME TO does.
func (e *Engine) AdvanceTo(ctx context.Context, t time.Time) error {
	_, err := e.Exec(ctx, "ADVANCE TIME TO "+timeLiteral(t.UnixNano()))
	return err
}

// Script writes the catalog as a script for a folder. With History it has the inserted rows too.
// A literal secret is still in it, unless the engine has a state folder, which takes none.
func (e *Engine) Script(ctx context.Context, folder string) (string, error) {
	if err := e.lock(ctx); err != nil {
		return "", err
	}
	defer e.unlock()
	return e.definitions.Script(cmp.Or(folder, ".")), nil
}
