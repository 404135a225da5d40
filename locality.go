package weir

import (
	"fmt"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/cluster"
)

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
			if to == nil || to.Address == "-" || cluster.OnSharedBroker(to.Address) {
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

// wouldShare reports whether the instances of an application would share the work of a job with some queries.
func (e *Engine) wouldShare(queries []*query) bool {
	var outputs []*plan.Output
	for _, q := range queries {
		outputs = append(outputs, &q.Output)
	}
	return !slices.ContainsFunc(queries, (*query).pipes) && slices.ContainsFunc(sourcesRead(outputs), coordinated) && e.session.whyLocal(outputs) == nil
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
