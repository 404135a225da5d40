package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/weir-cql/weir/runtime/contract"
)

// A record of an edge is a byte for the version and a byte for its kind. Then come varints: its sender, and how many
// senders there are. It ends with a batch, or with a watermark's three times in nanoseconds, where 0 is none.
const (
	recordVersion = 1

	rowsRecord      = 0
	watermarkRecord = 1
)

// head says whose record it is.
type head struct{ sender, senders int }

func (h head) start(kind byte) []byte {
	return binary.AppendVarint(binary.AppendVarint([]byte{recordVersion, kind}, int64(h.sender)), int64(h.senders))
}

func (h head) watermark(w contract.Watermark) []byte {
	record := binary.AppendVarint(h.start(watermarkRecord), w.Time)
	for _, moment := range []time.Time{w.ReadAt, w.IdleAt} {
		if moment.IsZero() {
			moment = time.Unix(0, 0)
		}
		record = binary.AppendVarint(record, moment.UnixNano())
	}
	return record
}

// edgeRecord has a watermark, or else rows.
type edgeRecord struct {
	head
	watermark *contract.Watermark
	rows      []byte
}

// mostSenders is far above any topic's partitions, and keeps a damaged record from taking all memory.
const mostSenders = 1 << 20

var errRecord = errors.New("it is not a record that weir writes")

func parseRecord(data []byte) (r edgeRecord, err error) {
	if len(data) < 2 || data[0] == 0 {
		return r, errRecord
	} else if data[0] > recordVersion {
		return r, fmt.Errorf("it has format version %d, from a newer weir than this one", data[0])
	}
	kind, rest := data[1], data[2:]
	number := func() int64 {
		n, size := binary.Varint(rest)
		if size <= 0 {
			err, size = errRecord, 0
		}
		rest = rest[size:]
		return n
	}
	moment := func() time.Time {
		if nanos := number(); nanos != 0 {
			return time.Unix(0, nanos)
		}
		return time.Time{}
	}
	if r.head = (head{int(number()), int(number())}); r.sender < 0 || r.sender >= r.senders || r.senders > mostSenders {
		return r, errRecord
	}
	if r.rows = rest; kind == watermarkRecord {
		r.watermark = &contract.Watermark{Time: number(), ReadAt: moment(), IdleAt: moment()}
	}
	return r, err
}
