package graph

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

// Saved state is the magic, whose last byte is the version; then each node's tables, in the plan's
// order and in the form of column.Coder; then the CRC-32 of all that. A node's first table holds
// numbers: how many tables follow, and its own and each input's progress. Then come the rows that
// wait on each input, and the operator's own tables.
var magic = []byte("weir state\x00\x01")

// Save returns the state of all operators. It is called between pushes.
func (g *Graph) Save() []byte {
	var coder column.Coder
	saved := bytes.Clone(magic)
	for _, n := range g.nodes {
		var tables []*column.Batch
		numbers := []int64{0, n.seen.Until, n.seen.Horizon, n.sent.Until, n.sent.Horizon}
		for i := range n.edges {
			e := &n.edges[i]
			numbers = append(numbers, e.progress.Until, e.progress.Horizon)
			tables = append(tables, new(column.Batch).View(e.held, e.head, e.held.Len()))
		}
		if stateful, ok := n.op.(operator.Stateful); ok {
			tables = append(tables, stateful.Save()...)
		}
		numbers[0] = int64(len(tables))
		saved = coder.Append(saved, operator.Numbers(numbers...))
		for _, table := range tables {
			saved = coder.Append(saved, table)
		}
	}
	return binary.LittleEndian.AppendUint32(saved, crc32.ChecksumIEEE(saved))
}

var errOtherPlan = errors.New("the saved state belongs to another plan")

// Load gives a new graph the state that one of the same plan saved, with any number of workers.
func (g *Graph) Load(saved []byte) error {
	end := len(saved) - crc32.Size
	if end < len(magic) || !bytes.HasPrefix(saved, magic) || binary.LittleEndian.Uint32(saved[end:]) != crc32.ChecksumIEEE(saved[:end]) {
		return errors.New("the saved state is damaged, or of a later version")
	}
	var coder column.Coder
	rest := saved[len(magic):end]
	for _, n := range g.nodes {
		var tables []*column.Batch
		for len(tables) == 0 || int64(len(tables)) <= operator.NumbersOf(tables[0])[0] {
			table := new(column.Batch)
			var err error
			if rest, err = coder.Decode(rest, table); err != nil {
				return fmt.Errorf("%w: %w", errOtherPlan, err)
			}
			tables = append(tables, table)
		}
		if err := n.load(operator.NumbersOf(tables[0])[1:], tables[1:]); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return errOtherPlan
	}
	return nil
}

func (n *node) load(numbers []int64, tables []*column.Batch) error {
	stateful, isStateful := n.op.(operator.Stateful)
	if len(numbers) != 4+2*len(n.edges) || isStateful != (len(tables) > len(n.edges)) {
		return errOtherPlan
	}
	progress := func(i int) operator.Progress { return operator.Progress{Until: numbers[2*i], Horizon: numbers[2*i+1]} }
	n.seen, n.sent = progress(0), progress(1)
	for i := range n.edges {
		n.edges[i].progress = progress(2 + i)
		n.hold(&n.edges[i], tables[i], 0)
	}
	if isStateful {
		stateful.Load(tables[len(n.edges):])
	}
	return nil
}
