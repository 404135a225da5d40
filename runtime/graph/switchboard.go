package graph

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// fewestLines is the number of filters from which one lookup costs less than a comparison in each.
const fewestLines = 8

// mostWaiting bounds the rows in a switchboard's lines.
const mostWaiting = 1 << 20

// switchboard stands before the filters that each want one value in a column of the same input. It looks each row up
// once, and shows a filter only the rows with its value, so that a row's cost does not grow with their number.
type switchboard struct {
	keys *state.Keys
	// wanted has, for each value, the rows of the batch in hand that have it.
	wanted state.Index[[]int32]
	lines  []line
	// due says that the lines have yet to pass on their waiting rows, and progress.
	due      bool
	waiting  int
	progress operator.Progress
}

type line struct {
	filter *node
	value  int32
	rows   *column.Batch
}

// socket is a column of a node.
type socket struct {
	input  *plan.Node
	column int
}

// equalityIn finds a column that a filter wants to equal a constant. Turning the other rows away must hide no row error.
func equalityIn(n *plan.Node) (at socket, value *plan.Expr) {
	filter, ok := n.Op.(*plan.Filter)
	if !ok || function.CanFail(filter.Condition) {
		return at, nil
	}
	for parts := []*plan.Expr{filter.Condition}; len(parts) > 0; parts = parts[1:] {
		if parts[0].Function == plan.FuncAnd {
			parts = append(parts, parts[0].Args...)
		}
		for i := 0; parts[0].Function == plan.FuncEqual && i < 2; i++ {
			read, constant := parts[0].Args[i], parts[0].Args[1-i]
			if read.Kind == plan.ColumnExpr && constant.Kind == plan.ConstantExpr && read.Type == constant.Type &&
				slices.Contains([]lang.Kind{lang.BigInt, lang.Varchar}, read.Type.Kind) {
				return socket{n.Inputs[0], read.Column}, constant
			}
		}
	}
	return at, nil
}

// switchboards makes one for each column that enough filters compare.
func switchboards(nodes []*plan.Node) map[socket]*switchboard {
	counts, boards := map[socket]int{}, map[socket]*switchboard{}
	for _, n := range nodes {
		if at, value := equalityIn(n); value != nil {
			if counts[at]++; counts[at] == fewestLines {
				boards[at] = &switchboard{keys: state.NewKeys([]int{at.column})}
			}
		}
	}
	return boards
}

// before returns the nodes that lead to some switchboards. They take batches of any size, since each filter gets but a share.
func before(boards map[socket]*switchboard) map[*plan.Node]bool {
	var inputs []*plan.Node
	for at := range boards {
		inputs = append(inputs, at.input)
	}
	return plan.Under(inputs...)
}

func (s *switchboard) connect(filter *node, value *plan.Expr) {
	constant, keys := column.NewBatch([]lang.Type{value.Type}), state.NewKeys([]int{0})
	constant.AppendRow(column.Step{}, column.Enter, value.Value)
	keys.Read(constant)
	s.lines = append(s.lines, line{filter, s.wanted.Add(keys, 0), column.NewBatch(filter.plan.Reads[0])})
}

func (s *switchboard) receive(rows *column.Batch, p operator.Progress) {
	for value := range s.wanted.Values {
		s.wanted.Values[value] = s.wanted.Values[value][:0]
	}
	s.keys.Read(rows)
	for row := range rows.Len() {
		if value := s.wanted.Find(s.keys, row); value != state.None {
			s.wanted.Values[value] = append(s.wanted.Values[value], int32(row))
		}
	}
	for i := 0; i < len(s.lines) && rows.Len() > 0; i++ {
		if own := s.wanted.Values[s.lines[i].value]; len(own) > 0 {
			s.lines[i].rows.Gather(rows, own)
			s.waiting += len(own)
		}
	}
	if s.progress, s.due = p, true; s.waiting > mostWaiting {
		s.pass()
	}
}

// pass shows the filters what has come. That waits for the end of a push, since each visit must fetch all their queries from memory.
func (s *switchboard) pass() {
	s.due, s.waiting = false, 0
	for _, l := range s.lines {
		if l.filter.receiveInParts(0, l.rows, s.progress); l.rows.Len() > 0 {
			l.rows.Reset()
		}
	}
}

// passAll goes on until no switchboard is due, as one may feed another.
func passAll(boards []*switchboard) {
	for {
		at := slices.IndexFunc(boards, func(s *switchboard) bool { return s.due })
		if at < 0 {
			return
		}
		boards[at].pass()
	}
}
