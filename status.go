package weir

import (
	"errors"

	"github.com/weir-cql/weir/lang"
)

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
