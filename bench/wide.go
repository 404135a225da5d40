package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
)

// mostGrowth is how many times as long ten times the input may take. Caches explain somewhat more than ten.
const mostGrowth = 20

// wide times every kind of operator, function and input at one size and at ten times that.
func (b *bench) wide() {
	tables, cases := b.sections("wide.cql")
	sizes := []int{b.events / 50, b.events / 5}
	heading("case", "is", fmt.Sprint(sizes[0], " rows, s"), fmt.Sprint(sizes[1], " rows, s"), "growth", "CPU ns a row", "MB")
	for _, c := range cases {
		var took [2]cost
		for i, rows := range sizes {
			took[i] = b.runWeir(tables+repeated(c.text, rows), os.DevNull, "--param", "DATA="+b.wideInput(rows), "--param", "OUT="+b.fresh("results"))
		}
		growth := took[1].cpu / took[0].cpu
		row(c.name, c.about, figure(took[0].seconds), figure(took[1].seconds), figure(growth), figure(took[1].cpu/float64(sizes[1])*1e9), figure(took[1].megabytes))
		if growth > mostGrowth {
			b.faults = append(b.faults, c.name+" grows faster than its input")
		}
	}
}

var repetition = regexp.MustCompile(`(?m)^ONCE PER (\d+) ROWS (.*)$`)

// repeated writes a line that starts with ONCE PER n ROWS so many times, with its number in place of each #.
func repeated(text string, rows int) string {
	return repetition.ReplaceAllStringFunc(text, func(line string) string {
		var per int
		match := repetition.FindStringSubmatch(line)
		must(fmt.Sscan(match[1], &per))
		var all strings.Builder
		for number := range rows / per {
			all.WriteString(strings.ReplaceAll(match[2], "#", fmt.Sprint(number)) + "\n")
		}
		return all.String()
	})
}

// wideInput returns the folder of the files that wide.cql reads, which it makes if need be. Rows are a millisecond apart.
func (b *bench) wideInput(rows int) string {
	folder := b.path(fmt.Sprint("wide-", rows))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	making, random := b.fresh("generating"), rand.New(rand.NewPCG(2, 2))
	write := func(name string, count int, line func(n int) string) {
		file := must(os.Create(making + "/" + name))
		lines := bufio.NewWriter(file)
		for n := range count {
			must(lines.WriteString(line(n) + "\n"))
		}
		check(lines.Flush())
		check(file.Close())
	}
	event := func(n, at int) string {
		return fmt.Sprintf(`{"ts":%d,"id":%d,"k":%d,"many":"key-%d","hot":%d,"v":%d,"x":%.2f,"d":%d.%02d,"t":"Order %d of Site-%d","at":"2026-%02d-%02dT%02d:15:00Z","j":{"os":"v%d","items":[%d,2,3]}}`,
			nexmarkStart+at, n, random.IntN(1000), random.IntN(rows/2), random.IntN(1000)*(random.IntN(100)/99), random.IntN(1000), random.Float64()*1000,
			random.IntN(1000), random.IntN(100), random.IntN(1e6), random.IntN(50), 1+random.IntN(12), 1+random.IntN(28), random.IntN(24), random.IntN(9), random.IntN(9))
	}
	write("events.jsonl", rows, func(n int) string { return event(n, n) })
	write("jittered.jsonl", rows, func(n int) string { return event(n, n+random.IntN(500)) })
	write("shuffled.jsonl", rows, func(n int) string { return event(n, random.IntN(rows)) })
	write("long.jsonl", rows/20, func(n int) string {
		return fmt.Sprintf(`{"ts":%d,"t":"%s%d"}`, nexmarkStart+n, strings.Repeat("a long text. ", 300), random.IntN(1000))
	})
	write("columns.jsonl", rows/20, func(n int) string {
		line := fmt.Sprint(`{"ts":`, nexmarkStart+n)
		for column := range 200 {
			line += fmt.Sprintf(`,"c%d":%d`, column, random.IntN(1000))
		}
		return line + "}"
	})
	b.runWeir(`INSERT INTO '${DATA}/events.csv' SELECT * FROM '${DATA}/events.jsonl'; INSERT INTO '${DATA}/events.jsonl.gz' SELECT * FROM '${DATA}/events.jsonl';
		INSERT INTO '${DATA}/events.jsonl.zst' SELECT * FROM '${DATA}/events.jsonl';`, os.DevNull, "--param", "DATA="+making)
	check(os.Rename(making, folder))
	return folder
}
