package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sharedBench has the seven workloads, their generator, and the scripts that run them on the peers.
const sharedBench = "../../shared/bench"

// workloads leaves the comparison with DuckDB, and the check of the rows, to the workloads' own script.
func (b *bench) workloads() {
	if _, err := os.Stat(sharedBench); err != nil {
		fmt.Println("The workloads are not beside the repository.")
		return
	}
	var names []string
	for _, path := range must(filepath.Glob(sharedBench + "/workloads/*.cql")) {
		if name := strings.TrimSuffix(filepath.Base(path), ".cql"); b.only.MatchString(name) {
			names = append(names, name)
		}
	}
	check(os.Setenv("PEERS", b.conda()))
	data := b.path(fmt.Sprint("workloads-", b.events/2))
	compare := command(sharedBench+"/compare", slices.Concat([]string{b.weir, data}, names, []string{"--rows", fmt.Sprint(b.events / 2), "--each", "1.3", "--mean", "2"})...)
	printed, err := compare.CombinedOutput()
	if fmt.Printf("```\n%s```\n\n", printed); err != nil {
		b.faults = append(b.faults, "the comparison with DuckDB does not hold")
	}
	if b.alone {
		return
	}
	heading("workload", "weir, s", "CPU s", "MB", "Flink, s", "CPU s", "MB", "ratio", "share of memory")
	var ratios []float64
	for _, name := range names {
		results := b.fresh("results")
		warm(data + "/*.jsonl")
		took := b.runWeir(string(must(os.ReadFile(sharedBench+"/workloads/"+name+".cql"))), results+"/weir", "--param", "DATA="+data)
		var flink struct {
			Seconds   float64 `json:"job_s"`
			CPU       float64 `json:"job_cpu_s"`
			Megabytes float64 `json:"peak_rss_mb"`
			Rows      int64   `json:"rows"`
		}
		check(json.Unmarshal([]byte(output(command(sharedBench+"/peers.py", "flink", name, data, results, "parallelism.default=2"))), &flink))
		b.agree(name, "Flink", digest{rows: digestOf(results+"/weir", 0).rows}, digest{rows: flink.Rows})
		ratios = append(ratios, flink.Seconds/took.seconds)
		row(slices.Concat([]string{name}, took.cells(), cost{flink.Seconds, flink.CPU, flink.Megabytes}.cells(),
			[]string{figure(flink.Seconds / took.seconds), fmt.Sprintf("%.0f%%", 100*took.megabytes/flink.Megabytes)})...)
	}
	fmt.Printf("\nThe geometric mean is %s (target: 15, in a tenth of the memory).\n", figure(geometricMean(ratios)))
}
