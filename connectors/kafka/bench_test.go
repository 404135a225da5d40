package kafka

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const benchRows, benchBatch = 2_000_000, 10_000

var paymentColumns = []lang.Column{col("dateTime", lang.BigInt), col("amount", lang.Double), col("brand", lang.Varchar),
	col("site", lang.Varchar), col("card", lang.BigInt), col("merchant", lang.Varchar)}

// payments writes benchRows rows of about 110 bytes in JSON.
func (w *writing) payments() {
	b := w.batch()
	for n := range int64(benchBatch) {
		b.AppendRow(column.Step{Time: second(0)}, column.Enter, lang.Value{Int: 1767258000000 + n}, lang.Value{Float: float64(n*7919%99991) / 100},
			lang.Value{Text: []string{"Visa", "Mastercard", "Amex"}[n*n%7%3]}, lang.Value{Text: []string{"rw", "pa"}[n/3%2]},
			lang.Value{Int: n * 104729 % 1000003}, lang.Value{Text: []string{"books", "groceries", "fuel", "travel", "music"}[n*31%11%5]})
	}
	for range benchRows / benchBatch {
		Check(w.t, w.send(b))
	}
}

func reportRate(b *testing.B) {
	b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds()/1e6, "Mrecords/s")
}

// benchmarkRead decodes on every core, as the engine does.
func benchmarkRead(b *testing.B, p *topic, o options) {
	request := requestFor(false, paymentColumns...)
	clear(request.Used[3:])
	request.TimeColumn, o["stop"] = 0, "latest"
	for b.Loop() {
		reader := Must(Must(NewSource(p.endpoint(o))).Open(b.Context(), request))
		pieces := make(chan contract.Piece, 4)
		var workers sync.WaitGroup
		var count atomic.Int64
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				rows := contract.Rows{Batch: column.NewBatch(request.Types())}
				for piece := range pieces {
					rows.Batch.Reset()
					rows.MessageTimes = rows.MessageTimes[:0]
					piece.Decode(&rows)
					count.Add(int64(rows.Batch.Len()))
					piece.Release()
				}
			})
		}
		piece, err := reader.Next(b.Context())
		for ; err == nil; piece, err = reader.Next(b.Context()) {
			if piece.Decode != nil {
				pieces <- piece
			}
		}
		close(pieces)
		workers.Wait()
		if Check(b, reader.Close()); !errors.Is(err, io.EOF) || count.Load() != benchRows {
			b.Fatalf("%d rows, and then %v", count.Load(), err)
		}
	}
	reportRate(b)
}

func BenchmarkRead(b *testing.B) {
	for _, compression := range compressions {
		b.Run(compression, func(b *testing.B) {
			p := newTopic(b, 3)
			p.writer(options{"compression": compression}, contract.Shape{Columns: paymentColumns}).payments()
			benchmarkRead(b, p, options{})
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	w := newTopic(b, 3).writer(options{"key": "card"}, contract.Shape{Columns: paymentColumns})
	for b.Loop() {
		w.payments()
	}
	reportRate(b)
}

// BenchmarkWriteInTransactions takes a checkpoint after every benchRows rows.
func BenchmarkWriteInTransactions(b *testing.B) {
	w := &writing{t: b, shape: contract.Shape{Columns: paymentColumns}}
	p := newTopic(b, 3)
	sink := Must(Must(NewDestination(p.endpoint(options{"key": "card"}))).(contract.Resumable).Resume(b.Context(),
		[]contract.Shape{w.shape}, nil, "out", contract.Recovery{Application: p.name}))
	for w.sink = sink; b.Loop(); {
		w.payments()
		pending := Must(sink.Prepare(b.Context()))
		Check(b, pending.Commit(b.Context()))
		b.ReportMetric(float64(len(pending.State))/benchRows, "saved-B/record")
	}
	Check(b, sink.Close(b.Context()))
	reportRate(b)
}
