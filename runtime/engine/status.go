package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/operator"
)

// SourceStatus is how far one source has been read.
type SourceStatus struct {
	Source *plan.Source
	// Scans are the nodes that it feeds.
	Scans []*plan.Node
	// Reader is nil until the source is open.
	Reader    contract.Reader
	Rows, Bad int64
	Live      bool
	// Newest is the time of the latest row that has entered the plan, or column.Dawn.
	Newest int64
	// Sorting says that the whole input is being read, to put it in order.
	Sorting bool
	// Stopped says that the source is idle after a replay, so that its time stands still.
	Stopped    bool
	Partitions []PartitionStatus
}

// PartitionStatus is how far one partition has come.
type PartitionStatus struct {
	// Time is that of its newest row, or column.Dawn.
	Time int64
	// CaughtUp says that it is read to its end, and Idle that it holds back no other.
	CaughtUp, Idle bool
}

// Sources says how far each source is. Any goroutine may call it.
func (j *Job) Sources() []SourceStatus {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	var all []SourceStatus
	for _, in := range j.inputs {
		status := SourceStatus{Source: in.source, Reader: in.reader, Rows: in.read.Load(), Bad: in.bad.Load(), Live: in.live, Sorting: in.sorting.Load() || in.sorted && j.trial != nil && !j.trial.passed}
		status.Newest = in.lanes[0].shownNewest.Load()
		watched := in.lanes[0]
		for _, l := range in.lanes {
			if status.Scans = append(status.Scans, l.scan); l.mode == reordered {
				watched = l
			}
		}
		status.Stopped = watched.group.stopped
		for _, part := range watched.partitions {
			status.Partitions = append(status.Partitions, PartitionStatus{part.time, !part.confirmed.IsZero(), watched.idle(part) || in.source.Edge != nil && !part.idleAt.IsZero()})
		}
		all = append(all, status)
	}
	return all
}

// NodeStatus is how far one operator has come.
type NodeStatus struct {
	// Rows counts what it has given.
	Rows int64
	// Until is the first instant that it has not completed: column.Dawn at first, and column.Forever at the end.
	Until int64
}

// Node says how far one of the plan's nodes is. Any goroutine may call it.
func (j *Job) Node(n *plan.Node) NodeStatus {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	rows, until := j.graph.Count(n)
	return NodeStatus{Rows: rows, Until: until}
}

// LastBadRow returns the latest bad row, or nil. Any goroutine may call it.
func (j *Job) LastBadRow() *contract.BadRow { return j.lastBad.Load() }

// Listen lends a receiver the rows of one of the plan's nodes, on the job's goroutine. It is called before Run.
func (j *Job) Listen(n *plan.Node, receiver func(*column.Batch)) {
	// The rows of a trial may be taken back, and a receiver's cannot.
	j.trial = nil
	j.graph.Listen(n, func(rows *column.Batch, _ operator.Progress) { receiver(rows) })
}

// Plan returns what the job runs.
func (j *Job) Plan() *plan.Graph { return j.config.Plan }

// CheckpointStatus describes a job's checkpoints.
type CheckpointStatus struct {
	Count int64
	// The last one was safe At a time, and Took so long.
	At   time.Time
	Took time.Duration
}

// Checkpoints says how many the job has taken. Any goroutine may call it.
func (j *Job) Checkpoints() CheckpointStatus {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.checkpoints
}

func (j *Job) noteCheckpoint(began time.Time) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.checkpoints = CheckpointStatus{j.checkpoints.Count + 1, time.Now(), time.Since(began)}
}

// Owner is what a job tells a program whose queries come and go. The zero value is told nothing.
type Owner struct {
	// Ready is called once all sources and sinks are open. No row is taken before it returns.
	Ready func(ctx context.Context)
	// Ended is told, on the job's goroutine, of a query that is complete or has failed while others go on.
	Ended func(output *plan.Output, err error)
	// Quiet says that the live sources give a piece whenever their time matters, so that an idle job may sleep.
	Quiet bool
}

// blamed is an error that only some queries are the cause of.
type blamed struct {
	error
	queries []string
}

func (b blamed) Unwrap() error { return b.error }

// Blamed makes an error that of one query.
func Blamed(err error, query string) error { return blamed{err, []string{query}} }

func (j *Job) blameSource(source *plan.Source, err error) error {
	return blamed{err, j.readersOf(source, func(*plan.Output, *plan.Source) bool { return true })}
}

func (o *outlet) blame(err error) error {
	if _, known := errors.AsType[blamed](err); known || err == nil {
		return err
	}
	b := blamed{error: err}
	for _, r := range o.results {
		if r.output != nil {
			b.queries = append(b.queries, r.output.Name)
		}
	}
	return b
}

// Blame sorts the error of a run into those of single queries, and one that is the whole job's.
func Blame(err error) (queries map[string]error, whole error) {
	queries = map[string]error{}
	var sort func(err error)
	sort = func(err error) {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, part := range joined.Unwrap() {
				sort(part)
			}
			return
		}
		b, _ := errors.AsType[blamed](err)
		if len(b.queries) == 0 {
			whole = errors.Join(whole, err)
		}
		for _, name := range b.queries {
			if queries[name] == nil {
				queries[name] = err
			}
		}
	}
	sort(err)
	return queries, whole
}

// mostVisits is how many visits may wait for the job's goroutine.
const mostVisits = 16

// visit calls a function between two pieces of input, and waits for that. The caller ends ctx when the job ends.
func (j *Job) visit(ctx context.Context, do func()) error {
	done := make(chan struct{})
	select {
	case j.visits <- func() { do(); close(done) }:
		j.nudge()
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Flush waits until what has come of the input so far has been delivered and committed.
func (j *Job) Flush(ctx context.Context) error { return j.visit(ctx, j.flush) }

func (j *Job) flush() {
	if k := j.keeper; k == nil {
		if _, err := j.prepareOutlets().flush(); err != nil {
			j.abort(err)
		}
	} else if k.wait(); k.changed {
		k.checkpointNow()
	}
}

// Sizes returns about how many bytes each node holds.
func (j *Job) Sizes(ctx context.Context) (map[*plan.Node]int64, error) {
	sizes := make(chan map[*plan.Node]int64, 1)
	if err := j.visit(ctx, func() { sizes <- j.sizes() }); err != nil {
		return nil, err
	}
	return <-sizes, nil
}

func (j *Job) sizes() map[*plan.Node]int64 {
	sizes := j.graph.Sizes()
	for _, l := range j.lanes {
		sizes[l.scan] += l.waiting.Bytes()
	}
	return sizes
}

// attendToOwner receives the visits that wait, and tells of the queries that have just ended.
func (j *Job) attendToOwner(ctx context.Context) {
	for len(j.visits) > 0 && ctx.Err() == nil {
		(<-j.visits)()
	}
	fresh := func(r *results) bool { return r.until == column.Forever && !r.stopped && !r.told }
	if j.config.Owner.Ended == nil || j.trial != nil || ctx.Err() != nil || !slices.ContainsFunc(j.results, fresh) || j.finished() {
		return
	}
	j.flush()
	for _, r := range j.results {
		if fresh(r) && !j.failed() {
			r.told = true
			j.config.Owner.Ended(r.output, nil)
		}
	}
}

// heartbeats returns nil while nothing but input could give the job work.
func (j *Job) heartbeats(ticker *time.Ticker) <-chan time.Time {
	if j.config.Owner.Quiet && (j.keeper == nil || !j.keeper.changed) {
		return nil
	}
	return ticker.C
}
