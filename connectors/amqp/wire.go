package amqp

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"github.com/weir-cql/weir/runtime/column"
)

// The codes of AMQP's types. A code's first four bits give its width.
const (
	describedCode = 0x00
	nullCode      = 0x40
	trueCode      = 0x41
	falseCode     = 0x42
	uint0Code     = 0x43
	ulong0Code    = 0x44
	list0Code     = 0x45
	ubyteCode     = 0x50
	byteCode      = 0x51
	uint8Code     = 0x52
	ulong8Code    = 0x53
	int8Code      = 0x54
	long8Code     = 0x55
	booleanCode   = 0x56
	ushortCode    = 0x60
	shortCode     = 0x61
	uintCode      = 0x70
	intCode       = 0x71
	floatCode     = 0x72
	charCode      = 0x73
	decimal32Code = 0x74
	ulongCode     = 0x80
	longCode      = 0x81
	doubleCode    = 0x82
	timestampCode = 0x83
	decimal64Code = 0x84
	decimalCode   = 0x94
	uuidCode      = 0x98
	binaryCode    = 0xa0
	stringCode    = 0xa1
	symbolCode    = 0xa3
	listCode      = 0xc0
	mapCode       = 0xc1
	arrayCode     = 0xe0
	// wide turns the code of a type with a one-byte size into that with four bytes.
	wide = 0x10
)

var errMalformed = errors.New("it is not valid AMQP")

// value is an encoded value of any type. The zero value is absent, as a null is.
type value struct {
	// code is the narrow one for a type with a size.
	code byte
	// count is that of a list's, map's or array's items.
	count uint32
	// descriptor is set for a described value. One that is a symbol is in name.
	descriptor uint64
	name, data []byte
}

// readValue takes a value off the start of b.
func readValue(b []byte) (v value, rest []byte, err error) {
	if v, b, err = readConstructor(b); err != nil {
		return v, nil, err
	}
	return readData(v, b)
}

func readConstructor(b []byte) (v value, rest []byte, err error) {
	for len(b) > 1 && b[0] == describedCode {
		var d value
		if d, b, err = readData(value{code: b[1]}, b[2:]); err != nil {
			return v, nil, err
		}
		if v.descriptor != 0 || v.name != nil {
			continue
		} else if d.code == symbolCode {
			v.name = d.data
		} else {
			v.descriptor = d.uint()
		}
	}
	if len(b) == 0 {
		return v, nil, errMalformed
	}
	v.code = b[0]
	return v, b[1:], nil
}

func readData(v value, b []byte) (value, []byte, error) {
	class := v.code >> 4
	if class < 4 {
		return value{}, nil, errMalformed
	}
	width := [...]int{4: 0, 1, 2, 4, 8, 16, 1, 4, 1, 4, 1, 4}[class]
	if len(b) < width {
		return value{}, nil, errMalformed
	}
	if v.data, b = b[:width], b[width:]; v.code < binaryCode {
		return v, b, nil
	}
	size := v.uint()
	if v.code &^= wide; size > uint64(len(b)) || v.code >= listCode && size < uint64(width) {
		return value{}, nil, errMalformed
	}
	if v.data = b[:size:size]; v.code >= listCode {
		v.count, v.data = uint32(value{data: v.data[:width]}.uint()), v.data[width:]
	}
	return v, b[size:], nil
}

func (v value) isNull() bool { return v.code == 0 || v.code == nullCode }

func (v value) isText() bool { return v.code == stringCode || v.code == symbolCode }

// uint reads the data as an unsigned number.
func (v value) uint() (n uint64) {
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

// int reads the data as a signed number.
func (v value) int() int64 {
	spare := 64 - 8*min(len(v.data), 8)
	return int64(v.uint()<<spare) >> spare
}

func (v value) bool() bool { return v.code == trueCode || v.code == booleanCode && v.data[0] != 0 }

// text shares the data's memory.
func (v value) text() string { return column.Borrow(v.data) }

// items gives what a list, map or array holds, and stops after an error.
func (v value) items() iter.Seq2[value, error] {
	return func(yield func(value, error) bool) {
		var element, item value
		var err error
		rest := v.data
		if v.code == arrayCode && v.count > 0 {
			element, rest, err = readConstructor(rest)
		}
		for range v.count {
			if err == nil && v.code == arrayCode {
				item, rest, err = readData(element, rest)
			} else if err == nil {
				item, rest, err = readValue(rest)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// fields is the start of a list whose items have fixed places.
type fields [14]value

func (v value) fields(into *fields) (err error) {
	*into = fields{}
	rest := v.data
	for i := 0; i < min(int(v.count), len(into)) && err == nil; i++ {
		into[i], rest, err = readValue(rest)
	}
	return err
}

// encoded is one or more encoded values.
type encoded []byte

var null = encoded{nullCode}

func appendSized(dst []byte, code byte, text string) encoded {
	if len(text) <= math.MaxUint8 {
		return append(append(dst, code, byte(len(text))), text...)
	}
	return append(binary.BigEndian.AppendUint32(append(dst, code|wide), uint32(len(text))), text...)
}

func appendUint(dst []byte, n uint32) encoded {
	return binary.BigEndian.AppendUint32(append(dst, uintCode), n)
}

func appendWord(dst []byte, code byte, bits uint64) encoded {
	return binary.BigEndian.AppendUint64(append(dst, code), bits)
}

func appendBool(dst []byte, b bool) encoded {
	if b {
		return append(dst, trueCode)
	}
	return append(dst, falseCode)
}

func appendDescriptor(dst []byte, descriptor byte) encoded {
	return append(dst, describedCode, ulong8Code, descriptor)
}

// openCompound starts a list or map, and returns where closeCompound is to put its size and count.
func openCompound(dst []byte, code byte) (_ encoded, at int) {
	return appendWord(dst, code|wide, 0), len(dst) + 1
}

func closeCompound(dst []byte, at, count int) {
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	binary.BigEndian.PutUint32(dst[at+4:], uint32(count))
}

// The functions below build the frames that are sent seldom.

func text(s string) encoded       { return appendSized(nil, stringCode, s) }
func symbol(s string) encoded     { return appendSized(nil, symbolCode, s) }
func number(n uint32) encoded     { return appendUint(nil, n) }
func boolean(b bool) encoded      { return appendBool(nil, b) }
func pairs(kv ...encoded) encoded { return compound(nil, mapCode, kv) }

func described(descriptor byte, items ...encoded) encoded {
	return compound(appendDescriptor(nil, descriptor), listCode, items)
}

func compound(dst []byte, code byte, items []encoded) encoded {
	dst, at := openCompound(dst, code)
	for _, item := range items {
		dst = append(dst, item...)
	}
	closeCompound(dst, at, len(items))
	return dst
}

// symbols is an array of short names.
func symbols(names ...string) encoded {
	dst, at := openCompound(nil, arrayCode)
	dst = append(dst, symbolCode)
	for _, name := range names {
		dst = append(append(dst, byte(len(name))), name...)
	}
	closeCompound(dst, at, len(names))
	return dst
}
