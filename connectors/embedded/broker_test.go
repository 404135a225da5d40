package embedded

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/store"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestCheckingOpensNothing(t *testing.T) {
	b := New(func() (*store.Store, error) { panic("opened") })
	if traits := sourceOf(b, "queue://q", "", "", finite).Traits(); !traits.Finite || !traits.Consumed || !traits.Resumable {
		t.Errorf("%+v", traits)
	}
	WantError(t, destinationOf(b, "topic://t").CheckColumns(orders[:1]), "site")
	_, err := NewDestination(b, contract.Endpoint{Address: "topic://a b"})
	WantError(t, err, "the name after topic://")
	_, err = NewSource(b, []contract.Endpoint{{Address: "topic://t", Options: with{"stopp": "latest"}}}, contract.Subscriber{})
	WantError(t, err, "unknown option")
}

func TestDurableSubscribersKeepWhatTheySelect(t *testing.T) {
	folder := t.TempDir()
	b, s := onDisk(t, folder)
	if notices := publish(t, b, "topic://t", 0, 9000); len(notices) != 1 {
		t.Errorf("without a subscriber: %q", notices)
	}
	Check(t, sourceOf(b, "topic://t", "all", "", nil).Subscribe(t.Context()))
	Check(t, sourceOf(b, "topic://t", "odd", "site = 'b' AND JMSPriority = 4", nil).Subscribe(t.Context()))
	consume(sourceOf(b, "topic://t", "", "", nil), requestFor(orders))
	expect(t, "notices", publish(t, b, "topic://t", 0, 20_000), nil)
	before := Must(b.Pending("odd", 2))
	if before[1].Body != `{"id":3,"site":"b"}` || before[1].Properties != `{"site":"b"}` || before[0].ID == before[1].ID {
		t.Errorf("%+v", before)
	}
	Check(t, s.Close())

	b, s = onDisk(t, folder)
	expect(t, "counts", pendingCounts(b), []int64{20_000, 10_000})
	expect(t, "pending", Must(b.Pending("ODD", 2)), before)
	WantError(t, sourceOf(b, "topic://t", "odd", "", nil).Subscribe(t.Context()), "10000 pending messages")
	c := consume(sourceOf(b, "topic://t", "odd", "site = 'b' AND JMSPriority = 4", finite), requestFor(orders))
	publish(t, b, "topic://t", 20_000, 20_001)
	expect(t, "odd", c.drain(t), ids(1, 20_000, 2))
	c.acknowledge()
	WantError(t, b.Drop("odd"), "has a reader")
	if active := Must(b.Subscriptions())[1].Active; active != 1 {
		t.Errorf("%d are active", active)
	}
	Check(t, errors.Join(c.Close(), sourceOf(b, "topic://t", "odd", "", nil).Subscribe(t.Context()), b.Drop("all")))
	expect(t, "counts", pendingCounts(b), []int64{0})
	WantError(t, b.Drop("all"), "no such subscription")
	Check(t, s.Close())
	expect(t, "files", Must(filepath.Glob(filepath.Join(folder, "blocks-*"))), nil)
}

func TestQueueConsumersCompeteAndReturn(t *testing.T) {
	b := brokerOf(store.InMemory())
	publish(t, b, "queue://q", 0, 9000)
	open := func(selector string, sharing contract.Sharing) *consumer {
		request := requestFor(orders)
		request.Sharing = sharing
		return consume(sourceOf(b, "queue://q", "", selector, nil), request)
	}
	browser := open("", contract.Browse)
	expect(t, "browsed", browser.drain(t), ids(0, 9000, 1))
	browser.acknowledge()
	even, rest := open("site = 'a'", contract.Compete), open("", contract.Compete)
	expect(t, "even", even.drain(t), ids(0, 9000, 2))
	expect(t, "the rest", rest.drain(t), ids(1, 9000, 2))
	early := rest.mark
	Check(t, even.Close())
	expect(t, "returned", rest.drain(t), ids(0, 9000, 2))
	rest.mark = early
	rest.acknowledge()
	expect(t, "counts", pendingCounts(b), []int64{4500})
	standby := open("", contract.StandBy)
	Check(t, rest.Close())
	expect(t, "after standing by", standby.drain(t), ids(0, 9000, 2))
	if _, err := (&member{source: sourceOf(b, "queue://q", "", "", nil), address: "queue://q"}).Open(t.Context(), jms.Reading{Request: &contract.Request{}}); !errors.Is(err, contract.ErrTaken) {
		t.Error(err)
	}
}

func TestTypesSurvive(t *testing.T) {
	var columns []lang.Column
	var types []lang.Type
	for i, kind := range []lang.Type{lang.BigInt.Type(), lang.Timestamp.Type(), {Kind: lang.Decimal, Precision: 30, Scale: 3}, lang.Double.Type(),
		lang.Double.Type(), lang.Interval.Type(), lang.Boolean.Type(), lang.Varchar.Type(), lang.JSON.Type(), lang.Decimal.Type()} {
		columns, types = append(columns, lang.Column{Name: fmt.Sprint("c", i), Type: kind}), append(types, kind)
	}
	values := []lang.Value{{Int: math.MaxInt64}, {Int: 1767225600123456789}, {Text: "123456789012345678901234.500"}, {Float: math.NaN()},
		{Float: math.Inf(-1)}, {Int: -90_061_000_000_001}, {Int: 1}, {Text: "2026-01-01\n\"é\""}, {Text: `{"a":[1,"x"]}`}, {Null: true}}
	batch := column.NewBatch(types)
	batch.AppendRow(column.Step{}, column.Enter, values...)
	b := brokerOf(store.InMemory())
	source := sourceOf(b, "topic://t", "", "", finite)
	sink := Must(Must(NewDestination(b, contract.Endpoint{Address: "topic://t"})).Open(t.Context(), []contract.Shape{{Columns: columns}}, nil))
	expect(t, "inferred from nothing", Must(source.Infer(t.Context())), columns)
	Check(t, errors.Join(source.Subscribe(t.Context()), sink.Encode([]contract.Part{{Batch: batch}})(t.Context())))
	expect(t, "inferred", Must(source.Infer(t.Context())), columns)
	c := consume(source, requestFor(columns))
	c.drain(t)
	for i, want := range values {
		if got := c.rows.Batch.Columns[i].Value(0); column.Compare(types[i], got, want) != 0 || got.Text != want.Text {
			t.Errorf("%v: got %+v, want %+v", types[i], got, want)
		}
	}
	Check(t, c.Close())
	expect(t, "subscriptions", pendingCounts(b), nil)
}

func TestASourceEndsAfterItsPublishersCommit(t *testing.T) {
	for _, options := range []with{finite, nil} {
		b, _ := onDisk(t, t.TempDir())
		var job Publishers
		d, source := destinationOf(b, "topic://t"), sourceOf(b, "topic://t", "", "", options)
		job.Announce(d)
		job.Announce(destinationOf(b, "topic://t"))
		source.Await(&job, options == nil)
		c, sink := consume(source, requestFor(orders)), Must(d.Resume(t.Context(), orderShape, nil, "k", contract.Recovery{}))
		Check(t, sink.Encode(numbered(0, 10))(t.Context()))
		sink.(contract.Finisher).Finish()
		if piece, err := c.Next(t.Context()); err != nil || piece.Decode != nil || !piece.Urgent {
			t.Fatalf("before the commit: %+v, %v", piece, err)
		}
		pending := Must(sink.Prepare(t.Context()))
		Check(t, errors.Join(pending.Flush(t.Context()), pending.Commit(t.Context())))
		expect(t, "rows", c.drain(t), ids(0, 10, 1))
		if _, err := c.Next(t.Context()); err != io.EOF {
			t.Error(err)
		}
	}
}

func TestReplicatedMembersGiveOneCopy(t *testing.T) {
	b := brokerOf(store.InMemory())
	source := Must(NewSource(b, []contract.Endpoint{{Address: "topic://x", Options: finite}, {Address: "topic://y"}}, contract.Subscriber{Durable: "d"}))
	Check(t, source.Subscribe(t.Context()))
	publish(t, b, "topic://x", 0, 70)
	publish(t, b, "topic://y", 30, 100)
	request := requestFor(orders)
	request.Recovery = &contract.Recovery{}
	c := consume(source, request)
	expect(t, "rows", slices.Sorted(slices.Values(c.drain(t))), ids(0, 100, 1))
	c.acknowledge()
	Check(t, c.Close())
	expect(t, "counts", pendingCounts(b), []int64{0, 0})
}

func TestPublishFromManyGoroutines(t *testing.T) {
	b, _ := onDisk(t, t.TempDir())
	var senders sync.WaitGroup
	for id := range int64(200) {
		senders.Go(func() {
			m := Message{fmt.Appendf(nil, "{\n\"id\": %d}", id), []codec.Property{wholeProperty("n", id)}}
			if kept, err := b.Publish(t.Context(), "queue://q", []Message{m}); err != nil || !kept {
				t.Error(kept, err)
			}
		})
	}
	senders.Wait()
	for _, bad := range []Message{{Body: []byte("[1]")}, {Body: []byte("{")}, {[]byte("{}"), []codec.Property{wholeProperty("a b", 1)}}} {
		_, err := b.Publish(t.Context(), "queue://q", []Message{{Body: []byte("{}")}, bad})
		WantError(t, err, "message 2")
	}
	source := sourceOf(b, "queue://q", "", "n >= 50", finite)
	expect(t, "columns", Must(source.Infer(t.Context())), orders[:1])
	expect(t, "rows", slices.Sorted(slices.Values(consume(source, requestFor(orders)).drain(t))), ids(50, 200, 1))
	expect(t, "counts", pendingCounts(b), []int64{200})
}

// BenchmarkOnDisk publishes and reads with a checkpoint for each 400,000 messages, on one goroutine.
func BenchmarkOnDisk(b *testing.B) {
	for name, selector := range map[string]string{"all": "", "selector": "site = 'a'"} {
		b.Run(name, func(b *testing.B) {
			broker, _ := onDisk(b, b.TempDir())
			request, parts := requestFor(orders), numbered(0, 4000)
			request.Recovery = &contract.Recovery{}
			c := consume(sourceOf(broker, "topic://t", "d", selector, nil), request)
			sink := Must(destinationOf(broker, "topic://t").Resume(b.Context(), orderShape, nil, "k", contract.Recovery{}))
			for b.Loop() {
				for range 100 {
					Check(b, sink.Encode(parts)(b.Context()))
				}
				pending := Must(sink.Prepare(b.Context()))
				Check(b, errors.Join(pending.Flush(b.Context()), pending.Commit(b.Context())))
				c.drain(b)
				c.acknowledge()
			}
			b.ReportMetric(float64(b.N)*400_000/b.Elapsed().Seconds(), "messages/s")
		})
	}
}
