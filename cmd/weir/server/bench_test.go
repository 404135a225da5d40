package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
)

const payments = `CREATE STREAM payments (id BIGINT, amount DOUBLE, brand VARCHAR, site VARCHAR);
	CREATE QUERY kpi AS SELECT brand, COUNT(*) AS n, SUM(amount) AS total FROM payments [RANGE 10 SECONDS SLIDE 1 SECOND] GROUP BY brand;`

func startStoring(b *testing.B) *site {
	return start(b, func(c *setup) {
		// Keep-alives would be counted as rows.
		c.engine.State, c.Durable, c.Log, c.Limits.KeepAlive = b.TempDir(), true, slog.New(slog.DiscardHandler), time.Hour
	})
}

func paymentLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"id":%d,"amount":%d.%02d,"brand":"brand-%d","site":"rw"}`+"\n", i, i%997, i%100, i%5)
	}
	return lines.String()
}

// BenchmarkPublish counts the events that are acknowledged, and so on disk, and that a query has read.
func BenchmarkPublish(b *testing.B) {
	for _, load := range []struct{ batch, clients int }{{10_000, 1}, {10_000, 4}, {1000, 4}, {1, 16}} {
		b.Run(fmt.Sprintf("batch=%d/clients=%d", load.batch, load.clients), func(b *testing.B) {
			s, lines := startStoring(b), paymentLines(load.batch)
			s.submit(payments)
			b.ResetTimer()
			var clients sync.WaitGroup
			for client := range load.clients {
				clients.Go(func() {
					for i := client; i < b.N; i += load.clients {
						s.expect(200, "POST /v1/streams/payments/events", lines)
					}
				})
			}
			clients.Wait()
			s.await("GET /v1/status", fmt.Sprintf(`"rows_in":%d,`, b.N*load.batch))
			b.ReportMetric(float64(b.N*load.batch)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// BenchmarkFollowers publishes a batch, and waits until each of 500 followers has all of it.
func BenchmarkFollowers(b *testing.B) {
	const followers = 500
	for _, batch := range []int{1, 1000} {
		b.Run(fmt.Sprintf("batch=%d", batch), func(b *testing.B) {
			s, lines := startStoring(b), paymentLines(batch)
			s.submit(payments + "CREATE QUERY every_one AS SELECT * FROM payments")
			var waiting sync.WaitGroup
			for range followers {
				f := s.listen("GET /v1/queries/every_one/follow", "")
				defer f.close()
				// An event for the start comes first, with a line more than a row has.
				go func() {
					for buffer, breaks := make([]byte, 32<<10), -3; ; {
						n, err := f.lines.Read(buffer)
						if err != nil {
							return
						}
						for breaks += bytes.Count(buffer[:n], []byte("\n")); breaks >= 2*batch; breaks -= 2 * batch {
							waiting.Done()
						}
					}
				}()
			}
			for b.Loop() {
				waiting.Add(followers)
				s.expect(200, "POST /v1/streams/payments/events", lines)
				waiting.Wait()
			}
			b.ReportMetric(float64(b.N*batch*followers)/b.Elapsed().Seconds(), "deliveries/s")
		})
	}
}
