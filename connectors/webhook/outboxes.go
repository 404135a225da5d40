package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/weir-cql/weir/connectors/store"
)

// The names of logs and values in the store.
const (
	outboxPrefix  = "outbox/"
	faultPrefix   = "fault/"
	lastNumberKey = "last fault"
)

// All stands for the numbers of all faults.
const All = -1

// ErrNoFault is the error for a number that no fault has.
var ErrNoFault = errors.New("there is no such fault")

// Fault is a row whose retries have run out.
type Fault struct {
	Number int64
	// Address has no secret.
	Address  string
	Attempts int
	// Error is that of the last attempt.
	Error string
	// First and Last are the times of attempts, in nanoseconds.
	First, Last int64
	// Key has the values of the key's columns, as JSON with commas between them. It is empty without the option.
	Key, Body string
	// Held counts the later rows of the key, which wait for this one.
	Held int64
	// Marked says that it is to be retried when its query next runs.
	Marked bool
}

// Outcome is what became of a fault.
type Outcome string

// The outcomes.
const (
	Delivered Outcome = "delivered"
	// Failed faults stay, with one more attempt and a new Error.
	Failed Outcome = "failed"
	// Marked faults could not be tried, since the address or its options have a secret, which is never stored.
	Marked  Outcome = "marked to be retried when its query next runs"
	Aborted Outcome = "aborted"
)

// Result is the answer to Retry or Abort for one fault.
type Result struct {
	Fault
	Outcome Outcome
}

// Outboxes is those of one store on disk. A process has one for each store.
type Outboxes struct {
	open store.Opener
	dial Dial

	mutex      sync.Mutex
	store      *store.Store
	outboxes   map[string]*outbox
	lastNumber int64
}

// NewOutboxes opens the store only when it first needs it. Dial, which may be nil, is for
// the deliveries of Retry and Abort while their query is not running.
func NewOutboxes(open store.Opener, dial Dial) *Outboxes { return &Outboxes{open: open, dial: dial} }

// load reads the outboxes and their faults, once. The caller holds the mutex.
func (b *Outboxes) load() error {
	if b.store != nil {
		return nil
	}
	s, err := b.open()
	if err != nil {
		return err
	}
	b.outboxes = map[string]*outbox{}
	for _, name := range s.Keys(outboxPrefix) {
		b.outboxes[name] = newOutbox(s, name, b)
		if b.outboxes[name].record, _, err = store.Get[outboxRecord](s, name); err != nil {
			return err
		}
	}
	for _, key := range s.Keys(faultPrefix) {
		record, _, err := store.Get[faultRecord](s, key)
		number, notNumber := strconv.ParseInt(key[len(faultPrefix):], 10, 64)
		if err != nil || notNumber != nil || b.outboxes[record.Outbox] == nil {
			return cmp.Or(err, fmt.Errorf("the record of %s: %w", key, store.ErrDamaged))
		}
		b.outboxes[record.Outbox].add(&fault{number: number, faultRecord: record})
	}
	for _, o := range b.outboxes {
		// A crash may have come between the removal of a row and that of its fault.
		if err := o.eachBody(o.sortedFaults(), func(f *fault, body []byte) {
			if body == nil {
				o.resolve(f)
			}
		}); err != nil {
			return err
		}
	}
	if b.lastNumber, _, err = store.Get[int64](s, lastNumberKey); err == nil {
		b.store = s
	}
	return err
}

func (b *Outboxes) all() ([]*outbox, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	err := b.load()
	return slices.SortedFunc(maps.Values(b.outboxes), func(x, y *outbox) int { return cmp.Compare(x.name, y.name) }), err
}

func (b *Outboxes) of(s *settings) (*outbox, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.load(); err != nil {
		return nil, err
	}
	name := outboxPrefix + b.store.Fingerprint(s.identity())
	if b.outboxes[name] == nil {
		b.outboxes[name] = newOutbox(b.store, name, b)
	}
	return b.outboxes[name], nil
}

func (b *Outboxes) newNumber() int64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.lastNumber++
	store.Set(b.store, lastNumberKey, b.lastNumber)
	return b.lastNumber
}

// Faults lists the faults by number.
func (b *Outboxes) Faults() (faults []Fault, err error) {
	outboxes, err := b.all()
	for i := 0; i < len(outboxes) && err == nil; i++ {
		o := outboxes[i]
		o.mutex.Lock()
		if err = o.countHeld(); err == nil {
			err = o.eachBody(o.sortedFaults(), func(f *fault, body []byte) { faults = append(faults, o.describe(f, body)) })
		}
		o.mutex.Unlock()
	}
	slices.SortFunc(faults, func(x, y Fault) int { return cmp.Compare(x.Number, y.Number) })
	return faults, err
}

// Left counts the faults, and the other rows that are not delivered, for the closing message of a run.
// It does not open the store, and gives zeros if no webhook and no command has.
func (b *Outboxes) Left() (faults, rows int64) {
	b.mutex.Lock()
	outboxes := slices.Collect(maps.Values(b.outboxes))
	b.mutex.Unlock()
	for _, o := range outboxes {
		o.mutex.Lock()
		faults, rows = faults+int64(len(o.faults)), rows+o.cursor.Count()-int64(len(o.faults))
		o.mutex.Unlock()
	}
	return faults, rows
}

// Retry makes one attempt at a fault, or at All, and waits for the outcome. The rows that were held then
// go on: with their query if it is running, and otherwise before Retry returns.
func (b *Outboxes) Retry(ctx context.Context, number int64) ([]Result, error) {
	return b.command(ctx, number, func(o *outbox, c *courier, f *fault) (result Result, err error) {
		if c != nil {
			return c.retry(ctx, f)
		}
		return o.change(f, Marked, func() {
			f.Marked = true
			o.save(f)
		})
	})
}

// Abort drops the row of a fault, or of All. The rows that were held go on as after Retry, or, if
// that would need a secret, when their query next runs.
func (b *Outboxes) Abort(ctx context.Context, number int64) ([]Result, error) {
	return b.command(ctx, number, func(o *outbox, _ *courier, f *fault) (Result, error) {
		return o.change(f, Aborted, func() { o.resolve(f) })
	})
}

func (o *outbox) change(f *fault, outcome Outcome, do func()) (result Result, err error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	err = o.eachBody([]*fault{f}, func(_ *fault, body []byte) {
		do()
		result = Result{o.describe(f, body), outcome}
	})
	return result, err
}

// action is done to one fault. The courier is nil if there can be none.
type action func(*outbox, *courier, *fault) (Result, error)

func (b *Outboxes) command(ctx context.Context, number int64, act action) (results []Result, err error) {
	outboxes, err := b.all()
	for i := 0; i < len(outboxes) && err == nil; i++ {
		var own []Result
		own, err = outboxes[i].command(ctx, number, act)
		results = append(results, own...)
	}
	if err == nil && results == nil && number != All {
		err = fmt.Errorf("%w: %d", ErrNoFault, number)
	}
	slices.SortFunc(results, func(x, y Result) int { return cmp.Compare(x.Number, y.Number) })
	return results, err
}

func (o *outbox) chosen(number int64) ([]*fault, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if number == All {
		return o.sortedFaults(), o.countHeld()
	} else if f := o.faults[number]; f != nil {
		return []*fault{f}, o.countHeld()
	}
	return nil, nil
}

func (o *outbox) command(ctx context.Context, number int64, act action) (results []Result, err error) {
	// An outbox without such a fault is not waited for.
	if faults, err := o.chosen(number); len(faults) == 0 || err != nil {
		return nil, err
	}
	release, err := o.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	faults, err := o.chosen(number)
	if err != nil {
		return nil, err
	}
	c, err := o.join(nil, nil)
	running := c != nil
	if !running {
		// Stored options that no longer work, such as a certificate's file that is gone, are left to the query too.
		c, _ = o.joinAsStored()
	}
	freed := false
	for i := 0; i < len(faults) && err == nil; i++ {
		var result Result
		if result, err = act(o, c, faults[i]); result.Outcome != "" {
			results, freed = append(results, result), freed || result.Held > 0 && result.Outcome != Failed
		}
	}
	if err = cmp.Or(err, o.store.Sync()); c == nil {
		return results, err
	}
	if freed && !running && err == nil {
		c.start()
		if err = c.settle(ctx, o.log.End()); errors.Is(err, ctx.Err()) {
			err = nil
		}
	}
	return results, cmp.Or(err, o.leave(c))
}

func (o *outbox) joinAsStored() (*courier, error) {
	o.mutex.Lock()
	endpoint := o.record.Endpoint
	o.mutex.Unlock()
	if endpoint == nil {
		return nil, nil
	}
	s, err := readSettings(*endpoint)
	if err != nil {
		return nil, err
	}
	return o.join(s, o.owner.dial)
}
