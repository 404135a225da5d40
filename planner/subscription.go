package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

const (
	maxDurableName = 128
	exchangePrefix = "exchange_"
)

var subscriptions = map[string]plan.Subscription{"each": plan.Each, "shared": plan.Shared, "singleton": plan.Singleton}

// hasScheme reports whether an address is of one of some kinds.
func hasScheme(address string, schemes ...string) bool {
	return slices.Contains(schemes, plan.Scheme(address))
}

// takeSubscription applies what a declaration says about which messages it gets and who shares them.
// It returns the other options.
func (p *Planner) takeSubscription(source *plan.Source, s *lang.CreateSource) (others []lang.Option) {
	var exchangeOptions []lang.Option
	for _, option := range s.Options {
		switch name := key(option.Name.Text); {
		case name == "concurrency":
			fail(lang.ErrorAt(option.Name, "a source has no option concurrency").
				WithHint("it belongs on an INSERT INTO a webhook, as in INSERT INTO 'https://...' WITH (concurrency = 5)"))
		case name == "selector":
		case name == "durable" || name == "subscription" || name == "forwarding" || name == "exchange":
			needBroker(option, s)
		case strings.HasPrefix(name, exchangePrefix):
			option.Name.Text = name[len(exchangePrefix):]
			exchangeOptions = append(exchangeOptions, option)
		default:
			others = append(others, option)
		}
	}
	refuseRepeatedMembers(s)
	takeDurable(source, s)
	takeSelectors(source, s)
	if exchange := optionNamed(s, "exchange"); exchange != nil {
		if !hasScheme(exchange.Value, "kafka") || strings.Count(strings.TrimSuffix(exchange.Value, "/"), "/") != 2 {
			fail(lang.ErrorAt(exchange, "exchange is the address of a Kafka cluster, without a topic").WithHint("as in 'kafka://host:9092'"))
		}
		source.Exchange = new(p.endpoint(strings.TrimSuffix(exchange.Value, "/"), exchangeOptions))
	} else if exchangeOptions != nil {
		fail(lang.ErrorAt(exchangeOptions[0], "this option needs exchange = 'kafka://host:9092' beside it"))
	}
	return others
}

// refuseRepeatedMembers keeps a slip from counting each message twice.
func refuseRepeatedMembers(s *lang.CreateSource) {
	seen := map[string]bool{}
	for _, address := range s.Addresses {
		if seen[address.Text] && hasScheme(address.Text, "kafka", "amqp", "amqps", "topic", "queue") {
			fail(lang.ErrorAt(address, "this address is given twice").WithHint("the members of a distributed topic must be different addresses"))
		}
		seen[address.Text] = true
	}
}

func needBroker(option lang.Option, s *lang.CreateSource) {
	local := func(address *lang.Literal) bool {
		return !strings.Contains(address.Text, "://") || hasScheme(address.Text, "demo")
	}
	if len(s.Addresses) == 0 || slices.ContainsFunc(s.Addresses, local) {
		fail(lang.ErrorAt(option.Name, "the option %s is for a broker's topic or queue", option.Name.Text).
			WithHint("leave it out; any other source keeps its position with --state"))
	}
}

func takeDurable(source *plan.Source, s *lang.CreateSource) {
	if durable := optionNamed(s, "durable"); durable != nil {
		const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
		if durable.Value == "" || len(durable.Value) > maxDurableName || strings.Trim(durable.Value, allowed) != "" {
			fail(lang.ErrorAt(durable, "a durable name has 1 to %d letters, digits, dots, underscores and hyphens", maxDurableName))
		}
		source.Durable, source.Subscription = durable.Value, plan.Shared
	}
	if option := optionNamed(s, "subscription"); option != nil {
		var known bool
		if source.Subscription, known = subscriptions[key(option.Value)]; !known {
			fail(lang.ErrorAt(option, "subscription is 'shared', 'singleton' or 'each'"))
		}
		if source.Subscription != plan.Each && source.Durable == "" {
			fail(lang.ErrorAt(option, "a %s subscription needs a name, by which its instances know each other", key(option.Value)).
				WithHint("add durable = 'name'"))
		}
	}
}

// isReplicated reports whether each address of a declaration holds all of its messages.
func isReplicated(s *lang.CreateSource) bool {
	option := optionNamed(s, "forwarding")
	if option == nil || key(option.Value) == "partitioned" {
		return false
	}
	if key(option.Value) != "replicated" {
		fail(lang.ErrorAt(option, "forwarding is 'partitioned' or 'replicated'"))
	}
	needBroker(*option, s)
	for _, address := range s.Addresses {
		if !hasScheme(address.Text, "amqp", "amqps", "topic") {
			fail(lang.ErrorAt(address, "only amqp:// and topic:// addresses can be replicated").
				WithHint("copies are told by their JMS message id, which other sources lack"))
		}
		if hasScheme(s.Addresses[0].Text, "topic") != hasScheme(address.Text, "topic") {
			fail(lang.ErrorAt(address, "the addresses of one stream must be of one kind"))
		}
	}
	return true
}

// subscribe adds to a source's endpoint what its connector must know of the subscription.
func subscribe(source *plan.Source, s *lang.CreateSource) {
	if source.Durable != "" && hasScheme(source.Endpoint.Address, "kafka") {
		source.Endpoint.Options["durable"] = source.Durable
	}
	// Files and Kafka apply the selector to the sample from which they infer columns.
	if address := source.Endpoint.Address; source.Selector != "" && (hasScheme(address, "kafka") || !strings.Contains(address, "://")) {
		source.Endpoint.Options["selector"] = source.Selector
	}
	if isReplicated(s) {
		for _, address := range s.Addresses[1:] {
			source.Replicas = append(source.Replicas, address.Text)
		}
	}
}
