package sieve

import (
	"context"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// JudgeRows is Judge for rows whose properties are their columns.
func (s *Sieve) JudgeRows(columns []lang.Column, rows *column.Batch) []Verdict {
	s.Reset(rows.Len())
	for i, name := range s.Names {
		if at := slices.IndexFunc(columns, func(c lang.Column) bool { return c.Name == name }); at >= 0 {
			s.Values[i].Fill(&rows.Columns[at], rows.Len())
		}
	}
	return s.Judge(rows.Len())
}

// Sifted applies each request's Selection to a source that ignores it, such as the feed of INSERT.
// The source has no bad rows. If it is a table's, its last column marks the edits, which always pass.
func Sifted(source contract.Source) contract.Source { return sifted{source} }

type sifted struct{ contract.Source }

func (s sifted) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	pool, err := NewPool(request.Selection)
	if err != nil {
		return nil, err
	}
	request.Selection, request.Used = contract.Selection{}, slices.Repeat([]bool{true}, len(request.Columns))
	reader, err := s.Source.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	return &siftedReader{reader, request, pool}, nil
}

type siftedReader struct {
	contract.Reader
	request contract.Request
	pool    *Pool
}

func (r *siftedReader) Next(ctx context.Context) (contract.Piece, error) {
	piece, err := r.Reader.Next(ctx)
	if decode := piece.Decode; decode != nil {
		piece.Decode = func(into *contract.Rows) {
			all := &contract.Rows{Batch: column.NewBatch(r.request.Types())}
			decode(all)
			r.sift(all, into)
		}
	}
	return piece, err
}

func (r *siftedReader) sift(all, into *contract.Rows) {
	s, width := r.pool.Get(), len(r.request.Columns)
	defer r.pool.Put(s)
	var kept []int32
	for row, verdict := range s.JudgeRows(r.request.Columns, all.Batch) {
		if verdict == Unmatched {
			position, raw := all.Origin(row)
			into.Bad = append(into.Bad, contract.BadRow{Position: position, Reason: ErrUnmatched.Error(), Raw: raw, Before: len(kept)})
		} else if verdict != Passed || r.request.Table && !all.Batch.Columns[width-1].IsNull(row) {
			if kept = append(kept, int32(row)); len(all.MessageTimes) > 0 {
				into.MessageTimes = append(into.MessageTimes, all.MessageTimes[row])
			}
		}
	}
	own := column.Batch{Columns: into.Batch.Columns[:width], Steps: into.Batch.Steps}
	own.Gather(all.Batch, kept)
	into.Batch.Steps, into.Batch.Signs = own.Steps, own.Signs
	s.AddColumns(into.Batch, width, kept)
	into.Origin = func(row int) (string, string) { return all.Origin(int(kept[row])) }
}
