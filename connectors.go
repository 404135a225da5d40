package weir

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/demo"
	"github.com/weir-cql/weir/connectors/file"
	"github.com/weir-cql/weir/connectors/kafka"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

// connectors picks the connector for an address, and answers the planner's questions about it.
type connectors struct {
	options Options
	// ctx is that of the statement being compiled.
	ctx     context.Context
	sources map[*plan.Source]contract.Source
	// inferred has the columns found for each address.
	inferred map[string][]checkpoint.Column
	// surveying is the input whose columns are being inferred, if any.
	surveying *atomic.Pointer[survey]
}

func newConnectors(options Options) *connectors {
	return &connectors{options: options, sources: map[*plan.Source]contract.Source{}, inferred: map[string][]checkpoint.Column{},
		surveying: new(atomic.Pointer[survey])}
}

func (c *connectors) source(endpoint plan.Endpoint) (contract.Source, error) {
	switch scheme := schemeOf(endpoint.Address); scheme {
	case "":
		return file.NewSource(contract.Endpoint(endpoint), c.options.Stdin)
	case "kafka":
		return kafka.NewSource(contract.Endpoint(endpoint))
	case "demo":
		return demo.NewSource(contract.Endpoint(endpoint))
	default:
		return nil, fmt.Errorf("weir cannot read from %s://; it reads files, kafka:// and demo://", scheme)
	}
}

func (c *connectors) destination(endpoint *plan.Endpoint) (contract.Destination, error) {
	switch scheme := schemeOf(endpoint.Address); scheme {
	case "":
		return file.NewDestination(contract.Endpoint(*endpoint), c.options.Stdout)
	case "kafka":
		return kafka.NewDestination(contract.Endpoint(*endpoint))
	default:
		return nil, fmt.Errorf("weir cannot write to %s://; it writes to files and kafka://", scheme)
	}
}

func (c *connectors) Inspect(source *plan.Source) (plan.Traits, error) {
	made, err := c.source(source.Endpoint)
	if err != nil {
		return plan.Traits{}, optionFault(err)
	}
	c.sources[source] = made
	return plan.Traits(made.Traits()), nil
}

func (c *connectors) Infer(source *plan.Source) ([]lang.Column, error) {
	address := lang.Redact(source.Endpoint.Address)
	columns, err := c.rememberedColumns(address)
	if err == nil && columns == nil {
		if c.options.Mode == Rehearsal && source.Traits.Remote {
			return nil, errors.New("no broker is contacted here, and the state has no columns for this address; declare them")
		}
		columns, err = c.survey(address, c.sources[source])
	}
	if err != nil {
		return nil, planner.CannotReach(optionFault(err))
	}
	c.rememberColumns(address, columns)
	return columns, nil
}

// columnChecker is a destination whose options name columns.
type columnChecker interface {
	CheckColumns(columns []lang.Column) error
}

func (c *connectors) CheckDestination(endpoint *plan.Endpoint, columns []lang.Column) error {
	destination, err := c.destination(endpoint)
	if checker, ok := destination.(columnChecker); ok && err == nil {
		err = checker.CheckColumns(columns)
	}
	return optionFault(err)
}

func optionFault(err error) error {
	if fault, ok := errors.AsType[*option.Error](err); ok {
		return (*planner.OptionError)(fault)
	}
	return err
}
