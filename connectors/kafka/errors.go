package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/weir-cql/weir/connectors/registry"
	"github.com/weir-cql/weir/runtime/contract"
)

// brokerError is a request that got no proper reply.
type brokerError struct {
	broker  string
	cause   error
	cluster *cluster
}

// Unwrap shows only an error code: a connection's io.EOF must not pass for the end of a source.
func (e *brokerError) Unwrap() error {
	if code, ok := errors.AsType[kafkago.Error](e.cause); ok {
		return code
	}
	return nil
}

func (e *brokerError) Error() string {
	return fmt.Sprintf("broker %s %s", e.broker, e.symptom())
}

func (e *brokerError) symptom() string {
	err := e.cause
	if fault, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot be found: " + fault.Err
	}
	if fault, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("has a certificate that is not trusted: %v", fault.Err)
	}
	fault, isNetwork := errors.AsType[net.Error](err)
	_, isAnswer := errors.AsType[kafkago.Error](err)
	switch {
	case errors.Is(err, kafkago.SASLAuthenticationFailed):
		return "refused the user or password"
	case errors.Is(err, kafkago.UnsupportedSASLMechanism):
		return "does not offer the SASL mechanism " + e.cluster.mechanism
	case errors.Is(err, kafkago.IllegalSASLState):
		return "does not use SASL on this port"
	case errors.Is(err, errNotKafka):
		return "does not answer as Kafka does"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused the connection"
	case e.hungUp():
		return "closed the connection"
	case isNetwork && !isAnswer && fault.Timeout():
		return "does not answer"
	}
	return "failed: " + err.Error()
}

func (e *brokerError) hungUp() bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE},
		func(target error) bool { return errors.Is(e.cause, target) })
}

// advice names the likely mistake behind a failure at first contact.
func (e *brokerError) advice() string {
	c := e.cluster
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](e.cause)
	switch {
	case untrusted:
		return "check the host's name, and name the certificate authority's file in tls_ca"
	case !slices.Contains(c.seeds, e.broker):
		return "the cluster gives that address for itself, so check its advertised.listeners"
	case errors.Is(e.cause, errNotKafka) && !c.secure:
		return "check the port, and set tls = true if it uses TLS"
	case e.hungUp():
		return "check that the options tls and sasl match this port"
	}
	return ""
}

// advised adds advice to an error from the opening of a topic, and names the topic.
func (c *cluster) advised(err error) error {
	if fault, ok := errors.AsType[*brokerError](err); ok && fault.advice() != "" {
		err = fmt.Errorf("%w; %s", err, fault.advice())
	}
	return c.named(err)
}

// refusal is an error code in a reply.
type refusal struct {
	code   kafkago.Error
	detail string
}

// refused returns nil for the code 0.
func refused(code int16, detail string) error {
	if code == 0 {
		return nil
	}
	return refusal{kafkago.Error(code), detail}
}

func (r refusal) Unwrap() error { return r.code }

func (r refusal) Error() string {
	text := fmt.Sprintf("%s (Kafka error %d)", strings.ToLower(r.code.Title()), int(r.code))
	if r.detail != "" {
		text += ": " + r.detail
	}
	return text
}

// passing reports whether trying again may cure an error.
func passing(err error) bool {
	if code, ok := errors.AsType[kafkago.Error](err); ok {
		return code.Temporary() || code == kafkago.BrokerNotAvailable || code == kafkago.ReplicaNotAvailable ||
			code == kafkago.ConcurrentTransactions
	}
	_, unanswered := errors.AsType[*brokerError](err)
	return unanswered || errors.Is(err, registry.ErrUnavailable)
}

// sleep waits, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// outage tells the user, once each, that a server is lost and that it is back. A connection that
// is replaced at once is not worth a word.
type outage struct {
	cluster *cluster
	notify  contract.Notify
	server  string

	mutex sync.Mutex
	// failing has the partitions that cannot be reached.
	failing map[int]bool
	since   time.Time
	told    bool
}

const (
	outageGrace = 500 * time.Millisecond
	// wholeTopic stands for the partition of a failure that concerns them all.
	wholeTopic = -1
)

func newOutage(c *cluster, server string, notify contract.Notify) *outage {
	return &outage{cluster: c, notify: notify, server: server, failing: map[int]bool{}}
}

// tell sends a notice about the topic.
func (o *outage) tell(format string, values ...any) {
	if o.notify != nil {
		o.notify(o.cluster.String() + ": " + fmt.Sprintf(format, values...))
	}
}

// failed notes a failure. It returns how long to wait before the next try, or an error if there is to be none.
func (o *outage) failed(partition int, err error) (time.Duration, error) {
	if !passing(err) {
		return 0, err
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if len(o.failing) == 0 {
		o.since = time.Now()
	}
	o.failing[partition] = true
	lasted := time.Since(o.since)
	if limit := o.cluster.giveUpAfter; limit > 0 && lasted > limit {
		return 0, fmt.Errorf("gave up after %s: %w", limit, err)
	}
	if lasted > outageGrace && !o.told {
		o.told = true
		o.tell("lost the connection, and will keep trying: %v", err)
	}
	return min(max(lasted/4, 20*time.Millisecond), 500*time.Millisecond), nil
}

// watch says that a broker is silent, unless the result is called soon. The request is left to run.
func (o *outage) watch(broker string, partition int) (answered func() bool) {
	start := time.Now()
	return time.AfterFunc(callTimeout, func() {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		if len(o.failing) == 0 {
			o.since = start
		}
		o.failing[partition] = true
		if !o.told {
			o.told = true
			o.tell("broker %s has not answered for %s; weir is still waiting", broker, callTimeout)
		}
	}).Stop
}

// passed notes that a partition answers.
func (o *outage) passed(partition int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	delete(o.failing, partition)
	if o.told && len(o.failing) == 0 {
		o.told = false
		o.tell("the %s is back after %s", o.server, time.Since(o.since).Round(100*time.Millisecond))
	}
}
