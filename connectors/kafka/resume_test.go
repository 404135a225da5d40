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

	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

func (p *topic) recovering(request contract.Request, mark []byte, again bool) contract.Request {
	request.Recovery = &contract.Recovery{Application: "app-" + p.name, Saved: mark, Again: again}
	return request
}

func (p *topic) groupOffsets(group string, partitions ...int) (offsets []int64) {
	response := Must(p.admin().OffsetFetch(limited(p.t), &kafkago.OffsetFetchRequest{GroupID: group, Topics: map[string][]int{p.name: partitions}}))
	offsets = make([]int64, len(partitions))
	for _, found := range response.Topics[p.name] {
		offsets[found.Partition] = found.CommittedOffset
	}
	return offsets
}

func TestFiniteSourceResumesAtEveryMark(t *testing.T) {
	p := newTopic(t, 2)
	p.put(0, numbered(0, 9000), "-X", "batch.num.messages=1000")
	p.put(1, numbered(9000, 9500))
	o := options{"stop": "latest"}
	whole := p.open(o, p.recovering(numbers, nil, false))
	marks := map[int][]byte{}
	for err := whole.step(limited(t)); !errors.Is(err, io.EOF); err = whole.step(limited(t)) {
		Check(t, err)
		marks[len(whole.rows)] = whole.mark
	}
	if len(marks) < 3 || len(whole.rows) != 9500 {
		t.Fatalf("%d rows and %d marks", len(whole.rows), len(marks))
	}
	// These are past the stop that the first run found.
	p.put(1, numbered(-5, 0))
	for n, mark := range marks {
		wantLines(t, sorted(p.open(o, p.recovering(numbers, mark, false)).toEnd().rows), sorted(whole.rows[n:])...)
		wantLines(t, sorted(p.open(o, p.recovering(numbers, mark, true)).toEnd().rows), sorted(whole.rows[:n])...)
	}
}

func TestLiveSourceResumesAndAcknowledges(t *testing.T) {
	p := newTopic(t, 1)
	request := requestFor(false, col("n", lang.Timestamp))
	p.put(0, numbered(0, 3))
	o := options{"start": "latest"}
	mark := p.open(o, p.recovering(request, nil, false)).untilConfirmed(0, 1).mark
	p.put(0, `{"n":1774432801}`)
	r := p.open(o, p.recovering(request, mark, false)).untilRows(1)
	r.reader.(contract.Acknowledger).Acknowledge(limited(t), r.mark)
	if got := p.groupOffsets("app-"+p.name, 0); got[0] != 4 {
		t.Errorf("the group is at %v; notices: %q", got, r.notices.Lines())
	}

	Must(p.admin().CreatePartitions(limited(t), &kafkago.CreatePartitionsRequest{Topics: []kafkago.TopicPartitionsConfig{{Name: p.name, Count: 2}}}))
	Eventually(t, "the partition exists", func() bool { return strings.Contains(p.kcat("", "-L"), "partition 1, leader 1") })
	p.put(1, `{"n":60}`)
	o["durable"] = "billing-" + p.name
	r = p.open(o, p.recovering(request, r.mark, false)).untilRows(1).untilConfirmed(0, 1)
	// The first run's first value made the unit seconds.
	wantLines(t, r.rows, `{"n":"1970-01-01T00:01:00Z"}`)
	r.reader.(contract.Acknowledger).Acknowledge(limited(t), r.mark)
	if got := p.groupOffsets(o["durable"], 0, 1); !slices.Equal(got, []int64{4, 1}) {
		t.Errorf("the group is at %v; notices: %q", got, r.notices.Lines())
	}

	p.remove()
	Eventually(t, "the topic is made again", func() bool {
		return Must(p.admin().CreateTopics(limited(t), &kafkago.CreateTopicsRequest{
			Topics: []kafkago.TopicConfig{{Topic: p.name, NumPartitions: 2, ReplicationFactor: 1}}})).Errors[p.name] == nil
	})
	p.put(0, numbered(0, 10))
	_, err := Must(NewSource(p.endpoint(o))).Open(limited(t), p.recovering(request, r.mark, false))
	WantError(t, err, "deleted and created again")
}

func TestRetentionStopsARecoveringSource(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1, "retention.ms", "500")
	mark := p.open(nil, p.recovering(numbers, nil, false)).untilConfirmed(0, 1).mark
	p.put(0, numbered(0, 5))
	Eventually(t, "the records are deleted", func() bool { return len(p.dump("%s")) == 0 })
	r := p.open(nil, p.recovering(numbers, mark, false))
	WantError(t, r.drain(), "partition 0: offsets 0 to 4 were deleted")
	WantError(t, r.drain(), "offsets 0 to 4")
}

// job is a run of an application. One that is neither closed nor used again has crashed.
type job struct {
	*writing
	committer *committer
}

func (p *topic) tryJob(o options, state []byte) (job, error) {
	w := &writing{t: p.t, shape: numberShape}
	sink, err := Must(NewDestination(p.endpoint(o))).(contract.Resumable).Resume(limited(p.t), []contract.Shape{numberShape},
		w.notices.Add, "out", contract.Recovery{Application: "app-" + p.name, Saved: state})
	if err != nil {
		return job{}, err
	}
	w.sink = sink
	p.t.Cleanup(func() { Check(p.t, sink.Close(context.Background())) })
	return job{w, sink.(*committer)}, nil
}

func (p *topic) job(o options, state []byte) job {
	p.t.Helper()
	j, err := p.tryJob(o, state)
	Check(p.t, err)
	return j
}

// prepare sends some numbers and ends their checkpoint.
func (j job) prepare(from, to int) contract.Pending {
	j.t.Helper()
	Check(j.t, j.count(from, to))
	return Must(j.committer.Prepare(limited(j.t)))
}

func (j job) commit(from, to int) []byte {
	j.t.Helper()
	pending := j.prepare(from, to)
	Check(j.t, pending.Commit(limited(j.t)))
	return pending.State
}

func (p *topic) committed(format string) []string {
	p.t.Helper()
	return p.dump(format, "-X", "isolation.level=read_committed")
}

// wantCommitted waits for the markers, which the broker writes after it has answered a commit.
func (p *topic) wantCommitted(count int) {
	p.t.Helper()
	var got []string
	Eventually(p.t, "the rows are committed", func() bool {
		got = p.committed("%s")
		return len(got) >= count
	})
	wantLines(p.t, got, strings.Fields(numbered(0, count))...)
}

func TestCrashPoints(t *testing.T) {
	for name, o := range map[string]options{"keyed": {"key": "n", "compression": "lz4"}, "unkeyed": nil} {
		t.Run(name, func(t *testing.T) {
			const step = 700
			p := newTopic(t, 3)
			j := p.job(o, nil)
			state, n := j.commit(0, 0), 0
			for _, crash := range []func(){
				func() { Check(t, j.count(n, n+step)) },
				func() { state, n = j.prepare(n, n+step).State, n+step },
				// The restart that completed that commit crashes before a checkpoint of its own.
				func() { Check(t, j.count(n, n+5)) },
				func() { j.prepare(n, n+step) },
				func() { state, n = j.commit(n, n+step), n+step },
				func() { state = j.commit(n, n) },
				func() {
					Check(t, j.count(n, n+step))
					Check(t, j.sink.Close(limited(t)))
				},
				func() { state, n = j.prepare(n, n+300_000).State, n+300_000 },
			} {
				crash()
				j = p.job(o, state)
			}
			// A commit is cut off ever later, until one gets through.
			for wait, done := time.Duration(0), false; !done; wait += 300*time.Microsecond + wait/4 {
				pending := j.prepare(n, n+step)
				ctx, cancel := context.WithTimeout(t.Context(), wait)
				done, n = pending.Commit(ctx) == nil, n+step
				cancel()
				j = p.job(o, pending.State)
			}

			unbroken := newTopic(t, 3)
			unbroken.job(o, nil).commit(0, n)
			byPartition := func(p *topic) (lines []string) {
				Eventually(t, "the rows are committed", func() bool {
					lines = p.committed("%p %T %k %s")
					return len(lines) >= n
				})
				slices.SortStableFunc(lines, func(a, b string) int { return int(a[0]) - int(b[0]) })
				return lines
			}
			want := byPartition(unbroken)
			if wantLines(t, byPartition(p), want...); len(want) != n || want[n-1][0] != '2' {
				t.Errorf("the unbroken run has %d rows of %d, the last %s", len(want), n, want[len(want)-1])
			}
		})
	}
}

func TestDeliveriesWaitForTheCommitBeforeThem(t *testing.T) {
	p := newTopic(t, 1)
	j := p.job(nil, nil)
	pending := j.prepare(0, 10)
	Check(t, j.count(10, 20))
	const many = maxHeld / 64
	sent := make(chan error, 1)
	go func() { sent <- j.count(20, many) }()
	if wantLines(t, p.committed("%s")); len(sent) > 0 {
		t.Fatal("a delivery past the limit did not wait")
	}
	Check(t, pending.Commit(limited(t)))
	Check(t, <-sent)
	p.wantCommitted(10)
	j.commit(many, many+1)
	p.wantCommitted(many + 1)
}

func TestTransactionsThatTimeOut(t *testing.T) {
	t.Parallel()
	o := options{"transaction_timeout": "2s"}
	crashed, committing, delivering, fenced := newTopic(t, 1), newTopic(t, 1), newTopic(t, 1), newTopic(t, 1)
	state := crashed.job(o, nil).prepare(0, 10).State
	pending := committing.job(o, nil).prepare(0, 10)
	slow, zombie := delivering.job(o, nil), fenced.job(o, nil)
	Check(t, errors.Join(slow.count(0, 10), zombie.count(0, 10)))
	for _, p := range []*topic{crashed, committing, delivering, fenced} {
		Eventually(t, "the broker aborts", func() bool { return strings.Contains(p.kcat("", "-Q", "-t", p.name+":0:-1"), "offset 11") })
	}
	crashed.job(o, state)
	crashed.wantCommitted(10)
	Check(t, pending.Commit(limited(t)))
	committing.wantCommitted(10)
	slow.commit(10, 20)
	if delivering.wantCommitted(20); slow.notices.Count("sending its rows again") != 1 {
		t.Errorf("notices: %q", slow.notices.Lines())
	}
	rival := fenced.job(nil, nil)
	Check(t, rival.count(0, 3))
	WantError(t, zombie.count(10, 20), "fenced")
	rival.commit(3, 5)
	fenced.wantCommitted(5)
}

func TestFencedAndOutdatedJobsStop(t *testing.T) {
	p := newTopic(t, 1)
	first := p.job(nil, nil)
	old := first.commit(0, 5)
	pending := first.prepare(5, 10)
	second := p.job(nil, pending.State)
	Check(t, second.count(10, 15))
	WantError(t, pending.Commit(limited(t)), "this job was fenced", "app-"+p.name)
	WantError(t, first.count(10, 15), "this job was fenced")
	state := second.commit(15, 20)
	p.job(nil, state)
	WantError(t, second.count(20, 25), "this job was fenced")
	_, err := p.tryJob(nil, old)
	WantError(t, err, "committed transaction 3", "checkpoint is at 1", "old copy")
	_, err = p.tryJob(options{"transaction_timeout": "1 hour"}, state)
	WantError(t, err, "transaction.max.timeout.ms")
	_, err = p.tryJob(nil, state[:20])
	WantError(t, err, "damaged")
	p.wantCommitted(20)
}

func TestExpiredNumber(t *testing.T) {
	p := newTopic(t, 1)
	j := p.job(nil, nil)
	expire := func() {
		id := j.committer.ledger.transactionalID
		Must(j.committer.ledger.lastNumber(limited(t)))
		Check(t, Must(p.admin().DeleteGroups(limited(t), &kafkago.DeleteGroupsRequest{GroupIDs: []string{id}})).Errors[id])
	}
	// With no rows there is no question, and rows that were committed are in the topic.
	for _, to := range []int{0, 10} {
		state := j.commit(0, to)
		expire()
		j = p.job(nil, state)
	}
	for _, choice := range []string{"resend", "skip"} {
		state := j.prepare(10, 20).State
		expire()
		_, err := p.tryJob(nil, state)
		WantError(t, err, "cannot tell whether", fmt.Sprintf("in_doubt = '%s'", choice))
		p.job(options{"in_doubt": choice}, state)
		j = p.job(nil, state)
		p.wantCommitted(20)
	}
}

func TestStoredJournal(t *testing.T) {
	const stored = "\x18\x0a\x24\x04\x0a\x02k\x02v\x00\x03\x01\x00"
	want := []record{{[]byte("k"), []byte("v"), 5, 2}, {nil, []byte{}, 3, 0}}
	var j journal
	j.add(want)
	if got := string(j.appendTo(nil)); got != stored {
		t.Errorf("the form has changed: %q", got)
	}
	Check(t, j.replay(func(got []record) error {
		if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
			t.Errorf("got %#v", got)
		}
		return nil
	}))
	j.load([]byte(stored[:8]))
	WantError(t, j.replay(nil), "damaged")
}
