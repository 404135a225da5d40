package store

import (
	"iter"
	"math"
	"math/bits"
)

// Span is the messages of a log from First up to End.
type Span struct{ First, End uint64 }

// From returns the span of a message and all later ones.
func From(first uint64) Span { return Span{first, math.MaxUint64} }

// Spans is a set of messages.
type Spans []Span

// With adds the messages from first up to end.
func (s Spans) With(first, end uint64) Spans {
	if last := len(s) - 1; last >= 0 && s[last].End == first {
		s[last].End = end
		return s
	}
	return append(s, Span{first, end})
}

// All gives each message's number.
func (s Spans) All() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, span := range s {
			for n := span.First; n < span.End; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Count returns the number of messages.
func (s Spans) Count() (count int) {
	for _, span := range s {
		count += int(span.End - span.First)
	}
	return count
}

// flags has a bit for each message of an extent. Those past its end are clear.
type flags []uint64

// words gives the index and the mask of each word with bits from first up to end.
func words(first, end int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for first < end {
			n := min(end-first, 64-first%64)
			if !yield(first/64, ^uint64(0)>>(64-n)<<(first%64)) {
				return
			}
			first += n
		}
	}
}

func (f flags) word(i int) uint64 {
	if i < len(f) {
		return f[i]
	}
	return 0
}

func (f flags) with(first, end int) flags {
	for i, mask := range words(first, end) {
		for len(f) <= i {
			f = append(f, 0)
		}
		f[i] |= mask
	}
	return f
}

// clear returns how many of the bits were set.
func (f flags) clear(first, end int) (count int) {
	for i, mask := range words(first, min(end, 64*len(f))) {
		count += bits.OnesCount64(f[i] & mask)
		f[i] &^= mask
	}
	return count
}

func (f flags) count() (count int) {
	for _, word := range f {
		count += bits.OnesCount64(word)
	}
	return count
}

// appendSpans adds the messages from first up to end that are in f and not in except. Bit 0 is message base.
func (f flags) appendSpans(spans Spans, except flags, first, end int, base uint64) Spans {
	for i, mask := range words(first, end) {
		for word := f.word(i) &^ except.word(i) & mask; word != 0; {
			from := bits.TrailingZeros64(word)
			to := from + bits.TrailingZeros64(^(word >> from))
			spans = spans.With(base+uint64(64*i+from), base+uint64(64*i+to))
			word = word >> to << to
		}
	}
	return spans
}
