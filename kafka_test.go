package weir

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// newTopic names a topic on the broker in WEIR_KAFKA, and skips the test if there is none.
func newTopic(t *testing.T) (broker, name string) {
	if broker = os.Getenv("WEIR_KAFKA"); broker == "" {
		t.Skip("WEIR_KAFKA is not set")
	}
	return broker, fmt.Sprintf("%s-%d", t.Name(), time.Now().UnixNano())
}

func kcat(t *testing.T, input []string, args ...string) string {
	command := exec.CommandContext(t.Context(), "kcat", args...)
	command.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("kcat %v: %v", args, err)
	}
	return string(printed)
}

// collector gathers printed lines, and ends a run when it has enough.
type collector struct {
	strings.Builder
	lines int
	stop  func()
}

func (c *collector) Write(text []byte) (int, error) {
	if c.WriteString(string(text)); strings.Count(c.String(), "\n") >= c.lines {
		c.stop()
	}
	return len(text), nil
}

func firstLines(t *testing.T, lines int, text string) string {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	printed := &collector{lines: lines, stop: stop}
	printer, _ := NewPrinter("jsonl", printed)
	if bad, err := Run(ctx, Options{}, printer, Script{Text: text}); err != nil || bad > 0 {
		t.Fatalf("%d bad rows, error %v", bad, err)
	}
	return strings.Join(strings.SplitAfter(printed.String(), "\n")[:min(lines, strings.Count(printed.String(), "\n"))], "")
}

func TestPaymentsPerSecondFromKafkaAndFromAFile(t *testing.T) {
	broker, topic := newTopic(t)
	var all []string
	partitions := make([][]string, 3)
	for i := range 3000 {
		brand := `"Visa"`
		if i/1000 == 1 && i%50 > 1 {
			brand = "null"
		}
		line := fmt.Sprintf(`{"dateTime":%d,"ammount":%d,"brand":%s}`, 1767225600010+10*i, i%10, brand)
		all, partitions[i%3] = append(all, line), append(partitions[i%3], line)
	}
	for partition, lines := range partitions {
		kcat(t, lines, "-P", "-b", broker, "-t", topic, "-p", fmt.Sprint(partition))
	}
	script := func(from, with string) string {
		return "CREATE STREAM payments FROM '" + from + "' TIMESTAMP BY dateTime " + with + `;
			SELECT COUNT(dateTime) AS totalCountTPS FROM payments [RANGE 1 SECOND SLIDE 1 SECOND] WHERE ammount > 0 AND brand IS NOT NULL`
	}
	usual, dirty := strings.Repeat(`{"totalCountTPS":90}`+"\n", 10), strings.Repeat(`{"totalCountTPS":2}`+"\n", 10)
	address := "kafka://" + broker + "/" + topic
	fromFile, _, _ := output(t, Options{}, "jsonl", inFolder(t, all, script("in.jsonl", "")))
	bounded, _, _ := output(t, Options{}, "jsonl", Script{Text: script(address, "WITH (stop = 'latest')")})
	for from, got := range map[string]string{"a file": fromFile, "a topic with stop": bounded, "a live topic": firstLines(t, 30, script(address, ""))} {
		if got != usual+dirty+usual {
			t.Errorf("from %s:\n%s", from, got)
		}
	}
}

func TestATopicJoinsACompactedTableAndWritesUpserts(t *testing.T) {
	broker, orders := newTopic(t)
	names, totals, address := orders+"-names", orders+"-totals", "'kafka://"+broker+"/"
	kcat(t, []string{`a:{"id":"a","name":"old"}`, `b:{"id":"b","name":"gone"}`, `a:{"id":"a","name":"new"}`, "b:"}, "-P", "-b", broker, "-t", names, "-K:", "-Z")
	kcat(t, []string{`{"ts":1000,"id":"a"}`, `{"ts":2000,"id":"b"}`, `{"ts":9000,"id":"a"}`}, "-P", "-b", broker, "-t", orders, "-p", "0")
	declare := func(with string) string {
		return "CREATE TABLE names (id VARCHAR PRIMARY KEY, name VARCHAR) FROM " + address + names + "'" + with +
			"; CREATE STREAM orders (ts BIGINT, id VARCHAR) FROM " + address + orders + "' TIMESTAMP BY ts" + with + ";"
	}
	want := `{"name":"new"}` + "\n" + `{"name":null}` + "\n" + `{"name":"new"}` + "\n"
	if got := firstLines(t, 3, declare("")+"SELECT name FROM orders LEFT JOIN names USING (id)"); got != want {
		t.Errorf("the live join gave\n%s", got)
	}
	firstLines(t, 0, declare(" WITH (stop = 'latest')")+"INSERT INTO "+address+totals+"' WITH (key = 'id') SELECT id, COUNT(*) AS n FROM orders [RANGE 5] GROUP BY id")
	got := strings.Fields(kcat(t, nil, "-C", "-b", broker, "-t", totals, "-e", "-Z", "-f", "%k=%s\n"))
	slices.SortStableFunc(got, func(a, b string) int { return int(a[0]) - int(b[0]) })
	if want := `a={"id":"a","n":1} a=NULL a={"id":"a","n":1} b={"id":"b","n":1} b=NULL`; strings.Join(got, " ") != want {
		t.Errorf("the topic has %v", got)
	}
}
