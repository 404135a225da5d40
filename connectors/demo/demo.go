// Package demo makes the seeded sample streams demo://payments and demo://ticks.
package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
	"github.com/weir-cql/weir/runtime/sieve"
)

const (
	pieceRows = 4096
	// tick is how often a live stream hands out the rows that have come due.
	tick = 20 * time.Millisecond
	// backlog is how far in the past a live stream starts, so that its first second is complete at once.
	backlog = 2 * time.Second
	// finiteStart is 2026-01-01T09:00:00Z.
	finiteStart = 1_767_258_000 * int64(time.Second)
	endless     = -1
)

type source struct {
	stream
	address          string
	rows, rate, seed int64
}

// NewSource returns a sample stream. It is live, or finite with the option rows.
func NewSource(endpoint contract.Endpoint) (contract.Source, error) {
	kind, ok := streams[strings.TrimPrefix(strings.ToLower(endpoint.Address), "demo://")]
	if !ok {
		return nil, fmt.Errorf("there is no sample stream %s; use demo://payments or demo://ticks", scalar.Quote(endpoint.Address))
	}
	options := option.New(endpoint.Options)
	s := &source{stream: kind, address: endpoint.Address, rows: options.Int("rows", endless, 0, 5e9),
		rate: options.Int("rate", 100, 1, 1e8), seed: options.Int("seed", 1, 0, math.MaxInt64)}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *source) Traits() contract.Traits {
	return contract.Traits{Timed: true, Finite: s.rows != endless, Repeatable: s.rows != endless, Resumable: true}
}

func (s *source) Infer(context.Context) ([]lang.Column, error) { return slices.Clone(s.columns), nil }

func (s *source) Open(_ context.Context, request contract.Request) (contract.Reader, error) {
	r := &reader{source: s, request: request, start: finiteStart, end: s.rows, random: *rand.NewPCG(uint64(s.seed), 0)}
	r.generate = s.generator(rand.New(&r.random), &r.drifts)
	if s.rows == endless {
		r.start = time.Now().Add(-backlog).Truncate(time.Second).UnixNano()
	}
	for i, wanted := range request.Columns {
		own := slices.IndexFunc(s.columns, func(c lang.Column) bool { return strings.EqualFold(c.Name, wanted.Name) })
		switch {
		case own < 0 || !converts(s.columns[own].Type, wanted.Type):
			return nil, fmt.Errorf("%s has no column %s %s; its columns are %s", s.address, wanted.Name, wanted.Type, s.describe())
		case i == request.TimeColumn && own != 0:
			return nil, fmt.Errorf("the time of %s is in %s, not in %s", s.address, s.columns[0].Name, wanted.Name)
		}
		r.picks = append(r.picks, own)
	}
	if sieve.Needed(request.Selection) {
		var err error
		if r.sieves, err = sieve.NewPool(request.Selection); err != nil {
			return nil, err
		}
	}
	if request.Recovery != nil {
		if err := r.recover(*request.Recovery); err != nil {
			return nil, fmt.Errorf("%s: %w", s.address, err)
		}
	}
	return r, nil
}

func (s *source) describe() string {
	var parts []string
	for _, c := range s.columns {
		parts = append(parts, c.Name+" "+c.Type.String())
	}
	return strings.Join(parts, ", ")
}

// converts reports whether a column may be declared with another type than its own.
func converts(own, wanted lang.Type) bool {
	return own == wanted || wanted.Kind == lang.Varchar || own.Kind == lang.Timestamp && wanted.Kind == lang.BigInt ||
		own.Kind.Numeric() && (wanted.Kind == lang.Double || wanted.Kind == lang.Decimal)
}

type reader struct {
	*source
	request contract.Request
	// picks has the stream's own column for each requested one.
	picks []int
	// sieves is nil without a selection.
	sieves   *sieve.Pool
	generate func(row []lang.Value)
	start    int64
	random   rand.PCG
	drifts   drifts
	// made counts the rows so far, up to end.
	made, end int64
}

// timeOf spaces rows evenly on whole milliseconds, and keeps them off the edges of seconds.
func (r *reader) timeOf(row int64) int64 {
	return r.start + (row*1000+500)/r.rate*int64(time.Millisecond)
}

func (r *reader) Next(ctx context.Context) (contract.Piece, error) {
	due := r.end
	if r.rows == endless {
		if r.timeOf(r.made+pieceRows) > time.Now().UnixNano() && r.made > 0 {
			select {
			case <-time.After(tick):
			case <-ctx.Done():
			}
		}
		due = (time.Now().UnixNano() - r.start) / int64(time.Millisecond) * r.rate / 1000
	}
	switch {
	case ctx.Err() != nil:
		return contract.Piece{}, ctx.Err()
	case r.made == r.end:
		return contract.Piece{}, io.EOF
	case r.made >= due:
		return contract.Piece{CaughtUp: true, Mark: r.mark()}, nil
	}
	first, own := r.made, column.NewBatch(contract.Request{Columns: r.columns, Used: slices.Repeat([]bool{true}, len(r.columns))}.Types())
	row := make([]lang.Value, len(r.columns))
	for ; r.made < min(due, first+pieceRows); r.made++ {
		r.generate(row)
		row[0].Int = r.timeOf(r.made)
		own.AppendRow(column.Step{Time: row[0].Int}, column.Enter, row...)
	}
	return contract.Piece{Decode: func(into *contract.Rows) { r.decode(own, first, into) }, Mark: r.mark()}, nil
}

func (r *reader) decode(own *column.Batch, first int64, into *contract.Rows) {
	origin := func(row int) (position, raw string) {
		text := []byte("{")
		for i, c := range r.columns {
			text = append(scalar.AppendJSON(append(scalar.AppendJSONString(text, c.Name), ':'), &own.Columns[i], row), ',')
		}
		return fmt.Sprintf("row %d", first+int64(row)+1), string(text[:len(text)-1]) + "}"
	}
	var kept []int32
	verdicts := make([]sieve.Verdict, own.Len())
	if r.sieves != nil {
		s := r.sieves.Get()
		verdicts = s.JudgeRows(r.columns, own)
		defer func() {
			s.AddColumns(into.Batch, len(r.picks), kept)
			r.sieves.Put(s)
		}()
	}
	values := make([]lang.Value, len(r.picks))
	for row, step := range own.Steps {
		err := sieve.ErrUnmatched
		if verdicts[row] == sieve.Passed {
			continue
		} else if verdicts[row] != sieve.Unmatched {
			err = r.convert(own, row, values)
		}
		if err != nil {
			position, raw := origin(row)
			into.Bad = append(into.Bad, contract.BadRow{Position: position, Reason: err.Error(), Raw: raw, Before: len(kept)})
			continue
		}
		for i, value := range values {
			into.Batch.Columns[i].Append(value)
		}
		into.Batch.Stamp(step, column.Enter)
		if kept = append(kept, int32(row)); r.request.TimeColumn != contract.NoColumn {
			into.MessageTimes = append(into.MessageTimes, step.Time)
		}
	}
	into.Origin = func(row int) (string, string) { return origin(int(kept[row])) }
}

// convert gives a row's values the requested types.
func (r *reader) convert(own *column.Batch, row int, values []lang.Value) error {
	for i, pick := range r.picks {
		v, wanted := &own.Columns[pick], r.request.Columns[i]
		switch values[i] = v.Value(row); {
		case v.Type == wanted.Type:
		case wanted.Type.Kind == lang.BigInt:
			values[i].Int /= int64(time.Millisecond)
		case wanted.Type.Kind == lang.Double:
			values[i].Float = float64(values[i].Int)
		case wanted.Type.Kind == lang.Varchar:
			values[i].Text = string(scalar.AppendText(nil, v, row))
		default:
			text, err := scalar.AppendDecimal(nil, string(scalar.AppendText(nil, v, row)), wanted.Type)
			if err != nil {
				return fmt.Errorf("column %q: %w", wanted.Name, err)
			}
			values[i].Text = string(text)
		}
	}
	return nil
}

func (r *reader) Close() error { return nil }
