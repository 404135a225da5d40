// Package amqp reads and writes the JMS topics and queues of ActiveMQ Artemis and ActiveMQ Classic, over AMQP 1.0.
//
// go-amqp gives it connections, authentication, heartbeats and management calls. The links that carry
// messages are weir's own work: the library can only leave a link by closing it, which deletes a durable
// subscription, and it does so by itself at a message that it cannot decode.
package amqp

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const addressForm = "amqp://host:5672/topic/name or amqp://host:5672/queue/name"

// place is how to reach a topic or queue. Errors never quote the address, which may hold a password.
type place struct {
	scheme, host, port string
	queue              bool
	name               string

	tls            remote.TLS
	user, password string
	// brand is known after the first connection.
	brand atomic.Int32
}

func (p *place) String() string { return p.scheme + "://" + p.server() + "/" + p.kind() + "/" + p.name }

func (p *place) server() string { return net.JoinHostPort(p.host, p.port) }

func (p *place) kind() string {
	if p.queue {
		return "queue"
	}
	return "topic"
}

// node is the name that a link gives. Classic tells a topic by a prefix, and Artemis by a capability.
func (p *place) node(b brand) string {
	if b == classic {
		return p.kind() + "://" + p.name
	}
	return p.name
}

// readPlace reads the address and the options of the connection.
func readPlace(endpoint contract.Endpoint, options *option.Set) (*place, error) {
	p := &place{}
	if err := p.parseAddress(endpoint.Address); err != nil {
		return nil, err
	}
	p.tls = remote.ReadTLS(options, endpoint.Folder, p.scheme == "amqps")
	p.user, p.password = options.Text("user", p.user), options.Text("password", p.password)
	if p.user == "" && p.password != "" {
		options.Fail("password", "a password needs the option user", "")
	}
	if p.tls.Secure {
		p.port = cmp.Or(p.port, "5671")
	}
	p.port = cmp.Or(p.port, "5672")
	return p, nil
}

func (p *place) parseAddress(address string) error {
	scheme, rest, _ := strings.Cut(address, "://")
	if p.scheme = strings.ToLower(scheme); p.scheme != "amqp" && p.scheme != "amqps" {
		return errors.New("an AMQP address is " + addressForm)
	}
	var err error
	if p.user, p.password, rest, err = remote.CutCredentials(rest); err != nil {
		return err
	}
	if strings.Contains(rest, "?") {
		return errors.New("an AMQP address takes no parameters: put options in WITH (...)")
	}
	server, path, _ := strings.Cut(rest, "/")
	if p.host = strings.Trim(server, "[]"); strings.Contains(server, ":") && !strings.HasSuffix(server, "]") {
		p.host, p.port, err = net.SplitHostPort(server)
		if number, _ := strconv.ParseUint(p.port, 10, 17); number == 0 || number > 65535 {
			p.host = ""
		}
	}
	if err != nil || p.host == "" || strings.Contains(p.host, ",") {
		return errors.New("an AMQP address needs one host and a port from 1 to 65535: write " + addressForm)
	}
	kind, name, _ := strings.Cut(path, "/")
	if p.queue = strings.EqualFold(kind, "queue"); name == "" || !p.queue && !strings.EqualFold(kind, "topic") {
		return errors.New("the address names no topic or queue: write " + addressForm)
	}
	if p.name, err = url.PathUnescape(name); err != nil {
		return errors.New("a % in the name of a topic or queue must be written %25")
	}
	// Classic would read what follows a ? as options, and a comma as a list of destinations.
	if len(p.name) > mostNameBytes || strings.ContainsAny(p.name, "?,") || strings.ContainsFunc(p.name, unicode.IsControl) {
		return errors.New("the name of a topic or queue has up to 1000 bytes, and no comma, question mark or control character")
	}
	return nil
}

const mostNameBytes = 1000
