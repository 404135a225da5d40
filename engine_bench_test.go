//go:build unix

package weir_test

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir-cql/weir"
)

type sale struct {
	Brand  string
	Amount float64
	Card   int64
}

const sales = "CREATE STREAM sales (brand VARCHAR, amount DOUBLE, card BIGINT);"

func someSales(count int) (events []sale, lines []byte) {
	for i := range count {
		e := sale{[]string{"Visa", "Amex", "Mastercard"}[i%3], float64(i%1000) + 0.25, int64(i)}
		events, lines = append(events, e), fmt.Appendf(lines, `{"brand":%q,"amount":%v,"card":%d}`+"\n", e.Brand, e.Amount, e.Card)
	}
	return events, lines
}

// BenchmarkSend times events until a windowed aggregate has processed them.
func BenchmarkSend(b *testing.B) {
	for _, durable := range []bool{false, true} {
		for _, how := range []struct {
			name          string
			size, senders int
		}{{"single", 1, 1}, {"single-64-senders", 1, 64}, {"structs", 10_000, 1}, {"jsonl", 10_000, 2}} {
			b.Run(fmt.Sprintf("state=%v/%s", durable, how.name), func(b *testing.B) {
				config := weir.Config{}
				if durable {
					config.State = b.TempDir()
				}
				e := openEngine(b, config)
				e.exec(sales + "CREATE QUERY q AS SELECT brand, SUM(amount) FROM sales [TUMBLE 1 SECOND] GROUP BY brand;")
				events, lines := someSales(how.size)
				var senders sync.WaitGroup
				b.ResetTimer()
				for sender := range how.senders {
					senders.Go(func() {
						for i, err := sender, error(nil); i < b.N; i += how.senders {
							if how.name == "jsonl" {
								_, err = e.SendText(e.ctx, "sales", "jsonl", lines)
							} else {
								err = weir.Send(e.ctx, e.Engine, "sales", events...)
							}
							if err != nil {
								b.Error(err)
							}
						}
					})
				}
				senders.Wait()
				e.ok(e.Flush(e.ctx))
				b.ReportMetric(float64(b.N*how.size)/b.Elapsed().Seconds(), "events/s")
			})
		}
	}
}

// BenchmarkFollowers times the rows of one query until 500 followers have them as JSON.
func BenchmarkFollowers(b *testing.B) {
	e := openEngine(b, weir.Config{})
	e.exec(sales + "CREATE QUERY q AS SELECT * FROM sales;")
	events, _ := someSales(1000)
	var followers sync.WaitGroup
	for range 500 {
		f, err := e.Follow("q", weir.Following{Wait: true})
		e.ok(err)
		followers.Go(func() {
			for rows := 0; rows < b.N*len(events); {
				c, err := f.Next(e.ctx)
				if err != nil || len(c.JSON()) == 0 {
					b.Error(err)
					return
				}
				rows += c.Rows.Len()
			}
		})
	}
	b.ResetTimer()
	for range b.N {
		e.ok(weir.Send(e.ctx, e.Engine, "sales", events...))
	}
	followers.Wait()
	b.ReportMetric(float64(b.N*len(events))/b.Elapsed().Seconds(), "rows/s")
}

// BenchmarkIdle measures the share of a core that 100 scripts' queries take while no event comes.
func BenchmarkIdle(b *testing.B) {
	for name, window := range map[string]string{"empty": "[RANGE 100 MS]", "open": "[RANGE 1 HOUR]"} {
		b.Run(name, func(b *testing.B) {
			e := openEngine(b, weir.Config{State: b.TempDir()})
			e.exec(sales)
			for i := range 100 {
				e.exec(fmt.Sprintf("CREATE QUERY q%d AS SELECT COUNT(*) FROM sales %s;", i, window))
			}
			e.ok(weir.Send(e.ctx, e.Engine, "sales", sale{}))
			time.Sleep(3 * time.Second)
			used := func() time.Duration {
				var usage syscall.Rusage
				e.ok(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
				return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
			}
			before := used()
			for b.Loop() {
				time.Sleep(2 * time.Second)
			}
			b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
		})
	}
}
