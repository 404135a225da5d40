package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/weir-cql/weir/runtime/contract"
)

// Duty is one instance's part in one task. An instance with no task has a duty without one.
type Duty struct {
	Instance, Group, Script string
	// Role is active, standby, idle, or waiting for the instances with another script to stop. A task without an instance is unowned.
	Role  string
	Stage string
	// Partition counts from 0 in each of a stage's selector groups.
	Partition int
	TaskGroup string
}

// Local reports whether the duty is that of an application that runs on one machine, or is not split.
func (d Duty) Local() bool { return d.Stage == localStage || d.Stage == WholeStage }

// Duties lists what the instances of an application do.
func Duties(ctx context.Context, hub contract.Hub) ([]Duty, error) {
	attendees, err := hub.Members(ctx)
	if err != nil {
		return nil, err
	}
	var duties []Duty
	var stages []stageSize
	owned := map[taskID]bool{}
	add := func(d Duty, role string, t taskID) {
		stage := stages[slices.IndexFunc(stages, func(s stageSize) bool { return s.Name == t.Stage })]
		d.Role, d.Stage, d.Partition, d.TaskGroup = role, t.Stage, t.Index/max(len(stage.Groups), 1), stage.groupOf(t.Index)
		duties = append(duties, d)
	}
	for _, attendee := range attendees {
		var self description
		var given assignment
		// While the tasks are being shared out again, there is neither.
		if json.Unmarshal(attendee.Description, &self) != nil || json.Unmarshal(attendee.Assignment, &given) != nil {
			duties = append(duties, Duty{Instance: self.Instance, Role: "joining"})
			continue
		}
		d := Duty{Instance: self.Instance, Group: self.Group, Script: self.Script, Role: "idle"}
		if given.Stages == nil {
			d.Role = "waiting"
		} else {
			stages = given.Stages
		}
		for _, t := range given.Active {
			add(d, "active", t)
			owned[t] = true
		}
		for _, t := range given.Standby {
			add(d, "standby", t)
		}
		if len(given.Active)+len(given.Standby) == 0 {
			duties = append(duties, d)
		}
	}
	for _, stage := range stages {
		for index := range stage.Tasks {
			if t := (taskID{stage.Name, index}); !owned[t] {
				add(Duty{}, "unowned", t)
			}
		}
	}
	slices.SortFunc(duties, func(a, b Duty) int {
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.Role, b.Role), cmp.Compare(b.Stage, a.Stage),
			cmp.Compare(a.TaskGroup, b.TaskGroup), a.Partition-b.Partition)
	})
	return duties, nil
}
