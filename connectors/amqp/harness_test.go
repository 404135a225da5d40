package amqp

import (
	"context"
	"errors"
	"flag"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	"github.com/weir-cql/weir/connectors/codec"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

type (
	broker  = amqptest.Broker
	values  = amqptest.Values
	options = map[string]string
)

var (
	numberColumn = []lang.Column{{Name: "n", Type: lang.BigInt.Type()}}
	finite       = options{"stop": "latest"}
	billing      = contract.Subscriber{Durable: "billing"}
	anybody      contract.Subscriber
)

// The tests mostly wait for brokers, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

func span(from, to int64) (numbers []int64) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func wantNumbers(t testing.TB, got []int64, from, to int64) {
	t.Helper()
	for i, n := range got {
		if n != from+int64(i) {
			t.Fatalf("row %d of %d is %d, want %d to %d in order", i, len(got), n, from, to-1)
		}
	}
	if int64(len(got)) != to-from {
		t.Fatalf("got %d rows, want %d", len(got), to-from)
	}
}

func newSource(t testing.TB, who contract.Subscriber, with options, addresses ...string) *source {
	t.Helper()
	var members []contract.Endpoint
	for _, address := range addresses {
		members = append(members, contract.Endpoint{Address: address, Options: with})
	}
	s, err := NewSource(members, who)
	Check(t, err)
	return s.(*source)
}

// reading is an open source, and what it has given.
type reading struct {
	t testing.TB
	contract.Reader
	notices Transcript
	request contract.Request
	numbers []int64
	rows    []string
	bad     []contract.BadRow
	last    contract.Piece
	// printing keeps the rows as JSON.
	printing bool
}

func tryOpen(t testing.TB, s *source, request contract.Request) (*reading, error) {
	r := &reading{t: t}
	if request.Columns == nil {
		request.Columns = numberColumn
	}
	request.Columns = slices.Concat(request.Columns, []lang.Column{{Name: contract.MessageKey, Type: lang.Varchar.Type()},
		{Name: contract.MessagePartition, Type: lang.BigInt.Type()}, {Name: contract.MessageOffset, Type: lang.BigInt.Type()}})
	request.Used, request.TimeColumn, request.Notify = slices.Repeat([]bool{true}, len(request.Columns)+2), contract.NoColumn, r.notices.Add
	var err error
	r.request = request
	if r.Reader, err = s.Open(t.Context(), request); err == nil {
		t.Cleanup(func() { _ = r.Close() })
	}
	return r, err
}

func open(t testing.TB, s *source, sharing contract.Sharing, columns ...lang.Column) *reading {
	t.Helper()
	r, err := tryOpen(t, s, contract.Request{Sharing: sharing, Columns: columns})
	Check(t, err)
	return r
}

// step reads one piece.
func (r *reading) step(wait time.Duration) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), wait)
	defer cancel()
	piece, err := r.Next(ctx)
	if err != nil {
		return err
	}
	if r.last = piece; piece.Decode != nil {
		rows := contract.Rows{Batch: column.NewBatch(r.request.Types())}
		piece.Decode(&rows)
		r.bad = append(r.bad, rows.Bad...)
		r.numbers = append(r.numbers, rows.Batch.Columns[0].Ints...)
		if r.printing {
			encoder := codec.NewRowEncoder(codec.Format{}, contract.Shape{Columns: r.request.Columns[:len(r.request.Columns)-3]})
			for row := range rows.Batch.Len() {
				r.rows = append(r.rows, string(encoder.AppendRow(nil, rows.Batch, row)))
			}
		}
	}
	if piece.Urgent {
		r.acknowledge()
	}
	return nil
}

func (r *reading) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); {
		if err := r.step(100 * time.Millisecond); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			r.t.Fatal(err)
		} else if time.Now().After(deadline) {
			r.t.Fatalf("timed out with %d rows, waiting until %s; the notices: %q", len(r.numbers), what, r.notices.Lines())
		}
	}
}

// catchUp reads until the source says that it has no more, and returns all that it has given.
func (r *reading) catchUp() []int64 {
	r.t.Helper()
	r.last.CaughtUp = false
	r.until("it is caught up", func() bool { return r.last.CaughtUp })
	return r.numbers
}

// take reads so many rows in all, and then catches up.
func (r *reading) take(count int) []int64 {
	r.t.Helper()
	r.until("all rows have come", func() bool { return len(r.numbers)+len(r.bad) >= count })
	return r.catchUp()
}

func (r *reading) toEnd() []int64 {
	r.t.Helper()
	for {
		if err := r.step(Patience); err == io.EOF {
			return r.numbers
		} else if err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *reading) acknowledge() {
	r.Reader.(contract.Acknowledger).Acknowledge(r.t.Context(), r.last.Mark())
}

func (r *reading) finish() {
	r.acknowledge()
	Check(r.t, r.Close())
}

func numberBatch(numbers []int64) *column.Batch {
	batch := column.NewBatch([]lang.Type{lang.BigInt.Type()})
	for _, n := range numbers {
		batch.AppendRow(column.Step{}, column.Enter, lang.Value{Int: n})
	}
	return batch
}

func openSink(t testing.TB, address string, with options, shape contract.Shape, state []byte, notify contract.Notify) *sink {
	t.Helper()
	d, err := NewDestination(contract.Endpoint{Address: address, Options: with})
	Check(t, err)
	s, err := d.(contract.Resumable).Resume(t.Context(), []contract.Shape{shape}, notify, "", contract.Recovery{Saved: state})
	Check(t, err)
	return s.(*sink)
}

func deliver(t testing.TB, s *sink, batch *column.Batch) {
	t.Helper()
	Check(t, s.Encode([]contract.Part{{Batch: batch}})(t.Context()))
}

// publish sends numbers as the entry and the property n. With a series, they have the same ids every time.
func publish(t testing.TB, address string, from, to int64, series ...string) {
	t.Helper()
	s := openSink(t, address, options{"properties": "n"}, contract.Shape{Columns: numberColumn}, nil, nil)
	if series != nil {
		s.prefix, s.Next = "ID:"+series[0], uint64(from)
	}
	deliver(t, s, numberBatch(span(from, to)))
	Check(t, s.Close(t.Context()))
}

// fill sends numbers from Java, whose transactions are quick on Classic too.
func fill(t testing.TB, b *broker, address string, count int64) {
	var messages []amqptest.Message
	for n := range count {
		messages = append(messages, amqptest.Message{Entries: values{"n": n, "amount": 12.5, "brand": "Visa"}, Properties: values{"site": "rw"}})
	}
	b.Send(t, address, messages...)
}

// kinds runs a test on a queue and on a durable subscription of each broker.
func kinds(t *testing.T, test func(t *testing.T, b *broker, address string)) {
	t.Parallel()
	amqptest.Each(t, func(t *testing.T, b *broker) {
		for kind, address := range map[string]string{"queue": b.Queue(), "topic": b.Topic()} {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				Check(t, newSource(t, billing, nil, address).Subscribe(t.Context()))
				test(t, b, address)
			})
		}
	})
}

func both(t *testing.T, test func(t *testing.T, b *broker)) {
	t.Parallel()
	amqptest.Each(t, test)
}
