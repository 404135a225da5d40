package amqp

import (
	"maps"
	"strings"
	"testing"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestJavaReadsTheOutput(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		shape := contract.Shape{Changes: true}
		var types []lang.Type
		for _, c := range []struct {
			name string
			kind lang.Kind
		}{{"n", lang.BigInt}, {"x", lang.Double}, {"ok", lang.Boolean}, {"site", lang.Varchar}, {"at", lang.Timestamp},
			{"JMSType", lang.Varchar}, {"JMSPriority", lang.BigInt}, {"JMSCorrelationID", lang.BigInt}} {
			shape.Columns, types = append(shape.Columns, lang.Column{Name: c.name, Type: c.kind.Type()}), append(types, c.kind.Type())
		}
		batch, long := column.NewBatch(types), strings.Repeat("x", 400_000)
		batch.AppendRow(column.Step{}, column.Leave, lang.Value{Int: -7}, lang.Value{Null: true}, lang.Value{Int: 1}, lang.Value{Text: "rw"},
			lang.Value{Int: 1_500_000_000}, lang.Value{Text: "sale"}, lang.Value{Int: 8}, lang.Value{Int: 42})
		address := b.Topic()
		next := b.Consume(t, address, "site = 'rw' AND n < 0 AND ok AND at = 1500")
		send := func(format string) amqptest.Message {
			s := openSink(t, address, options{"properties": "site, n, x, ok, at", "format": format}, shape, nil, nil)
			deliver(t, s, batch)
			Check(t, s.Close(t.Context()))
			return next()
		}

		m := send("map")
		want := values{"_op": "-", "n": int64(-7), "x": nil, "ok": true, "site": "rw", "at": "1970-01-01T00:00:01.5Z",
			"JMSType": "sale", "JMSPriority": int64(8), "JMSCorrelationID": int64(42)}
		if m.Kind != amqptest.Map || !maps.Equal(m.Entries, want) {
			t.Errorf("got %+v", m)
		}
		if h := m.Headers; h["JMSType"] != "sale" || h["JMSPriority"] != int64(8) || h["JMSDeliveryMode"] != int64(2) ||
			!strings.HasSuffix(h["JMSCorrelationID"].(string), "42") {
			t.Errorf("the headers are %v", h)
		}
		if m = send("csv"); m.Kind != amqptest.Text || !strings.HasSuffix(m.Text, ",-7,,true,rw,1970-01-01T00:00:01.5Z,sale,8,42") {
			t.Errorf("got %+v", m)
		}
		shape.Columns[5].Name, batch.Columns[5].Texts[0] = "long", long
		if m = send("json"); m.Kind != amqptest.Text || !strings.HasPrefix(m.Text, `{"_op":"-","n":-7,`) || !strings.Contains(m.Text, long) {
			t.Errorf("got %.100s", m.Text)
		}
	})
}

func TestRowsSentAgainAreTakenOnce(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		shape := contract.Shape{Columns: numberColumn}
		s := openSink(t, address, nil, shape, nil, nil)
		deliver(t, s, numberBatch(span(0, 10)))
		pending, err := s.Prepare(t.Context())
		Check(t, err)
		deliver(t, s, numberBatch(span(10, 20)))
		Check(t, s.Close(t.Context()))

		// After the crash, the first rows are the same. Others then have numbers that have been used.
		s = openSink(t, address, nil, shape, pending.State, nil)
		deliver(t, s, numberBatch(span(10, 15)))
		deliver(t, s, numberBatch(span(20, 30)))
		Check(t, s.Close(t.Context()))
		source := newSource(t, billing, finite, address)
		if all, err := source.Subscriptions(t.Context()); err != nil || b.Name == amqptest.Artemis && all[0].Pending != 30 {
			t.Errorf("got %+v, %v", all, err)
		}
		wantNumbers(t, open(t, source, contract.Alone).toEnd(), 0, 30)
	})
}
