package weir

import (
	"slices"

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

func (s *Session) guarantee(output *plan.Output) guarantee {
	inEngine := s.options.Mode == Interactive
	if inEngine && output.Destination == nil {
		return guarantee{"best_effort", "a follower gets rows only while it is connected, and may get some again after a failure"}
	}
	for _, source := range output.Sources() {
		if source.Kind == plan.AddressSource && !source.Traits.Resumable {
			return guarantee{"at_most_once", "the source " + source.Name + " cannot be read again"}
		} else if inEngine && s.options.State == nil && source.Kind == plan.FeedSource {
			return guarantee{"at_most_once", "without --state the rows that are sent to " + source.Name + " end with the process"}
		}
	}
	const atLeastOnce = "at_least_once"
	onHub := slices.ContainsFunc(output.Sources(), coordinated) && s.whyLocal([]*plan.Output{output}) == nil
	if output.Destination == nil {
		return guarantee{atLeastOnce, "standard output cannot take rows back"}
	}
	// The destination was checked when the query was compiled.
	destination, _ := s.connectors.destination(output.Destination)
	if _, ok := destination.(contract.Resumable); !ok {
		return guarantee{atLeastOnce, lang.Redact(output.Destination.Address) + " cannot take rows back"}
	}
	if repeater, ok := destination.(contract.Repeater); ok {
		return guarantee{atLeastOnce, repeater.Repeats()}
	}
	if onHub && !onBroker(output.Destination) {
		return guarantee{atLeastOnce, "without --state any instance may write the file's rows"}
	}
	if s.options.State == nil && !onHub {
		return guarantee{atLeastOnce, "without --state each run starts again"}
	}
	return guarantee{name: "exactly_once"}
}

// checkDelivery refuses a query that asks for more than it would get.
func (s *Session) checkDelivery(q *Query, at lang.Node) error {
	asked := q.ExactlyOnce
	for _, source := range q.Sources() {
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

// checkStart keeps a script from sending the whole history of a Kafka topic to a webhook unasked. A JMS topic has no history.
func (s *Session) checkStart(q *Query, at lang.Node) error {
	if q.Destination == nil || !isWebhook(q.Destination.Address) {
		return nil
	}
	for _, source := range q.Sources() {
		if _, stated := source.Endpoint.Options["start"]; isKafka(source) && !source.Table && !stated {
			s.planner.Forget(q)
			return lang.ErrorAt(at, "the topic of %s may hold old messages, which would all be sent to the webhook", source.Name).
				WithHint("give the stream WITH (start = 'latest'), or start = 'earliest' if that is wanted")
		}
	}
	return nil
}
