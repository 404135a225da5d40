package plan

import (
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
)

// Endpoint is an address with the options that belong to its connector.
type Endpoint struct {
	Address string
	Options map[string]string
	Folder  string
}

// Scheme returns what comes before :// in an address, in lower case. A file has none.
func Scheme(address string) string {
	scheme, _, found := strings.Cut(address, "://")
	if !found {
		return ""
	}
	return strings.ToLower(scheme)
}

// TakesMessages reports whether what is sent to an endpoint is handled and gone, where a file or a Kafka topic is a record of all results.
func (e *Endpoint) TakesMessages() bool {
	return Scheme(e.Address) != "" && Scheme(e.Address) != "kafka"
}

// Traits is what is known of a source without connecting to it; see the source contract.
type Traits struct{ Finite, Timed, Remote, Repeatable, Messages, Resumable, Consumed bool }

// SourceKind says where a source's rows come from.
type SourceKind uint8

// The kinds of source.
const (
	AddressSource SourceKind = iota
	FeedSource               // INSERT, UPDATE and DELETE statements
	ErrorSource              // the built-in stream of bad rows
	UnitSource               // one row without columns
	EdgeSource               // other tasks of the application
)

// NoColumn stands for the index of a column that does not exist.
const NoColumn = -1

// Source is where rows come from, and how they get their time.
type Source struct {
	Name     string
	Kind     SourceKind
	Endpoint Endpoint
	Traits   Traits
	Columns  []lang.Column
	Inferred bool
	Table    bool
	// KeyColumns are a table's primary key.
	KeyColumns []int
	TimeColumn int
	Lateness   time.Duration
	// StatedLateness makes a finite source obey its Lateness and stream its results.
	StatedLateness bool
	Idle, MaxAhead time.Duration
	// FailOnError stops the run at the first bad row.
	FailOnError bool
	DeadLetter  *Endpoint
	// ExactlyOnce says that the script asks for that guarantee.
	ExactlyOnce bool
	// Inserted is a digest of a feed's rows.
	Inserted uint64
	// At is the time of a unit source's row.
	At int64

	// Durable names the application, and Subscription says how its instances share the source.
	Durable      string
	Subscription Subscription
	// Selector is a JMS selector, or empty.
	Selector string
	// Groups are those of PARTITION BY SELECTOR. OnlyGroup, if set, names the one whose rows are read.
	Groups    []SelectorGroup
	OnlyGroup string
	// Properties are those that queries read with PROPERTY.
	Properties []string
	// Replicas are the further addresses of a replicated topic, which each hold all that Endpoint does.
	Replicas []string
	// Member is the place of its address among its stream's.
	Member int
	// Exchange is the Kafka cluster that the instances work through, if the script names one.
	Exchange *Endpoint
	// Edge is that of an EdgeSource.
	Edge *Edge
}

// Subscription says which instances of an application get a message.
type Subscription uint8

// The subscriptions.
const (
	Each      Subscription = iota // all of them, as without a durable name
	Shared                        // one of them
	Singleton                     // the one that is active
)

// SelectorGroup is one item of PARTITION BY SELECTOR.
type SelectorGroup struct{ Name, Selector string }

// Subscribed names the queue or durable subscription that a source reads, or is empty.
func (s *Source) Subscribed() string {
	if !s.Traits.Consumed || !s.Traits.Resumable {
		return ""
	}
	if s.Coordinated() {
		return strings.Join([]string{Place(s.Endpoint.Address), s.Durable, s.OnlyGroup, strconv.Itoa(s.Member)}, "\n")
	}
	return strings.Join([]string{lang.Redact(s.Endpoint.Address), s.Durable, s.OnlyGroup}, "\n")
}

// Coordinated reports whether the instances that read a source agree through Kafka on who reads what.
func (s *Source) Coordinated() bool {
	return s.Kind == AddressSource && s.Subscription != Each && (Scheme(s.Endpoint.Address) == "kafka" || s.Exchange != nil)
}

// Place is an address without its secrets, and without a broker's hosts, which may differ between runs and between instances.
func Place(address string) string {
	address = lang.Redact(address)
	if scheme := Scheme(address); scheme == "kafka" || scheme == "amqp" || scheme == "amqps" {
		_, path, _ := strings.Cut(address[len(scheme+"://"):], "/")
		return scheme + ":///" + path
	}
	return address
}

// SubscribedAs returns as much of a source as its Subscribed name tells.
func SubscribedAs(name string) Source {
	parts := append(strings.Split(name, "\n"), "", "")
	source := Source{Endpoint: Endpoint{Address: parts[0]}, Durable: parts[1], OnlyGroup: parts[2], Subscription: Shared, Traits: Traits{Consumed: true, Resumable: true}}
	if source.OnlyGroup != "" {
		source.Groups = []SelectorGroup{{Name: source.OnlyGroup}}
	}
	return source
}

// Untimed reports whether the source is all one step at time 0.
func (s *Source) Untimed() bool {
	return s.Kind == UnitSource ||
		s.Kind == AddressSource && s.Traits.Finite && !s.Traits.Timed && s.TimeColumn == NoColumn
}

// ErrorColumns are the columns of the built-in stream of bad rows, and of a dead letter.
func ErrorColumns() []lang.Column {
	var columns []lang.Column
	for _, name := range []string{"source", "position", "query", "reason", "raw"} {
		columns = append(columns, lang.Column{Name: name, Type: lang.Varchar.Type()})
	}
	return columns
}
