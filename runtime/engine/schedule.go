package engine

import (
	"context"
	"time"
)

// nextPiece waits for input, of the source that is furthest behind if it can. Among finite sources
// it always does, so that their results come in one order. It returns nil if time should be looked at.
func (j *Job) nextPiece(ctx context.Context, heartbeats <-chan time.Time) (*input, *piece) {
	var behind *input
	for _, in := range j.inputs {
		if !in.ended && (behind == nil || in.behind(behind)) {
			behind = in
		}
	}
	if behind == nil {
		return nil, nil
	}
	if !j.live && !j.config.Feedback {
		return behind, await(ctx, behind.pieces)
	}
	for {
		if next := poll(ctx, behind.pieces); next != nil {
			if other, waiting := j.starved(ctx, behind); waiting != nil {
				other.take(waiting)
			}
			return behind, next
		}
		if other, waiting := j.starved(ctx, behind); waiting != nil {
			return other, waiting
		}
		select {
		case <-j.wake:
			if j.urgent || len(j.visits) > 0 {
				return nil, nil
			}
		case <-heartbeats:
			return nil, nil
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// heartbeats returns nil while nothing but input could give the job work.
func (j *Job) heartbeats(ticker *time.Ticker) <-chan time.Time {
	if j.config.Owner.Quiet && (j.keeper == nil || !j.keeper.changed) {
		return nil
	}
	return ticker.C
}

// starved returns a waiting piece of the source whose turn was longest ago, unless too many rows are held.
func (j *Job) starved(ctx context.Context, except *input) (*input, *piece) {
	var oldest *input
	for _, in := range j.inputs {
		if in != except && !in.ended && len(in.pieces) > 0 && (oldest == nil || in.served.Before(oldest.served)) {
			oldest = in
		}
	}
	if oldest == nil || j.graph.Held() > mostHeld {
		return nil, nil
	}
	return oldest, poll(ctx, oldest.pieces)
}

// workers bounds how many pieces are decoded or encoded at once.
type workers chan struct{}

// start does some work as soon as a worker is free, and then closes done.
func (w workers) start(done chan<- struct{}, work func()) {
	go func() {
		w <- struct{}{}
		work()
		<-w
		close(done)
	}()
}

// depth is the length of a queue that keeps all workers busy.
func (w workers) depth() int { return 2*cap(w) + 2 }
