package engine

import (
	"fmt"
	goruntime "runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// isolateFaults stops the queries that have crashed or outgrown the memory, and lets the others go on.
func (j *Job) isolateFaults() {
	for _, crash := range j.graph.Crashes() {
		j.stopQueries(func(output *plan.Output) bool { return plan.Under(output.Node)[crash.Node] }, crash.Err)
	}
	if live, over := j.memory.exceeds(j.config.MostMemory); over {
		j.stopLargest(live)
	}
}

// memoryWatch looks at the heap after each collection.
type memoryWatch struct {
	next   time.Time
	cycles uint64
}

const memoryWatchPeriod = 10 * time.Millisecond

// exceeds reports whether what is in use is over half the limit. State doubles as it grows, so that is the last safe moment.
func (w *memoryWatch) exceeds(limit int64) (live int64, over bool) {
	if limit == 0 || time.Now().Before(w.next) {
		return 0, false
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(samples)
	live, cycles := int64(samples[0].Value.Uint64()), samples[1].Value.Uint64()
	over = live > limit/2 && cycles != w.cycles
	w.next, w.cycles = time.Now().Add(memoryWatchPeriod), cycles
	return live, over
}

func (j *Job) stopLargest(live int64) {
	sizes := j.sizes()
	var largest *plan.Output
	var most, all int64
	for _, size := range sizes {
		all += size
	}
	for i, output := range j.config.Plan.Outputs {
		var size int64
		plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) { size += sizes[n] })
		if size > most && !j.results[i].stopped {
			largest, most = output, size
		}
	}
	// Otherwise the memory is another job's, or that of a checkpoint on its way.
	if largest == nil || all < max(live, j.config.MostMemory/2)/3 {
		return
	}
	j.stopQueries(func(output *plan.Output) bool { return output == largest },
		fmt.Errorf("its state of %s is the largest, and half of --max-memory (%s) is in use, which leaves no room to grow; EXPLAIN shows what it keeps",
			humanize.IBytes(uint64(most)), humanize.IBytes(uint64(j.config.MostMemory))))
	goruntime.GC()
}

// stopQueries ends some outputs with an error. Those that commit to the same sink stop with them,
// since what they have all delivered since the last checkpoint can only be taken back together.
func (j *Job) stopQueries(which func(*plan.Output) bool, cause error) {
	if j.trial != nil {
		j.abort(errDistrust)
		return
	}
	outputs := j.config.Plan.Outputs
	// The other queries would acknowledge messages that such a query has not had, or wait for its rows for ever.
	if at := slices.IndexFunc(outputs, func(o *plan.Output) bool { return which(o) && (o.Subscriptions() != nil || j.config.Whole) }); at >= 0 {
		j.abort(blamed{fmt.Errorf("the query %s has been stopped: %w", outputs[at].Name, cause), []string{outputs[at].Name}})
		return
	}
	var stopping []*plan.Output
	var remaining []*plan.Node
	var sinks []*outlet
	for i, output := range outputs {
		if o := j.results[i].outlet; which(output) && !j.results[i].stopped && o.commits() {
			sinks = append(sinks, o)
		}
	}
	for i, output := range outputs {
		r := j.results[i]
		switch {
		case r.stopped:
			continue
		case which(output):
			j.reportStop(output, fmt.Errorf("the query %s has been stopped: %w", output.Name, cause))
		case slices.Contains(sinks, r.outlet):
			j.reportStop(output, fmt.Errorf("the query %s has been stopped, since it shares its destination with one that failed", output.Name))
		default:
			remaining = append(remaining, output.Node)
			continue
		}
		r.stopped, r.until, r.rows, stopping = true, column.Forever, column.NewBatch(r.types), append(stopping, output)
	}
	if j.keeper != nil {
		j.keeper.setAside(stopping)
	}
	for _, o := range sinks {
		if !slices.ContainsFunc(o.results, func(r *results) bool { return !r.stopped }) && o.close() != nil {
			j.abort(o.err)
		}
	}
	j.graph.KeepOnly(remaining)
	j.dropLanes(remaining)
}

func (j *Job) reportStop(output *plan.Output, err error) {
	j.stopped = append(j.stopped, blamed{err, []string{output.Name}})
	if ended := j.config.Owner.Ended; ended != nil {
		ended(output, err)
	} else if len(j.stopped) < len(j.results) {
		j.config.Notify(err.Error() + "; the other queries go on")
	}
}

// dropLanes stops reading for the scans that no query needs any more.
func (j *Job) dropLanes(roots []*plan.Node) {
	needed := plan.Under(roots...)
	for _, l := range j.lanes {
		if !needed[l.scan] {
			j.mutex.Lock()
			l.mode = unordered
			j.mutex.Unlock()
			l.waiting.Clear()
		}
	}
	for _, in := range j.inputs {
		in.ended = in.ended || !slices.ContainsFunc(in.lanes, func(l *lane) bool { return needed[l.scan] })
	}
}
