package codec

import (
	"github.com/weir-cql/weir/runtime/column"
)

// bind finds the slot of each cell, and reports whether all are known.
func (s *csvSyntax) bind() bool {
	for _, name := range s.names[len(s.slots):] {
		slot := s.keys.known(name)
		if slot == nil {
			return false
		}
		s.slots = append(s.slots, slot)
	}
	return true
}

// cellEnd returns the first stop, control character or non-ASCII byte from i on. Each byte of
// stops is the stop.
func (in input) cellEnd(i int, stops uint64) int {
	for ; ; i += 8 {
		w := in.word(i)
		if mask := ((w - 0x0e*ones) | ((w ^ stops) - ones) | w) & highs; mask != 0 {
			return i + firstMarked(mask)
		}
	}
}

// textEnd is cellEnd that goes on over tabs and UTF-8.
func (in input) textEnd(i int, stop byte) int {
	for {
		i = in.cellEnd(i, uint64(stop)*ones)
		if c := in.byte(i); c == '\t' && stop != '\t' {
			i++
		} else if c < 0x80 {
			return i
		} else if end := in.runeEnd(i); end >= 0 {
			i = end
		} else {
			return i
		}
	}
}

func (s *csvSyntax) scan(data []byte, at int) int {
	if !s.bind() {
		return at
	}
	in, w := inputOf(data), s.rows
	delimiter, stops, mark := s.delimiter, uint64(s.delimiter)*ones, byte('.')
	if s.numbers == decimalComma {
		mark = ','
	}
	// These dialects need a look at every cell.
	careful := s.null != "" || s.spaced || mark == delimiter
	for w.row < w.room && !s.mayBeEmpty(in, at) {
		w.begin()
		i := at
		for n, slot := range s.slots {
			// A cell that starts with a space, quote or apostrophe is left to convert.
			var end int
			first := in.byte(i)
			if first <= '\'' || first == delimiter || careful {
				goto convert
			}
			switch slot.action {
			case checkInt:
				if end = in.digitsEnd(i); uint(end-i-1) < 18 && first != '0' && s.endsCell(in.byte(end)) {
					goto done
				}
			case keepInt, keepEpoch:
				var value int64
				if value, end = in.integer(i); end < 0 || !s.endsCell(in.byte(end)) {
					break
				}
				if slot.action == keepInt && w.claim(slot) {
					slot.vector.Ints[w.row] = value
					goto done
				}
				if slot.action == keepEpoch && uint64(value) <= uint64(slot.limit) && w.claim(slot) {
					w.putEpoch(slot, value)
					goto done
				}
			case checkFloat:
				if _, end = in.decimal(i, mark); end >= 0 && s.endsCell(in.byte(end)) {
					goto done
				}
			case keepFloat:
				var value float64
				if value, end = in.decimal(i, mark); end >= 0 && s.endsCell(in.byte(end)) && w.claim(slot) {
					slot.vector.Floats[w.row] = value
					goto done
				}
			case checkText, skipValue:
				if end = in.cellEnd(i, stops); !s.endsCell(in.byte(end)) {
					end = in.textEnd(end, delimiter)
				}
				goto done
			case keepText:
				if end = in.cellEnd(i, stops); first != '\\' && s.endsCell(in.byte(end)) && w.claim(slot) {
					slot.vector.Texts[w.row] = w.arena.String(data[i:end])
					goto done
				}
			}
		convert:
			if end = s.convert(slot, data, i); end < 0 {
				return at
			}
		done:
			if i = end; n+1 < len(s.slots) {
				if in.byte(i) != delimiter {
					return at
				}
				i++
			}
		}
		if in.byte(i) == delimiter {
			i++
		}
		if in.byte(i) == '\r' {
			i++
		}
		if in.byte(i) != '\n' || w.filled != len(w.kept) && !w.complete() {
			return at
		}
		w.commit(at)
		at = i + 1
	}
	return at
}

func (d *dialect) endsCell(c byte) bool { return c == d.delimiter || c == '\n' || c == '\r' }

// mayBeEmpty reports whether the line at i has only delimiters and white space.
func (d *dialect) mayBeEmpty(in input, i int) bool {
	for c := in.byte(i); c == d.delimiter || c == ' ' || c == '\t'; c = in.byte(i) {
		i++
	}
	return in.byte(i) < ' ' || d.spaced && in.byte(i) >= 0x80
}

// convert takes any cell at i that stays on its line, and returns its end or -1.
func (s *csvSyntax) convert(slot *slot, data []byte, i int) int {
	in := inputOf(data)
	if s.spaced {
		for in.byte(i) == ' ' {
			i++
		}
		// The library also trims tabs and Unicode's other spaces.
		if c := in.byte(i); c == '\t' || c == 0xc2 || c-0xe1 < 3 {
			return -1
		}
	}
	var text []byte
	var end int
	quoted := in.byte(i) == '"'
	if quoted {
		text, end = s.unquote(data, i+1)
	} else {
		end = in.textEnd(i, s.delimiter)
		text = data[i:end]
	}
	if end < 0 || !s.endsCell(in.byte(end)) || !s.rows.accept(slot, s.token(column.Borrow(text), quoted)) {
		return -1
	}
	return end
}

// unquote reads a quoted cell whose text starts at i. The end is -1 if it does not stay on its line.
func (s *csvSyntax) unquote(data []byte, i int) (text []byte, end int) {
	in := inputOf(data)
	s.unescaped = s.unescaped[:0]
	for {
		if end = in.textEnd(i, '"'); in.byte(end) != '"' {
			return nil, -1
		}
		if in.byte(end+1) != '"' {
			break
		}
		s.unescaped, i = append(s.unescaped, data[i:end+1]...), end+2
	}
	if len(s.unescaped) == 0 {
		return data[i:end], end + 1
	}
	s.unescaped = append(s.unescaped, data[i:end]...)
	return s.unescaped, end + 1
}
