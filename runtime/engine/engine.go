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
	"github.com/weir-cql/weir/runtime/operator"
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
	// MostMemory, if set, is the size that the process's heap must stay below.
	MostMemory int64
	// Feedback says that a source may wait for what the job itself sends.
	Feedback bool
	// Whole makes a query that fails stop the others too.
	Whole bool
	// State is set if the job takes checkpoints. The job closes its store.
	State *State
	Owner Owner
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
	// A job has a keeper if it keeps its state, and otherwise receipts.
	keeper   *keeper
	receipts *receipts
	cancel   context.CancelCauseFunc
	fault    error
	// told has the notices given so far, which a second attempt does not repeat.
	told map[string]bool

	// results has each output's, and stopped the errors of the outputs that have been stopped.
	results  []*results
	stopped  []error
	memory   memoryWatch
	gatherer gatherer
	// urgent says that a source waits to be acknowledged.
	urgent bool
	closed bool
	// replaying mutes the row errors of a journal, which were reported before.
	replaying bool
	// replayed has how many rows each node has given again for a journal.
	replayed map[*plan.Node]int64
	// visits wait to be called on the job's goroutine.
	visits      chan func()
	checkpoints CheckpointStatus
}

// New prepares a job. It connects to nothing.
func New(config Config) (*Job, error) {
	config.Workers, config.Shards = max(config.Workers, 1), max(config.Shards, 1)
	if config.BatchRows == 0 {
		config.BatchRows = defaultBatchRows
	}
	j := &Job{config: config, workers: make(workers, config.Workers), wake: make(chan struct{}, 1), told: map[string]bool{},
		visits: make(chan func(), mostVisits)}
	if config.State != nil {
		j.keeper = newKeeper(j)
	}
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
	j.planInputs()
	if j.gatherer = newGatherer(j); mayTrust && j.worthTrying() {
		j.trial = &trial{}
	}
	if j.keeper != nil {
		if err := j.keeper.restore(mayTrust); err != nil {
			return err
		}
	}
	if err = j.planOutlets(); err == nil && j.keeper != nil {
		j.keeper.followMovedFiles()
	} else if err == nil {
		j.receipts = newReceipts(j)
	}
	return err
}

// BadRows returns how many bad rows there have been.
func (j *Job) BadRows() int64 { return j.badRows.Load() }

// Run works until the input ends, or ctx does. In that case it returns nil, and gives nothing for
// windows that are not complete.
func (j *Job) Run(ctx context.Context) error {
	err := j.attempt(ctx)
	if errors.Is(err, errDistrust) && ctx.Err() == nil {
		if err = j.prepare(false); err == nil {
			err = j.attempt(ctx)
		}
	}
	if ctx.Err() != nil && (errors.Is(err, context.Cause(ctx)) || errors.Is(err, errDistrust)) {
		err = nil
	}
	for _, o := range j.outlets {
		if closing := o.close(); err == nil {
			err = o.blame(closing)
		}
	}
	err = errors.Join(err, j.Close())
	for _, in := range j.inputs {
		// These readers have stayed open for the last acknowledgement.
		if _, lasts := in.reader.(contract.Acknowledger); lasts {
			in.close()
		}
	}
	return errors.Join(append(j.stopped, err)...)
}

// Close lets go of the state folder. Run does so too.
func (j *Job) Close() error {
	if j.keeper == nil || j.closed {
		return nil
	}
	j.closed = true
	return j.keeper.close()
}

// Application returns the lasting name that the job has from its state, or "".
func (j *Job) Application() string {
	if j.keeper == nil {
		return ""
	}
	return j.keeper.Store.Last.Application
}

func (j *Job) attempt(stopped context.Context) error {
	ctx, abort := context.WithCancelCause(stopped)
	j.mutex.Lock()
	j.cancel = abort
	j.mutex.Unlock()
	var readers sync.WaitGroup
	defer readers.Wait()
	defer abort(nil)
	if err := j.open(ctx, stopped, &readers); stopped.Err() != nil && errors.Is(err, stopped.Err()) {
		// A signal gives the context a cause of its own, which connectors need not pass on.
		return nil
	} else if err != nil {
		return err
	}
	j.graph.Start()
	defer j.abandonWhenDone(ctx, stopped)()
	if j.keeper != nil {
		// The sinks need one before their first rows.
		j.keeper.checkpointNow()
	}
	if ready := j.config.Owner.Ready; ready != nil && ctx.Err() == nil {
		ready(ctx)
	}
	j.drive(ctx)
	if j.trial != nil {
		j.conclude(ctx)
	}
	if clean := ctx.Err() == nil || stopped.Err() != nil; j.keeper != nil {
		j.keeper.end(clean)
	} else {
		j.receipts.end(clean)
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	fault := j.fault
	j.fault = nil
	return fault
}

// open starts the sources first, so that a wrong one leaves every destination untouched.
func (j *Job) open(ctx, stopped context.Context, readers *sync.WaitGroup) error {
	for _, in := range j.inputs {
		if err := in.open(ctx, readers); err != nil {
			return j.blameSource(in.source, err)
		}
	}
	for _, o := range j.outlets {
		if err := o.open(stopped); err != nil {
			return o.blame(err)
		}
	}
	return nil
}

// abandonWhenDone cuts the graph's work short when an attempt is over, until the result is called.
// A stopped job that keeps its state, or has messages to acknowledge, first has a while to reach a point at which it can be saved.
func (j *Job) abandonWhenDone(ctx, stopped context.Context) func() bool {
	// The next attempt replaces these, and may do so before the function below runs.
	running, saves := j.graph, j.keeper != nil || j.receipts != nil
	return context.AfterFunc(ctx, func() {
		// After a bad row that stops the run, the rows before it still go through.
		if _, badRow := errors.AsType[*BadRowError](context.Cause(ctx)); badRow {
			return
		}
		if saves && stopped.Err() != nil {
			time.AfterFunc(stopGrace/2, running.Abandon)
		} else {
			running.Abandon()
		}
	})
}

// abort ends the run with an error. Any goroutine may call it.
func (j *Job) abort(err error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.cancel(err); j.fault == nil {
		j.fault = err
	}
	if errors.Is(err, errDistrust) {
		return
	}
	for _, o := range j.outlets {
		o.hurry()
	}
}

// failed reports whether the attempt has been aborted.
func (j *Job) failed() bool {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.fault != nil
}

func (j *Job) drive(ctx context.Context) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for ctx.Err() == nil && !j.finished() {
		in, next := j.nextPiece(ctx, j.heartbeats(ticker))
		if next != nil {
			taken := next.rows.Batch.Len()
			in.take(next)
			j.takeMore(ctx, taken)
		}
		j.advanceTime()
		j.pushGathered()
		j.graph.Settle()
		j.faults.advance()
		j.isolateFaults()
		for _, o := range j.outlets {
			o.flush()
			o.finishIfEnded()
		}
		if j.keeper != nil {
			j.keeper.tick()
		}
		j.receipts.tick()
		j.attendToOwner(ctx)
	}
}

// finished reports whether every output has ended, as it may before its input does.
func (j *Job) finished() bool {
	for _, r := range j.results {
		if r.until != column.Forever {
			return false
		}
	}
	return j.trial == nil || !slices.ContainsFunc(j.inputs, func(in *input) bool { return in.sorted && !in.ended })
}

// push gives a scan some rows, or nil, and says how far it has come.
func (j *Job) push(scan *plan.Node, rows *column.Batch, p operator.Progress) {
	if j.keeper != nil {
		j.keeper.push(scan, rows, p)
	} else {
		j.graph.Push(scan, rows, p)
	}
}
