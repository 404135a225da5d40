// Package pattern runs MATCH_RECOGNIZE and EQL's MATCHING.
package pattern

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// limits bounds partial matches.
type limits struct {
	// width counts those of one key of MATCH_RECOGNIZE that differ at a row, and size their rows in all.
	width, size int
	// ending counts the matches that ALL MATCHES gives at one row.
	ending int
	// crowd is the width, beyond the pattern's own, past which later attempts wait. It changes no result.
	crowd int
	// instances counts the running parts of one MATCHING.
	instances int
}

var statedLimits = limits{width: 100_000, size: 10_000_000, ending: 100_000, crowd: 8, instances: 5_000_000}

// New makes the operator of a node, and reports whether the node is a pattern.
func New(n *plan.Node) (operator.Operator, bool, error) {
	switch op := n.Op.(type) {
	case *plan.Recognize:
		r, err := newRecognizer(n, op)
		if len(op.Keys) > 0 {
			return keyedRecognizer{r}, true, err
		}
		return r, true, err
	case *plan.Matching:
		m, err := newMatcher(n, op)
		return m, true, err
	}
	return nil, false, nil
}

// compiler keeps the first error of a series of compilations.
type compiler struct{ err error }

func (c *compiler) note(err error) {
	if c.err == nil {
		c.err = err
	}
}

// program returns nil for nil.
func (c *compiler) program(e *plan.Expr) *expr.Program {
	if e == nil {
		return nil
	}
	p, err := expr.Compile(e)
	c.note(err)
	return p
}

// verdict is what is known of a condition from one row alone.
type verdict uint8

const (
	refuted verdict = iota
	proved
	// undecided asks for the whole condition, which also finds again any error that the screen met.
	undecided
)

// gatherSlots adds stored values to a vector, with NULL for state.None.
func gatherSlots(into, from *column.Vector, slots []int32) {
	if into.Layout() == column.NoLayout {
		return
	}
	start := into.Len()
	into.Gather(from, slots)
	for i, slot := range slots {
		if slot == state.None {
			into.SetNull(start + i)
		}
	}
}

// closedBy returns the last instant whose deadlines are due.
func closedBy(p operator.Progress) int64 {
	if p.Until == column.Forever {
		return min(p.Horizon, column.Forever-1)
	}
	return max(p.Until, column.Dawn+1) - 1
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
