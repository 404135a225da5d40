// Package kafka reads and writes Kafka topics.
//
// kafka-go gives it connections, authentication and the encoding of requests. Record batches are
// weir's own work, since the library's readers show aborted records and stumble over compaction,
// and its writers cannot resend without duplicates.
package kafka

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	scheme         = "kafka://"
	defaultPort    = "9092"
	maxTopicLength = 249
)

// cluster is how to reach a topic. Errors never quote the address, which may hold a password.
type cluster struct {
	seeds []string
	// topic is empty in the address of a whole cluster.
	topic string

	tls                       remote.TLS
	mechanism, user, password string
	// giveUpAfter limits an outage, unless it is 0.
	giveUpAfter time.Duration
}

func (c *cluster) String() string { return scheme + strings.Join(c.seeds, ",") + "/" + c.topic }

// readTopic is readCluster for an address that must name a topic.
func readTopic(endpoint contract.Endpoint, options *option.Set) (*cluster, error) {
	c, err := readCluster(endpoint, options)
	if err == nil && c.topic == "" {
		return nil, errors.New("the address names no topic: write kafka://host:9092/topic")
	}
	return c, err
}

// readCluster reads the address and the options of the connection.
func readCluster(endpoint contract.Endpoint, options *option.Set) (*cluster, error) {
	c := &cluster{}
	if err := c.parseAddress(endpoint.Address); err != nil {
		return nil, err
	}
	c.tls = remote.ReadTLS(options, endpoint.Folder, false)
	c.mechanism = options.Choice("sasl", "", "plain", "scram-sha-256", "scram-sha-512")
	c.user, c.password = options.Text("user", c.user), options.Text("password", c.password)
	c.giveUpAfter = options.Duration("give_up_after", 0)

	switch {
	case c.mechanism == "" && (c.user != "" || c.password != ""):
		options.Fail("user", "a user and password need the option sasl", "add sasl = 'plain', 'scram-sha-256' or 'scram-sha-512'")
	case c.mechanism != "" && (c.user == "" || c.password == ""):
		options.Fail("sasl", "option sasl needs the options user and password", "")
	}
	return c, nil
}

func (c *cluster) parseAddress(address string) error {
	if len(address) < len(scheme) || !strings.EqualFold(address[:len(scheme)], scheme) {
		return errors.New("a Kafka address is kafka://host:9092/topic")
	}
	user, password, rest, err := remote.CutCredentials(address[len(scheme):])
	if c.user, c.password = user, password; err != nil {
		return err
	}
	if strings.Contains(rest, "?") {
		return errors.New("a Kafka address takes no parameters: put options in WITH (...)")
	}
	hosts, topic, _ := strings.Cut(rest, "/")
	for seed := range strings.SplitSeq(hosts, ",") {
		seed = strings.TrimSpace(seed)
		if !strings.Contains(seed, ":") || strings.HasSuffix(seed, "]") {
			seed += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(seed)
		if number, _ := strconv.ParseUint(port, 10, 17); err != nil || host == "" || number == 0 || number > 65535 {
			return errors.New("a Kafka address needs a host and a port from 1 to 65535: write kafka://host:9092/topic")
		}
		c.seeds = append(c.seeds, seed)
	}
	if len(topic) > maxTopicLength || topic == "." || topic == ".." || strings.ContainsFunc(topic, notInTopic) {
		return fmt.Errorf("a topic's name has up to %d ASCII letters, digits, dots, hyphens and underscores", maxTopicLength)
	}
	c.topic = topic
	return nil
}

func notInTopic(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-", r)
}

// saslMechanism returns nil for a cluster without SASL.
func (c *cluster) saslMechanism() (sasl.Mechanism, error) {
	algorithm := scram.SHA256
	switch c.mechanism {
	case "":
		return nil, nil
	case "plain":
		return plain.Mechanism{Username: c.user, Password: c.password}, nil
	case "scram-sha-512":
		algorithm = scram.SHA512
	}
	mechanism, err := scram.Mechanism(algorithm, c.user, c.password)
	if err != nil {
		// The library's error quotes the password.
		return nil, errors.New("the user or password has a character that SCRAM does not allow")
	}
	return mechanism, nil
}
