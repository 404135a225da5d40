package codec

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// tracer writes lines such as `q @1000 + {"n":10}`, in the one order that golden files have.
type tracer struct {
	shapes   []contract.Shape
	encoders []*jsonEncoder
}

func newTracer(shapes []contract.Shape) *tracer {
	t := &tracer{shapes: shapes}
	for _, shape := range shapes {
		shape.Changes = false
		t.encoders = append(t.encoders, newJSONEncoder(shape, false))
	}
	return t
}

// traceStep gathers the rows of one query's step, which may span parts.
type traceStep struct {
	shape int
	step  column.Step
	text  []byte
	lines []traceLine
}

type traceLine struct {
	sign     int8
	from, to int
}

func (t *tracer) appendParts(dst []byte, parts []contract.Part) []byte {
	var open traceStep
	for _, r := range inOrder(parts) {
		for row := r.from; row < r.to; row++ {
			if step := r.batch.Steps[row]; step != open.step || r.shape != open.shape {
				dst = t.appendStep(dst, open)
				open = traceStep{r.shape, step, open.text[:0], open.lines[:0]}
			}
			line := traceLine{sign: column.Enter, from: len(open.text)}
			if t.shapes[r.shape].Changes {
				line.sign = r.batch.Sign(row)
			}
			open.text = t.encoders[r.shape].AppendRow(open.text, r.batch, row)
			line.to = len(open.text)
			open.lines = append(open.lines, line)
		}
	}
	return t.appendStep(dst, open)
}

func (t *tracer) appendStep(dst []byte, s traceStep) []byte {
	slices.SortStableFunc(s.lines, func(a, b traceLine) int {
		if a.sign != b.sign || t.shapes[s.shape].Ordered {
			return cmp.Compare(a.sign, b.sign)
		}
		return bytes.Compare(s.text[a.from:a.to], s.text[b.from:b.to])
	})
	for _, line := range s.lines {
		dst = append(appendHarmless(dst, t.shapes[s.shape].Query), " @"...)
		dst = append(scalar.AppendMillis(dst, s.step.Time), ' ', signText(line.sign)[0], ' ')
		dst = append(append(dst, s.text[line.from:line.to]...), '\n')
	}
	return dst
}
