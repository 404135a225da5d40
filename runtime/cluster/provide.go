package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

func stateLog(stage string) string { return "state." + stage }

func edgeLog(edge *plan.Edge) string { return "edge." + edge.Name }

// provide makes the logs that the stages need, and returns how many tasks each has.
func (in *Instance) provide(ctx context.Context) ([]stageSize, error) {
	logs, err := in.config.Hub.Logs(ctx)
	if err != nil {
		return nil, err
	}
	for log := range logs {
		if whole := in.config.Stages[0].Name == WholeStage; strings.HasPrefix(log, stateLog("")) && whole != (log == stateLog(WholeStage)) {
			return nil, fmt.Errorf("the application %s has state from a script with another option subscription, which this one cannot use; "+
				"undo that change, or drop the state with weir cluster remove", in.config.Application)
		}
	}
	for _, stage := range in.config.Stages {
		if err := in.config.checkGroups(logs, stage.Source); err != nil {
			return nil, err
		}
	}
	sizes, tasks, widest := make([]stageSize, len(in.config.Stages)), map[*plan.Stage]int{}, 1
	ensure := func(log string, partitions int) (_ int, err error) {
		if logs[log] < partitions {
			logs[log], err = in.config.Hub.Provide(ctx, log, partitions)
		}
		return logs[log], err
	}
	for i, stage := range in.config.Stages {
		size := stageSize{Name: stage.Name, Tasks: 1}
		if stage.Source != nil {
			if size, err = in.sizeOf(ctx, stage); err == nil && logs[stateLog(stage.Name)] == 0 {
				err = in.subscribe(ctx, stage.Source)
			}
			if err != nil {
				return nil, err
			}
			widest = max(widest, size.Tasks)
		} else if stage.Name == plan.KeyedStage && logs[stateLog(stage.Name)] == 0 {
			// Keys are shared out by this number, so it never changes.
			size.Tasks = min(widest, mostKeyedTasks)
		}
		made, err := ensure(stateLog(stage.Name), size.Tasks)
		if err != nil {
			return nil, err
		} else if stage.Source == nil {
			size.Tasks = made
		}
		sizes[i], tasks[stage] = size, size.Tasks
	}
	for _, stage := range in.config.Stages {
		for _, output := range stage.Outputs {
			if edge := output.Edge; edge != nil {
				if _, err := ensure(edgeLog(edge), tasks[edge.To]); err != nil {
					return nil, err
				}
			}
		}
	}
	return sizes, nil
}

// subscribe starts all the groups of a new source together. A total would otherwise lack the first rows of a group whose instance comes later.
func (in *Instance) subscribe(ctx context.Context, source *plan.Source) error {
	if len(source.Groups) == 0 || in.config.Subscribe == nil {
		return nil
	}
	// The tasks wait for a member that is down.
	if err := in.config.Subscribe(ctx, source); !in.unreachable(err) {
		return err
	}
	return nil
}

// checkGroups refuses to read a source, if there is one, by groups that would skip or repeat messages.
func (w Who) checkGroups(logs map[string]int, source *plan.Source) error {
	for log := range logs {
		if stage, isState := strings.CutPrefix(log, stateLog("")); isState && source != nil && planner.Regrouped(source, stage) {
			return fmt.Errorf("the application %s has read %s by other selector groups, so this script would skip or repeat messages; "+
				"keep those groups, with any new ones after them, or start over with weir cluster remove and the script that it had", w.Application, source.Name)
		}
	}
	return nil
}

func (in *Instance) sizeOf(ctx context.Context, stage *plan.Stage) (stageSize, error) {
	size := stageSize{Name: stage.Name, Tasks: 1}
	for _, group := range stage.Source.Groups {
		size.Groups = append(size.Groups, group.Name)
	}
	source, err := in.config.Source(stage.Source)
	if partitioned, ok := source.(contract.Partitioned); ok && err == nil {
		size.Tasks, err = partitioned.Partitions(ctx)
	}
	size.Tasks *= max(len(size.Groups), 1)
	return size, err
}

func (in *Instance) watchSizes(ctx context.Context) {
	for pause(ctx, resizeEvery) {
		// The tasks meet the same faults, and judge them.
		if sizes, err := in.provide(ctx); err == nil {
			in.member.resize(sizes)
		}
	}
}
