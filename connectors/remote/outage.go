package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weir-cql/weir/runtime/contract"
)

// TrustAdvice is for a certificate that is not trusted.
const TrustAdvice = "check the host's name, and name the certificate authority's file in tls_ca"

// Symptom words a network's error as what a server does, such as "refused the connection".
func Symptom(err error) string {
	if fault, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot be found: " + fault.Err
	}
	if fault, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("has a certificate that is not trusted: %v", fault.Err)
	}
	switch fault, isNetwork := errors.AsType[net.Error](err); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused the connection"
	case HungUp(err):
		return "closed the connection"
	case isNetwork && fault.Timeout():
		return "does not answer"
	}
	return "failed: " + err.Error()
}

// HungUp reports whether the other end closed the connection.
func HungUp(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE},
		func(target error) bool { return errors.Is(err, target) })
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

const outageGrace = 500 * time.Millisecond

// Outage tells the user, once each, that a server is lost and that it is back. A connection that
// is replaced at once is not worth a word.
type Outage struct {
	// Address starts each notice, and Server is such as "broker".
	Address, Server string
	Notify          contract.Notify
	// GiveUpAfter limits an outage, unless it is 0.
	GiveUpAfter time.Duration
	// Passing reports whether trying again may cure an error.
	Passing func(error) bool

	mutex sync.Mutex
	// failing has the parts, such as partitions, that cannot be reached.
	failing []int
	since   time.Time
	told    bool
}

// Tell sends a notice about the address.
func (o *Outage) Tell(format string, values ...any) {
	if o.Notify != nil {
		o.Notify(o.Address + ": " + fmt.Sprintf(format, values...))
	}
}

func (o *Outage) begin(part int, at time.Time) {
	if len(o.failing) == 0 {
		o.since = at
	}
	if !slices.Contains(o.failing, part) {
		o.failing = append(o.failing, part)
	}
}

// Failed notes a failure. It returns how long to wait before the next try, or an error if there is to be none.
func (o *Outage) Failed(part int, err error) (time.Duration, error) {
	if !o.Passing(err) {
		return 0, err
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.begin(part, time.Now())
	lasted := time.Since(o.since)
	if limit := o.GiveUpAfter; limit > 0 && lasted > limit {
		return 0, fmt.Errorf("gave up after %s: %w", limit, err)
	}
	if lasted > outageGrace && !o.told {
		o.told = true
		o.Tell("lost the connection, and will keep trying: %v", err)
	}
	return min(max(lasted/4, 20*time.Millisecond), 500*time.Millisecond), nil
}

// Watch says that a broker is silent, unless the result is called in time. The request is left to run.
func (o *Outage) Watch(broker string, part int, patience time.Duration) (answered func() bool) {
	start := time.Now()
	return time.AfterFunc(patience, func() {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		if o.begin(part, start); !o.told {
			o.told = true
			o.Tell("broker %s has not answered for %s; weir is still waiting", broker, patience)
		}
	}).Stop
}

// Passed notes that a part answers.
func (o *Outage) Passed(part int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.failing = slices.DeleteFunc(o.failing, func(p int) bool { return p == part })
	if o.told && len(o.failing) == 0 {
		o.told = false
		o.Tell("the %s is back after %s", o.Server, time.Since(o.since).Round(100*time.Millisecond))
	}
}
