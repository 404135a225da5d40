package planner

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
)

// refusal carries a compile error up through the planner's recursion. It never leaves the package.
type refusal struct{ err error }

func fail(err error) { panic(refusal{err}) }

func check(err error) {
	if err != nil {
		fail(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// attempt runs some planning and returns the compile error that ends it, pointed at a node if it has no place.
func attempt(at lang.Node, planning func()) (err error) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case refusal:
			err = bind.Place(stopped.err, at)
		default:
			panic(stopped)
		}
	}()
	planning()
	return nil
}

// placed points the errors of some planning at a node.
func placed(at lang.Node, planning func()) { check(attempt(at, planning)) }
