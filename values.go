package weir

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/expr"
)

// converter moves the values of one Go type in and out of memory. Reflection makes it, and is not needed for each row.
type converter struct {
	// natural is the type that has those values.
	natural lang.Type
	load    func(from unsafe.Pointer) (lang.Value, error)
	store   func(to unsafe.Pointer, v lang.Value) error
	// plain says that memory has the values just as a vector does.
	plain bool
}

func converting[T any](kind lang.Kind, load func(T) (lang.Value, error), store func(lang.Value) (T, error)) converter {
	t := reflect.TypeFor[T]()
	return converter{
		natural: kind.Type(),
		plain:   t.Kind() == reflect.String || t.Size() == 8 && slices.Contains([]reflect.Kind{reflect.Int, reflect.Int64, reflect.Float64}, t.Kind()),
		load:    func(from unsafe.Pointer) (lang.Value, error) { return load(*(*T)(from)) },
		store: func(to unsafe.Pointer, v lang.Value) (err error) {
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
	return converter{natural: inner.natural, load: func(from unsafe.Pointer) (lang.Value, error) {
		if from = *(*unsafe.Pointer)(from); from == nil {
			return lang.Value{Null: true}, nil
		}
		return inner.load(from)
	}, store: func(to unsafe.Pointer, v lang.Value) error {
		if v.Null {
			return nil
		}
		*(*unsafe.Pointer)(to) = reflect.New(t.Elem()).UnsafePointer()
		return inner.store(*(*unsafe.Pointer)(to), v)
	}}, err
}
