package codec

import (
	"bytes"
	"math"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// jsonEncoder holds all of a row's text that is not a value.
type jsonEncoder struct {
	// entering or leaving goes before the first value, and a joint after each.
	entering, leaving []byte
	joints            [][]byte
	// order lists the columns with those of each bundle together.
	order []int
}

func newJSONEncoder(shape contract.Shape, named bool) *jsonEncoder {
	bundles := shape.Bundles
	if len(bundles) == 0 {
		bundles = make([]string, len(shape.Columns))
	}
	e := &jsonEncoder{}
	for i, bundle := range bundles {
		at := len(e.order)
		for n := at; n > 0 && bundle != ""; n-- {
			if bundles[e.order[n-1]] == bundle {
				at = n
				break
			}
		}
		e.order = slices.Insert(e.order, at, i)
	}
	text, open, empty := []byte("{"), "", true
	key := func(name string) {
		if !empty {
			text = append(text, ',')
		}
		text, empty = append(scalar.AppendJSONString(text, name), ':'), false
	}
	if named {
		key(queryColumn)
		text = scalar.AppendJSONString(text, shape.Query)
	}
	signAt := -1
	if shape.Changes {
		key(signColumn)
		signAt, text = len(text)+1, append(text, `"+"`...)
	}
	for _, i := range e.order {
		if bundles[i] != open && open != "" {
			text = append(text, '}')
		}
		if bundles[i] != open && bundles[i] != "" {
			key(bundles[i])
			text, empty = append(text, '{'), true
		}
		key(shape.Columns[i].Name)
		e.joints, text, open = append(e.joints, text), nil, bundles[i]
	}
	if open != "" {
		text = append(text, '}')
	}
	e.joints = append(e.joints, append(text, '}'))
	e.entering, e.leaving, e.joints = e.joints[0], bytes.Clone(e.joints[0]), e.joints[1:]
	if signAt >= 0 {
		e.leaving[signAt] = '-'
	}
	return e
}

func (e *jsonEncoder) AppendRow(dst []byte, batch *column.Batch, row int) []byte {
	if batch.Sign(row) == column.Leave {
		dst = append(dst, e.leaving...)
	} else {
		dst = append(dst, e.entering...)
	}
	for n, i := range e.order {
		switch v := &batch.Columns[i]; {
		case row < len(v.Nulls):
			dst = scalar.AppendJSON(dst, v, row)
		case v.Type.Kind == lang.BigInt:
			dst = scalar.AppendInt(dst, v.Ints[row])
		case v.Type.Kind == lang.Double && math.Abs(v.Floats[row]) <= math.MaxFloat64:
			dst = scalar.AppendFloat(dst, v.Floats[row])
		default:
			dst = scalar.AppendJSON(dst, v, row)
		}
		dst = append(dst, e.joints[n]...)
	}
	return dst
}
