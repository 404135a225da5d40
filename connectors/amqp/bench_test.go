package amqp

import (
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

// BenchmarkDrain has Java, on the broker's own protocol, and weir each empty a queue of MapMessages.
// Weir's time includes its connection, and the broker's answer to its last acknowledgement.
func BenchmarkDrain(b *testing.B) {
	const count = 40_000
	for _, name := range []string{amqptest.Artemis, amqptest.Classic} {
		b.Run(name, func(b *testing.B) {
			broker := amqptest.Shared(b, name)
			var java, weir time.Duration
			for b.Loop() {
				address := broker.Queue()
				fill(b, broker, address, count)
				java += broker.Drain(b, address, count)
				fill(b, broker, address, count)
				start := time.Now()
				r := open(b, newSource(b, anybody, nil, address), contract.Compete, numberColumn[0],
					lang.Column{Name: "amount", Type: lang.Double.Type()}, lang.Column{Name: "brand", Type: lang.Varchar.Type()})
				r.until("all have come", func() bool { return len(r.numbers) == count })
				r.finish()
				weir += time.Since(start)
			}
			b.ReportMetric(float64(b.N)*count/java.Seconds(), "java-messages/s")
			b.ReportMetric(float64(b.N)*count/weir.Seconds(), "weir-messages/s")
			b.ReportMetric(java.Seconds()/weir.Seconds(), "ratio")
		})
	}
}
