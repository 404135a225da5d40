package codec

// fastDepth is how deep the fast path follows nested values. The slow path takes 10,000 levels.
const fastDepth = 64

func (s *jsonSyntax) skipSpace(in input, i int) int {
	for in.byte(i) <= ' ' && isSpace(in.byte(i)) && (s.document || in.byte(i) != '\n') {
		i++
	}
	return i
}

func isHex(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 }

// stringEnd checks the rest of a string, and returns the offset after its closing quote or -1.
func (in input) stringEnd(i int) int {
	for i >= 0 {
		i = in.plainEnd(i)
		switch c := in.byte(i); {
		case c == '"':
			return i + 1
		case c != '\\':
			i = in.runeEnd(i)
			continue
		}
		switch in.byte(i + 1) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		case 'u':
			if !isHex(in.byte(i+2)) || !isHex(in.byte(i+3)) || !isHex(in.byte(i+4)) || !isHex(in.byte(i+5)) {
				return -1
			}
			i += 6
		default:
			return -1
		}
	}
	return -1
}

// numberEnd checks a number, and returns its end or -1.
func (in input) numberEnd(i int) int {
	if in.byte(i) == '-' {
		i++
	}
	end := in.digitsEnd(i)
	if end == i || in.byte(i) == '0' && end > i+1 {
		return -1
	}
	if in.byte(end) == '.' {
		if i, end = end+1, in.digitsEnd(end+1); end == i {
			return -1
		}
	}
	if in.byte(end)|0x20 == 'e' {
		if i = end + 1; in.byte(i) == '+' || in.byte(i) == '-' {
			i++
		}
		if end = in.digitsEnd(i); end == i {
			return -1
		}
	}
	return end
}

// The literals as the low bytes of a word.
const (
	nullWord  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)

// valueEnd checks any value, and returns its end or -1.
func (s *jsonSyntax) valueEnd(in input, i, depth int) int {
	switch w := in.word(i); {
	case byte(w) == '"':
		return in.stringEnd(i + 1)
	case byte(w) <= '9':
		return in.numberEnd(i)
	case byte(w) == '{' || byte(w) == '[':
		return s.nestedEnd(in, i, depth+1)
	case uint32(w) == nullWord || uint32(w) == trueWord:
		return i + 4
	case w&(1<<40-1) == falseWord:
		return i + 5
	}
	return -1
}

func (s *jsonSyntax) nestedEnd(in input, i, depth int) int {
	closer := in.byte(i) + 2 // ] and } each come two after their opener
	if depth > fastDepth {
		return -1
	}
	if i = s.skipSpace(in, i+1); in.byte(i) == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			if in.byte(i) != '"' {
				return -1
			}
			if i = in.stringEnd(i + 1); i < 0 {
				return -1
			}
			if i = s.skipSpace(in, i); in.byte(i) != ':' {
				return -1
			}
			i = s.skipSpace(in, i+1)
		}
		if i = s.valueEnd(in, i, depth); i < 0 {
			return -1
		}
		if i = s.skipSpace(in, i); in.byte(i) == closer {
			return i + 1
		}
		if in.byte(i) != ',' {
			return -1
		}
		i = s.skipSpace(in, i+1)
	}
}
