package weir

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// Subscribing returns the errand that makes the subscriptions of some queries, so that messages are kept while they do not run.
func (s *Session) Subscribing(queries ...*Query) *Errand {
	sources := sourcesRead(s.outputsOf(queries))
	return &Errand{Do: func(ctx context.Context) (*Report, error) {
		if !s.options.Mode.contactsBrokers() {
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

// groupsApart names the selector groups of a source that have a place of their own. The name "" stands for all as one.
func groupsApart(source *plan.Source) []string {
	if !coordinated(source) || source.Traits.Finite || len(source.Groups) == 0 {
		return []string{source.OnlyGroup}
	}
	return groupNames(source)
}

func groupNames(source *plan.Source) (names []string) {
	for _, group := range source.Groups {
		names = append(names, group.Name)
	}
	return names
}

// instance is the name of this process in the subscriptions that it has to itself, or "" if it has none.
func (s *Session) instance() (string, error) {
	if host := s.connectors.host; host != nil && s.options.Mode == Interactive {
		return host.instance, nil
	} else if s.options.State == nil {
		return "", nil
	}
	saved, err := s.options.State.inspect()
	if err != nil {
		return "", err
	}
	return saved.Last.Application, nil
}

// groupSource makes a source as the reader of one selector group, or with "" of all, would.
func (c *connectors) groupSource(source *plan.Source, group, instance string) (contract.Source, error) {
	narrowed := *source
	narrowed.OnlyGroup = group
	return c.source(&narrowed, subscriberFor(&narrowed, instance))
}

// subscription returns that of a JMS source's selector group, or with "" of all its groups.
func (c *connectors) subscription(source *plan.Source, group, instance string) (contract.Subscribed, error) {
	made, err := c.groupSource(source, group, instance)
	if err != nil {
		return nil, err
	}
	return made.(contract.Subscribed), nil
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
