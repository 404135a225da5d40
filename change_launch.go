package weir

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/engine"
)

// openWait is how long a request waits for the sources and destinations of its queries.
const openWait = 30 * time.Second

// launch starts the jobs that the change touches. They take no row until all have opened, and the change is safe.
func (c *change) launch() (err error) {
	if len(c.added) > 0 {
		err = c.runErrands(c.ctx, c.early)
	}
	var paused []*Query
	for _, q := range c.added {
		q.hold()
		c.notePassing(q.sources)
		if c.undo = append(c.undo, q.letGo); q.Paused != nil {
			paused, err = append(paused, q.Query), cmp.Or(err, q.checkPausedStart())
		}
	}
	if err == nil && paused != nil {
		_, err = c.session.Subscribing(paused...).Do(c.ctx)
	}
	if err != nil {
		return err
	}
	runs, err := c.startJobs()
	if err == nil {
		err = c.commit()
	}
	for _, r := range runs {
		if r.decide(err == nil); err != nil {
			// Its error is known, or comes of being stopped.
			_ = r.group.stop()
		}
	}
	if err == nil {
		c.tidy()
	}
	return err
}

func (c *change) startJobs() (runs []*run, err error) {
	ids := slices.Sorted(maps.Keys(c.touched))
	for _, id := range ids {
		// A failure is noted with its queries.
		_ = c.group(id).stop()
	}
	fresh := map[int64]bool{}
	for _, q := range slices.Concat(c.added, c.resumed) {
		fresh[q.job] = true
	}
	for _, id := range ids {
		members := c.membersOf(id)
		// The state of a dropped query is kept until the change is safe.
		r, err := c.groups[id].start(slices.DeleteFunc(slices.Clone(members), func(q *query) bool { return !c.runs(q) }), slices.Concat(members, c.dropped))
		if err != nil && fresh[id] {
			return runs, c.placed(err)
		} else if r != nil {
			runs = append(runs, r)
		}
	}
	ctx, stop := context.WithTimeoutCause(c.ctx, openWait, errors.New("a source or destination could not be opened within 30 seconds"))
	defer stop()
	for _, r := range runs {
		if !fresh[r.group.id] {
			continue
		}
		select {
		case <-r.opened:
		case <-r.returned:
			return runs, c.placed(errors.Join(r.err, c.Engine.ctx.Err()))
		case <-ctx.Done():
			return runs, context.Cause(ctx)
		}
	}
	return runs, nil
}

// checkPausedStart refuses a new query that would miss what is published while it is paused. On Kafka an instance's
// own place is in its checkpoints, and so begins only when it runs.
func (q *query) checkPausedStart() error {
	for _, source := range q.sources {
		if isKafka(source) && source.Durable != "" && source.Subscription == plan.Each && strings.EqualFold(source.Endpoint.Options["start"], "latest") {
			return lang.ErrorAt(q.statement, "%s would start paused, and miss what comes to %s until it is resumed", q.Name, source.Name).
				WithHint("with subscription = 'each' and start = 'latest', its place is fixed when it first runs; pause it afterwards, or give start a time")
		}
	}
	return nil
}

// commit stores the catalog and the inserted rows in one step, and then lets them be seen.
func (c *change) commit() error {
	if err := c.Engine.ctx.Err(); err != nil {
		return ErrClosed
	}
	if virtual := c.session.clock.virtualTime(); c.defines || len(c.inserts) > 0 || virtual != c.intake.virtualTime() {
		err := c.intake.commit(c.id, c.inserts, virtual, func() {
			for _, f := range c.feeds {
				f.open()
			}
			if c.defines {
				c.storeCatalog(c.next)
			}
		})
		if err != nil {
			return err
		}
	}
	for _, q := range c.added {
		info := q.info
		if how := c.request.Attach; q.bare || how != nil {
			info.Ticket = c.park(q, how)
		}
		c.answer.Queries = append(c.answer.Queries, info)
	}
	for _, q := range c.resumed {
		q.hub.reopen()
	}
	c.publish(c.next, func() {
		for _, q := range c.dropped {
			if q.Destination != nil {
				// Its caller may ask how much it has written.
				q.unread = true
				c.keepOver(q)
			}
		}
		for _, q := range c.next {
			if q.Paused != nil && q.state == Running {
				q.state = Paused
			} else if q.Paused == nil && slices.Contains(c.resumed, q) {
				q.state, q.err = Running, nil
			}
		}
	})
	for _, q := range c.dropped {
		q.letGo()
		q.hub.end(ErrDropped)
	}
	return nil
}

// publish shows the catalog to the calls that do not wait for their turn to change it.
func (e *Engine) publish(queries []*query, also func()) {
	names, inlets := e.session.Names(), map[string]*inlet{}
	for _, target := range e.session.planner.Inlets() {
		if inlets[strings.ToLower(target.Name)] = nil; target.Feed != nil {
			inlets[strings.ToLower(target.Name)] = e.feeds[target.Feed].inlet
		}
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.names, e.inlets, e.queries, e.untidy = names, inlets, queries, true
	also()
}

// placed points the error of a job that did not start at the statement that is to blame, if that is a new one.
func (c *change) placed(err error) error {
	blamed, _ := engine.Blame(err)
	for _, q := range c.added {
		if cause := blamed[q.Name]; cause != nil {
			if _, refused := errors.AsType[Refusal](cause); !refused {
				return planner.CannotReach(lang.ErrorAt(q.statement, "%v", cause))
			}
		}
	}
	return err
}
