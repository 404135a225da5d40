package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir-cql/weir/planner/plan"
)

// localStage has the one task of an application whose state stays on its machine.
const localStage = "local"

// deadInstanceLasts is longer than a killed instance stays in the list.
const deadInstanceLasts = 12 * time.Second

// Alone runs a job that cannot be shared out, while no other instance of its application does anything. If
// another is there first, it waits for that to end or, if a reason is given why it cannot take over, fails.
func Alone(ctx context.Context, who Who, sources []*plan.Source, reason string, run func(context.Context) error) error {
	logs, err := who.Hub.Logs(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	for log := range logs {
		if strings.HasPrefix(log, "edge.") {
			return fmt.Errorf("the application %s has state on Kafka, which this script cannot use, since it runs on one machine alone (%s); "+
				"run the script that it had, or drop the state with weir cluster remove", who.Application, cmp.Or(reason, "it has an end"))
		}
	}
	for _, source := range sources {
		// One reader of all the groups has one place.
		whole := *source
		whole.Groups = nil
		if err := who.checkGroups(logs, &whole); err != nil {
			return fmt.Errorf("%w. This script reads all groups as one, since it runs on one machine alone (%s)", err, cmp.Or(reason, "it has an end"))
		}
	}
	who.Script += " " + localStage
	m := newMember(who, []stageSize{{Name: localStage, Tasks: 1}})
	return m.attend(ctx, func(ctx context.Context) error {
		if err := m.awaitTurn(ctx, reason); err != nil || ctx.Err() != nil {
			return err
		}
		running, stop := context.WithCancel(ctx)
		defer stop()
		ended := make(chan error, 1)
		go func() { ended <- run(running) }()
		for {
			select {
			case err := <-ended:
				return err
			case a := <-m.assignments:
				if len(a.Active) == 0 {
					stop()
					return errors.Join(fmt.Errorf("this instance of the application %s was out of touch, and another has taken its place", who.Application), <-ended)
				}
			}
		}
	})
}

func (m *member) awaitTurn(ctx context.Context, reason string) error {
	var refusal <-chan time.Time
	for told := false; ; told = true {
		select {
		case <-ctx.Done():
			return nil
		case <-refusal:
			return fmt.Errorf("another instance of the application %s is running, and this one cannot share its work: %s", m.Application, reason)
		case a := <-m.assignments:
			if len(a.Active) > 0 {
				return nil
			} else if told {
				continue
			}
			if m.say("another instance is running, so this one waits"); reason != "" {
				refusal = time.After(deadInstanceLasts)
			}
		}
	}
}
