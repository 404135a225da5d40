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
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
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

// Subscribing returns the errand that makes the subscriptions of some queries, so that messages are kept while they do not run.
func (s *Session) Subscribing(queries ...*Query) *Errand {
	sources := sourcesRead(s.outputsOf(queries))
	return &Errand{Do: func(ctx context.Context) (*Report, error) {
		if s.options.Mode == Offline || s.options.Mode == Rehearsal {
			return nil, nil
		}
		instance := ""
		if state := s.options.State; state != nil && s.options.Mode == Batch {
			saved, err := checkpoint.Inspect(state.Folder, state.disk())
			if err != nil {
				return nil, err
			}
			instance = saved.Last.Application
		}
		for _, source := range sources {
			if source.Subscribed() == "" {
				continue
			}
			if err := s.subscribe(ctx, source, instance); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}}
}

// groupsApart names the selector groups of a source that have a place of their own. The name "" stands for all as one.
func groupsApart(source *plan.Source) (names []string) {
	if !coordinated(source) || source.Traits.Finite || len(source.Groups) == 0 {
		return []string{source.OnlyGroup}
	}
	for _, group := range source.Groups {
		names = append(names, group.Name)
	}
	return names
}

// subscribe makes a source's subscriptions, also those that other instances are to read.
func (s *Session) subscribe(ctx context.Context, source *plan.Source, instance string) error {
	for _, group := range groupsApart(source) {
		narrowed := *source
		narrowed.OnlyGroup = group
		made, err := s.connectors.source(&narrowed, subscriberFor(&narrowed, instance))
		if err != nil {
			return err
		}
		switch made := made.(type) {
		case interface {
			SubscribeGroup(context.Context, string) error
		}:
			err = made.SubscribeGroup(ctx, group)
		case interface{ Subscribe(context.Context) error }:
			err = made.Subscribe(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// remote is a subscription or a queue that may exist on a JMS broker.
type remote struct {
	contract.Subscribed
	// names are what a statement may call it.
	names []string
	// remembered ones have only their address, which may not be enough to reach them.
	remembered bool
}

// saved returns the last checkpoints of the state folder's jobs. Each job is an instance, with a name of its own.
func (s subscriptions) saved() (all []*checkpoint.Checkpoint, err error) {
	if s.options.State == nil {
		return nil, nil
	}
	return s.connectors.local.checkpoints()
}

func (s subscriptions) remotes() (all []remote, err error) {
	saved, err := s.saved()
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	addAs := func(source plan.Source, instance string, remembered bool) {
		subscriber := subscriberFor(&source, instance)
		made, fault := s.connectors.source(&source, subscriber)
		key := source.Subscribed() + instance
		if subscribed, ok := made.(contract.Subscribed); ok && fault == nil && !seen[key] {
			seen[key], all = true, append(all, remote{subscribed, []string{subscriber.Durable, source.Durable, remoteQueue(&source)}, remembered})
		}
	}
	add := func(source plan.Source) {
		if source.Subscription != plan.Each || isQueue(&source) {
			addAs(source, "", false)
			return
		}
		for _, last := range saved {
			addAs(source, last.Application, false)
		}
	}
	for _, source := range s.declared {
		if !isJMS(source) {
			continue
		}
		add(*source)
		for _, group := range source.Groups {
			narrowed := *source
			narrowed.OnlyGroup = group.Name
			add(narrowed)
		}
	}
	for _, last := range saved {
		for _, name := range slices.Sorted(maps.Keys(last.Subscriptions)) {
			source := plan.SubscribedAs(name)
			if !isJMS(&source) || isEmbedded(source.Endpoint.Address) || strings.Contains(name, ":///") || seen[name] || seen[name+last.Application] {
				continue
			}
			// The name does not tell whether the subscription was the application's or this instance's own.
			if addAs(source, "", true); !isQueue(&source) {
				source.Subscription = plan.Each
				addAs(source, last.Application, true)
			}
		}
	}
	return all, nil
}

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
	err := s.onHub(applicationsNamed(s.declared, source.Durable)[0], func(hub contract.Hub) error {
		members, err := hub.Members(ctx)
		found.Active = int64(len(members))
		return err
	})
	return found, err
}

// each does something to all that has a name, and reports whether there was any.
func (s subscriptions) each(ctx context.Context, name string, local func(name string) error, other func(contract.Subscribed) error) (found bool, err error) {
	saved, err := s.saved()
	if err != nil {
		return false, err
	}
	names := []string{name}
	for _, last := range saved {
		names = append(names, subscriberFor(&plan.Source{Durable: name, Subscription: plan.Each}, last.Application).Durable)
	}
	for _, source := range s.embedded {
		for _, group := range source.Groups {
			if own := name + "." + group.Name; source.Durable == name && !slices.Contains(names, own) {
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
		report.Rows = append(report.Rows, []string{m.ID, string(scalar.AppendTimestamp(nil, m.Time)), m.Properties, strings.TrimSuffix(m.Body, "\n")})
	}
	return report, nil
}

func (s subscriptions) drop(ctx context.Context, name string, ifExists bool) error {
	// An application's instances are looked for first, since they would only make the subscription again.
	applications := applicationsNamed(s.declared, name)
	for _, a := range applications {
		if err := s.onHub(a, func(hub contract.Hub) error { return hub.Remove(ctx) }); err != nil {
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
