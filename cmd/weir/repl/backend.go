package repl

import (
	"context"

	"github.com/weir-cql/weir"
)

// Backend is what the REPL needs of an engine, here or behind a server. All that it takes and gives is plain data.
// An error in a script is a *lang.Diagnostic, or has one's text.
type Backend interface {
	// Do, Query, Catalog and Script are the engine's.
	Do(ctx context.Context, request weir.Request) (*weir.Answer, error)
	Query(ctx context.Context, name string) (weir.QueryStatus, error)
	Catalog(ctx context.Context) ([]weir.Entry, error)
	Script(ctx context.Context, folder string) (string, error)
	// Follow is the engine's Follow and then Each. Of a chunk it needs Rows, Snapshot and BadRow.
	// Its errors match weir.ErrCutOff and weir.ErrDropped where the engine's do.
	Follow(ctx context.Context, query string, how weir.Following, use func(*weir.Chunk) error) error
}

// Local is the Backend of an engine in this process. Only it can record a test, and say which file is being looked at.
type Local struct{ *weir.Engine }

// Query implements Backend.
func (l Local) Query(_ context.Context, name string) (weir.QueryStatus, error) {
	return l.Engine.Query(name)
}

// Catalog implements Backend.
func (l Local) Catalog(context.Context) ([]weir.Entry, error) { return l.Engine.Catalog(), nil }

// Follow implements Backend.
func (l Local) Follow(ctx context.Context, query string, how weir.Following, use func(*weir.Chunk) error) error {
	follower, err := l.Engine.Follow(query, how)
	if err != nil {
		return err
	}
	return follower.Each(ctx, use)
}
