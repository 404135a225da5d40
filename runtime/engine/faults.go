package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/order"
)

// faults takes each bad row to the job's owner, to its stream's dead letter address, and to the stream of errors.
type faults struct {
	job         *Job
	deadLetters map[*plan.Source]*results
	// blamed has the source that a node's row errors count against.
	blamed map[*plan.Node]*plan.Source
	halted bool

	// scans read the stream of errors. Its rows are gathered in fresh, and then wait to be in order.
	scans    []*plan.Node
	fresh    *column.Batch
	waiting  *order.Merger
	progress operator.Progress
	// repeated sources are read again for a new query. A resumed stream of errors has their bad rows from the first reading.
	repeated []*plan.Source
	resumed  bool
}

// BadRowError ends a run whose stream has on_error = 'fail'.
type BadRowError struct{ contract.BadRow }

func (e *BadRowError) Error() string {
	return fmt.Sprintf("stopped at a bad row, as on_error asks: %s: %s", e.Position, e.Reason)
}

// ErrorValues returns a bad row as a row of the stream of errors.
func ErrorValues(bad contract.BadRow) []lang.Value {
	return []lang.Value{{Text: bad.Source}, {Text: bad.Position}, {Text: bad.Query, Null: bad.Query == ""}, {Text: bad.Reason}, {Text: bad.Raw}}
}

func (f *faults) listen(scan *plan.Node) {
	if f.scans = append(f.scans, scan); f.fresh == nil {
		types := (&plan.Node{Columns: plan.ErrorColumns()}).Types()
		f.fresh, f.waiting = column.NewBatch(types), order.NewMerger(types)
		f.progress = operator.Progress{Until: column.Dawn, Horizon: column.Dawn}
	}
}

func (f *faults) planDeadLetters() error {
	f.deadLetters, f.blamed = map[*plan.Source]*results{}, map[*plan.Node]*plan.Source{}
	for _, in := range f.job.inputs {
		if in.source.DeadLetter == nil || f.deadLetters[in.source] != nil {
			continue
		}
		var err error
		if _, f.deadLetters[in.source], err = f.job.resultsFor(nil, in.source.DeadLetter, DeadLetterShape(in.source.DeadLetter)); err != nil {
			return err
		}
	}
	return nil
}

// blame picks, of the sources under a node, the one whose options say most about its bad rows.
func (f *faults) blame(n *plan.Node) *plan.Source {
	if f.blamed[n] != nil {
		return f.blamed[n]
	}
	best := -1
	plan.Walk([]*plan.Node{n}, func(under *plan.Node) {
		scan, ok := under.Op.(*plan.Scan)
		if !ok {
			return
		}
		weight := 0
		for _, matters := range []bool{scan.Source.Kind == plan.ErrorSource, scan.Source.FailOnError, scan.Source.DeadLetter != nil, !scan.Source.Table} {
			if weight *= 2; matters {
				weight++
			}
		}
		if weight > best {
			best, f.blamed[n] = weight, scan.Source
		}
	})
	return f.blamed[n]
}

func (f *faults) failed(failure graph.Failure) {
	if f.job.replaying {
		return
	}
	source := f.blame(failure.Node)
	bad := contract.BadRow{Query: failure.Node.Query, Position: "the row at " + timeText(failure.Time), Reason: failure.Reason, Raw: failure.Row}
	if source.Untimed() || failure.Time == plan.Beginning {
		bad.Position = "a row"
	}
	f.report(source, bad, failure.Time)
}

// report takes in a bad row that belongs at a time, and returns whether the run goes on.
func (f *faults) report(source *plan.Source, bad contract.BadRow, at int64) bool {
	if f.halted {
		return false
	}
	bad.Source = source.Name
	if trial := f.job.trial; trial == nil {
		f.job.tellBadRow(bad)
	} else if trial.bad = append(trial.bad, bad); source.FailOnError || len(trial.bad) > mostTrialErrors {
		f.halted = true
		f.job.abort(errDistrust)
		return false
	}
	if at <= plan.Beginning {
		at = 0
	}
	if f.job.live {
		at = time.Now().UnixNano()
	}
	if letters := f.deadLetters[source]; letters != nil {
		letters.rows.AppendRow(column.Step{Time: at}, column.Enter, ErrorValues(bad)...)
	}
	// An error in reading errors is not fed back, which would never end.
	if f.fresh != nil && source.Kind != plan.ErrorSource && (!f.resumed || !slices.Contains(f.repeated, source)) {
		f.fresh.AppendRow(column.Step{Time: max(at, f.progress.Until)}, column.Enter, ErrorValues(bad)...)
	}
	if source.FailOnError {
		f.halted = true
		f.job.abort(f.job.blameSource(source, &BadRowError{bad}))
	}
	return !f.halted
}

func (j *Job) tellBadRow(bad contract.BadRow) {
	j.badRows.Add(1)
	j.lastBad.Store(&bad)
	j.config.BadRow(bad)
}

// advance moves the stream of errors on: with the clock in a live job, and otherwise with the slowest source.
func (f *faults) advance() {
	if f.fresh == nil {
		return
	}
	until, horizon, ended := column.Forever, column.Dawn, true
	for _, l := range f.job.lanes {
		until, horizon, ended = min(until, l.progress.Until), max(horizon, l.newest, f.job.config.LastInstant), ended && l.ended
	}
	if f.job.live && !ended {
		until = time.Now().UnixNano()
	}
	f.waiting.Add(0, f.fresh)
	f.fresh.Reset()
	for more := true; more; {
		// Rows that wait are in memory, so taking them cannot fail.
		rows, _ := f.waiting.Take(until)
		reached, before := until, f.progress
		if more = rows.Len() > 0; more {
			reached = rows.Steps[rows.Len()-1].Time
		}
		if f.progress.Until = max(f.progress.Until, reached); reached != column.Forever {
			horizon = max(horizon, reached)
		}
		f.progress.Horizon = max(f.progress.Horizon, horizon)
		for _, scan := range f.scans {
			if more || f.progress != before {
				f.job.push(scan, rows, f.progress)
			}
		}
	}
}
