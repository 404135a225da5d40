package weir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/kafka"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/cluster"
	"github.com/weir-cql/weir/runtime/contract"
)

// application is the queries that read the sources of one durable name, whose instances work together through Kafka.
type application struct {
	name    string
	sources []*plan.Source
	outputs []*plan.Output
}

func isKafka(source *plan.Source) bool { return plan.Scheme(source.Endpoint.Address) == "kafka" }

var coordinated = (*plan.Source).Coordinated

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

// applicationsOf sorts the outputs by durable name. Those with none run once, as part of the first application.
func applicationsOf(outputs []*plan.Output) (applications []*application, err error) {
	var others []*plan.Output
	for _, output := range outputs {
		sources := slices.DeleteFunc(output.Sources(), func(source *plan.Source) bool { return !coordinated(source) })
		if len(sources) == 0 {
			others = append(others, output)
			continue
		}
		at := slices.IndexFunc(applications, func(a *application) bool { return a.name == sources[0].Durable })
		if at < 0 {
			at, applications = len(applications), append(applications, &application{name: sources[0].Durable})
		}
		a := applications[at]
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

func isErrors(source *plan.Source) bool { return source.Kind == plan.ErrorSource }

// locality is why some queries must stay on the machine that they start on.
type locality struct {
	because string
	// ends says that they end, so that another instance can wait for its turn.
	ends bool
}

// whyLocal returns nil if any instance could run any part of some outputs.
func (s *Session) whyLocal(outputs []*plan.Output) *locality {
	for _, output := range outputs {
		if output.Limited() && slices.ContainsFunc(output.Sources(), coordinated) {
			return &locality{"the query " + output.Name + " has a LIMIT", true}
		}
	}
	for _, source := range sourcesRead(outputs) {
		if coordinated(source) && source.Traits.Finite {
			return &locality{"the stream " + source.Name + " has a stop", true}
		}
	}
	for _, output := range outputs {
		destinations := []*plan.Endpoint{output.Destination}
		for _, source := range output.Sources() {
			destinations = append(destinations, source.DeadLetter)
			switch address := source.Endpoint.Address; {
			case isErrors(source) && (len(output.Sources()) > 1 || !planner.Stateless(output)):
				return &locality{because: "the query " + output.Name + " needs all the bad rows in one place"}
			case source.Kind == plan.FeedSource && s.options.Mode == Interactive,
				source.Kind == plan.AddressSource && (isEmbedded(address) || address == "-" || plan.Scheme(address) == "" && !source.Traits.Finite):
				return &locality{because: "only this process has the rows of " + source.Name}
			}
		}
		for _, to := range destinations {
			if to == nil || to.Address == "-" || slices.Contains([]string{"kafka", "amqp", "amqps"}, plan.Scheme(to.Address)) {
				continue
			}
			if s.options.State != nil || isEmbedded(to.Address) {
				return &locality{because: "only this machine knows what has been sent to " + lang.Redact(to.Address)}
			}
		}
	}
	if s.run != nil && s.run.stays {
		return &locality{because: "its queries have their state on this machine"}
	}
	return nil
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

func (s *Session) who(e *Execution, a *application, identity string) (cluster.Who, error) {
	hub, err := a.hub(s.options.Notify)
	if err != nil {
		return cluster.Who{}, err
	}
	e.closers = append(e.closers, func() error {
		hub.Close()
		return nil
	})
	var digests []string
	for _, output := range a.outputs {
		digests = append(digests, output.Fingerprint)
	}
	slices.Sort(digests)
	digest := sha256.Sum256(fmt.Append(nil, digests, a.singleton()))
	return cluster.Who{Hub: hub, Application: a.name, Identity: identity, Group: s.options.Group, Script: fmt.Sprintf("%x", digest[:4]), Notify: s.options.Notify}, nil
}

func sampleName(source *plan.Source) string {
	return plan.Place(source.Endpoint.Address) + " " + source.Selector
}

// inferred returns the columns of the sources that the script does not declare.
func (a *application) inferred() map[string][]checkpoint.Column {
	all := map[string][]checkpoint.Column{}
	for _, source := range a.sources {
		if source.Inferred {
			all[sampleName(source)] = checkpoint.SavedColumns(source.Columns[:len(source.Columns)-messageColumns])
		}
	}
	return all
}

// agreedColumns returns those that the first instance of its application inferred for a source, or nil. Another sample might show others.
func (c *connectors) agreedColumns(source *plan.Source) ([]lang.Column, error) {
	if !coordinated(source) || c.options.Mode == Rehearsal {
		return nil, nil
	}
	hub, err := (&application{name: source.Durable, sources: []*plan.Source{source}}).hub(c.options.Notify)
	if err != nil {
		return nil, err
	}
	defer hub.Close()
	all, err := cluster.Inferred(c.ctx, hub)
	return checkpoint.Columns(all[sampleName(source)]), err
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

// guard keeps a job that stays on this machine from running beside another instance of its applications.
func (s *Session) guard(e *Execution, applications []*application, local *locality) error {
	for _, a := range slices.Backward(applications) {
		if err := fingerprint(a.outputs); err != nil {
			return err
		}
		if s.options.Group != "" {
			a.name += "." + s.options.Group
		}
		who, err := s.who(e, a, e.Job.Application())
		if err != nil {
			return err
		}
		job := cluster.Local{Because: local.because, Ends: local.ends, Outputs: a.outputs, Sources: a.sources, Run: e.run}
		e.run = func(ctx context.Context) error { return cluster.Alone(ctx, who, job) }
	}
	return nil
}

// leavesNoState refuses to share out queries that have run on this machine alone, since their tasks would start empty.
func leavesNoState(last *checkpoint.Checkpoint, outputs []*plan.Output) error {
	match, err := last.Fit(outputs, nil, nil)
	for _, v := range match.Verdicts {
		if err == nil && v.Fate != checkpoint.New {
			err = fmt.Errorf("the state folder has the state of %s from a script that ran on one machine; this script shares its work and keeps its state on Kafka, "+
				"so that query would start empty: undo the edit, or start afresh with another state folder", v.Query)
		}
	}
	return err
}

// share makes this process an instance of some applications.
func (s *Session) share(e *Execution, printer Printer, outputs []*plan.Output, applications []*application) error {
	if err := fingerprint(outputs); err != nil {
		return err
	}
	identity := ""
	if state := s.options.State; state != nil {
		// The folder only gives the instance a name that lasts.
		store, err := checkpoint.Open(state.Folder, state.disk())
		if err != nil {
			return err
		}
		identity, e.closers = store.Last.Application, append(e.closers, store.Close)
		if err := leavesNoState(store.Last, outputs); err != nil {
			return err
		}
	}
	// The tasks ask for their sources on goroutines of their own, while the session may go on.
	made := map[*plan.Source]contract.Source{}
	for _, source := range sourcesRead(outputs) {
		if source.Kind != plan.AddressSource || !isJMS(source) && !isKafka(source) {
			var err error
			if made[source], err = s.sourceFor(source, reading{}); err != nil {
				return err
			}
		}
	}
	source := func(source *plan.Source) (contract.Source, error) {
		if known, ok := made[source]; ok {
			return known, nil
		} else if isKafka(source) {
			return s.connectors.source(source, contract.Subscriber{})
		}
		return s.subscriberOf(source, reading{sharing: contract.StandBy, instance: identity})
	}
	for _, a := range applications {
		who, err := s.who(e, a, identity)
		if err != nil {
			return err
		}
		e.instances = append(e.instances, cluster.New(cluster.Config{Who: who, Stages: a.stages(), Job: s.jobConfig(printer, outputs), Source: source,
			Subscribe:       func(ctx context.Context, source *plan.Source) error { return s.subscribe(ctx, source, identity) },
			CheckpointEvery: s.options.CheckpointEvery, Followed: s.run != nil, Reset: s.options.Reset, Unreachable: jms.Passing, Inferred: a.inferred()}))
	}
	e.run = func(ctx context.Context) error { return cluster.Run(ctx, e.instances) }
	return nil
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
