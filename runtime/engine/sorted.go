package engine

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/weir-cql/weir/runtime/order"
)

// sortAll passes on the bad rows while it reads, and then the good rows in order, but for the first few.
func (in *input) sortAll(ctx context.Context, given int64) {
	sorter := order.NewSorter(in.request.Types())
	ctx, stop := context.WithCancel(ctx)
	var reading sync.WaitGroup
	defer func() {
		stop()
		reading.Wait()
		// Nothing in the sorter's file is needed any more.
		_ = sorter.Close()
	}()
	unsorted := make(chan *piece, cap(in.pieces))
	reading.Go(func() {
		in.decodeAll(ctx, unsorted, func(p *piece) { p.blocks, p.err = sorter.Prepare(p.rows.Batch) })
	})
	if end, complete := in.collect(ctx, unsorted, sorter); complete {
		in.giveSorted(ctx, sorter, end, given)
	}
}

// collect takes the whole input into a sorter, and returns the mark of its end.
func (in *input) collect(ctx context.Context, unsorted <-chan *piece, sorter *order.Sorter) (end func() []byte, complete bool) {
	in.sorting.Store(true)
	defer in.sorting.Store(false)
	reported := in.request.Recovery != nil && in.request.Recovery.Again
	for {
		p := await(ctx, unsorted)
		if p == nil || errors.Is(p.err, io.EOF) {
			return end, p != nil
		}
		sorter.Add(p.Partition, p.blocks)
		if p.Mark != nil {
			end, p.Mark = p.Mark, nil
		}
		if p.rows.Batch.Reset(); p.err == nil && (len(p.rows.Bad) == 0 || reported) {
			in.recycle(p)
		} else if failed := p.err != nil; !in.offer(ctx, in.pieces, p) || failed {
			return nil, false
		}
	}
}

func (in *input) giveSorted(ctx context.Context, sorter *order.Sorter, end func() []byte, given int64) {
	for last := false; !last && ctx.Err() == nil; {
		rows, err := sorter.Next()
		if err == nil && rows.Len() == 0 {
			err = io.EOF
		} else if err == nil && given >= int64(rows.Len()) {
			given -= int64(rows.Len())
			continue
		}
		p := in.newPiece()
		close(p.done)
		if p.Mark, p.err, last = end, err, err != nil; !last {
			p.rows.Batch.AppendRange(rows, int(given), rows.Len())
			given = 0
		}
		in.offer(ctx, in.pieces, p)
	}
}
