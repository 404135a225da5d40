package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	goamqp "github.com/Azure/go-amqp"

	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const portAdvice = "; check the port, and write amqps:// if it uses TLS"

var errNotAMQP = errors.New("not AMQP")

// unreachable is a failure that trying again may cure. It hides its cause, since a connection's
// io.EOF must not pass for the end of a source.
type unreachable string

func (u unreachable) Error() string { return string(u) }
func (u unreachable) Unwrap() error { return jms.ErrUnreachable }

// refusal is an error that the broker sent.
type refusal struct{ condition, description string }

const notFound = "amqp:not-found"

func refusalOf(v value) refusal {
	var f fields
	_ = v.fields(&f)
	return refusal{strings.Clone(f[0].text()), strings.Clone(f[1].text())}
}

func (r refusal) Error() string {
	if r.condition == "" {
		return "the broker ended the link"
	}
	reason, _, _ := strings.Cut(r.description, "\n")
	return fmt.Sprintf("the broker says: %s (%s)", reason, r.condition)
}

func (r refusal) Unwrap() error {
	// Classic's condition for a bad selector is that of any other fault.
	lasting := []string{notFound, "amqp:unauthorized-access", "amqp:invalid-field", "amqp:not-allowed", "amqp:not-implemented",
		"amqp:decode-error", "amqp:precondition-failed", "amqp:illegal-state", "amqp:link:message-size-exceeded", "amqp:resource-deleted"}
	if slices.Contains(lasting, r.condition) || strings.Contains(r.description, "Selector") {
		return nil
	}
	return jms.ErrUnreachable
}

func isNotFound(err error) bool {
	r, refused := errors.AsType[refusal](err)
	return refused && r.condition == notFound
}

// explain words the error of a connection.
func (p *place) explain(err error) error {
	if fault, ok := errors.AsType[*goamqp.ConnError](err); ok && fault.RemoteErr != nil {
		if fault.RemoteErr.Info["invalid-field"] != nil || strings.Contains(fault.RemoteErr.Description, "already connected") {
			return contract.ErrTaken
		}
		r := refusal{string(fault.RemoteErr.Condition), fault.RemoteErr.Description}
		if r.condition == "amqp:unauthorized-access" {
			return fmt.Errorf("broker %s refused the user or password; %w", p.server(), r)
		}
		return unreachable(r.Error())
	}
	broker := "broker " + p.server() + " "
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil:
		return unreachable(broker + "closed the connection")
	case untrusted:
		return unreachable(broker + remote.Symptom(err) + "; " + remote.TrustAdvice)
	case plain:
		return unreachable(broker + "does not use TLS on this port")
	case errors.Is(err, errNotAMQP):
		return unreachable(broker + "does not answer in AMQP 1.0" + portAdvice)
	case errors.Is(err, context.DeadlineExceeded):
		return unreachable(broker + "does not answer")
	// go-amqp has no types for the errors of SASL.
	case p.user == "" && (strings.Contains(err.Error(), "auth mechanism") || strings.Contains(err.Error(), "auth failed")):
		return errors.New(broker + "needs the options user and password")
	case strings.Contains(err.Error(), "auth failed"):
		return errors.New(broker + "refused the user or password")
	case strings.Contains(err.Error(), "auth mechanism"):
		return errors.New(broker + "does not offer the SASL mechanism PLAIN")
	}
	return unreachable(broker + remote.Symptom(err))
}

// isTemporary reports whether a message was refused for the state of the broker, and not for its own.
func (r refusal) isTemporary() bool {
	description := strings.ToLower(r.description)
	return r.condition == "amqp:resource-limit-exceeded" || slices.ContainsFunc([]string{"stop", "shut", "closed", "not started", "is full"},
		func(word string) bool { return strings.Contains(description, word) })
}
