package amqp

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestACutConnectionLosesAndRepeatsNothing(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		proxy := b.Proxy(t)
		r := open(t, newSource(t, billing, nil, proxy.Address(address)), contract.Alone)
		s := openSink(t, proxy.Address(address), nil, contract.Shape{Columns: numberColumn}, nil, nil)
		for round := range int64(4) {
			deliver(t, s, numberBatch(span(300*round, 300*round+300)))
			r.until("a part has come", func() bool { return int64(len(r.numbers)) > 300*round })
			if proxy.Cut(); round == 0 {
				r.until("the loss is told", func() bool { return r.notices.Count("lost the connection") == 1 })
				if r.step(300*time.Millisecond) == nil {
					t.Fatal("a piece came during the outage")
				}
			}
			proxy.Mend()
		}
		Check(t, s.Close(t.Context()))
		// A busy Artemis may give later messages before it has put a lost reader's back.
		wantNumbers(t, slices.Sorted(slices.Values(r.take(1200))), 0, 1200)
		if r.finish(); r.notices.Count("the broker is back") == 0 {
			t.Errorf("the notices are %q", r.notices.Lines())
		}
		wantNumbers(t, open(t, newSource(t, billing, finite, address), contract.Alone).toEnd(), 0, 0)
	})
}

func TestACutSenderKeepsItsOrder(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		proxy, address := b.Proxy(t), b.Topic()
		r := open(t, newSource(t, billing, nil, address), contract.Alone)
		s := openSink(t, proxy.Address(address), nil, contract.Shape{Columns: numberColumn}, nil, nil)
		for round := range int64(3) {
			deliver(t, s, numberBatch(span(300*round, 300*round+300)))
			r.until("a part has come", func() bool { return int64(len(r.numbers)) > 300*round })
			proxy.Cut()
			proxy.Mend()
		}
		Check(t, s.Close(t.Context()))
		wantNumbers(t, r.take(900), 0, 900)
	})
}

func TestAFrozenReaderIsReplaced(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		proxy, address := b.Proxy(t), b.Topic()
		frozen := open(t, newSource(t, billing, nil, proxy.Address(address)), contract.StandBy)
		standby := open(t, newSource(t, billing, nil, address), contract.StandBy)
		publish(t, address, 0, 10)
		frozen.take(10)
		proxy.Freeze()
		if frozen.step(time.Second) == nil {
			t.Fatal("a frozen broker was taken for an idle one")
		}
		wantNumbers(t, standby.take(10), 0, 10)
		proxy.Mend()
		frozen.until("it stands by", func() bool { return frozen.notices.Count("stands by") == 1 })
	})
}

func TestReplicatedMembers(t *testing.T) {
	t.Parallel()
	first, second := amqptest.Shared(t, amqptest.Artemis), amqptest.Shared(t, amqptest.Classic)
	proxies, direct := []*amqptest.Proxy{first.Proxy(t), second.Proxy(t)}, []string{first.Topic(), second.Topic()}
	s := newSource(t, billing, nil, proxies[0].Address(direct[0]), proxies[1].Address(direct[1]))
	Check(t, s.Subscribe(t.Context()))
	copies := func(from, to int64) {
		publish(t, direct[0], from, to, "copy")
		publish(t, direct[1], from, to, "copy")
	}
	proxies[0].Cut()
	copies(0, 100)
	r, err := tryOpen(t, s, contract.Request{Recovery: &contract.Recovery{}})
	Check(t, err)
	wantNumbers(t, r.catchUp(), 0, 100)
	r.finish()

	r, err = tryOpen(t, s, contract.Request{Recovery: &contract.Recovery{Saved: r.last.Mark()}})
	Check(t, err)
	r.catchUp()
	proxies[0].Mend()
	standby := open(t, s, contract.Compete)
	publish(t, direct[0], 100, 110, "copy")
	wantNumbers(t, r.take(10), 100, 110)
	proxies[1].Cut()
	copies(110, 120)
	wantNumbers(t, r.take(20), 100, 120)
	if standby.step(time.Second) == nil {
		t.Error("a second process reads a member")
	}
}

func TestOwnBroker(t *testing.T) {
	both(t, func(t *testing.T, shared *broker) {
		b := shared.Own(t)
		t.Run("TLS and passwords", func(t *testing.T) { testSecurity(t, b) })
		t.Run("a backlog past its memory", func(t *testing.T) { testLargeBacklog(t, b) })
		if b.Name == amqptest.Artemis {
			t.Run("no limit on deliveries", func(t *testing.T) { testLiftedLimit(t, b) })
		}
		t.Run("restart", func(t *testing.T) { testRestart(t, b) })
	})
}

func testSecurity(t *testing.T, b *broker) {
	password, err := os.ReadFile(b.File("password"))
	Check(t, err)
	plain := netip.MustParseAddrPort(b.Server)
	secure := netip.AddrPortFrom(plain.Addr(), plain.Port()+1).String()
	address, trust := "amqps://weir:"+strings.TrimSpace(string(password))+"@"+secure+"/queue/secret", options{"tls_ca": b.File("ca.pem")}
	s := openSink(t, address, trust, contract.Shape{Columns: numberColumn}, nil, nil)
	deliver(t, s, numberBatch(span(0, 10)))
	Check(t, s.Close(t.Context()))
	wantNumbers(t, open(t, newSource(t, anybody, trust, address), contract.Compete).take(10), 0, 10)

	for _, c := range []struct {
		address string
		with    options
		want    string
	}{
		{address, nil, "name the certificate authority's file in tls_ca"},
		{"amqps://weir:hunter2@" + secure + "/queue/secret", trust, "refused the user or password"},
		{"amqp://" + secure + "/queue/secret", nil, "amqps://"},
		{"amqps://" + b.Server + "/queue/secret", trust, "TLS"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			_, err := tryOpen(t, newSource(t, anybody, c.with, c.address), contract.Request{})
			if WantError(t, err, c.want); strings.Contains(err.Error(), "weir:") {
				t.Errorf("the error has the password: %v", err)
			}
		})
	}
}

func testLargeBacklog(t *testing.T, b *broker) {
	const count = 4000
	address, padding := b.Queue(), text(strings.Repeat("x", 70_000))
	s := openSink(t, address, nil, contract.Shape{Columns: numberColumn}, nil, nil)
	for n := range uint32(count) {
		Check(t, s.enqueue(t.Context(), [][]byte{slices.Concat(described(headerSection, boolean(true)),
			appendDescriptor(nil, valueSection), pairs(text("n"), number(n), text("padding"), padding))}))
	}
	Check(t, s.Close(t.Context()))
	r := open(t, newSource(t, anybody, finite, address), contract.Alone)
	err := r.step(Patience)
	for err == nil {
		err = r.step(Patience)
	}
	if b.Name == amqptest.Artemis {
		WantError(t, err, "of 4000 messages until some are acknowledged")
	} else if r.notices.Count("others are still pending") != 1 {
		t.Errorf("%d rows, %v, and the notices %q", len(r.numbers), err, r.notices.Lines())
	}
	Check(t, r.Close())
	r = open(t, newSource(t, anybody, nil, address), contract.Alone)
	wantNumbers(t, r.take(count), 0, count)
	r.finish()
}

func testRestart(t *testing.T, b *broker) {
	address := b.Topic()
	absent := newSource(t, contract.Subscriber{Durable: "absent", Selector: "JMSPriority = 4"}, finite, address)
	Check(t, absent.Subscribe(t.Context()))
	r := open(t, newSource(t, billing, nil, address), contract.Alone)
	s := openSink(t, address, nil, contract.Shape{Columns: numberColumn}, nil, nil)
	for round, restart := range []func(testing.TB){b.Restart, b.Crash} {
		from := 600 * int64(round)
		deliver(t, s, numberBatch(span(from, from+200)))
		r.take(int(from) + 200)
		deliver(t, s, numberBatch(span(from+200, from+600)))
		restart(t)
	}
	Check(t, s.Close(t.Context()))
	wantNumbers(t, r.take(1200), 0, 1200)
	wantNumbers(t, open(t, absent, contract.Alone).toEnd(), 0, 1200)
}

func TestNobodyListens(t *testing.T) {
	_, err := tryOpen(t, newSource(t, anybody, nil, "amqp://"+DeadAddress(t)+"/queue/q"), contract.Request{})
	WantError(t, err, "refused the connection")
}

// killReader cuts a reader off while it holds five messages.
func killReader(t *testing.T, proxy *amqptest.Proxy, address string) *reading {
	r := open(t, newSource(t, billing, nil, proxy.Address(address)), contract.Alone)
	wantNumbers(t, r.take(5), 0, 5)
	proxy.Cut()
	Check(t, r.Close())
	proxy.Mend()
	return r
}

// A broker with its default settings allows ten such deaths.
func TestMessagesOutlastReadersThatDie(t *testing.T) {
	kinds(t, func(t *testing.T, b *broker, address string) {
		proxy := b.Proxy(t)
		publish(t, address, 0, 5)
		for range 8 {
			killReader(t, proxy, address)
		}
	})
}

// testLiftedLimit goes past Artemis's usual limit. The broker does not count every death.
func testLiftedLimit(t *testing.T, b *broker) {
	proxy, address := b.Proxy(t), b.Queue()
	publish(t, address, 0, 5)
	Eventually(t, "a message has come twelve times", func() bool {
		return killReader(t, proxy, address).notices.Count("has come 12 times") == 1
	})
}
