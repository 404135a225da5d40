// Package embedded is the broker of topic:// and queue://, which behaves as a JMS broker does.
//
// Each address is a log of the store, and each subscription or queue is a cursor whose note is its selector.
package embedded

import (
	"fmt"
	"strings"
	"sync"
	"unicode"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

const (
	topicScheme = "topic://"
	queueScheme = "queue://"
	longestName = 255
)

// Broker is the topics and queues of one store. A process has one for each store.
type Broker struct {
	open store.Opener

	mutex    sync.Mutex
	channels map[string]*channel
	expected map[string][]lang.Column
}

// New returns a broker, which opens its store only when it first needs it.
func New(open store.Opener) *Broker {
	return &Broker{open: open, channels: map[string]*channel{}, expected: map[string][]lang.Column{}}
}

// channel is a topic or a queue.
type channel struct {
	address string
	store   *store.Store
	log     *store.Log
	// idPrefix starts the ids of the messages whose senders gave them none.
	idPrefix string

	mutex         sync.Mutex
	subscriptions map[*store.Cursor]*subscription
	sinks         int
}

// checkAddress returns an address with its scheme in lower case.
func checkAddress(address string) (string, error) {
	scheme, name, _ := strings.Cut(address, "://")
	scheme = strings.ToLower(scheme) + "://"
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-/", r)
	}
	switch {
	case scheme != topicScheme && scheme != queueScheme:
		return "", fmt.Errorf("%s is not an address of the embedded broker, such as topic://orders or queue://jobs", scalar.Quote(lang.Redact(address)))
	case name == "" || len(name) > longestName || strings.ContainsFunc(name, odd):
		return "", fmt.Errorf("the name after %s must be 1 to %d letters, digits, dots, hyphens, underscores or slashes", scheme, longestName)
	}
	return scheme + name, nil
}

func isQueue(address string) bool { return strings.HasPrefix(address, queueScheme) }

func (b *Broker) channel(address string) (*channel, error) {
	s, err := b.open()
	if err != nil {
		return nil, err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.channels[address] == nil {
		b.channels[address] = &channel{address: address, store: s, log: s.Log(address), idPrefix: "ID:" + s.Fingerprint(address)[:16] + "-",
			subscriptions: map[*store.Cursor]*subscription{}}
	}
	return b.channels[address], nil
}

// Expect tells the broker what a query that has not started will publish, so that the columns of a
// stream on the same address can be inferred. It does not open the store.
func (b *Broker) Expect(address string, shape contract.Shape) error {
	address, err := checkAddress(address)
	if err == nil {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.expected[address] = union(columnsOf(shape), b.expected[address])
	}
	return err
}

func columnsKey(address string) string { return "columns/" + address }

// published returns the columns of an address's latest publishers.
func (b *Broker) published(address string) ([]lang.Column, error) {
	c, err := b.channel(address)
	if err != nil {
		return nil, err
	}
	stored, _, err := store.Get[[]lang.Column](c.store, columnsKey(address))
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if expected := b.expected[address]; expected != nil {
		return expected, err
	}
	return stored, err
}

// columnsOf lists the top-level fields of a shape's messages.
func columnsOf(shape contract.Shape) (columns []lang.Column) {
	if shape.Changes {
		columns = append(columns, lang.Column{Name: "_op", Type: lang.Varchar.Type()})
	}
	for i, c := range shape.Columns {
		if len(shape.Bundles) > 0 && shape.Bundles[i] != "" {
			c = lang.Column{Name: shape.Bundles[i], Type: lang.JSON.Type()}
		} else if c.Type.Kind == lang.Null {
			c.Type = lang.Varchar.Type()
		}
		columns = append(columns, c)
	}
	return union(columns)
}

// union keeps the first column of each name.
func union(lists ...[]lang.Column) (columns []lang.Column) {
	seen := map[string]bool{}
	for _, list := range lists {
		for _, c := range list {
			if name := strings.ToLower(c.Name); !seen[name] {
				seen[name], columns = true, append(columns, c)
			}
		}
	}
	return columns
}
