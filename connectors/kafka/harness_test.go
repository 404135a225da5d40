package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/weir-cql/weir/connectors/codec"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

type options = map[string]string

func wantLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("got %d lines, want %d; from line %d:\ngot  %q\nwant %q", len(got), len(want), i,
				got[i:min(i+5, len(got))], want[i:min(i+5, len(want))])
		}
	}
}

func limited(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

func sharedBroker(t testing.TB) string {
	address := os.Getenv("WEIR_KAFKA")
	if address == "" {
		t.Skip("WEIR_KAFKA is not set")
	}
	return address
}

// stateFile returns the path of a file about the shared broker, if .ci/brokers started it.
func stateFile(t testing.TB, name string) string {
	folder := os.Getenv("WEIR_BROKERS_DIR")
	if folder == "" {
		folder = "../../.ci/state"
	}
	address, _ := os.ReadFile(filepath.Join(folder, "kafka", "plaintext.address"))
	if strings.TrimSpace(string(address)) != sharedBroker(t) {
		t.Skip("WEIR_KAFKA is not the broker of .ci/brokers")
	}
	return filepath.Join(folder, "kafka", name)
}

func stateText(t testing.TB, name string) string {
	return strings.TrimSpace(string(Must(os.ReadFile(stateFile(t, name)))))
}

// topic is one that a test has to itself.
type topic struct {
	t            testing.TB
	broker, name string
}

// unmade names a topic that does not exist yet.
func unmade(t testing.TB, broker string) *topic {
	return &topic{t, broker, "test-" + strings.ToLower(rand.Text())}
}

// newTopic takes the topic's settings as names and values.
func newTopic(t testing.TB, partitions int, settings ...string) *topic {
	p := unmade(t, sharedBroker(t)).create(partitions, settings...)
	t.Cleanup(p.remove)
	return p
}

func (p *topic) admin() *kafkago.Client {
	transport := &kafkago.Transport{}
	p.t.Cleanup(transport.CloseIdleConnections)
	return &kafkago.Client{Addr: kafkago.TCP(p.broker), Transport: transport, Timeout: Patience}
}

func (p *topic) create(partitions int, settings ...string) *topic {
	config := kafkago.TopicConfig{Topic: p.name, NumPartitions: partitions, ReplicationFactor: 1}
	for pair := range slices.Chunk(settings, 2) {
		config.ConfigEntries = append(config.ConfigEntries, kafkago.ConfigEntry{ConfigName: pair[0], ConfigValue: pair[1]})
	}
	response, err := p.admin().CreateTopics(limited(p.t), &kafkago.CreateTopicsRequest{Topics: []kafkago.TopicConfig{config}})
	Check(p.t, err)
	Check(p.t, response.Errors[p.name])
	return p
}

func (p *topic) remove() {
	Must(p.admin().DeleteTopics(context.Background(), &kafkago.DeleteTopicsRequest{Topics: []string{p.name}}))
}

func (p *topic) endpoint(o options) contract.Endpoint {
	return contract.Endpoint{Address: scheme + p.broker + "/" + p.name, Options: o}
}

func (p *topic) kcatCommand(arguments ...string) *exec.Cmd {
	return exec.CommandContext(limited(p.t), "kcat", append([]string{"-b", p.broker, "-t", p.name}, arguments...)...)
}

func (p *topic) kcat(input string, arguments ...string) string {
	p.t.Helper()
	command, complaints := p.kcatCommand(arguments...), new(bytes.Buffer)
	command.Stdin, command.Stderr = strings.NewReader(input), complaints
	output, err := command.Output()
	if err != nil {
		p.t.Fatalf("kcat %v: %v: %s", arguments, err, complaints)
	}
	return string(output)
}

// put has kcat write lines to a partition.
func (p *topic) put(partition int, lines string, arguments ...string) {
	p.t.Helper()
	p.kcat(lines, append([]string{"-P", "-p", fmt.Sprint(partition)}, arguments...)...)
}

// dump has kcat read the topic in a format, checking the batches' checksums.
func (p *topic) dump(format string, arguments ...string) []string {
	p.t.Helper()
	lines := strings.Split(p.kcat("", append([]string{"-C", "-e", "-q", "-Z", "-X", "check.crcs=true",
		"-X", "fetch.wait.max.ms=10", "-f", format + "\n"}, arguments...)...), "\n")
	return lines[:len(lines)-1]
}

// numbered returns the lines {"n":from} and so on, up to another number.
func numbered(from, to int) string {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
	}
	return lines.String()
}

func col(name string, kind lang.Kind) lang.Column { return lang.Column{Name: name, Type: kind.Type()} }

// requestFor asks for columns, and for the message columns only if told to.
func requestFor(withMessage bool, columns ...lang.Column) contract.Request {
	used := append(slices.Repeat([]bool{true}, len(columns)), withMessage, withMessage, withMessage)
	return contract.Request{TimeColumn: contract.NoColumn, Used: used, Columns: slices.Concat(columns, []lang.Column{
		col(contract.MessageKey, lang.Varchar), col(contract.MessagePartition, lang.BigInt), col(contract.MessageOffset, lang.BigInt)})}
}

var numbers = requestFor(false, col("n", lang.BigInt))

// reading collects what a source gives, with each row as JSON.
type reading struct {
	t       testing.TB
	reader  contract.Reader
	request contract.Request
	notices Transcript

	rows       []string
	times      []int64
	bad        []contract.BadRow
	partitions int
	caughtUp   map[int]int
	mark       []byte
}

func (p *topic) open(o options, request contract.Request) *reading {
	p.t.Helper()
	r := &reading{t: p.t, request: request, caughtUp: map[int]int{}}
	request.Notify = r.notices.Add
	source, err := NewSource(p.endpoint(o))
	Check(p.t, err)
	r.reader, err = source.Open(limited(p.t), request)
	Check(p.t, err)
	p.t.Cleanup(func() { Check(p.t, r.reader.Close()) })
	return r
}

func (r *reading) step(ctx context.Context) error {
	piece, err := r.reader.Next(ctx)
	if err != nil {
		return err
	}
	if piece.Partition >= piece.Partitions {
		r.t.Errorf("a piece of partition %d says that there are %d", piece.Partition, piece.Partitions)
	}
	if r.partitions = piece.Partitions; piece.CaughtUp {
		r.caughtUp[piece.Partition]++
	}
	if piece.Mark != nil {
		defer func() { r.mark = piece.Mark() }()
	}
	if piece.Decode == nil {
		return nil
	}
	rows := contract.Rows{Batch: column.NewBatch(r.request.Types())}
	piece.Decode(&rows)
	shape, used := contract.Shape{Changes: r.request.Table}, *rows.Batch
	used.Columns = nil
	for i, c := range r.request.Columns {
		if r.request.Used[i] {
			shape.Columns, used.Columns = append(shape.Columns, c), append(used.Columns, rows.Batch.Columns[i])
		}
	}
	encoder := codec.NewRowEncoder(codec.Format{}, shape)
	for row := range used.Len() {
		r.rows, r.times = append(r.rows, string(encoder.AppendRow(nil, &used, row))), append(r.times, used.Steps[row].Time)
	}
	if r.bad = append(r.bad, rows.Bad...); piece.Release != nil {
		piece.Release()
	}
	return nil
}

func (r *reading) until(holds func() bool) *reading {
	r.t.Helper()
	for ctx := limited(r.t); !holds(); {
		Check(r.t, r.step(ctx))
	}
	return r
}

func (r *reading) untilRows(n int) *reading {
	r.t.Helper()
	return r.until(func() bool { return len(r.rows) >= n })
}

// untilConfirmed waits for some further reports that a partition is caught up.
func (r *reading) untilConfirmed(partition, times int) *reading {
	r.t.Helper()
	want := r.caughtUp[partition] + times
	return r.until(func() bool { return r.caughtUp[partition] >= want })
}

// drain returns the error that ends the source.
func (r *reading) drain() (err error) {
	for ctx := limited(r.t); err == nil; {
		err = r.step(ctx)
	}
	return err
}

func (r *reading) toEnd() *reading {
	r.t.Helper()
	if err := r.drain(); !errors.Is(err, io.EOF) {
		r.t.Fatal(err)
	}
	return r
}

func (p *topic) readAll(request contract.Request) *reading {
	p.t.Helper()
	return p.open(options{"stop": "latest"}, request).toEnd()
}

type writing struct {
	t       testing.TB
	sink    contract.Sink
	shape   contract.Shape
	notices Transcript
}

func (p *topic) writer(o options, shape contract.Shape) *writing {
	p.t.Helper()
	w := &writing{t: p.t, shape: shape}
	destination, err := NewDestination(p.endpoint(o))
	Check(p.t, err)
	w.sink, err = destination.Open(limited(p.t), []contract.Shape{shape}, w.notices.Add)
	Check(p.t, err)
	p.t.Cleanup(func() { Check(p.t, w.sink.Close(context.Background())) })
	return w
}

func (w *writing) batch() *column.Batch {
	var types []lang.Type
	for _, c := range w.shape.Columns {
		types = append(types, c.Type)
	}
	return column.NewBatch(types)
}

func (w *writing) send(b *column.Batch) error {
	return w.sink.Encode([]contract.Part{{Batch: b}})(limited(w.t))
}

var numberShape = contract.Shape{Columns: []lang.Column{col("n", lang.BigInt)}}

// count sends the numbers from one up to another, each timed at that many seconds after 2026 begins.
func (w *writing) count(from, to int) error {
	b := w.batch()
	for n := from; n < to; n++ {
		b.AppendRow(column.Step{Time: second(n)}, column.Enter, lang.Value{Int: int64(n)})
	}
	return w.send(b)
}

func second(n int) int64 { return time.Date(2026, 1, 1, 0, 0, n, 0, time.UTC).UnixNano() }

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }
