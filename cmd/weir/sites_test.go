package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	. "github.com/weir-cql/weir/connectors/testkit"
)

// subscribed waits until so many of a script's subscriptions have a reader.
func subscribed(t testing.TB, declarations string, count int) {
	t.Helper()
	Until(t, func() string {
		if shown := weirPrints(t, 0, "run", "-e", declarations+"SHOW SUBSCRIPTIONS"); len(regexp.MustCompile(`"active":[1-9]`).FindAllString(shown, -1)) < count {
			return fmt.Sprintf("%d subscriptions should have a reader:\n%s", count, shown)
		}
		return ""
	})
}

func TestTwoSitesEachWithABackup(t *testing.T) {
	kafka := sharedKafka(t)
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		name, topic := freshName(), b.Topic()
		declare := func(options string) string {
			return fmt.Sprintf(`CREATE STREAM payments (dateTime BIGINT, amount DOUBLE) FROM '%s' TIMESTAMP BY dateTime
				PARTITION BY SELECTOR (redwood = "site = 'rw'", paloalto = "site = 'pa'") WITH (idle = '1 hour', %s);`, topic, options)
		}
		query := "INSERT INTO 'kafka://" + kafka + "/" + name + "-%s' SELECT window_end, COUNT(*) AS n, SUM(amount) AS total FROM payments [TUMBLE 1 SECOND];"
		declared := declare("durable = '" + name + "', exchange = 'kafka://" + kafka + "'")
		script := scriptFile(t, declared+fmt.Sprintf(query, "sites"))

		rw1, pa1 := startProcess(t, "run", "--group", "redwood", script), startProcess(t, "run", "--group", "paloalto", script)
		subscribed(t, declared, 2)
		rw2, pa2 := startProcess(t, "run", "--group", "redwood", script), startProcess(t, "run", "--group", "paloalto", script)
		rw2.says("stands by")
		pa2.says("stands by")
		alone := declare("durable = '" + name + "alone'")
		unbroken := startProcess(t, "run", scriptFile(t, alone+fmt.Sprintf(query, "alone")))
		subscribed(t, alone, 1)

		sent := 0
		send := func(count int, more ...amqptest.Message) {
			for range count {
				more = append(more, amqptest.Message{Entries: amqptest.Values{"dateTime": int64(1767225600000 + sent*100), "amount": float64(sent)},
					Properties: amqptest.Values{"site": []string{"rw", "pa"}[sent%2]}})
				sent++
			}
			b.StartSending(t, topic, 100, more...)()
		}
		send(35)
		rw1.kill()
		send(30)
		pa1.kill()
		send(40)
		Until(t, func() string {
			if want, got := results(t, kafka, name+"-alone"), results(t, kafka, name+"-sites"); !slices.Equal(got, want) || strings.Count(strings.Join(got, ""), `"n":10,`) != 9 {
				return fmt.Sprintf("the sites give\n%s\nand one process\n%s", got, want)
			}
			return ""
		})
		send(0, amqptest.Message{Entries: amqptest.Values{"dateTime": int64(1767225611000)}, Properties: amqptest.Values{"site": "ny"}})
		rw2.says("bad row")
		unbroken.says("bad row")
		if pa2.stop(); strings.Contains(pa2.messages.String(), "bad row") {
			t.Error("only the first group reports a message that no group takes")
		}
	})
}

func TestADistributedTopicsMessageIsHandledOnce(t *testing.T) {
	members := []*amqptest.Broker{amqptest.Shared(t, amqptest.Artemis), amqptest.Shared(t, amqptest.Classic)}
	for _, forwarding := range []string{"replicated", "partitioned"} {
		for _, options := range []string{"subscription = 'shared'", "subscription = 'singleton'", "exchange = 'kafka://" + sharedKafka(t) + "'"} {
			t.Run(forwarding+" "+strings.Split(options, ":")[0], func(t *testing.T) {
				t.Parallel()
				topics := []string{members[0].Topic(), members[1].Topic()}
				declared := fmt.Sprintf("CREATE STREAM orders (id BIGINT) FROM '%s', '%s' WITH (durable = '%s', forwarding = '%s', %s);",
					topics[0], topics[1], freshName(), forwarding, options)
				script := scriptFile(t, declared+"SELECT id FROM orders;")
				instances := []*process{startProcess(t, "run", script), startProcess(t, "run", script)}
				subscribed(t, declared, 2)
				// The instance that is slower to start should also have a chance at the first messages.
				time.Sleep(time.Second)
				publish := func(id int) {
					for member, topic := range topics {
						if forwarding == "replicated" || member == id%2 {
							weirPrints(t, 0, "run", "-e", fmt.Sprintf("INSERT INTO '%s' WITH (properties = 'JMSMessageID') SELECT %d AS id, 'ID:%[2]d' AS JMSMessageID", topic, id))
						}
					}
				}
				handled := func(count int) {
					Until(t, func() string {
						got := slices.Concat(instances[0].results.Lines(), instances[1].results.Lines())
						if slices.Sort(got); len(got) != count || len(slices.Compact(got)) != count {
							return fmt.Sprintf("%d messages were handled as %q", count, got)
						}
						return ""
					})
				}
				publish(1)
				publish(2)
				handled(2)
				// Whichever has been the active one, the other carries on.
				busier := instances[min(len(instances[1].results.Lines()), 1)]
				busier.stop()
				publish(3)
				publish(4)
				handled(4)
				time.Sleep(time.Second)
				handled(4)
			})
		}
	}
}

func TestAJMSBrokerAloneDoesNotSplitState(t *testing.T) {
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		declared := fmt.Sprintf("CREATE STREAM p (amount DOUBLE) FROM '%s' WITH (durable = '%s', subscription = 'singleton');", b.Topic(), freshName())
		script := scriptFile(t, declared+"SELECT COUNT(*) FROM p [TUMBLE 1 SECOND];")
		startProcess(t, "run", script).says("add exchange")
		if said := weirPrints(t, 1, "run", script); !strings.Contains(said, "add exchange") {
			t.Errorf("a second instance: %s", said)
		}
	})
}

func TestASiteThatStartsLaterMissesNothing(t *testing.T) {
	kafka := "kafka://" + sharedKafka(t)
	test := func(t *testing.T, topic, options, sendOptions string) {
		send := func(ids string) {
			weirPrints(t, 0, "run", "-e", fmt.Sprintf("INSERT INTO '%s' (id, site) %s VALUES %s", topic, sendOptions, ids))
		}
		send("(1, 'pa')")
		script := scriptFile(t, fmt.Sprintf(`CREATE STREAM s (id BIGINT) FROM '%s' PARTITION BY SELECTOR (redwood = "site = 'rw'", paloalto = "site = 'pa'")
			WITH (durable = '%s', %s); SELECT id FROM s;`, topic, freshName(), options))
		startProcess(t, "run", "--group", "redwood", script).says("no instance reads the group paloalto")
		send("(2, 'pa')")
		startProcess(t, "run", "--group", "paloalto", script).printsOnly(`{"id":2}` + "\n")
	}
	t.Run("kafka", func(t *testing.T) { test(t, kafka+"/"+freshName(), "start = 'latest'", "") })
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		test(t, b.Topic(), "exchange = '"+kafka+"'", "WITH (properties = 'site')")
	})
}
