// Package aggregate keeps one aggregate's running value for many groups.
//
// An operator turns a batch of many steps into one program, and each aggregate of a Bank runs that program
// in a single loop. A result depends only on the rows that its group holds now.
package aggregate

import "github.com/weir-cql/weir/runtime/column"

// Action is what an instruction does to its group.
type Action uint8

// The actions. Add and Remove pass over an argument that is NULL.
const (
	// Add takes in the argument at Row.
	Add Action = iota
	// Remove takes out an argument that was added before and equals the one at Row.
	Remove
	// Emit appends the group's result to the output.
	Emit
	// Clear empties the group, whose number may then be used again.
	Clear
	// Export appends the group's state to the output, which is a VARCHAR vector of raw bytes.
	// It is the saved form, and also the partial result of a pane.
	Export
	// Merge takes in the exported state at Row of the argument.
	Merge
	// Unmerge takes out a state that was merged before. Only mergeable functions have it.
	Unmerge
)

// Instruction is one action on one group.
type Instruction struct {
	Group  int32
	Row    int32
	Action Action
}

// Input is what a program reads.
type Input struct {
	// Arg is nil for COUNT(*), and never has the NULL type. Order is nil unless the aggregation has one.
	Arg, Order *column.Vector
	// Groups is above every group number so far. A new group is empty.
	Groups int
}

// Failure is a result that could not be given, such as a sum past BIGINT. The output has NULL there.
type Failure struct {
	// Row indexes the output.
	Row    int
	Reason string
}
