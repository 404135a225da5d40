package contract

import (
	"context"

	"github.com/weir-cql/weir/runtime/column"

	"github.com/weir-cql/weir/lang"
)

// Shape describes the rows that a query sends.
type Shape struct {
	// Query is the query's name, or in a trace the address that the rows would go to.
	Query   string
	Columns []lang.Column
	// Bundles has, for SELECT * over several sources, each column's source; otherwise it is empty.
	Bundles []string
	// Changes says that rows carry a sign, as those of a relation do.
	Changes bool
	// Ordered says that the order within a step is the query's own, which a trace keeps.
	Ordered bool
}

// Part is a run of one query's rows.
type Part struct {
	// Shape indexes the shapes that the sink was opened with.
	Shape int
	Batch *column.Batch
}

// Destination is a checked endpoint that rows can be sent to. Making one connects to nothing.
type Destination interface {
	// Open starts the output of one or more queries.
	Open(ctx context.Context, shapes []Shape, notify Notify) (Sink, error)
}

// Sink takes results. Encoding is apart from writing so that it can use every core.
type Sink interface {
	// Encode prepares parts, which hold whole instants, for writing. It is called on any goroutine,
	// beside other calls of itself, and keeps nothing of the parts. It only computes: the runtime
	// may drop the delivery.
	Encode(parts []Part) Delivery
	// Close returns once all that was delivered is safe.
	Close(ctx context.Context) error
}

// Flusher is a Sink whose deliveries may return before their rows are safe.
type Flusher interface {
	// Flush is called between deliveries. What it returns is called on another goroutine, beside later
	// deliveries, and waits until the rows before it are safe. A Committer's Pending takes its place.
	Flush() (wait func(ctx context.Context) error)
}

// Finisher is a Sink that wants to know when its queries have ended, which may be long before its job does.
type Finisher interface {
	// Finish is called after the last delivery. A Committer's last rows are committed later.
	Finish()
}

// Delivery writes encoded rows. Deliveries are called at most once, one at a time and in order,
// and leave nothing waiting in a buffer.
type Delivery func(ctx context.Context) error
