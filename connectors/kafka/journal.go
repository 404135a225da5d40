package kafka

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"github.com/klauspost/compress/s2"

	"github.com/weir-cql/weir/connectors/saved"
)

// journalBlock is how many bytes of records are compressed together.
const journalBlock = 256 << 10

// journal keeps a transaction's records, so that they can be sent again. It is a run of Snappy blocks, each after its
// length. In a block, a record is its partition, its time less that of the one before, its key and its value.
type journal struct {
	blocks [][]byte
	size   int
	// open is not compressed yet, and millis is the time of its last record.
	open, scratch []byte
	millis        int64
}

func (j *journal) empty() bool { return j.size+len(j.open) == 0 }

func (j *journal) add(records []record) {
	for _, r := range records {
		open := binary.AppendVarint(binary.AppendVarint(j.open, int64(r.partition)), r.millis-j.millis)
		open = append(appendLength(open, r.key), r.key...)
		if j.open, j.millis = append(appendLength(open, r.value), r.value...), r.millis; len(j.open) >= journalBlock {
			j.seal()
		}
	}
}

func (j *journal) seal() {
	if len(j.open) > 0 {
		j.scratch = s2.EncodeSnappy(j.scratch[:cap(j.scratch)], j.open)
		block := append(appendLength(nil, j.scratch), j.scratch...)
		j.blocks, j.size, j.open, j.millis = append(j.blocks, block), j.size+len(block), j.open[:0], 0
	}
}

// appendTo adds the stored form, which the journal then shares.
func (j *journal) appendTo(head []byte) []byte {
	j.seal()
	all := bytes.Join(append([][]byte{head}, j.blocks...), nil)
	j.load(all[len(head):])
	return all
}

func (j *journal) load(stored []byte) { j.blocks, j.size = [][]byte{stored}, len(stored) }

func (j *journal) clear() { j.blocks, j.size, j.open, j.millis = nil, 0, j.open[:0], 0 }

// replay hands over all records in order, a few blocks at a time.
func (j *journal) replay(use func([]record) error) error {
	const blocksAtOnce = 16
	j.seal()
	var records []record
	count := 0
	for _, rest := range j.blocks {
		for len(rest) > 0 {
			var block []byte
			var err error
			if block, rest, _ = cutBytes(rest); block == nil {
				return saved.ErrDamaged
			}
			if records, err = appendRecords(records, block); err != nil {
				return saved.ErrDamaged
			}
			if count++; count%blocksAtOnce == 0 {
				if err := use(records); err != nil {
					return err
				}
				records = records[:0]
			}
		}
	}
	return use(records)
}

func appendRecords(records []record, block []byte) ([]record, error) {
	data, err := s2.Decode(nil, block)
	for millis := int64(0); len(data) > 0 && err == nil; {
		partition, rest, okPartition := cutVarint(data)
		delta, rest, okTime := cutVarint(rest)
		key, rest, okKey := cutBytes(rest)
		value, rest, okValue := cutBytes(rest)
		if !okPartition || !okTime || !okKey || !okValue || partition < 0 || partition > math.MaxInt32 {
			return nil, io.ErrUnexpectedEOF
		}
		data, millis = rest, millis+delta
		records = append(records, record{key: key, value: value, millis: millis, partition: int(partition)})
	}
	return records, err
}
