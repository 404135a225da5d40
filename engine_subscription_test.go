package weir_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/connectors/amqp/amqptest"
)

func TestAnEngineIsOneInstanceToASubscription(t *testing.T) {
	test := func(b *bench, topic string) {
		b.exec("CREATE STREAM s (n INT) FROM '" + topic + "' WITH (durable = 'own', subscription = 'each'); CREATE QUERY q AS SELECT n FROM s; PAUSE QUERY q")
		// The message is sent while no query runs, and comes to the one that is started next.
		comes := func(n int, start string) {
			b.Helper()
			b.exec(fmt.Sprintf("INSERT INTO '%s' (n) VALUES (%d)", topic, n))
			b.exec(start)
			f, err := b.Follow("q", weir.Following{Recent: 1})
			b.ok(err)
			defer f.Close()
			rows, err := f.Next(b.ctx)
			if b.ok(err); !strings.HasPrefix(compact(rows.JSON()), fmt.Sprint("n:", n)) {
				b.Errorf("after %s it gives %s", start, rows.JSON())
			}
		}
		comes(1, "RESUME QUERY q")
		b.exec("PAUSE QUERY q")
		comes(2, "CREATE OR REPLACE QUERY q AS SELECT n, 0 AS zero FROM s")
		if rows := b.exec("SHOW SUBSCRIPTIONS").Reports[0].Rows; len(rows) != 1 || !strings.HasPrefix(rows[0][0], "own.weir-") {
			b.Errorf("the subscriptions are %q", rows)
		}
	}
	withAndWithoutState(t, func(b *bench) { test(b, "topic://t") })
	amqptest.Each(t, func(t *testing.T, broker *amqptest.Broker) {
		withAndWithoutState(t, func(b *bench) { test(b, broker.Topic()) })
	})
}

func TestAnEngineWithoutStateTakesItsOwnSubscriptionAlong(t *testing.T) {
	amqptest.Each(t, func(t *testing.T, broker *amqptest.Broker) {
		b, other, declared := openEngine(t, weir.Config{}), openEngine(t, weir.Config{}), "CREATE STREAM s (n INT) FROM '"+broker.Topic()+"'"
		b.exec(declared + " WITH (durable = 'own', subscription = 'each'); CREATE QUERY q AS SELECT n FROM s")
		name := b.exec("SHOW SUBSCRIPTIONS").Reports[0].Rows[0][0]
		other.shows(declared+" WITH (durable = '"+name+"'); SHOW SUBSCRIPTIONS", name)
		b.ok(b.Close())
		if rows := other.exec("SHOW SUBSCRIPTIONS").Reports[0].Rows; len(rows) > 0 {
			t.Errorf("it leaves %q", rows)
		}
	})
}
