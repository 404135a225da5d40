package codec

import (
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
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
