package kafka

import (
	"context"
	"fmt"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/registry"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

// reader turns a consumer's events into pieces.
type reader struct {
	consumer *consumer
	decoder  *codec.Decoder
	// partitions is the number last reported.
	partitions int

	// schemas is nil without a registry.
	schemas        *registry.Decoder
	registryOutage *remote.Outage
	// waiting is a chunk that has been unpacked, and still lacks its schemas.
	waiting *chunk

	// singly gives a message at a time, and singles has those that are left of a chunk.
	singly  bool
	singles []event
	// alone says that it reads one partition, which it gives as the only one.
	alone bool
	// mark and group are nil without a Recovery or a durable name.
	mark  *mark
	group *group
}

func (r *reader) Next(ctx context.Context) (contract.Piece, error) {
	piece, err := r.next(ctx)
	if r.alone {
		piece.Partition, piece.Partitions = 0, 1
	}
	if r.mark != nil && err == nil {
		reached := *r.mark
		piece.Mark = func() []byte {
			m := reached
			m.Conventions = r.decoder.Conventions()
			return saved.Encode(markKind, m)
		}
	}
	return piece, err
}

// Start implements contract.Placed.
func (r *reader) Start() []byte { return saved.Encode(markKind, *r.mark) }

func (r *reader) next(ctx context.Context) (contract.Piece, error) {
	if r.waiting != nil {
		return r.withSchemas(ctx)
	}
	e, err := r.event(ctx)
	if err != nil {
		return contract.Piece{}, err
	}
	if r.partitions = max(r.partitions, e.partitions); r.mark != nil {
		r.mark.advance(e)
	}
	piece := contract.Piece{Partition: e.partition, Partitions: r.partitions, CaughtUp: e.caughtUp}
	switch c := e.chunk; {
	case c != nil && r.schemas != nil:
		// This cannot be left to Decode, which has no way to wait for a registry.
		c.unpack()
		r.waiting = c
		return r.withSchemas(ctx)
	case c != nil:
		piece.Release = c.release
		piece.Decode = func(into *contract.Rows) { r.decoder.DecodeMessages(c.unpack(), into) }
	case e.lost.to > e.lost.from:
		loss := fmt.Errorf("offsets %d to %d were deleted before they could be read", e.lost.from, e.lost.to-1)
		r.consumer.outage.Tell("partition %d: %v; the topic's retention may be too short", e.partition, loss)
		piece.Decode = func(into *contract.Rows) {
			r.decoder.DecodeMessages([]codec.Message{{Partition: e.partition, Offset: e.lost.from, Fault: loss}}, into)
		}
	}
	return piece, nil
}

func (r *reader) event(ctx context.Context) (event, error) {
	if len(r.singles) == 0 {
		e, err := r.consumer.next(ctx)
		if e.chunk != nil {
			e.chunk.headers = r.decoder.ReadsProperties()
		}
		if e.chunk == nil || !r.singly {
			return e, err
		}
		// The chunk is not released, since the messages keep its memory.
		for _, m := range e.chunk.unpack() {
			single := e
			single.chunk, single.next = &chunk{unpacked: &unpacked{messages: []codec.Message{m}}}, m.Offset+1
			r.singles = append(r.singles, single)
		}
		e.chunk = nil
		r.singles = append(r.singles, e)
	}
	e := r.singles[0]
	r.singles = r.singles[1:]
	return e, nil
}

// withSchemas returns the waiting chunk's piece, once the registry has given all that it needs.
func (r *reader) withSchemas(ctx context.Context) (contract.Piece, error) {
	c := r.waiting
	schemas, err := r.schemas.Prepare(ctx, c.messages)
	for err != nil {
		wait, fatal := r.registryOutage.Failed(wholeTopic, err)
		if ctx.Err() == nil && fatal != nil {
			return contract.Piece{}, r.consumer.client.named(fatal)
		}
		if remote.Sleep(ctx, wait) != nil || ctx.Err() != nil {
			return contract.Piece{}, ctx.Err()
		}
		schemas, err = r.schemas.Prepare(ctx, c.messages)
	}
	r.registryOutage.Passed(wholeTopic)
	r.waiting = nil
	return contract.Piece{Partition: c.partition, Partitions: r.partitions, Release: c.release, Decode: func(into *contract.Rows) {
		c.expanded = schemas.ToJSON(c.expanded, c.messages)
		r.decoder.DecodeMessages(c.messages, into)
	}}, nil
}

// Pause stops or resumes fetching a partition. Any goroutine may call it. Pieces that have been
// fetched still come.
func (r *reader) Pause(partition int, paused bool) { r.consumer.pause(partition, paused) }

func (r *reader) Close() error {
	r.consumer.close()
	r.consumer.client.close()
	return nil
}
