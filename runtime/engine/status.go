package engine

import (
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
	Reader contract.Reader
	// Rows counts those that have been decoded, and Taken those of them that the next run will not read again.
	Rows, Taken, Bad int64
	Live             bool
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
		status := SourceStatus{Source: in.source, Reader: in.reader, Rows: in.read.Load(), Taken: in.taken.Load(), Bad: in.bad.Load(), Live: in.live, Sorting: in.sorting.Load() || in.sorted && j.trial != nil && !j.trial.passed}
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
	// Rows counts what it has given in this run.
	Rows int64
	// Until is the first instant that it has not completed: column.Dawn at first, and column.Forever at the end.
	Until int64
}

// Node says how far one of the plan's nodes is. Any goroutine may call it.
func (j *Job) Node(n *plan.Node) NodeStatus {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	rows, until := j.graph.Count(n)
	return NodeStatus{Rows: rows - j.replayed[n], Until: until}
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
