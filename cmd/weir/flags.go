package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

type parameterFlags struct {
	Param []string `placeholder:"NAME=VALUE" sep:"none" help:"Give a parameter its value. The environment gives the others."`
}

func (f parameterFlags) Validate() error {
	for _, parameter := range f.Param {
		if name, _, found := strings.Cut(parameter, "="); !found || name == "" {
			return errors.New("--param takes name=value")
		}
	}
	return nil
}

// parameter prefers the last flag that names it.
func (f parameterFlags) parameter(name string) (value string, found bool) {
	value, found = os.LookupEnv(name)
	for _, parameter := range f.Param {
		if given, ok := strings.CutPrefix(parameter, name+"="); ok {
			value, found = given, true
		}
	}
	return value, found
}

// mostWorkers is above the cores of any machine, and keeps a slip of the finger from taking all memory.
const mostWorkers = 1024

type formatFlags struct {
	Format *string `enum:"table,jsonl,csv,trace" placeholder:"FORMAT" help:"table, jsonl, csv or trace. The default is table on a terminal, and jsonl elsewhere."`
}

type runFlags struct {
	parameterFlags
	formatFlags
	Workers int `placeholder:"N" help:"How many cores to use. The default is all."`
	memoryFlags
}

func (f runFlags) Validate() error {
	if f.Workers < 0 || f.Workers > mostWorkers {
		return fmt.Errorf("--workers takes a number from 1 to %d", mostWorkers)
	}
	return f.parameterFlags.Validate()
}

func (f formatFlags) format() string {
	switch {
	case f.Format != nil:
		return *f.Format
	case display.IsTerminal(os.Stdout):
		return "table"
	}
	return "jsonl"
}

type checkpointFlags struct {
	CheckpointEvery *time.Duration `placeholder:"DURATION" help:"The time between checkpoints. The default is 1s, and less where instances share the work."`
}

// checkpointEvery returns 0 for the default.
func (f checkpointFlags) checkpointEvery() (time.Duration, error) {
	if f.CheckpointEvery == nil {
		return 0, nil
	} else if *f.CheckpointEvery <= 0 {
		return 0, usageError{errors.New("--checkpoint-every takes a time above 0, such as 1s")}
	}
	return *f.CheckpointEvery, nil
}

type stateFlags struct {
	State string   `placeholder:"DIR" help:"The folder for checkpoints. A run goes on from the last one."`
	Reset []string `placeholder:"QUERY" sep:"none" help:"Drop a query's state, so that it starts again."`
}

// state returns nil without --state.
func (f stateFlags) state() *weir.State {
	if f.State == "" {
		return nil
	}
	return &weir.State{Folder: f.State}
}

type memoryFlags struct {
	MaxMemory byteSize `placeholder:"SIZE" help:"Stop the query that outgrows this, such as 2GB. The default is 80% of what the machine or its cgroup allows."`
}

// leastMemory leaves room for the buffers that any job needs.
const leastMemory = 32 << 20

type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < leastMemory || size > math.MaxInt64 {
		return fmt.Errorf("expected a size of at least %s, such as 2GB", humanize.IBytes(leastMemory))
	}
	*s = byteSize(size)
	return nil
}

// limitMemory returns the limit, or 0 if none is known, and makes the collector keep below it.
func (f memoryFlags) limitMemory() int64 {
	limit := int64(f.MaxMemory)
	if limit == 0 {
		allowed, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		limit = int64(min(allowed, math.MaxInt64) / 10 * 8)
	}
	if limit > 0 {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), limit/10*8))
	}
	return limit
}
