package weir

import (
	"context"
	"errors"
	"slices"

	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/cluster"
)

// Execution is some queries as this process runs them: as one job, or as an instance of the applications that they belong to.
type Execution struct {
	// Job is nil if the instances share the work.
	Job       *Job
	instances []*cluster.Instance
	// applications are those of the instances.
	applications []*application
	run          func(context.Context) error
	endless      bool
	// closers let go of what Prepare has taken.
	closers []func() error
}

// Prepare readies queries to run. It connects to nothing, but takes the state folder until they have run.
func (s *Session) Prepare(printer Printer, queries ...*Query) (*Execution, error) {
	var outputs []*plan.Output
	for _, q := range queries {
		outputs = append(outputs, new(q.Output))
	}
	if err := s.checkSubscribers(outputs); err != nil {
		return nil, err
	}
	// The embedded broker takes from the last checkpoint what a crash cut short, before a new one may lack that.
	if local := s.connectors.local; local.inUse() {
		if _, err := local.open(); err != nil {
			return nil, err
		}
	}
	applications, err := applicationsOf(outputs)
	if err != nil {
		return nil, err
	}
	e := &Execution{endless: slices.ContainsFunc(sourcesRead(outputs), s.endless)}
	if local := s.whyLocal(outputs); len(applications) > 0 && local == nil {
		e.applications, err = applications, s.share(e, printer, outputs, applications)
	} else if s.options.State == nil && len(s.options.Reset) > 0 {
		err = refuse("--reset needs --state")
	} else if err = s.checkGroupAlone(outputs, local); err == nil {
		if e.Job, err = s.NewJob(printer, queries...); err == nil {
			e.run, e.closers = e.Job.Run, []func() error{e.Job.Close}
			err = s.guard(e, applications, local)
		}
	}
	if err != nil {
		return nil, e.abandon(err)
	}
	return e, nil
}

func (s *Session) endless(source *plan.Source) bool {
	return planner.Running{Interactive: s.options.Mode == Interactive}.Live(source) && !s.endsWithPublishers(source)
}

// checkGroupAlone refuses to give one selector group's result as that of the whole stream.
func (s *Session) checkGroupAlone(outputs []*plan.Output, local *locality) error {
	for _, output := range outputs {
		grouped := slices.ContainsFunc(output.Sources(), func(source *plan.Source) bool { return len(source.Groups) > 0 })
		if s.options.Group == "" || !grouped || planner.WithinGroups(output) {
			continue
		}
		remedy := "name a Kafka cluster for the instances to work through, with exchange = 'kafka://host:9092'"
		if local != nil && slices.ContainsFunc(output.Sources(), coordinated) {
			remedy = "the instances cannot work together, since " + local.because
		}
		return refuse("the query %s needs the rows of every selector group, and with --group this process has only those of %s; %s. "+
			"Or leave --group out, or add GROUP BY SELECTOR_GROUP()", output.Name, s.options.Group, remedy)
	}
	return nil
}

// Endless reports whether some input never ends.
func (e *Execution) Endless() bool { return e.endless }

// Jobs lists what runs now. Any goroutine may call it.
func (e *Execution) Jobs() (jobs []*Job) {
	if e.Job != nil {
		return []*Job{e.Job}
	}
	for _, in := range e.instances {
		jobs = append(jobs, in.Jobs()...)
	}
	return jobs
}

// Run works until the input ends, or ctx does. It is called once.
func (e *Execution) Run(ctx context.Context) error { return e.abandon(e.run(ctx)) }

// abandon lets go of all, and returns an error with whatever that adds.
func (e *Execution) abandon(err error) error {
	for _, closer := range e.closers {
		if closing := closer(); closing != nil {
			err = errors.Join(err, closing)
		}
	}
	e.closers = nil
	return err
}

// Close lets go of an execution that is not to be run.
func (e *Execution) Close() error { return e.abandon(nil) }
