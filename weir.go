// Package weir runs continuous queries, written in CQL or EQL, over files, brokers and a program's own events.
//
// Open starts an Engine, whose queries come and go while events are sent to it. Run compiles scripts and runs them to their end,
// and a Session does the same a statement at a time.
package weir

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/runtime/contract"
)

type (
	// BadRow is a row that could not be decoded, came too late or raised an error.
	BadRow = contract.BadRow
	// Query is a statement that prints its rows or sends them to an address.
	Query = planner.Query
	// Report is the answer to SHOW, DESCRIBE or EXPLAIN.
	Report = planner.Report
	// Unreachable is an error of compiling that is not the script's: a source could not be looked at.
	Unreachable = planner.Unreachable
)

// Mode says how much of the world a session touches.
type Mode uint8

// The modes.
const (
	// Batch runs a script, whose INSERT statements end with it.
	Batch Mode = iota
	// Interactive is an Engine's, whose running queries see later statements.
	Interactive
	// Offline contacts no broker and writes no file. INSERT feeds the streams on brokers, time is
	// virtual, and what would go to an address is printed under that address.
	Offline
	// Rehearsal compiles as Batch does, but contacts no broker, and its jobs are not to be run.
	Rehearsal
)

func (m Mode) contactsBrokers() bool { return m != Offline && m != Rehearsal }

// Options set a session up. The zero value works.
type Options struct {
	Mode Mode
	// Parameters gives the value of ${name}.
	Parameters func(name string) (value string, ok bool)
	// Workers is how many cores to use; the default is all. It never changes a result.
	Workers int
	// Stdin and Stdout are the address '-'; the defaults are the process's own.
	Stdin  *os.File
	Stdout io.Writer
	// Notify is told what is not a result, such as that a broker is back. Any goroutine may call it.
	Notify func(message string)
	// BadRow is told of each bad row, by one goroutine for each running job.
	BadRow func(BadRow)
	// State, if set, makes a Batch job keep checkpoints.
	State *State
	// CheckpointEvery, unless it is 0, is the time between checkpoints.
	CheckpointEvery time.Duration
	// Reset names the queries whose state is dropped.
	Reset []string
	// Group, if set, is the only selector group whose messages this process reads.
	Group string
	// Browse makes the queries that print look at a queue without consuming it.
	Browse bool
	// MaxMemory, if set, is how many bytes the process may use. The query that outgrows it is stopped.
	MaxMemory int64
}

// Printer is where the rows of the queries that print go.
type Printer struct {
	contract.Destination
	// Trace asks for whole instants, and for finite input in order of time.
	Trace bool
	// BadRow, if set, is told of the bad rows of this printer's job alone.
	BadRow func(BadRow)
}

// NewPrinter writes rows as table, jsonl, csv or trace.
func NewPrinter(format string, w io.Writer) (Printer, error) {
	destination, err := codec.NewPrinter(format, w)
	return Printer{Destination: destination, Trace: format == "trace"}, err
}

// Run compiles scripts as one, and runs them until their input or ctx ends. It returns the number of bad rows.
func Run(ctx context.Context, options Options, printer Printer, scripts ...Script) (badRows int64, err error) {
	session := NewSession(options)
	defer func() { err = errors.Join(err, session.Close()) }()
	compiled, err := session.Compile(ctx, scripts...)
	if err != nil {
		return 0, err
	}
	var bad atomic.Int64
	tell := printer.BadRow
	printer.BadRow = func(row BadRow) {
		if bad.Add(1); tell != nil {
			tell(row)
		}
	}
	execution, err := session.Prepare(printer, compiled.Queries...)
	if err != nil {
		return 0, err
	}
	err = compiled.Run(ctx, execution, func(*Report) error { return nil })
	return bad.Load(), err
}
