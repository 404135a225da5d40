package store

import "encoding/binary"

// A field, which blocks are made of, is a size in 4 bytes and that many bytes.
const fieldHead = 4

// StartField leaves room for the size of what is added next.
func StartField(dst []byte) []byte { return append(dst, 0, 0, 0, 0) }

// EndField ends the field that was started when dst had a length.
func EndField(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-fieldHead))
	return dst
}

// AppendField adds a whole field.
func AppendField(dst []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// CutField takes a field from the start of a block, whose checksum has been found right.
func CutField(data []byte) (field, rest []byte) {
	end := fieldHead + int(binary.LittleEndian.Uint32(data))
	return data[fieldHead:end:end], data[end:]
}
