package main

import (
	"fmt"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/weir-cql/weir"
)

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
