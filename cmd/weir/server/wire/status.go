package wire

import (
	"time"

	"github.com/weir-cql/weir"
)

// Status is a snapshot of a server.
type Status struct {
	Version        string             `json:"version"`
	Now            time.Time          `json:"now"`
	Started        time.Time          `json:"started"`
	Durable        bool               `json:"durable"`
	Streams        []weir.Entry       `json:"streams"`
	Queries        []Query            `json:"queries"`
	Nodes          []Node             `json:"nodes"`
	BadRows        int64              `json:"bad_rows"`
	LatestBadRows  []weir.TimedBadRow `json:"latest_bad_rows"`
	Checkpoints    int64              `json:"checkpoints"`
	CheckpointAge  float64            `json:"checkpoint_age_seconds"`
	CheckpointTook float64            `json:"checkpoint_duration_seconds"`
	Faults         int64              `json:"faults"`
	Followers      int64              `json:"followers"`
}

// Query is one that the server runs.
type Query struct {
	Name        string        `json:"name"`
	Statement   string        `json:"statement"`
	State       string        `json:"state"`
	Error       string        `json:"error,omitempty"`
	Columns     []weir.Column `json:"columns"`
	Relation    bool          `json:"relation"`
	Bare        bool          `json:"bare"`
	Destination string        `json:"destination,omitempty"`
	RowsIn      int64         `json:"rows_in"`
	RowsOut     int64         `json:"rows_out"`
	BadRows     int64         `json:"bad_rows"`
	Lag         *float64      `json:"lag_seconds,omitempty"`
	StateBytes  int64         `json:"state_bytes"`
	Followers   int           `json:"followers"`
}

// Node is a source, an operator or a destination.
type Node struct {
	ID         string   `json:"id"`
	Kind       string   `json:"kind"`
	Label      string   `json:"label"`
	Detail     string   `json:"detail"`
	Inputs     []string `json:"inputs"`
	Queries    []string `json:"queries"`
	Rows       int64    `json:"rows"`
	StateBytes int64    `json:"state_bytes"`
	Lag        *float64 `json:"lag_seconds,omitempty"`
	// Result marks the node that stands for the query which its Label names.
	Result bool `json:"result,omitempty"`
}

// Diagnosis is a weir.Diagnosis.
type Diagnosis struct {
	Operators string `json:"operators"`
	Sentence  string `json:"sentence"`
}
