package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	. "github.com/weir-cql/weir/connectors/testkit"
)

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

func createTopic(t testing.TB, broker, topic string, partitions int) {
	client := &kafkago.Client{Addr: kafkago.TCP(broker), Timeout: Patience}
	created, err := client.CreateTopics(t.Context(), &kafkago.CreateTopicsRequest{Topics: []kafkago.TopicConfig{{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}}})
	if err != nil || created.Errors[topic] != nil {
		t.Fatal(err, created)
	}
}

// kafkaLink is one instance's network path to a broker. While it is cut, nothing passes and no connection closes.
type kafkaLink struct {
	address string
	cut     atomic.Bool
}

// newKafkaLink gives its own address wherever the broker gives its.
func newKafkaLink(t testing.TB, broker string) *kafkaLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	link := &kafkaLink{address: listener.Addr().String()}
	t.Cleanup(func() {
		link.cut.Store(false)
		_ = listener.Close()
	})
	onWire := func(address string) []byte {
		host, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		return binary.BigEndian.AppendUint32([]byte(host), uint32(number))
	}
	carry := func(from, to net.Conn) {
		defer func() { _, _ = from.Close(), to.Close() }()
		for size := make([]byte, 4); ; {
			if _, err := io.ReadFull(from, size); err != nil {
				return
			}
			frame := make([]byte, binary.BigEndian.Uint32(size))
			_, err := io.ReadFull(from, frame)
			for link.cut.Load() {
				time.Sleep(20 * time.Millisecond)
			}
			if err == nil {
				_, err = to.Write(slices.Concat(size, bytes.ReplaceAll(frame, onWire(broker), onWire(link.address))))
			}
			if err != nil {
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", broker)
			if err != nil {
				_ = near.Close()
				continue
			}
			go carry(near, far)
			go carry(far, near)
		}
	}()
	return link
}
