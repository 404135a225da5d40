package weir

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// goValue is a value as a Row has it.
func goValue(v *column.Vector, row int) any {
	switch value := v.Value(row); {
	case value.Null:
		return nil
	case v.Type.Kind == lang.Boolean:
		return value.Int != 0
	case v.Type.Kind == lang.BigInt:
		return value.Int
	case v.Type.Kind == lang.Double:
		return value.Float
	case v.Type.Kind == lang.Timestamp:
		return time.Unix(0, value.Int).UTC()
	case v.Type.Kind == lang.Interval:
		return time.Duration(value.Int)
	case v.Type.Kind == lang.JSON:
		return json.RawMessage(value.Text)
	default:
		return value.Text
	}
}

// newRowReader returns what makes Rows or structs of a batch. NULL leaves a field that is no pointer zero.
func newRowReader[T any](columns []lang.Column) (func(*column.Batch) ([]T, error), error) {
	if isRow[T]() {
		return func(b *column.Batch) ([]T, error) {
			rows := make([]Row, b.Len())
			for row := range rows {
				rows[row] = make(Row, len(columns))
				for c := range columns {
					rows[row][c] = goValue(&b.Columns[c], row)
				}
			}
			return any(rows).([]T), nil
		}, nil
	}
	fields, err := boundFields(reflect.TypeFor[T](), columns, func(f field, c lang.Column) (*plan.Expr, error) {
		if f.natural.Kind == lang.BigInt && (c.Type.Kind == lang.Double || c.Type.Kind == lang.Decimal && c.Type.Scale != 0) {
			return nil, fmt.Errorf("an integer would lose the fraction of a %s", c.Type)
		}
		return function.Cast(plan.ColumnAt(f.column, c.Type), f.natural)
	})
	return func(b *column.Batch) (rows []T, err error) {
		rows = make([]T, b.Len())
		for i := range fields {
			f := &fields[i]
			values := &b.Columns[f.column]
			if f.program != nil && len(rows) > 0 {
				if values, err = evaluated(f.program, b, f.name); err != nil {
					return nil, err
				}
			}
			if err := storeField(f, rows, values); err != nil {
				return nil, fmt.Errorf("the field %s: %w", f.name, err)
			}
		}
		return rows, nil
	}, err
}

func storeField[T any](f *field, rows []T, values *column.Vector) (err error) {
	if f.plain && len(values.Nulls) == 0 {
		copyToField(f, rows, values.Ints)
		copyToField(f, rows, values.Floats)
		copyToField(f, rows, values.Texts)
		return nil
	}
	for row := 0; row < len(rows) && err == nil; row++ {
		err = f.store(fieldAt(&rows[row], f), values.Value(row))
	}
	return err
}

func copyToField[T any, V int64 | float64 | string](f *field, rows []T, values []V) {
	for row := range min(len(rows), len(values)) {
		*(*V)(fieldAt(&rows[row], f)) = values[row]
	}
}
