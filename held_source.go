package weir

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// heldSource keeps a source that cannot go on from a mark open while its job stops and starts. It keeps
// each piece until a checkpoint has it, so that the job's next run gets just the rest.
type heldSource struct {
	contract.Source
	// reader is nil until the first run, and pieces has what it reads.
	reader  contract.Reader
	request contract.Request
	pieces  chan heldPiece
	cancel  context.CancelFunc
	reading sync.WaitGroup

	mutex sync.Mutex
	// kept has the pieces from the number first on.
	kept  []heldPiece
	first uint64
}

type heldPiece struct {
	contract.Piece
	rows contract.Rows
	mark []byte
	err  error
}

func (h *heldSource) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	h.mutex.Lock()
	failed := len(h.kept) > 0 && h.kept[len(h.kept)-1].err != nil && !errors.Is(h.kept[len(h.kept)-1].err, io.EOF)
	h.mutex.Unlock()
	if failed || !slices.Equal(h.request.Properties, request.Properties) {
		h.close()
	}
	if h.reader == nil {
		if err := h.open(ctx, request); err != nil {
			return nil, err
		}
	}
	return &heldReader{h, h.first}, nil
}

// open reads all columns, since a later run may have other queries.
func (h *heldSource) open(ctx context.Context, request contract.Request) (err error) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	request.Used, request.Recovery = slices.Repeat([]bool{true}, len(request.Used)), nil
	opening := context.AfterFunc(ctx, cancel)
	reader, err := h.Source.Open(lasting, request)
	if !opening() && err == nil {
		err = errors.Join(ctx.Err(), reader.Close())
	}
	if err != nil {
		cancel()
		return err
	}
	h.reader, h.request, h.cancel, h.pieces = reader, request, cancel, make(chan heldPiece)
	h.reading.Go(func() {
		for p := (heldPiece{}); p.err == nil; {
			p = heldPiece{rows: contract.Rows{Batch: column.NewBatch(request.Types())}}
			if p.Piece, p.err = reader.Next(lasting); p.Decode != nil {
				p.Decode(&p.rows)
			}
			if p.Mark != nil {
				p.mark = p.Mark()
			}
			select {
			case h.pieces <- p:
			case <-lasting.Done():
				return
			}
		}
	})
	return nil
}

func (h *heldSource) close() {
	if h.reader != nil {
		h.cancel()
		h.reading.Wait()
		// All that was wanted has been read.
		_ = h.reader.Close()
		h.reader, h.kept = nil, nil
	}
}

type heldReader struct {
	*heldSource
	next uint64
}

func (r *heldReader) Close() error { return nil }

func (r *heldReader) Next(ctx context.Context) (contract.Piece, error) {
	p, kept, err := r.take(ctx)
	if err != nil {
		return contract.Piece{}, err
	} else if kept {
		r.next++
	}
	piece, next := p.Piece, r.next
	piece.Mark, piece.Release = func() []byte { return binary.AppendUvarint(nil, next) }, nil
	if p.Decode != nil {
		piece.Decode = func(into *contract.Rows) {
			into.Batch.AppendRange(p.rows.Batch, 0, p.rows.Batch.Len())
			into.MessageTimes, into.Bad, into.Origin = append(into.MessageTimes, p.rows.MessageTimes...), p.rows.Bad, p.rows.Origin
		}
	}
	return piece, p.err
}

// take does not keep the mere news that the source is read to its end.
func (r *heldReader) take(ctx context.Context) (p heldPiece, kept bool, err error) {
	r.mutex.Lock()
	if at := int(r.next - r.first); at < len(r.kept) {
		defer r.mutex.Unlock()
		return r.kept[at], r.kept[at].err == nil, nil
	}
	r.mutex.Unlock()
	select {
	case p = <-r.pieces:
	case <-ctx.Done():
		return p, false, ctx.Err()
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if p.Decode != nil || p.Urgent || p.err != nil {
		r.kept, kept = append(r.kept, p), p.err == nil
	}
	return p, kept, nil
}

// Acknowledge implements contract.Acknowledger.
func (r *heldReader) Acknowledge(ctx context.Context, mark []byte) {
	next, _ := binary.Uvarint(mark)
	r.mutex.Lock()
	done := r.kept[:next-r.first]
	r.kept, r.first = slices.Clone(r.kept[len(done):]), next
	r.mutex.Unlock()
	if inner, ok := r.reader.(contract.Acknowledger); ok && len(done) > 0 && done[len(done)-1].mark != nil {
		inner.Acknowledge(ctx, done[len(done)-1].mark)
	}
	for _, p := range done {
		if p.Release != nil {
			p.Release()
		}
	}
}
