package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/compress"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/registry"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// compressions is in the order of Kafka's numbers for them.
var compressions = []string{"none", "gzip", "snappy", "lz4", "zstd"}

type destination struct {
	cluster     *cluster
	format      codec.Format
	registry    *registry.Config
	key         []string
	compression compress.Compression
	clockTimed  bool
	// These are for exactly-once output.
	transactionTimeout time.Duration
	inDoubt            string
}

// NewDestination returns the destination for an address such as kafka://host:9092/topic.
func NewDestination(endpoint contract.Endpoint) (contract.Destination, error) {
	options := option.New(endpoint.Options)
	cluster, err := readTopic(endpoint, options)
	if err != nil {
		return nil, err
	}
	d := &destination{cluster: cluster, format: codec.ReadFormat(options, "", registry.Avro),
		compression: compress.Compression(slices.Index(compressions, options.Choice("compression", "none", compressions...))),
		clockTimed:  options.Choice("timestamp", "step", "step", "clock") == "clock",
		inDoubt:     options.Choice("in_doubt", "", "resend", "skip"), transactionTimeout: options.Duration("transaction_timeout", time.Minute)}
	if d.transactionTimeout < time.Second || d.transactionTimeout > 24*time.Hour {
		options.Reject("transaction_timeout", "from a second to a day", "")
	}
	d.registry = registry.ReadConfig(options, d.format.Name, endpoint.Folder, cluster.topic)
	if d.registry != nil && d.format.Name != "" && d.format.Name != registry.Avro {
		options.Fail("format", "only Avro can be written with a schema registry", "")
	}
	d.key = options.Columns("key")
	if err := options.Err(); err != nil {
		return nil, err
	}
	return d, nil
}

// CheckColumns returns an *option.Error if rows with these columns cannot be sent. It connects to nothing.
func (d *destination) CheckColumns(columns []lang.Column) error {
	shape := contract.Shape{Columns: columns}
	_, err := option.FindKey(d.key, shape.Columns)
	if err == nil && d.registry != nil {
		_, err = registry.AvroSchema(shape)
	}
	return err
}

// valueShape has no signs on a keyed topic, where a row that leaves is a tombstone.
func (d *destination) valueShape(shape contract.Shape) contract.Shape {
	shape.Changes = shape.Changes && d.key == nil
	return shape
}

func (d *destination) newEncoder(ctx context.Context, shape contract.Shape) (*messageEncoder, error) {
	key, err := option.FindKey(d.key, shape.Columns)
	e := &messageEncoder{key: key, columns: shape.Columns, upserts: shape.Changes && key != nil}
	if err == nil && d.registry != nil {
		e.value, err = d.registry.NewAvroEncoder(ctx, d.valueShape(shape))
	} else {
		e.value = codec.NewRowEncoder(d.format, d.valueShape(shape))
	}
	if fault, ok := errors.AsType[*option.Error](err); ok && fault.Hint != "" {
		err = fmt.Errorf("%w; %s", err, fault.Hint)
	}
	return e, d.cluster.named(err)
}

func (d *destination) Open(ctx context.Context, shapes []contract.Shape, notify contract.Notify) (contract.Sink, error) {
	s, err := d.open(ctx, shapes, notify)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (d *destination) open(ctx context.Context, shapes []contract.Shape, notify contract.Notify) (*sink, error) {
	s := &sink{clockTimed: d.clockTimed}
	inOrder := false
	for _, shape := range shapes {
		e, err := d.newEncoder(ctx, shape)
		if err != nil {
			return nil, err
		}
		s.encoders, inOrder = append(s.encoders, e), inOrder || d.valueShape(shape).Changes
	}
	var err error
	if s.producer, err = openProducer(ctx, d.cluster, d.compression, inOrder, notify); err != nil {
		return nil, err
	}
	return s, nil
}

// messageEncoder writes the rows of one shape.
type messageEncoder struct {
	columns []lang.Column
	key     []int
	value   codec.RowEncoder
	// upserts says that a row that leaves is a tombstone.
	upserts bool
}

// appendKey adds the text of a lone key column, or else a JSON object. It reports false for a null
// key, which an upsert never has, since no tombstone could name it.
func (e *messageEncoder) appendKey(dst []byte, b *column.Batch, row int) ([]byte, bool) {
	switch {
	case len(e.key) == 1 && !b.Columns[e.key[0]].IsNull(row):
		return scalar.AppendText(dst, &b.Columns[e.key[0]], row), true
	case len(e.key) <= 1 && !e.upserts:
		return dst, false
	}
	before := byte('{')
	for _, i := range e.key {
		dst = append(scalar.AppendJSONString(append(dst, before), e.columns[i].Name), ':')
		dst, before = scalar.AppendJSON(dst, &b.Columns[i], row), ','
	}
	return append(dst, '}'), true
}

type sink struct {
	producer   *producer
	encoders   []*messageEncoder
	clockTimed bool
}

func (s *sink) Encode(parts []contract.Part) contract.Delivery {
	records := s.records(parts)
	return func(ctx context.Context) error { return s.producer.write(ctx, records) }
}

func (s *sink) records(parts []contract.Part) []record {
	// Records point into blocks, so a block is replaced before it would have to be moved.
	const blockSize, rowRoom = 256 << 10, 4 << 10
	rows, leaving := 0, false
	for _, part := range parts {
		rows += part.Batch.Len()
		leaving = leaving || s.encoders[part.Shape].upserts && len(part.Batch.Signs) > 0
	}
	records := make([]record, 0, rows)
	block := make([]byte, 0, min(rows*128+rowRoom, blockSize))
	var steps []column.Step
	for _, part := range parts {
		e, b := s.encoders[part.Shape], part.Batch
		if leaving {
			steps = append(steps, b.Steps...)
		}
		for row := range b.Len() {
			if block = block[len(block):]; cap(block) < rowRoom {
				block = make([]byte, 0, blockSize)
			}
			var r record
			if !s.clockTimed {
				r.millis = b.Steps[row].Time / nanosPerMilli
			}
			var keyed bool
			if block, keyed = e.appendKey(block, b, row); keyed {
				r.key = block
			}
			if start := len(block); !e.upserts || b.Sign(row) == column.Enter {
				block = e.value.AppendRow(block, b, row)
				r.value = block[start:]
			}
			records = append(records, r)
		}
	}
	if leaving {
		records = dropReplaced(records, steps)
	}
	return records
}

// dropReplaced removes each tombstone whose key gets a new value later in the same step.
func dropReplaced(records []record, steps []column.Step) []record {
	nextValue := map[string]column.Step{}
	kept := len(records)
	for i, r := range slices.Backward(records) {
		if r.value != nil {
			nextValue[column.Borrow(r.key)] = steps[i]
		} else if step, found := nextValue[column.Borrow(r.key)]; found && step == steps[i] {
			continue
		}
		kept--
		records[kept] = r
	}
	return records[kept:]
}

// Close has nothing to wait for, since a delivery returns only when it is acknowledged.
func (s *sink) Close(context.Context) error {
	s.producer.client.close()
	return nil
}
