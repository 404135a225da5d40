package weir

import (
	"errors"
	"maps"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/cluster"
	"github.com/weir-cql/weir/runtime/contract"
)

func (c *connectors) Infer(source *plan.Source) ([]lang.Column, error) {
	address := lang.Redact(source.Endpoint.Address)
	sample := strings.TrimSpace(address + " " + source.Selector)
	columns, err := c.rememberedColumns(sample)
	if err == nil && columns == nil {
		columns, err = c.agreedColumns(source)
	}
	if err == nil && columns == nil {
		if c.options.Mode == Rehearsal && source.Traits.Remote {
			return nil, errors.New("no broker is contacted here, and the state has no columns for this address; declare them")
		}
		columns, err = c.survey(address, c.sources[source])
	}
	if err != nil {
		return nil, planner.CannotReach(optionFault(err))
	}
	c.inferred[sample] = checkpoint.SavedColumns(columns)
	return columns, nil
}

// rememberedColumns returns the columns that were inferred for an address when the state was first saved, or nil.
// After a reset they are inferred afresh only if no other query's state is kept.
func (c *connectors) rememberedColumns(address string) ([]lang.Column, error) {
	if state := c.options.State; state != nil && c.host == nil && c.remembered == nil {
		store, err := state.inspect()
		if err != nil {
			return nil, err
		}
		if c.remembered = map[string][]checkpoint.Column{}; store.Last.Keeps(c.options.Reset) > 0 {
			maps.Copy(c.remembered, store.Last.Inferred)
		}
	}
	return checkpoint.Columns(c.remembered[address]), nil
}

// agreedColumns returns those that the first instance of its application inferred for a source, or nil. Another sample might show others.
func (c *connectors) agreedColumns(source *plan.Source) ([]lang.Column, error) {
	if !coordinated(source) || c.options.Mode == Rehearsal {
		return nil, nil
	}
	var all map[string][]checkpoint.Column
	err := applicationsNamed([]*plan.Source{source}, "")[0].onHub(c.options.Notify, func(hub contract.Hub) (err error) {
		all, err = cluster.Inferred(c.ctx, hub)
		return err
	})
	return checkpoint.Columns(all[sampleName(source)]), err
}

// sampleName is what the instances of an application know a source's inferred columns by.
func sampleName(source *plan.Source) string {
	return plan.Place(source.Endpoint.Address) + " " + source.Selector
}

// inferred returns the columns of the sources that the script does not declare.
func (a *application) inferred() map[string][]checkpoint.Column {
	all := map[string][]checkpoint.Column{}
	for _, source := range a.sources {
		if source.Inferred {
			all[sampleName(source)] = checkpoint.SavedColumns(source.Columns[:len(source.Columns)-messageColumns])
		}
	}
	return all
}

// survey is an input that is being read whole, to infer its columns.
type survey struct {
	address string
	contract.Surveyor
}

// survey infers a source's columns. Its notices come at once, since they may explain why the
// statement does not compile.
func (c *connectors) survey(address string, source contract.Source) ([]lang.Column, error) {
	surveyor, ok := source.(contract.Surveyor)
	if !ok {
		return source.Infer(c.ctx)
	}
	c.surveying.Store(&survey{address, surveyor})
	defer c.surveying.Store(nil)
	columns, err := source.Infer(c.ctx)
	for _, notice := range surveyor.Notices() {
		c.options.Notify(notice)
	}
	return columns, err
}

// Inferring gives the address that is being read to infer its columns, and the part that is done.
// The address is empty if there is none. Any goroutine may call it.
func (s *Session) Inferring() (address string, part float64) {
	current := s.connectors.surveying.Load()
	if current == nil {
		return "", 0
	}
	done, total := current.Measure()
	return current.address, float64(done) / float64(max(total, 1))
}
