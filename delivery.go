package weir

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// guarantee is how often a destination gets each row if the run is killed and started again.
type guarantee struct {
	name string
	// because is empty for exactly_once.
	because string
}

func (g guarantee) String() string {
	if g.because == "" {
		return g.name
	}
	return g.name + ", since " + g.because
}

func sourcesUnder(output *plan.Output) (sources []*plan.Source) {
	plan.Walk([]*plan.Node{output.Node}, func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok {
			sources = append(sources, scan.Source)
		}
	})
	return sources
}

func (s *Session) guarantee(output *plan.Output) guarantee {
	for _, source := range sourcesUnder(output) {
		if source.Kind == plan.AddressSource && !source.Traits.Resumable {
			return guarantee{"at_most_once", "the source " + source.Name + " cannot be read again"}
		}
	}
	const atLeastOnce = "at_least_once"
	if output.Destination == nil {
		return guarantee{atLeastOnce, "standard output cannot take rows back"}
	}
	// The destination was checked when the query was compiled.
	destination, _ := s.connectors.destination(output.Destination)
	if _, ok := destination.(contract.Resumable); !ok {
		return guarantee{atLeastOnce, lang.Redact(output.Destination.Address) + " cannot take rows back"}
	}
	if s.options.State == nil {
		return guarantee{atLeastOnce, "without --state each run starts again"}
	}
	return guarantee{name: "exactly_once"}
}

// checkDelivery refuses a query that asks for more than it would get.
func (s *Session) checkDelivery(q *Query, at lang.Node) error {
	asked := q.ExactlyOnce
	for _, source := range sourcesUnder(&q.Output) {
		asked = asked || source.ExactlyOnce
	}
	// A test or a check has neither the real sources nor, as a rule, a state folder.
	if !asked || s.options.Mode == Offline {
		return nil
	}
	if got := s.guarantee(&q.Output); got.because != "" {
		s.planner.Forget(q)
		return lang.ErrorAt(at, "delivery = 'exactly_once' is not possible, since %s", got.because)
	}
	return nil
}
