package kafka

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"

	"github.com/weir-cql/weir/connectors/remote"
)

// coordinator is the broker in charge of a group or of a transactional id. One goroutine uses it.
type coordinator struct {
	client *client
	kind   kafkago.CoordinatorKeyType
	key    string
	// address is empty until it is looked up, and again after any failure.
	address string
}

// ask sends one request to a coordinator. Judge returns the error that a response holds.
func ask[Response protocol.Message](ctx context.Context, c *coordinator, request protocol.Message, judge func(Response) error) error {
	if c.address == "" {
		found, err := callAny[*findcoordinator.Response](ctx, c.client, &findcoordinator.Request{Key: c.key, KeyType: int8(c.kind)})
		if err != nil {
			return err
		} else if found.ErrorCode != 0 {
			return refused(found.ErrorCode, "")
		}
		c.address = net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port)))
	}
	response, err := call[Response](ctx, c.client, c.address, 2*callTimeout, request)
	if err == nil {
		err = judge(response)
	}
	if err != nil {
		c.address = ""
	}
	return err
}

// askSoon is ask, repeated for a few seconds while the coordinator is starting.
func askSoon[Response protocol.Message](ctx context.Context, c *coordinator, request protocol.Message, judge func(Response) error) error {
	for start := time.Now(); ; {
		err := ask(ctx, c, request, judge)
		if _, answered := errors.AsType[refusal](err); !answered || !passing(err) || time.Since(start) > 2*callTimeout ||
			remote.Sleep(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}
