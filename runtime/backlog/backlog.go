// Package backlog holds what a sink is given until its checkpoint is committed.
package backlog

import "context"

// limit is how many bytes may wait while earlier ones are still on their way.
const limit = 64 << 20

// Backlog is used by one goroutine. The zero value is empty.
type Backlog[T any] struct {
	items []T
	size  int
	// sent is closed once the items that were last sealed have been dealt with.
	sent chan struct{}
}

// Add keeps an item. It waits only for an earlier seal: a job that waited for a later one could never take that checkpoint.
func (b *Backlog[T]) Add(ctx context.Context, item T, size int) error {
	if b.items, b.size = append(b.items, item), b.size+size; b.size <= limit || b.sent == nil {
		return nil
	}
	select {
	case <-b.sent:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Seal returns what hands the items so far to a function. Any goroutine may call that, once.
func (b *Backlog[T]) Seal(send func(context.Context, []T) error) func(context.Context) error {
	items, sent := b.items, make(chan struct{})
	*b = Backlog[T]{sent: sent}
	return func(ctx context.Context) error {
		defer close(sent)
		return send(ctx, items)
	}
}
