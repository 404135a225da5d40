package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go/compress"
	"pgregory.net/rapid"

	. "github.com/weir-cql/weir/connectors/testkit"
)

func batchOf(offset int64, compression compress.Compression, values ...string) batch {
	var records []record
	for _, value := range values {
		records = append(records, record{value: []byte(value), millis: 1000})
	}
	b := Must(appendBatch(nil, records, compression))
	be.PutUint64(b, uint64(offset))
	b.sign(identity{producer: -1})
	return b
}

func (b batch) marked(attributes uint16, producer int64) batch {
	be.PutUint16(b[attributesAt:], attributes)
	b.sign(identity{producer: producer})
	return b
}

// emptied is what compaction leaves of a batch.
func (b batch) emptied() batch {
	b = b[:headerSize]
	be.PutUint32(b[lengthAt:], headerSize-leaderEpochAt)
	be.PutUint32(b[countAt:], 0)
	return b
}

// readRecords takes a partition's records as a broker would send them, and lists the messages.
func readRecords(wanted span, aborted []transaction, records []byte) (*fetchedPartition, []string, error) {
	reply := be.AppendUint32(make([]byte, 2+8+8), uint32(len(aborted)))
	for _, a := range aborted {
		reply = be.AppendUint64(be.AppendUint64(reply, uint64(a.producer)), uint64(a.firstOffset))
	}
	reply = append(be.AppendUint32(reply, uint32(len(records))), records...)
	w := &wire{in: bufio.NewReader(bytes.NewReader(reply))}
	p := (&fetchRequest{version: 4, wanted: map[int]span{0: wanted}}).readPartition(w, 0)
	var lines []string
	for _, c := range p.chunks {
		for _, m := range c.unpack() {
			if m.Fault != nil {
				lines = append(lines, m.Fault.Error())
			} else {
				lines = append(lines, fmt.Sprintf("%d %s", m.Offset, m.Value))
			}
		}
		c.release()
	}
	if w.err == nil && w.peek(1) != nil {
		return p, lines, fmt.Errorf("%d bytes were left unread", w.in.Buffered())
	}
	return p, lines, nil
}

func TestRepliesOfABroker(t *testing.T) {
	damaged := batchOf(1, 0, "b", "c")
	damaged[len(damaged)-2]++
	bomb := append(batchOf(0, 0, "a")[:headerSize], binary.AppendUvarint(nil, maxExpanded+1)...)
	be.PutUint32(bomb[lengthAt:], uint32(len(bomb)-leaderEpochAt))
	all := span{0, endless}

	for name, c := range map[string]struct {
		wanted  span
		aborted []transaction
		batches []batch
		next    int64
		want    []string
	}{
		"a span within batches": {span{1, 4}, nil, []batch{batchOf(0, 0, "a", "b"), batchOf(2, 0, "c", "d", "e"), batchOf(5, 0, "f")},
			5, []string{"1 b", "2 c", "3 d"}},
		"empty batches": {all, nil, []batch{batchOf(0, 0, "a").emptied(), batchOf(1, 0, "b").emptied(), batchOf(7, 0, "c"),
			batchOf(8, 0, "d", "e").emptied()}, 10, []string{"7 c"}},
		"a cut header": {all, nil, []batch{batchOf(0, 0, "a"), batchOf(1, 0, "b")[:30]}, 1, []string{"0 a"}},
		"a cut batch":  {all, nil, []batch{batchOf(0, 0, "a"), batchOf(1, 0, "b")[:headerSize+1]}, 1, []string{"0 a"}},
		"transactions": {all, []transaction{{7, 5}, {7, 0}}, []batch{
			batchOf(0, 0, "a").marked(transactionalBit, 7), batchOf(1, 0, "b").marked(transactionalBit, 8),
			batchOf(2, 0, "").marked(transactionalBit|controlBit, 7), batchOf(3, 0, "c").marked(transactionalBit, 7),
			batchOf(4, 0, "").marked(transactionalBit|controlBit, 7), batchOf(5, 0, "d").marked(transactionalBit, 7),
		}, 6, []string{"1 b", "3 c"}},
		"damage": {all, nil, []batch{batchOf(0, 0, "a"), damaged, batchOf(3, 0, "d")}, 4,
			[]string{"0 a", "the batch of offsets 1 to 2 cannot be read: its checksum is wrong", "3 d"}},
		"past the limit": {all, nil, []batch{bomb.marked(uint16(compress.Snappy), -1)}, 1,
			[]string{"the batch of offsets 0 to 0 cannot be read: it expands to more than 256 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			p, got, err := readRecords(c.wanted, c.aborted, slices.Concat(c.batches...))
			Check(t, err)
			Check(t, p.err)
			if wantLines(t, got, c.want...); p.next != c.next {
				t.Fatalf("the next offset is %d, want %d", p.next, c.next)
			}
		})
	}
}

func TestOldMessageFormat(t *testing.T) {
	old := batchOf(5, 0, "a")
	old[magicAt] = 1
	p, _, err := readRecords(span{0, endless}, nil, old)
	Check(t, err)
	WantError(t, p.err, "offset 5 is in message format 1")
}

func TestBatchesReadBack(t *testing.T) {
	field := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 300))
	records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) record {
		return record{field.Draw(t, "key"), field.Draw(t, "value"), rapid.Int64Range(0, 1<<43).Draw(t, "time"), 0}
	}), 1, 50)
	for seed := range 200 {
		want := records.Example(seed)
		b := Must(appendBatch(nil, want, compress.Compression(seed%len(compressions))))
		b.sign(identity{})
		var got []record
		for _, m := range (&chunk{wanted: span{0, endless}, batches: b}).unpack() {
			got = append(got, record{m.Key, m.Value, m.Time / nanosPerMilli, 0})
		}
		wantLines(t, []string{fmt.Sprintf("%#v", got)}, fmt.Sprintf("%#v", want))
	}
}

func FuzzBatches(f *testing.F) {
	for compression := range compressions {
		f.Add([]byte(slices.Concat(batchOf(0, compress.Compression(compression), "a", `{"n":1}`), batchOf(2, 0, "b").emptied())))
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		// Right checksums let the input reach the records.
		records = bytes.Clone(records)
		for b := batch(records); len(b) >= headerSize && b.size() >= headerSize && b.size() <= len(b); b = b[b.size():] {
			be.PutUint32(b[checksumAt:], b[:b.size()].checksum())
		}
		p, _, err := readRecords(span{1, endless}, []transaction{{0, 1}}, records)
		if Check(t, err); p.next < 1 {
			t.Fatalf("the next offset went back to %d", p.next)
		}
	})
}

func TestWaitingChunksHoldNoUnpackedRecords(t *testing.T) {
	used := newChunk(0, span{0, endless})
	used.unpack()
	used.release()
	if next := newChunk(0, span{0, endless}); next.unpacked != nil {
		t.Fatal("a chunk has buffers before it is unpacked")
	}
}
