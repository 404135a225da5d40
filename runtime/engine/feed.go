package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
)

// Feed is the source that a script's INSERT adds to before it runs. Every reader gets its rows from the first.
type Feed struct {
	// PieceRows, if set, is the most rows in a piece.
	PieceRows int

	columns []lang.Column
	// clock gives the time that the feed has reached, which is not before any time that it gave earlier.
	clock func() int64
	rows  *column.Batch
	// clocks has the clock's time as each row was inserted, and places its statement's.
	clocks []int64
	places []lang.Span
}

// NewFeed makes an empty feed.
func NewFeed(columns []lang.Column, clock func() int64) *Feed {
	types := make([]lang.Type, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	return &Feed{columns: columns, clock: clock, rows: column.NewBatch(types)}
}

func unit(at int64) *Feed {
	f := NewFeed(nil, func() int64 { return at })
	f.Add(column.Step{Time: at}, at, lang.Span{}, nil)
	return f
}

// Add inserts a row.
func (f *Feed) Add(step column.Step, clock int64, place lang.Span, values []lang.Value) {
	f.rows.AppendRow(step, column.Enter, values...)
	f.clocks, f.places = append(f.clocks, clock), append(f.places, place)
}

// Traits implements contract.Source.
func (f *Feed) Traits() contract.Traits {
	return contract.Traits{Finite: true, Timed: true, Repeatable: true, Resumable: true}
}

// Infer implements contract.Source.
func (f *Feed) Infer(context.Context) ([]lang.Column, error) { return f.columns, nil }

// Open implements contract.Source.
func (f *Feed) Open(_ context.Context, request contract.Request) (contract.Reader, error) {
	r := &feedReader{Feed: f}
	if recovery := request.Recovery; recovery != nil && !recovery.Again {
		next, _ := binary.Uvarint(recovery.Saved)
		r.next = min(int(next), f.rows.Len())
	}
	return r, nil
}

type feedReader struct {
	*Feed
	next    int
	started bool
}

func (r *feedReader) Close() error { return nil }

func (r *feedReader) Next(context.Context) (contract.Piece, error) {
	if r.started && r.next == r.rows.Len() {
		return contract.Piece{}, io.EOF
	}
	r.started = true
	return r.piece(), nil
}

func (r *feedReader) piece() contract.Piece {
	now := r.clock()
	from, to := r.next, min(r.next+cmp.Or(r.PieceRows, defaultBatchRows), r.rows.Len())
	r.next = to
	piece := contract.Piece{Mark: func() []byte { return binary.AppendUvarint(nil, uint64(to)) }}
	if to == r.rows.Len() {
		piece.Clock = &now
	}
	if from == to {
		return piece
	}
	rows, clocks, places := new(column.Batch).View(r.rows, from, to).Clone(), r.clocks[from:to], r.places[from:to]
	piece.Decode = func(into *contract.Rows) {
		into.Batch.AppendRange(rows, 0, rows.Len())
		into.MessageTimes = append(into.MessageTimes, clocks...)
		into.Origin = func(row int) (position, raw string) {
			return places[row].Position(), graph.RowText(r.columns, rows, row)
		}
	}
	return piece
}
