package scalar

import (
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
)

// MaxDecimalDigits bounds the digits on either side of the point in a DECIMAL without a precision.
const MaxDecimalDigits = 1000

// number is a decimal text taken apart. Its digits are head and then tail, without zeros at either
// end, and its value is 0.digits × 10^point.
type number struct {
	negative   bool
	head, tail string
	point      int
}

func splitNumber(text string) (n number, ok bool) {
	text, n.negative = cutSign(strings.TrimSpace(text))
	n.head, text = cutDigits(text)
	if text != "" && text[0] == '.' {
		n.tail, text = cutDigits(text[1:])
	}
	if n.head == "" && n.tail == "" {
		return n, false
	}
	if text != "" {
		digits, _ := cutSign(text[1:])
		if digits, rest := cutDigits(digits); text[0]|0x20 != 'e' || digits == "" || rest != "" {
			return n, false
		}
		// On overflow this gives the nearest bound, which every caller refuses or rounds to zero.
		exponent, _ := strconv.ParseInt(text[1:], 10, 31)
		n.point = int(exponent)
	}
	n.head = strings.TrimLeft(n.head, "0")
	n.point += len(n.head)
	if n.head == "" {
		significant := strings.TrimLeft(n.tail, "0")
		n.point -= len(n.tail) - len(significant)
		n.tail = significant
	}
	if n.tail = strings.TrimRight(n.tail, "0"); n.tail == "" {
		n.head = strings.TrimRight(n.head, "0")
	}
	if n.head == "" && n.tail == "" {
		return number{}, true
	}
	return n, true
}

// places counts the digits after the point.
func (n number) places() int { return max(len(n.head)+len(n.tail)-n.point, 0) }

func (n number) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.head)+len(n.tail):
		return '0'
	case i < len(n.head):
		return n.head[i]
	}
	return n.tail[i-len(n.head)]
}

// append writes the number with a scale, rounded half away from zero.
func (n number) append(dst []byte, scale int) []byte {
	kept := n.point + scale
	roundUp := n.digit(kept) >= '5'
	if n.negative && (kept > 0 || roundUp) {
		dst = append(dst, '-')
	}
	start := len(dst)
	for i := min(n.point-1, 0); i < kept; i++ {
		if i == n.point {
			dst = append(dst, '.')
		}
		dst = append(dst, n.digit(i))
	}
	if !roundUp {
		return dst
	}
	for i := len(dst) - 1; i >= start; i-- {
		switch dst[i] {
		case '.':
		case '9':
			dst[i] = '0'
		default:
			dst[i]++
			return dst
		}
	}
	dst = append(dst, 0)
	copy(dst[start+1:], dst[start:])
	dst[start] = '1'
	return dst
}

// AppendDecimal adds a number's text in the form that a DECIMAL of type t has: rounded half away
// from zero to the type's scale, with no exponent and no negative zero. On an error it returns dst.
func AppendDecimal(dst []byte, text string, t lang.Type) ([]byte, error) {
	n, ok := splitNumber(text)
	if !ok {
		return dst, notA(text, lang.Decimal)
	}
	scale := int(t.Scale)
	if scale == lang.AnyScale {
		scale = n.places()
	}
	if n.point > MaxDecimalDigits || scale > MaxDecimalDigits {
		return dst, outOfRange(text, t)
	}
	out := n.append(dst, scale)
	if t.Precision > 0 {
		whole := 0
		for _, c := range out[len(dst):] {
			if c == '.' {
				break
			}
			if c > '0' || c == '0' && whole > 0 {
				whole++
			}
		}
		if whole > int(t.Precision)-max(int(t.Scale), 0) {
			return dst, outOfRange(text, t)
		}
	}
	return out, nil
}
