package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// idle measures 100 standing queries that have had a row, and wait for more.
func (b *bench) idle() {
	const columns = "CREATE STREAM s (k BIGINT, v BIGINT)"
	queries := ""
	for i := range 100 {
		queries += fmt.Sprintf("CREATE QUERY q%d AS SELECT COUNT(*), SUM(v) FROM s [TUMBLE 1 MINUTE] WHERE k = %[1]d;\n", i)
	}
	heading("100 idle queries", "share of a core", "MB")
	measure := func(name, script string, args ...string) {
		path := b.path("idle.cql")
		check(os.WriteFile(path, []byte(script), 0o644))
		process := command(b.weir, append(args, path)...)
		process.Env = append(os.Environ(), "WEIR_TOKEN=only for this measurement")
		defer b.background(process)()
		folder := fmt.Sprint("/proc/", process.Process.Pid)
		cpu := func() (seconds float64) {
			for _, thread := range must(filepath.Glob(folder + "/task/*/schedstat")) {
				var nanos float64
				must(fmt.Sscan(string(must(os.ReadFile(thread))), &nanos))
				seconds += nanos / 1e9
			}
			return seconds
		}
		const settling, lasts = 3 * time.Second, 10 * time.Second
		time.Sleep(settling)
		before := cpu()
		time.Sleep(lasts)
		resident := regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(must(os.ReadFile(folder + "/status")))[1]
		row(name, fmt.Sprintf("%.2f%%", 100*(cpu()-before)/lasts.Seconds()), figure(must(strconv.ParseFloat(string(resident), 64))/1024))
	}
	measure("weir serve --state", columns+";"+queries+"INSERT INTO s VALUES (1, 1);", "serve", "--listen", "127.0.0.1:0", "--state", b.fresh("state"))
	broker, topic := b.broker(), freshTopic()
	withTopics(broker, 3, []string{topic}, func() {
		address := fmt.Sprintf("'kafka://%s/%s'", broker, topic)
		b.runWeir("INSERT INTO "+address+" SELECT 1 AS k, 1 AS v", os.DevNull)
		measure("weir run on a Kafka topic", columns+" FROM "+address+";"+queries, "run")
	})
	fmt.Println("\nThe target is under 1% and 50 MB.")
}
