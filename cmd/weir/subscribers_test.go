package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	. "github.com/weir-cql/weir/connectors/testkit"
)

// messaging is a JMS broker as the tests of subscribers see it, with the state folder of their scripts.
type messaging struct {
	*testing.T
	state   string
	topic   func() string
	restart func()
}

// onEveryBroker runs a test on the embedded broker and on both real ones. With own, it may restart them.
func onEveryBroker(t *testing.T, own bool, test func(m messaging)) {
	t.Run("embedded", func(t *testing.T) {
		test(messaging{t, filepath.Join(t.TempDir(), "state"), func() string { return "topic://" + freshName() }, func() {}})
	})
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		if own {
			b = b.Own(t)
		}
		test(messaging{t, filepath.Join(t.TempDir(), "state"), b.Topic, func() { b.Crash(t) }})
	})
}

// prints runs a script to its end, and checks that it prints each text.
func (m messaging) prints(script string, wanted ...string) string {
	m.Helper()
	printed := weirPrints(m, 0, "run", "--state", m.state, "-e", script)
	WantText(m, printed, wanted...)
	return printed
}

func (m messaging) start(script string) *process {
	return startProcess(m, "run", "--state", m.state, "--checkpoint-every", "50ms", "-e", script)
}

// outlastCheckpoint leaves a running script time for a checkpoint, and for any message too many. Nothing shows
// its checkpoint, so this takes several of its own, which a slow disk or processor holds up as much.
func (m messaging) outlastCheckpoint() {
	for range 4 {
		time.Sleep(400 * time.Millisecond)
		weirPrints(m, 0, "run", "--state", m.TempDir(), "-e", "INSERT INTO 'queue://q' (n) VALUES (1)")
	}
}

func (m messaging) pending(declared, name string, count int) {
	m.Helper()
	for line := range strings.Lines(m.prints(declared + "SHOW SUBSCRIPTIONS")) {
		if strings.Contains(line, `"name":"`+name+`"`) && strings.HasSuffix(line, fmt.Sprintf(`"pending":%d}`+"\n", count)) {
			return
		}
	}
	m.Fatalf("%s should have %d messages pending:\n%s", name, count, m.prints(declared+"SHOW SUBSCRIPTIONS"))
}

func TestPausedSubscribersGetWhatTheyMissed(t *testing.T) {
	onEveryBroker(t, true, func(m messaging) {
		create, update := m.topic(), m.topic()
		var declared, queries string
		for _, s := range [][2]string{{"billing", create}, {"shipping", create}, {"audit", create}, {"changes", update}} {
			declared += fmt.Sprintf("CREATE STREAM %s_orders (id BIGINT) FROM '%s' WITH (durable = '%[1]s');", s[0], s[1])
			queries += fmt.Sprintf("CREATE QUERY %s AS SELECT id FROM %[1]s_orders;", s[0])
		}
		publish := func(topic string, ids ...int) string {
			return fmt.Sprintf("INSERT INTO '%s' (id) VALUES (%s);", topic, strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", "), ("))
		}
		// gets runs a script until each query has printed its ids, and then kills it.
		gets := func(script string, ids map[string][]int) {
			m.Helper()
			var want []string
			for query, own := range ids {
				for _, id := range own {
					want = append(want, fmt.Sprintf(`{"_query":"%s","id":%d}`+"\n", query, id))
				}
			}
			p := m.start(declared + queries + script)
			p.printsOnly(want...)
			m.outlastCheckpoint()
			p.kill()
			p.printsOnly(want...)
		}
		gets(publish(create, 1), map[string][]int{"billing": {1}, "shipping": {1}, "audit": {1}})
		gets("PAUSE QUERY shipping; PAUSE QUERY audit;"+publish(create, 2, 3)+publish(update, 4), map[string][]int{"billing": {2, 3}, "changes": {4}})
		m.prints(publish(create, 5))
		m.restart()
		for name, count := range map[string]int{"billing": 1, "shipping": 3, "audit": 3, "changes": 0} {
			m.pending(declared, name, count)
		}
		if shown := m.prints(declared+"SHOW PENDING audit", `{\"id\":2}`, `{\"id\":5}`); strings.Count(shown, "\n") != 3 {
			m.Errorf("audit has three messages pending:\n%s", shown)
		}
		gets("PAUSE QUERY audit; RESUME QUERY audit;", map[string][]int{"billing": {5}, "shipping": {2, 3, 5}, "audit": {2, 3, 5}})
		m.restart()
		if shown := m.prints(declared+"DROP SUBSCRIPTION audit; SHOW SUBSCRIPTIONS", "shipping"); strings.Contains(shown, "audit") {
			m.Errorf("a dropped subscription is listed:\n%s", shown)
		}
	})
}

func TestFaultsOfASubscriberAreRetriedOrAborted(t *testing.T) {
	onEveryBroker(t, false, func(m messaging) {
		var mutex sync.Mutex
		broken, attempts, accepted := true, map[string][]time.Time{}, []string{}
		hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mutex.Lock()
			defer mutex.Unlock()
			if key := r.Header.Get("Idempotency-Key"); broken && r.URL.Path == "/billing" {
				attempts[key] = append(attempts[key], time.Now())
				w.WriteHeader(http.StatusBadGateway)
			} else {
				accepted = append(accepted, fmt.Sprint(r.URL.Path, " ", strings.TrimSpace(string(body)), " ", len(attempts[key])))
			}
		}))
		defer hook.Close()
		hasSeen := func(failures int, want ...string) {
			m.Helper()
			Until(m, func() string {
				mutex.Lock()
				defer mutex.Unlock()
				count := 0
				for _, times := range attempts {
					if count += len(times); len(times) == 3 && times[2].Sub(times[0]) < 400*time.Millisecond {
						return "the retries did not wait"
					}
				}
				if count != failures || !slices.Equal(accepted, want) {
					return fmt.Sprintf("the webhook has refused %d requests and taken %q", count, accepted)
				}
				return ""
			})
		}
		topic, script := m.topic(), ""
		for _, name := range []string{"billing", "shipping"} {
			script += fmt.Sprintf(`CREATE STREAM %s (id BIGINT) FROM '%s' WITH (durable = '%[1]s%[4]s');
				INSERT INTO '%[3]s/%[1]s' WITH (retries = 2, retry_wait = '200ms', key = 'id') SELECT id FROM %[1]s;`, name, topic, hook.URL, freshName())
		}
		p := m.start(script + "INSERT INTO '" + topic + "' (id) VALUES (1), (2);")
		shipped := []string{`/shipping {"id":1} 0`, `/shipping {"id":2} 0`}
		hasSeen(6, shipped...)
		p.says("recovery required: fault 2")
		m.outlastCheckpoint()
		p.kill()

		m.prints("SHOW FAULTS", `{"fault":1,`, `{"fault":2,`, `"state":"recovery required","attempts":3`, "502")
		mutex.Lock()
		broken = false
		mutex.Unlock()
		m.prints("RETRY FAULT 1; ABORT FAULT 2;", `"outcome":"delivered"`, `"outcome":"aborted"`)
		hasSeen(6, append(shipped, `/billing {"id":1} 3`)...)
		if left := m.prints("SHOW FAULTS"); left != "" {
			m.Errorf("faults are left:\n%s", left)
		}
	})
}

func TestAQueryWithAnEndTakesOnlyItsMessages(t *testing.T) {
	onEveryBroker(t, false, func(m messaging) {
		topic := m.topic()
		declare := func(options string) string {
			return fmt.Sprintf("CREATE STREAM s (id BIGINT) FROM '%s' WITH (durable = 'reader'%s);", topic, options)
		}
		drain := declare(", stop = 'latest'")
		m.prints(drain + "SELECT * FROM s")
		m.prints("INSERT INTO '" + topic + "' (id) VALUES (1), (2), (3), (4), (5)")
		m.prints(declare("")+"SELECT * FROM s LIMIT 2", `{"id":1}`+"\n"+`{"id":2}`)
		m.pending(drain, "reader", 3)
		sum := drain + "SELECT SUM(id) AS total FROM s [TUMBLE 10000 DAYS]"
		m.prints(sum, `{"total":12}`)
		for range 2 {
			m.prints("INSERT INTO '" + topic + "' (id) VALUES (7)")
		}
		m.prints(sum, `{"total":14}`)
		m.pending(drain, "reader", 0)
	})
}

func TestAnInstancesOwnSubscriptionIsKeptListedAndDropped(t *testing.T) {
	onEveryBroker(t, false, func(m messaging) {
		topic := m.topic()
		declared := fmt.Sprintf("CREATE STREAM o (id BIGINT) FROM '%s' WITH (durable = 'own', subscription = 'each', stop = 'latest');", topic)
		publish := fmt.Sprintf("INSERT INTO '%s' (id) VALUES (7);", topic)
		m.prints(declared + "CREATE QUERY q AS SELECT id FROM o; PAUSE QUERY q")
		m.prints(publish)
		m.prints(declared+"SELECT id FROM o", `{"id":7}`)
		m.prints(publish)
		for _, prefix := range []string{declared, ""} {
			if shown := m.prints(prefix+"SHOW SUBSCRIPTIONS; SHOW PENDING own", `"name":"own.weir-`, `"pending":1}`, `{\"id\":7}`); strings.Count(shown, "\n") != 2 {
				m.Errorf("one subscription has one message:\n%s", shown)
			}
		}
		if shown := m.prints("DROP SUBSCRIPTION own; SHOW SUBSCRIPTIONS"); shown != "" {
			m.Errorf("a dropped subscription is listed:\n%s", shown)
		}
	})
}

func TestAQueueIsNotSplitBetweenQueriesWithState(t *testing.T) {
	amqptest.Each(t, func(t *testing.T, b *amqptest.Broker) {
		name := freshName() + "/a"
		queue := "amqp://" + b.Server + "/Queue/" + name
		declared := fmt.Sprintf("CREATE STREAM a (id BIGINT) FROM '%s';", queue)
		refused := func(status int, script, want string) {
			t.Helper()
			if said := weirPrints(t, status, "run", "-e", script); !strings.Contains(said, want) {
				t.Errorf("%s\nshould say %s, and says %s", script, want, said)
			}
		}
		weirPrints(t, 0, "run", "-e", fmt.Sprintf("INSERT INTO '%s' (id) VALUES (7)", queue))
		refused(0, declared+`SHOW PENDING "`+name+`"`, `{\"id\":7}`)
		refused(2, declared+strings.Replace(declared, " a ", " b ", 1)+"SELECT COUNT(*) FROM a; SELECT id FROM b", "only some of its messages")
		refused(2, strings.Replace(declared, ";", " WITH (durable = 'd', subscription = 'each');", 1)+"SELECT id FROM a", "one reader only")
		startProcess(t, "run", "-e", declared+"SELECT COUNT(*) AS n FROM a").prints(`"n":1`)
		refused(1, declared+"SELECT COUNT(*) FROM a", "add exchange")
	})
}

func TestDroppingASubscriptionDropsThoseOfItsGroups(t *testing.T) {
	onEveryBroker(t, false, func(m messaging) {
		declared := fmt.Sprintf("CREATE STREAM o (id BIGINT) FROM '%s' PARTITION BY SELECTOR (a = 'n = 1', b = 'n = 2') WITH (durable = 'd', stop = 'latest');", m.topic())
		weirPrints(m, 0, "run", "--state", m.state, "--group", "b", "-e", declared+"SELECT id FROM o")
		m.pending(declared, "d.b", 0)
		if shown := m.prints(declared + "DROP SUBSCRIPTION d; SHOW SUBSCRIPTIONS"); shown != "" {
			m.Errorf("a dropped subscription is listed:\n%s", shown)
		}
	})
}
