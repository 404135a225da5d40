package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// upsertKeys finds, in a query's description, how many columns identify a row that replaces another.
var upsertKeys = regexp.MustCompile(`\(keys: (\d)\)`)

func (b *bench) nexmark() {
	input := b.nexmarkInput(b.events)
	ourTables, ours := b.sections("nexmark/weir.cql")
	theirTables, theirs := b.sections("nexmark/flink.sql")
	heading("query", "does", "weir, s", "CPU s", "MB", "Flink, s", "CPU s", "MB", "ratio")
	var ratios []float64
	for i, query := range ours {
		keys := 0
		if match := upsertKeys.FindStringSubmatch(query.about); match != nil {
			keys, query.about = must(strconv.Atoi(match[1])), strings.TrimSpace(strings.TrimSuffix(query.about, match[0]))
		}
		results := b.fresh("results")
		warm(input + "/*.jsonl")
		took := b.runWeir(ourTables+query.text, results+"/weir", "--param", "DATA="+input)
		if b.alone {
			row(slices.Concat([]string{query.name, query.about}, took.cells())...)
			continue
		}
		got := digestOf(results+"/weir", keys)
		// Flink's writes are then not slowed by weir's.
		check(os.Remove(results + "/weir"))
		// Its description in Flink's file is the format of its results.
		sink := fmt.Sprintf("CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = '%s', 'sink.rolling-policy.file-size' = '64GB') AS ", results, theirs[i].about)
		warm(input + "/*/*.jsonl")
		flink := b.flink(strings.NewReplacer("${DATA}", input, "${SINK} ", sink).Replace(theirTables + theirs[i].text))
		b.agree(query.name, "Flink", got, digestOf(results+"/part-*", keys))
		ratios = append(ratios, flink.seconds/took.seconds)
		row(slices.Concat([]string{query.name, query.about}, took.cells(), flink.cells(), []string{figure(flink.seconds / took.seconds)})...)
	}
	if b.fresh("results"); ratios != nil {
		fmt.Printf("\nThe geometric mean is %s (target: 8), and the least %s (target: 3).\n", figure(geometricMean(ratios)), figure(slices.Min(ratios)))
	}
}
