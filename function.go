package weir

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// Function is a function of one row that is written in Go, made by Func1, Func2 or Func3.
//
// Its arguments and result are booleans, numbers, strings, time.Time, time.Duration or json.RawMessage. A NULL argument gives
// NULL without a call, and an error or a panic makes the row a bad one. It is called on any goroutine, and again after a
// restart, so its result should depend on its arguments alone.
type Function struct {
	name string
	// converters has the result's last.
	converters []converter
	call       plan.Native
	err        error
}

// Func1 makes a function of one argument.
func Func1[A, R any](name string, f func(A) (R, error)) Function {
	return native(name, 1, func(a A, _, _ bool) (R, error) { return f(a) })
}

// Func2 makes a function of two arguments.
func Func2[A, B, R any](name string, f func(A, B) (R, error)) Function {
	return native(name, 2, func(a A, b B, _ bool) (R, error) { return f(a, b) })
}

// Func3 makes a function of three arguments.
func Func3[A, B, C, R any](name string, f func(A, B, C) (R, error)) Function {
	return native(name, 3, f)
}

func native[A, B, C, R any](name string, count int, f func(A, B, C) (R, error)) Function {
	made := Function{name: name}
	for _, t := range append([]reflect.Type{reflect.TypeFor[A](), reflect.TypeFor[B](), reflect.TypeFor[C]()}[:count], reflect.TypeFor[R]()) {
		c, err := converterOf(t)
		if t.Kind() == reflect.Pointer {
			err = errors.New("it takes and gives no pointers, since it never meets NULL")
		}
		made.converters, made.err = append(made.converters, c), errors.Join(made.err, err)
	}
	type frame struct {
		a      A
		b      B
		c      C
		result R
	}
	frames := sync.Pool{New: func() any { return new(frame) }}
	made.call = func(args []lang.Value) (result lang.Value, err error) {
		at := frames.Get().(*frame)
		defer frames.Put(at)
		places := [...]unsafe.Pointer{unsafe.Pointer(&at.a), unsafe.Pointer(&at.b), unsafe.Pointer(&at.c)}
		for i := 0; i < len(args) && err == nil; i++ {
			err = made.converters[i].store(places[i], args[i])
		}
		if err == nil {
			at.result, err = f(at.a, at.b, at.c)
		}
		if err != nil {
			return result, fmt.Errorf("%s: %w", name, err)
		}
		return made.converters[count].load(unsafe.Pointer(&at.result))
	}
	return made
}

func (s *Session) register(functions []Function) error {
	for _, f := range functions {
		var types []lang.Type
		for _, c := range f.converters {
			types = append(types, c.natural)
		}
		if f.err == nil {
			f.err = s.planner.Register(f.name, types[:len(types)-1], types[len(types)-1], f.call)
		}
		if f.err != nil {
			return fmt.Errorf("the function %s: %w", f.name, f.err)
		}
	}
	return nil
}
