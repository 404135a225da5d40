package kafka

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestKcatReadsWhatIsWritten(t *testing.T) {
	for _, compression := range compressions {
		t.Run(compression, func(t *testing.T) {
			t.Parallel()
			p := newTopic(t, 1)
			w := p.writer(options{"compression": compression}, numberShape)
			Check(t, w.count(0, 1))
			Check(t, w.count(1, 1))
			Check(t, w.count(1, 50_000))
			var want []string
			for n := range 50_000 {
				want = append(want, fmt.Sprintf(`%d NULL {"n":%d}`, second(n)/nanosPerMilli, n))
			}
			wantLines(t, p.dump("%T %k %s"), want...)
		})
	}
}

var totals = []lang.Column{col("brand", lang.Varchar), col("n", lang.BigInt)}

// changes sends rows that are each written as the second, the sign, the brand or ? for NULL, and the number.
func (w *writing) changes(rows ...string) error {
	b := w.batch()
	for _, row := range rows {
		fields := strings.Split(row, " ")
		b.AppendRow(column.Step{Time: second(Must(strconv.Atoi(fields[0])))}, int8(Must(strconv.Atoi(fields[1]+"1"))),
			lang.Value{Text: fields[2], Null: fields[2] == "?"}, lang.Value{Int: int64(Must(strconv.Atoi(fields[3])))})
	}
	return w.send(b)
}

func TestKeysArePlacedAsJavaPlacesThem(t *testing.T) {
	t.Parallel()
	ours, theirs := newTopic(t, 7), newTopic(t, 7)
	var rows []string
	var lines strings.Builder
	for n := range 300 {
		key := strings.Repeat("é", n%5) + strconv.Itoa(n)
		rows = append(rows, "0 + "+key+" 1")
		lines.WriteString(key + "|x\n")
	}
	Check(t, ours.writer(options{"key": "BRAND"}, contract.Shape{Columns: totals}).changes(rows...))
	theirs.kcat(lines.String(), "-P", "-K|", "-X", "partitioner=murmur2_random")
	wantLines(t, sorted(ours.dump("%k %p")), sorted(theirs.dump("%k %p"))...)
}

func TestChanges(t *testing.T) {
	t.Parallel()
	shape := contract.Shape{Columns: totals, Changes: true}
	rows := []string{"1 + a 1", "1 + b 1", "1 + ? 1", "2 - a 1", "2 - b 1", "2 + a 2", "3 - ? 1", "3 + b 3"}

	keyed := newTopic(t, 1, "cleanup.policy", "compact")
	Check(t, keyed.writer(options{"key": "brand"}, shape).changes(rows...))
	wantLines(t, keyed.dump("%k %s"), `a {"brand":"a","n":1}`, `b {"brand":"b","n":1}`, `{"brand":null} {"brand":null,"n":1}`,
		`b NULL`, `a {"brand":"a","n":2}`, `{"brand":null} NULL`, `b {"brand":"b","n":3}`)

	unkeyed := newTopic(t, 3)
	w := unkeyed.writer(nil, shape)
	Check(t, w.changes(rows[0]))
	Check(t, w.changes(rows[3]))
	wantLines(t, unkeyed.dump("%p %k %s"), `0 NULL {"_op":"+","brand":"a","n":1}`, `0 NULL {"_op":"-","brand":"a","n":1}`)
}

func TestKeysOfSeveralColumnsReadBack(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	Check(t, p.writer(options{"key": "brand, n"}, contract.Shape{Columns: totals, Changes: true}).changes("1 + a 1", "2 - a 1"))
	request := requestFor(false, totals...)
	request.Table, request.KeyColumns = true, []int{0, 1}
	wantLines(t, p.readAll(request).rows, `{"_op":"+","brand":"a","n":1}`, `{"_op":"-","brand":"a","n":1}`)
}

func TestEmptyAndNullKeysAndCSV(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	Check(t, p.writer(options{"key": "brand", "format": "csv"}, contract.Shape{Columns: totals}).changes("1 +  1", "1 + ? 2"))
	wantLines(t, p.dump("%K %s"), `0 "",1`, `-1 ,2`)
	r := p.open(options{"stop": "latest", "format": "csv"}, requestFor(false, totals...)).toEnd()
	wantLines(t, r.rows, `{"brand":"","n":1}`, `{"brand":null,"n":2}`)
}

func TestWritingCreatesTheTopic(t *testing.T) {
	t.Parallel()
	p := unmade(t, sharedBroker(t))
	w := p.writer(nil, numberShape)
	t.Cleanup(p.remove)
	for n := range 3 {
		Check(t, w.count(n, n+1))
	}
	wantLines(t, sorted(p.dump("%p")), "0", "1", "2")
	if w.notices.Count("created the topic, with 3 partitions") != 1 {
		t.Fatalf("notices: %q", w.notices.Lines())
	}
}

func TestClockTimes(t *testing.T) {
	t.Parallel()
	p, before := newTopic(t, 1), time.Now().UnixMilli()
	Check(t, p.writer(options{"timestamp": "clock"}, numberShape).count(0, 1))
	w := p.writer(nil, numberShape)
	untimed := w.batch()
	untimed.AppendRow(column.Step{}, column.Enter, lang.Value{})
	Check(t, w.send(untimed))
	times := p.dump("%T")
	if len(times) != 2 || Must(strconv.ParseInt(sorted(times)[0], 10, 64)) < before {
		t.Fatalf("times %v, from %d", times, before)
	}
	const century = 100 * 365 * 86400
	WantError(t, w.count(century, century+1), "invalid timestamp", "set timestamp = 'clock'")
}

func TestSmallMessageLimit(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1, "max.message.bytes", "2000")
	w := p.writer(nil, contract.Shape{Columns: totals})
	var rows, want []string
	for n := range 1000 {
		rows, want = append(rows, fmt.Sprint("1 + a ", n)), append(want, fmt.Sprintf(`{"brand":"a","n":%d}`, n))
	}
	Check(t, w.changes(rows[:999]...))
	WantError(t, w.changes("1 + "+strings.Repeat("x", 500_000)+" 1"), "a message of 500018 bytes", "max.message.bytes")
	Check(t, w.changes(rows[999]))
	wantLines(t, p.dump("%s"), want...)
}

func TestResentBatchIsWrittenOnce(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	w := p.writer(nil, numberShape)
	Check(t, w.count(0, 2))
	// This is a write whose answer never arrives.
	producer := w.sink.(*sink).producer
	producer.queue([]record{{value: []byte(`{"n":2}`)}})
	Check(t, producer.pack(producer.outboxes[0]))
	producer.send(limited(t), p.broker, producer.outboxes)
	Check(t, producer.outboxes[0].err)

	Check(t, w.count(3, 5))
	wantLines(t, p.dump("%s"), strings.Fields(numbered(0, 5))...)
}
