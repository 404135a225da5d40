package weir

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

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

// membersOf returns the queries that a job will have.
func (c *change) membersOf(job int64) []*query {
	return slices.DeleteFunc(slices.Clone(c.next), func(q *query) bool { return q.job != job })
}

// runs reports whether a query will be running, or will have ended, once the change is made.
func (c *change) runs(q *query) bool {
	return q.Paused == nil && (c.stateOf(q) != Failed || slices.Contains(c.resumed, q))
}
