package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// taskID names a unit of work, which has checkpoints of its own and one owner at a time.
type taskID struct {
	Stage string `json:"stage"`
	Index int    `json:"index"`
}

func (t taskID) String() string { return fmt.Sprintf("%s/%d", t.Stage, t.Index) }

// stageSize is how many tasks a stage has. With selector groups, they take turns.
type stageSize struct {
	Name   string   `json:"name"`
	Tasks  int      `json:"tasks"`
	Groups []string `json:"groups,omitempty"`
}

func (s stageSize) groupOf(index int) string {
	if len(s.Groups) == 0 {
		return ""
	}
	return s.Groups[index%len(s.Groups)]
}

// description is what an instance tells the others.
type description struct {
	Instance string    `json:"instance"`
	Started  time.Time `json:"started"`
	// Group, if set, is the only selector group whose sources it reads.
	Group  string      `json:"group,omitempty"`
	Script string      `json:"script"`
	Stages []stageSize `json:"stages"`
	// Had is its last assignment. Turn makes each description differ from the one before.
	Had  assignment `json:"had"`
	Turn int        `json:"turn"`
}

// assignment is what one instance is to do.
type assignment struct {
	Instance string `json:"instance"`
	// Script is the one that runs. An instance with another has no tasks.
	Script  string      `json:"script"`
	Stages  []stageSize `json:"stages,omitempty"`
	Active  []taskID    `json:"active,omitempty"`
	Standby []taskID    `json:"standby,omitempty"`
	// Unread lists the selector groups that no instance reads, and Others counts the instances with another script than this one's.
	Unread []string `json:"unread,omitempty"`
	Others int      `json:"others,omitempty"`
}

// assign shares the tasks out evenly. A task stays where it is if it can, or else goes to its standby.
func assign(members []description) []assignment {
	// The script that runs keeps doing so, since the tasks of two would not understand each other.
	senior := slices.MinFunc(members, func(a, b description) int {
		return cmp.Or(min(len(b.Had.Active), 1)-min(len(a.Had.Active), 1), a.Started.Compare(b.Started), cmp.Compare(a.Instance, b.Instance))
	})
	stages, all := slices.Clone(senior.Stages), make([]assignment, len(members))
	var team []*candidate
	for i, m := range members {
		all[i] = assignment{Instance: m.Instance, Script: senior.Script}
		for _, other := range members {
			if other.Script != m.Script {
				all[i].Others++
			}
		}
		if m.Script != senior.Script || len(m.Stages) != len(stages) {
			continue
		}
		team = append(team, &candidate{m, &all[i]})
		for s := range stages {
			stages[s].Tasks = max(stages[s].Tasks, m.Stages[s].Tasks)
		}
	}
	slices.SortFunc(team, func(a, b *candidate) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Instance, b.Instance))
	})
	var unread []string
	for _, stage := range stages {
		for first := range max(len(stage.Groups), 1) {
			group := stage.groupOf(first)
			able := slices.DeleteFunc(slices.Clone(team), func(c *candidate) bool { return group != "" && c.Group != "" && c.Group != group })
			var tasks []taskID
			for index := first; index < stage.Tasks; index += max(len(stage.Groups), 1) {
				tasks = append(tasks, taskID{stage.Name, index})
			}
			if len(able) == 0 {
				unread = append(unread, group)
				continue
			}
			// The further instances of one group are its standbys.
			shareOut(tasks, able, group != "" && !slices.ContainsFunc(able, func(c *candidate) bool { return c.Group == "" }))
		}
	}
	slices.Sort(unread)
	for _, c := range team {
		c.gets.Stages, c.gets.Unread = stages, slices.Compact(slices.Clone(unread))
	}
	return all
}

type candidate struct {
	description
	gets *assignment
}

// shareOut gives each task an owner, and a standby if there is another instance.
func shareOut(tasks []taskID, able []*candidate, together bool) {
	owners, load := map[taskID]*candidate{}, map[*candidate]int{}
	share, spare := len(tasks)/len(able), len(tasks)%len(able)
	give := func(t taskID, c *candidate) {
		if together {
			c = cmp.Or(owners[tasks[0]], c)
		} else if load[c] > share || load[c] == share && spare == 0 {
			return
		} else if load[c] == share {
			spare--
		}
		owners[t], load[c], c.gets.Active = c, load[c]+1, append(c.gets.Active, t)
	}
	for _, wanted := range []func(*candidate, taskID) bool{
		func(c *candidate, t taskID) bool { return slices.Contains(c.Had.Active, t) },
		func(c *candidate, t taskID) bool { return slices.Contains(c.Had.Standby, t) },
		func(*candidate, taskID) bool { return true },
	} {
		for _, t := range tasks {
			for _, c := range leastBusy(able, func(a *assignment) int { return len(a.Active) }) {
				if owners[t] == nil && wanted(c, t) {
					give(t, c)
				}
			}
		}
	}
	for _, t := range tasks {
		others := slices.DeleteFunc(leastBusy(able, func(a *assignment) int { return len(a.Standby) }), func(c *candidate) bool { return c == owners[t] })
		if len(others) > 0 {
			c := others[max(slices.IndexFunc(others, func(c *candidate) bool { return slices.Contains(c.Had.Standby, t) }), 0)]
			c.gets.Standby = append(c.gets.Standby, t)
		}
	}
}

func leastBusy(able []*candidate, load func(*assignment) int) []*candidate {
	return slices.SortedStableFunc(slices.Values(able), func(a, b *candidate) int { return load(a.gets) - load(b.gets) })
}
