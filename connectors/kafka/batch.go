package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

	"github.com/segmentio/kafka-go/compress"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// Where the fields of a record batch's header start. The format is version 2, Kafka's since 0.11.
const (
	lengthAt        = 8
	leaderEpochAt   = 12
	magicAt         = 16
	checksumAt      = 17
	attributesAt    = 21
	lastDeltaAt     = 23
	baseTimeAt      = 27
	maxTimeAt       = 35
	producerAt      = 43
	producerEpochAt = 51
	sequenceAt      = 53
	countAt         = 57
	headerSize      = 61
)

// The bits of a batch's attributes.
const (
	compressionBits  = 7
	appendTimeBit    = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

const nanosPerMilli = 1_000_000

var (
	be         = binary.BigEndian
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

	errMalformed = errors.New("its records are malformed")
)

// batch is a record batch, or at least its header.
type batch []byte

func (b batch) firstOffset() int64 { return int64(be.Uint64(b)) }
func (b batch) nextOffset() int64  { return b.firstOffset() + int64(be.Uint32(b[lastDeltaAt:])) + 1 }
func (b batch) size() int          { return leaderEpochAt + int(be.Uint32(b[lengthAt:])) }
func (b batch) attributes() uint16 { return be.Uint16(b[attributesAt:]) }
func (b batch) producer() int64    { return int64(be.Uint64(b[producerAt:])) }
func (b batch) count() int         { return int(be.Uint32(b[countAt:])) }
func (b batch) checksum() uint32   { return crc32.Checksum(b[attributesAt:], castagnoli()) }

// span is the offsets from one up to another.
type span struct{ from, to int64 }

const endless = math.MaxInt64

// chunk is some committed batches of one partition, and the memory that decoding them takes.
type chunk struct {
	partition int
	// wanted leaves out the records of the first and last batch that are not to be read.
	wanted  span
	batches []byte
	records int
	// headers says that the messages get their Properties.
	headers bool
	// next is the offset after the last batch.
	next int64

	// unpacked is nil until unpack.
	*unpacked
}

// unpacked is many times the size of compressed batches, so the chunks that wait have none.
type unpacked struct {
	expanded   []byte
	messages   []codec.Message
	properties []codec.Property
}

var (
	chunks  = sync.Pool{New: func() any { return new(chunk) }}
	unpacks = sync.Pool{New: func() any { return new(unpacked) }}
)

func newChunk(partition int, wanted span) *chunk {
	c := chunks.Get().(*chunk)
	*c = chunk{partition: partition, wanted: wanted, batches: c.batches[:0]}
	return c
}

func (c *chunk) release() {
	if c.unpacked != nil {
		unpacks.Put(c.unpacked)
		c.unpacked = nil
	}
	chunks.Put(c)
}

// unpack returns the chunk's messages. A damaged batch gives one message, which has only a Fault.
func (c *chunk) unpack() []codec.Message {
	if c.unpacked != nil {
		return c.messages
	}
	c.unpacked = unpacks.Get().(*unpacked)
	c.expanded, c.messages, c.properties = c.expanded[:0], c.messages[:0], c.properties[:0]
	for rest := c.batches; len(rest) > 0; {
		b := batch(rest[:batch(rest).size()])
		rest = rest[len(b):]
		before := len(c.messages)
		if err := c.unpackBatch(b); err != nil {
			c.messages = append(c.messages[:before], codec.Message{Partition: c.partition, Offset: b.firstOffset(),
				Fault: fmt.Errorf("the batch of offsets %d to %d cannot be read: %w", b.firstOffset(), b.nextOffset()-1, err)})
		}
	}
	return c.messages
}

func (c *chunk) unpackBatch(b batch) error {
	if b.checksum() != be.Uint32(b[checksumAt:]) {
		return errors.New("its checksum is wrong")
	}
	data := []byte(b[headerSize:])
	if compression := compress.Compression(b.attributes() & compressionBits); compression != compress.None {
		grown, err := expand(c.expanded, data, compression)
		if err != nil {
			return err
		}
		data, c.expanded = grown[len(c.expanded):], grown
	}
	baseOffset, baseTime := b.firstOffset(), int64(be.Uint64(b[baseTimeAt:]))
	appendTime, brokerTimed := int64(be.Uint64(b[maxTimeAt:])), b.attributes()&appendTimeBit != 0
	for range b.count() {
		record, rest, ok := cutBytes(data)
		if !ok || len(record) == 0 {
			return errMalformed
		}
		data = rest
		timeDelta, record, okTime := cutVarint(record[1:])
		offsetDelta, record, okOffset := cutVarint(record)
		key, record, okKey := cutBytes(record)
		value, headers, okValue := cutBytes(record)
		if !okTime || !okOffset || !okKey || !okValue {
			return errMalformed
		}
		millis, offset := baseTime+timeDelta, baseOffset+offsetDelta
		if brokerTimed {
			millis = appendTime
		}
		if offset < c.wanted.from || offset >= c.wanted.to {
			continue
		}
		c.messages = append(c.messages, codec.Message{Key: key, Value: value, Partition: c.partition, Offset: offset})
		m := &c.messages[len(c.messages)-1]
		if c.headers {
			if m.Properties, ok = c.readHeaders(headers); !ok {
				return errMalformed
			}
		}
		// A message without a timestamp has -1.
		if millis <= math.MaxInt64/nanosPerMilli {
			m.Time = max(millis, 0) * nanosPerMilli
		} else {
			m.Fault = fmt.Errorf("the message's timestamp, %d ms, is after the year 2262", millis)
		}
	}
	if len(data) > 0 {
		return errMalformed
	}
	return nil
}

// readHeaders gives a record's headers as untyped properties, which borrow its memory.
func (c *chunk) readHeaders(data []byte) ([]codec.Property, bool) {
	first := len(c.properties)
	count, data, ok := cutVarint(data)
	for ; ok && count > 0; count-- {
		name, rest, okName := cutBytes(data)
		value, rest, okValue := cutBytes(rest)
		c.properties = append(c.properties, codec.Property{Name: column.Borrow(name), Value: lang.Value{Text: column.Borrow(value), Null: value == nil}})
		data, ok = rest, okName && okValue
	}
	return c.properties[first:], ok
}

func cutVarint(data []byte) (value int64, rest []byte, ok bool) {
	value, n := binary.Varint(data)
	return value, data[max(n, 0):], n > 0
}

// cutBytes cuts off a field that follows its length. The length -1 gives nil.
func cutBytes(data []byte) (field, rest []byte, ok bool) {
	length, n := binary.Varint(data)
	switch {
	case n <= 0 || length < -1 || length > int64(len(data)-n):
		return nil, nil, false
	case length < 0:
		return nil, data[n:], true
	}
	end := n + int(length)
	return data[n:end:end], data[end:], true
}

// record is a message to be written. A nil key or value is null.
type record struct {
	key, value []byte
	millis     int64
	partition  int
}

// appendBatch adds a batch of records that still has to be signed.
func appendBatch(dst []byte, records []record, compression compress.Compression) (batch, error) {
	dst = append(dst, make([]byte, headerSize)...)
	start := len(dst)
	baseTime, maxTime := records[0].millis, records[0].millis
	var scratch [4 * binary.MaxVarintLen64]byte
	for i, r := range records {
		maxTime = max(maxTime, r.millis)
		head := binary.AppendVarint(append(scratch[:0], 0), r.millis-baseTime)
		head = appendLength(binary.AppendVarint(head, int64(i)), r.key)
		middle := appendLength(head[len(head):], r.value)
		dst = binary.AppendVarint(dst, int64(len(head)+len(r.key)+len(middle)+len(r.value)+1))
		dst = append(append(dst, head...), r.key...)
		// The last byte is the number of headers.
		dst = append(append(append(dst, middle...), r.value...), 0)
	}
	if compression != compress.None {
		packed, err := shrink(dst[start:], compression)
		if err != nil {
			return nil, err
		}
		dst = append(dst[:start], packed...)
	}
	b := batch(dst[start-headerSize:])
	be.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	be.PutUint32(b[leaderEpochAt:], math.MaxUint32)
	b[magicAt] = 2
	be.PutUint16(b[attributesAt:], uint16(compression))
	be.PutUint32(b[lastDeltaAt:], uint32(len(records)-1))
	be.PutUint64(b[baseTimeAt:], uint64(baseTime))
	be.PutUint64(b[maxTimeAt:], uint64(maxTime))
	be.PutUint32(b[countAt:], uint32(len(records)))
	return b, nil
}

func appendLength(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return binary.AppendVarint(dst, int64(len(field)))
}

// identity is what lets a broker tell a resent batch from a new one.
type identity struct {
	producer int64
	epoch    int16
	sequence int32
}

func (b batch) sign(id identity) {
	be.PutUint64(b[producerAt:], uint64(id.producer))
	be.PutUint16(b[producerEpochAt:], uint16(id.epoch))
	be.PutUint32(b[sequenceAt:], uint32(id.sequence))
	be.PutUint32(b[checksumAt:], b.checksum())
}
