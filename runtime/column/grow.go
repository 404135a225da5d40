package column

import "unsafe"

// hugeAllocation is the size from which memory is asked for in huge pages. Touching it for the
// first time, and then at random, otherwise costs more than the work that it is for.
const hugeAllocation = 4 << 20

// Grow makes room for n more items. Unlike append, it doubles at any size, so large state leaves little garbage.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return regrow(s, n)
}

func regrow[T any](s []T, n int) []T {
	grown := make([]T, len(s), max(len(s)+n, 2*cap(s)))
	if size := cap(grown) * int(unsafe.Sizeof(*new(T))); size >= hugeAllocation {
		adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(grown))), size))
	}
	copy(grown, s)
	return grown
}

// Extend adds n zeros.
func Extend[T any](s []T, n int) []T {
	if n > cap(s)-len(s) {
		return regrow(s, n)[:len(s)+n]
	}
	s = s[:len(s)+n]
	clear(s[len(s)-n:])
	return s
}
