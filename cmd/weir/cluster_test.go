package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

func sharedKafka(t testing.TB) string {
	if os.Getenv("WEIR_KAFKA") == "" {
		t.Skip("WEIR_KAFKA is not set")
	}
	return os.Getenv("WEIR_KAFKA")
}

func freshName() string { return "t" + strings.ToLower(rand.Text()[:10]) }

// deployment is a script whose instances read a topic that is being written.
type deployment struct {
	testing.TB
	broker, name, script string
	queries              map[string]string

	writer  *kafkago.Writer
	random  *mathrand.Rand
	written int
}

func newDeployment(t testing.TB, broker, options string, queries map[string]string) *deployment {
	d := &deployment{TB: t, broker: broker, name: freshName(), random: mathrand.New(mathrand.NewPCG(1, 2)), queries: queries}
	d.writer = &kafkago.Writer{Addr: kafkago.TCP(broker), Topic: d.name, Balancer: &kafkago.RoundRobin{}, AllowAutoTopicCreation: true,
		RequiredAcks: kafkago.RequireAll, BatchTimeout: time.Millisecond, BatchSize: 1000, Transport: &kafkago.Transport{MetadataTTL: time.Second}}
	t.Cleanup(func() { _ = d.writer.Close() })
	d.script = d.write(queries, ", durable = '"+d.name+"'"+options)
	d.produce(300)
	return d
}

// write makes a script. Its rows are old, so time stands still whenever they stop coming, and no partition goes idle between two of them.
func (d *deployment) write(queries map[string]string, options string) string {
	text := "CREATE STREAM s (id BIGINT, ts BIGINT, card BIGINT, amount DOUBLE) FROM 'kafka://${broker}/" + d.name + "' TIMESTAMP BY ts WITH (idle = '1 hour'" + options + ");\n"
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		text += fmt.Sprintf("INSERT INTO 'kafka://${broker}/%s-${run}-%s' %s;\n", d.name, name, queries[name])
	}
	return scriptFile(d, text)
}

// produce writes more payments, 5 ms apart. One that is written twice after a broker's restart is in every run's input alike.
func (d *deployment) produce(count int) {
	messages := make([]kafkago.Message, count)
	for i := range messages {
		d.written++
		messages[i].Value = fmt.Appendf(nil, `{"id":%d,"ts":%d,"card":%d,"amount":%d.25}`, d.written, 1767225600000+int64(d.written)*5, d.random.IntN(40), d.random.IntN(500))
	}
	Until(d, func() string {
		// The test's context ends before its load is stopped.
		if err := d.writer.WriteMessages(context.Background(), messages...); err != nil {
			return err.Error()
		}
		return ""
	})
}

// load keeps producing until its result is called.
func (d *deployment) load() (stop func()) {
	stopping := make(chan struct{})
	var producing sync.WaitGroup
	producing.Go(func() {
		for {
			select {
			case <-stopping:
				return
			case <-time.After(100 * time.Millisecond):
				d.produce(60)
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopping)
		producing.Wait()
	})
	d.Cleanup(stop)
	return stop
}

func (d *deployment) parameters(broker, run string) []string {
	return []string{"--param", "broker=" + broker, "--param", "run=" + run}
}

func (d *deployment) start(args ...string) *process { return d.startVia(d.broker, d.script, args...) }

func (d *deployment) startVia(broker, script string, args ...string) *process {
	return startProcess(d, slices.Concat([]string{"run", script}, d.parameters(broker, "shared"), args)...)
}

// results returns a topic's committed values in order of their text. A topic that does not exist yet has none.
func results(t testing.TB, broker, topic string) []string {
	read, _ := exec.CommandContext(t.Context(), "kcat", "-C", "-e", "-q", "-b", broker, "-t", topic, "-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=20").Output()
	return slices.Sorted(strings.Lines(string(read)))
}

func (d *deployment) results(run, query string) []string {
	return results(d, d.broker, d.name+"-"+run+"-"+query)
}

// progresses waits until the instances have committed a new result of a query.
func (d *deployment) progresses(query string) {
	d.Helper()
	before := len(d.results("shared", query))
	Until(d, func() string {
		if len(d.results("shared", query)) <= before {
			return "there is no new result of " + query
		}
		return ""
	})
}

// agrees compares the instances' results, once the input has stopped, with those of one unbroken process.
func (d *deployment) agrees() {
	d.Helper()
	// That process has no durable name, and so knows nothing of tasks.
	unbroken := startProcess(d, slices.Concat([]string{"run", d.write(d.queries, "")}, d.parameters(d.broker, "unbroken"))...)
	// The last count is that of the last second that the lateness lets close.
	last := time.UnixMilli(1767225600000 + int64(d.written-2)*5 - 1001).UTC().Truncate(time.Second).Format(time.RFC3339)
	Until(d, func() string {
		if !strings.Contains(strings.Join(d.results("unbroken", "count"), ""), last) {
			return "the unbroken process has not reached " + last
		}
		for query := range d.queries {
			if want, got := d.results("unbroken", query), d.results("shared", query); !slices.Equal(got, want) || len(want) == 0 {
				return fmt.Sprintf("%s has %d results, %d of them different, and from one process %d", query, len(got), len(slices.Compact(got)), len(want))
			}
		}
		return ""
	})
	unbroken.stop()
}

func (d *deployment) cluster(status int, action string) string {
	return weirPrints(d, status, slices.Concat([]string{"cluster", action, d.script}, d.parameters(d.broker, "shared"))...)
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

func createTopic(t testing.TB, broker, topic string, partitions int) {
	client := &kafkago.Client{Addr: kafkago.TCP(broker), Timeout: Patience}
	created, err := client.CreateTopics(t.Context(), &kafkago.CreateTopicsRequest{Topics: []kafkago.TopicConfig{{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}}})
	if err != nil || created.Errors[topic] != nil {
		t.Fatal(err, created)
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

// sitesTopic returns a declaration with room for groups and options, and a way to publish ids, the odd ones at site 1.
func sitesTopic(t *testing.T) (declare func(groups, options string) string, publish func(ids ...int)) {
	name := freshName()
	address := "kafka://" + sharedKafka(t) + "/" + name
	declare = func(groups, options string) string {
		if groups != "" {
			groups = "PARTITION BY SELECTOR (" + groups + ")"
		}
		return fmt.Sprintf("CREATE STREAM s (id BIGINT) FROM '%s' %s WITH (durable = '%s'%s); SELECT id FROM s", address, groups, name, options)
	}
	return declare, func(ids ...int) {
		for _, id := range ids {
			// With a state folder, a transaction's marker follows the message.
			weirPrints(t, 0, "run", "--state", t.TempDir(), "-e", fmt.Sprintf("INSERT INTO '%s' (id, site) VALUES (%d, %d)", address, id, id%2))
			Eventually(t, "the marker is written", func() bool {
				return strings.Contains(strings.Join(results(t, sharedKafka(t), name), ""), fmt.Sprintf(`{"id":%d,`, id))
			})
		}
	}
}

// getsOnly runs a live script until it has printed some ids, and checks that it prints no others.
func getsOnly(t *testing.T, script string, ids ...int) {
	t.Helper()
	var want []string
	for _, id := range ids {
		want = append(want, fmt.Sprintf(`{"id":%d}`+"\n", id))
	}
	p := startProcess(t, "run", "-e", script)
	p.printsOnly(want...)
	time.Sleep(time.Second)
	p.stop()
	p.printsOnly(want...)
}

func TestEditedGroupsNeitherSkipNorRepeat(t *testing.T) {
	t.Parallel()
	declare, publish := sitesTopic(t)
	const groups, stop = "even = 'site = 0', odd = 'site = 1'", ", stop = 'latest'"
	publish(1, 2)
	weirPrints(t, 0, "run", "-e", declare(groups, stop))
	publish(3, 4)
	getsOnly(t, declare(groups, ""), 3, 4)
	if shown := weirPrints(t, 0, "run", "-e", strings.Replace(declare(groups, ""), "SELECT id FROM s", "SHOW SUBSCRIPTIONS", 1)); !strings.Contains(shown, `"pending":0}`) {
		t.Errorf("the groups have read all: %s", shown)
	}
	for _, script := range []string{declare("", ""), declare("a = 'site = 0', odd = 'site = 1'", ""), declare("even = 'site = 0'", ""), declare(groups, stop)} {
		if said := weirPrints(t, 1, "run", "-e", script); !strings.Contains(said, "other selector groups") {
			t.Errorf("%s\nsays %s", script, said)
		}
	}
	publish(5, 6)
	getsOnly(t, declare(groups+", third = 'site = 2'", ""), 5, 6)
}

func TestASelectorOnKafkaChangesOnlyWithNothingPending(t *testing.T) {
	t.Parallel()
	declare, publish := sitesTopic(t)
	const even, odd, stop = ", selector = 'site = 0'", ", selector = 'site = 1'", ", stop = 'latest'"
	publish(1, 2)
	getsOnly(t, declare("", even), 2)
	publish(3, 4)
	for _, options := range []string{odd, odd + stop, ""} {
		if said := weirPrints(t, 1, "run", "-e", declare("", options)); !strings.Contains(said, "pending under another selector") {
			t.Errorf("with %s: %s", options, said)
		}
	}
	getsOnly(t, declare("", even), 4)
	weirPrints(t, 0, "run", "-e", declare("", odd+stop))
	publish(5, 6)
	getsOnly(t, declare("", odd), 5)
	weirPrints(t, 0, "run", "-e", declare("", even+stop))
}

func TestStateInAFolderIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	declare, publish := sitesTopic(t)
	publish(1)
	folder, shared := t.TempDir(), declare("", "")+"; CREATE QUERY total AS SELECT SUM(id) AS n FROM s;"
	state := filepath.Join(folder, "state")
	local := startProcess(t, "run", "--state", state, "-e", shared+"INSERT INTO '"+filepath.Join(folder, "ids.csv")+"' SELECT id FROM s")
	local.prints(`"n":1`)
	local.stop()
	if said := weirPrints(t, 1, "run", "--state", state, "-e", shared); !strings.Contains(said, "has the state of total") {
		t.Errorf("a script that no longer writes a file: %s", said)
	}
}
