package column

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weir-cql/weir/lang"
)

// A batch as bytes is its steps' times, their sequence numbers, its signs and its ranks, each as a
// list of integers; then the number of columns; and for each column three bytes of type, its NULL
// marks as a list of bytes, and its values.
//
// A list starts with its length as a varint. Integers follow as their least (8 bytes), a width
// (1 byte), and each one's excess in that many bytes. Doubles are 8 bytes each. Texts are their
// lengths as a list of integers, and then their bytes. All numbers are little-endian.

// ErrDamaged says that bytes are not those of a batch.
var ErrDamaged = errors.New("the saved rows are damaged")

// Coder turns batches into bytes and back. The zero Coder is ready; one goroutine uses it.
type Coder struct {
	numbers []int64
	rest    []byte
	damaged bool
}

// Append adds a batch to dst.
func (c *Coder) Append(dst []byte, b *Batch) []byte {
	c.numbers = Sized(c.numbers, b.Len())
	for i, step := range b.Steps {
		c.numbers[i] = step.Time
	}
	dst = appendInts(dst, c.numbers)
	for i, step := range b.Steps {
		c.numbers[i] = step.Seq
	}
	dst = appendInts(dst, c.numbers)
	for i, sign := range b.Signs {
		c.numbers[i] = int64(sign)
	}
	dst = appendInts(appendInts(dst, c.numbers[:len(b.Signs)]), b.Ranks)
	dst = binary.AppendUvarint(dst, uint64(len(b.Columns)))
	for i := range b.Columns {
		dst = c.appendVector(dst, &b.Columns[i])
	}
	return dst
}

func (c *Coder) appendVector(dst []byte, v *Vector) []byte {
	dst = append(dst, byte(v.Type.Kind), byte(v.Type.Precision), byte(v.Type.Scale))
	dst = binary.AppendUvarint(dst, uint64(len(v.Nulls)))
	for _, null := range v.Nulls {
		if null {
			dst = append(dst, 1)
		} else {
			dst = append(dst, 0)
		}
	}
	switch v.Layout() {
	case IntLayout:
		dst = appendInts(dst, v.Ints)
	case FloatLayout:
		dst = Grow(binary.AppendUvarint(dst, uint64(len(v.Floats))), 8*len(v.Floats))
		for _, f := range v.Floats {
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
		}
	case TextLayout:
		c.numbers = Sized(c.numbers, len(v.Texts))
		total := 0
		for i, text := range v.Texts {
			c.numbers[i], total = int64(len(text)), total+len(text)
		}
		dst = Grow(appendInts(dst, c.numbers), total)
		for _, text := range v.Texts {
			dst = append(dst, text...)
		}
	}
	return dst
}

// wordPadding ends a list of integers, so that each can be moved as 8 bytes.
const wordPadding = 8

func appendInts(dst []byte, ints []int64) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(ints)))
	if len(ints) == 0 {
		return dst
	}
	least, most := ints[0], ints[0]
	for _, n := range ints {
		least, most = min(least, n), max(most, n)
	}
	width := 0
	for span := uint64(most - least); span > 0; span >>= 8 {
		width++
	}
	dst = append(binary.LittleEndian.AppendUint64(dst, uint64(least)), byte(width))
	start := len(dst)
	dst = Extend(dst, width*len(ints)+wordPadding)
	for i := 0; width > 0 && i < len(ints); i++ {
		binary.LittleEndian.PutUint64(dst[start+i*width:], uint64(ints[i]-least))
	}
	return dst
}

// Decode reads a batch from the start of src into b, whose memory it reuses, and returns the rest of src.
func (c *Coder) Decode(src []byte, b *Batch) ([]byte, error) {
	c.rest, c.damaged = src, false
	c.numbers = c.ints(c.numbers)
	b.Steps = Sized(b.Steps, len(c.numbers))
	for i, time := range c.numbers {
		b.Steps[i].Time = time
	}
	c.numbers = c.ints(c.numbers)
	for i, seq := range c.numbers[:min(len(c.numbers), b.Len())] {
		b.Steps[i].Seq = seq
	}
	c.numbers, b.Signs = c.ints(c.numbers), b.Signs[:0]
	for _, sign := range c.numbers {
		b.Signs = append(b.Signs, int8(sign))
	}
	b.Ranks = c.ints(b.Ranks)
	if width := c.length(); width > len(c.rest) {
		return nil, ErrDamaged
	} else if width != len(b.Columns) {
		b.Columns = make([]Vector, width)
	}
	for i := range b.Columns {
		c.vector(&b.Columns[i])
		c.damaged = c.damaged || b.Columns[i].Layout() != NoLayout && b.Columns[i].Len() != b.Len()
	}
	if c.damaged {
		return nil, ErrDamaged
	}
	return c.rest, nil
}

func (c *Coder) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.damaged = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *Coder) length() int {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 || n > math.MaxInt32 {
		c.take(-1)
		return 0
	}
	c.take(size)
	return int(n)
}

func (c *Coder) ints(into []int64) []int64 {
	n := c.length()
	if n == 0 {
		return into[:0]
	}
	head := c.take(9)
	if head == nil {
		return into[:0]
	}
	least, width := int64(binary.LittleEndian.Uint64(head)), int(head[8])
	packed := c.take(width*n + wordPadding)
	if packed == nil {
		return into[:0]
	}
	into = Sized(into, n)
	mask := uint64(1)<<(8*width) - 1
	for i := range into {
		into[i] = least + int64(binary.LittleEndian.Uint64(packed[i*width:])&mask)
	}
	return into
}

func (c *Coder) vector(v *Vector) {
	v.Truncate(0)
	head := c.take(3)
	if head == nil || int(head[0]) >= len(layouts) {
		c.take(-1)
		return
	}
	v.Type = lang.Type{Kind: lang.Kind(head[0]), Precision: int8(head[1]), Scale: int8(head[2])}
	for _, null := range c.take(c.length()) {
		v.Nulls = append(v.Nulls, null == 1)
	}
	switch v.Layout() {
	case IntLayout:
		v.Ints = c.ints(v.Ints)
	case FloatLayout:
		packed := c.take(8 * c.length())
		v.Floats = Sized(v.Floats, len(packed)/8)
		for i := range v.Floats {
			v.Floats[i] = math.Float64frombits(binary.LittleEndian.Uint64(packed[8*i:]))
		}
	case TextLayout:
		c.texts(v)
	}
}

func (c *Coder) texts(v *Vector) {
	c.numbers = c.ints(c.numbers)
	total := 0
	for _, size := range c.numbers {
		c.damaged = c.damaged || size < 0 || size > int64(len(c.rest))
		total += int(size)
	}
	if all := string(c.take(total)); !c.damaged {
		v.Texts = Sized(v.Texts, len(c.numbers))
		for i, size := range c.numbers {
			v.Texts[i], all = all[:size], all[size:]
		}
	}
}
