package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// acknowledgeEvery bounds what a job without checkpoints handles again after a crash.
const acknowledgeEvery = 200 * time.Millisecond

// marks says how far some readers may tell their brokers that the job has come.
type marks map[contract.Acknowledger][]byte

func (m marks) acknowledge() {
	ctx, stop := context.WithTimeout(context.Background(), stopGrace)
	defer stop()
	for reader, mark := range m {
		reader.Acknowledge(ctx, mark)
	}
}

// receipts acknowledges messages in a job without checkpoints: once they have left their time
// windows, and all that came of them has been delivered. Its flushes also show a delivery that has
// failed while no more rows come. It is nil if nothing needs either.
type receipts struct {
	job  *Job
	owed map[*input]*debt
	due  time.Time
	// sending is closed when the acknowledgement in hand is done with.
	sending chan struct{}
}

// debt is the pieces of one source that have not been acknowledged, oldest first.
type debt struct {
	pieces []receipt
	// reaches has, for the results that depend on the order of rows, how long a row has an effect on them.
	reaches map[*results]int64
	// pressed says that the source will give no more until something is acknowledged.
	pressed, told bool
}

type receipt struct {
	mark func() []byte
	// newest is the time of the latest row up to here.
	newest int64
}

func newReceipts(j *Job) *receipts {
	owed := map[*input]*debt{}
	for _, in := range j.inputs {
		if !in.source.Traits.Consumed {
			continue
		}
		owed[in] = &debt{reaches: map[*results]int64{}}
		for _, r := range j.results {
			// What is not Resumable does not come again, so holding it back saves nothing.
			if r.ordered && in.source.Traits.Resumable && slices.Contains(r.output.Sources(), in.source) {
				owed[in].reaches[r] = reach(r.output.Node, map[*plan.Node]int64{})
			}
		}
	}
	if len(owed) == 0 && (!j.live || !slices.ContainsFunc(j.config.Plan.Outputs, func(o *plan.Output) bool { return o.Destination != nil && o.Destination.TakesMessages() })) {
		return nil
	}
	return &receipts{job: j, owed: owed}
}

// reach returns how long the time windows under a node hold a row.
func reach(n *plan.Node, known map[*plan.Node]int64) (longest int64) {
	if length, ok := known[n]; ok {
		return length
	}
	for _, input := range n.Inputs {
		longest = max(longest, reach(input, known))
	}
	var own int64
	switch op := n.Op.(type) {
	case *plan.Range:
		own = op.Length
	case *plan.Tumble:
		// One that follows an aggregate only labels its rows.
		if n.Inputs[0].Flow == plan.Stream {
			own = op.Length
		}
	case *plan.Session:
		own = op.Gap
	case *plan.Recognize:
		own = op.Length
	case *plan.Pace:
		own = op.Every
	}
	if own != plan.Endless {
		longest = column.Later(longest, own)
	}
	known[n] = longest
	return longest
}

// add notes a piece that an input has taken.
func (r *receipts) add(in *input, p *piece) {
	if r == nil || r.owed[in] == nil || in.mark == nil || in.sorted && !in.ended {
		return
	}
	d, newest := r.owed[in], column.Dawn
	if d.pressed = d.pressed || p.Urgent; len(d.pieces) > 0 {
		newest = d.pieces[len(d.pieces)-1].newest
	}
	for _, step := range p.rows.Batch.Steps {
		newest = max(newest, step.Time)
	}
	for _, l := range in.lanes {
		// A row that would be late may have been moved to the oldest open instant.
		if p.rows.Batch.Len() > 0 && l.mode == reordered && l.progress.Until != column.Forever {
			newest = max(newest, l.progress.Until)
		}
	}
	if last := len(d.pieces) - 1; last >= 0 && d.pieces[last].newest == newest {
		d.pieces = d.pieces[:last]
	}
	d.pieces = append(d.pieces, receipt{in.mark, newest})
}

// settled counts the pieces that can have no further effect.
func (d *debt) settled(in *input) int {
	unsettled := slices.IndexFunc(d.pieces, func(p receipt) bool {
		for r, reach := range d.reaches {
			if r.until != column.Forever && r.until <= column.Later(p.newest, reach) {
				return true
			}
		}
		// A LIMIT ends its query while rows still wait.
		return slices.ContainsFunc(in.lanes, func(l *lane) bool { return l.mode == reordered && l.waiting.Holds(column.Later(p.newest, 1)) }) &&
			len(d.reaches) > 0
	})
	if unsettled < 0 {
		return len(d.pieces)
	}
	return unsettled
}

func (r *receipts) tick() {
	if r == nil || time.Now().Before(r.due) && !r.job.urgent {
		return
	}
	if r.sending != nil {
		select {
		case <-r.sending:
		default:
			return
		}
	}
	r.send(true)
}

// send acknowledges what is settled, once the sinks have made it safe.
func (r *receipts) send(running bool) {
	j, settled := r.job, marks{}
	r.due, j.urgent = time.Now().Add(acknowledgeEvery), false
	for in, d := range r.owed {
		count := d.settled(in)
		if running && d.pressed && count == 0 && len(d.pieces) > 0 {
			if count = (len(d.pieces) + 1) / 2; !d.told {
				d.told = true
				j.config.Notify(fmt.Sprintf("the windows over %s hold more messages than its broker lets wait, so some are acknowledged "+
					"before their window ends; with --state a restart would not lose them", in.source.Name))
			}
		}
		if reader, ok := in.reader.(contract.Acknowledger); ok && count > 0 {
			settled[reader], d.pieces = d.pieces[count-1].mark(), d.pieces[count:]
		}
		d.pressed = false
	}
	unflushed := slices.ContainsFunc(j.outlets, func(o *outlet) bool { return o.unflushed })
	if len(settled) == 0 && (!unflushed || !running) || j.failed() || j.graph.Abandoned() {
		return
	}
	answers, done := j.prepareOutlets(), make(chan struct{})
	r.sending = done
	go func() {
		defer j.nudge()
		defer close(done)
		if _, err := answers.flush(); err != nil {
			j.abort(err)
			return
		}
		settled.acknowledge()
	}()
}

// end waits for the acknowledgement in hand, and after a clean end sends a last one.
func (r *receipts) end(clean bool) {
	if r == nil {
		return
	}
	if r.wait(); clean {
		r.send(false)
		r.wait()
	}
}

func (r *receipts) wait() {
	if r.sending != nil {
		<-r.sending
	}
}
