package weir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/connectors/file"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// DefaultCheckpointEvery is the time between checkpoints unless Options say otherwise.
const DefaultCheckpointEvery = time.Second

// State makes a job keep checkpoints, and go on from the last one.
type State struct {
	Folder string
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

func (s *State) open() (*checkpoint.Store, error) { return checkpoint.Open(s.Folder, s.disk()) }

func (s *State) inspect() (*checkpoint.Store, error) { return checkpoint.Inspect(s.Folder, s.disk()) }

// fit finds the saved state of each output.
func (s *Session) fit(store *checkpoint.Store, outputs []*plan.Output) (checkpoint.Match, error) {
	if err := fingerprint(outputs); err != nil {
		return checkpoint.Match{}, err
	} else if s.run != nil {
		s.run.ownState(store.Last, outputs)
	}
	return store.Last.Fit(outputs, s.options.Reset, csvWriters(outputs))
}

func fingerprint(outputs []*plan.Output) (err error) {
	for i := 0; i < len(outputs) && err == nil; i++ {
		outputs[i].Fingerprint, err = planner.Fingerprint(outputs[i])
	}
	return err
}

// csvWriters groups the outputs that go to each CSV file, where the place of a query's cells depends on the other queries.
func csvWriters(outputs []*plan.Output) [][]int {
	writers := map[string][]int{}
	for i, output := range outputs {
		if to := output.Destination; to != nil && !onBroker(to) {
			if path := file.CSVPath(contract.Endpoint(*to)); path != "" {
				writers[absolute("", path)] = append(writers[absolute("", path)], i)
			}
		}
	}
	return slices.Collect(maps.Values(writers))
}

// openState takes the state folder, and readies the outputs to go on from it.
func (s *Session) openState(outputs []*plan.Output) (*engine.State, error) {
	options := s.options.State
	if options == nil || s.options.Mode == Interactive && s.run == nil {
		return nil, nil
	}
	store, err := options.open()
	if err != nil {
		return nil, err
	}
	state := &engine.State{Store: store, Every: cmp.Or(s.options.CheckpointEvery, DefaultCheckpointEvery), Inferred: s.connectors.inferred}
	if s.run != nil {
		// An engine's catalog has the inferred columns. Results that wait for a trial could not outlast a change of the queries.
		state.Inferred, state.Lazy, state.Brokers = nil, true, len(outputs) > 1
	}
	if options.Stepwise {
		state.Every = 0
	}
	if state.Match, err = s.fit(store, outputs); err == nil {
		err = state.Match.Refusal()
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	state.Match.Apply(outputs)
	for i, v := range state.Match.Verdicts {
		if to := outputs[i].Destination; v.Fate == checkpoint.Kept && v.Saved.Ended && s.run == nil && to != nil && to.TakesMessages() {
			s.options.Notify(fmt.Sprintf("an earlier run on this state has sent all that this query has for %s; --reset with that address sends it again", v.Query))
		}
	}
	for _, output := range outputs {
		state.Brokers = state.Brokers || onBroker(output.Destination) ||
			slices.ContainsFunc(output.Sources(), func(source *plan.Source) bool { return onBroker(source.DeadLetter) })
	}
	return state, nil
}

// CheckState says what would become of each query's state in the session's state folder, and changes
// nothing. It returns an error, and the report too, if some state is incompatible.
func (s *Session) CheckState(queries ...*Query) (*Report, error) {
	store, err := s.options.State.inspect()
	if err == nil {
		err = store.Verify()
	}
	if err != nil {
		return nil, err
	}
	outputs := s.outputsOf(queries)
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
	return report, match.Refusal()
}
