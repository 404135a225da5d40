package weir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// DefaultCheckpointEvery is the time between checkpoints unless State says otherwise.
const DefaultCheckpointEvery = time.Second

// State makes a job keep checkpoints, and go on from the last one.
type State struct {
	Folder          string
	CheckpointEvery time.Duration
	// Reset names the queries whose state is dropped.
	Reset []string
	// Disk is the machine's unless a test puts in another.
	Disk contract.Disk
	// Stepwise takes a checkpoint after every inserted row and every piece of input, as a test of recovery wants.
	Stepwise bool
}

func (s *State) disk() contract.Disk {
	if s.Disk == nil {
		return checkpoint.RealDisk{}
	}
	return s.Disk
}

// fit finds the saved state of each output.
func (s *Session) fit(store *checkpoint.Store, outputs []*plan.Output) (checkpoint.Match, error) {
	for _, output := range outputs {
		var err error
		if output.Fingerprint, err = planner.Fingerprint(output); err != nil {
			return checkpoint.Match{}, err
		}
	}
	return store.Last.Fit(outputs, s.options.State.Reset, csvWriters(outputs))
}

// csvWriters groups the outputs that go to each CSV file, where the place of a query's cells depends on the other queries.
func csvWriters(outputs []*plan.Output) [][]int {
	writers := map[string][]int{}
	for i, output := range outputs {
		to := output.Destination
		if to == nil || to.Address == "-" || onBroker(to) {
			continue
		}
		name := strings.ToLower(to.Address)
		if ending := filepath.Ext(name); slices.Contains([]string{".gz", ".zst", ".zstd"}, ending) {
			name = strings.TrimSuffix(name, ending)
		}
		if format := strings.ToLower(cmp.Or(to.Options["format"], strings.TrimPrefix(filepath.Ext(name), "."))); format == "csv" || format == "tsv" {
			path := absolute(to.Folder, to.Address)
			writers[path] = append(writers[path], i)
		}
	}
	return slices.Collect(maps.Values(writers))
}

func incompatibility(match checkpoint.Match) error {
	var names, flags []string
	for _, v := range match.Verdicts {
		if v.Fate == checkpoint.Incompatible && !slices.Contains(names, v.Query) {
			names, flags = append(names, v.Query), append(flags, "--reset "+shellWord(v.Query))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the saved state of %s is incompatible, since the query, something that it reads or the queries that share its CSV file have changed; undo the change, or drop that state with %s",
		strings.Join(names, ", "), strings.Join(flags, " "))
}

func shellWord(text string) string {
	if strings.ContainsAny(text, " '\"$`\\*?&|;<>()[]{}#!~") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}

// openState takes the state folder, and readies the outputs to go on from it.
func (s *Session) openState(outputs []*plan.Output) (*engine.State, error) {
	options := s.options.State
	if options == nil || s.options.Mode == Interactive {
		return nil, nil
	}
	store, err := checkpoint.Open(options.Folder, options.disk())
	if err != nil {
		return nil, err
	}
	state := &engine.State{Store: store, Every: cmp.Or(options.CheckpointEvery, DefaultCheckpointEvery), Inferred: s.connectors.inferred}
	if options.Stepwise {
		state.Every = 0
	}
	if state.Match, err = s.fit(store, outputs); err == nil {
		err = incompatibility(state.Match)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	state.Match.Apply(outputs)
	for _, output := range outputs {
		state.Brokers = state.Brokers || onBroker(output.Destination) ||
			slices.ContainsFunc(sourcesUnder(output), func(source *plan.Source) bool { return onBroker(source.DeadLetter) })
	}
	return state, nil
}

func onBroker(endpoint *plan.Endpoint) bool {
	return endpoint != nil && schemeOf(endpoint.Address) != ""
}

// CheckState says what would become of each query's state in the session's state folder, and changes
// nothing. It returns an error, and the report too, if some state is incompatible.
func (s *Session) CheckState(queries ...*Query) (*Report, error) {
	store, err := checkpoint.Inspect(s.options.State.Folder, s.options.State.disk())
	if err == nil {
		err = store.Verify()
	}
	if err != nil {
		return nil, err
	}
	outputs := outputsOf(queries)
	match, err := s.fit(store, outputs)
	if err != nil {
		return nil, err
	}
	report := &Report{Columns: []string{"query", "state", "delivery"}}
	for i, v := range match.Verdicts {
		report.Rows = append(report.Rows, []string{v.Query, string(v.Fate), s.guarantee(outputs[i]).String()})
	}
	for _, part := range match.Aside {
		for _, q := range part.Queries {
			if !slices.ContainsFunc(match.Verdicts, func(v checkpoint.Verdict) bool {
				return v.Fate == checkpoint.Incompatible && strings.EqualFold(v.Query, q.Name)
			}) {
				report.Rows = append(report.Rows, []string{q.Name, string(checkpoint.SetAside), ""})
			}
		}
	}
	return report, incompatibility(match)
}

// rememberedColumns returns the columns that were inferred for an address when the state was first saved, or nil.
// After a reset they are inferred afresh only if no other query's state is kept.
func (c *connectors) rememberedColumns(address string) ([]lang.Column, error) {
	state := c.options.State
	if state == nil {
		return nil, nil
	}
	store, err := checkpoint.Inspect(state.Folder, state.disk())
	if err != nil || store.Last.Keeps(state.Reset) == 0 {
		return nil, err
	}
	var columns []lang.Column
	for _, saved := range store.Last.Inferred[address] {
		columns = append(columns, lang.Column{Name: saved.Name, Type: lang.Type{Kind: lang.Kind(saved.Kind), Precision: saved.Precision, Scale: saved.Scale}})
	}
	return columns, nil
}

func (c *connectors) rememberColumns(address string, columns []lang.Column) {
	c.inferred[address] = nil
	for _, column := range columns {
		c.inferred[address] = append(c.inferred[address],
			checkpoint.Column{Name: column.Name, Kind: uint8(column.Type.Kind), Precision: column.Type.Precision, Scale: column.Type.Scale})
	}
}
