package amqp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	"github.com/weir-cql/weir/connectors/jms"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestOnlyAcknowledgedMessagesAreGone(t *testing.T) {
	kinds(t, func(t *testing.T, _ *broker, address string) {
		s := newSource(t, billing, nil, address)
		publish(t, address, 0, 100)
		r := open(t, s, contract.Compete)
		wantNumbers(t, r.catchUp(), 0, 100)
		r.acknowledge()
		publish(t, address, 100, 150)
		wantNumbers(t, r.take(150), 0, 150)
		Check(t, r.Close())

		// Artemis gives up on a message after ten deliveries that failed, and these must not count.
		for i := range 12 {
			r = open(t, s, []contract.Sharing{contract.Alone, contract.Compete, contract.StandBy}[i%3])
			wantNumbers(t, r.catchUp(), 100, 150)
			if Check(t, r.Close()); r.notices.Count("max-delivery-attempts") > 0 {
				t.Fatal("an orderly close counts as a failed delivery")
			}
		}
	})
}

func TestABacklogIsNeverCaughtUp(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		const count = 20_000
		fill(t, b, address, count)
		r := open(t, newSource(t, billing, finite, address), contract.Alone)
		wantNumbers(t, r.toEnd(), 0, count)
		if done, total := r.Reader.(contract.Measurer).Measure(); done != count || total != count {
			t.Errorf("measured %d of %d", done, total)
		}
		Check(t, r.Close())
		r = open(t, newSource(t, billing, nil, address), contract.Alone)
		wantNumbers(t, r.catchUp(), 0, count)
		r.finish()
		wantNumbers(t, open(t, newSource(t, billing, finite, address), contract.Alone).toEnd(), 0, 0)
	})
}

func TestAnUnansweredDrainIsAskedAgainWithMoreCredit(t *testing.T) {
	kinds(t, func(t *testing.T, _ *broker, address string) {
		publish(t, address, 0, 3)
		ctx, cancel := context.WithTimeout(t.Context(), Patience)
		defer cancel()
		r := Must(newSource(t, billing, nil, address).members[0].attachAs(ctx, contract.Alone))
		defer r.end()
		// The receiver waits for the broker to use up a credit that the broker does not know of.
		r.mutex.Lock()
		r.count, r.draining, r.asked = r.count-1, true, time.Now()
		r.mutex.Unlock()
		if count, err := r.exhaust(ctx, 10); count != 3 || err != nil {
			t.Errorf("got %d messages, and %v", count, err)
		}
	})
}

func TestALinkThatIsNeverAnsweredCountsAsLost(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		proxy := b.Proxy(t)
		r := Must(newSource(t, anybody, nil, proxy.Address(b.Queue())).members[0].attachAs(t.Context(), contract.Compete))
		defer r.end()
		defer proxy.Mend()
		proxy.Freeze()
		r.repeats = mostRepeats
		_, err := r.exhaust(t.Context(), 1)
		if WantError(t, err, "neither sends"); !jms.Passing(err) {
			t.Error("the reader would not connect again")
		}
	})
}

func TestAMarkRecognisesRedeliveries(t *testing.T) {
	kinds(t, func(t *testing.T, _ *broker, address string) {
		s, recovery := newSource(t, billing, nil, address), &contract.Recovery{}
		for life := range int64(3) {
			publish(t, address, 20*life, 20*life+20)
			r, err := tryOpen(t, s, contract.Request{Sharing: contract.Alone, Recovery: recovery})
			Check(t, err)
			wantNumbers(t, r.catchUp(), 20*life, 20*life+20)
			if recovery = (&contract.Recovery{Saved: r.last.Mark()}); life == 2 {
				r.acknowledge()
			}
			Check(t, r.Close())
		}
		wantNumbers(t, open(t, s, contract.Alone).catchUp(), 0, 0)
	})
}

func TestASubscriberThatIsNotDurable(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		address := b.Topic()
		s := newSource(t, anybody, nil, address)
		if traits := s.Traits(); traits.Resumable || !traits.Consumed {
			t.Errorf("the traits are %+v", traits)
		}
		publish(t, address, 0, 5)
		first, second := open(t, s, contract.Alone), open(t, s, contract.Alone)
		publish(t, address, 5, 300)
		wantNumbers(t, first.take(295), 5, 300)
		wantNumbers(t, second.take(295), 5, 300)
		Check(t, errors.Join(first.Close(), second.Close()))
		wantNumbers(t, open(t, s, contract.Alone).catchUp(), 0, 0)
	})
}

func TestMessagesFromJava(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		long := strings.Repeat("é", 300_000)
		b.Send(t, address,
			amqptest.Message{Entries: values{"n": int8(-1), "x": float32(9.99), "s": amqptest.Char('ß'), "b": true}},
			amqptest.Message{Kind: amqptest.Object},
			amqptest.Message{Kind: amqptest.Text, Text: `{"n":2,"s":"text"}`},
			amqptest.Message{Kind: amqptest.Bytes, Text: `{"n":3,"x":1e3}`},
			amqptest.Message{Entries: values{"n": int16(-400), "x": 0.1, "s": []byte("hi"), "b": nil}},
			amqptest.Message{},
			amqptest.Message{Kind: amqptest.Text, Text: "not JSON"},
			amqptest.Message{Entries: values{"n": int32(70_000), "s": long}})
		r := open(t, newSource(t, billing, nil, address), contract.Alone, numberColumn[0], lang.Column{Name: "x", Type: lang.Double.Type()},
			lang.Column{Name: "s", Type: lang.Varchar.Type()}, lang.Column{Name: "b", Type: lang.Boolean.Type()})
		r.printing = true
		r.take(8)
		want := []string{`{"n":-1,"x":9.99,"s":"ß","b":true}`, `{"n":2,"x":null,"s":"text","b":null}`, `{"n":3,"x":1000,"s":null,"b":null}`,
			`{"n":-400,"x":0.1,"s":"aGk=","b":null}`, `{"n":null,"x":null,"s":null,"b":null}`, `{"n":70000,"x":null,"s":"` + long + `","b":null}`}
		if !slices.Equal(r.rows, want) {
			t.Errorf("got %.100q", r.rows)
		}
		if len(r.bad) != 2 || !strings.Contains(r.bad[0].Reason, "ObjectMessage") || !strings.Contains(r.bad[0].Raw, "ArrayList") || r.bad[1].Raw != "not JSON" {
			t.Errorf("the bad rows are %+v", r.bad)
		}
	})
}

func TestADecimalLosesNoBacklog(t *testing.T) {
	kinds(t, func(t *testing.T, _ *broker, address string) {
		publish(t, address, 0, 3)
		s := openSink(t, address, nil, contract.Shape{Columns: numberColumn}, nil, nil)
		three := encoded{decimal32Code, 0x32, 0x80, 0, 3}
		Check(t, s.enqueue(t.Context(), [][]byte{slices.Concat(described(headerSection, boolean(true)),
			appendDescriptor(nil, valueSection), pairs(text("n"), three))}))
		// Classic turns a map into its own kind, which has no decimals, and so refuses it.
		if err := s.Close(t.Context()); err != nil {
			WantError(t, err, "a message was refused")
			publish(t, address, 3, 4)
		}
		publish(t, address, 4, 8)
		for range 2 {
			r := open(t, newSource(t, billing, finite, address), contract.Alone)
			wantNumbers(t, r.toEnd(), 0, 8)
			Check(t, r.Close())
		}
	})
}

func TestTheBrokerSelects(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		address := b.Topic()
		who := contract.Subscriber{Durable: "an app.v1|x", Selector: "site = 'rw' AND JMSPriority > 4 AND JMSType = 'sale' AND JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp > 0"}
		Check(t, newSource(t, who, nil, address).Subscribe(t.Context()))
		var messages []amqptest.Message
		for n, site := range []string{"rw", "rw", "pa", "rw"} {
			messages = append(messages, amqptest.Message{Entries: values{"n": n}, Properties: values{"site": site, "size": int32(n)},
				Headers: values{"JMSPriority": 7 - 5*(n/3), "JMSType": "sale", "JMSCorrelationID": "c"}})
		}
		b.Send(t, address, messages...)
		s := newSource(t, who, nil, address)
		pending, err := s.Pending(t.Context(), 10)
		if Check(t, err); len(pending) != 2 || pending[1].Body != `{"n":1}` || !strings.HasPrefix(pending[1].ID, "ID:") ||
			time.Since(time.Unix(0, pending[1].Time)).Abs() > time.Hour {
			t.Fatalf("the pending messages are %+v", pending)
		}
		for _, part := range []string{`"site":"rw"`, `"size":1`, `"JMSPriority":7`, `"JMSType":"sale"`, `"JMSCorrelationID":"c"`} {
			if !strings.Contains(pending[1].Properties, part) {
				t.Errorf("the properties %s lack %s", pending[1].Properties, part)
			}
		}

		for _, selector := range []string{"", "n >= 7"} {
			_, err = tryOpen(t, newSource(t, contract.Subscriber{Durable: who.Durable, Selector: selector}, nil, address), contract.Request{})
			WantError(t, err, "has messages pending under the selector")
		}
		r := open(t, s, contract.Compete)
		wantNumbers(t, r.catchUp(), 0, 2)
		r.finish()
		who.Selector = "n >= 7"
		r = open(t, newSource(t, who, nil, address), contract.Alone)
		publish(t, address, 0, 10)
		wantNumbers(t, r.take(3), 7, 10)
		Check(t, r.Close())
		s = newSource(t, who, finite, address)
		wantNumbers(t, open(t, s, contract.Alone).toEnd(), 7, 10)

		queue := b.Queue()
		publish(t, queue, 0, 10)
		r = open(t, newSource(t, who, finite, queue), contract.Compete)
		wantNumbers(t, r.toEnd(), 7, 10)
		r.finish()
		wantNumbers(t, open(t, newSource(t, anybody, finite, queue), contract.Compete).toEnd(), 0, 7)
	})
}

func TestCompetingConsumers(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		s := newSource(t, billing, nil, address)
		first, second := open(t, s, contract.Compete), open(t, s, contract.Compete)
		if b.Name == amqptest.Classic && !s.members[0].queue {
			if second.notices.Count("stands by") != 1 {
				t.Errorf("the notices are %q", second.notices.Lines())
			}
			return
		}
		sent := int64(0)
		Eventually(t, "both have had messages", func() bool {
			for _, r := range []*reading{first, second} {
				publish(t, address, sent, sent+10)
				sent += 10
				r.catchUp()
			}
			return len(first.numbers) > 0 && len(second.numbers) > 0
		})
		wantNumbers(t, slices.Sorted(slices.Values(slices.Concat(first.catchUp(), second.catchUp()))), 0, sent)
	})
}

func TestAStandbyTakesOver(t *testing.T) {
	kinds(t, func(t *testing.T, _ *broker, address string) {
		s := newSource(t, billing, nil, address)
		active, standby := open(t, s, contract.StandBy), open(t, s, contract.StandBy)
		publish(t, address, 0, 50)
		active.take(50)
		active.acknowledge()
		publish(t, address, 50, 100)
		wantNumbers(t, active.take(100), 0, 100)
		if err := standby.step(time.Second); err == nil {
			t.Fatal("the standby gave a piece")
		}
		if _, err := tryOpen(t, s, contract.Request{Sharing: contract.Alone}); !errors.Is(err, contract.ErrTaken) {
			t.Fatalf("got %v", err)
		}
		Check(t, active.Close())
		wantNumbers(t, standby.catchUp(), 50, 100)
		if standby.notices.Count("stands by") != 1 || standby.notices.Count("now reads it") != 1 {
			t.Errorf("the notices are %q", standby.notices.Lines())
		}
	})
}

func TestLookingConsumesNothing(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		const count = 2500
		s := newSource(t, billing, nil, address)
		fill(t, b, address, count)
		columns, err := s.Infer(t.Context())
		if Check(t, err); len(columns) != 3 {
			t.Errorf("the columns are %v", columns)
		}
		pending, err := s.Pending(t.Context(), 3)
		if Check(t, err); len(pending) != 3 || !strings.Contains(pending[2].Body, `"n":2`) {
			t.Errorf("the pending messages are %+v", pending)
		}
		counts := func() string {
			all, err := s.Subscriptions(t.Context())
			if Check(t, err); len(all) == 0 {
				return "none"
			}
			return fmt.Sprint(all[0].Active, all[0].Pending)
		}
		if got := counts(); got != "0 2500" {
			t.Errorf("active and pending are %s", got)
		}
		isQueue := s.members[0].queue
		if isQueue {
			r := open(t, s, contract.Browse)
			wantNumbers(t, r.catchUp(), 0, count)
			r.acknowledge()
			if publish(t, address, count, count+1); b.Name == amqptest.Artemis {
				wantNumbers(t, r.take(count+1), 0, count+1)
			} else if r.notices.Count("only the messages that are in the queue now") != 1 {
				t.Errorf("the notices are %q", r.notices.Lines())
			}
			r.finish()
		} else {
			publish(t, address, count, count+1)
		}
		r := open(t, s, contract.Compete)
		wantNumbers(t, r.catchUp(), 0, count+1)
		r.acknowledge()
		want := "1 0"
		if b.Name == amqptest.Classic && !isQueue {
			want = "1 -1"
		}
		Eventually(t, "the counts are "+want, func() bool { return counts() == want })
		if s.Unsubscribe(t.Context()) == nil {
			t.Error("it was removed under its reader")
		}
		if Check(t, r.Close()); !isQueue {
			publish(t, address, 0, 1)
			if Check(t, s.Unsubscribe(t.Context())); counts() != "none" {
				t.Error("the subscription is still there")
			}
			wantNumbers(t, open(t, s, contract.Alone).catchUp(), 0, 0)
		}
	})
}

func TestASampleOfATopicIsStillRead(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		address := b.Topic()
		s := newSource(t, anybody, nil, address)
		out, sent := openSink(t, address, nil, contract.Shape{Columns: numberColumn}, nil, nil), int64(0)
		Eventually(t, "the columns are inferred", func() bool {
			inferred := make(chan error)
			go func() {
				_, err := s.Infer(t.Context())
				inferred <- err
			}()
			time.Sleep(time.Second)
			deliver(t, out, numberBatch(span(sent, sent+1)))
			sent++
			return <-inferred == nil
		})
		Check(t, out.Close(t.Context()))
		if got := open(t, s, contract.Compete).take(1); got[len(got)-1] != sent-1 {
			t.Errorf("got %v of %d", got, sent)
		}
	})
}
