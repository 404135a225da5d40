package weir

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/amqp"
	"github.com/weir-cql/weir/connectors/demo"
	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/connectors/file"
	"github.com/weir-cql/weir/connectors/kafka"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/webhook"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

// connectors picks the connector for an address, and answers the planner's questions about it.
type connectors struct {
	options Options
	local   *localStore
	// ctx is that of the statement being compiled.
	ctx     context.Context
	sources map[*plan.Source]contract.Source
	// inferred has the columns found for each address.
	inferred map[string][]checkpoint.Column
	// surveying is the input whose columns are being inferred, if any.
	surveying *atomic.Pointer[survey]
	// host is the engine that the session belongs to, if any.
	host *Engine
	// remembered has what a stored statement once inferred, or else the state folder's last checkpoint.
	remembered map[string][]checkpoint.Column
}

func newConnectors(options Options) *connectors {
	return &connectors{options: options, local: newLocalStore(options.State), sources: map[*plan.Source]contract.Source{}, inferred: map[string][]checkpoint.Column{},
		surveying: new(atomic.Pointer[survey])}
}

func (c *connectors) source(source *plan.Source, subscriber contract.Subscriber) (contract.Source, error) {
	endpoint := contract.Endpoint(source.Endpoint)
	members := []contract.Endpoint{endpoint}
	for _, address := range source.Replicas {
		members = append(members, contract.Endpoint{Address: address, Options: endpoint.Options, Folder: endpoint.Folder})
	}
	if plan.Scheme(endpoint.Address) == "go" && c.host != nil {
		return c.host.ownSource(endpoint)
	}
	switch scheme := plan.Scheme(endpoint.Address); scheme {
	case "":
		return file.NewSource(endpoint, c.options.Stdin)
	case "kafka":
		return kafka.NewSource(endpoint)
	case "amqp", "amqps":
		return amqp.NewSource(members, subscriber)
	case "topic", "queue":
		return embedded.NewSource(c.local.broker, members, subscriber)
	case "demo":
		return demo.NewSource(endpoint)
	default:
		return nil, fmt.Errorf("weir cannot read from %s://; it reads files, kafka://, amqp://, topic://, queue:// and demo://", scheme)
	}
}

func (c *connectors) destination(endpoint *plan.Endpoint) (contract.Destination, error) {
	switch scheme := plan.Scheme(endpoint.Address); scheme {
	case "":
		return file.NewDestination(contract.Endpoint(*endpoint), c.options.Stdout)
	case "kafka":
		return kafka.NewDestination(contract.Endpoint(*endpoint))
	case "amqp", "amqps":
		return amqp.NewDestination(contract.Endpoint(*endpoint))
	case "topic", "queue":
		return embedded.NewDestination(c.local.broker, contract.Endpoint(*endpoint))
	case "http", "https":
		var dial webhook.Dial
		if c.host != nil {
			dial = c.host.dial(endpoint.Address)
		}
		if c.options.State == nil {
			return webhook.NewDestination(nil, contract.Endpoint(*endpoint), dial)
		}
		return webhook.NewDestination(c.local.outboxes, contract.Endpoint(*endpoint), dial)
	default:
		return nil, fmt.Errorf("weir cannot write to %s://; it writes to files, kafka://, amqp://, topic://, queue://, http:// and https://", scheme)
	}
}

func (c *connectors) Inspect(source *plan.Source) (plan.Traits, error) {
	if err := c.nameApplication(source); err != nil {
		return plan.Traits{}, err
	}
	made, err := c.source(source, contract.Subscriber{Durable: source.Durable, Selector: source.Selector})
	if err != nil {
		return plan.Traits{}, optionFault(err)
	}
	c.sources[source] = made
	return plan.Traits(made.Traits()), nil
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
