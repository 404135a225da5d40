// Package operator has the operators that a plan's nodes run as. They are plain synchronous code:
// the graph hands them rows in step order and says how far time has come.
package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// Progress says how far an input has come.
type Progress struct {
	// Until is the first instant that is not complete. It is column.Forever once the input has ended.
	Until int64
	// Horizon is the last instant that the input is known to reach. A query stops there when its input ends.
	Horizon int64
}

// Operator turns changes into changes.
type Operator interface {
	// Run takes each input's new rows, which are lent, and gives in step order every change before
	// p.Until. Unless the operator is Eager, the rows are all those before p.Until, so it sees whole instants.
	Run(in []*column.Batch, p Progress, out *Output)
}

// Eager is an operator that takes its first input's rows as they come, so a step may span calls.
// Such rows may lie at or after Until: a window sends a row on as soon as it knows when it will enter.
type Eager interface{ Eager() bool }

type eager struct{}

// Eager implements the interface of that name.
func (eager) Eager() bool { return true }

// Mover is an operator whose output does not progress as its input does.
type Mover interface{ Move(p Progress) Progress }

// Stateful is an operator that keeps something between calls. Its state is a list of tables of plain values.
type Stateful interface {
	Save() []*column.Batch
	// Load gives a new operator the tables that one of the same node saved.
	Load(tables []*column.Batch)
}

// Keyed is an operator whose keys have nothing to do with each other, so workers can share them out.
//
// Its input rows have Ranks that count up for each input, and it gives each output row a rank such
// that its own output is in order of step and rank. Saved rows come back in that order too.
type Keyed interface {
	Operator
	Stateful
	// InputKeys and SavedKeys list the key columns of an input and of a saved table.
	InputKeys(input int) []int
	SavedKeys(table int) []int
}

// RankPhase is added to ranks, once or more, to put rows later in their step.
const RankPhase int64 = 1 << 60

// fullBatch is the size at which output is sent on: large enough to spread the cost of a call, and
// small enough to stay in the processor's cache.
const fullBatch = 4096

// Output is where an operator puts its rows. What is left in the batch is sent when Run returns.
type Output struct {
	*column.Batch
	// Send hands rows on at once. They come after all that was sent, so Flush first.
	Send func(rows *column.Batch)
	// Fail reports a row error.
	Fail func(of Shape, rows *column.Batch, row int, reason string)
}

// Shape says whose columns a row has: those of the input with that number, or of the Result.
type Shape int

// The commonest shapes.
const (
	Result Shape = iota - 1
	FirstInput
)

// Flush sends the batch on and empties it.
func (o *Output) Flush() {
	if o.Len() > 0 {
		o.Send(o.Batch)
		o.Reset()
	}
}

// Full reports whether it is time to Flush.
func (o *Output) Full() bool { return o.Len() >= fullBatch }

// reject reports a row error once: a row that fails as it leaves has failed as it entered.
func (o *Output) reject(of Shape, rows *column.Batch, row int, reason string) {
	if rows.Sign(row) == column.Enter {
		o.Fail(of, rows, row, reason)
	}
}

// picks lists the rows of another batch that go to an output, so that they are copied a column at a time.
type picks struct{ rows []int32 }

func (p *picks) add(out *Output, row int32, step column.Step, sign int8) {
	p.rows = append(p.rows, row)
	out.Stamp(step, sign)
}

// copyTo fills vectors with the picked rows, and starts a new list.
func (p *picks) copyTo(into, from []column.Vector) {
	for i := range min(len(into), len(from)) {
		into[i].Gather(&from[i], p.rows)
	}
	p.rows = p.rows[:0]
}

// flush fills the output's first columns with the picked rows, and sends it on.
func (p *picks) flush(out *Output, from *column.Batch) {
	p.copyTo(out.Columns, from.Columns)
	out.Flush()
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func typesAt(types []lang.Type, columns []int) []lang.Type {
	picked := make([]lang.Type, len(columns))
	for i, c := range columns {
		picked[i] = types[c]
	}
	return picked
}
