package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weir-cql/weir"
)

const (
	symbols = 1000
	// embeddedVariable makes the harness a program that embeds weir. Its arguments are Esper's, and the size of a batch.
	embeddedVariable = "WEIR_BENCH_EMBEDDED"
)

// embedded gives each event a result in both engines. Esper takes events one at a time; weir is timed so, and with batches.
func (b *bench) embedded() {
	heading("case", "events a call", "weir, s", "CPU s", "MB", "Esper, s", "CPU s", "MB", "ratio")
	for _, name := range []string{"vwap", "sums"} {
		if !b.only.MatchString(name) {
			continue
		}
		warmUp := b.events / 10
		if name == "vwap" {
			// Esper has a copy of its code for each query, and the JIT needs so long to compile them all.
			warmUp = 3 * b.events
		}
		args := []string{name, fmt.Sprint(warmUp), fmt.Sprint(b.events)}
		var esper cost
		var want []string
		if !b.alone {
			esper, want = b.java("Esper", args...)
		}
		for _, batch := range []string{"1000", "1"} {
			program := command(must(os.Executable()), append(args, batch)...)
			program.Env = append(os.Environ(), embeddedVariable+"=1")
			took, printed := timed(program)
			must(fmt.Sscan(printed, &took.seconds, &took.cpu))
			if got := strings.Fields(printed)[2:]; !b.alone && !slices.Equal(got, want) {
				b.faults = append(b.faults, fmt.Sprintf("%s: weir has the count and sum %v, and Esper %v", name, got, want))
			}
			row(slices.Concat([]string{name, batch}, took.cells(), esper.cells(), []string{figure(esper.seconds / took.seconds)})...)
		}
	}
	fmt.Println("\nThe target is a ratio of 2.")
}

type tick struct {
	Symbol        string
	Price, Volume int64
}

type result struct{ Value int64 }

func embedWeir(name, warmUp, events, batch string) {
	ctx, script := context.Background(), "CREATE STREAM ticks (symbol VARCHAR, price BIGINT, volume BIGINT);"
	var names []string
	for i := range symbols {
		if names = append(names, fmt.Sprint("S", i)); name == "vwap" {
			script += fmt.Sprintf("CREATE QUERY %s AS SELECT SUM(price * volume) / SUM(volume) AS value FROM (SELECT * FROM ticks WHERE symbol = '%[1]s') RETAIN 100 EVENTS;", names[i])
		}
	}
	if name == "sums" {
		script += "CREATE QUERY sums AS SELECT symbol, SUM(volume) AS value FROM ticks RETAIN ALL GROUP BY symbol;"
	}
	engine := must(weir.Open(ctx, weir.Config{}))
	queries := must(engine.Exec(ctx, script)).Queries
	var following sync.WaitGroup
	tallies := make([][2]int64, len(queries))
	for i, q := range queries {
		follower := must(engine.Follow(q.Name, weir.Following{Wait: true}))
		following.Go(func() {
			// The last value is the error that says that the engine has been closed.
			for r, err := range weir.Results[result](ctx, follower) {
				if err == nil {
					tallies[i][0], tallies[i][1] = tallies[i][0]+1, tallies[i][1]+r.Row.Value
				}
			}
		})
	}
	ticks, random := make([]tick, must(strconv.Atoi(batch))), uint64(1)
	send := func(count string) {
		for range must(strconv.Atoi(count)) / len(ticks) {
			for i := range ticks {
				random = random*6364136223846793005 + 1442695040888963407
				ticks[i] = tick{names[random>>44%symbols], int64(1000 + random>>32&1023), int64(1 + random>>20&255)}
			}
			check(weir.Send(ctx, engine, "ticks", ticks...))
		}
		check(engine.Flush(ctx))
	}
	send(warmUp)
	began, cpuBefore := time.Now(), ownCPU()
	send(events)
	check(engine.Close())
	following.Wait()
	var rows, sum int64
	for _, tally := range tallies {
		rows, sum = rows+tally[0], sum+tally[1]
	}
	fmt.Println(time.Since(began).Seconds(), ownCPU()-cpuBefore, rows, sum)
}

func ownCPU() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
