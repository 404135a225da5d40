package weir

import (
	"sync"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// clock gives inserted rows their time: the machine's, or a virtual one that statements move.
type clock struct {
	mutex   sync.Mutex
	virtual bool
	// time is the virtual clock's.
	time int64
	// newest is the time of the latest row inserted into a stream, and stamped that of the latest without a time of its own.
	newest, stamped int64
}

func newClock() *clock { return &clock{newest: column.Dawn, stamped: column.Dawn} }

func (c *clock) makeVirtual() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.virtual = true
}

// virtualTime returns column.Dawn on the machine's clock.
func (c *clock) virtualTime() int64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.virtual {
		return c.time
	}
	return column.Dawn
}

func (c *clock) advanceTo(time int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.time = time
}

// stamp returns the time of one statement's rows. On the machine's clock each statement is an instant of its own.
func (c *clock) stamp() int64 {
	if virtual := c.virtualTime(); virtual != column.Dawn {
		return virtual
	}
	c.stamped = max(time.Now().UnixNano(), c.stamped+1)
	return c.stamped
}

// afterInserts returns when a change to a table happens. On the machine's clock, that is just after
// the stream rows inserted so far, so that a table filled at the top of a script meets all rows, however old.
func (c *clock) afterInserts() int64 {
	if virtual := c.virtualTime(); virtual != column.Dawn {
		return virtual
	}
	return max(c.newest+1, plan.Beginning)
}

// set puts the virtual clock at a time, or with column.Dawn goes back to the machine's.
func (c *clock) set(virtual int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.virtual, c.time = virtual != column.Dawn, max(virtual, 0)
}
