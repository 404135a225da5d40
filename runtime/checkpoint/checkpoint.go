// Package checkpoint stores a job's state in a folder, and says which of it a changed script can use.
// docs/state.md describes the format; the tags here are its field names.
package checkpoint

import (
	"maps"
	"slices"

	"github.com/weir-cql/weir/lang"
)

// Checkpoint is one atomic cut through a job.
type Checkpoint struct {
	// Application names the job to brokers.
	Application string `cbor:"application"`
	// Serial is above the number in the name of every file that a checkpoint has had.
	Serial int64 `cbor:"serial"`
	// Parts has the queries that ran last, and then those that are set aside.
	Parts []Part `cbor:"parts"`
	// Sinks has the state of each destination that commits, by its key.
	Sinks map[string][]byte `cbor:"sinks"`
	// Subscriptions has the mark of each queue and durable subscription, which outlasts the queries that read it.
	Subscriptions map[string][]byte `cbor:"subscriptions"`
	// Inferred has the columns that were inferred for each address, so that a later sample cannot change them.
	Inferred map[string][]Column `cbor:"inferred"`
}

// Column is a column with its type.
type Column struct {
	Name      string `cbor:"name"`
	Kind      uint8  `cbor:"kind"`
	Precision int8   `cbor:"precision"`
	Scale     int8   `cbor:"scale"`
}

// SavedColumns returns columns as they are stored.
func SavedColumns(columns []lang.Column) (saved []Column) {
	for _, c := range columns {
		saved = append(saved, Column{Name: c.Name, Kind: uint8(c.Type.Kind), Precision: c.Type.Precision, Scale: c.Type.Scale})
	}
	return saved
}

// Columns undoes SavedColumns.
func Columns(saved []Column) (columns []lang.Column) {
	for _, c := range saved {
		columns = append(columns, lang.Column{Name: c.Name, Type: lang.Type{Kind: lang.Kind(c.Kind), Precision: c.Precision, Scale: c.Scale}})
	}
	return columns
}

// Part is the state of some queries: a snapshot of their operators, and a journal of the input since then.
type Part struct {
	Snapshot File    `cbor:"snapshot"`
	Journal  File    `cbor:"journal"`
	Queries  []Query `cbor:"queries"`
	// Scans is indexed by a scan's number among the snapshot's nodes.
	Scans    map[int]Scan `cbor:"scans"`
	Failures []Failure    `cbor:"failures"`
	Trial    *Trial       `cbor:"trial"`
}

// File is the first Size bytes of a file in the folder. It has no name if there is none.
type File struct {
	Name string `cbor:"name"`
	Size int64  `cbor:"size"`
	// Sum is the CRC-32 of those bytes.
	Sum uint32 `cbor:"sum"`
}

// Query is one output of a plan.
type Query struct {
	Name        string `cbor:"name"`
	Fingerprint string `cbor:"fingerprint"`
	// The queries of one cohort started together, and share their sources' positions.
	Cohort int   `cbor:"cohort"`
	Order  uint8 `cbor:"order"`
	// Nodes has the snapshot's number for each of the query's nodes, inputs first, and Used their columns that hold values.
	Nodes []int    `cbor:"nodes"`
	Used  [][]bool `cbor:"used"`
	// Unsent is the results that wait for their instant to close, and Sink the key of where they go.
	Unsent []byte `cbor:"unsent"`
	Sink   string `cbor:"sink"`
	// Subscriptions names those that it reads. A Spent query has nothing to go on from, and starts afresh.
	Subscriptions []string `cbor:"subscriptions"`
	Ended         bool     `cbor:"ended"`
	Spent         bool     `cbor:"spent"`
}

// Scan is how far a source has been read, and the rows that wait to be in order.
type Scan struct {
	Mark  []byte `cbor:"mark"`
	Ended bool   `cbor:"ended"`
	// Sorted says that the source is read from its start up to the mark again, and sorted, and that its
	// bad rows and the first Given good ones are then passed over.
	Sorted bool  `cbor:"sorted"`
	Given  int64 `cbor:"given"`
	// Repeats says that another cohort reports the source's bad rows, and DeadLetter is the key of where they go.
	Repeats    bool   `cbor:"repeats"`
	DeadLetter string `cbor:"dead_letter"`

	Until      int64       `cbor:"until"`
	Horizon    int64       `cbor:"horizon"`
	Newest     int64       `cbor:"newest"`
	Loading    bool        `cbor:"loading"`
	Partitions []Partition `cbor:"partitions"`
	Waiting    []byte      `cbor:"waiting"`
}

// Partition is the time that a partition has reached, and when the machine's clock saw that, in milliseconds.
type Partition struct {
	Time   int64 `cbor:"time"`
	ReadAt int64 `cbor:"read_at"`
}

// Failure is a row error that counts only if its query runs on until its time.
type Failure struct {
	Node   int    `cbor:"node"`
	Time   int64  `cbor:"time"`
	Reason []byte `cbor:"reason"`
	Row    []byte `cbor:"row"`
}

// Trial is the results that are withheld until the input has proved to be in order.
type Trial struct {
	// Spool has no Sum, as each of its blocks has one.
	Spool    File     `cbor:"spool"`
	Withheld []Parcel `cbor:"withheld"`
	Rows     int64    `cbor:"rows"`
	// Delivered counts the parcels that have been sent since the proof.
	Delivered int `cbor:"delivered"`
	// Bad has each bad row's source, position, query, reason and text.
	Bad [][5][]byte `cbor:"bad"`
}

// Parcel is results that go to one sink together.
type Parcel struct {
	Sink   string  `cbor:"sink"`
	Blocks []Block `cbor:"blocks"`
}

// Block is one query's share of a parcel.
type Block struct {
	_      struct{} `cbor:",toarray"`
	Shape  int
	Offset int64
	Size   int
	Sum    uint32
}

// Extends reports whether some part has more of a file, which an addition to it would overwrite.
func (c *Checkpoint) Extends(f File) bool {
	return slices.ContainsFunc(c.files(), func(other File) bool { return other.Name == f.Name && other.Size > f.Size })
}

// Saved lists the states of all sinks and the marks of all subscriptions.
func (c *Checkpoint) Saved() [][]byte {
	return slices.AppendSeq(slices.Collect(maps.Values(c.Sinks)), maps.Values(c.Subscriptions))
}

// files lists the names that a checkpoint refers to.
func (c *Checkpoint) files() []File {
	var files []File
	for _, part := range c.Parts {
		if files = append(files, part.Snapshot, part.Journal); part.Trial != nil {
			files = append(files, part.Trial.Spool)
		}
	}
	return files
}
