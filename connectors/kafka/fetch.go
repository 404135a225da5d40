package kafka

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"
)

const (
	// fetchSize bounds a reply, though a broker always sends at least one batch.
	fetchSize = 16 << 20
	// A chunk is cut at the first batch that takes it past either limit.
	chunkSize, chunkRecords = 256 << 10, 4096
	// maxBatch is above what a broker accepts in one request unless it is told otherwise.
	maxBatch = 256 << 20
)

// fetchRequest reads its own reply, straight into chunks.
type fetchRequest struct {
	topic string
	// order lists the partitions; the first has the first claim on the reply's room.
	order   []int
	wanted  map[int]span
	version int16
	// wait is how long the broker holds a request for which it has no record. The first to come ends that.
	wait time.Duration
	// answered is called when the reply begins.
	answered func() bool
}

// fetched is a reply.
type fetched struct{ partitions map[int]*fetchedPartition }

type fetchedPartition struct {
	err    error
	chunks []*chunk
	// next is the offset to ask for now, and end that of the first record that is not yet committed.
	next, end int64
}

func (*fetched) ApiKey() protocol.ApiKey      { return protocol.Fetch }
func (*fetchRequest) ApiKey() protocol.ApiKey { return protocol.Fetch }

func (f *fetchRequest) Required(versions map[protocol.ApiKey]int16) bool {
	f.version = versions[protocol.Fetch]
	return true
}

var replyBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

func (f *fetchRequest) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	if f.version < 4 {
		return nil, refusal{kafkago.UnsupportedVersion, "weir needs Kafka 0.11 or later"}
	}
	share := int32(min(max(fetchSize/len(f.order), 1<<20), 4<<20))
	topic := fetch.RequestTopic{Topic: f.topic}
	for _, p := range f.order {
		topic.Partitions = append(topic.Partitions, fetch.RequestPartition{Partition: int32(p), CurrentLeaderEpoch: -1,
			FetchOffset: f.wanted[p].from, LogStartOffset: -1, PartitionMaxBytes: share})
	}
	err := protocol.WriteRequest(conn, f.version, 0, "weir", &fetch.Request{ReplicaID: -1, MinBytes: 1, MaxBytes: fetchSize,
		MaxWaitTime: int32(f.wait.Milliseconds()), IsolationLevel: readCommitted, SessionEpoch: -1,
		Topics: []fetch.RequestTopic{topic}})
	if err != nil {
		return nil, err
	}
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return nil, err
	}
	f.answered()
	buffer := replyBuffers.Get().(*bufio.Reader)
	defer replyBuffers.Put(buffer)
	buffer.Reset(io.LimitReader(conn, int64(be.Uint32(size[:]))))
	return f.readReply(&wire{in: buffer})
}

// wire reads a reply's fields, and keeps the first error. After that it reads zeros.
type wire struct {
	in  *bufio.Reader
	err error
}

// number reads a signed integer of some bytes.
func (w *wire) number(size int) int64 {
	var data [8]byte
	if head := w.peek(size); head != nil {
		copy(data[:], head)
		w.skip(size)
	}
	return int64(be.Uint64(data[:])) >> (64 - 8*size)
}

func (w *wire) peek(size int) []byte {
	if w.err != nil {
		return nil
	}
	var data []byte
	if data, w.err = w.in.Peek(size); w.err != nil {
		return nil
	}
	return data
}

func (w *wire) skip(size int) {
	if w.err == nil && size > 0 {
		_, w.err = w.in.Discard(size)
	}
}

// each reads the elements of an array.
func (w *wire) each(read func()) {
	for n := w.number(4); n > 0 && w.err == nil; n-- {
		read()
	}
}

func (f *fetchRequest) readReply(w *wire) (protocol.Message, error) {
	w.skip(8) // the correlation id and the throttle time
	if f.version >= 7 {
		if err := refused(int16(w.number(2)), ""); err != nil {
			return nil, err
		}
		w.skip(4) // the session
	}
	reply := &fetched{partitions: map[int]*fetchedPartition{}}
	w.each(func() {
		w.skip(int(w.number(2))) // the topic
		w.each(func() {
			partition := int(w.number(4))
			reply.partitions[partition] = f.readPartition(w, partition)
		})
	})
	return reply, w.err
}

// transaction is one that was aborted.
type transaction struct{ producer, firstOffset int64 }

func (f *fetchRequest) readPartition(w *wire, partition int) *fetchedPartition {
	wanted := f.wanted[partition]
	p := &fetchedPartition{err: refused(int16(w.number(2)), ""), next: wanted.from}
	w.skip(8) // the high watermark
	p.end = w.number(8)
	if f.version >= 5 {
		w.skip(8) // the first offset of the log
	}
	var aborted []transaction
	w.each(func() { aborted = append(aborted, transaction{w.number(8), w.number(8)}) })
	if f.version >= 11 {
		w.skip(4) // the preferred replica
	}
	left := int(w.number(4))
	filter := newAbortFilter(aborted)

	var c *chunk
	// A broker cuts the last batch off where the reply's room ends.
	for left > magicAt && p.next < wanted.to && p.err == nil {
		b := batch(w.peek(min(left, headerSize)))
		if b == nil || b.size() > left {
			break
		}
		size := b.size()
		if p.err = checkHeader(b); p.err != nil {
			break
		}
		left -= size
		keep := filter.keeps(b) && b.count() > 0 && b.nextOffset() > wanted.from
		if p.next = max(p.next, b.nextOffset()); !keep {
			w.skip(size)
			continue
		}
		if c == nil || len(c.batches) >= chunkSize || c.records >= chunkRecords {
			c = newChunk(partition, wanted)
			p.chunks = append(p.chunks, c)
		}
		start := len(c.batches)
		c.batches, c.records = slices.Grow(c.batches, size)[:start+size], c.records+b.count()
		c.next = min(p.next, wanted.to)
		_, w.err = io.ReadFull(w.in, c.batches[start:])
	}
	w.skip(left)
	return p
}

func checkHeader(b batch) error {
	switch {
	case b[magicAt] != 2:
		return fmt.Errorf("offset %d is in message format %d, and weir reads only format 2 (Kafka 0.11 and later)",
			b.firstOffset(), b[magicAt])
	case b.size() < headerSize:
		return errors.New("the broker sent a batch that is shorter than its header")
	case b.size() > maxBatch:
		return fmt.Errorf("the batch at offset %d is larger than %d MiB", b.firstOffset(), maxBatch>>20)
	}
	return nil
}

// abortFilter follows a partition's batches in order, and tells which hold committed records.
type abortFilter struct {
	// ahead has the aborted transactions that have not begun, and open the producers of those that have.
	ahead []transaction
	open  map[int64]bool
}

func newAbortFilter(aborted []transaction) *abortFilter {
	slices.SortFunc(aborted, func(a, b transaction) int { return cmp.Compare(a.firstOffset, b.firstOffset) })
	return &abortFilter{ahead: aborted, open: map[int64]bool{}}
}

func (f *abortFilter) keeps(b batch) bool {
	for len(f.ahead) > 0 && f.ahead[0].firstOffset < b.nextOffset() {
		f.open[f.ahead[0].producer], f.ahead = true, f.ahead[1:]
	}
	if b.attributes()&controlBit != 0 {
		delete(f.open, b.producer())
		return false
	}
	return b.attributes()&transactionalBit == 0 || !f.open[b.producer()]
}
