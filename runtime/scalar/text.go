package scalar

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// AppendText adds a row's value as plain text, as CAST to VARCHAR gives it. NULL adds nothing.
func AppendText(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return dst
	}
	switch v.Type.Kind {
	case lang.Boolean:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case lang.BigInt:
		return AppendInt(dst, v.Ints[row])
	case lang.Double:
		return AppendFloat(dst, v.Floats[row])
	case lang.Timestamp:
		return AppendTimestamp(dst, v.Ints[row])
	case lang.Interval:
		return AppendInterval(dst, v.Ints[row])
	}
	return append(dst, v.Texts[row]...)
}

// AppendJSON adds a row's value as JSON. Times, NaN and the infinities are strings.
func AppendJSON(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case lang.BigInt:
		return AppendInt(dst, v.Ints[row])
	case lang.Varchar:
		return AppendJSONString(dst, v.Texts[row])
	case lang.Double:
		if f := v.Floats[row]; math.Abs(f) <= math.MaxFloat64 {
			return AppendFloat(dst, f)
		}
	case lang.Boolean, lang.Decimal, lang.JSON:
		return AppendText(dst, v, row)
	}
	return append(AppendText(append(dst, '"'), v, row), '"')
}

// AppendJSONString adds text as a JSON string. It escapes every control character, so that the
// result is harmless on a terminal, and replaces bytes that are not UTF-8.
func AppendJSONString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		if c := text[i]; c-' ' < 0x7f-' ' && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r >= 0xa0 && size > 1 {
			i += size
			continue
		}
		dst = append(dst, text[start:i]...)
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		case utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		}
		i += size
		start = i
	}
	return append(append(dst, text[start:]...), '"')
}
