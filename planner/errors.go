package planner

import (
	"errors"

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

// OptionError is a fault in one option of WITH.
type OptionError struct{ Name, Message, Hint string }

func (e *OptionError) Error() string { return e.Message }

// Unreachable is a source that could not be looked at. The script may be right, so it is a fault at run time.
type Unreachable struct{ error }

// Unwrap returns the cause.
func (u Unreachable) Unwrap() error { return u.error }

// CannotReach wraps a connector's error.
func CannotReach(err error) error { return Unreachable{err} }

// connectorFault points a connector's error at the option or the address that it is about.
func connectorFault(err error, address lang.Node, options []lang.Option) {
	if err == nil {
		return
	}
	fault, ok := errors.AsType[*OptionError](err)
	if _, unreachable := errors.AsType[Unreachable](err); unreachable && !ok {
		fail(Unreachable{lang.ErrorAt(address, "%v", err)})
	} else if !ok {
		fail(lang.ErrorAt(address, "%v", err))
	}
	for _, option := range options {
		if key(option.Name.Text) == fault.Name {
			address = option
		}
	}
	fail(lang.ErrorAt(address, "%s", fault.Message).WithHint(fault.Hint))
}
