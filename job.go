package weir

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// Job is some queries that run together, reading each source once.
type Job = engine.Job

const (
	// workersPerShard reflects that decoding and encoding take several times the work of the operators.
	workersPerShard = 4
	// keptErrors bounds the bad rows that an interactive session keeps for SELECT * FROM errors.
	keptErrors = 100_000
)

// NewJob prepares queries to run. It connects to nothing, but takes the state folder until the job has run.
func (s *Session) NewJob(printer Printer, queries ...*Query) (*Job, error) {
	outputs := outputsOf(queries)
	state, err := s.openState(outputs)
	if err != nil {
		return nil, err
	}
	graph := s.finish(printer, outputs)
	job, err := s.jobOf(printer, graph, s.sourcesOf(graph), state)
	if err != nil && state != nil {
		err = errors.Join(err, state.Store.Close())
	}
	return job, err
}

// NewPassingJob is NewJob for a question that wants an answer now. If only the statements yet to
// come could change its tables or errors, and all else is finite, it takes them as they are, and ends.
func (s *Session) NewPassingJob(printer Printer, q *Query) (*Job, error) {
	graph := s.finish(printer, outputsOf([]*Query{q}))
	return s.jobOf(printer, graph, settled(s.sourcesOf(graph)), nil)
}

func settled(sources map[*plan.Source]contract.Source) map[*plan.Source]contract.Source {
	closed := maps.Clone(sources)
	for source, from := range sources {
		if feed, ok := from.(*engine.Feed); ok && (source.Table || source.Kind == plan.ErrorSource) {
			closed[source] = feed.Closed()
		} else if !from.Traits().Finite {
			return sources
		}
	}
	return closed
}

func outputsOf(queries []*Query) []*plan.Output {
	var outputs []*plan.Output
	for _, q := range queries {
		output := q.Output
		outputs = append(outputs, &output)
	}
	return outputs
}

func (s *Session) finish(printer Printer, outputs []*plan.Output) *plan.Graph {
	return planner.Finish(outputs, planner.Running{Trace: printer.Trace, Interactive: s.options.Mode == Interactive})
}

func (s *Session) jobOf(printer Printer, graph *plan.Graph, sources map[*plan.Source]contract.Source, state *engine.State) (*Job, error) {
	return engine.New(engine.Config{Plan: graph, Sources: sources, WholeInstants: printer.Trace, State: state, MostMemory: s.options.MaxMemory,
		Workers: s.options.Workers, Shards: (s.options.Workers + workersPerShard - 1) / workersPerShard,
		LastInstant: s.clock.virtualTime(), Notify: s.options.Notify,
		BadRow: func(bad BadRow) {
			if s.badRow(bad); printer.BadRow != nil {
				printer.BadRow(bad)
			}
		},
		Destination: func(output *plan.Output, endpoint *plan.Endpoint) (contract.Destination, string, error) {
			if endpoint == nil || s.options.Mode == Offline {
				return printer.Destination, "", nil
			}
			return s.destination(output, endpoint, sources)
		}})
}

func (s *Session) sourcesOf(graph *plan.Graph) map[*plan.Source]contract.Source {
	sources := map[*plan.Source]contract.Source{}
	for _, n := range graph.Nodes {
		scan, ok := n.Op.(*plan.Scan)
		switch {
		case !ok:
		case scan.Source.Kind == plan.AddressSource:
			sources[scan.Source] = s.connectors.sources[scan.Source]
		case scan.Source.Kind == plan.FeedSource:
			sources[scan.Source] = s.feed(scan.Source)
		case scan.Source.Kind == plan.ErrorSource && s.errors != nil:
			sources[scan.Source] = s.errors
		}
	}
	return sources
}

// destination makes a destination, and a key that is the same for all that write to one file.
func (s *Session) destination(output *plan.Output, endpoint *plan.Endpoint, sources map[*plan.Source]contract.Source) (contract.Destination, string, error) {
	destination, err := s.connectors.destination(endpoint)
	if schemeOf(endpoint.Address) != "" {
		return destination, s.brokerKey(output, endpoint), err
	}
	path := absolute(endpoint.Folder, endpoint.Address)
	for source := range sources {
		read := source.Endpoint
		if source.Kind != plan.AddressSource || schemeOf(read.Address) != "" || read.Address == "-" {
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
func (s *Session) brokerKey(output *plan.Output, endpoint *plan.Endpoint) string {
	switch {
	case output == nil:
		return lang.Redact(endpoint.Address)
	case s.options.State == nil:
		return fmt.Sprintf("%p", endpoint)
	}
	return lang.Redact(endpoint.Address) + " " + output.Fingerprint
}

func schemeOf(address string) string {
	scheme, _, found := strings.Cut(address, "://")
	if !found {
		return ""
	}
	return strings.ToLower(scheme)
}

func (s *Session) badRow(bad BadRow) {
	s.options.BadRow(bad)
	if s.errors == nil {
		return
	}
	s.errorMutex.Lock()
	defer s.errorMutex.Unlock()
	if s.errorCount++; s.errorCount <= keptErrors && bad.Source != "errors" {
		s.errors.Add(column.Step{Time: s.clock.now()}, column.Dawn, lang.Span{}, engine.ErrorValues(bad))
	}
}
