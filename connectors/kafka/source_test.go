package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/weir-cql/weir/connectors/codec"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestReadsWhatKcatWrites(t *testing.T) {
	for _, compression := range compressions {
		t.Run(compression, func(t *testing.T) {
			t.Parallel()
			p := newTopic(t, 3)
			var lines strings.Builder
			for n := range 20_000 {
				fmt.Fprintf(&lines, "k%d|{\"n\":%d}\n", n%97, n)
			}
			p.kcat(lines.String(), "-P", "-K|", "-z", compression, "-H", "site=rw", "-X", "batch.num.messages=700")

			r := p.readAll(requestFor(true, col("n", lang.BigInt)))
			var got []string
			for i, row := range r.rows {
				got = append(got, fmt.Sprintf("%s %d000000", strings.Replace(row, ",", "} ", 1), r.times[i]/nanosPerMilli))
			}
			want := p.dump(`%s "MESSAGE_KEY":"%k","MESSAGE_PARTITION":%p,"MESSAGE_OFFSET":%o} %T000000`)
			wantLines(t, sorted(got), sorted(want)...)
			if len(got) != 20_000 || r.partitions != 3 || r.bad != nil {
				t.Fatalf("%d rows in %d partitions, bad: %v", len(got), r.partitions, r.bad)
			}
		})
	}
}

// A broker that compresses a topic itself does so with Java's libraries, whose framing differs.
func TestReadsWhatJavaCompresses(t *testing.T) {
	for _, compression := range compressions[1:] {
		t.Run(compression, func(t *testing.T) {
			t.Parallel()
			p := newTopic(t, 1, "compression.type", compression)
			p.put(0, numbered(0, 30_000))
			wantLines(t, p.readAll(numbers).rows, strings.Fields(numbered(0, 30_000))...)
		})
	}
}

func TestStartAndStop(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	Check(t, p.writer(nil, numberShape).count(0, 10))
	for _, c := range []struct {
		start, stop string
		from, to    int
	}{
		{"earliest", "latest", 0, 10},
		{"LATEST", "latest", 0, 0},
		{"2026-01-01 00:00:03", "2026-01-01T00:00:07Z", 3, 7},
		{"2026-01-01 00:00:03.0000001", "latest", 4, 10},
		{fmt.Sprint(second(8) / nanosPerMilli), "2026-02-01", 8, 10},
		{"2026-02-01", "latest", 0, 0},
		{"earliest", "2025-01-01", 0, 0},
	} {
		r := p.open(options{"start": c.start, "stop": c.stop}, numbers).toEnd()
		wantLines(t, r.rows, strings.Fields(numbered(c.from, c.to))...)
	}
	finite, live := p.open(options{"stop": "latest"}, numbers), p.open(options{"start": "latest"}, numbers)
	p.put(0, numbered(10, 12))
	wantLines(t, finite.toEnd().rows, strings.Fields(numbered(0, 10))...)
	wantLines(t, live.untilRows(2).rows, `{"n":10}`, `{"n":11}`)
}

func TestTimesOfTheBroker(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1, "message.timestamp.type", "LogAppendTime")
	Check(t, p.writer(nil, numberShape).count(0, 1))
	got := p.readAll(numbers).times[0]
	if got == second(0) {
		t.Fatal("the row has the writer's time")
	}
	wantLines(t, p.dump("%T"), fmt.Sprint(got/nanosPerMilli))
}

func TestBadValuesAreBadRows(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	p.put(0, "a|{\"n\":1}\nb|oops\nc|\nd|{\"n\":2}\n", "-K|", "-Z")
	r := p.readAll(numbers)
	wantLines(t, r.rows, `{"n":1}`, `{"n":2}`)
	if len(r.bad) != 1 || r.bad[0].Position != "partition 0, offset 1" || r.bad[0].Raw != "oops" {
		t.Fatalf("bad rows: %+v", r.bad)
	}
}

// transact has a producer write numbers to the first partition, and returns the way to end its transaction.
func (p *topic) transact(id string, from, to int) (end func(commit bool)) {
	t, ctx, admin := p.t, limited(p.t), p.admin()
	id += p.name
	var session *kafkago.ProducerSession
	Eventually(t, "the transaction begins", func() bool {
		response, err := admin.InitProducerID(ctx, &kafkago.InitProducerIDRequest{TransactionalID: id,
			TransactionTimeoutMs: 120_000, ProducerID: -1, ProducerEpoch: -1})
		if err != nil || response.Error != nil {
			return false
		}
		session = response.Producer
		added, err := admin.AddPartitionsToTxn(ctx, &kafkago.AddPartitionsToTxnRequest{TransactionalID: id, ProducerID: session.ProducerID,
			ProducerEpoch: session.ProducerEpoch, Topics: map[string][]kafkago.AddPartitionToTxn{p.name: {{}}}})
		return err == nil && added.Topics[p.name][0].Error == nil
	})
	b := batchOf(0, 0, strings.Fields(numbered(from, to))...)
	be.PutUint16(b[attributesAt:], transactionalBit)
	b.sign(identity{producer: int64(session.ProducerID), epoch: int16(session.ProducerEpoch)})
	written, err := admin.RawProduce(ctx, &kafkago.RawProduceRequest{Topic: p.name, RequiredAcks: kafkago.RequireAll, TransactionalID: id,
		RawRecords: protocol.RawRecordSet{Reader: strings.NewReader(string(be.AppendUint32(nil, uint32(len(b)))) + string(b))}})
	Check(t, err)
	Check(t, written.Error)
	return func(commit bool) {
		ended, err := admin.EndTxn(ctx, &kafkago.EndTxnRequest{TransactionalID: id, ProducerID: session.ProducerID,
			ProducerEpoch: session.ProducerEpoch, Committed: commit})
		Check(t, err)
		Check(t, ended.Error)
	}
}

func TestOnlyCommittedRecords(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	p.put(0, numbered(0, 2))
	live := p.open(nil, numbers).untilRows(2)

	endA, endB := p.transact("a", 100, 103), p.transact("b", 2, 4)
	p.put(0, numbered(4, 5))
	wantLines(t, p.readAll(numbers).rows, `{"n":0}`, `{"n":1}`)
	endB(true)
	endA(false)
	p.transact("a", 5, 6)(true)
	p.put(0, numbered(6, 8), "-X", "transactional.id=kcat"+p.name)
	p.transact("b", 200, 203)(false)

	want := strings.Fields(numbered(0, 8))
	wantLines(t, live.untilRows(8).untilConfirmed(0, 3).rows, want...)
	wantLines(t, p.readAll(numbers).rows, want...)
	wantLines(t, p.dump("%s", "-X", "isolation.level=read_committed"), want...)
}

func TestCompactedTopic(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1, "cleanup.policy", "compact", "segment.ms", "100", "min.cleanable.dirty.ratio", "0")
	for round := range 4 {
		p.put(0, fmt.Sprintf("a|{\"k\":\"a\",\"n\":%d}\nb|{\"k\":\"b\",\"n\":%[1]d}\n", round), "-K|", "-X", "enable.idempotence=true")
	}
	p.put(0, "b|\n", "-K|", "-Z")
	// Only a segment that has been closed is compacted, and only a write closes one.
	Eventually(t, "the topic is compacted", func() bool {
		p.put(0, "c|{\"k\":\"c\",\"n\":9}\n", "-K|")
		return slices.Equal(p.dump("%k %o")[:2], []string{"a 6", "b 8"})
	})
	request := requestFor(false, col("k", lang.Varchar), col("n", lang.BigInt))
	wantLines(t, slices.Compact(p.readAll(request).rows), `{"k":"a","n":3}`, `{"k":"c","n":9}`)
	request.Table, request.KeyColumns = true, []int{0}
	wantLines(t, slices.Compact(p.readAll(request).rows),
		`{"_op":"+","k":"a","n":3}`, `{"_op":"-","k":"b","n":null}`, `{"_op":"+","k":"c","n":9}`)
}

func TestNewPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	r := p.open(options{"start": "latest"}, numbers).untilConfirmed(0, 1)
	response, err := p.admin().CreatePartitions(limited(t),
		&kafkago.CreatePartitionsRequest{Topics: []kafkago.TopicPartitionsConfig{{Name: p.name, Count: 3}}})
	Check(t, err)
	Check(t, response.Errors[p.name])
	Eventually(t, "the partitions exist", func() bool { return strings.Contains(p.kcat("", "-L"), "with 3 partitions") })
	p.put(2, numbered(0, 3))
	wantLines(t, r.untilRows(3).untilConfirmed(1, 2).rows, strings.Fields(numbered(0, 3))...)
	if r.partitions != 3 {
		t.Fatalf("%d partitions", r.partitions)
	}
}

func (r *reading) pause(partition int, paused bool) {
	r.reader.(interface{ Pause(int, bool) }).Pause(partition, paused)
}

func TestPause(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 2)
	r := p.open(nil, numbers).untilConfirmed(0, 1)
	r.pause(0, true)
	r.untilConfirmed(0, 3)

	p.put(0, numbered(1, 2))
	p.put(1, numbered(0, 1))
	confirmed := r.untilRows(1).untilConfirmed(1, 1).caughtUp[0]
	wantLines(t, r.untilConfirmed(1, 3).rows, `{"n":0}`)
	if r.caughtUp[0] != confirmed {
		t.Fatal("a paused partition with a backlog was said to be caught up")
	}
	r.pause(0, false)
	wantLines(t, r.untilRows(2).untilConfirmed(0, 1).rows, `{"n":0}`, `{"n":1}`)
}

func TestAnIdleReaderAsksSeldom(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	began := time.Now()
	r := p.open(nil, numbers)
	c := r.reader.(*reader).consumer
	longAgo := began.Add(-time.Hour)
	c.update(func() { c.quietSince = longAgo })
	// One short fetch may have begun before that, and a slow machine only makes the others take longer.
	if r.untilConfirmed(0, 5); time.Since(began) < 3*longWait {
		t.Errorf("five fetches have taken %v", time.Since(began))
	}
	if r.pause(0, true); c.fetchWait() != shortWait {
		t.Error("a paused partition would wait to be resumed")
	}
	r.pause(0, false)
	began = time.Now()
	p.put(0, numbered(0, 1))
	if r.untilRows(1); c.fetchWait() > max(time.Since(began)/10, shortWait) {
		t.Error("a row does not end the long waits")
	}
}

func TestOffsetsLostToRetention(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 2, "retention.ms", "60000")
	r := p.open(nil, numbers).untilConfirmed(0, 1)
	r.pause(0, true)
	// Unkeyed changes go to the first partition.
	w := p.writer(nil, contract.Shape{Columns: numberShape.Columns, Changes: true})
	Check(t, w.count(0, 5))
	if w.notices.Count("older than the topic's retention of 1m0s") != 1 {
		t.Fatalf("notices: %q", w.notices.Lines())
	}
	Eventually(t, "the records are deleted", func() bool { return len(p.dump("%o")) == 0 })
	p.put(0, numbered(5, 6))
	r.pause(0, false)
	wantLines(t, r.untilRows(1).rows, `{"n":5}`)
	const loss = "offsets 0 to 4 were deleted before they could be read"
	if len(r.bad) != 1 || r.bad[0].Reason != loss || r.notices.Count(loss) != 1 {
		t.Fatalf("bad rows %+v, notices %q", r.bad, r.notices.Lines())
	}
}

func TestTopicCreatedAgain(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	p.put(0, numbered(0, 5))
	r := p.open(nil, numbers).untilRows(5)
	p.remove()
	p.create(1)
	WantError(t, r.drain(), "read up to offset 5, but now ends at 0")
}

func TestMissingTopic(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 2)
	slip := &topic{t, p.broker, p.name + "s"}
	source := Must(NewSource(slip.endpoint(nil)))
	_, err := source.Open(limited(t), numbers)
	WantError(t, err, "topic "+slip.name+" does not exist", "did you mean `"+p.name+"`?")
	_, err = source.Infer(limited(t))
	WantError(t, err, "does not exist")

	topics, err := Topics(limited(t), contract.Endpoint{Address: scheme + p.broker})
	Check(t, err)
	if !slices.Contains(topics, Topic{p.name, 2}) || slices.ContainsFunc(topics, func(t Topic) bool {
		return t.Name == slip.name || strings.HasPrefix(t.Name, "__")
	}) {
		t.Fatalf("topics: %v", topics)
	}
}

func TestInfer(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 3)
	infer := func(o options) (string, error) {
		columns, err := Must(NewSource(p.endpoint(o))).Infer(limited(t))
		return fmt.Sprint(columns), err
	}
	if _, err := infer(nil); !errors.Is(err, codec.ErrNoRows) {
		t.Fatalf("an empty topic gives %v", err)
	}
	p.put(1, `{"old":true}`+"\n"+numbered(0, 5000)+`{"n":0.5,"brand":"Visa"}`+"\n")
	wantLines(t, []string{Must(infer(nil)), Must(infer(options{"start": "latest"}))},
		"[{old BOOLEAN} {n DOUBLE} {brand VARCHAR}]", "[{n DOUBLE} {brand VARCHAR}]")
}

func TestNextEndsWithItsContext(t *testing.T) {
	t.Parallel()
	r := newTopic(t, 1).open(nil, numbers)
	r.pause(0, true)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	var err error
	for err == nil {
		err = r.step(ctx)
	}
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}
