package weir

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-cql/weir/runtime/contract"
)

// Flush waits until the running queries have processed all that has been sent or published, and their results have reached their
// followers and destinations. It does not move time: a window that is not complete stays open.
func (e *Engine) Flush(ctx context.Context) error {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	for rounds := 0; ; {
		if err := e.lock(ctx); err != nil {
			return err
		}
		e.tidy()
		var runs []*run
		steps, topics := 1, map[string]bool{}
		for _, g := range e.groups {
			if g.run != nil && g.run.execution.Job != nil {
				runs, steps = append(runs, g.run), steps+g.run.relays(topics)
			}
		}
		e.unlock()
		e.badRows.flush()
		whole := true
		for _, r := range runs {
			whole = r.flush(ctx) && whole
		}
		pending, err := e.pending(topics)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		} else if pending {
			time.Sleep(time.Millisecond)
		} else if rounds++; whole && rounds >= steps {
			return nil
		}
	}
}

// relays counts the queries whose input may be another's result, and notes the embedded addresses that the run consumes.
func (r *run) relays(topics map[string]bool) (relays int) {
	for _, q := range r.queries {
		if q.pipe != nil || slices.ContainsFunc(q.sources, isErrors) {
			relays++
		}
		for _, source := range q.sources {
			if browses := isQueue(source) && (q.bare || r.group.engine.config.Browse); isEmbedded(source.Endpoint.Address) && !browses && !q.bare {
				topics[source.Endpoint.Address] = true
			}
		}
	}
	return relays
}

// pending reports whether a reader of some embedded addresses has messages to go.
func (e *Engine) pending(topics map[string]bool) (bool, error) {
	if len(topics) == 0 {
		return false, nil
	}
	all, err := e.session.connectors.local.broker.Subscriptions()
	return slices.ContainsFunc(all, func(s contract.Subscription) bool { return topics[s.Address] && s.Active > 0 && s.Pending > 0 }), err
}

// flush reports false if the run has ended first.
func (r *run) flush(ctx context.Context) bool {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.ctx, stop)()
	await := func(signal <-chan struct{}) {
		select {
		case <-signal:
		case <-ctx.Done():
		}
	}
	await(r.opened)
	r.mutex.Lock()
	readers := slices.Clone(r.readers)
	r.mutex.Unlock()
	for _, reader := range readers {
		await(reader.flush())
	}
	if r.execution.Job.Flush(ctx) == nil && r.ctx.Err() == nil {
		return true
	} else if r.ctx.Err() != nil {
		<-r.done
	}
	return false
}
