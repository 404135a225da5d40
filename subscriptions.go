package weir

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/connectors/jms"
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
		instance, err := s.instance()
		if err != nil {
			return nil, err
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

// instance is the name of this process in the subscriptions that it has to itself, or "" if it has none.
func (s *Session) instance() (string, error) {
	if host := s.connectors.host; host != nil && s.options.Mode == Interactive {
		return host.instance, nil
	} else if s.options.State == nil {
		return "", nil
	}
	saved, err := checkpoint.Inspect(s.options.State.Folder, s.options.State.disk())
	if err != nil {
		return "", err
	}
	return saved.Last.Application, nil
}

// notePassing finds the subscriptions that Close is to drop.
func (e *Engine) notePassing(sources []*plan.Source) {
	for _, source := range sources {
		if e.config.State == "" && source.Subscription == plan.Each && source.Durable != "" && isJMS(source) && !isQueue(source) {
			e.passing[source.Subscribed()] = source
		}
	}
}

// dropWait is how long Close waits for the brokers that have passing subscriptions.
const dropWait = 5 * time.Second

// dropPassing keeps a broker from holding messages for ever for an instance that cannot return.
func (e *Engine) dropPassing() {
	ctx, stop := context.WithTimeout(context.Background(), dropWait)
	defer stop()
	for _, source := range e.passing {
		own, err := e.session.connectors.subscription(source, "", e.instance)
		if err == nil {
			err = own.Unsubscribe(ctx)
		}
		if err != nil {
			e.notify(fmt.Sprintf("the subscription %s is left on its broker: %v", subscriberFor(source, e.instance).Durable, err))
		}
	}
}

// subscription returns that of a JMS source's selector group, or with "" of all its groups.
func (c *connectors) subscription(source *plan.Source, group, instance string) (contract.Subscribed, error) {
	made, err := c.groupSource(source, group, instance)
	if err != nil {
		return nil, err
	}
	return made.(contract.Subscribed), nil
}

// groupSource makes a source as the reader of one selector group, or with "" of all, would.
func (c *connectors) groupSource(source *plan.Source, group, instance string) (contract.Source, error) {
	narrowed := *source
	narrowed.OnlyGroup = group
	return c.source(&narrowed, subscriberFor(&narrowed, instance))
}

// checkGrouping refuses to read a JMS topic's selector groups as one while they have subscriptions of their own, and
// the other way round. Each subscription has its own copy of a message, which would be handled twice or left pending.
func (c *connectors) checkGrouping(ctx context.Context, source *plan.Source, apart bool, instance string) error {
	if len(source.Groups) == 0 || !isJMS(source) || isQueue(source) || subscriberFor(source, instance).Durable == "" {
		return nil
	}
	rivals, reads, how := []string{""}, "all selector groups of "+source.Name+" as one", "with no --group or exchange"
	if !apart {
		rivals, reads, how = groupNames(source), "one selector group of "+source.Name+" apart", "with --group or exchange"
	}
	for _, group := range rivals {
		rival, err := c.subscription(source, group, instance)
		if err != nil {
			return err
		}
		if name, err := lookFor(ctx, rival); err != nil {
			return err
		} else if name != "" {
			return fmt.Errorf("the subscription %s reads %s, and has its own copy of the messages that this run would read; "+
				"run %s as before, or handle its pending messages and then DROP SUBSCRIPTION %s", name, reads, how, lang.QuoteName(source.Durable))
		}
	}
	return nil
}

// lookFor returns the name of a subscription if it exists. A member that is down is left to whoever reads it.
func lookFor(ctx context.Context, subscription contract.Subscribed) (name string, err error) {
	// ActiveMQ Classic shows one that another process is just looking for as being read, so that is asked again.
	const looks, longestPause = 20, 200 * time.Millisecond
	for range looks {
		found, err := subscription.Subscriptions(ctx)
		found = slices.DeleteFunc(found, func(s contract.Subscription) bool {
			return s.Active == contract.Unknown && s.Pending == contract.Unknown
		})
		if jms.Passing(err) || err == nil && len(found) == 0 {
			return "", nil
		} else if err != nil {
			return "", err
		} else if name = found[0].Durable; found[0].Pending != contract.Unknown {
			break
		}
		time.Sleep(rand.N(longestPause))
	}
	return name, nil
}

func groupNames(source *plan.Source) (names []string) {
	for _, group := range source.Groups {
		names = append(names, group.Name)
	}
	return names
}

// groupsApart names the selector groups of a source that have a place of their own. The name "" stands for all as one.
func groupsApart(source *plan.Source) []string {
	if !coordinated(source) || source.Traits.Finite || len(source.Groups) == 0 {
		return []string{source.OnlyGroup}
	}
	return groupNames(source)
}

// subscribe makes a source's subscriptions, also those that other instances are to read.
func (s *Session) subscribe(ctx context.Context, source *plan.Source, instance string) error {
	groups := groupsApart(source)
	if err := s.connectors.checkGrouping(ctx, source, groups[0] != "", instance); err != nil {
		return err
	}
	for _, group := range groups {
		made, err := s.connectors.groupSource(source, group, instance)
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
