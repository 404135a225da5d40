package order

import (
	"container/heap"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// A merge holds one block of each run, so these two bound its memory.
const (
	widestMerge = 128
	blockRows   = 4096
)

// Sorter sorts any number of rows in a fixed amount of memory.
type Sorter struct {
	Spool
	types []lang.Type
	// runs has each partition's runs in order of arrival. A run is a list of blocks.
	runs   [][][]Block
	merger *Merger
}

// NewSorter makes a sorter of batches with some types.
func NewSorter(types []lang.Type) *Sorter { return &Sorter{types: types} }

// Prepare sorts a batch and keeps it. Any goroutine may call it.
func (s *Sorter) Prepare(b *column.Batch) ([]Block, error) {
	var blocks []Block
	var view column.Batch
	b = Sorted(b)
	for from := 0; from < b.Len(); from += blockRows {
		block, err := s.Put(view.View(b, from, min(from+blockRows, b.Len())))
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// Add takes in a partition's next prepared batch.
func (s *Sorter) Add(partition int, blocks []Block) {
	if len(blocks) == 0 {
		return
	}
	for len(s.runs) <= partition {
		s.runs = append(s.runs, nil)
	}
	runs := s.runs[partition]
	if last := len(runs) - 1; last >= 0 && runs[last][len(runs[last])-1].Last.Compare(blocks[0].First) <= 0 {
		runs[last] = append(runs[last], blocks...)
	} else {
		s.runs[partition] = append(runs, blocks)
	}
}

// Next lends the next rows in order, and none at the end. No rows may be added after its first call.
func (s *Sorter) Next() (*column.Batch, error) {
	if s.merger == nil {
		runs := slices.Concat(s.runs...)
		for overlap(runs) > widestMerge {
			var err error
			if runs, err = s.shorten(runs); err != nil {
				return nil, err
			}
		}
		s.merger = s.merge(runs)
	}
	return s.merger.Take(column.Forever)
}

// overlap returns the most runs that cover one instant, and so are open at once in a merge.
func overlap(runs [][]Block) int {
	var starts, ends []int64
	for _, blocks := range runs {
		starts, ends = append(starts, blocks[0].First.Time), append(ends, blocks[len(blocks)-1].Last.Time)
	}
	slices.Sort(starts)
	slices.Sort(ends)
	most, ended := 0, 0
	for i, start := range starts {
		for ends[ended] < start {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}

// shorten merges neighbouring runs into fewer and longer ones.
func (s *Sorter) shorten(runs [][]Block) ([][]Block, error) {
	var longer [][]Block
	for group := range slices.Chunk(runs, widestMerge) {
		var merged []Block
		for merger := s.merge(group); len(merger.runs) > 0; {
			rows, err := merger.Take(column.Forever)
			if err != nil {
				return nil, err
			}
			blocks, err := s.Prepare(rows)
			if err != nil {
				return nil, err
			}
			merged = append(merged, blocks...)
		}
		longer = append(longer, merged)
	}
	return longer, nil
}

func (s *Sorter) merge(runs [][]Block) *Merger {
	merger := NewMerger(s.types)
	for serial, blocks := range runs {
		var rows column.Batch
		heap.Push(&merger.runs, &run{serial: serial, head: blocks[0].First, more: func() (*column.Batch, error) {
			if len(blocks) == 0 {
				return nil, nil
			}
			block := blocks[0]
			blocks = blocks[1:]
			return &rows, s.Get(block, &rows)
		}})
	}
	return merger
}
