package weir

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// mostPending is how many messages SHOW PENDING lists.
const mostPending = 1000

// subscriptions is those that a session can know of: all of the embedded broker's, and those on other
// brokers that its streams name or its state folder has read.
type subscriptions struct {
	*Session
	declared, embedded []*plan.Source
}

func (s *Session) subscriptionsOf(sources []*plan.Source) subscriptions {
	known := subscriptions{Session: s}
	for _, source := range sources {
		if source.Subscribed() != "" && isEmbedded(source.Endpoint.Address) {
			known.embedded = append(known.embedded, source)
		} else if source.Subscribed() != "" {
			known.declared = append(known.declared, source)
		}
	}
	return known
}

// remote is a subscription or a queue that may exist on a JMS broker.
type remote struct {
	contract.Subscribed
	// names are what a statement may call it.
	names []string
	// remembered ones have only their address, which may not be enough to reach them.
	remembered bool
}

// remembered returns the subscriptions on JMS brokers that the state folder's jobs have read, as plan.Source.Subscribed names them.
func (s subscriptions) remembered() (names []string, err error) {
	if s.options.State == nil {
		return nil, nil
	}
	saved, err := s.connectors.local.checkpoints()
	for _, last := range saved {
		names = append(names, slices.Sorted(maps.Keys(last.Subscriptions))...)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		source := plan.SubscribedAs(name)
		return !isJMS(&source) || isEmbedded(source.Endpoint.Address) || strings.Contains(name, ":///")
	}), err
}

func (s subscriptions) remotes() (all []remote, err error) {
	own, err := s.instance()
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	add := func(source plan.Source, remembered bool) {
		key := source.Subscribed()
		if source.Subscription == plan.Each && !isQueue(&source) {
			if key += own; own == "" {
				return
			}
		}
		if subscribed, fault := s.connectors.subscription(&source, source.OnlyGroup, own); fault == nil && !seen[key] {
			names := []string{subscriberFor(&source, own).Durable, source.Durable, remoteQueue(&source)}
			seen[key], all = true, append(all, remote{subscribed, names, remembered})
		}
	}
	for _, source := range s.declared {
		if !isJMS(source) {
			continue
		}
		add(*source, false)
		for _, group := range source.Groups {
			narrowed := *source
			narrowed.OnlyGroup = group.Name
			add(narrowed, false)
		}
	}
	names, err := s.remembered()
	for _, name := range names {
		if source := plan.SubscribedAs(name); !seen[name] && !seen[name+own] {
			// The name does not tell whether the subscription was the application's or this instance's own.
			add(source, true)
			source.Subscription = plan.Each
			add(source, true)
		}
	}
	return all, err
}

// count writes a number for a report, where an unknown one is empty.
func count(n int64) string {
	if n == contract.Unknown {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func (s subscriptions) show(ctx context.Context) (*Report, error) {
	var all []contract.Subscription
	remotes, err := s.remotes()
	if err == nil && s.connectors.local.inUse() {
		all, err = s.connectors.local.broker.Subscriptions()
	}
	told := ""
	for i := 0; i < len(remotes) && err == nil; i++ {
		var found []contract.Subscription
		if found, err = remotes[i].Subscriptions(ctx); err != nil && remotes[i].remembered {
			if err.Error() != told {
				s.options.Notify(fmt.Sprintf("%v; to show that subscription, declare its stream first", err))
			}
			told, err = err.Error(), nil
		}
		all = append(all, found...)
	}
	for _, source := range s.declared {
		if err == nil && isKafka(source) {
			var subscription contract.Subscription
			subscription, err = s.onKafka(ctx, source)
			all = append(all, subscription)
		}
	}
	report := &Report{Columns: []string{"name", "address", "selector", "active", "pending"}, Numbers: []string{"active", "pending"}}
	for _, found := range all {
		report.Rows = append(report.Rows, []string{found.Durable, found.Address, found.Selector, count(found.Active), count(found.Pending)})
	}
	return report, err
}

// onKafka counts an application's instances, and the messages that it has yet to read, whether or not its selector takes them.
func (s subscriptions) onKafka(ctx context.Context, source *plan.Source) (contract.Subscription, error) {
	found := contract.Subscription{Subscriber: subscriberFor(source, ""), Address: lang.Redact(source.Endpoint.Address)}
	// A message is pending until the last selector group has passed it.
	longest := map[int]int64{}
	for _, group := range groupsApart(source) {
		lags, err := s.lags(ctx, source, group)
		if err != nil {
			return found, err
		}
		for partition, lag := range lags {
			longest[partition] = max(longest[partition], lag)
		}
	}
	for _, lag := range longest {
		found.Pending += lag
	}
	err := applicationsNamed(s.declared, source.Durable)[0].onHub(s.options.Notify, func(hub contract.Hub) error {
		members, err := hub.Members(ctx)
		found.Active = int64(len(members))
		return err
	})
	return found, err
}

// each does something to all that has a name, and reports whether there was any.
func (s subscriptions) each(ctx context.Context, name string, local func(name string) error, other func(contract.Subscribed) error) (found bool, err error) {
	instance, err := s.instance()
	if err != nil {
		return false, err
	}
	names := []string{name}
	if instance != "" {
		names = append(names, subscriberFor(&plan.Source{Durable: name, Subscription: plan.Each}, instance).Durable)
	}
	for _, source := range s.embedded {
		for _, group := range source.Groups {
			narrowed := *source
			narrowed.OnlyGroup = group.Name
			if own := subscriberFor(&narrowed, instance).Durable; source.Durable == name && own != "" && !slices.Contains(names, own) {
				names = append(names, own)
			}
		}
	}
	for i := 0; i < len(names) && s.connectors.local.inUse(); i++ {
		if err := local(names[i]); !errors.Is(err, embedded.ErrNoSubscription) {
			if found = true; err != nil {
				return true, err
			}
		}
	}
	remotes, err := s.remotes()
	for _, r := range remotes {
		if err != nil || name == "" || !slices.Contains(r.names, name) {
			continue
		}
		var existing []contract.Subscription
		if existing, err = r.Subscriptions(ctx); err == nil && len(existing) > 0 {
			found, err = true, other(r)
		}
	}
	return found, err
}

func (s subscriptions) missing(name string) error {
	hint := "SHOW SUBSCRIPTIONS lists them; one on another broker needs its CREATE STREAM first"
	if s.options.State == nil {
		hint += ", and those of the embedded broker need --state"
	}
	return fmt.Errorf("there is no subscription %s; %s", strconv.Quote(name), hint)
}

func (s subscriptions) showPending(ctx context.Context, name string) (*Report, error) {
	var all []contract.PendingMessage
	keep := func(messages []contract.PendingMessage, err error) error {
		all = append(all, messages...)
		return err
	}
	found, err := s.each(ctx, name, func(name string) error { return keep(s.connectors.local.broker.Pending(name, mostPending+1)) },
		func(r contract.Subscribed) error { return keep(r.Pending(ctx, mostPending+1)) })
	switch {
	case err != nil:
		return nil, err
	case !found && applicationsNamed(s.declared, name) != nil:
		return nil, fmt.Errorf("%s reads a Kafka topic, which keeps its messages anyway: SHOW SUBSCRIPTIONS counts those that are pending, and a SELECT shows them", name)
	case !found:
		return nil, s.missing(name)
	case len(all) > mostPending:
		all = all[:mostPending]
		s.options.Notify(fmt.Sprintf("these are the oldest %d messages; SHOW SUBSCRIPTIONS counts them all", mostPending))
	}
	report := &Report{Columns: []string{"id", "time", "properties", "body"}}
	for _, m := range all {
		report.Rows = append(report.Rows, []string{m.ID, timeText(m.Time), m.Properties, strings.TrimSuffix(m.Body, "\n")})
	}
	return report, nil
}

func (s subscriptions) drop(ctx context.Context, name string, ifExists bool) error {
	// An application's instances are looked for first, since they would only make the subscription again.
	applications := applicationsNamed(s.declared, name)
	for _, a := range applications {
		if err := a.onHub(s.options.Notify, func(hub contract.Hub) error { return hub.Remove(ctx) }); err != nil {
			return err
		}
	}
	found, err := s.each(ctx, name, s.connectors.local.broker.Drop,
		func(r contract.Subscribed) error { return r.Unsubscribe(ctx) })
	if err == nil && !found && !ifExists && applications == nil {
		return s.missing(name)
	}
	return err
}
