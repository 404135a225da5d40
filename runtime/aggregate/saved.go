package aggregate

import (
	"encoding/binary"
	"errors"
	"math/big"
	"slices"

	"github.com/weir-cql/weir/runtime/column"
)

// A saved state is a sequence of integers and texts. An integer is a zigzag varint. A text is its
// length and its bytes. A big integer is its sign and, as a text, its big-endian magnitude.

var errDamaged = errors.New("the saved state of an aggregate is damaged")

func appendInt(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

func appendText(dst []byte, text string) []byte {
	return append(appendInt(dst, int64(len(text))), text...)
}

func appendBig(dst []byte, n *big.Int) []byte {
	size := (n.BitLen() + 7) / 8
	dst = appendInt(appendInt(dst, int64(n.Sign())), int64(size))
	dst = slices.Grow(dst, size)[:len(dst)+size]
	n.FillBytes(dst[len(dst)-size:])
	return dst
}

// reader reads a saved state. After a fault it gives zeros.
type reader struct {
	rest   string
	failed bool
}

func (r *reader) more() bool { return r.rest != "" }

func (r *reader) fail() { r.rest, r.failed = "", true }

func (r *reader) int() int64 {
	n, size := binary.Varint(column.Bytes(r.rest))
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// within reads an integer that must be in a range.
func (r *reader) within(low, high int) int {
	n := r.int()
	if n < int64(low) || n > int64(high) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) text() string {
	size := r.within(0, len(r.rest)-1)
	if size > len(r.rest) {
		r.fail()
		return ""
	}
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}

// big reads a big integer, times a sign.
func (r *reader) big(z *big.Int, sign int64) {
	sign *= r.int()
	if z.SetBytes(column.Bytes(r.text())); sign < 0 {
		z.Neg(z)
	}
}
