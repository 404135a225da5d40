package weir

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
)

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

// fieldAt returns where a struct has a field.
func fieldAt[T any](of *T, f *field) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(of), f.offset) }

func isRow[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[Row]() }
