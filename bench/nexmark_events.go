package main

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Of every 50 Nexmark events one is a person, three are auctions and the rest are bids. They come at 10,000 a second.
const (
	nexmarkCycle   = 50
	nexmarkStart   = 1767225600000
	eventsPerMilli = 10
	firstID        = 1000
)

// nexmarkInput returns the folder of the events, which it makes if need be. Each kind is there as one file and,
// so that Flink can read it with two tasks, as a folder of two.
func (b *bench) nexmarkInput(events int) string {
	folder := b.path(fmt.Sprint("nexmark-", events))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	g := &nexmarkGenerator{Rand: rand.New(rand.NewPCG(1, 1)), folder: b.fresh("generating"), files: map[string]*bufio.Writer{}}
	for number := range events {
		switch g.now = nexmarkStart + number/eventsPerMilli; number % nexmarkCycle {
		case 0:
			g.person()
		case 1, 2, 3:
			g.auction()
		default:
			g.bid()
		}
	}
	for key := range 10_000 {
		g.write("side", fmt.Sprintf(`{"sideKey":%d,"sideValue":"%d"}`, key, key))
	}
	for _, file := range g.files {
		check(file.Flush())
	}
	check(os.Rename(g.folder, folder))
	return folder
}

type nexmarkGenerator struct {
	*rand.Rand
	folder                       string
	files                        map[string]*bufio.Writer
	now, persons, auctions, rows int
}

func (g *nexmarkGenerator) write(kind, line string) {
	g.rows++
	for _, name := range []string{kind + ".jsonl", fmt.Sprint(kind, "/", g.rows/7%2, ".jsonl")} {
		if g.files[name] == nil {
			path := filepath.Join(g.folder, name)
			check(os.MkdirAll(filepath.Dir(path), 0o755))
			g.files[name] = bufio.NewWriterSize(must(os.Create(path)), 1<<20)
		}
		must(g.files[name].WriteString(line + "\n"))
	}
}

func (g *nexmarkGenerator) letters(least, most int) string {
	text := make([]byte, least+g.IntN(most-least+1))
	for i := range text {
		text[i] = byte('a' + g.IntN(26))
	}
	return string(text)
}

func (g *nexmarkGenerator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// recent picks one of the last ids. All but one in hot times, it is the first of their hundred.
func (g *nexmarkGenerator) recent(count, among, hot int) int {
	if g.IntN(hot) > 0 {
		return firstID + (count-1)/100*100
	}
	return firstID + count - 1 - g.IntN(min(count, among))
}

// price is spread evenly over six orders of magnitude.
func (g *nexmarkGenerator) price() int { return int(math.Pow(10, 2+6*g.Float64())) }

func (g *nexmarkGenerator) person() {
	g.write("person", fmt.Sprintf(`{"id":%d,"name":"%s %s","emailAddress":"%s@%s.example","creditCard":"%04d %04d %04d %04d","city":"%s","state":"%s","dateTime":%d,"extra":"%s"}`,
		firstID+g.persons, g.letters(3, 7), g.letters(4, 8), g.letters(3, 7), g.letters(3, 5), g.IntN(1e4), g.IntN(1e4), g.IntN(1e4), g.IntN(1e4),
		g.oneOf("Phoenix", "Los Angeles", "Boise", "Portland", "Bend", "Seattle", "Cheyenne"), g.oneOf("AZ", "CA", "ID", "OR", "WA", "WY"), g.now, g.letters(100, 150)))
	g.persons++
}

func (g *nexmarkGenerator) auction() {
	initial := g.price()
	g.write("auction", fmt.Sprintf(`{"id":%d,"itemName":"%s","description":"%s","initialBid":%d,"reserve":%d,"dateTime":%d,"expires":%d,"seller":%d,"category":%d,"extra":"%s"}`,
		firstID+g.auctions, g.letters(3, 20), g.letters(3, 100), initial, initial+g.price(), g.now, g.now+1+g.IntN(340), g.recent(g.persons, 1000, 4), 10+g.IntN(5), g.letters(310, 470)))
	g.auctions++
}

func (g *nexmarkGenerator) bid() {
	channel := g.oneOf("Google", "Facebook", "Baidu", "Apple")
	url := fmt.Sprintf("https://www.example.com/%s/%s/%s/item.htm?query=1", g.letters(3, 5), g.letters(3, 5), g.letters(3, 5))
	if number := g.IntN(10_000); g.IntN(2) == 0 {
		if channel = fmt.Sprint("channel-", number); number%10 > 0 {
			url += fmt.Sprint("&channel_id=", number*7919%100_000)
		}
	}
	g.write("bid", fmt.Sprintf(`{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"%s","dateTime":%d,"extra":"%s"}`,
		g.recent(g.auctions, 100, 2), g.recent(g.persons, 1000, 4), g.price(), channel, url, g.now, g.letters(54, 82)))
}
