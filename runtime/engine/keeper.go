package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// State is how a job takes checkpoints.
type State struct {
	Store *checkpoint.Store
	// Match says what the plan's outputs take up of the store's last checkpoint.
	Match checkpoint.Match
	// Every is the time between checkpoints. With 0 there is one after each piece of input, and the job waits for it.
	Every time.Duration
	// Inferred is stored with each checkpoint.
	Inferred map[string][]checkpoint.Column
	// Brokers says that some destination is on one.
	Brokers bool
	// Relays says that some is an edge.
	Relays bool
	// Lazy takes no checkpoint for the mere passing of time.
	Lazy bool
}

// keeper takes a job's checkpoints. It cuts between two pieces of input, on the job's goroutine,
// and another goroutine makes the cut safe and commits the sinks while the job goes on.
type keeper struct {
	*State
	job     *Job
	numbers map[*plan.Node]int
	journal journal
	spool   *checkpoint.Writer

	// sinks and running are those of the last checkpoint, and aside the parts that no query uses.
	sinks   map[string][]byte
	running checkpoint.Part
	aside   []checkpoint.Part

	// scans has what was restored for each input, and repeats the inputs whose source an older cohort reads too.
	scans   map[*input]checkpoint.Scan
	repeats map[*input]bool

	// subscriptions has the mark of each subscription that a job on this state has read.
	subscriptions map[string][]byte

	changed bool
	cuts    int
	due     time.Time
	// writing is closed when the checkpoint in hand is done with.
	writing chan struct{}
}

func newKeeper(j *Job) *keeper {
	k := &keeper{State: j.config.State, job: j, numbers: map[*plan.Node]int{}, sinks: map[string][]byte{},
		scans: map[*input]checkpoint.Scan{}, repeats: map[*input]bool{}, subscriptions: map[string][]byte{}}
	maps.Copy(k.subscriptions, k.Store.Last.Subscriptions)
	maps.Copy(k.sinks, k.Store.Last.Sinks)
	// A sink whose queries were all reset starts afresh, now or later, and so will not take over a file unasked.
	maps.DeleteFunc(k.sinks, func(key string, _ []byte) bool { return k.Match.Abandons(key) })
	k.aside = k.Match.Aside
	for number, n := range j.config.Plan.Nodes {
		k.numbers[n] = number
	}
	return k
}

// recoveryOf tells a sink where it stands.
func (k *keeper) recoveryOf(o *outlet) contract.Recovery {
	return contract.Recovery{Application: k.Store.Last.Application, Saved: k.sinks[o.key], Disk: k.Store.Disk}
}

func (k *keeper) checkpointNow() {
	k.cut()
	k.wait()
}

func (k *keeper) wait() {
	if k.writing != nil {
		<-k.writing
		k.writing = nil
	}
}

// tick starts a checkpoint if one is due, and the last is done with.
func (k *keeper) tick() {
	// An edge's receivers need to hear that its sender is idle.
	if !k.changed && !k.Relays || time.Now().Before(k.due) && !k.job.urgent {
		return
	}
	select {
	case <-k.writing:
		k.writing = nil
	default:
	}
	if k.writing == nil && k.changed {
		k.cut()
	} else if k.writing == nil {
		k.relayIdleness()
	}
	if k.Every == 0 {
		k.wait()
	}
}

// end waits for the checkpoint in hand, and after a clean end takes a last one. With a broker an empty
// one follows, so that the next run need not ask whether the rows were committed, which the broker forgets in time.
func (k *keeper) end(clean bool) {
	k.wait()
	if !clean || !k.changed && k.cuts < 2 {
		return
	}
	if k.checkpointNow(); k.Brokers {
		k.checkpointNow()
	}
}

func (k *keeper) close() error {
	k.wait()
	err := k.journal.close()
	if k.spool != nil {
		err = errors.Join(err, k.spool.Close())
	}
	return errors.Join(err, k.Store.Close())
}

// canCut reports whether the job is in a state that it could go on from.
func (k *keeper) canCut() bool {
	j := k.job
	// The bad rows of a source that is being sorted would be reported again.
	midSort := j.trial == nil && slices.ContainsFunc(j.inputs, func(in *input) bool { return in.sorted && in.mark == nil && in.bad.Load() > 0 })
	// Messages that cannot be read again in part are used whole or not at all.
	midUse := slices.ContainsFunc(j.inputs, func(in *input) bool {
		return in.sorted && in.mark != nil && !in.ended && in.source.Traits.Consumed && !in.source.Traits.Repeatable
	})
	return (!midSort || j.config.Feedback) && !midUse && !j.failed() && !j.graph.Abandoned()
}

// cut starts a checkpoint of the job as it is now.
func (k *keeper) cut() {
	if !k.canCut() {
		return
	}
	j, began := k.job, time.Now()
	part, toSync, err := k.part()
	if err != nil {
		j.abort(err)
		return
	}
	answers := j.prepareOutlets()
	c := &checkpoint.Checkpoint{Application: k.Store.Last.Application, Serial: k.Store.Serial(), Parts: k.aside, Inferred: k.Inferred}
	if len(part.Queries) > 0 {
		c.Parts = slices.Concat([]checkpoint.Part{part}, k.aside)
	}
	marks, tellTenants := k.marks(), j.tenantMarks()
	c.Subscriptions = maps.Clone(k.subscriptions)
	k.cuts++
	k.beside(marks, func() error {
		if err := k.write(c, toSync, answers); err != nil {
			return err
		}
		k.running = part
		j.noteCheckpoint(began)
		tellTenants()
		return nil
	})
}

// beside makes something safe while the job goes on, and then tells the brokers.
func (k *keeper) beside(reached marks, commit func() error) {
	j, done := k.job, make(chan struct{})
	j.urgent, k.changed, k.due, k.writing = false, false, time.Now().Add(k.Every), done
	go func() {
		defer j.nudge()
		defer close(done)
		if err := commit(); err != nil {
			j.abort(err)
			return
		}
		reached.acknowledge()
	}()
}

// write makes a checkpoint safe, and only then commits its sinks.
func (k *keeper) write(c *checkpoint.Checkpoint, toSync func() error, answers answers) error {
	err := toSync()
	pending, flushing := answers.flush()
	if err = cmp.Or(err, flushing); err != nil {
		return err
	}
	for o, p := range pending {
		k.sinks[o.key] = p.State
	}
	c.Sinks = maps.Clone(k.sinks)
	if err := k.Store.Write(c); err != nil {
		return err
	}
	for o, p := range pending {
		if p.Commit != nil {
			err = errors.Join(err, o.blame(p.Commit(o.delivering)))
		}
	}
	k.Store.Tidy()
	return err
}

// marks notes how far each source is, for its broker. Where several cohorts read one source, the one that reports its bad rows speaks for all.
func (k *keeper) marks() marks {
	all := marks{}
	for _, in := range k.job.inputs {
		if reader, ok := in.reader.(contract.Acknowledger); ok && in.mark != nil && !k.repeats[in] && (!in.sorted || in.ended) {
			if all[reader] = in.mark(); in.source.Subscribed() != "" {
				k.subscriptions[in.source.Subscribed()] = all[reader]
			}
		}
	}
	return all
}

// part describes the running queries, and returns what makes the files that it names safe.
func (k *keeper) part() (part checkpoint.Part, sync func() error, err error) {
	j := k.job
	part.Scans = map[int]checkpoint.Scan{}
	for _, l := range j.lanes {
		part.Scans[k.numbers[l.scan]] = l.save()
	}
	for _, scan := range j.faults.scans {
		part.Scans[k.numbers[scan]] = checkpoint.Scan{Until: j.faults.progress.Until, Horizon: j.faults.progress.Horizon, Waiting: j.faults.waiting.Save()}
	}
	for _, f := range j.graph.Doubtful() {
		part.Failures = append(part.Failures, checkpoint.Failure{Node: k.numbers[f.Node], Time: f.Time, Reason: []byte(f.Reason), Row: []byte(f.Row)})
	}
	for i, output := range j.config.Plan.Outputs {
		if !j.results[i].stopped {
			part.Queries = append(part.Queries, k.queryOf(output, j.results[i]))
		}
	}
	syncJournal, err := k.journal.cut(k.Store, j.graph, j.finished())
	part.Snapshot, part.Journal, part.Trial = k.journal.snapshot, k.journal.file(), k.saveTrial()
	return part, func() error {
		if part.Trial != nil {
			return errors.Join(k.spool.Sync(), syncJournal())
		}
		return syncJournal()
	}, err
}

func (k *keeper) queryOf(output *plan.Output, r *results) checkpoint.Query {
	q := checkpoint.Query{Name: output.Name, Fingerprint: output.Fingerprint, Cohort: output.Cohort, Order: uint8(output.Order),
		Sink: r.outlet.key, Unsent: new(column.Coder).Append(nil, r.rows), Ended: r.until == column.Forever, Subscriptions: output.Subscriptions()}
	q.Spent = q.Ended && (q.Subscriptions != nil || output.Repeats) || output.Forgetful()
	plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) {
		used := make([]bool, len(n.Columns))
		for c, t := range n.Types() {
			used[c] = column.LayoutOf(t) != column.NoLayout
		}
		q.Nodes, q.Used = append(q.Nodes, k.numbers[n]), append(q.Used, used)
	})
	return q
}

func (l *lane) save() checkpoint.Scan {
	saved := checkpoint.Scan{Ended: l.ended, Sorted: l.sorted && l.job.trial == nil, Given: l.given,
		Until: l.progress.Until, Horizon: l.progress.Horizon, Newest: l.newest, Loading: l.loading, Waiting: l.waiting.Save(),
		Repeats: l.job.keeper.repeats[l.input], DeadLetter: l.deadLetterKey()}
	// A subscription's mark, which may be large, is saved apart.
	if l.mark != nil && (!l.source.Traits.Consumed || saved.Sorted) {
		saved.Mark = l.mark()
	}
	for _, part := range l.partitions {
		saved.Partitions = append(saved.Partitions, checkpoint.Partition{Time: part.time, ReadAt: max(part.readAt.UnixMilli(), 0)})
	}
	return saved
}

func (l *lane) deadLetterKey() string {
	letters := l.job.faults.deadLetters[l.scan.Op.(*plan.Scan).Source]
	for _, o := range l.job.outlets {
		if slices.Contains(o.results, letters) {
			return o.key
		}
	}
	return ""
}

func (k *keeper) saveTrial() *checkpoint.Trial {
	t := k.job.trial
	if t == nil || t.passed && t.delivered == len(t.withheld) {
		return nil
	}
	t.spooling.Wait()
	saved := &checkpoint.Trial{Spool: checkpoint.File{Name: k.spool.Name, Size: t.spool.Size()}, Rows: t.rows, Delivered: t.delivered}
	for _, w := range t.withheld {
		parcel := checkpoint.Parcel{Sink: w.sink}
		for i, block := range w.blocks {
			parcel.Blocks = append(parcel.Blocks, checkpoint.Block{Shape: w.shapes[i], Offset: block.Offset, Size: block.Size, Sum: block.Sum})
		}
		saved.Withheld = append(saved.Withheld, parcel)
	}
	for _, bad := range t.bad {
		saved.Bad = append(saved.Bad, [5][]byte{[]byte(bad.Source), []byte(bad.Position), []byte(bad.Query), []byte(bad.Reason), []byte(bad.Raw)})
	}
	return saved
}

// setAside keeps the last saved state of some outputs, which have been stopped.
func (k *keeper) setAside(outputs []*plan.Output) {
	k.wait()
	k.changed = true
	k.aside = k.running.AppendOnly(slices.Clone(k.aside), func(q *checkpoint.Query) bool {
		return slices.ContainsFunc(outputs, func(o *plan.Output) bool { return o.Name == q.Name && o.Fingerprint == q.Fingerprint })
	})
}
