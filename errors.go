package weir

import (
	"errors"
	"fmt"

	"github.com/weir-cql/weir/lang"
)

// The errors that a caller may want to tell apart.
var (
	ErrClosed = errors.New("the engine is closed")
	// ErrNotFound is a stream, table or query that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrBadInput is events that have been refused, all of them.
	ErrBadInput = errors.New("bad input")
	// ErrDenied is a statement that Access does not allow. The error is a *lang.Diagnostic too.
	ErrDenied = errors.New("not allowed")
	// ErrLimit is a statement that would pass MaxQueries.
	ErrLimit = errors.New("over the limit")
	// ErrCutOff ends a follower that has fallen too far behind.
	ErrCutOff = errors.New("cut off, since the rows were not read as fast as they came")
	// ErrDropped ends the followers of a query that has been dropped or replaced.
	ErrDropped = errors.New("the query has been dropped")
)

// classed is an error of one of those kinds, which does not add to its text.
type classed struct {
	error
	class error
}

func (c classed) Is(class error) bool { return class == c.class }

func (c classed) Unwrap() error { return c.error }

func errorOf(class error, format string, values ...any) error {
	return classed{fmt.Errorf(format, values...), class}
}

// Refusal is a script that is right in itself, but cannot run in the way that was asked for.
type Refusal struct{ error }

// Unwrap returns the cause.
func (r Refusal) Unwrap() error { return r.error }

func refuse(format string, values ...any) error { return Refusal{fmt.Errorf(format, values...)} }

func tooManyQueries(most int) error {
	return Refusal{errorOf(ErrLimit, "the engine takes at most %d queries; DROP QUERY makes room", most)}
}

// The exit statuses of the commands.
const (
	StatusDone = iota
	// StatusFault is a fault at run time, or a test that failed.
	StatusFault
	// StatusRefused is bad usage, or a script that does not compile.
	StatusRefused
	// StatusBadRows is a run that ended, but not with all its rows.
	StatusBadRows
)

// judgedError is one that a server has classed.
type judgedError interface {
	error
	ExitStatus() int
}

// ExitStatus classes the end of a run.
func ExitStatus(err error, badRows int64) int {
	_, unreachable := errors.AsType[Unreachable](err)
	_, refused := errors.AsType[*lang.Diagnostic](err)
	_, unrunnable := errors.AsType[Refusal](err)
	remote, judged := errors.AsType[judgedError](err)
	switch {
	case judged && remote.ExitStatus() != StatusDone:
		return remote.ExitStatus()
	case refused && !unreachable || unrunnable:
		return StatusRefused
	case err != nil:
		return StatusFault
	case badRows > 0:
		return StatusBadRows
	}
	return StatusDone
}
