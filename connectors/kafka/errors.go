package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/weir-cql/weir/connectors/registry"
	"github.com/weir-cql/weir/connectors/remote"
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
	case isAnswer:
		return "failed: " + err.Error()
	}
	return remote.Symptom(err)
}

// advice names the likely mistake behind a failure at first contact.
func (e *brokerError) advice() string {
	c := e.cluster
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](e.cause)
	switch {
	case untrusted:
		return remote.TrustAdvice
	case !slices.Contains(c.seeds, e.broker):
		return "the cluster gives that address for itself, so check its advertised.listeners"
	case errors.Is(e.cause, errNotKafka) && !c.tls.Secure:
		return "check the port, and set tls = true if it uses TLS"
	case remote.HungUp(e.cause):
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

// wholeTopic stands for the partition of a failure that concerns them all.
const wholeTopic = -1

func newOutage(c *cluster, server string, notify contract.Notify) *remote.Outage {
	return &remote.Outage{Address: c.String(), Server: server, Notify: notify, GiveUpAfter: c.giveUpAfter, Passing: passing}
}
