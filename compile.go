package weir

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
)

// Compiled is what some scripts leave for the caller to do.
type Compiled struct {
	// Queries has those that were dropped again too; they run up to that point. Those that stay paused are left out.
	Queries []*Query
	Reports []*Report
	Why     []*Query
	// before has the errands that come before the run, and after the questions that follow a query.
	before, after []*Errand
	// explained has the queries of the reports that answer EXPLAIN.
	explained []*plan.Output
}

// Compile applies all statements of some scripts. Nothing runs yet.
// An error in a script is a *lang.Diagnostic, which may be wrapped in Unreachable.
func (s *Session) Compile(ctx context.Context, scripts ...Script) (*Compiled, error) {
	statements, err := s.Parse(scripts...)
	if err != nil {
		return nil, err
	}
	return s.compile(ctx, statements)
}

func (s *Session) compile(ctx context.Context, statements []Statement) (*Compiled, error) {
	compiled := &Compiled{}
	for _, statement := range statements {
		outcome, err := s.Apply(ctx, statement)
		switch {
		case err != nil:
			return nil, err
		case outcome.Started != nil:
			compiled.Queries = append(compiled.Queries, outcome.Started)
		case outcome.Report != nil:
			compiled.Reports = append(compiled.Reports, outcome.Report)
			if outcome.explained != nil {
				compiled.explained = append(compiled.explained, outcome.explained)
			}
		case outcome.Why != nil:
			compiled.Why = append(compiled.Why, outcome.Why)
		case outcome.Errand != nil && outcome.Errand.Asks && len(compiled.Queries) > 0:
			compiled.after = append(compiled.after, outcome.Errand)
		case outcome.Errand != nil:
			compiled.before = append(compiled.before, outcome.Errand)
		}
	}
	s.leaveOutPaused(compiled)
	return compiled, nil
}

// leaveOutPaused lets the subscriptions of the queries that a script leaves paused keep their messages.
func (s *Session) leaveOutPaused(c *Compiled) {
	var paused []*Query
	for _, q := range c.Queries {
		if q.Paused == nil {
			continue
		}
		if s.options.State == nil && !slices.ContainsFunc(q.Sources(), func(source *plan.Source) bool { return source.Kind == plan.AddressSource }) {
			q.EndAt(*q.Paused)
		} else if !slices.Contains(paused, q) {
			for _, other := range Companions(q, c.Queries) {
				if paused = append(paused, other); other.Paused == nil {
					s.options.Notify(fmt.Sprintf("%s is paused too, since it reads the same subscription as %s", other.Name, q.Name))
				}
			}
		}
	}
	isPaused := func(q *Query) bool { return slices.Contains(paused, q) }
	c.Queries, c.Why = slices.DeleteFunc(c.Queries, isPaused), slices.DeleteFunc(c.Why, isPaused)
	if len(paused) > 0 {
		c.before = slices.Insert(c.before, 0, s.Subscribing(paused...))
	}
}

// Companions returns a query, and those of some others that it shares a subscription with, directly or not.
// A message is taken once for them all, so they run in one job and pause together.
func Companions(q *Query, others []*Query) []*Query {
	found := []*Query{q}
	for i := 0; i < len(found); i++ {
		subscriptions := found[i].Subscriptions()
		for _, other := range others {
			if len(subscriptions) > 0 && !slices.Contains(found, other) &&
				slices.ContainsFunc(other.Subscriptions(), func(name string) bool { return slices.Contains(subscriptions, name) }) {
				found = append(found, other)
			}
		}
	}
	return found
}

// Idle reports whether the scripts ask for nothing.
func (c *Compiled) Idle() bool {
	return len(c.Queries)+len(c.Reports)+len(c.before)+len(c.after) == 0
}

// Run does the errands, and runs the queries until their input or ctx ends. A question that follows
// a query is answered at the end, unless the run has none.
func (c *Compiled) Run(ctx context.Context, execution *Execution, show func(*Report) error) error {
	before, after := c.before, c.after
	if execution.Endless() {
		before, after = slices.Concat(before, after), nil
	}
	for _, report := range c.Reports {
		if err := show(report); err != nil {
			return execution.abandon(err)
		}
	}
	if err := runErrands(ctx, before, show); err != nil || ctx.Err() != nil {
		return execution.abandon(err)
	}
	if err := execution.Run(ctx); err != nil {
		return err
	}
	for _, q := range c.Why {
		if execution.Job != nil {
			if err := show(Why(execution.Job, slices.Index(c.Queries, q)).Report()); err != nil {
				return err
			}
		}
	}
	return runErrands(ctx, after, show)
}

func runErrands(ctx context.Context, errands []*Errand, show func(*Report) error) error {
	for _, errand := range errands {
		report, err := errand.Do(ctx)
		if ctx.Err() != nil {
			return nil
		} else if report != nil && err == nil {
			err = show(report)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
