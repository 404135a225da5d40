package contract

import (
	"context"
	"time"
)

// Watermark is how far the rows that a task has sent over an edge go.
type Watermark struct {
	// Time is that of its newest row, which was read at ReadAt.
	Time   int64
	ReadAt time.Time
	// IdleAt is when its partition was last known to be idle. It is zero if a row has come since.
	IdleAt time.Time
}

// Relay is a Sink that sends rows over an edge.
type Relay interface {
	// Advance returns the delivery that ends a checkpoint's rows.
	Advance(w Watermark) Delivery
}

// Partitioned is a Source whose partitions can be read apart.
type Partitioned interface {
	Partitions(ctx context.Context) (int, error)
	// Lags has, for each partition, how many messages a selector group, or with none the application, has yet to acknowledge.
	Lags(ctx context.Context, group string) ([]int64, error)
	// Only returns a source with just one of the partitions.
	Only(partition int) Source
}

// Hub is where the instances of one application meet. It has their list, and logs of their own, each with some partitions.
// Any goroutine may call it.
type Hub interface {
	// Attend makes the caller a member until ctx ends.
	Attend(ctx context.Context, member Member) error
	// Members lists the present ones.
	Members(ctx context.Context) ([]Attendee, error)

	// Provide makes a log, or adds to it, so that it has at least some partitions. It returns how many it has.
	Provide(ctx context.Context, log string, partitions int) (int, error)
	// Logs has the number of partitions of each log.
	Logs(ctx context.Context) (map[string]int, error)
	// Span returns the offset of a partition's oldest record, and that after its last committed one.
	Span(ctx context.Context, log string, partition int) (first, end int64, err error)
	// Follow reads a partition's committed records from an offset, or from its oldest if that is later.
	Follow(ctx context.Context, log string, partition int, from int64) (LogReader, error)
	// Trim deletes a partition's records before an offset.
	Trim(ctx context.Context, log string, partition int, before int64) error

	// Take makes the caller the only one who can commit for the task whose checkpoints go to a partition.
	// When it returns, all that an earlier owner left open has been committed or taken back.
	Take(ctx context.Context, log string, partition int) (Task, error)
	// Passing reports whether a task that failed with an error may well succeed if it is started again.
	Passing(err error) bool
	// Remove deletes all that the application has on the hub.
	Remove(ctx context.Context) error
	Close()
}

// Member is an instance as the hub uses it. The hub calls it on one goroutine.
type Member interface {
	// Identity, unless it is empty, lets a restarted instance take its own place without waiting for that to time out.
	Identity() string
	// Describe returns what the others are told of it.
	Describe() []byte
	// Assign is called on one member, and returns each one's assignment in order.
	Assign(descriptions [][]byte) [][]byte
	// Assigned hands it its own.
	Assigned(assignment []byte)
	// Confirmed says that its assignment still held at a moment. It returns whether it has news for the others.
	Confirmed(at time.Time) (news bool)
}

// Attendee is a member as any process can see it.
type Attendee struct{ Description, Assignment []byte }

// LogRecord is an entry of a log.
type LogRecord struct {
	Offset int64
	Value  []byte
}

// LogReader follows one partition of a log.
type LogReader interface {
	// Next waits a short while for records, and returns them with the offset that it has reached.
	Next(ctx context.Context) (records []LogRecord, reached int64, err error)
	Close()
}

// Task writes in transactions, which fail once another owner has taken it. After any error it is useless.
type Task interface {
	// Writer returns a way to add to a log.
	Writer(ctx context.Context, log string) (LogWriter, error)
	// Adopt returns a destination whose rows commit with the task's transactions, or false if they cannot.
	Adopt(ctx context.Context, d Destination) (Destination, bool, error)
	// Commit ends the transaction, which has all that was flushed since the last. One goroutine calls it and the flushes.
	Commit(ctx context.Context) error
	Close()
}

// LogWriter adds to a log. One goroutine calls it.
type LogWriter interface {
	// Append keeps a value, which it owns from now on. It waits if much is kept already, and a flush is under way.
	Append(ctx context.Context, partition int, value []byte) error
	// Seal returns what adds the values so far to the task's transaction.
	Seal() (flush func(ctx context.Context) error)
}
