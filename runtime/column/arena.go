package column

import "unsafe"

// arenaBlock is large enough to make allocation rare, and small enough that one kept string pins little.
const arenaBlock = 16 << 10

// Arena makes many short strings with few allocations. It never reuses memory, so its strings
// stay valid. The zero value is ready.
type Arena struct{ block []byte }

// String copies bytes into a string.
func (a *Arena) String(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	if len(text) > cap(a.block)-len(a.block) {
		if len(text) > arenaBlock/4 {
			return string(text)
		}
		a.block = make([]byte, 0, arenaBlock)
	}
	start := len(a.block)
	a.block = append(a.block, text...)
	return unsafe.String(&a.block[start], len(text))
}

// Bytes views a string as bytes, which nobody may change.
func Bytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// Borrow views bytes as a string, which is valid only while they do not change.
func Borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
