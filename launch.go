package weir

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// openWait is how long a request waits for the sources and destinations of its queries.
const openWait = 30 * time.Second

// bonds names what a query can share only with those of its own job.
func (q *query) bonds() (bonds []string) {
	files := []*plan.Endpoint{q.Destination}
	for _, source := range q.sources {
		if files = append(files, source.DeadLetter); coordinated(source) {
			bonds = append(bonds, "the application "+source.Durable)
		} else if name := source.Subscribed(); name != "" {
			bonds = append(bonds, "the subscription "+strings.Join(strings.Fields(name), " "))
		}
	}
	for _, to := range files {
		if isFile(to) {
			bonds = append(bonds, fileBond(to))
		}
	}
	return bonds
}

func fileBond(to *plan.Endpoint) string { return "the file " + absolute(to.Folder, to.Address) }

// companionsOf returns a query and those that pause with it: Companions, and the other writers of its CSV file.
func companionsOf(q *query, all []*query) (found []*query) {
	var planned []*Query
	var outputs []*plan.Output
	for _, other := range all {
		if !other.bare && other.job == q.job {
			planned, outputs = append(planned, other.Query), append(outputs, &other.Output)
		}
	}
	together := Companions(q.Query, planned)
	for _, writers := range csvWriters(outputs) {
		if slices.ContainsFunc(writers, func(i int) bool { return planned[i] == q.Query }) {
			for _, i := range writers {
				together = append(together, Companions(planned[i], planned)...)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(other *query) bool { return !slices.Contains(together, other.Query) })
}

// place gives each new query a job: that of the queries which it has a bond with, or else the request's own. A bare one runs apart.
func (c *change) place() error {
	jobs, bonds := map[string]int64{}, map[*query][]string{}
	for _, q := range c.next {
		if !q.bare && len(c.added) > 0 {
			bonds[q] = q.bonds()
		}
	}
	for known := -1; known < len(jobs); {
		known = len(jobs)
		for _, q := range c.next {
			for _, bond := range bonds[q] {
				if job := jobs[bond]; q.job == 0 {
					q.job = job
				} else if job != 0 && job != q.job {
					return lang.ErrorAt(c.added[0].statement, "%s would join the queries of two earlier scripts, through %s", q.Name, bond).
						WithHint("create them all in one script, with CREATE OR REPLACE")
				}
			}
			for _, bond := range bonds[q] {
				if q.job != 0 {
					jobs[bond] = q.job
				}
			}
		}
	}
	// Nobody hears of the end of an application's task, and a request waits for that of an INSERT of VALUES.
	shared := c.wouldShare(slices.DeleteFunc(slices.Clone(c.added), func(q *query) bool { return q.bare || q.job != 0 }))
	for _, q := range c.added {
		if q.bare || shared && q.sendsValues() && bonds[q] == nil {
			q.job = q.record.ID
		} else if q.job == 0 {
			q.job = c.id
		} else if at := slices.IndexFunc(companionsOf(q, c.next), func(other *query) bool { return !c.runs(other) }); at >= 0 && q.Paused == nil {
			q.Paused = new(c.session.moment)
			c.notice("%s starts paused, since it shares a subscription or a CSV file with a query that does not run", q.Name)
		}
		c.touched[q.job] = true
	}
	delete(c.touched, 0)
	return nil
}

// runs reports whether a query will be running, or will have ended, once the change is made.
func (c *change) runs(q *query) bool {
	return q.Paused == nil && (c.stateOf(q) != Failed || slices.Contains(c.resumed, q))
}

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
			paused = append(paused, q.Query)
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
		members := slices.DeleteFunc(slices.Clone(c.next), func(q *query) bool { return q.job != id })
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

// keptOver is how many of the queries that are over WHY still knows.
const keptOver = 20

func (e *Engine) keepOver(queries ...*query) {
	e.over = append(e.over, queries...)
	e.over = slices.Delete(e.over, 0, max(len(e.over)-keptOver, 0))
}

// tidySoon tidies once it is the engine's turn.
func (e *Engine) tidySoon() {
	e.mutex.Lock()
	e.untidy = true
	e.mutex.Unlock()
	if e.admit() {
		go func() {
			defer e.background.Done()
			if e.lock(e.ctx) == nil {
				defer e.unlock()
				e.tidy()
			}
		}()
	}
}

// tidy makes the jobs, the stored catalog and the feeds agree with the queries' states.
func (e *Engine) tidy() {
	e.mutex.Lock()
	untidy := e.untidy
	e.mutex.Unlock()
	if !untidy || e.ctx.Err() != nil {
		return
	}
	e.retire()
	members := map[int64][]*query{}
	for _, q := range e.snapshot() {
		members[q.job] = append(members[q.job], q)
		e.group(q.job)
	}
	for id, g := range e.groups {
		if g.follow(members[id]); members[id] != nil {
			continue
		}
		if delete(e.groups, id); g.folder != "" {
			e.removeJob(g.folder)
		}
	}
	e.dropFeeds()
}

// retire takes out of the catalog the bare queries that nobody reads, and the INSERTs of a job that has ended.
func (e *Engine) retire() {
	e.mutex.Lock()
	busy, over, ended := map[int64]bool{}, []*query(nil), false
	for _, q := range e.queries {
		busy[q.job] = busy[q.job] || q.Destination != nil && q.state != Ended
		ended = ended || !q.bare && q.state == Ended && !q.record.Ended
	}
	staying := slices.DeleteFunc(slices.Clone(e.queries), func(q *query) bool {
		leaves := q.unread || q.Destination != nil && !busy[q.job] && q.run == nil
		if leaves {
			over = append(over, q)
		}
		return leaves
	})
	e.untidy = false
	e.mutex.Unlock()
	for _, q := range over {
		ended = ended || !q.bare
		e.session.Forget(q.Query)
		e.definitions.Forget(q.Query)
		q.letGo()
	}
	if over != nil {
		e.publish(staying, func() { e.keepOver(over...) })
	}
	if ended {
		e.save()
	}
}

// save stores the catalog as it is now.
func (e *Engine) save() {
	if err := e.intake.commit(0, nil, e.session.clock.virtualTime(), func() { e.storeCatalog(e.snapshot()) }); err != nil {
		e.notify("the catalog could not be stored: " + err.Error())
	}
}

// dropFeeds lets go of the rows of the streams and tables that nothing can read any more.
func (e *Engine) dropFeeds() {
	defined := map[int64]bool{}
	for _, def := range e.definitions.list {
		if def.stored != nil {
			defined[def.stored.ID] = true
		}
	}
	maps.DeleteFunc(e.feeds, func(_ *plan.Source, f *feed) bool { return !defined[f.id] && f.drop() })
}
