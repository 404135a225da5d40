package weir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
)

// converter moves the values of one Go type in and out of memory. Reflection makes it, and is not needed for each row.
type converter struct {
	// natural is the type that has those values.
	natural lang.Type
	load    func(from unsafe.Pointer) (lang.Value, error)
	store   func(to unsafe.Pointer, v lang.Value) error
}

func converting[T any](kind lang.Kind, load func(T) (lang.Value, error), store func(lang.Value) (T, error)) converter {
	return converter{kind.Type(), func(from unsafe.Pointer) (lang.Value, error) { return load(*(*T)(from)) },
		func(to unsafe.Pointer, v lang.Value) (err error) {
			if !v.Null {
				*(*T)(to), err = store(v)
			}
			return err
		}}
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func integers[T integer](kind lang.Kind) converter {
	return converting(kind, func(n T) (lang.Value, error) {
		if n > 0 && int64(n) < 0 {
			return lang.Value{}, fmt.Errorf("%d is out of range for BIGINT", n)
		}
		return lang.Value{Int: int64(n)}, nil
	}, func(v lang.Value) (T, error) {
		if n := T(v.Int); int64(n) != v.Int || n > 0 != (v.Int > 0) {
			return 0, fmt.Errorf("%d does not fit %T", v.Int, n)
		}
		return T(v.Int), nil
	})
}

func floats[T float32 | float64]() converter {
	return converting(lang.Double, func(f T) (lang.Value, error) { return lang.Value{Float: float64(f)}, nil }, func(v lang.Value) (T, error) { return T(v.Float), nil })
}

func loadText(text string) (lang.Value, error) {
	if !utf8.ValidString(text) {
		return lang.Value{}, errors.New("the text is not UTF-8")
	}
	return lang.Value{Text: text}, nil
}

func loadTime(t time.Time) (lang.Value, error) {
	if seconds := t.Unix(); seconds <= math.MinInt64/int64(time.Second) || seconds >= math.MaxInt64/int64(time.Second) {
		return lang.Value{}, fmt.Errorf("%s is out of range for TIMESTAMP", t.Format(time.RFC3339))
	}
	return lang.Value{Int: t.UnixNano()}, nil
}

var converters = sync.OnceValues(func() (map[reflect.Type]converter, map[reflect.Kind]converter) {
	return map[reflect.Type]converter{
			reflect.TypeFor[time.Time]():     converting(lang.Timestamp, loadTime, func(v lang.Value) (time.Time, error) { return time.Unix(0, v.Int).UTC(), nil }),
			reflect.TypeFor[time.Duration](): integers[time.Duration](lang.Interval),
			reflect.TypeFor[json.RawMessage](): converting(lang.JSON, func(raw json.RawMessage) (lang.Value, error) {
				if raw == nil {
					return lang.Value{Null: true}, nil
				}
				return expr.Constant(mustCast(function.Text(string(raw)), lang.JSON.Type()))
			}, func(v lang.Value) (json.RawMessage, error) { return json.RawMessage(v.Text), nil }),
		}, map[reflect.Kind]converter{
			reflect.Bool: converting(lang.Boolean, func(b bool) (lang.Value, error) {
				if b {
					return lang.Value{Int: 1}, nil
				}
				return lang.Value{}, nil
			}, func(v lang.Value) (bool, error) { return v.Int != 0, nil }),
			reflect.String: converting(lang.Varchar, loadText, func(v lang.Value) (string, error) { return v.Text, nil }),
			reflect.Int:    integers[int](lang.BigInt), reflect.Int8: integers[int8](lang.BigInt), reflect.Int16: integers[int16](lang.BigInt),
			reflect.Int32: integers[int32](lang.BigInt), reflect.Int64: integers[int64](lang.BigInt), reflect.Uint: integers[uint](lang.BigInt),
			reflect.Uint8: integers[uint8](lang.BigInt), reflect.Uint16: integers[uint16](lang.BigInt), reflect.Uint32: integers[uint32](lang.BigInt),
			reflect.Uint64: integers[uint64](lang.BigInt), reflect.Float32: floats[float32](), reflect.Float64: floats[float64](),
		}
})

// mustCast gives an expression that fails if the cast does not compile.
func mustCast(e *plan.Expr, to lang.Type) *plan.Expr {
	cast, err := function.Cast(e, to)
	if err != nil {
		return function.Failure(err.Error(), to)
	}
	return cast
}

func converterOf(t reflect.Type) (converter, error) {
	byType, byKind := converters()
	if c, known := byType[t]; known {
		return c, nil
	} else if c, known := byKind[t.Kind()]; known {
		return c, nil
	} else if t.Kind() != reflect.Pointer || t.Elem().Kind() == reflect.Pointer {
		return converter{}, fmt.Errorf("no column holds a %s; use a boolean, number, string, time.Time, time.Duration or json.RawMessage", t)
	}
	inner, err := converterOf(t.Elem())
	return converter{inner.natural, func(from unsafe.Pointer) (lang.Value, error) {
		if from = *(*unsafe.Pointer)(from); from == nil {
			return lang.Value{Null: true}, nil
		}
		return inner.load(from)
	}, func(to unsafe.Pointer, v lang.Value) error {
		if v.Null {
			return nil
		}
		*(*unsafe.Pointer)(to) = reflect.New(t.Elem()).UnsafePointer()
		return inner.store(*(*unsafe.Pointer)(to), v)
	}}, err
}

// field is one of a struct's.
type field struct {
	converter
	name   string
	offset uintptr
	// column is the one of its name. Where their types differ, a program converts it.
	column  int
	program *expr.Program
}

func fieldsOf(t reflect.Type) (fields []field, err error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is neither a struct nor a weir.Row", t)
	}
	for f := range t.Fields() {
		name := cmp.Or(f.Tag.Get("weir"), f.Name)
		c, err := converterOf(f.Type)
		switch {
		case name == "-":
		case err != nil && f.Anonymous && f.Type.Kind() == reflect.Struct:
			inner, err := fieldsOf(f.Type)
			if err != nil {
				return nil, err
			}
			for _, promoted := range inner {
				promoted.offset += f.Offset
				fields = append(fields, promoted)
			}
		case !f.IsExported():
		case err != nil:
			return nil, fmt.Errorf("the field %s: %w", f.Name, err)
		default:
			fields = append(fields, field{converter: c, name: name, offset: f.Offset})
		}
	}
	return fields, nil
}

// boundFields finds each field's column, and how its values are converted.
func boundFields(t reflect.Type, columns []lang.Column, convert func(f field, c lang.Column) (*plan.Expr, error)) ([]field, error) {
	fields, err := fieldsOf(t)
	for i := 0; i < len(fields) && err == nil; i++ {
		f := &fields[i]
		if f.column = slices.IndexFunc(columns, func(c lang.Column) bool { return strings.EqualFold(c.Name, f.name) }); f.column < 0 {
			return nil, fmt.Errorf("there is no column for the field %s; name one with the tag `weir:\"name\"`, or leave it out with `weir:\"-\"`", f.name)
		} else if slices.ContainsFunc(fields[:i], func(other field) bool { return other.column == f.column }) {
			return nil, fmt.Errorf("two fields are for the column %s", f.name)
		} else if f.natural == columns[f.column].Type {
			continue
		}
		var e *plan.Expr
		if e, err = convert(*f, columns[f.column]); err == nil {
			f.program, err = expr.Compile(e)
		}
		if err != nil {
			err = fmt.Errorf("the field %s: %w", f.name, err)
		}
	}
	return fields, err
}

// assigned converts as INSERT does, where a text may spell a DECIMAL.
func assigned(e *plan.Expr, to lang.Type) (*plan.Expr, error) {
	if e.Type.Kind == lang.Varchar && to.Kind == lang.Decimal {
		return function.Cast(e, to)
	}
	return function.Assign(e, to)
}

// evaluated runs a program over all rows, and fails at the first that it does.
func evaluated(program *expr.Program, rows *column.Batch, name string) (*column.Vector, error) {
	values, failures := program.Eval(rows)
	if len(failures) > 0 {
		return nil, fmt.Errorf("row %d, %s: %s", failures[0].Row+1, name, failures[0].Reason)
	}
	return values, nil
}

func poolFor[T any](pools *sync.Map) *sync.Pool {
	pool, known := pools.Load(reflect.TypeFor[T]())
	if !known {
		pool, _ = pools.LoadOrStore(reflect.TypeFor[T](), new(sync.Pool))
	}
	return pool.(*sync.Pool)
}

// rowWriter makes batches of Rows or structs. One goroutine at a time uses it.
type rowWriter[T any] struct {
	columns []lang.Column
	types   []lang.Type
	fields  []field
	time    *expr.Program
}

func isRow[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[Row]() }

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

func (w *rowWriter[T]) write(events []T) (rows *column.Batch, err error) {
	rows = column.NewBatch(w.types)
	if rows.Steps = make([]column.Step, len(events)); len(events) == 0 {
		return rows, nil
	} else if plain, ok := any(events).([]Row); ok {
		err = w.writeRows(plain, rows)
	}
	for i := 0; i < len(w.fields) && err == nil; i++ {
		err = w.writeField(&w.fields[i], events, rows)
	}
	if err != nil {
		return nil, err
	}
	for c := range rows.Columns {
		for v := &rows.Columns[c]; v.Layout() != column.NoLayout && v.Len() < len(events); {
			v.AppendNull()
		}
	}
	if w.time == nil {
		return rows, nil
	}
	times, err := evaluated(w.time, rows, "its time")
	for row := 0; row < len(events) && err == nil; row++ {
		if rows.Steps[row].Time = times.Ints[row]; times.IsNull(row) {
			err = fmt.Errorf("row %d: the time is NULL", row+1)
		}
	}
	return rows, err
}

func (w *rowWriter[T]) writeField(f *field, events []T, rows *column.Batch) error {
	values := column.Vector{Type: f.natural}
	values.Resize(len(events))
	layout := values.Layout()
	for row := range events {
		switch value, err := f.load(unsafe.Add(unsafe.Pointer(&events[row]), f.offset)); {
		case err != nil:
			return fmt.Errorf("row %d, %s: %w", row+1, f.name, err)
		case value.Null:
			values.SetNull(row)
		case layout == column.IntLayout:
			values.Ints[row] = value.Int
		case layout == column.FloatLayout:
			values.Floats[row] = value.Float
		default:
			values.Texts[row] = value.Text
		}
	}
	if f.program == nil {
		rows.Columns[f.column] = values
		return nil
	}
	converted, err := evaluated(f.program, &column.Batch{Columns: []column.Vector{values}, Steps: rows.Steps}, f.name)
	if err == nil {
		rows.Columns[f.column].AppendRange(converted, 0, len(events))
	}
	return err
}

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
		for _, f := range fields {
			values := &b.Columns[f.column]
			if f.program != nil && len(rows) > 0 {
				if values, err = evaluated(f.program, b, f.name); err != nil {
					return nil, err
				}
			}
			for row := range rows {
				if err := f.store(unsafe.Add(unsafe.Pointer(&rows[row]), f.offset), values.Value(row)); err != nil {
					return nil, fmt.Errorf("the field %s: %w", f.name, err)
				}
			}
		}
		return rows, nil
	}, err
}
