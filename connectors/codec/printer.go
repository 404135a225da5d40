package codec

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// NewPrinter returns a destination that writes to w as jsonl, csv, trace or table.
func NewPrinter(format string, w io.Writer) (contract.Destination, error) {
	if !slices.Contains([]string{JSON, CSV, Trace, Table}, format) {
		return nil, fmt.Errorf("unknown format %q: use table, jsonl, csv or trace", format)
	}
	return printer{Format{Name: format}, w}, nil
}

type printer struct {
	format Format
	out    io.Writer
}

func (p printer) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	return NewSink(p.format, p.out, shapes, false), nil
}

// NewSink returns a sink that writes to w and never closes it. A sink that continues earlier output
// writes no CSV header.
func NewSink(format Format, w io.Writer, shapes []contract.Shape, continues bool) contract.Sink {
	s := &lineSink{out: w}
	switch format.Name {
	case Table:
		return newTableSink(w, shapes)
	case Trace:
		s.encode = newTracer(shapes).appendParts
		return s
	}
	var encoders []RowEncoder
	if format.Name == CSV && len(shapes) > 0 {
		_, encoders = newCSVEncoders(format, shapes)
	}
	if !continues {
		s.header = Header(format, shapes)
	}
	for _, shape := range shapes[len(encoders):] {
		encoders = append(encoders, newJSONEncoder(shape, len(shapes) > 1))
	}
	s.encode = func(dst []byte, parts []contract.Part) []byte {
		for _, r := range inOrder(parts) {
			encoder := encoders[r.shape]
			for row := r.from; row < r.to; row++ {
				dst = append(encoder.AppendRow(dst, r.batch, row), '\n')
			}
		}
		return dst
	}
	return s
}

// Header returns the line that comes before the rows of some shapes, or nil if the format has none.
func Header(format Format, shapes []contract.Shape) (header []byte) {
	if format.Name == CSV && len(shapes) > 0 && !format.headerless() {
		header, _ = newCSVEncoders(format, shapes)
	}
	return header
}

// run is some rows of a part.
type run struct {
	shape    int
	batch    *column.Batch
	from, to int
}

// place is where a run goes: by its time and shape, and then as it came.
type place struct {
	time       int64
	shape, run int32
}

// inOrder cuts parts into runs that are ordered by time, and then by shape.
func inOrder(parts []contract.Part) []run {
	var runs []run
	mixed := slices.ContainsFunc(parts, func(p contract.Part) bool { return p.Shape != parts[0].Shape })
	for _, p := range parts {
		steps := p.Batch.Steps
		for from, to := 0, len(steps); from < len(steps); from = to {
			if mixed {
				for to = from + 1; to < len(steps) && steps[to].Time == steps[from].Time; {
					to++
				}
			}
			runs = append(runs, run{p.Shape, p.Batch, from, to})
		}
	}
	if !mixed {
		return runs
	}
	places, sorted := make([]place, len(runs)), make([]run, len(runs))
	for i, r := range runs {
		places[i] = place{r.batch.Steps[r.from].Time, int32(r.shape), int32(i)}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return int(cmp.Or(a.shape-b.shape, a.run-b.run))
	})
	for i, p := range places {
		sorted[i] = runs[p.run]
	}
	return sorted
}

// lineSink writes text that depends on the rows alone.
type lineSink struct {
	out io.Writer
	// header is yet to be written.
	header  []byte
	encode  func(dst []byte, parts []contract.Part) []byte
	buffers sync.Pool
}

func (s *lineSink) Encode(parts []contract.Part) contract.Delivery {
	text, _ := s.buffers.Get().(*[]byte)
	if text == nil {
		text = new([]byte)
	}
	*text = s.encode((*text)[:0], parts)
	return func(context.Context) error {
		defer s.buffers.Put(text)
		if len(*text) == 0 {
			return nil
		}
		if err := s.writeHeader(); err != nil {
			return err
		}
		_, err := s.out.Write(*text)
		return err
	}
}

func (s *lineSink) writeHeader() (err error) {
	if s.header != nil {
		_, err = s.out.Write(s.header)
		s.header = nil
	}
	return err
}

func (s *lineSink) Close(context.Context) error { return s.writeHeader() }
