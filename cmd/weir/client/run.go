package client

import (
	"context"
	"errors"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
	"github.com/weir-cql/weir/runtime/contract"
)

// Run is weir.Engine.Run on the server. The output's functions are all set, and it is told of only the first bad rows.
func (c *Client) Run(ctx context.Context, request weir.Request, out weir.Output) (badRows int64, err error) {
	mode := wire.Run
	if request.Keep {
		mode = wire.Apply
	}
	request.Trace = out.Printer.Trace
	answer, err := c.framesOf(ctx, "/v1/statements?format="+wire.Batches+"&mode="+mode, wire.SubmissionOf(request))
	if err != nil {
		return 0, err
	}
	defer answer.close()
	p := &printing{out: out}
	defer func() { err = errors.Join(err, p.close(context.WithoutCancel(ctx))) }()
	for {
		frame, err := answer.next(ctx)
		if err == nil {
			err = p.take(ctx, frame)
		}
		switch {
		case err != nil:
			return 0, err
		case frame.End != nil && frame.End.Problem != nil:
			return frame.End.BadRows, frame.End.Problem
		case frame.End != nil:
			return frame.End.BadRows, nil
		}
	}
}

// printing does here what the server's run has asked of its output.
type printing struct {
	out    weir.Output
	shapes []contract.Shape
	sink   contract.Sink
}

func (p *printing) take(ctx context.Context, frame wire.Frame) (err error) {
	switch {
	case frame.Open != nil:
		p.shapes = frame.Open
		p.sink, err = p.out.Printer.Open(ctx, frame.Open, p.out.Notify)
	case len(frame.Parts) > 0:
		parts, err := wire.DecodeParts(frame.Parts, p.shapes)
		if err != nil {
			return err
		}
		return p.sink.Encode(parts)(ctx)
	case frame.Close:
		return p.close(ctx)
	case frame.Report != nil:
		return p.out.Report((*weir.Report)(frame.Report))
	case frame.BadRow != nil:
		p.out.Printer.BadRow(weir.BadRow(*frame.BadRow))
	case frame.Notice != "":
		p.out.Notify(frame.Notice)
	}
	return err
}

func (p *printing) close(ctx context.Context) error {
	sink := p.sink
	if p.sink, p.shapes = nil, nil; sink == nil {
		return nil
	}
	return sink.Close(ctx)
}
