package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	latencyRate   = 50_000
	latencyWarmUp = 3 * time.Second
	latencyLasts  = 8 * time.Second
	latencyRounds = 3
	// loopVariable makes the harness the plain loop, between the two topics that are its arguments.
	loopVariable = "WEIR_BENCH_LOOP"
)

func promptClient(broker string, options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(broker), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...))
}

// plainLoop passes on every other message, as the query does, and without parsing it.
func plainLoop(broker, from, to string) {
	client := promptClient(broker, kgo.ConsumeTopics(from), kgo.DefaultProduceTopic(to))
	for {
		client.PollFetches(context.Background()).EachRecord(func(r *kgo.Record) {
			if bytes.Contains(r.Value, []byte(`"keep":1`)) {
				client.Produce(context.Background(), &kgo.Record{Value: r.Value}, nil)
			}
		})
	}
}

// latency takes turns between the two, and gives the median round of each.
func (b *bench) latency() {
	broker := b.broker()
	var medians, tails [2][]float64
	for range latencyRounds {
		for engine := range 2 {
			from, to := freshTopic(), freshTopic()
			withTopics(broker, 1, []string{from, to}, func() {
				filter := command(must(os.Executable()), from, to)
				if filter.Env = append(os.Environ(), loopVariable+"="+broker); engine == 1 {
					filter = command(b.weir, "run", "-e", fmt.Sprintf(`CREATE STREAM s (sent BIGINT, keep BIGINT, note VARCHAR) FROM 'kafka://%s/%s';
						INSERT INTO 'kafka://%[1]s/%[3]s' SELECT * FROM s WHERE keep = 1`, broker, from, to))
				}
				defer b.background(filter)()
				delays := delaysThrough(broker, from, to)
				medians[engine], tails[engine] = append(medians[engine], delays[len(delays)/2]), append(tails[engine], delays[len(delays)*99/100])
			})
		}
	}
	middle := func(rounds []float64) float64 { return slices.Sorted(slices.Values(rounds))[len(rounds)/2] }
	heading("filter", "median, ms", "99th percentile, ms")
	for engine, name := range []string{"a plain loop", "weir"} {
		row(name, figure(middle(medians[engine])), figure(middle(tails[engine])))
	}
	fmt.Printf("\nweir adds %.1f ms at the 99th percentile (target: 2).\n", middle(tails[1])-middle(tails[0]))
}

// delaysThrough sends at a steady rate, and returns in order the milliseconds that messages took once all was warm.
func delaysThrough(broker, from, to string) (delays []float64) {
	producer, consumer := promptClient(broker, kgo.DefaultProduceTopic(from)), promptClient(broker, kgo.ConsumeTopics(to))
	defer producer.Close()
	defer consumer.Close()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	began, total := time.Now(), int((latencyWarmUp+latencyLasts).Seconds())*latencyRate
	go func() {
		for sent := 0; sent < total; time.Sleep(time.Millisecond) {
			for now := time.Since(began); sent < min(int(now.Seconds()*latencyRate), total); sent++ {
				producer.Produce(ctx, &kgo.Record{Value: fmt.Appendf(nil, `{"sent":%d,"keep":%d,"note":"a payment of the usual size, with its card and its merchant"}`, now, sent%2)}, nil)
			}
		}
	}()
	for received := 0; received < total/2; {
		fetches, now := consumer.PollFetches(ctx), time.Since(began)
		check(ctx.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			sent := time.Duration(must(strconv.ParseInt(string(r.Value[len(`{"sent":`):bytes.IndexByte(r.Value, ',')]), 10, 64)))
			if received++; sent > latencyWarmUp {
				delays = append(delays, (now-sent).Seconds()*1000)
			}
		})
	}
	slices.Sort(delays)
	return delays
}
