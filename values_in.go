package weir

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
)

// rowWriter makes batches of Rows or structs. One goroutine at a time uses it.
type rowWriter[T any] struct {
	columns []lang.Column
	types   []lang.Type
	fields  []field
	time    *expr.Program
	// unconverted has a field's values on their way to its program.
	unconverted column.Batch
}

func newRowWriter[T any](columns []lang.Column, time *plan.Expr) (w *rowWriter[T], err error) {
	if w = (&rowWriter[T]{columns: columns, types: typesOf(columns)}); !isRow[T]() {
		w.fields, err = boundFields(reflect.TypeFor[T](), columns, func(f field, c lang.Column) (*plan.Expr, error) {
			return assigned(plan.ColumnAt(0, f.natural), c.Type)
		})
	}
	if time != nil && err == nil {
		w.time, err = expr.Compile(time)
	}
	return w, err
}

func (w *rowWriter[T]) write(events []T) (*column.Batch, error) {
	rows := column.NewBatch(w.types)
	return rows, w.writeOver(rows, events)
}

// writeOver replaces the rows of a batch that has the writer's types.
func (w *rowWriter[T]) writeOver(rows *column.Batch, events []T) (err error) {
	for c := range rows.Columns {
		rows.Columns[c].Resize(0)
	}
	if rows.Steps = column.Extend(rows.Steps[:0], len(events)); len(events) == 0 {
		return nil
	} else if plain, ok := any(events).([]Row); ok {
		err = w.writeRows(plain, rows)
	}
	for i := 0; i < len(w.fields) && err == nil; i++ {
		err = w.writeField(&w.fields[i], events, rows)
	}
	if err != nil {
		return err
	}
	for c := range rows.Columns {
		for v := &rows.Columns[c]; v.Len() < len(events) && v.Layout() != column.NoLayout; {
			v.AppendNull()
		}
	}
	if w.time == nil {
		return nil
	}
	times, err := evaluated(w.time, rows, "its time")
	for row := 0; row < len(events) && err == nil; row++ {
		if rows.Steps[row].Time = times.Ints[row]; times.IsNull(row) {
			err = fmt.Errorf("row %d: the time is NULL", row+1)
		}
	}
	return err
}

func (w *rowWriter[T]) writeField(f *field, events []T, rows *column.Batch) error {
	if f.program == nil {
		return loadField(f, events, &rows.Columns[f.column])
	}
	w.unconverted.Columns = append(w.unconverted.Columns[:0], column.Vector{Type: f.natural})
	w.unconverted.Steps = rows.Steps
	if err := loadField(f, events, &w.unconverted.Columns[0]); err != nil {
		return err
	}
	converted, err := evaluated(f.program, &w.unconverted, f.name)
	if err == nil {
		rows.Columns[f.column].AppendRange(converted, 0, len(events))
	}
	return err
}

// loadField fills an empty vector of a field's natural type.
func loadField[T any](f *field, events []T, values *column.Vector) error {
	if f.plain {
		values.Resize(len(events))
		copyFromField(values.Ints, f, events)
		copyFromField(values.Floats, f, events)
		if copyFromField(values.Texts, f, events); !slices.ContainsFunc(values.Texts, notUTF8) {
			return nil
		}
		values.Resize(0)
	}
	for row := range events {
		value, err := f.load(fieldAt(&events[row], f))
		if err != nil {
			return fmt.Errorf("row %d, %s: %w", row+1, f.name, err)
		}
		values.Append(value)
	}
	return nil
}

func copyFromField[T any, V int64 | float64 | string](values []V, f *field, events []T) {
	for row := range values {
		values[row] = *(*V)(fieldAt(&events[row], f))
	}
}

func notUTF8(text string) bool { return !utf8.ValidString(text) }

func (w *rowWriter[T]) writeRows(events []Row, rows *column.Batch) error {
	for i, row := range events {
		if len(row) != len(w.columns) {
			return fmt.Errorf("row %d has %d values for %d columns", i+1, len(row), len(w.columns))
		}
		for c, given := range row {
			value, err := valueOf(given, w.types[c])
			if err != nil {
				return fmt.Errorf("row %d, %s: %w", i+1, w.columns[c].Name, err)
			}
			rows.Columns[c].Append(value)
		}
	}
	return nil
}

// valueOf converts one of a Row's values.
func valueOf(given any, to lang.Type) (value lang.Value, err error) {
	var natural lang.Kind
	switch v := given.(type) {
	case nil:
		return lang.Value{Null: true}, nil
	case int:
		natural, value.Int = lang.BigInt, int64(v)
	case int64:
		natural, value.Int = lang.BigInt, v
	case float64:
		natural, value.Float = lang.Double, v
	case string:
		natural = lang.Varchar
		value, err = loadText(v)
	case time.Time:
		natural = lang.Timestamp
		value, err = loadTime(v)
	default:
		var c converter
		if c, err = converterOf(reflect.TypeOf(given)); err == nil {
			held := reflect.New(reflect.TypeOf(given))
			held.Elem().Set(reflect.ValueOf(given))
			natural = c.natural.Kind
			value, err = c.load(held.UnsafePointer())
		}
	}
	if err != nil || value.Null || natural.Type() == to {
		return value, err
	} else if natural == lang.BigInt && to.Kind == lang.Double {
		return lang.Value{Float: float64(value.Int)}, nil
	}
	e, err := assigned(plan.Constant(natural.Type(), value), to)
	if err != nil {
		return value, err
	}
	return expr.Constant(e)
}
