package expr

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

func castBuilders() map[string]builder {
	return map[string]builder{
		"CAST":     func(n *node) { n.strict(conversion(n)) },
		"TRY_CAST": tryCast,
	}
}

// tryCast forgives the conversion, but not an error in its operand.
func tryCast(n *node) {
	convert := conversion(n)
	n.strict(func(rows []int32) {
		mark := len(n.failures)
		convert(rows)
		n.failures = n.failures[:mark]
	})
}

func conversion(n *node) func(rows []int32) {
	from, to := n.args[0].expr.Type, n.out.Type
	switch {
	case from.Kind == lang.JSON:
		return fromJSON(n)
	case from.Kind == lang.Varchar && to.Kind == lang.JSON:
		var compactor compactor
		return n.written(func(dst []byte, row int32) ([]byte, error) { return compactor.append(dst, n.textAt(0, row)) })
	case to.Kind == lang.JSON:
		return n.written(func(dst []byte, row int32) ([]byte, error) { return scalar.AppendJSON(dst, n.in[0], int(row)), nil })
	case from.Kind == lang.Decimal && (to.Kind == lang.Varchar || to == lang.Type{Kind: lang.Decimal, Scale: from.Scale}):
		return func(rows []int32) { scatter(n.out.Texts, n.in[0].Texts, rows) }
	case to.Kind == lang.Varchar:
		return n.written(func(dst []byte, row int32) ([]byte, error) { return scalar.AppendText(dst, n.in[0], int(row)), nil })
	case from.Kind == lang.Varchar, from.Kind == lang.Decimal:
		return parsing(n, from.Kind == lang.Decimal, func(row int32) string { return n.textAt(0, row) })
	case to.Kind == lang.Decimal:
		var printed []byte
		return parsing(n, true, func(row int32) string {
			printed = scalar.AppendText(printed[:0], n.in[0], int(row))
			return column.Borrow(printed)
		})
	case to.Kind == lang.Double:
		return func(rows []int32) {
			in, out := n.in[0].Ints, n.out.Floats
			for _, row := range rows {
				out[row] = float64(in[row])
			}
		}
	case from.Kind == lang.Double:
		return each(n, &n.out.Ints, func(row int32) (int64, error) { return wholeOf(n.floatAt(0, row), lang.BigInt) })
	}
	return each(n, &n.out.Ints, func(row int32) (int64, error) { return int64(bit(n.intAt(0, row) != 0)), nil })
}

// parsing reads each row's text as the node's type. With rounds, a fraction is rounded off a BIGINT.
func parsing(n *node, rounds bool, text func(row int32) string) func(rows []int32) {
	switch n.out.Type.Kind {
	case lang.Double:
		return each(n, &n.out.Floats, func(row int32) (float64, error) { return scalar.ParseFloat(text(row)) })
	case lang.Decimal:
		return n.written(func(dst []byte, row int32) ([]byte, error) { return scalar.AppendDecimal(dst, text(row), n.out.Type) })
	}
	parse := integerParser(n.out.Type.Kind, rounds)
	return each(n, &n.out.Ints, func(row int32) (int64, error) { return parse(text(row)) })
}

func integerParser(kind lang.Kind, rounds bool) func(string) (int64, error) {
	switch {
	case kind == lang.Timestamp:
		return func(text string) (int64, error) { return scalar.ParseTimestamp(text, nil) }
	case kind == lang.Interval:
		return scalar.ParseInterval
	case kind == lang.Boolean:
		return func(text string) (int64, error) {
			holds, err := scalar.ParseBool(text)
			return int64(bit(holds)), err
		}
	case !rounds:
		return scalar.ParseInt
	}
	var whole []byte
	return func(text string) (int64, error) {
		var err error
		if whole, err = scalar.AppendDecimal(whole[:0], text, lang.Type{Kind: lang.Decimal}); err != nil {
			return 0, fmt.Errorf("%s is not a BIGINT", scalar.Quote(text))
		}
		return scalar.ParseInt(column.Borrow(whole))
	}
}

// fromJSON converts the content of a string, or the text of any other value. JSON's null is NULL.
func fromJSON(n *node) func(rows []int32) {
	var reader jsonReader
	content := func(row int32) string { return reader.content(n.textAt(0, row)) }
	var convert func(rows []int32)
	switch n.out.Type.Kind {
	case lang.Varchar:
		convert = n.written(func(dst []byte, row int32) ([]byte, error) { return append(dst, content(row)...), nil })
	case lang.Timestamp:
		convert = each(n, &n.out.Ints, func(row int32) (int64, error) {
			if jsonType(n.textAt(0, row)) == "number" {
				return scalar.ParseUnits(n.textAt(0, row), scalar.Unit("ms"), lang.Timestamp)
			}
			return scalar.ParseTimestamp(content(row), nil)
		})
	default:
		convert = parsing(n, true, content)
	}
	var values []int32
	return func(rows []int32) {
		values = values[:0]
		for _, row := range rows {
			if n.textAt(0, row) == "null" {
				n.null(row)
			} else {
				values = append(values, row)
			}
		}
		convert(values)
	}
}
