package weir

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/cluster"
	"github.com/weir-cql/weir/runtime/contract"
)

// share makes this process an instance of some applications.
func (s *Session) share(e *Execution, printer Printer, outputs []*plan.Output, applications []*application) error {
	if err := fingerprint(outputs); err != nil {
		return err
	}
	identity := ""
	if state := s.options.State; state != nil {
		// The folder only gives the instance a name that lasts.
		store, err := state.open()
		if err != nil {
			return err
		}
		identity, e.closers = store.Last.Application, append(e.closers, store.Close)
		if err := leavesNoState(store.Last, outputs); err != nil {
			return err
		}
	}
	// The tasks ask for their sources on goroutines of their own, while the session may go on.
	made := map[*plan.Source]contract.Source{}
	for _, source := range sourcesRead(outputs) {
		if source.Kind != plan.AddressSource || !isJMS(source) && !isKafka(source) {
			var err error
			if made[source], err = s.sourceFor(source, reading{}); err != nil {
				return err
			}
		}
	}
	source := func(source *plan.Source) (contract.Source, error) {
		if known, ok := made[source]; ok {
			return known, nil
		} else if isKafka(source) {
			return s.connectors.source(source, contract.Subscriber{})
		}
		return s.subscriberOf(source, reading{sharing: contract.StandBy, instance: identity})
	}
	for _, a := range applications {
		who, err := s.who(e, a, identity)
		if err != nil {
			return err
		}
		e.instances = append(e.instances, cluster.New(cluster.Config{Who: who, Stages: a.stages(), Job: s.jobConfig(printer, outputs), Source: source,
			Subscribe:       func(ctx context.Context, source *plan.Source) error { return s.subscribe(ctx, source, identity) },
			CheckpointEvery: s.options.CheckpointEvery, Followed: s.run != nil, Reset: s.options.Reset, Unreachable: jms.Passing, Inferred: a.inferred()}))
	}
	e.run = func(ctx context.Context) error { return cluster.Run(ctx, e.instances) }
	return nil
}

// guard keeps a job that stays on this machine from running beside another instance of its applications.
func (s *Session) guard(e *Execution, applications []*application, local *locality) error {
	for _, a := range slices.Backward(applications) {
		if err := fingerprint(a.outputs); err != nil {
			return err
		}
		if s.options.Group != "" {
			a.name += "." + s.options.Group
		}
		who, err := s.who(e, a, e.Job.Application())
		if err != nil {
			return err
		}
		job := cluster.Local{Because: local.because, Ends: local.ends, Outputs: a.outputs, Sources: a.sources, Run: e.run}
		e.run = func(ctx context.Context) error { return cluster.Alone(ctx, who, job) }
	}
	return nil
}

// who connects this process to an application's hub, until the execution ends.
func (s *Session) who(e *Execution, a *application, identity string) (cluster.Who, error) {
	hub, err := a.hub(s.options.Notify)
	if err != nil {
		return cluster.Who{}, err
	}
	e.closers = append(e.closers, func() error {
		hub.Close()
		return nil
	})
	var digests []string
	for _, output := range a.outputs {
		digests = append(digests, output.Fingerprint)
	}
	slices.Sort(digests)
	digest := sha256.Sum256(fmt.Append(nil, digests, a.singleton()))
	return cluster.Who{Hub: hub, Application: a.name, Identity: identity, Group: s.options.Group, Script: fmt.Sprintf("%x", digest[:4]), Notify: s.options.Notify}, nil
}
