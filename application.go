package weir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir-cql/weir/connectors/kafka"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/cluster"
	"github.com/weir-cql/weir/runtime/contract"
)

// application is the queries that read the sources of one durable name, whose instances work together through Kafka.
type application struct {
	name    string
	sources []*plan.Source
	outputs []*plan.Output
}

// nameApplication settles a source's durable name, before its connector is made.
func (c *connectors) nameApplication(source *plan.Source) error {
	together := source.Exchange != nil || c.options.Group != "" && len(source.Groups) > 0
	if source.Durable == "" && together && !source.Table && (isKafka(source) || isJMS(source)) {
		if !plainName(source.Name) {
			return &planner.OptionError{Name: "exchange", Message: "the instances need a name to find each other by", Hint: "add durable = 'name'"}
		}
		source.Durable, source.Subscription = strings.ToLower(source.Name), plan.Shared
	}
	switch {
	case source.Table && source.Durable != "" && !isKafka(source):
		return &planner.OptionError{Name: "durable", Message: "a table needs all its rows on every run, and a subscription gives each only once",
			Hint: "for the latest row per key, put [PARTITION BY key ROWS 1] on a stream"}
	case source.Table:
		source.Durable, source.Subscription = "", plan.Each
	}
	if isKafka(source) {
		// Whoever reads all of a topic has a position of its own, in its checkpoints.
		if delete(source.Endpoint.Options, "durable"); source.Subscription != plan.Each {
			source.Endpoint.Options["durable"] = source.Durable
		}
	}
	return nil
}

func plainName(name string) bool {
	return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

// applicationIn finds the application with a name in a list, or adds it.
func applicationIn(list *[]*application, name string) *application {
	at := slices.IndexFunc(*list, func(a *application) bool { return a.name == name })
	if at < 0 {
		at, *list = len(*list), append(*list, &application{name: name})
	}
	return (*list)[at]
}

// applicationsOf sorts the outputs by durable name. Those with none run once, as part of the first application.
func applicationsOf(outputs []*plan.Output) (applications []*application, err error) {
	var others []*plan.Output
	for _, output := range outputs {
		sources := slices.DeleteFunc(output.Sources(), func(source *plan.Source) bool { return !coordinated(source) })
		if len(sources) == 0 {
			others = append(others, output)
			continue
		}
		a := applicationIn(&applications, sources[0].Durable)
		a.outputs = append(a.outputs, output)
		for _, source := range sources {
			if source.Durable != a.name {
				return nil, refuse("the query %s reads for two applications, %s and %s; give its streams one durable name", output.Name, a.name, source.Durable)
			} else if !slices.Contains(a.sources, source) {
				a.sources = append(a.sources, source)
			}
		}
	}
	for i, a := range applications {
		for _, output := range others {
			// Each task has bad rows of its own.
			if i == 0 || slices.ContainsFunc(output.Sources(), isErrors) {
				a.outputs = append(a.outputs, output)
			}
		}
	}
	return applications, nil
}

func (a *application) hub(notify contract.Notify) (contract.Hub, error) {
	var groups []string
	for _, source := range a.sources {
		groups = append(groups, groupNames(source)...)
	}
	at := max(slices.IndexFunc(a.sources, func(source *plan.Source) bool { return source.Exchange != nil }), 0)
	source := a.sources[at]
	return kafka.NewHub(contract.Endpoint(*cmp.Or(source.Exchange, &source.Endpoint)), source.Exchange == nil, a.name, groups, notify)
}

// singleton reports whether one task is to run it all. With selector groups, each group's reader is one already.
func (a *application) singleton() bool {
	return slices.ContainsFunc(a.sources, func(source *plan.Source) bool { return source.Subscription == plan.Singleton }) &&
		!slices.ContainsFunc(a.sources, func(source *plan.Source) bool { return len(source.Groups) > 0 })
}

func (a *application) stages() []*plan.Stage {
	if a.singleton() {
		return []*plan.Stage{{Name: cluster.WholeStage, Outputs: a.outputs}}
	}
	return planner.Split(a.outputs, coordinated)
}

// applicationsNamed returns those that some sources belong to: all, or the one with a name.
func applicationsNamed(sources []*plan.Source, name string) (applications []*application) {
	for _, source := range sources {
		if !coordinated(source) || name != "" && source.Durable != name {
			continue
		}
		a := applicationIn(&applications, source.Durable)
		a.sources = append(a.sources, source)
	}
	return applications
}

func (a *application) onHub(notify contract.Notify, use func(contract.Hub) error) error {
	hub, err := a.hub(notify)
	if err != nil {
		return err
	}
	defer hub.Close()
	return use(hub)
}
