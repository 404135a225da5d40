package registry

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// AvroSchema returns the schema of a shape's rows, or an *option.Error if Avro cannot name a column.
// Each field may be null and is so by default, which lets a query gain and lose columns.
func AvroSchema(shape contract.Shape) (string, error) {
	var fields []string
	taken := map[string]bool{}
	if shape.Changes {
		fields, taken["_op"] = append(fields, `{"name":"_op","type":"string","default":"+"}`), true
	}
	for _, c := range shape.Columns {
		name := c.Name
		if !isAvroName(name) || taken[name] {
			return "", &option.Error{Name: "format", Message: "Avro cannot have a field for the column " + scalar.Quote(name),
				Hint: "use AS to give it a name of its own, made of ASCII letters, digits and underscores"}
		}
		taken[name] = true
		fields = append(fields, fmt.Sprintf(`{"name":"%s","type":["null",%s],"default":null}`, name, avroType(c.Type)))
	}
	return `{"type":"record","name":"Row","namespace":"weir","fields":[` + strings.Join(fields, ",") + "]}", nil
}

func isAvroName(name string) bool {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return name != "" && !strings.Contains(digits, name[:1]) && strings.Trim(name, letters+digits) == ""
}

func isAvroDecimal(t lang.Type) bool { return t.Kind == lang.Decimal && t.Precision > 0 }

func avroType(t lang.Type) string {
	switch {
	case t.Kind == lang.Boolean:
		return `"boolean"`
	case t.Kind == lang.BigInt:
		return `"long"`
	case t.Kind == lang.Double:
		return `"double"`
	case t.Kind == lang.Timestamp:
		return `{"type":"long","logicalType":"timestamp-micros"}`
	case isAvroDecimal(t):
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	}
	return `"string"`
}

// NewAvroEncoder registers the schema of a shape's rows, and returns their encoder.
func (c *Config) NewAvroEncoder(ctx context.Context, shape contract.Shape) (codec.RowEncoder, error) {
	text, err := AvroSchema(shape)
	if err != nil {
		return nil, err
	}
	client, err := c.newClient()
	if err != nil {
		return nil, err
	}
	registered, err := client.ask(ctx, versions(c.subject), &entry{Schema: text})
	if err != nil {
		return nil, err
	}
	return avroEncoder{binary.BigEndian.AppendUint32([]byte{0}, registered.ID), shape.Changes}, nil
}

type avroEncoder struct {
	frame  []byte
	signed bool
}

func (e avroEncoder) AppendRow(dst []byte, batch *column.Batch, row int) []byte {
	dst = append(dst, e.frame...)
	if e.signed && batch.Sign(row) == column.Leave {
		dst = appendSized(dst, "-")
	} else if e.signed {
		dst = appendSized(dst, "+")
	}
	for i := range batch.Columns {
		if v := &batch.Columns[i]; v.IsNull(row) {
			dst = binary.AppendVarint(dst, 0)
		} else {
			dst = appendAvro(binary.AppendVarint(dst, 1), v, row)
		}
	}
	return dst
}

func appendAvro(dst []byte, v *column.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case kind == lang.Boolean:
		return append(dst, byte(v.Ints[row]))
	case kind == lang.BigInt:
		return binary.AppendVarint(dst, v.Ints[row])
	case kind == lang.Double:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case kind == lang.Timestamp:
		return binary.AppendVarint(dst, time.Unix(0, v.Ints[row]).UnixMicro())
	case kind == lang.Interval:
		var scratch [40]byte
		return appendSized(dst, column.Borrow(scalar.AppendInterval(scratch[:0], v.Ints[row])))
	case isAvroDecimal(v.Type):
		return appendDecimal(dst, v.Texts[row])
	}
	return appendSized(dst, v.Texts[row])
}

// appendDecimal adds a decimal's digits as the shortest integer in two's complement.
func appendDecimal(dst []byte, text string) []byte {
	var scratch [48]byte
	whole, fraction, _ := strings.Cut(text, ".")
	digits := column.Borrow(append(append(scratch[:0], whole...), fraction...))
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		size := bits.Len64(uint64(n^n>>63))/8 + 1
		return append(binary.AppendVarint(dst, int64(size)), binary.BigEndian.AppendUint64(scratch[:0], uint64(n))[8-size:]...)
	}
	n, _ := new(big.Int).SetString(whole+fraction, 10)
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return append(binary.AppendVarint(dst, int64(size)), n.FillBytes(make([]byte, size))...)
}
