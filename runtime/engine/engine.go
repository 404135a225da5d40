// Package engine runs a plan against its sources and sinks. It alone owns goroutines, queues and
// the machine's clock: sources are decoded and results encoded on all workers, and one goroutine
// puts rows in order and drives the graph. Every queue is bounded and blocks.
package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
)

// Config is what a job needs.
type Config struct {
	Plan *plan.Graph
	// Sources has each source that the plan reads. Without one for the bad rows, the job feeds that stream its own.
	Sources map[*plan.Source]contract.Source
	// Destination says where an output goes, or a dead letter, which has a nil output. Those with
	// the same key share one sink.
	Destination func(output *plan.Output, endpoint *plan.Endpoint) (d contract.Destination, key string, err error)
	// WholeInstants gives every sink all of an instant at once, as a trace needs.
	WholeInstants bool
	// Workers decode and encode, and Shards run each keyed operator.
	Workers, Shards int
	// BatchRows, if set, is the most rows that enter the graph at a time.
	BatchRows int
	// LastInstant is how far a virtual clock took the script, or column.Dawn.
	LastInstant int64
	Notify      contract.Notify
	// BadRow is told of each bad row, on the job's own goroutine.
	BadRow func(contract.BadRow)
}

const (
	// defaultBatchRows keeps a batch in the processor's cache on its way through the graph.
	defaultBatchRows = 4096
	// mostHeld is how many rows may wait for a live source before the sources ahead of it are left unread.
	mostHeld = 1 << 20
	// heartbeat is how often time is looked at while no live source has news.
	heartbeat = 50 * time.Millisecond
)

// Job is a plan that runs.
type Job struct {
	config  Config
	workers workers
	live    bool
	badRows atomic.Int64
	lastBad atomic.Pointer[contract.BadRow]

	// mutex guards what Status reads.
	mutex   sync.Mutex
	graph   *graph.Graph
	inputs  []*input
	lanes   []*lane
	outlets []*outlet
	faults  *faults
	wake    chan struct{}
	trial   *trial
	cancel  context.CancelCauseFunc
	// told has the notices given so far, which a second attempt does not repeat.
	told map[string]bool
}

// New prepares a job. It connects to nothing.
func New(config Config) (*Job, error) {
	config.Workers, config.Shards = max(config.Workers, 1), max(config.Shards, 1)
	if config.BatchRows == 0 {
		config.BatchRows = defaultBatchRows
	}
	j := &Job{config: config, workers: make(workers, config.Workers), wake: make(chan struct{}, 1), told: map[string]bool{}}
	return j, j.prepare(true)
}

// prepare makes the graph and its ends, as they are before any row. With mayTrust, it starts a trial if it can.
func (j *Job) prepare(mayTrust bool) (err error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.faults, j.inputs, j.lanes, j.trial = &faults{job: j}, nil, nil, nil
	if j.graph, err = graph.New(j.config.Plan, j.config.Shards, j.faults.failed); err != nil {
		return err
	}
	if j.planInputs(); mayTrust && worthTrying(j.inputs) {
		j.trial = &trial{}
	}
	return j.planOutlets()
}

// BadRows returns how many bad rows there have been.
func (j *Job) BadRows() int64 { return j.badRows.Load() }

// Run works until the input ends, or ctx does. In that case it returns nil, and gives nothing for
// windows that are not complete.
func (j *Job) Run(ctx context.Context) error {
	err := j.attempt(ctx)
	if errors.Is(err, errDistrust) {
		if err = j.prepare(false); err == nil {
			err = j.attempt(ctx)
		}
	}
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	for _, o := range j.outlets {
		if closing := o.close(); err == nil {
			err = closing
		}
	}
	return err
}

func (j *Job) attempt(stopped context.Context) error {
	ctx, abort := context.WithCancelCause(stopped)
	j.mutex.Lock()
	j.cancel = abort
	j.mutex.Unlock()
	var readers sync.WaitGroup
	defer readers.Wait()
	defer abort(nil)
	// Sources come first, so that a wrong one leaves every destination untouched.
	for _, in := range j.inputs {
		if err := in.open(ctx, &readers); err != nil {
			return err
		}
	}
	for _, o := range j.outlets {
		if err := o.open(stopped); err != nil {
			return err
		}
	}
	j.drive(ctx)
	if j.trial != nil {
		j.conclude(ctx)
	}
	return context.Cause(ctx)
}

// abort ends the run with an error. Any goroutine may call it.
func (j *Job) abort(err error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.cancel(err)
}

func (j *Job) drive(ctx context.Context) {
	j.graph.Start()
	running := j.graph
	defer context.AfterFunc(ctx, func() {
		// After a bad row that stops the run, the rows before it still go through.
		if _, badRow := errors.AsType[*BadRowError](context.Cause(ctx)); !badRow {
			running.Abandon()
		}
	})()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for ctx.Err() == nil && !j.finished() {
		in, next := j.nextPiece(ctx, ticker.C)
		if next != nil {
			in.take(next)
		}
		j.advanceTime()
		j.graph.Settle()
		j.faults.advance()
		for _, o := range j.outlets {
			o.flush()
		}
	}
}

// finished reports whether every output has ended, as it may before its input does.
func (j *Job) finished() bool {
	for _, output := range j.config.Plan.Outputs {
		if _, until := j.graph.Count(output.Node); until != column.Forever {
			return false
		}
	}
	return j.trial == nil || !slices.ContainsFunc(j.inputs, func(in *input) bool { return in.sorted && !in.ended })
}

// nextPiece waits for input, of the source that is furthest behind if it can. Among finite sources
// it always does, so that their results come in one order. It returns nil if time should be looked at.
func (j *Job) nextPiece(ctx context.Context, heartbeats <-chan time.Time) (*input, *piece) {
	var behind *input
	for _, in := range j.inputs {
		if !in.ended && (behind == nil || in.behind(behind)) {
			behind = in
		}
	}
	if behind == nil {
		return nil, nil
	}
	if !j.live {
		return behind, await(ctx, behind.pieces)
	}
	for {
		if next := poll(ctx, behind.pieces); next != nil {
			if other, waiting := j.starved(ctx, behind); waiting != nil {
				other.take(waiting)
			}
			return behind, next
		}
		if other, waiting := j.starved(ctx, behind); waiting != nil {
			return other, waiting
		}
		select {
		case <-j.wake:
		case <-heartbeats:
			return nil, nil
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// starved returns a waiting piece of the source whose turn was longest ago, unless too many rows are held.
func (j *Job) starved(ctx context.Context, except *input) (*input, *piece) {
	var oldest *input
	for _, in := range j.inputs {
		if in != except && !in.ended && len(in.pieces) > 0 && (oldest == nil || in.served.Before(oldest.served)) {
			oldest = in
		}
	}
	if oldest == nil || j.graph.Held() > mostHeld {
		return nil, nil
	}
	return oldest, poll(ctx, oldest.pieces)
}

// workers bounds how many pieces are decoded or encoded at once.
type workers chan struct{}

// start does some work as soon as a worker is free, and then closes done.
func (w workers) start(done chan<- struct{}, work func()) {
	go func() {
		w <- struct{}{}
		work()
		<-w
		close(done)
	}()
}

// depth is the length of a queue that keeps all workers busy.
func (w workers) depth() int { return 2*cap(w) + 2 }
