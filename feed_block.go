package weir

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

// head starts a block, whose rows follow in the form of column.Coder.
type head struct {
	// stamp is the rows' time on the engine's clock, or column.Dawn if they have their steps already: those of a query, and of small sends.
	stamp, virtual int64
	// first counts the engine's rows before these, and script is the request that inserted them, or 0.
	first, script int64
	place         string
	// newest has, for a table, the time that each stream with TIMESTAMP BY had reached.
	newest []int64
}

const headNumbers = 4

var coders = sync.Pool{New: func() any { return new(column.Coder) }}

func (h head) appendTo(block []byte) []byte {
	for _, n := range [headNumbers]int64{h.stamp, h.virtual, h.first, h.script} {
		block = binary.LittleEndian.AppendUint64(block, uint64(n))
	}
	return block
}

// undated heads the rows of a query.
var undated = head{stamp: column.Dawn, virtual: column.Dawn}

func appendBlock(block []byte, h head, rows *column.Batch) []byte {
	coder := coders.Get().(*column.Coder)
	defer coders.Put(coder)
	return coder.Append(store.AppendField(h.appendTo(block), h.place), rows)
}

func decodeBlock(block []byte, rows *column.Batch) (h head, err error) {
	coder := coders.Get().(*column.Coder)
	defer coders.Put(coder)
	for _, n := range [headNumbers]*int64{&h.stamp, &h.virtual, &h.first, &h.script} {
		*n, block = int64(binary.LittleEndian.Uint64(block)), block[8:]
	}
	place, block := store.CutField(block)
	for block, err = coder.Decode(block, rows); len(block) >= 8; block = block[8:] {
		h.newest = append(h.newest, int64(binary.LittleEndian.Uint64(block)))
	}
	h.place = string(place)
	return h, err
}

// seq returns the Seq of a row, by its number among all of the engine's. No gate hides it.
func seq(row int64) int64 { return operator.InsertedSeq(1, int(row)) }

// origin says where a block's row came from. A sent one goes by its number, since the blocks depend on timing.
func (h head) origin(block uint64, row int, step column.Step) string {
	if h.place != "" {
		return h.place
	} else if step.Seq != 0 {
		return fmt.Sprint("event ", (step.Seq-seq(0))/(seq(1)-seq(0))+1)
	}
	return fmt.Sprintf("batch %d, row %d", block+1, row+1)
}

// reached returns how far some streams with TIMESTAMP BY had come when a table changed.
func (h head) reached(streams []*feed) int64 {
	time := column.Dawn
	for i := 0; i+1 < len(h.newest); i += 2 {
		if slices.ContainsFunc(streams, func(f *feed) bool { return f.id == h.newest[i] }) {
			time = max(time, h.newest[i+1])
		}
	}
	return time
}
