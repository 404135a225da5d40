package graph

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// sharded shares a keyed operator's key groups out among workers. It numbers the input rows, and
// merges the workers' output by step and rank, so that their number makes no difference.
type sharded struct {
	shards []*shard
	keys   []*state.Keys
	// counts has the rank of each input's next row.
	counts []int64
	ranked []column.Batch
	ranks  [][]int64
	in     []*column.Batch

	// target is where the present Run's rows go.
	target   *operator.Output
	unranked column.Batch
	merged   *column.Batch
	order    []int32
}

type shard struct {
	operator.Keyed
	in       []*column.Batch
	out      operator.Output
	rows     []int32
	results  *column.Batch
	failures []shardFailure
	// crash carries a panic to the goroutine that can contain it.
	crash error
}

type shardFailure struct {
	of     operator.Shape
	row    *column.Batch
	reason string
}

func newSharded(n *plan.Node, first operator.Keyed, workers int) (*sharded, error) {
	inputs := len(n.Inputs)
	s := &sharded{counts: make([]int64, inputs), ranked: make([]column.Batch, inputs), ranks: make([][]int64, inputs),
		in: make([]*column.Batch, inputs), merged: column.NewBatch(n.Types())}
	if len(first.InputKeys(0)) == 0 {
		workers = 1
	}
	for i := range min(workers, state.KeyGroups) {
		sh := &shard{Keyed: first, results: column.NewBatch(n.Types())}
		if i > 0 {
			op, err := newOperator(n)
			if err != nil {
				return nil, err
			}
			sh.Keyed = op.(operator.Keyed)
		}
		for _, types := range n.Reads {
			sh.in = append(sh.in, column.NewBatch(types))
		}
		sh.out = operator.Output{Batch: column.NewBatch(n.Types()), Send: sh.collect, Fail: sh.collectFailure}
		s.shards = append(s.shards, sh)
	}
	if len(s.shards) == 1 {
		s.shards[0].out.Send = s.send
		s.shards[0].out.Fail = func(of operator.Shape, rows *column.Batch, row int, reason string) {
			s.target.Fail(of, rows, row, reason)
		}
		return s, nil
	}
	for i := range inputs {
		s.keys = append(s.keys, state.NewKeys(first.InputKeys(i)))
	}
	return s, nil
}

func (sh *shard) collect(rows *column.Batch) { sh.results.AppendRange(rows, 0, rows.Len()) }

func (sh *shard) collectFailure(of operator.Shape, rows *column.Batch, row int, reason string) {
	sh.failures = append(sh.failures, shardFailure{of, new(column.Batch).View(rows, row, row+1).Clone(), reason})
}

func (s *sharded) Eager() bool {
	eager, ok := s.shards[0].Keyed.(operator.Eager)
	return ok && eager.Eager()
}

func (s *sharded) send(rows *column.Batch) {
	s.unranked.View(rows, 0, rows.Len()).Ranks = nil
	s.target.Send(&s.unranked)
}

func (s *sharded) Run(in []*column.Batch, p operator.Progress, out *operator.Output) {
	s.target = out
	for i, b := range in {
		ranks := column.Sized(s.ranks[i], b.Len())
		for row := range ranks {
			ranks[row] = s.counts[i] + int64(row)
		}
		s.counts[i] += int64(b.Len())
		s.ranks[i], s.in[i] = ranks, s.ranked[i].View(b, 0, b.Len())
		s.in[i].Ranks = ranks
	}
	if only := s.shards[0]; len(s.shards) == 1 {
		only.Run(s.in, p, &only.out)
		only.out.Flush()
		return
	}
	// A row ends the steps before it, also for the workers that do not get it.
	if rows := in[0].Len(); rows > 0 {
		p.Until = max(p.Until, in[0].Steps[rows-1].Time)
	}
	for i, b := range s.in {
		s.route(b, s.keys[i], func(sh *shard) *column.Batch { return sh.in[i] })
	}
	var running sync.WaitGroup
	for _, sh := range s.shards {
		running.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					sh.crash = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			sh.Run(sh.in, p, &sh.out)
			sh.out.Flush()
		})
	}
	running.Wait()
	for _, sh := range s.shards {
		if sh.crash != nil {
			panic(sh.crash)
		}
	}
	s.merge()
}

// route copies each row into a batch of the worker that has its key group.
func (s *sharded) route(b *column.Batch, keys *state.Keys, into func(*shard) *column.Batch) {
	keys.Read(b)
	for row := range b.Len() {
		sh := s.shards[keys.Group(row)*len(s.shards)/state.KeyGroups]
		sh.rows = append(sh.rows, int32(row))
	}
	for _, sh := range s.shards {
		own := into(sh)
		own.Reset()
		own.Gather(b, sh.rows)
		sh.rows = sh.rows[:0]
	}
}

func compareRanked(a *column.Batch, x int, b *column.Batch, y int) int {
	if c := a.Steps[x].Compare(b.Steps[y]); c != 0 || len(a.Ranks) == 0 || len(b.Ranks) == 0 {
		return c
	}
	return cmp.Compare(a.Ranks[x], b.Ranks[y])
}

func (s *sharded) merge() {
	var failures []shardFailure
	heads, ends := make([]int, len(s.shards)), make([]int, len(s.shards))
	s.merged.Reset()
	for i, sh := range s.shards {
		heads[i] = s.merged.Len()
		s.merged.AppendRange(sh.results, 0, sh.results.Len())
		ends[i] = s.merged.Len()
		sh.results.Reset()
		failures, sh.failures = append(failures, sh.failures...), nil
	}
	slices.SortStableFunc(failures, func(a, b shardFailure) int { return compareRanked(a.row, 0, b.row, 0) })
	for _, f := range failures {
		s.target.Fail(f.of, f.row, 0, f.reason)
	}
	s.order = s.order[:0]
	for range s.merged.Len() {
		next := -1
		for i, head := range heads {
			if head < ends[i] && (next < 0 || compareRanked(s.merged, head, s.merged, heads[next]) < 0) {
				next = i
			}
		}
		s.order = append(s.order, int32(heads[next]))
		heads[next]++
	}
	s.merged.Ranks = s.merged.Ranks[:0]
	s.target.Gather(s.merged, s.order)
}

// Save joins the workers' tables, so that the saved state does not show how many there were.
func (s *sharded) Save() []*column.Batch {
	tables := s.shards[0].Save()
	for i := 0; len(s.shards) > 1 && i < len(tables); i++ {
		tables[i] = tables[i].Clone()
	}
	for _, sh := range s.shards[1:] {
		for i, table := range sh.Save() {
			tables[i].AppendRange(table, 0, table.Len())
		}
	}
	for i, table := range tables {
		tables[i] = inRankOrder(table)
	}
	return append(tables, operator.Numbers(s.counts...))
}

func inRankOrder(table *column.Batch) *column.Batch {
	order := make([]int32, table.Len())
	for row := range order {
		order[row] = int32(row)
	}
	compare := func(x, y int32) int { return compareRanked(table, int(x), table, int(y)) }
	if slices.IsSortedFunc(order, compare) {
		return table
	}
	slices.SortFunc(order, func(x, y int32) int { return cmp.Or(compare(x, y), int(x-y)) })
	sorted := column.NewBatch(table.Types())
	sorted.Gather(table, order)
	return sorted
}

func (s *sharded) Load(tables []*column.Batch) {
	last := len(tables) - 1
	copy(s.counts, operator.NumbersOf(tables[last]))
	if len(s.shards) == 1 {
		s.shards[0].Load(tables[:last])
		return
	}
	own := map[*shard][]*column.Batch{}
	for i, table := range tables[:last] {
		s.route(table, state.NewKeys(s.shards[0].SavedKeys(i)), func(sh *shard) *column.Batch {
			own[sh] = append(own[sh], column.NewBatch(table.Types()))
			return own[sh][i]
		})
	}
	for _, sh := range s.shards {
		sh.Load(own[sh])
	}
}
