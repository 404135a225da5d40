package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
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

// Tenanted is a source that keeps its rows for the queries that read it.
type Tenanted interface {
	// For returns the source of one cohort, and what is told of each of its marks that a checkpoint has made safe.
	For(queries []string) (source contract.Source, saved func(mark []byte))
}

// readersOf names the outputs that read a source, and that a test accepts.
func (j *Job) readersOf(source *plan.Source, fits func(*plan.Output, *plan.Source) bool) (names []string) {
	for _, output := range j.config.Plan.Outputs {
		if slices.ContainsFunc(output.Sources(), func(s *plan.Source) bool { return s.Name == source.Name && fits(output, s) }) {
			names = append(names, output.Name)
		}
	}
	return names
}

// tenancy returns the source that a cohort reads.
func (j *Job) tenancy(source *plan.Source, cohort int, from contract.Source) (contract.Source, func([]byte)) {
	if tenanted, ok := from.(Tenanted); ok {
		return tenanted.For(j.readersOf(source, func(o *plan.Output, s *plan.Source) bool { return s == source && o.Cohort == cohort }))
	}
	return from, nil
}

// tenantMarks notes where the cohorts stand, and returns what tells their sources.
func (j *Job) tenantMarks() (tell func()) {
	marks := map[*input][]byte{}
	for _, in := range j.inputs {
		if in.saved != nil && in.mark != nil {
			marks[in] = in.mark()
		}
	}
	return func() {
		for in, mark := range marks {
			in.saved(mark)
		}
	}
}
