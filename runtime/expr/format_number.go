package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr/decimal"
	"github.com/weir-cql/weir/runtime/scalar"
)

// numberFormat is a picture such as FM$9,990.00.
type numberFormat struct {
	whole, fraction        string
	tight, dollar, pointed bool
	// width has room for a sign.
	width int
}

func formatNumber(n *node) {
	var (
		f      numberFormat
		c      decimal.Calculator
		z      decimal.Number
		digits []byte
	)
	picture, tight := strings.CutPrefix(n.word(1), "FM")
	f.tight, f.width = tight, len(picture)+1
	picture, f.dollar = strings.CutPrefix(picture, "$")
	f.whole, f.fraction, f.pointed = strings.Cut(picture, ".")
	n.writes(func(dst []byte, row int32) (_ []byte, err error) {
		c.Parse(&z, n.textAt(0, row))
		c.Rescale(&z, min(z.Scale, len(f.fraction)), decimal.HalfAway)
		if digits, err = c.Append(digits[:0], &z, lang.Decimal.Type()); err != nil {
			return nil, err
		}
		dst, fits := f.append(dst, column.Borrow(digits))
		if !fits {
			return nil, fmt.Errorf("%s does not fit the format %s", scalar.Quote(n.textAt(0, row)), scalar.Quote(n.word(1)))
		}
		return dst, nil
	})
}

// append fills the picture from its right end, into an empty dst.
func (f *numberFormat) append(dst []byte, number string) (_ []byte, fits bool) {
	number, negative := strings.CutPrefix(number, "-")
	whole, fraction, _ := strings.Cut(number, ".")
	places := len(f.fraction)
	if f.tight {
		places = max(len(fraction), strings.LastIndexByte(f.fraction, '0')+1)
	}
	if whole == "0" && places > 0 {
		whole = ""
	}
	for i := places - 1; i >= 0; i-- {
		if dst = append(dst, '0'); i < len(fraction) {
			dst[len(dst)-1] = fraction[i]
		}
	}
	if f.pointed {
		dst = append(dst, '.')
	}
	zerosFrom := strings.IndexByte(f.whole, '0')
	for i := len(f.whole) - 1; i >= 0 && (whole != "" || zerosFrom >= 0 && i >= zerosFrom); i-- {
		switch {
		case f.whole[i] == ',':
			dst = append(dst, ',')
		case whole == "":
			dst = append(dst, '0')
		default:
			dst, whole = append(dst, whole[len(whole)-1]), whole[:len(whole)-1]
		}
	}
	if f.dollar {
		dst = append(dst, '$')
	}
	if negative {
		dst = append(dst, '-')
	}
	for !f.tight && len(dst) < f.width {
		dst = append(dst, ' ')
	}
	slices.Reverse(dst)
	return dst, whole == "" || whole == "0"
}
