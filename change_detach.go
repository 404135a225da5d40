package weir

import (
	"maps"
	"slices"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
)

// detachment is a source that is read without its subscription, by queries that only look or by those that write apart.
type detachment struct {
	source *plan.Source
	apart  bool
}

// detach keeps a query that only looks, or that writes apart, from taking an application's messages or moving its offsets.
func (c *change) detach(q *query) error {
	replacements := map[*plan.Source]*plan.Source{}
	for _, source := range q.Sources() {
		if leaves := q.bare || (q.record.Browses || q.record.Apart) && coordinated(source); !leaves || source.Kind != plan.AddressSource || source.Durable == "" {
			continue
		}
		key := detachment{source, q.record.Apart}
		if c.detached[key] == nil {
			look := *source
			look.Durable, look.Subscription, look.Exchange, look.Endpoint.Options = "", plan.Each, nil, maps.Clone(source.Endpoint.Options)
			traits, err := c.session.connectors.Inspect(&look)
			if err != nil {
				return err
			}
			if look.Traits, c.detached[key] = traits, &look; key.apart {
				// The application writes them.
				look.DeadLetter = nil
				c.notice("%s writes a file on this machine, so it reads all of %s from its start, with a place of its own beside the application %s", q.Name, source.Name, source.Durable)
			} else {
				c.notice("%s only looks at %s, and takes nothing from the subscription %s", q.Name, source.Name, source.Durable)
			}
		}
		replacements[source] = c.detached[key]
	}
	if len(replacements) > 0 {
		planner.Reading([]*plan.Output{&q.Output}, replacements)
	}
	return nil
}

// writesApart reports whether a new query writes a file from the topics of an application whose instances share the work.
// To join that, it would have to give up writing each row once, or the others their state.
func (c *change) writesApart(q *query) bool {
	sources := slices.DeleteFunc(slices.Clone(q.sources), func(s *plan.Source) bool { return !coordinated(s) })
	if c.config.State == "" || q.job != 0 || !isFile(q.Destination) || slices.ContainsFunc(sources, isJMS) {
		return false
	}
	at := slices.IndexFunc(c.next, func(other *query) bool {
		return other.job != 0 && slices.ContainsFunc(sources, func(s *plan.Source) bool { return applicationsNamed(other.sources, s.Durable) != nil })
	})
	return at >= 0 && c.wouldShare(c.membersOf(c.next[at].job))
}
