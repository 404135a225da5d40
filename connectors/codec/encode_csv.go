package codec

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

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
