package registry

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/weir-cql/weir/connectors/codec"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// benchmarkDecode takes payments from their messages to a batch of three of their six fields.
func benchmarkDecode(b *testing.B, f *fixture, payment func(millis int64, amount float64, card int64) []byte) {
	var messages []codec.Message
	for n := range int64(4096) {
		messages = append(messages, codec.Message{Value: payment(1767258000000+n, float64(n*7919%99991)/100, n*104729%1000003)})
	}
	d := f.decoder()
	request := requestFor(Must(d.Columns(b.Context(), codec.Settings{}, nil)))
	clear(request.Used[3:])
	decoder, rows := codec.NewMessageDecoder(codec.Settings{}, request), contract.Rows{Batch: column.NewBatch(request.Types())}
	piece := slices.Clone(messages)
	var buffer []byte
	for b.Loop() {
		copy(piece, messages)
		rows.Batch.Reset()
		buffer = Must(d.Prepare(b.Context(), piece)).ToJSON(buffer[:0], piece)
		if decoder.DecodeMessages(piece, &rows); rows.Bad != nil {
			b.Fatal(rows.Bad[0])
		}
	}
	b.ReportMetric(float64(b.N*len(messages))/b.Elapsed().Seconds()/1e6, "Mrecords/s")
}

func BenchmarkAvro(b *testing.B) {
	f := newFixture(b)
	message := f.value("", record("Payment", member("dateTime", logical("long", "timestamp-millis")), member("amount", `"double"`),
		member("brand", `["null","string"]`), member("site", `"string"`), member("card", `"long"`), member("merchant", `"string"`)))
	benchmarkDecode(b, f, func(millis int64, amount float64, card int64) []byte {
		return message(long(millis) + string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(amount))) +
			long(1) + long(4) + "Visa" + long(2) + "rw" + long(card) + long(9) + "groceries")
	})
}

func BenchmarkProtobuf(b *testing.B) {
	const schema = `syntax = "proto3"; message Payment {
		int64 dateTime = 1; double amount = 2; string brand = 3; string site = 4; int64 card = 5; string merchant = 6; }`
	f := newFixture(b)
	message := f.value("PROTOBUF", schema)
	benchmarkDecode(b, f, func(millis int64, amount float64, card int64) []byte {
		return message(protobufBody(schema, "\x00",
			fmt.Sprintf(`{"dateTime":%d,"amount":%v,"brand":"Visa","site":"rw","card":%d,"merchant":"groceries"}`, millis, amount, card)))
	})
}
