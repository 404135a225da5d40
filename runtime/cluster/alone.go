package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
)

// localStage has the one task of an application whose state stays on its machine.
const localStage = "local"

// deadInstanceLasts is longer than a killed instance stays in the list.
const deadInstanceLasts = 12 * time.Second

// Local is a job that cannot be shared out.
type Local struct {
	// Because says why not, as in "the query q has a LIMIT".
	Because string
	// Ends says that the job ends, so that another instance can wait for its turn.
	Ends bool
	// Outputs are its queries that belong to the application, and Sources the streams that do.
	Outputs []*plan.Output
	Sources []*plan.Source
	Run     func(context.Context) error
}

// Alone runs a job while no other instance of its application does anything. If another is there first, it waits for that to end, or fails.
func Alone(ctx context.Context, who Who, job Local) error {
	logs, err := who.Hub.Logs(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	stateful := slices.ContainsFunc(job.Outputs, func(o *plan.Output) bool { return !planner.Stateless(o) })
	for log := range logs {
		if strings.HasPrefix(log, "edge.") || stateful && log == stateLog(WholeStage) {
			return fmt.Errorf("the application %s has state on Kafka, and would have to go on without it on this machine alone, since %s; "+
				"give that part a stream with another durable name, or stop the application and drop its state with DROP SUBSCRIPTION %s",
				who.Application, job.Because, lang.QuoteName(who.Application))
		}
	}
	for _, source := range job.Sources {
		// One reader of all the groups has one place.
		whole := *source
		whole.Groups = nil
		if err := who.checkGroups(logs, &whole); err != nil {
			return fmt.Errorf("%w. This script reads all groups as one, since it runs on one machine alone (%s)", err, job.Because)
		}
	}
	who.Script += " " + localStage
	m := newMember(who, []stageSize{{Name: localStage, Tasks: 1}})
	return m.attend(ctx, func(ctx context.Context) error {
		if err := m.awaitTurn(ctx, job); err != nil || ctx.Err() != nil {
			return err
		}
		running, stop := context.WithCancel(ctx)
		defer stop()
		ended := make(chan error, 1)
		go func() { ended <- job.Run(running) }()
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

func (m *member) awaitTurn(ctx context.Context, job Local) error {
	var refusal <-chan time.Time
	for told := false; ; told = true {
		select {
		case <-ctx.Done():
			return nil
		case <-refusal:
			return fmt.Errorf("another instance of the application %s is running, and this one cannot share its work: %s", m.Application, job.Because)
		case a := <-m.assignments:
			if len(a.Active) > 0 {
				return nil
			} else if told {
				continue
			}
			if m.say("another instance is running, so this one waits"); !job.Ends {
				refusal = time.After(deadInstanceLasts)
			}
		}
	}
}
