package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

// maxDecimal bounds a decimal's bytes and its scale, as printing one takes more than linear time.
const maxDecimal = 1000

var errCutShort = errors.New("it ends too soon")

func (s *avroSchema) appendJSON(dst, body []byte) ([]byte, error) {
	dst, err := s.root.appendJSON(dst, body)
	if err != nil {
		return dst, fmt.Errorf("the message does not fit its Avro schema: %w", err)
	}
	return dst, nil
}

func (n *node) appendJSON(dst, body []byte) ([]byte, error) {
	r := avroReader{in: body, limit: len(dst) + codec.MaxRowSize}
	if dst = r.value(dst, n, 0); r.err == nil && len(r.in) > 0 {
		r.err = fmt.Errorf("%d bytes are left over", len(r.in))
	}
	return dst, r.err
}

// avroReader keeps the first error. After that it reads zeros.
type avroReader struct {
	in  []byte
	err error
	// limit bounds the output, which values that take no input could otherwise grow without end.
	limit int
}

func (r *avroReader) fail(err error) {
	if r.in = nil; r.err == nil {
		r.err = err
	}
}

func (r *avroReader) long() int64 {
	value, n := binary.Varint(r.in)
	if n == 0 {
		r.fail(errCutShort)
	} else if n < 0 {
		r.fail(errors.New("a number has more than 64 bits"))
	}
	r.in = r.in[max(n, 0):]
	return value
}

// take reads some bytes; or, given -1, as many as the input says.
func (r *avroReader) take(size int) []byte {
	n := int64(size)
	if size < 0 {
		n = r.long()
	}
	if uint64(n) > uint64(len(r.in)) {
		r.fail(errCutShort)
		return nil
	}
	data := r.in[:n]
	r.in = r.in[n:]
	return data
}

// choice reads an index below a count, or gives -1.
func (r *avroReader) choice(count int, of string) int {
	index := r.long()
	if uint64(index) >= uint64(count) {
		r.fail(fmt.Errorf("it names member %d of %s that has %d", index, of, count))
		return -1
	}
	return int(index)
}

func (r *avroReader) text(dst []byte) []byte {
	data := r.take(-1)
	if !utf8.Valid(data) {
		r.fail(errNotUTF8)
	}
	return scalar.AppendJSONString(dst, column.Borrow(data))
}

func (r *avroReader) value(dst []byte, n *node, depth int) []byte {
	switch n.kind {
	case nullNode:
		return append(dst, "null"...)
	case booleanNode:
		if data := r.take(1); len(data) == 1 {
			return strconv.AppendBool(dst, data[0] != 0)
		}
	case longNode:
		return scalar.AppendInt(dst, r.long())
	case floatNode:
		if data := r.take(4); len(data) == 4 {
			return appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), 32)
		}
	case doubleNode:
		if data := r.take(8); len(data) == 8 {
			return appendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(data)), 64)
		}
	case stringNode:
		return r.text(dst)
	case bytesNode:
		return appendBytes(dst, r.take(n.size))
	case decimalNode:
		return r.decimal(dst, r.take(n.size), n.scale)
	case instantNode, intervalNode:
		return r.time(dst, n)
	case enumNode:
		if i := r.choice(len(n.symbols), "an enum"); i >= 0 {
			return append(dst, n.symbols[i]...)
		}
	case unionNode:
		if i := r.choice(len(n.inner), "a union"); i >= 0 {
			return r.value(dst, n.inner[i], depth)
		}
	default:
		if depth == maxDepth {
			r.fail(errTooDeep)
		} else if n.kind == recordNode {
			return r.record(dst, n, depth+1)
		} else {
			return r.collection(dst, n, depth+1)
		}
	}
	return dst
}

// stopped reports whether reading cannot go on.
func (r *avroReader) stopped(dst []byte) bool {
	if len(dst) > r.limit {
		r.fail(errTooLarge)
	}
	return r.err != nil
}

func (r *avroReader) record(dst []byte, n *node, depth int) []byte {
	dst = append(dst, '{')
	for i := 0; i < len(n.fields) && !r.stopped(dst); i++ {
		f := &n.fields[i]
		if dst = append(dst, f.key...); f.constant != nil {
			dst = append(dst, f.constant...)
		} else if dst = r.value(dst, f.node, depth); r.err != nil && depth == 1 {
			r.err = fmt.Errorf("field %s: %w", f.name, r.err)
		}
		dst = append(dst, ',')
	}
	return closeWith(dst, '}')
}

func (r *avroReader) collection(dst []byte, n *node, depth int) []byte {
	brackets := "[]"
	if n.kind == mapNode {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for count := r.long(); count != 0; count = r.long() {
		if count < 0 {
			// Such a block also gives its size in bytes.
			count = -count
			r.long()
		}
		for ; count != 0 && !r.stopped(dst); count-- {
			if n.kind == mapNode {
				dst = append(r.text(dst), ':')
			}
			dst = append(r.value(dst, n.inner[0], depth), ',')
		}
	}
	return closeWith(dst, brackets[1])
}

func (r *avroReader) time(dst []byte, n *node) []byte {
	count := r.long()
	var seconds, nanos int64
	if perSecond := int64(time.Second / n.unit); perSecond > 0 {
		seconds, nanos = count/perSecond, count%perSecond*int64(n.unit)
	} else if seconds = count * int64(n.unit/time.Second); count != int64(int32(count)) {
		r.fail(errors.New("a date has more than 32 bits"))
	}
	if n.kind == instantNode {
		return appendInstant(dst, seconds, nanos)
	}
	dst, err := appendInterval(dst, seconds, nanos)
	if err != nil {
		r.fail(err)
	}
	return dst
}

// decimal takes a big-endian integer in two's complement.
func (r *avroReader) decimal(dst, data []byte, scale int) []byte {
	if len(data) == 0 || len(data) > maxDecimal || scale > maxDecimal {
		r.fail(fmt.Errorf("a decimal must have 1 to %d bytes, and at most as many places", maxDecimal))
		return dst
	}
	var scratch [24]byte
	var digits []byte
	if len(data) <= 8 {
		n := int64(int8(data[0]))
		for _, b := range data[1:] {
			n = n<<8 | int64(b)
		}
		digits = strconv.AppendInt(scratch[:0], n, 10)
	} else {
		n := new(big.Int).SetBytes(data)
		if data[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		digits = n.Append(nil, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}
