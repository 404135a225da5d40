package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

func textBuilders() map[string]builder {
	return map[string]builder{
		"CONCAT":       func(n *node) { concatenate(n, false) },
		"CONCAT_WS":    func(n *node) { concatenate(n, true) },
		"LENGTH":       measure(utf8.RuneCountInString),
		"OCTET_LENGTH": measure(func(s string) int { return len(s) }),
		"ASCII":        measure(firstCodePoint),
		"LOWER":        oneCase(unicode.ToLower),
		"UPPER":        oneCase(unicode.ToUpper),
		"INITCAP":      rewrite(capitalised),
		"TRIM":         trim(strings.Trim),
		"LTRIM":        trim(strings.TrimLeft),
		"RTRIM":        trim(strings.TrimRight),
		"CONTAINS":     textTest(strings.Contains),
		"STARTS_WITH":  textTest(strings.HasPrefix),
		"ENDS_WITH":    textTest(strings.HasSuffix),
		"SUBSTRING":    cut(substring),
		"SUBSTR":       cut(substr),
		"LEFT":         cut(func(s string, count, _ int64) (string, error) { return s[:offset(s, count)], nil }),
		"RIGHT":        cut(right),
		"INSTR":        position,
		"REPLACE":      replace,
		"TRANSLATE":    translate,
		"REVERSE":      rewrite(appendReversed),
		"REPEAT":       repeat,
		"LPAD":         func(n *node) { pad(n, true) },
		"RPAD":         func(n *node) { pad(n, false) },
		"SPLIT_PART":   splitPart,
		"SPLIT":        split,
		"CHR":          character,
		"MD5": rewrite(func(dst []byte, s string) []byte {
			sum := md5.Sum(column.Bytes(s))
			return hex.AppendEncode(dst, sum[:])
		}),
		"SHA256": rewrite(func(dst []byte, s string) []byte {
			sum := sha256.Sum256(column.Bytes(s))
			return hex.AppendEncode(dst, sum[:])
		}),
	}
}

func measure(f func(string) int) builder {
	return func(n *node) { n.ints(func(row int32) (int64, error) { return int64(f(n.textAt(0, row))), nil }) }
}

func rewrite(f func(dst []byte, s string) []byte) builder {
	return func(n *node) {
		n.writes(func(dst []byte, row int32) ([]byte, error) { return f(dst, n.textAt(0, row)), nil })
	}
}

func trim(f func(s, characters string) string) builder {
	return func(n *node) {
		n.texts(func(row int32) (string, error) { return f(n.textAt(0, row), n.textAt(1, row)), nil })
	}
}

func textTest(f func(s, part string) bool) builder {
	return func(n *node) { n.test(func(row int32) bool { return f(n.textAt(0, row), n.textAt(1, row)) }) }
}

// cut builds a function of a text and one or two integers.
func cut(f func(s string, a, b int64) (string, error)) builder {
	return func(n *node) {
		n.texts(func(row int32) (string, error) {
			return f(n.textAt(0, row), n.intAt(1, row), n.intAt(len(n.in)-1, row))
		})
	}
}

// oneCase maps each character, and those of ASCII by a table.
func oneCase(f func(rune) rune) builder {
	var ascii [utf8.RuneSelf]byte
	for c := range ascii {
		ascii[c] = byte(f(rune(c)))
	}
	return rewrite(func(dst []byte, s string) []byte {
		for _, r := range s {
			if r < utf8.RuneSelf {
				dst = append(dst, ascii[r])
			} else {
				dst = utf8.AppendRune(dst, f(r))
			}
		}
		return dst
	})
}

func capitalised(dst []byte, s string) []byte {
	before := ' '
	for _, r := range s {
		dst, before = utf8.AppendRune(dst, capitalise(r, before)), r
	}
	return dst
}

func capitalise(r, before rune) rune {
	if unicode.IsLetter(before) || unicode.IsDigit(before) || unicode.IsMark(before) {
		return unicode.ToLower(r)
	}
	return unicode.ToTitle(r)
}

func firstCodePoint(s string) int {
	if s == "" {
		return 0
	}
	r, _ := utf8.DecodeRuneInString(s)
	return int(r)
}

func character(n *node) {
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		code := n.intAt(0, row)
		if code < 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
			return nil, fmt.Errorf("%d is not the code point of a character", code)
		}
		return utf8.AppendRune(dst, rune(code)), nil
	})
}

func appendReversed(dst []byte, s string) []byte {
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return dst
}

func concatenate(n *node, withSeparator bool) {
	n.lenient(n.written(func(dst []byte, row int32) ([]byte, error) {
		parts, separator, between := n.in, "", ""
		if withSeparator {
			if parts[0].IsNull(int(row)) {
				n.null(row)
				return dst, nil
			}
			parts, separator = parts[1:], n.textAt(0, row)
		}
		for _, part := range parts {
			if !part.IsNull(int(row)) && len(dst) <= maxText {
				dst, between = append(append(dst, between...), part.Texts[row]...), separator
			}
		}
		return dst, nil
	}))
}

// offset is the number of bytes in the first count characters, or in all but the last -count.
func offset(s string, count int64) int {
	if count < 0 {
		count += int64(utf8.RuneCountInString(s))
	}
	if count < int64(len(s)) {
		for at := range s {
			if count <= 0 {
				return at
			}
			count--
		}
	}
	return len(s)
}

func right(s string, count, _ int64) (string, error) {
	if count == 0 || count == math.MinInt64 {
		return "", nil
	}
	return s[offset(s, -count):], nil
}

var errNegativeLength = errors.New("SUBSTRING cannot take a negative length")

func substring(s string, start, length int64) (string, error) {
	if length < 0 {
		return "", errNegativeLength
	}
	if start < 1 {
		start, length = 1, max(length+start, 1)-1
	}
	s = s[offset(s, start-1):]
	return s[:offset(s, length)], nil
}

func substr(s string, start, length int64) (string, error) {
	if start < 0 {
		if start += int64(utf8.RuneCountInString(s)) + 1; start < 1 {
			return "", nil
		}
	}
	return substring(s, max(start, 1), max(length, 0))
}

var errOccurrence = errors.New("positions and occurrences count from 1")

func position(n *node) {
	n.ints(func(row int32) (int64, error) {
		s, occurrence := n.textAt(0, row), n.intAt(3, row)
		if occurrence < 1 {
			return 0, errOccurrence
		}
		at := find(s, n.textAt(1, row), n.intAt(2, row), occurrence)
		if at < 0 {
			return 0, nil
		}
		return int64(utf8.RuneCountInString(s[:at])) + 1, nil
	})
}

// find gives the byte offset of an occurrence, or -1. Occurrences may overlap.
func find(s, part string, start, occurrence int64) int {
	if start == 0 || start < -int64(utf8.RuneCountInString(s)) {
		return -1
	}
	step := int(start>>63 | 1)
	for at := offset(s, start-int64(bit(start > 0))); at >= 0 && at <= len(s); at += step {
		if step < 0 {
			at = strings.LastIndex(s[:min(at+len(part), len(s))], part)
		} else if ahead := strings.Index(s[at:], part); ahead >= 0 {
			at += ahead
		} else {
			break
		}
		if occurrence--; occurrence == 0 {
			return at
		}
	}
	return -1
}

// pieces visits what lies between separators. An empty separator does not split.
func pieces(s, separator string, visit func(piece string) bool) {
	for more := true; more; {
		piece := s
		if more = separator != ""; more {
			piece, s, more = strings.Cut(s, separator)
		}
		more = visit(piece) && more
	}
}

func replace(n *node) {
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		between := ""
		pieces(n.textAt(0, row), n.textAt(1, row), func(piece string) bool {
			dst, between = append(append(dst, between...), piece...), n.textAt(2, row)
			return len(dst) <= maxText
		})
		return dst, nil
	})
}

func splitPart(n *node) {
	n.texts(func(row int32) (found string, _ error) {
		s, separator, index := n.textAt(0, row), n.textAt(1, row), n.intAt(2, row)
		if index == 0 {
			return "", errOccurrence
		}
		if index < 0 {
			index += int64(strings.Count(s, separator)*bit(separator != "")) + 2
		}
		pieces(s, separator, func(piece string) bool {
			if index--; index == 0 {
				found = piece
			}
			return index > 0
		})
		return found, nil
	})
}

func split(n *node) {
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		dst = append(dst, '[')
		if s := n.textAt(0, row); s != "" {
			pieces(s, n.textAt(1, row), func(piece string) bool {
				dst = scalar.AppendJSONString(separated(dst), piece)
				return len(dst) <= maxText
			})
		}
		return append(dst, ']'), nil
	})
}

func translate(n *node) {
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		old, replacements := n.textAt(1, row), n.textAt(2, row)
		for _, r := range n.textAt(0, row) {
			at := strings.IndexRune(old, r)
			if at < 0 {
				dst = utf8.AppendRune(dst, r)
				continue
			}
			rest := replacements[offset(replacements, int64(utf8.RuneCountInString(old[:at]))):]
			dst = append(dst, rest[:offset(rest, 1)]...)
		}
		return dst, nil
	})
}

func appendRepeated(dst []byte, s string, times int64) ([]byte, error) {
	if s == "" {
		return dst, nil
	}
	if times > int64(maxText/len(s)) {
		return nil, errTooLong
	}
	for range times {
		dst = append(dst, s...)
	}
	return dst, nil
}

func repeat(n *node) {
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		return appendRepeated(dst, n.textAt(0, row), n.intAt(1, row))
	})
}

func pad(n *node, onLeft bool) {
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		s, length, fill := n.textAt(0, row), max(n.intAt(1, row), 0), n.textAt(2, row)
		s = s[:offset(s, length)]
		missing, width := length-int64(utf8.RuneCountInString(s)), int64(max(utf8.RuneCountInString(fill), 1))
		before, after := s, ""
		if onLeft {
			before, after = "", s
		}
		dst, err := appendRepeated(append(dst, before...), fill, missing/width)
		return append(append(dst, fill[:offset(fill, missing%width)]...), after...), err
	})
}
