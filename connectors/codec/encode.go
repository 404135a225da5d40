package codec

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// The names of the columns that say which query a row is from, and whether it enters or leaves.
const (
	queryColumn = "_query"
	signColumn  = "_op"
)

// RowEncoder writes the rows of one shape. Any number of goroutines may use it at once.
type RowEncoder interface {
	// AppendRow adds a row without a line break.
	AppendRow(dst []byte, batch *column.Batch, row int) []byte
}

// NewRowEncoder returns the encoder for the values of messages: CSV without a header, or else JSON.
// Rows have an _op field if the shape has Changes.
func NewRowEncoder(format Format, shape contract.Shape) RowEncoder {
	if format.Name == CSV {
		_, encoders := newCSVEncoders(format, []contract.Shape{shape})
		return encoders[0]
	}
	return newJSONEncoder(shape, false)
}

func signText(sign int8) string {
	if sign == column.Leave {
		return "-"
	}
	return "+"
}

// flatName is a column's name where there is no nesting.
func flatName(shape contract.Shape, i int) string {
	if len(shape.Bundles) > 0 && shape.Bundles[i] != "" {
		return shape.Bundles[i] + "." + shape.Columns[i].Name
	}
	return shape.Columns[i].Name
}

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

// The cells of a CSV row that are not one of the shape's columns.
const (
	otherCell = -1 - iota
	queryCell
	signCell
)

// csvEncoder writes one shape under a header that may serve several.
type csvEncoder struct {
	delimiter byte
	query     string
	// cells has each cell's column.
	cells []int
}

// newCSVEncoders returns a header with the columns of all shapes, and an encoder for each shape.
func newCSVEncoders(format Format, shapes []contract.Shape) (header []byte, encoders []RowEncoder) {
	var names []string
	var leading []int
	if len(shapes) > 1 {
		names, leading = append(names, queryColumn), append(leading, queryCell)
	}
	if slices.ContainsFunc(shapes, func(s contract.Shape) bool { return s.Changes }) {
		names, leading = append(names, signColumn), append(leading, signCell)
	}
	places := map[string]int{}
	all := make([]*csvEncoder, len(shapes))
	for n, shape := range shapes {
		e := &csvEncoder{delimiter: cmp.Or(format.Delimiter, ','), query: shape.Query, cells: slices.Clone(leading)}
		repeats := map[string]int{}
		for i := range shape.Columns {
			name := flatName(shape, i)
			repeats[name]++
			key := name + "\x00" + strconv.Itoa(repeats[name])
			if _, placed := places[key]; !placed {
				places[key], names = len(names), append(names, name)
			}
			e.widen(len(names))
			e.cells[places[key]] = i
		}
		all[n] = e
	}
	for _, e := range all {
		e.widen(len(names))
		encoders = append(encoders, e)
	}
	for i, name := range names {
		if i > 0 {
			header = append(header, all[0].delimiter)
		}
		header = appendCell(header, name, all[0].delimiter)
	}
	return append(header, '\n'), encoders
}

func (e *csvEncoder) widen(cells int) {
	for len(e.cells) < cells {
		e.cells = append(e.cells, otherCell)
	}
}

func (e *csvEncoder) AppendRow(dst []byte, batch *column.Batch, row int) []byte {
	start := len(dst)
	for n, i := range e.cells {
		if n > 0 {
			dst = append(dst, e.delimiter)
		}
		switch i {
		case otherCell:
		case queryCell:
			dst = appendCell(dst, e.query, e.delimiter)
		case signCell:
			dst = append(dst, signText(batch.Sign(row))...)
		default:
			dst = e.appendValue(dst, &batch.Columns[i], row)
		}
	}
	if len(dst)-start < len(e.cells) {
		dst = append(dst, nullCell...)
	}
	return dst
}

func (e *csvEncoder) appendValue(dst []byte, v *column.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return dst
	case kind == lang.Varchar || kind == lang.JSON:
		return appendCell(dst, v.Texts[row], e.delimiter)
	case kind == lang.Interval || e.delimiter != ',':
		text := scalar.AppendText(nil, v, row)
		if kind == lang.Interval || bytes.IndexByte(text, e.delimiter) >= 0 {
			return appendCell(dst, string(text), e.delimiter)
		}
		return append(dst, text...)
	}
	return scalar.AppendText(dst, v, row)
}

// appendCell adds text so that it reads back the same, and so that a spreadsheet does not run it
// whichever of the usual delimiters it splits at.
func appendCell(dst []byte, text string, delimiter byte) []byte {
	quote := text == "" || text == nullCell || text[0] == ' ' || text[len(text)-1] == ' '
	for i := 0; i < len(text) && !quote; i++ {
		c := text[i]
		quote = c < ' ' || c == '"' || c == ',' || c == ';' || c == '|' || c == delimiter
	}
	if quote {
		dst = append(dst, '"')
	}
	if isFormula(text) {
		dst = append(dst, '\'')
	}
	if !quote {
		return append(dst, text...)
	}
	for i := range len(text) {
		if dst = append(dst, text[i]); text[i] == '"' {
			dst = append(dst, '"')
		}
	}
	return append(dst, '"')
}
