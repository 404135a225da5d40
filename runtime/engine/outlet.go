package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/operator"
)

// stopGrace is how long the results of a stopped job may still take to reach their destination.
const stopGrace = 5 * time.Second

// outlet is a sink with the queries that go to it. Results are encoded on any worker, and delivered in order.
type outlet struct {
	job         *Job
	key         string
	destination contract.Destination
	results     []*results

	sink      contract.Sink
	queue     chan *parcel
	delivered chan struct{}
	// delivering outlasts the job by stopGrace.
	delivering context.Context
	giveUp     context.CancelFunc
	err        error
	// unflushed says that rows have been sent since it was last prepared.
	finished, unflushed bool
}

// results is the rows of one query that have not been sent.
type results struct {
	shape contract.Shape
	types []lang.Type
	rows  *column.Batch
	spare sync.Pool
	until int64
	// ordered rows are in order of time, and whole ones are sent an instant at a time.
	ordered, whole bool
	outlet         *outlet
	// output is nil for dead letters.
	output *plan.Output
	// stopped is set once the query has failed, and told once the job's owner knows that it has ended.
	stopped, told bool
}

type parcel struct {
	delivery contract.Delivery
	done     chan struct{}
	// skipped, if set, is called in place of the delivery once the sink has failed.
	skipped func()
}

// ShapeOf describes an output's rows to its sink.
func ShapeOf(output *plan.Output) contract.Shape {
	return contract.Shape{Query: output.Name, Columns: output.Node.Columns, Bundles: output.Bundles, Changes: output.Changes, Ordered: output.Ordered}
}

// DeadLetterShape describes the bad rows that go to an address.
func DeadLetterShape(to *plan.Endpoint) contract.Shape {
	return contract.Shape{Query: lang.Redact(to.Address), Columns: plan.ErrorColumns()}
}

func (j *Job) planOutlets() error {
	for _, o := range j.outlets {
		o.results = nil
	}
	j.results = nil
	for _, output := range j.config.Plan.Outputs {
		o, r, err := j.resultsFor(output, output.Destination, ShapeOf(output))
		if err != nil {
			return err
		}
		_, r.until = j.graph.Count(output.Node)
		r.outlet, j.results = o, append(j.results, r)
		if err := j.keeper.restoreUnsent(len(j.results)-1, r); err != nil {
			return err
		}
		r.ordered, r.output = output.Order == plan.ByTime || output.Order == plan.Patiently, output
		r.whole = r.ordered && output.Edge == nil && (output.Changes || j.config.WholeInstants)
		j.graph.Listen(output.Node, func(rows *column.Batch, p operator.Progress) {
			if r.stopped {
				return
			}
			before := r.rows.Len()
			r.rows.AppendRange(rows, 0, rows.Len())
			if r.until = p.Until; r.rows.Len()/defaultBatchRows > before/defaultBatchRows {
				o.flush()
			}
		})
	}
	return j.faults.planDeadLetters()
}

func (j *Job) resultsFor(output *plan.Output, endpoint *plan.Endpoint, shape contract.Shape) (*outlet, *results, error) {
	destination, key, err := j.config.Destination(output, endpoint)
	if err != nil {
		return nil, nil, err
	}
	at := slices.IndexFunc(j.outlets, func(o *outlet) bool { return o.key == key })
	if at < 0 {
		at, j.outlets = len(j.outlets), append(j.outlets, &outlet{job: j, key: key, destination: destination})
		j.outlets[at].delivering, j.outlets[at].giveUp = context.WithCancel(context.Background())
	}
	r := &results{shape: shape, until: column.Dawn}
	for _, c := range shape.Columns {
		r.types = append(r.types, c.Type)
	}
	r.rows = column.NewBatch(r.types)
	j.outlets[at].results = append(j.outlets[at].results, r)
	return j.outlets[at], r, nil
}

// open starts the sink, unless an earlier attempt has. Once ctx ends, deliveries have only a little longer.
func (o *outlet) open(ctx context.Context) (err error) {
	if o.sink != nil {
		return nil
	}
	var shapes []contract.Shape
	for _, r := range o.results {
		shapes = append(shapes, r.shape)
	}
	if resumable, ok := o.destination.(contract.Resumable); ok && o.job.keeper != nil {
		o.sink, err = resumable.Resume(ctx, shapes, o.job.config.Notify, o.key, o.job.keeper.recoveryOf(o))
	} else {
		o.sink, err = o.destination.Open(ctx, shapes, o.job.config.Notify)
	}
	if err != nil {
		o.sink = nil
		return err
	}
	o.queue, o.delivered = make(chan *parcel, o.job.workers.depth()), make(chan struct{})
	context.AfterFunc(ctx, o.hurry)
	go o.deliver()
	return nil
}

func (o *outlet) hurry() { time.AfterFunc(stopGrace, o.giveUp) }

// inTurn calls a function after the deliveries so far, or skipped, if that is set, once the sink has failed.
func (o *outlet) inTurn(do contract.Delivery, skipped func()) {
	p := &parcel{delivery: do, done: make(chan struct{}), skipped: skipped}
	close(p.done)
	o.queue <- p
}

// finishIfEnded tells a sink, once, that all its rows have been sent.
func (o *outlet) finishIfEnded() {
	finisher, wants := o.sink.(contract.Finisher)
	if !wants || o.finished || o.job.trial != nil || slices.ContainsFunc(o.results, func(r *results) bool { return r.until != column.Forever }) {
		return
	}
	o.finished, o.job.urgent = true, true
	o.inTurn(func(context.Context) error {
		finisher.Finish()
		return nil
	}, nil)
}

func (o *outlet) commits() bool {
	_, resumable := o.destination.(contract.Resumable)
	return resumable && o.job.keeper != nil
}

func (o *outlet) deliver() {
	defer close(o.delivered)
	for p := range o.queue {
		if <-p.done; o.err == nil {
			if o.err = p.delivery(o.delivering); o.err != nil {
				o.job.abort(o.blame(o.err))
			}
		} else if p.skipped != nil {
			p.skipped()
		}
	}
}

// flush sends what is ready. In a finite job, the queries of one sink keep step, so that their
// rows mix in one order; in a live one, none waits for another.
func (o *outlet) flush() {
	together, inStep := column.Forever, !o.job.live && len(o.results) > 1
	for _, r := range o.results {
		if r.ordered {
			together = min(together, r.until)
		}
	}
	var parts []contract.Part
	for shape, r := range o.results {
		ready := r.rows.Len()
		if r.ordered && inStep {
			ready = r.rows.CountBefore(together)
		} else if r.whole {
			ready = r.rows.CountBefore(r.until)
		}
		if ready == 0 {
			continue
		}
		part := contract.Part{Shape: shape, Batch: r.detach(ready)}
		if r.ordered {
			parts = append(parts, part)
		} else {
			o.send([]contract.Part{part})
		}
	}
	if len(parts) > 0 {
		o.send(parts)
	}
}

func (r *results) emptyBatch() *column.Batch {
	b, _ := r.spare.Get().(*column.Batch)
	if b == nil {
		return column.NewBatch(r.types)
	}
	b.Reset()
	return b
}

// detach takes the first rows away.
func (r *results) detach(n int) *column.Batch {
	other := r.emptyBatch()
	other.AppendRange(r.rows, n, r.rows.Len())
	r.rows.Truncate(n)
	r.rows, other = other, r.rows
	return other
}

func (o *outlet) send(parts []contract.Part) {
	if k := o.job.keeper; k != nil && k.Lazy {
		k.changed = true
	}
	if o.job.trial != nil {
		o.job.withhold(o, parts)
	} else {
		o.encode(parts, func() error { return nil })
	}
}

// encode queues parts for delivery. A worker first calls fill, and then encodes them.
func (o *outlet) encode(parts []contract.Part, fill func() error) {
	p := &parcel{done: make(chan struct{})}
	o.unflushed = true
	o.job.workers.start(p.done, func() {
		if err := fill(); err != nil {
			p.delivery = func(context.Context) error { return err }
			return
		}
		p.delivery = o.sink.Encode(parts)
		o.recycle(parts)
	})
	o.queue <- p
}

func (o *outlet) recycle(parts []contract.Part) {
	for _, part := range parts {
		o.results[part.Shape].spare.Put(part.Batch)
	}
}

// close waits until all that was sent is safe.
func (o *outlet) close() error {
	defer o.giveUp()
	if o.sink == nil {
		return o.err
	}
	close(o.queue)
	<-o.delivered
	if err := o.sink.Close(o.delivering); o.err == nil {
		o.err = err
	}
	o.sink = nil
	return o.err
}
