package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

const (
	// Rows show only when their task commits, and a result passes two tasks or more. A source's task has little to save.
	sourceCheckpointEvery = 250 * time.Millisecond
	otherCheckpointEvery  = 500 * time.Millisecond
	// lastCommitGrace is how long a stopped task may take over its last checkpoint.
	lastCommitGrace = 5 * time.Second
)

// task is one run of a task on its owner.
type task struct {
	*Instance
	id    taskID
	stage *plan.Stage
	sizes []stageSize
	hub   contract.Task
	// shares has its part of each relation, by the query's name.
	shares map[string]*share
	// beforeCommit has the output that cannot be taken back. It is sent once the transaction is all but sure to commit.
	beforeCommit []func(context.Context) error
}

func canceled(err error) bool { return errors.Is(err, context.Canceled) }

// runTask takes a task over, and runs it until ctx ends, it fails, or its input does.
func (in *Instance) runTask(ctx context.Context, id taskID, sizes []stageSize, saved *mirror) (err error) {
	t := &task{Instance: in, id: id, sizes: sizes}
	t.stage = in.config.Stages[slices.IndexFunc(in.config.Stages, func(s *plan.Stage) bool { return s.Name == id.Stage })]
	// Only once the last owner is fenced is it known which checkpoint is the last.
	if t.hub, err = in.config.Hub.Take(ctx, stateLog(id.Stage), id.Index); err != nil {
		return err
	}
	defer t.hub.Close()
	if saved == nil {
		saved = newMirror(in.config.Hub, id)
	}
	committing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastCommitGrace, giveUp) })()
	shelf, err := saved.takeOver(ctx, committing, t)
	if err != nil {
		return err
	}
	job, err := t.newJob(ctx, shelf)
	if err != nil {
		return err
	}
	in.show(id, job)
	defer in.show(id, nil)
	if !in.config.Followed || len(t.shares) == 0 {
		return job.Run(ctx)
	}
	if err = t.showShares(ctx); err != nil {
		return err
	} else if err = job.Run(ctx); err == nil {
		// The rows of a task whose input has ended stay for as long as it is this instance's.
		<-ctx.Done()
	}
	return cmp.Or(t.withdrawShares(), err)
}

func (in *Instance) show(id taskID, job *engine.Job) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.jobs[id] = job; job == nil {
		delete(in.jobs, id)
	}
}

func (t *task) commit(ctx context.Context) error {
	sends := t.beforeCommit
	t.beforeCommit = nil
	for _, send := range sends {
		if err := send(ctx); err != nil {
			return err
		}
	}
	return t.hub.Commit(ctx)
}

func (t *task) size(stage *plan.Stage) stageSize {
	return t.sizes[slices.IndexFunc(t.sizes, func(s stageSize) bool { return s.Name == stage.Name })]
}

func (t *task) newJob(ctx context.Context, shelf *shelf) (*engine.Job, error) {
	store, err := checkpoint.OpenShelf(t.config.Application+"/"+t.id.String(), shelf)
	if err != nil {
		return nil, err
	}
	state := &engine.State{Store: store, Brokers: true, Every: cmp.Or(t.config.CheckpointEvery, otherCheckpointEvery)}
	if t.stage.Source != nil {
		state.Every = cmp.Or(t.config.CheckpointEvery, sourceCheckpointEvery)
	}
	var outputs []*plan.Output
	for _, output := range t.stage.Outputs {
		outputs, state.Relays = append(outputs, new(*output)), state.Relays || output.Edge != nil && t.stage.Source != nil
	}
	config := t.config.Job
	own := t.ownSource()
	planner.Reading(outputs, map[*plan.Source]*plan.Source{t.stage.Source: own})
	if state.Match, err = t.fit(store.Last, outputs); err != nil {
		return nil, err
	}
	state.Match.Apply(outputs)
	if err := t.findShares(shelf, outputs, state.Match); err != nil {
		return nil, err
	}
	config.Plan, config.State, config.Whole = planner.Finish(outputs, planner.Running{}), state, true
	config.Destination = func(output *plan.Output, endpoint *plan.Endpoint) (contract.Destination, string, error) {
		return t.destination(ctx, output, endpoint)
	}
	if config.Sources, err = t.sources(config.Plan, own); err != nil {
		return nil, err
	}
	return engine.New(config)
}

// ownSource returns the stage's source as this task reads it, or nil.
func (t *task) ownSource() *plan.Source {
	if t.stage.Source == nil {
		return nil
	}
	own := *t.stage.Source
	own.OnlyGroup = t.size(t.stage).groupOf(t.id.Index)
	return &own
}

// fit finds each output's state. Every takeover does this, so only the state of a changed query is reset.
func (t *task) fit(last *checkpoint.Checkpoint, outputs []*plan.Output) (checkpoint.Match, error) {
	match, err := last.Fit(outputs, nil, nil)
	changed := match.Incompatible()
	if err != nil || len(changed) == 0 {
		return match, err
	}
	for _, name := range changed {
		if !slices.ContainsFunc(t.config.Reset, func(reset string) bool { return strings.EqualFold(reset, name) }) {
			return match, match.Refusal()
		}
	}
	return last.Fit(outputs, changed, nil)
}

func (t *task) sources(graph *plan.Graph, own *plan.Source) (map[*plan.Source]contract.Source, error) {
	sources := map[*plan.Source]contract.Source{}
	for _, output := range graph.Outputs {
		for _, source := range output.Sources() {
			if source.Edge != nil {
				sources[source] = &edgeSource{hub: t.config.Hub, log: edgeLog(source.Edge), partition: t.id.Index, columns: source.Columns}
				continue
			}
			made, err := t.config.Source(source)
			if err != nil {
				return nil, err
			}
			if partitioned, ok := made.(contract.Partitioned); ok && source == own {
				made = partitioned.Only(t.id.Index / max(len(own.Groups), 1))
			}
			if made != nil {
				sources[source] = made
			}
		}
	}
	return sources, nil
}

func (t *task) destination(ctx context.Context, output *plan.Output, endpoint *plan.Endpoint) (contract.Destination, string, error) {
	if output != nil && output.Edge != nil {
		edge := output.Edge
		return &sender{edge: edge, task: t.hub, head: head{t.id.Index, t.size(edge.From).Tasks}, receivers: t.size(edge.To).Tasks},
			fmt.Sprint("edge://", edge.Name), nil
	}
	destination, key, err := t.config.Job.Destination(output, endpoint)
	if err != nil {
		return nil, "", err
	}
	if common := t.commons.sinks[key]; common != nil {
		return &commonDestination{common, t}, key, nil
	}
	adopted, ok, err := t.hub.Adopt(ctx, destination)
	if ok {
		destination = adopted
	}
	return destination, key, err
}
