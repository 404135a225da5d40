package expr

import (
	"fmt"

	"github.com/weir-cql/weir/lang"
)

// native builds a call of a function that the program has registered.
func native(n *node) {
	args := make([]lang.Value, len(n.args))
	call := func(row int32) (result lang.Value, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%s has panicked: %v", n.expr.Function, cause)
			}
		}()
		for i, in := range n.in {
			args[i] = in.Value(int(row))
		}
		if result, err = n.expr.Native(args); result.Null {
			n.null(row)
		}
		return result, err
	}
	switch n.expr.Type.Kind {
	case lang.Double:
		n.floats(func(row int32) (float64, error) { v, err := call(row); return v.Float, err })
	case lang.Varchar, lang.JSON:
		n.texts(func(row int32) (string, error) { v, err := call(row); return v.Text, err })
	default:
		n.ints(func(row int32) (int64, error) { v, err := call(row); return v.Int, err })
	}
}
