package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

const (
	dialTimeout = 4 * time.Second
	// callTimeout bounds a request about metadata or offsets, and dataTimeout one that moves records.
	callTimeout = 5 * time.Second
	dataTimeout = 30 * time.Second
)

// client sends requests to brokers by their address. Routing is not left to the transport, which
// learns of a new leader late and only ever asks the first broker.
type client struct {
	*cluster
	transport *kafkago.Transport
	hangUp    context.CancelFunc

	mutex sync.Mutex
	// brokers lists all that can be asked for metadata, with the last one to answer first.
	brokers []string
}

func (c *cluster) newClient() (*client, error) {
	config, err := c.tls.Config()
	if err != nil {
		return nil, err
	}
	mechanism, err := c.saslMechanism()
	if err != nil {
		return nil, err
	}
	life, hangUp := context.WithCancel(context.Background())
	transport := &kafkago.Transport{ClientID: "weir", SASL: mechanism, Context: life, DialTimeout: dialTimeout,
		MetadataTopics: []string{}, MetadataTTL: time.Hour,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dial := new(net.Dialer).DialContext
			if config != nil {
				dial = (&tls.Dialer{Config: config}).DialContext
			}
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &connection{Conn: conn, forget: context.AfterFunc(life, func() { _ = conn.Close() })}, nil
		}}
	return &client{cluster: c, transport: transport, hangUp: hangUp, brokers: slices.Clone(c.seeds)}, nil
}

// about returns a client for another topic, which shares the connections and leaves them open.
func (c *client) about(topic string) *client {
	other := *c.cluster
	other.topic = topic
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return &client{cluster: &other, transport: c.transport, brokers: slices.Clone(c.brokers)}
}

func (c *client) close() {
	if c.hangUp == nil {
		return
	}
	c.hangUp()
	c.transport.CloseIdleConnections()
}

// connection ends with its client, and refuses a peer that does not speak Kafka's protocol:
// kafka-go would take such a peer's text for lengths, and allocate gigabytes.
type connection struct {
	net.Conn
	forget   func() bool
	answered bool
}

var errNotKafka = errors.New("the reply is not Kafka's")

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.answered {
		// The first reply is short, so the first byte of its length is 0.
		if c.answered = true; p[0] != 0 {
			_ = c.Close()
			return 0, errNotKafka
		}
	}
	return n, err
}

func (c *connection) Close() error {
	c.forget()
	return c.Conn.Close()
}

// direct hides a request, and its response, from the transport's routing and its cache.
type direct struct{ message protocol.Message }

func (d direct) ApiKey() protocol.ApiKey                 { return d.message.ApiKey() }
func (d direct) Required(map[protocol.ApiKey]int16) bool { return true }

func (d direct) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	response, err := conn.(*protocol.Conn).RoundTrip(d.message)
	return direct{response}, err
}

// call sends one request to one broker.
func call[Response protocol.Message](ctx context.Context, c *client, broker string, timeout time.Duration,
	request protocol.Message) (Response, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := c.transport.RoundTrip(limited, kafkago.TCP(broker), direct{request})
	var response Response
	switch {
	case err == nil:
		return reply.(direct).message.(Response), nil
	case ctx.Err() != nil:
		return response, ctx.Err()
	}
	return response, &brokerError{broker: broker, cause: err, cluster: c.cluster}
}

// callAny asks the known brokers until one answers. One that is slow does not hold up the next.
func callAny[Response protocol.Message](ctx context.Context, c *client, request protocol.Message) (Response, error) {
	const headStart = 300 * time.Millisecond
	type answer struct {
		broker   string
		response Response
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.mutex.Lock()
	brokers := slices.Clone(c.brokers)
	c.mutex.Unlock()

	answers := make(chan answer, len(brokers))
	var first answer
	for asked, failed := 0, 0; failed < len(brokers); {
		if asked < len(brokers) {
			broker := brokers[asked]
			asked++
			go func() {
				response, err := call[Response](ctx, c, broker, callTimeout, request)
				answers <- answer{broker, response, err}
			}()
		}
		select {
		case <-time.After(headStart):
		case a := <-answers:
			if a.err == nil {
				c.learn(a.broker, nil)
				return a.response, nil
			}
			if failed++; failed == 1 {
				first = a
			}
		}
	}
	return first.response, first.err
}

// learn puts a broker that answered first, and replaces those that are not seeds if it is given others.
func (c *client) learn(first string, others []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if first == "" {
		first = c.brokers[0]
	}
	if others == nil {
		others = c.brokers
	}
	brokers := []string{first}
	for _, broker := range slices.Concat(others, c.seeds) {
		if !slices.Contains(brokers, broker) {
			brokers = append(brokers, broker)
		}
	}
	c.brokers = brokers
}

// named puts the topic's address before an error.
func (c *cluster) named(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s: %w", c, err)
}
