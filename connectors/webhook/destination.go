package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

const (
	blockSize = 32 << 10
	// A query waits while its outbox has this many bytes, on disk or in memory.
	outboxLimit, queueLimit = 4 << 30, 1 << 20
)

type destination struct {
	*settings
	dial Dial
}

// keptDestination has its outbox on disk.
type keptDestination struct {
	*destination
	outboxes *Outboxes
	limit    int64
}

// NewDestination checks an address and its options, and opens nothing. With outboxes it is a contract.Resumable
// and a contract.Repeater. With nil it keeps no faults, and its sink is a contract.Flusher. Dial may be nil.
func NewDestination(outboxes *Outboxes, endpoint contract.Endpoint, dial Dial) (contract.Destination, error) {
	s, err := readSettings(endpoint)
	if err != nil {
		return nil, err
	} else if outboxes == nil {
		return &destination{s, dial}, nil
	}
	return &keptDestination{&destination{s, dial}, outboxes, outboxLimit}, nil
}

// CheckColumns returns an *option.Error if rows with these columns cannot be sent.
func (d *destination) CheckColumns(columns []lang.Column) error {
	_, err := option.FindKey(d.key, columns)
	return err
}

func (d *destination) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d.shown, err)
}

func (d *destination) newSink(o *outbox, shapes []contract.Shape) (_ *sink, err error) {
	s := &sink{destination: d}
	for _, shape := range shapes {
		key, err := option.FindKey(d.key, shape.Columns)
		if err != nil {
			return nil, err
		}
		s.keys, s.encoders = append(s.keys, key), append(s.encoders, codec.NewRowEncoder(codec.Format{}, shape))
	}
	s.courier, err = o.join(d.settings, d.dial)
	return s, err
}

// Open implements contract.Destination.
func (d *destination) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	memory := store.InMemory()
	s, err := d.newSink(newOutbox(memory, outboxPrefix+memory.Fingerprint(""), nil), shapes)
	if err != nil {
		return nil, d.named(err)
	}
	s.limit, s.write = queueLimit, func(block []byte, count int) error {
		_, err := s.courier.log.Append(block, count)
		return err
	}
	s.courier.start()
	return plainSink{s}, nil
}

// Repeats implements contract.Repeater.
func (*keptDestination) Repeats() string { return "a webhook cannot take a request back" }

// Resume implements contract.Resumable.
func (d *keptDestination) Resume(ctx context.Context, shapes []contract.Shape, notify contract.Notify, key string,
	recovery contract.Recovery) (contract.Committer, error) {
	o, err := d.outboxes.of(d.settings)
	if err != nil {
		return nil, d.named(err)
	}
	release, err := o.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	s, err := d.newSink(o, shapes)
	if err != nil {
		return nil, d.named(err)
	}
	record := outboxRecord{Shown: d.shown}
	if endpoint := d.endpoint; d.storable() {
		endpoint.Folder, err = filepath.Abs(endpoint.Folder)
		record.Endpoint = &endpoint
	}
	o.mutex.Lock()
	o.record, s.courier.notify = record, notify
	o.mutex.Unlock()
	store.Set(o.store, o.name, record)
	var writer *store.Writer
	if err == nil {
		writer, err = o.log.Resume(key, recovery)
	}
	if err != nil {
		return nil, d.named(cmp.Or(err, o.leave(s.courier)))
	}
	s.limit, s.write, s.notify = d.limit, writer.Stage, notify
	s.courier.retryMarked()
	s.courier.start()
	return keptSink{s, writer}, nil
}

type sink struct {
	*destination
	courier  *courier
	encoders []codec.RowEncoder
	keys     [][]int
	write    func(block []byte, count int) error
	limit    int64
	notify   contract.Notify
	told     sync.Once
}

func (s *sink) Encode(parts []contract.Part) contract.Delivery {
	var blocks [][]byte
	var counts []int
	for _, part := range parts {
		for row := range part.Batch.Len() {
			if len(blocks) == 0 || len(blocks[len(blocks)-1]) >= blockSize {
				blocks, counts = append(blocks, nil), append(counts, 0)
			}
			last := len(blocks) - 1
			blocks[last] = s.appendRow(blocks[last], part, row)
			counts[last]++
		}
	}
	return func(ctx context.Context) (err error) {
		for i := 0; i < len(blocks) && err == nil; i++ {
			if err = s.awaitRoom(ctx); err == nil {
				err = s.write(blocks[i], counts[i])
			}
		}
		return s.named(err)
	}
}

func (s *sink) appendRow(dst []byte, part contract.Part, row int) []byte {
	start := len(dst)
	dst = store.StartField(dst)
	for n, i := range s.keys[part.Shape] {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = scalar.AppendJSON(dst, &part.Batch.Columns[i], row)
	}
	dst = store.EndField(dst, start)
	return store.EndField(s.encoders[part.Shape].AppendRow(store.StartField(dst), part.Batch, row), len(dst))
}

// awaitRoom counts only committed rows, since the staged ones could not leave while it waits.
func (s *sink) awaitRoom(ctx context.Context) error {
	hasRoom := func() bool { return s.courier.log.Size() < s.limit }
	if s.notify != nil && !hasRoom() {
		s.told.Do(func() {
			s.notify(fmt.Sprintf("%s: its outbox has reached %s, so the job waits for deliveries; see SHOW FAULTS", s.shown, humanize.IBytes(uint64(s.limit))))
		})
	}
	return s.unfinished(ctx, s.courier.await(ctx, hasRoom))
}

// unfinished words the end of a wait for deliveries.
func (s *sink) unfinished(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("stopped with %d rows not delivered: %w", s.courier.cursor.Count(), err)
	}
	return err
}

// plainSink has its rows only in memory until they are delivered.
type plainSink struct{ *sink }

// Flush implements contract.Flusher.
func (s plainSink) Flush() func(context.Context) error {
	end := s.courier.log.End()
	return func(ctx context.Context) error { return s.named(s.unfinished(ctx, s.courier.settle(ctx, end))) }
}

func (s plainSink) Close(ctx context.Context) error {
	return cmp.Or(s.Flush()(ctx), s.named(s.courier.leave(s.courier)))
}

// keptSink commits its rows to the outbox.
type keptSink struct {
	*sink
	writer *store.Writer
}

func (s keptSink) Prepare(context.Context) (contract.Pending, error) {
	return s.writer.Prepare(func(store.Receipt) error { return nil }), nil
}

// Close leaves the rest in the outbox if its context ends first.
func (s keptSink) Close(ctx context.Context) error {
	s.writer.Close()
	err := s.courier.settle(ctx, s.courier.log.End())
	if errors.Is(err, ctx.Err()) {
		err = nil
	}
	return s.named(cmp.Or(err, s.courier.leave(s.courier)))
}
