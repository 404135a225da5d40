package graph

import (
	"encoding/binary"
	"errors"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

// A snapshot is each node's tables, in the plan's order and in the form of column.Coder, after their
// length in 8 bytes. A node's first table holds numbers: its own and each input's progress. Then come
// the rows that wait on each input, and the operator's own tables unless its input has ended. A node that was dropped has none.

// Save returns the state of all operators. It is called between pushes.
func (g *Graph) Save() []byte {
	var coder column.Coder
	var saved []byte
	for _, n := range g.nodes {
		saved = binary.LittleEndian.AppendUint64(saved, 0)
		start := len(saved)
		for _, table := range n.save() {
			saved = coder.Append(saved, table)
		}
		binary.LittleEndian.PutUint64(saved[start-8:], uint64(len(saved)-start))
	}
	return saved
}

func (n *node) save() []*column.Batch {
	if n.op == nil {
		return nil
	}
	numbers := []int64{n.seen.Until, n.seen.Horizon, n.sent.Until, n.sent.Horizon}
	tables := []*column.Batch{nil}
	for i := range n.edges {
		e := &n.edges[i]
		numbers = append(numbers, e.progress.Until, e.progress.Horizon)
		tables = append(tables, new(column.Batch).View(e.held, e.head, e.held.Len()))
	}
	tables[0] = operator.Numbers(numbers...)
	if stateful, ok := n.op.(operator.Stateful); ok && n.seen.Until != column.Forever {
		tables = append(tables, stateful.Save()...)
	}
	return tables
}

var errOtherPlan = errors.New("it was saved by another plan")

// Load gives new nodes the state that nodes like them saved, with any number of workers.
// Numbers has each one's place in the snapshot.
func (g *Graph) Load(snapshot []byte, numbers map[*plan.Node]int) error {
	var sections [][]byte
	for len(snapshot) >= 8 {
		size := binary.LittleEndian.Uint64(snapshot)
		if size > uint64(len(snapshot)-8) {
			return column.ErrDamaged
		}
		sections, snapshot = append(sections, snapshot[8:8+size]), snapshot[8+size:]
	}
	var coder column.Coder
	for planned, number := range numbers {
		if number >= len(sections) || len(sections[number]) == 0 {
			return errOtherPlan
		}
		var tables []*column.Batch
		for rest := sections[number]; len(rest) > 0; {
			tables = append(tables, new(column.Batch))
			var err error
			if rest, err = coder.Decode(rest, tables[len(tables)-1]); err != nil {
				return err
			}
		}
		if err := g.byPlan[planned].load(operator.NumbersOf(tables[0]), tables[1:]); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) load(numbers []int64, tables []*column.Batch) error {
	stateful, isStateful := n.op.(operator.Stateful)
	isStateful = isStateful && numbers[0] != column.Forever
	if len(numbers) != 4+2*len(n.edges) || isStateful != (len(tables) > len(n.edges)) {
		return errOtherPlan
	}
	progress := func(i int) operator.Progress { return operator.Progress{Until: numbers[2*i], Horizon: numbers[2*i+1]} }
	n.seen, n.sent = progress(0), progress(1)
	n.until.Store(n.sent.Until)
	for i := range n.edges {
		n.edges[i].progress = progress(2 + i)
		n.hold(&n.edges[i], tables[i], 0)
	}
	if isStateful {
		stateful.Load(tables[len(n.edges):])
	}
	return nil
}
