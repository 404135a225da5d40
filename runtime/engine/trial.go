package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/order"
)

// Sorting the input is cheaper than a trial that withholds more than this.
const (
	mostTrialErrors   = 10_000
	trialRowsPerInput = 4
	trialRowsAnyway   = 1 << 20
)

var errDistrust = errors.New("the input must be sorted first")

// trial runs a job as if its files were in order of time, which most are. It withholds all results
// until their ends prove that. Otherwise the job starts again, and sorts them.
type trial struct {
	spool    order.Spool
	spooling sync.WaitGroup
	// turns bounds the results that wait to be spooled.
	turns    []chan struct{}
	withheld []*withheld
	rows     int64
	bad      []contract.BadRow
	passed   bool
	// delivered counts the parcels that have been sent since it passed.
	delivered int
}

// withheld is one parcel's rows.
type withheld struct {
	sink   string
	shapes []int
	blocks []order.Block
}

func (j *Job) worthTrying() bool {
	inputs := j.inputs
	if j.keeper != nil && !j.keeper.allowsTrial() {
		return false
	}
	return slices.ContainsFunc(inputs, func(in *input) bool { return in.sorted }) && !slices.ContainsFunc(inputs, func(in *input) bool {
		traits := in.from.Traits()
		return !traits.Finite || !traits.Repeatable || traits.Remote
	})
}

// continues reports whether a batch follows the rows before it in order.
func (in *input) continues(b *column.Batch) bool {
	return b.Len() == 0 || b.Steps[0].Time >= in.lanes[0].newest && order.InOrder(b)
}

func (j *Job) withhold(o *outlet, parts []contract.Part) {
	t, w := j.trial, &withheld{sink: o.key, blocks: make([]order.Block, len(parts))}
	for _, part := range parts {
		w.shapes = append(w.shapes, part.Shape)
		t.rows += int64(part.Batch.Len())
	}
	allowed := int64(trialRowsAnyway)
	for _, in := range j.inputs {
		allowed += trialRowsPerInput * in.given
	}
	if t.rows > allowed {
		j.abort(errDistrust)
		return
	}
	if len(t.turns) == j.workers.depth() {
		<-t.turns[0]
		t.turns = t.turns[1:]
	}
	done := make(chan struct{})
	t.withheld, t.turns = append(t.withheld, w), append(t.turns, done)
	t.spooling.Add(1)
	j.workers.start(done, func() {
		defer t.spooling.Done()
		for i, part := range parts {
			var err error
			if w.blocks[i], err = t.spool.Put(part.Batch); err != nil {
				j.abort(err)
			}
		}
		o.recycle(parts)
	})
}

// conclude ends a trial, and sends what it withheld if nothing has gone wrong.
func (j *Job) conclude(ctx context.Context) {
	t := j.trial
	t.spooling.Wait()
	defer func() {
		t.spooling.Wait()
		// Nothing in the spool is needed any more.
		_ = t.spool.Close()
	}()
	if ctx.Err() != nil {
		return
	}
	j.mutex.Lock()
	t.passed = true
	j.mutex.Unlock()
	for _, bad := range t.bad {
		j.tellBadRow(bad)
	}
	for t.delivered < len(t.withheld) && ctx.Err() == nil {
		w := t.withheld[t.delivered]
		o := j.outlets[slices.IndexFunc(j.outlets, func(o *outlet) bool { return o.key == w.sink })]
		parts := make([]contract.Part, len(w.shapes))
		t.spooling.Add(1)
		o.encode(parts, func() (err error) {
			defer t.spooling.Done()
			for i, shape := range w.shapes {
				parts[i] = contract.Part{Shape: shape, Batch: o.results[shape].emptyBatch()}
				err = errors.Join(err, t.spool.Get(w.blocks[i], parts[i].Batch))
			}
			return err
		})
		if t.delivered++; j.keeper != nil {
			j.keeper.changed = true
			j.keeper.tick()
		}
	}
}

// tellOnce gives a finite source's notice, unless an earlier attempt has.
func (j *Job) tellOnce(message string) {
	j.mutex.Lock()
	told := j.told[message]
	j.told[message] = true
	j.mutex.Unlock()
	if !told {
		j.config.Notify(message)
	}
}
