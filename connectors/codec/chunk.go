package codec

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"sync"
)

// chunkSize keeps a chunk in a core's own cache while it is decoded.
const chunkSize = 256 << 10

// buffer is the memory of a chunk.
type buffer struct {
	bytes  []byte
	starts []int32
}

var buffers = sync.Pool{New: func() any { return &buffer{bytes: make([]byte, 0, chunkSize+slack)} }}

// newBuffer returns an empty buffer with room for size bytes and their slack.
func newBuffer(size int) *buffer {
	if size == chunkSize {
		return buffers.Get().(*buffer)
	}
	return &buffer{bytes: make([]byte, 0, size+slack)}
}

// room returns how many bytes of input fit.
func (b *buffer) room() int { return cap(b.bytes) - slack }

func (b *buffer) release() {
	if b != nil && b.room() == chunkSize {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}

// Chunk is a run of whole records.
type Chunk struct {
	// data is padded, and starts on a line of the named input.
	data   []byte
	name   string
	line   int
	layout *layout
	buffer *buffer
	// refusal, if set, says why data, which may be cut short, is one bad row.
	refusal string
	// notice is for the user to see when the chunk is decoded.
	notice string
}

// Size returns the number of bytes in the chunk.
func (c Chunk) Size() int { return len(c.data) }

// Release gives the chunk's memory up for reuse. A chunk that is never released stays valid.
func (c Chunk) Release() { c.buffer.release() }

// After returns the part of the chunk whose records start after a line, and whether there is any.
func (c Chunk) After(line int) (Chunk, bool) {
	for c.line <= line && len(c.data) > 0 {
		_, _, next := c.layout.record(c.data, 0, true)
		c.line += bytes.Count(c.data[:next], []byte("\n"))
		c.data = c.data[next:]
	}
	return c, len(c.data) > 0
}

// positions returns a function that names the line at an offset. It indexes lines when first asked.
func (c Chunk) positions() func(offset int) string {
	breaks := sync.OnceValue(func() (offsets []int) {
		for at := 0; ; {
			end, next := lineEnd(c.data, at, false)
			if next < 0 {
				return offsets
			}
			offsets, at = append(offsets, end), next
		}
	})
	return func(offset int) string {
		before, _ := slices.BinarySearch(breaks(), offset)
		return c.name + ":" + strconv.Itoa(c.line+before)
	}
}

// records gives the members of each well-formed record, by the slow path.
func (c Chunk) records() iter.Seq[[]member] {
	return func(yield func([]member) bool) {
		syntax := c.layout.newSyntax(nil, nil)
		for at := 0; at < len(c.data) && c.refusal == ""; {
			start, end, next := c.layout.record(c.data, at, true)
			if members, err := syntax.parse(c.data[start:end]); err == nil && !yield(members) {
				return
			}
			at = next
		}
	}
}
