package weir

import (
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// Progress is how far a job has come.
type Progress struct {
	RowsIn  int64 `json:"rows_in"`
	RowsOut int64 `json:"rows_out"`
	BadRows int64 `json:"bad_rows"`
	// EventTime is that of the newest row of the source that is furthest behind, or column.Dawn.
	EventTime int64 `json:"event_time_ns"`
	// Live says that the input may never end, and Current that its time should keep up with the clock.
	Live    bool `json:"live"`
	Current bool `json:"current"`
	// Stopped says that time stands still after a replay.
	Stopped bool `json:"stopped"`
	// Sorting says that a finite source is being read whole, before any of it is used.
	Sorting bool `json:"sorting"`
	// Done is the part of the files or the backlog that has been worked through, if Measured.
	Done     float64 `json:"done"`
	Measured bool    `json:"measured"`
}

// plus adds the progress of a later run.
func (p Progress) plus(later Progress) Progress {
	later.RowsIn, later.RowsOut, later.EventTime = p.RowsIn+later.RowsIn, p.RowsOut+later.RowsOut, max(p.EventTime, later.EventTime)
	return later
}

// ProgressOf looks at a job. Any goroutine may call it.
func ProgressOf(job *Job) Progress {
	p := progressOf(job, job.Plan().Outputs...)
	for _, s := range job.Sources() {
		if s.Sorting {
			// None is taken until all are read.
			p.RowsIn += s.Rows - s.Taken
		}
	}
	return p
}

func progressOf(job *Job, outputs ...*plan.Output) Progress {
	p := Progress{BadRows: job.BadRows(), EventTime: column.Forever, Done: 1}
	var roots []*plan.Node
	for _, output := range outputs {
		if roots = append(roots, output.Node); output.Edge == nil {
			p.RowsOut += job.Node(output.Node).Rows
		}
	}
	read := plan.Under(roots...)
	for _, s := range job.Sources() {
		if !slices.ContainsFunc(s.Scans, func(scan *plan.Node) bool { return read[scan] }) {
			continue
		}
		p.Live, p.Sorting, p.Stopped = p.Live || s.Live, p.Sorting || s.Sorting, p.Stopped || s.Stopped
		if s.Source.Kind != plan.UnitSource && s.Source.Kind != plan.EdgeSource {
			p.RowsIn += s.Taken
		}
		if s.Newest > plan.Beginning && !s.Source.Untimed() && !s.Source.Table {
			p.EventTime = min(p.EventTime, s.Newest)
			p.Current = p.Current || s.Live && s.Source.Kind == plan.AddressSource
		}
		if done, ok := partDone(job, s); ok {
			p.Done, p.Measured = min(p.Done, done), true
		}
	}
	if p.EventTime == column.Forever {
		p.EventTime = column.Dawn
	}
	return p
}

// smallestBacklog keeps a live source that is only a fetch behind from showing progress.
const smallestBacklog = 20_000

func partDone(job *Job, s engine.SourceStatus) (part float64, measured bool) {
	measurer, ok := s.Reader.(contract.Measurer)
	if !ok {
		return 0, false
	}
	done, total := measurer.Measure()
	if total == 0 || s.Live && (total-done < smallestBacklog || caughtUp(s)) {
		return 0, false
	}
	part = float64(done) / float64(total)
	// After sorting, all has been read and none of it used.
	if scan := s.Scans[0]; !s.Live && !s.Sorting && s.Rows > 0 {
		part *= min(float64(job.Node(scan).Rows)/float64(s.Rows), 1)
	}
	return part, true
}

func caughtUp(s engine.SourceStatus) bool {
	return len(s.Partitions) > 0 && !slices.ContainsFunc(s.Partitions, func(p engine.PartitionStatus) bool { return !p.CaughtUp })
}
