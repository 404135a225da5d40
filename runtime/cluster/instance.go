// Package cluster runs one application on several processes. The planner's stages are cut into
// tasks, each an ordinary job with checkpoints of its own. The hub lists the instances, carries the
// checkpoints and the edges, and commits all that a task has done since its last checkpoint or none of it.
package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

const (
	// WholeStage has the one task of an application that is not split.
	WholeStage = "whole"
	// mostKeyedTasks bounds the watermarks that each sender writes.
	mostKeyedTasks = 32
	// resizeEvery is how often the sources' partitions are counted.
	resizeEvery = time.Second
	// restartPause keeps a task that fails again and again from taking a core.
	restartPause = 200 * time.Millisecond
	// quietFor is the least time between two notices about one task.
	quietFor = time.Minute
)

// Config is what an instance needs.
type Config struct {
	Who
	Stages []*plan.Stage
	// Job has what all the tasks' jobs have in common. Its Destination is asked for all but the edges.
	Job engine.Config
	// Source makes one that is not an edge. It returns nil for those that a job makes itself.
	Source func(*plan.Source) (contract.Source, error)
	// Subscribe, if set, has the broker keep a source's messages for all its selector groups.
	Subscribe func(context.Context, *plan.Source) error
	// CheckpointEvery, unless it is 0, replaces the defaults.
	CheckpointEvery time.Duration
	// Unreachable, if set, reports whether an error is that of a source or destination that may come back.
	Unreachable func(error) bool
	// Followed says that the relations without an address are shown as they stand. A task's rows of one then enter its destination
	// when the task starts here, and leave when it moves away or fails. Otherwise the destination gets only the changes.
	Followed bool
	// Reset names the queries whose state may be dropped if they have changed.
	Reset []string
	// Inferred has the columns that were inferred for each address, which all later instances are to use.
	Inferred map[string][]checkpoint.Column
}

// Instance is one process of an application.
type Instance struct {
	config  Config
	member  *member
	commons *commons
	slots   map[taskID]*slot
	working sync.WaitGroup
	// attending ends when the instance is stopped, and fail ends its work.
	attending context.Context
	fail      context.CancelCauseFunc

	mutex sync.Mutex
	jobs  map[taskID]*engine.Job
	fault error
}

// slot is an instance's work on one task, as its owner or its standby.
type slot struct {
	active bool
	stop   context.CancelFunc
	done   chan struct{}
	// warm is what a standby has read of the checkpoints, once it is done.
	warm *mirror
}

// New prepares an instance. It connects to nothing.
func New(config Config) *Instance {
	return &Instance{config: config, slots: map[taskID]*slot{}, jobs: map[taskID]*engine.Job{}}
}

// Jobs lists those of the tasks that it runs now. Any goroutine may call it.
func (in *Instance) Jobs() []*engine.Job {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return slices.Collect(maps.Values(in.jobs))
}

// Run has a process take part in some applications until ctx ends or one fails, and then hands its tasks over.
func Run(ctx context.Context, instances []*Instance) error {
	for _, in := range instances {
		sizes, err := in.provide(ctx)
		if err == nil {
			err = remember(ctx, in.config.Hub, in.config.Inferred)
		}
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		in.member = newMember(in.config.Who, sizes)
	}
	shared, err := openCommons(ctx, instances)
	if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	for _, in := range instances {
		in.commons = shared
		all.Go(func() error { return in.member.attend(ctx, in.work) })
	}
	return cmp.Or(all.Wait(), shared.close())
}

func (in *Instance) unreachable(err error) bool {
	return err != nil && in.config.Unreachable != nil && in.config.Unreachable(err)
}

// work follows the assignments until ctx ends or a task fails for good.
func (in *Instance) work(stopped context.Context) error {
	ctx, fail := context.WithCancelCause(stopped)
	in.attending, in.fail = stopped, fail
	in.working.Go(func() { in.watchSizes(ctx) })
	var last assignment
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case a := <-in.member.assignments:
			in.announce(last, a)
			in.follow(ctx, a)
			last = a
		}
	}
	in.working.Wait()
	return in.fault
}

func (in *Instance) abort(err error) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.fault = cmp.Or(in.fault, err)
	in.fail(err)
}

// pause reports whether ctx has lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// announce says what has changed.
func (in *Instance) announce(last, a assignment) {
	who := in.config.Who
	switch {
	case a.Script != who.Script && last.Script != a.Script:
		who.say("the running instances have another script (%s, and this is %s), so this one waits until they have all stopped", a.Script, who.Script)
	case a.Script != who.Script:
	case a.Others > last.Others && last.Script == a.Script || a.Others > 0 && last.Script != a.Script:
		who.say("another instance has a different script; it waits until all with this one (%s) have stopped", who.Script)
	}
	if len(a.Unread) > 0 && !slices.Equal(a.Unread, last.Unread) {
		who.say("no instance reads the group %s, so results that need its rows wait", strings.Join(a.Unread, " or "))
	}
	total := 0
	for _, stage := range a.Stages {
		total += stage.Tasks
	}
	if a.Script == who.Script && (len(a.Active) != len(last.Active) || last.Script != a.Script) && (len(a.Active) < total || last.Instance != "") {
		who.say("this instance runs %d of its %d tasks, and stands by for %d", len(a.Active), total, len(a.Standby))
	}
}

// follow starts and stops work, so that it is what an assignment says.
func (in *Instance) follow(ctx context.Context, a assignment) {
	roles := map[taskID]bool{}
	for _, t := range a.Standby {
		roles[t] = false
	}
	for _, t := range a.Active {
		roles[t] = true
	}
	for t, s := range in.slots {
		if _, wanted := roles[t]; !wanted && s.stop != nil {
			s.stop()
			s.stop = nil
		}
	}
	for t, active := range roles {
		before := in.slots[t]
		if before != nil && before.stop != nil {
			if before.active == active {
				continue
			}
			before.stop()
		}
		working, stop := context.WithCancel(ctx)
		s := &slot{active: active, stop: stop, done: make(chan struct{})}
		in.slots[t] = s
		in.working.Go(func() {
			defer close(s.done)
			var warm *mirror
			if before != nil {
				<-before.done
				warm, before.warm = before.warm, nil
			}
			if active {
				in.own(working, t, a.Stages, warm)
			} else if s.warm = in.standBy(working, t); !slices.Contains(in.member.lastActive(), t) {
				s.warm = nil
			}
		})
	}
}

// own runs a task, and starts it again from its last checkpoint after a passing failure.
func (in *Instance) own(ctx context.Context, id taskID, sizes []stageSize, warm *mirror) {
	var told time.Time
	for since, failures := time.Now().Add(-time.Second), 0; in.member.awaitOwning(ctx, id, since) == nil; warm = nil {
		began := time.Now()
		err := in.runTask(ctx, id, sizes, warm)
		if err == nil || ctx.Err() != nil && canceled(err) {
			return
		} else if !in.config.Hub.Passing(err) && !in.unreachable(err) {
			in.abort(err)
			return
		}
		// A task that has changed hands fails once, which is not worth a word.
		if failures++; time.Since(began) > quietFor {
			failures = 1
		}
		if since = time.Now(); failures > 2 && time.Since(told) > quietFor {
			told = since
			in.config.say("the task %s cannot run, and is being tried again: %v", id, err)
		}
		pause(ctx, restartPause)
	}
}

// standBy keeps a copy of a task's checkpoints until ctx ends.
func (in *Instance) standBy(ctx context.Context, id taskID) *mirror {
	warm := newMirror(in.config.Hub, id)
	// A copy that is behind only makes a takeover slower.
	for warm.read(ctx, endless) != nil && pause(ctx, restartPause) {
	}
	return warm
}
