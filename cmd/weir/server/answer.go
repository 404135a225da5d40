package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	jsonLines     = "application/x-ndjson"
	statusTrailer = "Weir-Status"
	// toldBadRows is how many an answer describes. It counts them all.
	toldBadRows = 100
)

var contentTypes = map[string]string{codec.JSON: jsonLines, wire.Frames: jsonLines, wire.Batches: jsonLines,
	codec.CSV: "text/csv; charset=utf-8", codec.Table: "text/plain; charset=utf-8", codec.Trace: "text/plain; charset=utf-8"}

// answer is a response that goes on. Until it has begun it holds what is written, since the request may yet be refused.
// Any goroutine may write to it.
type answer struct {
	w       http.ResponseWriter
	format  string
	timed   bool
	pause   time.Duration
	badRows atomic.Int64

	mutex         sync.Mutex
	held          []byte
	begun, closed bool
	keepAlive     *time.Timer
}

func (a *answer) framed() bool { return a.format == wire.Frames || a.format == wire.Batches }

func (a *answer) Write(text []byte) (int, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.closed {
		return 0, http.ErrHandlerTimeout
	} else if !a.begun {
		a.held = append(a.held, text...)
		return len(text), nil
	}
	if a.keepAlive != nil {
		defer a.keepAlive.Reset(a.pause)
	}
	return len(text), push(a.w, text)
}

// push sends text at once.
func push(w http.ResponseWriter, text []byte) error {
	if _, err := w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// line encodes a value that is known to have a JSON form.
func line(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return append(text, '\n')
}

// tell sends a frame that the run does not depend on. A failed write ends the request's context.
func (a *answer) tell(frame wire.Frame) {
	if a.framed() {
		_, _ = a.Write(line(frame))
	}
}

// remark is tell for what weir run would say on standard error. Few clients show a trailer, so JSON lines have a line for it.
func (a *answer) remark(frame wire.Frame, plain wire.Remark) {
	if a.tell(frame); a.format == codec.JSON {
		_, _ = a.Write(line(plain))
	}
}

func (a *answer) begin(started []string) {
	if started != nil {
		a.tell(wire.Frame{Started: started})
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.begun {
		return
	}
	a.w.Header().Set("Content-Type", contentTypes[a.format])
	a.w.Header().Set("Trailer", statusTrailer)
	a.w.Header().Set("X-Accel-Buffering", "no")
	// A failed write ends the request's context.
	_ = push(a.w, a.held)
	if a.begun, a.held = true, nil; a.framed() {
		a.keepAlive = time.AfterFunc(a.pause, func() { a.tell(wire.Frame{}) })
	}
}

// close keeps all writers away from the response, which the handler is about to give back.
func (a *answer) close() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.closed = true; a.keepAlive != nil {
		a.keepAlive.Stop()
	}
}

// end says how the run has ended. An answer that has failed never looks complete.
func (a *answer) end(badRows int64, err error) {
	if err != nil && !a.begun {
		a.close()
		fail(a.w, err)
		return
	}
	a.begin(nil)
	status := weir.ExitStatus(err, badRows)
	if badRows > 0 && a.format == codec.JSON {
		_, _ = a.Write(line(wire.Remark{BadRows: badRows}))
	} else if badRows > 0 && a.format == codec.Table {
		_, _ = fmt.Fprintln(a, display.Count(badRows, "bad row"))
	}
	a.tell(wire.Frame{End: &wire.End{Status: status, BadRows: badRows, Problem: problemOf(err)}})
	a.close()
	a.w.Header().Set(statusTrailer, strconv.Itoa(status))
	if err != nil && a.format == codec.JSON {
		// A client that has gone needs no answer.
		_ = push(a.w, line(wire.Remark{Error: problemOf(err).Text}))
	} else if err != nil && !a.framed() {
		panic(http.ErrAbortHandler)
	}
}

func (a *answer) output(trace bool) weir.Output {
	return weir.Output{Printer: weir.Printer{Destination: a, Trace: trace || a.format == codec.Trace, BadRow: a.badRow}, Report: a.report, Notify: a.notify}
}

func (a *answer) notify(message string) {
	message = lang.Redact(message)
	a.remark(wire.Frame{Notice: message}, wire.Remark{Notice: message})
}

func (a *answer) badRow(bad weir.BadRow) {
	if a.badRows.Add(1) <= toldBadRows {
		row := wire.BadRow(bad)
		a.remark(wire.Frame{BadRow: &row}, wire.Remark{BadRow: &row})
	}
}

func (a *answer) report(report *weir.Report) error {
	switch {
	case a.framed():
		described := wire.Report(*report)
		described.Rows = listed(described.Rows)
		a.tell(wire.Frame{Report: &described})
	case a.format != codec.Trace:
		return display.WriteReport(a, a.format, report)
	}
	return nil
}

// listed keeps an empty list from being null.
func listed[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Open implements contract.Destination.
func (a *answer) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	if !a.framed() {
		return codec.NewSink(codec.Format{Name: a.format}, a, shapes, false), nil
	} else if a.format == wire.Batches {
		a.tell(wire.Frame{Open: shapes})
		return frameSink{a, shapes}, nil
	}
	var frame wire.Frame
	for _, shape := range shapes {
		frame.Shapes = append(frame.Shapes, wire.ShapeOf(shape))
	}
	if a.tell(frame); a.timed {
		return frameSink{a, shapes}, nil
	}
	return codec.NewSink(codec.Format{Name: codec.JSON}, rowFramer{a}, shapes, false), nil
}

func arrayOf(lines []byte) json.RawMessage {
	return slices.Concat([]byte("["), bytes.ReplaceAll(bytes.TrimSuffix(lines, []byte("\n")), []byte("\n"), []byte(",")), []byte("]"))
}

// rowFramer puts whole JSON lines into a frame.
type rowFramer struct{ answer *answer }

func (f rowFramer) Write(lines []byte) (int, error) {
	_, err := f.answer.Write(line(wire.Frame{Rows: arrayOf(lines)}))
	return len(lines), err
}

// frameSink gives rows with their times: as JSON, or as batches for the client to print.
type frameSink struct {
	answer *answer
	shapes []contract.Shape
}

func (s frameSink) Encode(parts []contract.Part) contract.Delivery {
	var frames []byte
	if s.answer.format == wire.Batches {
		frames, parts = line(wire.Frame{Parts: wire.PartsOf(parts...)}), nil
	}
	for _, part := range parts {
		chunk := weir.Chunk{Rows: part.Batch, Shape: &s.shapes[part.Shape]}
		frames = append(frames, line(wire.Frame{Rows: arrayOf(chunk.TimedJSON()), Query: chunk.Shape.Query})...)
	}
	return func(context.Context) error {
		_, err := s.answer.Write(frames)
		return err
	}
}

func (s frameSink) Close(context.Context) error {
	s.answer.tell(wire.Frame{Close: s.answer.format == wire.Batches})
	return nil
}
