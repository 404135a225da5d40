package jms

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// log is a Positioned member, and its own feed. Message n has the time n.
type log struct {
	traits             Traits
	messages           []codec.Message
	next, acknowledged int64
}

func newLog(count int) *log {
	l := &log{traits: Traits{Address: "topic://t", Durable: true, Positioned: true}}
	for n := range int64(count) {
		l.messages = append(l.messages, codec.Message{Value: fmt.Appendf(nil, `{"n":%d}`, n), Offset: n, Time: n * 1e6, ID: fmt.Sprint(n)})
	}
	return l
}

func (l *log) Traits() Traits                                             { return l.traits }
func (l *log) Sample(context.Context, int, bool) ([]codec.Message, error) { return l.messages, nil }
func (l *log) Close() error                                               { return nil }

func (l *log) Open(_ context.Context, reading Reading) (Feed, error) {
	l.next = reading.From
	return l, nil
}

func (l *log) Next(context.Context) (Batch, error) {
	from := l.next
	if l.next = min(from+1000, int64(len(l.messages))); l.next == from {
		return Batch{}, io.EOF
	}
	return Batch{Messages: slices.Clone(l.messages[from:l.next]), Next: l.next}, nil
}

func (l *log) Acknowledge(_ context.Context, next int64) error {
	l.acknowledged = next
	return nil
}

// readAll returns the rows and the last mark, which it acknowledges.
func readAll(t testing.TB, with map[string]string, saved []byte, members ...Member) (numbers []int64, mark []byte) {
	s, err := NewSource(members, option.New(with))
	if err != nil {
		t.Fatal(err)
	}
	whole := lang.BigInt.Type()
	request := contract.Request{Columns: []lang.Column{{Name: "n", Type: whole}, {Type: lang.Varchar.Type()}, {Type: whole}, {Type: whole}},
		Used: []bool{true, false, false, false}, TimeColumn: contract.NoColumn, Recovery: &contract.Recovery{Saved: saved}}
	r, err := s.Open(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	for last := (contract.Piece{}); ; {
		piece, err := r.Next(t.Context())
		if err == io.EOF {
			r.(contract.Acknowledger).Acknowledge(t.Context(), last.Mark())
			return numbers, last.Mark()
		} else if err != nil {
			t.Fatal(err)
		}
		if last = piece; piece.Decode != nil {
			rows := contract.Rows{Batch: column.NewBatch(request.Types())}
			piece.Decode(&rows)
			numbers = append(numbers, rows.Batch.Columns[0].Ints...)
		}
	}
}

func TestAStopLeavesTheRest(t *testing.T) {
	member := newLog(2500)
	numbers, mark := readAll(t, map[string]string{"stop": "1200"}, nil, member)
	if len(numbers) != 1200 || member.acknowledged != 1200 {
		t.Fatalf("%d rows, and %d acknowledged", len(numbers), member.acknowledged)
	}
	if numbers, _ = readAll(t, map[string]string{"stop": "latest"}, mark, member); len(numbers) != 1300 || numbers[0] != 1200 {
		t.Fatalf("%d rows from %d", len(numbers), numbers[0])
	}
}

func TestAStartNeverDiscardsKeptMessages(t *testing.T) {
	member := newLog(10)
	if _, err := NewSource([]Member{member}, option.New(map[string]string{"start": "7"})); err == nil {
		t.Error("a durable subscription starts at a time")
	}
	member.traits.Durable = false
	if numbers, _ := readAll(t, map[string]string{"start": "7"}, nil, member); !slices.Equal(numbers, []int64{7, 8, 9}) {
		t.Errorf("got %v", numbers)
	}
}

func TestReplicasGiveOneCopyInOrder(t *testing.T) {
	whole, short := newLog(5000), newLog(3000)
	short.traits.Address = "topic://other"
	numbers, _ := readAll(t, map[string]string{"stop": "latest"}, nil, short, whole)
	if len(numbers) != 5000 || !slices.IsSorted(numbers) {
		t.Errorf("%d rows, sorted: %v", len(numbers), slices.IsSorted(numbers))
	}
}

// Two members deliver the same messages, one far behind the other, while the ledger is acknowledged and restored.
func TestTheLedgerTakesEachMessageOnce(t *testing.T) {
	const count = 4 * remembered
	for _, withIDs := range []bool{true, false} {
		random, l := rand.New(rand.NewPCG(1, 0)), newLedger(2, t.Errorf)
		var next [2]int
		for taken := 0; next != [2]int{count, count}; {
			member := 0
			if next[0] > 3*remembered {
				member = random.IntN(2)
			}
			var batch []codec.Message
			for ; len(batch) < 4000 && next[member] < count; next[member]++ {
				m := codec.Message{Value: []byte(strconv.Itoa(next[member] % 7))}
				if withIDs {
					m.ID = strconv.Itoa(next[member])
				}
				batch = append(batch, m)
			}
			fresh, ids := l.sift(member, batch, false)
			if taken += len(fresh); taken != max(next[0], next[1]) {
				t.Fatalf("%d are taken when the members are at %v", taken, next)
			}
			if l.acknowledged(ids.noted); random.IntN(20) == 0 {
				_, ids = l.sift(member, nil, false)
				if l = newLedger(2, t.Errorf); l.restore(ids.appendTo(nil), []int{0, 1}) != nil {
					t.Fatal("the snapshot is damaged")
				}
			}
		}
	}
}

func TestTheLedgerForgetsOnlyWhatIsAcknowledged(t *testing.T) {
	l, messages := newLedger(1, t.Errorf), newLog(3*remembered).messages
	_, ids := l.sift(0, slices.Clone(messages), false)
	if l.acknowledged(ids.noted); len(l.latest) != remembered {
		t.Fatalf("%d ids are kept", len(l.latest))
	}
	l = newLedger(1, t.Errorf)
	_, ids = l.sift(0, slices.Clone(messages), false)
	l.lost(0)
	l.acknowledged(ids.noted)
	if fresh, _ := l.sift(0, messages, false); len(fresh) != 0 {
		t.Fatalf("%d redeliveries pass for new", len(fresh))
	}
}

func TestPropertiesThatCannotBeSent(t *testing.T) {
	columns := []lang.Column{{Name: "site", Type: lang.Varchar.Type()}, {Name: "jmspriority", Type: lang.Varchar.Type()}}
	for names, want := range map[string]string{"sight": "is not a column", "site,": "with commas", "like": "does not allow",
		"JMSTimestamp": "does not allow", "site": "from 0 to 9"} {
		options := option.New(map[string]string{"properties": names})
		output := ReadOutput(options)
		err := options.Err()
		if err == nil {
			err = output.CheckColumns(columns)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", names, err, want)
		}
	}
}

func BenchmarkPositioned(b *testing.B) {
	member := newLog(200_000)
	for b.Loop() {
		readAll(b, nil, nil, member)
	}
	b.ReportMetric(float64(b.N*len(member.messages))/b.Elapsed().Seconds(), "messages/s")
}
