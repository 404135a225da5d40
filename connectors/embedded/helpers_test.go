package embedded

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/weir-cql/weir/connectors/store"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

type with = map[string]string

var (
	orders     = []lang.Column{{Name: "id", Type: lang.BigInt.Type()}, {Name: "site", Type: lang.Varchar.Type()}}
	orderShape = []contract.Shape{{Columns: orders}}
	bySite     = with{"properties": "site"}
	finite     = with{"stop": "latest"}
)

func brokerOf(s *store.Store) *Broker { return New(func() (*store.Store, error) { return s, nil }) }

func onDisk(t testing.TB, folder string) (*Broker, *store.Store) {
	s := Must(store.Open(folder, checkpoint.RealDisk{}))
	Check(t, s.Recover(nil))
	t.Cleanup(func() { Check(t, s.Close()) })
	return brokerOf(s), s
}

// numbered gives even ids the site a, and odd ones b.
func numbered(from, to int64) []contract.Part {
	b := column.NewBatch([]lang.Type{orders[0].Type, orders[1].Type})
	for id := from; id < to; id++ {
		b.AppendRow(column.Step{}, column.Enter, lang.Value{Int: id}, lang.Value{Text: "ab"[id%2 : id%2+1]})
	}
	return []contract.Part{{Batch: b}}
}

func ids(from, to, step int64) (all []int64) {
	for id := from; id < to; id += step {
		all = append(all, id)
	}
	return all
}

func destinationOf(b *Broker, address string) *Destination {
	return Must(NewDestination(b, contract.Endpoint{Address: address, Options: bySite}))
}

func publish(t testing.TB, b *Broker, address string, from, to int64) (notices []string) {
	sink := Must(destinationOf(b, address).Open(t.Context(), orderShape, func(m string) { notices = append(notices, m) }))
	for ; from < to; from += 3000 {
		Check(t, sink.Encode(numbered(from, min(to, from+3000)))(t.Context()))
	}
	Check(t, sink.Close(t.Context()))
	return notices
}

func sourceOf(b *Broker, address, durable, selector string, options with) *Source {
	return Must(NewSource(b, []contract.Endpoint{{Address: address, Options: options}}, contract.Subscriber{Durable: durable, Selector: selector}))
}

func requestFor(columns []lang.Column) contract.Request {
	all := slices.Concat(columns, []lang.Column{{Name: contract.MessageKey, Type: lang.Varchar.Type()},
		{Name: contract.MessagePartition, Type: lang.BigInt.Type()}, {Name: contract.MessageOffset, Type: lang.BigInt.Type()}})
	return contract.Request{Columns: all, Used: slices.Repeat([]bool{true}, len(all)), TimeColumn: contract.NoColumn}
}

type consumer struct {
	contract.Reader
	mark func() []byte
	rows contract.Rows
}

func consume(s *Source, request contract.Request) *consumer {
	return newConsumer(Must(s.Open(context.Background(), request)), request)
}

func newConsumer(reader contract.Reader, request contract.Request) *consumer {
	return &consumer{Reader: reader, rows: contract.Rows{Batch: column.NewBatch(request.Types())}}
}

// step reads one piece, and returns its first column.
func (c *consumer) step() (got []int64, drained bool, err error) {
	piece, err := c.Next(context.Background())
	if err != nil {
		return nil, true, err
	}
	if c.mark = piece.Mark; piece.Decode != nil {
		c.rows.Batch.Reset()
		if piece.Decode(&c.rows); c.rows.Bad != nil {
			return nil, true, errors.New(c.rows.Bad[0].Reason)
		}
		got = c.rows.Batch.Columns[0].Ints
	}
	return got, piece.CaughtUp, nil
}

func (c *consumer) drain(t testing.TB) (all []int64) {
	for {
		got, drained, err := c.step()
		if all = append(all, got...); err != io.EOF {
			Check(t, err)
		}
		if drained {
			return all
		}
	}
}

func (c *consumer) acknowledge() {
	c.Reader.(contract.Acknowledger).Acknowledge(context.Background(), c.mark())
}

func expect[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d, starting %v; want %d, starting %v", what, len(got), got[:min(len(got), 8)], len(want), want[:min(len(want), 8)])
	}
}

func pendingCounts(b *Broker) (counts []int64) {
	for _, s := range Must(b.Subscriptions()) {
		counts = append(counts, s.Pending)
	}
	return counts
}
