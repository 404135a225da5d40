package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

const (
	// jobsFolder is where a state folder has the checkpoints of an engine's jobs.
	jobsFolder = "jobs"
	// quickCheckpoints is the time between those that cost little, or that other queries wait for.
	quickCheckpoints = 100 * time.Millisecond
)

// group is the queries that share a job. It stops at a checkpoint, and goes on from there, whenever they change.
type group struct {
	engine *Engine
	id     int64
	// folder is empty until the job has needed one.
	folder string
	run    *run
	// held has the sources that could not go on from a checkpoint, and so stay open between runs.
	held map[*plan.Source]*heldSource
	// written has, for the bond of each file that a shared run has opened, the queries that write it.
	written map[string][]*query
}

func (e *Engine) group(id int64) *group {
	if e.groups[id] == nil {
		e.groups[id] = &group{engine: e, id: id, held: map[*plan.Source]*heldSource{}, written: map[string][]*query{}}
	}
	return e.groups[id]
}

// run is a group's job from one start to its end.
type run struct {
	group *group
	// queries run, and the state of the known ones is kept.
	queries, known []*query
	named          map[string]*query
	execution      *Execution
	// shared says that the instances of an application share the work, and stays that they would if its state were not here.
	shared, stays bool
	// parts has what their tasks run, by name.
	parts  map[string][]*plan.Output
	ctx    context.Context
	cancel context.CancelFunc
	// opened is closed when the sources and sinks are open, and decided when the run may go on or has been given up.
	opened, decided chan struct{}
	goesOn          bool
	// returned is closed when err is set, and done when the queries' states are too.
	returned, done chan struct{}
	err            error

	mutex   sync.Mutex
	readers []*feedReader
	sizes   map[*plan.Node]int64
	sized   time.Time
	counted map[*query]taskCounts
}

// follow makes the job run those of the group's queries that should.
func (g *group) follow(members []*query) {
	e := g.engine
	for {
		wanted := slices.DeleteFunc(slices.Clone(members), func(q *query) bool { state := e.stateOf(q); return state == Paused || state == Failed })
		if r := g.run; r != nil && !isClosed(r.done) && !slices.ContainsFunc(r.queries, func(q *query) bool { return !slices.Contains(wanted, q) }) {
			g.release(r.queries)
			return
		} else if r != nil {
			// A failure is noted with its queries.
			_ = g.stop()
			continue
		}
		r, err := g.start(wanted, members)
		if err == nil {
			if r != nil {
				r.decide(true)
			}
			g.release(wanted)
			return
		}
		e.fail(wanted, err)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// release closes the held sources that none of some queries reads.
func (g *group) release(queries []*query) {
	for source, held := range g.held {
		if !slices.ContainsFunc(queries, func(q *query) bool { return slices.Contains(q.sources, source) }) {
			held.close()
			delete(g.held, source)
		}
	}
}

// start returns nil if none of the queries has anything left to do. The job takes no row until it is decided.
func (g *group) start(queries, known []*query) (*run, error) {
	e := g.engine
	ended := func(q *query) bool { return e.stateOf(q) == Ended }
	if !slices.ContainsFunc(queries, func(q *query) bool { return !ended(q) }) {
		return nil, nil
	}
	// A query that has ended still has its columns in a CSV file.
	queries = slices.DeleteFunc(slices.Clone(queries), func(q *query) bool {
		return ended(q) && (q.Destination == nil || onBroker(q.Destination) || q.Subscriptions() != nil)
	})
	r := &run{group: g, queries: queries, known: known, named: map[string]*query{}, counted: map[*query]taskCounts{},
		opened: make(chan struct{}), decided: make(chan struct{}), returned: make(chan struct{}), done: make(chan struct{})}
	for _, q := range queries {
		r.named[q.Name] = q
	}
	r.ctx, r.cancel = context.WithCancel(e.ctx)
	if err := r.prepare(); err != nil {
		r.cancel()
		return nil, err
	}
	if r.execution.Job == nil {
		r.parts = r.execution.parts()
		close(r.opened)
	}
	g.run = r
	go r.work()
	return r, nil
}

func (r *run) prepare() (err error) {
	e, first := r.group.engine, r.queries[0]
	var planned []*Query
	var outputs []*plan.Output
	for _, q := range r.queries {
		if err := e.deniedTo(q); err != nil {
			return engine.Blamed(err, q.Name)
		}
		planned, outputs = append(planned, q.Query), append(outputs, &q.Output)
	}
	s, printer := e.session.derived(r), Printer{Trace: first.trace, BadRow: r.badRow}
	if first.bare {
		s.options.Browse, s.options.State = true, nil
		var job *Job
		if first.recording != nil {
			job, err = first.recording.prepare(s, printer, first)
		} else {
			job, err = s.NewPassingJob(printer, first.Query)
		}
		r.execution = &Execution{Job: job, run: job.Run}
		return err
	}
	// Without a state folder the instances of an application keep their checkpoints on Kafka alone, as those of weir run do.
	pipes, shared := slices.ContainsFunc(r.queries, (*query).pipes), e.wouldShare(r.queries)
	if shared {
		if r.stays, err = r.group.keepsStateHere(r.known); err == nil {
			err = r.checkHeaders(outputs)
		}
		if shared = !r.stays; err != nil {
			return err
		}
	}
	if r.shared = shared; e.config.State != "" || !shared {
		if s.options.State, err = r.group.state(); err != nil {
			return err
		}
	}
	for i := 0; shared && i < len(r.queries); i++ {
		// A replaced query starts afresh. The tasks reset only those that have changed.
		s.options.Reset = append(s.options.Reset, r.queries[i].Name)
	}
	if !shared && (pipes || e.config.State == "") {
		s.options.CheckpointEvery = cmp.Or(s.options.CheckpointEvery, quickCheckpoints)
	}
	r.execution, err = s.Prepare(printer, planned...)
	return err
}

// state gives the job its folder, in a temporary one if the engine has none.
func (g *group) state() (_ *State, err error) {
	e := g.engine
	if e.config.State != "" {
		g.folder = jobFolder(e.session.options.State.Folder, g.id)
		return &State{Folder: g.folder}, nil
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.scratch == "" {
		e.scratch, err = os.MkdirTemp("", "weir-")
	}
	g.folder = jobFolder(e.scratch, g.id)
	return &State{Folder: g.folder, Disk: scratchDisk{}}, err
}

func jobFolder(state string, id int64) string {
	return filepath.Join(state, jobsFolder, strconv.FormatInt(id, 10))
}

// scratchDisk spares the syncs of checkpoints that end with the process.
type scratchDisk struct{ checkpoint.RealDisk }

type scratchFile struct{ contract.File }

func (d scratchDisk) OpenFile(path string, flag int, mode fs.FileMode) (contract.File, error) {
	file, err := d.RealDisk.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return scratchFile{file}, nil
}

func (scratchDisk) SyncFolder(string) error { return nil }
func (scratchFile) Sync() error             { return nil }

func (r *run) decide(goesOn bool) {
	e := r.group.engine
	if r.goesOn = goesOn; goesOn {
		e.mutex.Lock()
		for i, q := range r.queries {
			q.run, q.output = r, i
		}
		e.mutex.Unlock()
		for _, q := range r.queries {
			q.hub.startShares(r.shared)
		}
	} else {
		r.cancel()
	}
	close(r.decided)
}

// awaitDecision reports whether the run goes on.
func (r *run) awaitDecision(ctx context.Context) bool {
	select {
	case <-r.decided:
		return r.goesOn
	case <-ctx.Done():
		return false
	}
}

func (r *run) work() {
	e := r.group.engine
	if r.execution.Job == nil && !r.awaitDecision(r.ctx) {
		r.err = r.execution.Close()
	} else {
		r.err = r.execution.Run(r.ctx)
	}
	stopped := r.ctx.Err() != nil
	if stopped && errors.Is(r.err, context.Canceled) {
		// A destination was too slow for the last checkpoint, so the next run goes on from the one before.
		r.err = nil
	}
	close(r.returned)
	r.cancel()
	if <-r.decided; r.goesOn {
		for _, q := range r.queries {
			e.leaveRun(q)
		}
		e.mutex.Lock()
		e.checkpoints = r.addCheckpoints(e.checkpoints)
		e.mutex.Unlock()
		if r.err != nil {
			e.fail(r.queries, r.err)
		}
		for _, q := range r.queries {
			if r.err == nil && !stopped {
				e.conclude(q, nil)
			}
		}
	}
	close(r.done)
	e.tidySoon()
}

// stop returns once the job has taken its last checkpoint.
func (g *group) stop() error {
	r := g.run
	if r == nil {
		return nil
	}
	ran := !isClosed(r.done)
	if r.execution.Job == nil {
		// The tasks take their counts with them.
		for _, q := range r.queries {
			r.sharedProgress(q)
		}
	}
	r.cancel()
	<-r.done
	if g.run = nil; ran {
		return r.err
	}
	return nil
}

// fail marks the queries that an error is about, and their companions. The others can go on.
func (e *Engine) fail(queries []*query, err error) {
	blamed, whole := engine.Blame(err)
	for _, q := range queries {
		if cause := cmp.Or(blamed[q.Name], whole); cause != nil {
			e.conclude(q, cause)
		}
	}
	for _, q := range queries {
		if blamed[q.Name] == nil || whole != nil {
			continue
		}
		for _, other := range companionsOf(q, queries) {
			e.conclude(other, fmt.Errorf("it shares a subscription or a CSV file with %s, which has failed", q.Name))
		}
	}
}

// conclude notes that a query has ended, or with an error that it has failed.
func (e *Engine) conclude(q *query, err error) {
	err = e.secrets.scrubError(err)
	e.mutex.Lock()
	changes := q.state == Running || q.state == Ended && err != nil
	if changes {
		if q.state, q.err = Ended, err; err != nil {
			q.state = Failed
		}
	}
	e.mutex.Unlock()
	if !changes {
		return
	} else if err == nil {
		q.letGo()
	}
	q.hub.end(err)
}

// owner connects the job to the engine.
func (r *run) owner(outputs []*plan.Output) engine.Owner {
	if r.shared {
		return engine.Owner{}
	}
	e := r.group.engine
	return engine.Owner{
		Quiet: !slices.ContainsFunc(sourcesRead(outputs), func(s *plan.Source) bool { return s.Kind == plan.AddressSource }),
		Ready: func(ctx context.Context) {
			if !isClosed(r.opened) {
				close(r.opened)
			}
			r.awaitDecision(ctx)
		},
		Ended: func(output *plan.Output, err error) {
			e.conclude(r.named[output.Name], err)
			e.tidySoon()
		}}
}

// source returns what the job reads in place of a session's source.
func (r *run) source(source *plan.Source, made func() (contract.Source, error)) (contract.Source, error) {
	if source.Kind == plan.ErrorSource && r.shared {
		return nil, nil
	} else if f := r.group.engine.feedFor(source); f != nil {
		return &feedView{feed: f, run: r}, nil
	} else if traits := source.Traits; r.queries[0].bare || r.shared || traits.Finite || traits.Resumable || !traits.Consumed {
		return made()
	}
	if r.group.held[source] == nil {
		inner, err := made()
		if err != nil {
			return nil, err
		}
		r.group.held[source] = &heldSource{Source: inner}
	}
	return r.group.held[source], nil
}

// destination returns nil for an address.
func (r *run) destination(output *plan.Output, endpoint *plan.Endpoint) (destination contract.Destination, key string) {
	if output == nil {
		// A dead letter has one writer.
		taken := func(q *query) bool { return !q.bare && slices.Contains(q.bonds(), fileBond(endpoint)) }
		if r.queries[0].bare && slices.ContainsFunc(r.group.engine.snapshot(), taken) {
			return &hubSink{hub: newHub(QueryInfo{Shape: engine.DeadLetterShape(endpoint)}), run: r}, fileBond(endpoint)
		}
		return nil, ""
	}
	switch q := r.named[output.Name]; {
	case q == nil:
	case q.pipe != nil:
		return &pipe{feed: q.pipe}, q.key()
	case endpoint == nil && r.shared:
		return plainDestination{&hubSink{hub: q.hub, run: r}}, q.key()
	case endpoint == nil:
		return &hubSink{hub: q.hub, run: r}, q.key()
	}
	return nil, ""
}

// plainDestination takes no part in checkpoints.
type plainDestination struct{ contract.Destination }

// ownState leaves in a checkpoint only the state of the group's queries, and lets each find no other than its own.
func (r *run) ownState(last *checkpoint.Checkpoint, outputs []*plan.Output) {
	prefixes, running := map[string]bool{}, map[string]bool{}
	for _, q := range r.known {
		prefixes[q.key()] = true
	}
	for _, output := range outputs {
		key := r.named[output.Name].key()
		output.Fingerprint, output.Repeats, running[key] = key+" "+output.Fingerprint, false, true
	}
	var parts []checkpoint.Part
	used, unused := map[string]bool{}, map[string]bool{}
	for _, part := range last.Parts {
		parts = part.AppendOnly(parts, func(saved *checkpoint.Query) bool {
			key := ownerOf(saved)
			if used[saved.Sink], unused[saved.Sink] = used[saved.Sink] || prefixes[key], true; !running[key] {
				// A query that replaces it has its name.
				saved.Name = key
			}
			return prefixes[key]
		})
	}
	for sink := range unused {
		if !used[sink] {
			delete(last.Sinks, sink)
		}
	}
	last.Parts = parts
}

// ownerOf returns the key of the query that some state was saved for.
func ownerOf(saved *checkpoint.Query) string {
	key, _, _ := strings.Cut(saved.Fingerprint, " ")
	return key
}

func (r *run) badRow(bad BadRow) {
	e := r.group.engine
	q := r.named[bad.Query]
	// An INSERT's operators go by its address or its target, as they did before it got a name.
	if at := slices.IndexFunc(r.queries, func(q *query) bool { return q.Destination != nil && q.planned.Query == bad.Query }); q == nil && bad.Query != "" && at >= 0 {
		q = r.queries[at]
	}
	if q == nil {
		q = r.queries[max(0, slices.IndexFunc(r.queries, func(q *query) bool {
			return slices.ContainsFunc(q.sources, func(s *plan.Source) bool { return s.Name == bad.Source })
		}))]
	}
	bad = e.secrets.scrubRow(bad)
	e.badRows.add(bad)
	if q.hub.badRow(bad); e.config.BadRow != nil {
		e.config.BadRow(bad)
	}
}
