package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// reading is how a job reads a JMS source.
type reading struct {
	sharing contract.Sharing
	// instance is the lasting name of this one, if it has any.
	instance string
	// stateful names a query whose result would be wrong if another process had some of the messages.
	stateful string
}

func (s *Session) readingOf(source *plan.Source, outputs []*plan.Output, instance string) reading {
	how, prints := reading{instance: instance}, true
	for _, output := range outputs {
		if !slices.Contains(output.Sources(), source) {
			continue
		}
		if prints = prints && output.Destination == nil; !planner.Stateless(output) {
			how.stateful = output.Name
		}
	}
	switch {
	case s.options.Browse && prints && isQueue(source):
		how.sharing = contract.Browse
	case how.stateful != "" && (source.Subscription != plan.Each || remoteQueue(source) != ""):
		// A broker shares a queue out between processes, whether or not they have a name.
		how.sharing = contract.Alone
	case source.Subscription == plan.Singleton || source.OnlyGroup != "":
		how.sharing = contract.StandBy
	}
	return how
}

// subscriberFor names the subscription that an instance reads a source by. A selector group has one of its
// own. The first group's gets all messages, since it reports those that no group takes.
func subscriberFor(source *plan.Source, instance string) contract.Subscriber {
	subscriber := contract.Subscriber{Durable: source.Durable, Selector: source.Selector}
	if source.Subscription == plan.Each && source.Durable != "" {
		if subscriber.Durable += "." + instance; instance == "" {
			subscriber.Durable = ""
		}
	}
	for i, group := range source.Groups {
		if group.Name != source.OnlyGroup {
			continue
		}
		if subscriber.Durable != "" {
			subscriber.Durable += "." + group.Name
		}
		if i > 0 && subscriber.Selector == "" {
			subscriber.Selector = group.Selector
		} else if i > 0 && strings.TrimSpace(group.Selector) != "" {
			subscriber.Selector = "(" + subscriber.Selector + ") AND (" + group.Selector + ")"
		}
	}
	return subscriber
}

func (s *Session) subscriberOf(source *plan.Source, how reading) (contract.Source, error) {
	made, err := s.connectors.source(source, subscriberFor(source, how.instance))
	return &subscriber{made, s.connectors, source, how, s.endsWithPublishers(source)}, err
}

// endsWithPublishers reports whether nothing can come from a source once the script's own queries have sent all they have.
func (s *Session) endsWithPublishers(source *plan.Source) bool {
	return s.options.Mode == Batch && isEmbedded(source.Endpoint.Address) && (s.options.State == nil || !source.Traits.Resumable)
}

// subscriber is a JMS source as one job reads it.
type subscriber struct {
	contract.Source
	connectors *connectors
	source     *plan.Source
	how        reading
	ends       bool
}

func (s *subscriber) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	const askForExchange = "a JMS broker can neither carry a query's state to another instance nor fence one; add exchange = 'kafka://host:9092'"
	if err := s.connectors.checkGrouping(ctx, s.source, s.source.OnlyGroup != "", s.how.instance); err != nil {
		return nil, err
	}
	request.Sharing = s.how.sharing
	reader, err := s.Source.Open(ctx, request)
	switch source := s.source; {
	case errors.Is(err, contract.ErrTaken) && s.how.stateful != "":
		err = fmt.Errorf("%w, and the query %s needs all of its messages: %s", err, s.how.stateful, askForExchange)
	case err != nil:
	case source.Subscription == plan.Singleton && s.how.stateful != "" && !isEmbedded(source.Endpoint.Address):
		request.Notify(fmt.Sprintf("no other instance can stand by for the query %s: %s", s.how.stateful, askForExchange))
	case source.Subscription == plan.Each && source.Durable != "" && s.how.instance == "":
		request.Notify("with subscription = 'each', messages are kept for " + source.Name + " only if --state gives this instance a lasting name")
	}
	return reader, err
}

// checkSubscribers refuses what would split the messages of one subscription between readers that each need them all.
func (s *Session) checkSubscribers(outputs []*plan.Output) error {
	readers, groups := map[string]*plan.Source{}, []string{}
	for _, source := range sourcesRead(outputs) {
		groups = append(groups, groupNames(source)...)
		if len(source.Groups) > 0 && isQueue(source) && (s.options.Group != "" || source.Exchange != nil) {
			return refuse("the selector groups of %s cannot be read apart, since a queue gives each message to one reader only; use a topic", source.Name)
		}
		if isQueue(source) && source.Subscription == plan.Each && source.Durable != "" {
			return refuse("the stream %s cannot have subscription = 'each', since a queue gives each message to one reader only; use a topic", source.Name)
		}
		if other := readers[source.Subscribed()]; other != nil && remoteQueue(source) != "" && other.Selector == source.Selector {
			if query := cmp.Or(s.readingOf(source, outputs, "").stateful, s.readingOf(other, outputs, "").stateful); query != "" {
				return refuse("the streams %s and %s both read %s, and the query %s would get only some of its messages; read one stream twice",
					other.Name, source.Name, lang.Redact(source.Endpoint.Address), query)
			}
		} else if other != nil && source.Subscribed() != "" && !isQueue(source) {
			return refuse("the streams %s and %s both read %s as %s, and would each get only some of its messages; give them different durable names, or read one stream twice",
				other.Name, source.Name, lang.Redact(source.Endpoint.Address), source.Durable)
		}
		if readers[source.Subscribed()] = source; source.Traits.Finite && isEmbedded(source.Endpoint.Address) && feedsItself(source, outputs) {
			return refuse("the stream %s has a stop, but would never reach it, since its own rows are sent back to %s", source.Name, source.Endpoint.Address)
		}
	}
	switch group := s.options.Group; {
	case group == "" || slices.Contains(groups, group) || len(outputs) == 0:
		return nil
	case len(groups) == 0:
		return refuse("--group %s needs a stream with PARTITION BY SELECTOR", group)
	default:
		return refuse("there is no selector group %s; the script has %s", group, strings.Join(slices.Compact(groups), ", "))
	}
}

// feedsItself reports whether what comes from a source goes back to its address, directly or through others.
func feedsItself(source *plan.Source, outputs []*plan.Output) bool {
	reached := []string{source.Endpoint.Address}
	for i := 0; i < len(reached); i++ {
		for _, output := range outputs {
			reads := slices.ContainsFunc(output.Sources(), func(s *plan.Source) bool { return s == source || i > 0 && s.Endpoint.Address == reached[i] })
			if to := output.Destination; reads && to != nil && to.Address == reached[0] {
				return true
			} else if reads && to != nil && !slices.Contains(reached, to.Address) {
				reached = append(reached, to.Address)
			}
		}
	}
	return false
}
