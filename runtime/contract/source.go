// Package contract is what the runtime asks of sources and sinks. Connectors know this and
// batches, and nothing of plans.
package contract

import (
	"context"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// Endpoint is an address with its options, as a script gives them.
type Endpoint struct {
	Address string
	// Options has lower-case names, and only those that belong to the connector or its format.
	Options map[string]string
	// Folder is where a relative path starts.
	Folder string
}

// Notify tells the user something that is not a result, such as that a broker is back.
// Any goroutine may call it.
type Notify func(message string)

// Traits is what is known of a source without connecting to it.
type Traits struct {
	// Finite sources end; all others are live.
	Finite bool
	// Timed sources give every row a time of its own, such as its message's timestamp.
	Timed bool
	// Remote sources need a broker outside the process.
	Remote bool
	// Repeatable sources give the same rows when they are opened again, or on a broker when they are asked for them Again.
	Repeatable bool
	// Messages have a key, a partition and an offset.
	Messages bool
	// Resumable sources mark their pieces, and can go on from a mark.
	Resumable bool
	// Consumed sources are queues and subscriptions, whose broker keeps their position. One reader serves all
	// of a job's queries. It is an Acknowledger, and marks its pieces even without a Recovery.
	Consumed bool
}

// Source is a checked endpoint that rows can be read from. Making one connects to nothing.
type Source interface {
	Traits() Traits
	// Infer finds the columns from a sample, without using it up.
	Infer(ctx context.Context) ([]lang.Column, error)
	Open(ctx context.Context, request Request) (Reader, error)
}

// The columns that come from a message and not from its value: a VARCHAR and two BIGINTs.
const (
	MessageKey       = "MESSAGE_KEY"
	MessagePartition = "MESSAGE_PARTITION"
	MessageOffset    = "MESSAGE_OFFSET"
)

// NoColumn stands for the index of a column that does not exist.
const NoColumn = -1

// Request says what to read.
type Request struct {
	// Columns are all the stream's columns; with Traits.Messages the three message columns end the list.
	Columns []lang.Column
	// Used marks the columns that some query reads. The batch has the NULL type for the others.
	// Whether a row is bad does not depend on which columns are used.
	Used []bool
	// Inferred says that the columns came from Infer.
	Inferred bool
	// TimeColumn holds each row's time: a TIMESTAMP, an epoch number or a text. It may be unused.
	TimeColumn int
	// Table asks for the changes of a table: a message without a value then gives a row that
	// leaves, whose KeyColumns are read from the message's key. A stream skips such messages.
	Table      bool
	KeyColumns []int
	Notify     Notify
	Selection
	// Sharing says what a Consumed source does about other processes that read it.
	Sharing Sharing
	// Singly asks it for one message in a piece, so that a query which ends early leaves the others.
	Singly bool
	// Recovery is set if the job keeps its state. A Resumable source that finds its input replaced,
	// rewritten or partly gone since the mark fails to open or to read, and never skips.
	Recovery *Recovery
}

// Selection says which messages are rows, and adds columns that come from their properties.
// Its selectors are valid.
type Selection struct {
	// Selector turns messages away without a word. A source whose broker applies it clears it before decoding.
	Selector string
	// Groups share out the other messages, to the first that takes each. One that none takes is a bad row.
	Groups []SelectorGroup
	// OnlyGroup, if set, names the group whose rows are given. Only the first group gets the bad rows that are no group's.
	OnlyGroup string
	// Properties are those that queries read.
	Properties []string
}

// SelectorGroup is a named selector.
type SelectorGroup = plan.SelectorGroup

// Types returns the types of the batches that answer the request. After its Columns they have a VARCHAR
// for the row's group if there are Groups, and then a JSON object if there are Properties. Used covers those too.
func (r Request) Types() []lang.Type {
	columns := plan.WithSelectorColumns(r.Columns, len(r.Groups) > 0, len(r.Properties) > 0)
	types := make([]lang.Type, len(columns))
	for i, c := range columns {
		if r.Used[i] {
			types[i] = c.Type
		}
	}
	return types
}

// Reader hands out a source's input, still undecoded. One goroutine calls it.
type Reader interface {
	// Next waits for the next piece. It returns io.EOF at the end, and ctx's error soon after ctx ends.
	// The pieces of one partition come in order.
	Next(ctx context.Context) (Piece, error)
	Close() error
}

// Pauser is a Reader that can leave a partition alone while it is far ahead of the others.
// Any goroutine may call Pause.
type Pauser interface {
	Pause(partition int, paused bool)
}

// Measurer is a Reader that knows how much of the input that exists now it has read, in a unit of
// its own. Any goroutine may call Measure.
type Measurer interface {
	Measure() (done, total int64)
}

// Surveyor is a Source whose Infer reads all of its input, which Measure follows from any goroutine.
type Surveyor interface {
	Measurer
	// Notices returns what may surprise the user in the columns that Infer has found.
	Notices() []string
}

// Piece is some input of one partition, or news about one.
type Piece struct {
	Partition int
	// Partitions is how many the source now has, if that may be more than one.
	Partitions int
	// CaughtUp confirms that the partition is read to its end for now. A live source with nothing
	// new repeats this at least every 500 ms, and never during an outage.
	CaughtUp bool
	// Urgent says that the source can give little more until it is acknowledged. A finite one never needs that.
	Urgent bool
	// Watermark is set by an edge between tasks, where a partition is a sender.
	Watermark *Watermark
	// Clock, if set, is the time that a scripted source has reached after the piece.
	Clock *int64
	// Decode adds the piece's rows to an empty Rows. It is called once, on any goroutine and beside
	// other pieces' calls. It is nil when the piece has no input.
	Decode func(into *Rows)
	// Mark says where the whole source stands after this piece. A Resumable source sets it on every
	// piece if the request has a Recovery. It is called after Decode, if at all, and maybe after Release.
	Mark func() []byte
	// Release, if set, is called when the piece's Rows are no longer used.
	Release func()
}

// Rows is a decoded piece.
type Rows struct {
	// Batch has the request's types. A row's Step.Time comes from the time column, or else from
	// its message, or else is 0.
	Batch *column.Batch
	// MessageTimes has each row's message timestamp, if the source is Timed and there is a time column.
	MessageTimes []int64
	// Bad lists the input that gave no row, in order.
	Bad []BadRow
	// Origin finds where a row came from and its raw text, for the rare row that proves bad later.
	Origin func(row int) (position, raw string)
}

// BadRow is input that could not be used.
type BadRow struct {
	// Source and Query are filled in by the runtime.
	Source, Query string
	// Position is such as "a.jsonl:12" or "partition 2, offset 40".
	Position string
	Reason   string
	Raw      string
	// Before is the number of good rows before it in its piece.
	Before int
}
