package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/cluster"
	"github.com/weir-cql/weir/runtime/contract"
)

// showCluster has a row for the tasks that an instance has in one stage and role.
func (s *Session) showCluster(ctx context.Context, sources []*plan.Source) (*Report, error) {
	report := &Report{Columns: []string{"application", "instance", "script", "group", "role", "work", "partitions", "lag"}, Numbers: []string{"lag"}}
	for _, a := range applicationsNamed(sources, "") {
		var duties []cluster.Duty
		err := a.onHub(s.options.Notify, func(hub contract.Hub) (err error) {
			duties, err = cluster.Duties(ctx, hub)
			return err
		})
		for len(duties) > 0 && err == nil {
			first, partitions := duties[0], []int{}
			for ; len(duties) > 0 && sameWork(first, duties[0]); duties = duties[1:] {
				partitions = append(partitions, duties[0].Partition)
			}
			var work, lag string
			work, lag, err = s.workOf(ctx, a, first, partitions)
			report.Rows = append(report.Rows, []string{a.name, first.Instance, first.Script, cmp.Or(first.TaskGroup, first.Group), first.Role, work, listed(first, partitions), lag})
		}
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}

func sameWork(a, b cluster.Duty) bool {
	a.Partition = b.Partition
	return a == b
}

func listed(duty cluster.Duty, partitions []int) string {
	if duty.Stage == "" {
		return ""
	} else if duty.Local() {
		return "all"
	}
	var numbers []string
	for _, partition := range partitions {
		numbers = append(numbers, strconv.Itoa(partition))
	}
	return strings.Join(numbers, ", ")
}

// workOf names a duty's stage, and counts the messages of its sources that are yet to be acknowledged.
func (s *Session) workOf(ctx context.Context, a *application, duty cluster.Duty, partitions []int) (work, lag string, err error) {
	work = duty.Stage
	var total int64
	for _, source := range a.sources {
		if !duty.Local() && planner.SourceStage(source) != duty.Stage {
			continue
		} else if !duty.Local() {
			work = "read " + source.Name
		}
		lags, err := s.lags(ctx, source, duty.TaskGroup)
		if err != nil {
			return "", "", err
		}
		for partition, behind := range lags {
			if duty.Local() || !isKafka(source) || slices.Contains(partitions, partition) {
				total += behind
				lag = strconv.FormatInt(total, 10)
			}
		}
	}
	return work, lag, nil
}

func (s *Session) lags(ctx context.Context, source *plan.Source, group string) (lags []int64, err error) {
	made, err := s.connectors.groupSource(source, group, "")
	if partitioned, ok := made.(contract.Partitioned); ok && err == nil {
		return partitioned.Lags(ctx, group)
	}
	subscribed, ok := made.(contract.Subscribed)
	if !ok {
		return nil, err
	}
	subscriptions, err := subscribed.Subscriptions(ctx)
	for _, subscription := range subscriptions {
		if subscription.Pending != contract.Unknown {
			lags = append(lags, subscription.Pending)
		}
	}
	return lags, err
}

// ShowCluster lists the instances of the applications that the session's streams belong to.
func (s *Session) ShowCluster(ctx context.Context) (*Report, error) {
	if applicationsNamed(s.planner.Sources(), "") == nil {
		return nil, errNoApplication
	}
	return s.showCluster(ctx, s.planner.Sources())
}

var errNoApplication = Refusal{errors.New("the script has no application on Kafka: none of its streams has a durable name, with a kafka:// address or an exchange")}

// RemoveCluster deletes the internal topics, checkpoints and offsets of those applications, and returns their names.
func (s *Session) RemoveCluster(ctx context.Context) (names []string, err error) {
	for _, a := range applicationsNamed(s.planner.Sources(), "") {
		if err := a.onHub(s.options.Notify, func(hub contract.Hub) error { return hub.Remove(ctx) }); err != nil {
			return names, err
		}
		names = append(names, a.name)
	}
	if names == nil {
		return nil, errNoApplication
	}
	return names, nil
}

// explainTasks says how the instances of its application share a query.
func (s *Session) explainTasks(output *plan.Output) string {
	outputs := []*plan.Output{new(*output)}
	applications, err := applicationsOf(outputs)
	if err != nil || len(applications) == 0 {
		return ""
	} else if local := s.whyLocal(outputs); local != nil {
		return "Instances: one, since " + local.because + "\n"
	}
	var text strings.Builder
	for _, stage := range applications[0].stages() {
		where := map[string]string{plan.KeyedStage: "for each share of the keys", plan.SingleStage: "for all rows", cluster.WholeStage: "for everything"}[stage.Name]
		if stage.Source != nil {
			where = "for each partition of " + stage.Source.Name
		}
		sends := map[string]bool{}
		for _, part := range stage.Outputs {
			switch {
			case part.Edge == nil:
				sends["the result"] = true
			case part.Edge.Partial != nil:
				sends["partial results"] = true
			default:
				sends["rows"] = true
			}
		}
		fmt.Fprintf(&text, "Instances: a task %s, which sends %s\n", where, strings.Join(slices.Sorted(maps.Keys(sends)), " and "))
	}
	return text.String()
}
