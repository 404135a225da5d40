package main

import (
	"flag"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	. "github.com/weir-cql/weir/connectors/testkit"
)

var (
	chaosRounds = flag.Int("rounds", 4, "how many mishaps the instances of the chaos test meet")
	chaosSeed   = flag.Uint64("round-seed", 1, "the seed of the chaos test")
)

// sharedQueries are by the name of their topic. They have every kind of task and of edge.
var sharedQueries = map[string]string{
	"totals": "SELECT window_end, card, COUNT(*) AS n, SUM(amount) AS total FROM s [TUMBLE 2 SECONDS] GROUP BY card",
	"count":  "SELECT NOW() AS at, COUNT(*) AS n FROM s [RANGE 1 SECOND SLIDE 1 SECOND]",
	"pairs":  "ISTREAM(SELECT a.id, a.card, b.id AS earlier FROM s [NOW] AS a JOIN s [RANGE 100 MS] AS b ON a.card = b.card AND b.id < a.id)",
	"falls":  killedQueries["falls"],
	"busy":   "SELECT n, COUNT(*) AS cards FROM (SELECT card, COUNT(*) AS n FROM s [TUMBLE 1 SECOND] GROUP BY card) AS c GROUP BY n",
	"large":  "SELECT id FROM s WHERE amount > 450",
}

func TestInstancesJoinDieAndThaw(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, sharedKafka(t), "", sharedQueries)
	stopLoad := d.load()
	first := d.start()
	d.progresses("count")
	second, third := d.start(), d.start()
	second.says("this instance runs")
	third.says("this instance runs")
	Until(t, func() string {
		shown := d.cluster(0, "show")
		if strings.Count(shown, `"role":"active","work":"read s"`) != 3 || strings.Count(shown, `"role":"standby"`) < 3 || !strings.Contains(shown, `"partitions":"2","lag":`) {
			return "each of three instances should read a partition, and stand by for another:\n" + shown
		}
		return ""
	})
	d.progresses("count")
	first.kill()
	d.progresses("count")
	second.signal(syscall.SIGSTOP)
	third.says("runs 7 of its 7 tasks")
	d.progresses("count")
	second.signal(syscall.SIGCONT)
	d.progresses("count")
	stopLoad()
	d.agrees()

	if said := d.cluster(1, "remove"); !strings.Contains(said, "stop them first") {
		t.Errorf("removing a running application: %s", said)
	}
	second.stop()
	third.stop()
	d.cluster(0, "remove")
	Until(t, func() string {
		if topics := weirPrints(t, 0, "run", "-e", "SHOW TOPICS FROM 'kafka://"+d.broker+"'"); strings.Contains(topics, "weir."+d.name) {
			return "internal topics are left:\n" + topics
		}
		return ""
	})
}

func TestASingletonHasOneActiveInstance(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, sharedKafka(t), ", subscription = 'singleton'", map[string]string{"count": sharedQueries["count"], "pairs": sharedQueries["pairs"]})
	stopLoad := d.load()
	active := d.start()
	d.progresses("count")
	standby := d.start()
	standby.says("runs 0 of its 1 tasks, and stands by for 1")
	active.kill()
	d.progresses("count")
	stopLoad()
	d.agrees()
}

func TestARollingRestartBringsInAnotherScript(t *testing.T) {
	t.Parallel()
	kept := map[string]string{"count": sharedQueries["count"], "totals": sharedQueries["totals"]}
	d := newDeployment(t, sharedKafka(t), "", kept)
	stopLoad := d.load()
	old := []*process{d.start(), d.start()}
	for _, instance := range old {
		instance.says("this instance runs")
	}
	d.progresses("count")
	edited := maps.Clone(kept)
	edited["large"], edited["pairs"] = sharedQueries["large"], sharedQueries["pairs"]
	script := d.write(edited, ", durable = '"+d.name+"'")
	old[0].stop()
	d.startVia(d.broker, script).says("the running instances have another script")
	old[1].says("another instance has a different script")
	d.progresses("count")
	old[1].stop()
	d.startVia(d.broker, script)
	d.progresses("large")
	d.progresses("pairs")
	stopLoad()
	d.agrees()
}

func TestAChangedQueryNeedsAReset(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, sharedKafka(t), "", map[string]string{"count": sharedQueries["count"]})
	d.load()
	before := d.start()
	d.progresses("count")
	before.stop()
	script := d.write(map[string]string{"count": sharedQueries["count"] + " WHERE amount > 5"}, ", durable = '"+d.name+"'")
	if said := weirPrints(t, 1, slices.Concat([]string{"run", script}, d.parameters(d.broker, "shared"))...); !strings.Contains(said, "--reset") {
		t.Errorf("a changed query: %s", said)
	}
	d.startVia(d.broker, script, "--reset", "kafka://"+d.broker+"/"+d.name+"-shared-count")
	d.progresses("count")
}

func TestChaosLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	broker, restart := ownBroker(t)
	d, random := newDeployment(t, broker, "", sharedQueries), mathrand.New(mathrand.NewPCG(*chaosSeed, 3))
	stopLoad := d.load()
	links, instances := make([]*kafkaLink, 3), make([]*process, 3)
	for i := range links {
		links[i] = newKafkaLink(t, broker)
		instances[i] = d.startVia(links[i].address, d.script)
	}
	for _, instance := range instances {
		instance.says("this instance runs")
	}
	d.progresses("count")
	for round := range *chaosRounds {
		// Half of the mishaps outlast an instance's place in its group.
		i, lasts := random.IntN(len(instances)), time.Duration(random.Int64N(int64(12*time.Second)))
		switch kind := (round + int(*chaosSeed)) % 5; kind {
		case 0, 4:
			if kind == 0 {
				instances[i].kill()
			} else {
				instances[i].stop()
			}
			time.Sleep(lasts / 2)
			instances[i] = d.startVia(links[i].address, d.script)
			instances[i].says("this instance runs")
		case 1:
			instances[i].signal(syscall.SIGSTOP)
			time.Sleep(lasts)
			instances[i].signal(syscall.SIGCONT)
		case 2:
			links[i].cut.Store(true)
			time.Sleep(lasts)
			links[i].cut.Store(false)
		case 3:
			restart()
		}
		// Often the next mishap comes before the instances have recovered from this one.
		if random.IntN(2) == 0 {
			d.progresses("count")
		}
	}
	d.progresses("count")
	stopLoad()
	d.agrees()
}

// BenchmarkTakeover reports how long no result is committed after the instance that has all tasks goes.
func BenchmarkTakeover(b *testing.B) {
	for name, end := range map[string]func(*process){"kill": (*process).kill, "stop": (*process).stop} {
		b.Run(name, func(b *testing.B) {
			d := newDeployment(b, sharedKafka(b), "", map[string]string{"count": "SELECT COUNT(*) AS n FROM s [RANGE 100 MS SLIDE 100 MS]"})
			d.load()
			owner := d.start()
			var longest time.Duration
			for b.Loop() {
				d.progresses("count")
				next := d.start()
				next.says("this instance runs")
				time.Sleep(2 * time.Second)
				began := time.Now()
				end(owner)
				// What was committed just before is not a sign of the takeover.
				time.Sleep(600 * time.Millisecond)
				d.progresses("count")
				owner, longest = next, max(longest, time.Since(began))
			}
			b.ReportMetric(longest.Seconds(), "s/takeover")
		})
	}
}

func TestInstancesAgreeOnInferredColumnsAndFindNewPartitions(t *testing.T) {
	t.Parallel()
	broker, topic := sharedKafka(t), freshName()
	createTopic(t, broker, topic, 1)
	produce := func(partition int, line string) {
		Until(t, func() string {
			command := exec.CommandContext(t.Context(), "kcat", "-P", "-b", broker, "-t", topic, "-p", fmt.Sprint(partition))
			if command.Stdin = strings.NewReader(line); command.Run() != nil {
				return "kcat cannot write"
			}
			return ""
		})
	}
	script := scriptFile(t, fmt.Sprintf("CREATE STREAM s FROM 'kafka://%s/%s' WITH (durable = '%[2]s'); INSERT INTO 'kafka://%[1]s/%[2]s-out' ISTREAM(SELECT SUM(v) AS total FROM s)", broker, topic))
	reaches := func(total string) {
		Until(t, func() string {
			if got := results(t, broker, topic+"-out"); !slices.Contains(got, `{"total":`+total+"}\n") {
				return fmt.Sprint("the totals are ", got)
			}
			return ""
		})
	}
	produce(0, `{"v":1}`)
	first := startProcess(t, "run", script)
	reaches("1")
	produce(0, `{"more":true,"v":2}`)
	startProcess(t, "run", script).says("this instance runs")
	first.stop()
	client := &kafkago.Client{Addr: kafkago.TCP(broker), Timeout: Patience}
	if _, err := client.CreatePartitions(t.Context(), &kafkago.CreatePartitionsRequest{Topics: []kafkago.TopicPartitionsConfig{{Name: topic, Count: 2}}}); err != nil {
		t.Fatal(err)
	}
	produce(1, `{"v":4}`)
	reaches("7")
}

func TestQueriesOfOneTaskShareATopic(t *testing.T) {
	t.Parallel()
	broker, name := sharedKafka(t), freshName()
	in, out := "kafka://"+broker+"/"+name, "kafka://"+broker+"/"+name+"-out"
	weirPrints(t, 0, "run", "-e", "INSERT INTO '"+in+"' (id) VALUES (1), (2)")
	// Equal keys make batches of equal size for one partition, which the broker might take for repeats.
	instance := startProcess(t, "run", "-e", fmt.Sprintf(`CREATE STREAM s (id BIGINT) FROM '%s' WITH (durable = '%s');
		INSERT INTO '%s' WITH (key = 'k') SELECT 0 AS k, id FROM s;
		INSERT INTO '%[3]s' WITH (key = 'k', compression = 'lz4') SELECT 0 AS k, id + 2 AS id FROM s;
		INSERT INTO '%[3]s' WITH (key = 'k') SELECT 0 AS k, id + 4 AS id FROM s;`, in, name, out))
	var want []string
	for id := range 6 {
		want = append(want, fmt.Sprintf(`{"k":0,"id":%d}`+"\n", id+1))
	}
	Until(t, func() string {
		if got := results(t, broker, name+"-out"); !slices.Equal(got, want) {
			return fmt.Sprintf("the topic has %q", got)
		}
		return ""
	})
	instance.stop()
}
