package weir

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// Job is some queries that run together, reading each source once.
type Job = engine.Job

// workersPerShard reflects that decoding and encoding take several times the work of the operators.
const workersPerShard = 4

// NewJob prepares queries to run in this process alone. It connects to nothing, but takes the state folder until the job has run.
func (s *Session) NewJob(printer Printer, queries ...*Query) (*Job, error) {
	outputs := s.outputsOf(queries)
	state, err := s.openState(outputs)
	if err != nil {
		return nil, err
	}
	graph := s.finish(printer, outputs)
	sources, err := s.sourcesOf(graph, state)
	var job *Job
	if err == nil {
		job, err = s.jobOf(printer, graph, sources, state)
	}
	if err != nil && state != nil {
		err = errors.Join(err, state.Store.Close())
	}
	return job, err
}

// NewPassingJob is NewJob for a question that wants an answer now. If only the statements yet to
// come could change its tables or errors, and all else is finite, it takes them as they are, and ends.
func (s *Session) NewPassingJob(printer Printer, q *Query) (*Job, error) {
	graph := s.finish(printer, s.outputsOf([]*Query{q}))
	sources, err := s.sourcesOf(graph, nil)
	if err != nil {
		return nil, err
	}
	return s.jobOf(printer, graph, settled(sources), nil)
}

func settled(sources map[*plan.Source]contract.Source) map[*plan.Source]contract.Source {
	closed := maps.Clone(sources)
	for source, from := range sources {
		if feed, ok := from.(*feedView); ok && (source.Table || source.Kind == plan.ErrorSource) {
			closed[source] = &feedView{feed: feed.feed, run: feed.run, ends: true}
		} else if !from.Traits().Finite {
			return sources
		}
	}
	return closed
}

// outputsOf copies the queries' outputs, which then read only this instance's selector group.
func (s *Session) outputsOf(queries []*Query) (outputs []*plan.Output) {
	narrowed := map[*plan.Source]*plan.Source{}
	for _, q := range queries {
		output := q.Output
		// As in SQL, each run of an INSERT of VALUES sends them.
		output.Repeats = output.Destination != nil && output.Destination.TakesMessages()
		for _, source := range output.Sources() {
			output.Repeats = output.Repeats && source.Kind != plan.AddressSource
			if s.options.Group != "" && len(source.Groups) > 0 && source.Kind == plan.AddressSource && narrowed[source] == nil {
				narrowed[source] = new(*source)
				narrowed[source].OnlyGroup, s.connectors.sources[narrowed[source]] = s.options.Group, s.connectors.sources[source]
			}
		}
		outputs = append(outputs, &output)
	}
	if len(narrowed) > 0 {
		planner.Reading(outputs, narrowed)
	}
	return outputs
}

func (s *Session) finish(printer Printer, outputs []*plan.Output) *plan.Graph {
	return planner.Finish(outputs, planner.Running{Trace: printer.Trace, Interactive: s.options.Mode == Interactive})
}

func (s *Session) jobOf(printer Printer, graph *plan.Graph, sources map[*plan.Source]contract.Source, state *engine.State) (*Job, error) {
	config := s.jobConfig(printer, graph.Outputs)
	config.Plan, config.Sources, config.State = graph, sources, state
	// A subscriber of the embedded broker may have to wait for what this very job publishes.
	publishers, destination := &embedded.Publishers{}, config.Destination
	for _, source := range sources {
		if reading, ok := source.(*subscriber); ok {
			if topic, ok := reading.Source.(*embedded.Source); ok {
				topic.Await(publishers, reading.ends)
				config.Feedback = slices.ContainsFunc(graph.Outputs, func(o *plan.Output) bool { return o.Destination != nil && isEmbedded(o.Destination.Address) })
			}
		}
	}
	config.Destination = func(output *plan.Output, endpoint *plan.Endpoint) (contract.Destination, string, error) {
		made, key, err := destination(output, endpoint)
		if topic, ok := made.(*embedded.Destination); ok && output != nil && err == nil {
			publishers.Announce(topic)
		}
		return made, key, err
	}
	return engine.New(config)
}

// jobConfig is what any job for some of the outputs has.
func (s *Session) jobConfig(printer Printer, outputs []*plan.Output) engine.Config {
	var owner engine.Owner
	if s.run != nil {
		owner = s.run.owner(outputs)
	}
	return engine.Config{Owner: owner, WholeInstants: printer.Trace, MostMemory: s.options.MaxMemory,
		Workers: s.options.Workers, Shards: (s.options.Workers + workersPerShard - 1) / workersPerShard,
		LastInstant: s.clock.virtualTime(), Notify: s.options.Notify,
		BadRow: func(bad BadRow) {
			if s.options.BadRow(bad); printer.BadRow != nil {
				printer.BadRow(bad)
			}
		},
		Destination: func(output *plan.Output, endpoint *plan.Endpoint) (contract.Destination, string, error) {
			if s.run != nil {
				if own, key := s.run.destination(output, endpoint); own != nil {
					return own, key, nil
				}
			}
			if endpoint == nil || s.options.Mode == Offline {
				return printer.Destination, "", nil
			}
			made := func(to *plan.Endpoint) (contract.Destination, string, error) {
				return s.destination(output, to, outputs)
			}
			if s.run != nil && s.run.shared && isFile(endpoint) {
				return s.run.sharedFile(endpoint, made)
			}
			return made(endpoint)
		}}
}

func (s *Session) sourcesOf(graph *plan.Graph, state *engine.State) (map[*plan.Source]contract.Source, error) {
	sources, instance := map[*plan.Source]contract.Source{}, ""
	if s.run != nil {
		instance = s.run.group.engine.instance
	} else if state != nil {
		instance = state.Store.Last.Application
	}
	for _, source := range sourcesRead(graph.Outputs) {
		made, err := s.sourceFor(source, s.readingOf(source, graph.Outputs, instance))
		if err != nil {
			return nil, err
		} else if made != nil {
			sources[source] = made
		}
	}
	return sources, nil
}

func sourcesRead(outputs []*plan.Output) (sources []*plan.Source) {
	var roots []*plan.Node
	for _, output := range outputs {
		roots = append(roots, output.Node)
	}
	return (&plan.Output{Node: &plan.Node{Inputs: roots}}).Sources()
}

// sourceFor returns nil for a source that a job makes itself.
func (s *Session) sourceFor(source *plan.Source, how reading) (contract.Source, error) {
	if s.run != nil {
		return s.run.source(source, func() (contract.Source, error) { return s.ownSource(source, how) })
	}
	return s.ownSource(source, how)
}

func (s *Session) ownSource(source *plan.Source, how reading) (contract.Source, error) {
	switch {
	case source.Kind == plan.AddressSource && isJMS(source):
		return s.subscriberOf(source, how)
	case source.Kind == plan.AddressSource && s.connectors.sources[source] == nil:
		return s.connectors.source(source, contract.Subscriber{})
	case source.Kind == plan.AddressSource:
		return s.connectors.sources[source], nil
	case source.Kind == plan.FeedSource:
		return s.feed(source), nil
	}
	return nil, nil
}

// destination makes a destination, and a key that is the same for all that write to one file.
func (s *Session) destination(output *plan.Output, endpoint *plan.Endpoint, outputs []*plan.Output) (contract.Destination, string, error) {
	destination, err := s.connectors.destination(endpoint)
	if plan.Scheme(endpoint.Address) != "" {
		return destination, s.brokerKey(output, endpoint, outputs), err
	}
	path := absolute(endpoint.Folder, endpoint.Address)
	for _, source := range sourcesRead(outputs) {
		read := source.Endpoint
		if source.Kind != plan.AddressSource || plan.Scheme(read.Address) != "" || read.Address == "-" {
			continue
		}
		pattern := absolute(read.Folder, read.Address)
		if matched, _ := filepath.Match(pattern, path); matched || pattern == path {
			return nil, "", fmt.Errorf("%s is both read and written, which would destroy it; write to another file", strconv.Quote(endpoint.Address))
		}
	}
	if s.options.State != nil {
		// A relative key lets the state folder move together with the files.
		if relative, err := filepath.Rel(absolute("", s.options.State.Folder), path); err == nil {
			path = filepath.ToSlash(relative)
		}
	}
	return destination, path, err
}

// brokerKey gives each query its own sink, with its own options, and under a key that outlasts the run if state does.
func (s *Session) brokerKey(output *plan.Output, endpoint *plan.Endpoint, outputs []*plan.Output) string {
	address := plan.Place(endpoint.Address)
	if output == nil {
		return lang.Redact(endpoint.Address)
	}
	// An edit may replace a query that only passes a subscription's messages on. The new one completes the last commit of the old.
	identity := func(o *plan.Output) string {
		if subscriptions := o.Subscriptions(); subscriptions != nil && planner.Stateless(o) {
			return fmt.Sprint(subscriptions)
		}
		return o.Fingerprint
	}
	key, alike := address+" "+identity(output), 0
	for _, other := range outputs {
		if other.Destination == endpoint {
			break
		} else if other.Destination != nil && plan.Place(other.Destination.Address) == address && (identity(other) == identity(output) || other.Fingerprint == "") {
			alike++
		}
	}
	if alike > 0 {
		key += fmt.Sprint(" ", alike)
	}
	return key
}
