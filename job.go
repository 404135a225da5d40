package weir

import (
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

// NewJob prepares queries to run. It connects to nothing.
func (s *Session) NewJob(printer Printer, queries ...*Query) (*Job, error) {
	graph := s.finish(printer, queries)
	return s.jobOf(printer, graph, s.sourcesOf(graph))
}

// NewPassingJob is NewJob for a question that wants an answer now. If only the statements yet to
// come could change its tables or errors, and all else is finite, it takes them as they are, and ends.
func (s *Session) NewPassingJob(printer Printer, q *Query) (*Job, error) {
	graph := s.finish(printer, []*Query{q})
	return s.jobOf(printer, graph, settled(s.sourcesOf(graph)))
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

func (s *Session) finish(printer Printer, queries []*Query) *plan.Graph {
	var outputs []*plan.Output
	for _, q := range queries {
		outputs = append(outputs, &q.Output)
	}
	return planner.Finish(outputs, planner.Running{Trace: printer.Trace, Interactive: s.options.Mode == Interactive})
}

func (s *Session) jobOf(printer Printer, graph *plan.Graph, sources map[*plan.Source]contract.Source) (*Job, error) {
	return engine.New(engine.Config{Plan: graph, Sources: sources, WholeInstants: printer.Trace,
		Workers: s.options.Workers, Shards: (s.options.Workers + workersPerShard - 1) / workersPerShard,
		LastInstant: s.clock.virtualTime(), Notify: s.options.Notify,
		BadRow: func(bad BadRow) {
			if s.badRow(bad); printer.BadRow != nil {
				printer.BadRow(bad)
			}
		},
		Destination: func(_ *plan.Output, endpoint *plan.Endpoint) (contract.Destination, string, error) {
			if endpoint == nil || s.options.Mode == Offline {
				return printer.Destination, "", nil
			}
			return s.destination(endpoint, sources)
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
func (s *Session) destination(endpoint *plan.Endpoint, sources map[*plan.Source]contract.Source) (contract.Destination, string, error) {
	destination, err := s.connectors.destination(endpoint)
	if schemeOf(endpoint.Address) != "" {
		return destination, fmt.Sprintf("%p", endpoint), err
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
	return destination, path, err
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
