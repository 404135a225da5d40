package contract

import (
	"context"
	"io"
	"io/fs"
)

// Recovery is how a job that keeps its state opens a source or a destination.
type Recovery struct {
	// Application is the same on every run from one state folder, and differs between folders.
	Application string
	// Saved is what the last checkpoint holds: a source's mark, or a sink's Pending.State. It is nil at first.
	// It is stored, so its form is versioned and described in the docs, and it holds no secret.
	Saved []byte
	// Again asks a finite source for the very rows that it gave up to the mark, instead of those after it.
	Again bool
	// Disk is how to write files.
	Disk Disk
}

// Placed is a Reader whose start depends on when it was opened, so that even the first checkpoint must have it.
type Placed interface {
	// Start is called before Next, if the request has a Recovery, and returns the mark of where it stands.
	Start() (mark []byte)
}

// Acknowledger is a Reader that tells its broker how far the application has come.
type Acknowledger interface {
	// Acknowledge is called, on a goroutine of its own, once a checkpoint with the mark is safe.
	// It reports trouble through Notify, since nothing depends on it.
	Acknowledge(ctx context.Context, mark []byte)
}

// Resumable is a Destination that holds each row exactly once, however often its job is killed.
type Resumable interface {
	// Resume opens the sink as the checkpoint left it: it completes that checkpoint's commit if a crash
	// cut it short, and takes back all that was delivered later. The key tells it from the application's other sinks.
	// Nothing is delivered until a first Prepare has been committed.
	Resume(ctx context.Context, shapes []Shape, notify Notify, key string, recovery Recovery) (Committer, error)
}

// Repeater is a Resumable destination that loses no row, but may get one again after a crash.
type Repeater interface {
	// Repeats says why, as in "a webhook cannot take a request back".
	Repeats() string
}

// Committer is a Sink that commits with checkpoints. Its Close takes back what has not been prepared.
type Committer interface {
	Sink
	// Prepare ends a checkpoint's rows. It is called between deliveries, and not again until its Pending is committed.
	Prepare(ctx context.Context) (Pending, error)
}

// Pending is a checkpoint's rows on their way to being committed. Its functions are called on
// another goroutine, while the next checkpoint's deliveries go on; a sink may make those wait until their context ends.
type Pending struct {
	// State goes into the checkpoint. With it, Resume can always complete the commit.
	State []byte
	// Flush is called before the checkpoint is written, and Commit after it is safe. Either may be nil.
	Flush, Commit func(ctx context.Context) error
}

// Disk is the part of a file system that must survive a crash. Tests put in one that loses what was not synced.
type Disk interface {
	OpenFile(path string, flag int, mode fs.FileMode) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	// SyncFolder makes the names in a folder safe.
	SyncFolder(path string) error
}

// File is an open file of a Disk.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	Sync() error
}
