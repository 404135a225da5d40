// Package wire has the JSON that a server and its clients exchange. The server's openapi.yaml describes it.
package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// SubmissionType is the content type of a Submission. A body of any other is a script's text.
	SubmissionType = "application/vnd.weir.scripts+json"
	// Frames and Batches are the formats of an answer that has a Frame on each line, with Rows or with Parts.
	Frames  = "frames"
	Batches = "batches"
	// Apply and Run are the modes of a submission: for the catalog, or as weir run takes it.
	Apply = "apply"
	Run   = "run"
)

// Submission is some scripts, with all that they need from the client's machine.
type Submission struct {
	Scripts    []Script          `json:"scripts"`
	Included   []Script          `json:"included,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Trace      bool              `json:"trace,omitempty"`
}

// SubmissionOf describes a request.
func SubmissionOf(r weir.Request) *Submission {
	describe := func(s weir.Script) Script { return Script(s) }
	return &Submission{Scripts: mapped(r.Scripts, describe), Included: mapped(r.Included, describe), Parameters: r.Parameters, Trace: r.Trace}
}

// Request has only what a client may ask for.
func (s *Submission) Request() weir.Request {
	read := func(s Script) weir.Script {
		return weir.Script{Name: cmp.Or(s.Name, "input"), Text: s.Text, Folder: s.Folder}
	}
	return weir.Request{Scripts: mapped(s.Scripts, read), Included: mapped(s.Included, read), Parameters: s.Parameters, Trace: s.Trace}
}

func mapped[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Answer has a problem if work on a broker or a fault has failed after the script was applied.
type Answer struct {
	weir.Answer
	Problem *Problem `json:"problem,omitempty"`
}

// Script is a weir.Script.
type Script struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	Folder string `json:"folder,omitempty"`
}

// Problem is why a request was refused, or a run has failed.
type Problem struct {
	Text      string `json:"error"`
	Message   string `json:"message,omitempty"`
	Hint      string `json:"hint,omitempty"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
	Column    int    `json:"column,omitempty"`
	EndLine   int    `json:"end_line,omitempty"`
	EndColumn int    `json:"end_column,omitempty"`
	Status    int    `json:"status,omitempty"`
}

// ProblemOf describes an error without its secrets. It returns nil for nil.
func ProblemOf(err error) *Problem {
	if err == nil {
		return nil
	}
	p := &Problem{Text: err.Error(), Status: weir.ExitStatus(err, 0)}
	d, placed := errors.AsType[*lang.Diagnostic](err)
	if !placed {
		p.Text = lang.Redact(p.Text)
		return p
	}
	p.Message, p.Hint = lang.Redact(d.Message), lang.Redact(d.Hint)
	if file := d.Span.File; file != nil {
		p.File = file.Name
		p.Line, p.Column = lineAndColumn(file, d.Span.Start)
		p.EndLine, p.EndColumn = lineAndColumn(file, max(d.Span.Start, d.Span.End))
	}
	return p
}

func lineAndColumn(file *lang.File, offset int) (line, column int) {
	parts := strings.Split(lang.Span{File: &lang.File{Text: file.Text}, Start: offset}.Position(), ":")
	// A position without a name is :line:column.
	line, _ = strconv.Atoi(parts[1])
	column, _ = strconv.Atoi(parts[2])
	return line, column
}

func (p *Problem) Error() string { return p.Text }

// ExitStatus is for weir.ExitStatus.
func (p *Problem) ExitStatus() int { return p.Status }

// Placed reports whether the text starts with a place in a script.
func (p *Problem) Placed() bool { return p.Message != "" }

// Shape describes a query's rows.
type Shape struct {
	Query    string        `json:"query"`
	Columns  []weir.Column `json:"columns"`
	Relation bool          `json:"relation"`
}

// ShapeOf describes a shape.
func ShapeOf(shape contract.Shape) Shape {
	columns := make([]weir.Column, len(shape.Columns))
	for i, c := range shape.Columns {
		columns[i] = weir.Column{Name: c.Name, Type: c.Type.String()}
	}
	return Shape{shape.Query, columns, shape.Changes}
}

// Report is a weir.Report.
type Report struct {
	Columns []string   `json:"columns,omitempty"`
	Rows    [][]string `json:"rows"`
	Numbers []string   `json:"numbers,omitempty"`
	Text    string     `json:"text,omitempty"`
}

// BadRow is a weir.BadRow.
type BadRow struct {
	Source   string `json:"source"`
	Query    string `json:"query"`
	Position string `json:"position"`
	Reason   string `json:"reason"`
	Raw      string `json:"raw"`
	Before   int    `json:"-"`
}

// Remark is a line among the rows of an answer in JSON lines. It has one of its fields.
type Remark struct {
	Notice  string  `json:"_notice,omitempty"`
	BadRow  *BadRow `json:"_bad_row,omitempty"`
	BadRows int64   `json:"_bad_rows,omitempty"`
	Error   string  `json:"_error,omitempty"`
}

// Frame is one line of an answer.
type Frame struct {
	Started []string        `json:"started,omitempty"`
	Shapes  []Shape         `json:"shapes,omitempty"`
	Rows    json.RawMessage `json:"rows,omitempty"`
	Query   string          `json:"query,omitempty"`
	Report  *Report         `json:"report,omitempty"`
	Notice  string          `json:"notice,omitempty"`
	BadRow  *BadRow         `json:"bad_row,omitempty"`
	End     *End            `json:"end,omitempty"`

	// Open, Parts and Close stand for Shapes and Rows in the format Batches.
	Open  []contract.Shape `json:"open,omitempty"`
	Parts []Part           `json:"parts,omitempty"`
	Close bool             `json:"close,omitempty"`
	// Snapshot and Ending are for a follower in that format.
	Snapshot bool    `json:"snapshot,omitempty"`
	Ending   *Ending `json:"ending,omitempty"`
}

// Part is a contract.Part, as a column.Coder writes it.
type Part struct {
	Shape int    `json:"shape"`
	Batch []byte `json:"batch"`
}

// PartsOf encodes some parts.
func PartsOf(parts ...contract.Part) []Part {
	var coder column.Coder
	return mapped(parts, func(p contract.Part) Part { return Part{p.Shape, coder.Append(nil, p.Batch)} })
}

// DecodeParts checks that each part has the columns of its shape.
func DecodeParts(encoded []Part, shapes []contract.Shape) ([]contract.Part, error) {
	var coder column.Coder
	parts, fits := make([]contract.Part, len(encoded)), len(encoded) > 0
	for i, part := range encoded {
		parts[i] = contract.Part{Shape: part.Shape, Batch: &column.Batch{}}
		_, err := coder.Decode(part.Batch, parts[i].Batch)
		fits = fits && err == nil && part.Shape >= 0 && part.Shape < len(shapes) && len(parts[i].Batch.Columns) >= len(shapes[part.Shape].Columns)
	}
	if !fits {
		return nil, errors.New("the server's rows cannot be read; use the same version of weir on both sides")
	}
	return parts, nil
}

// End is the last frame.
type End struct {
	Status  int      `json:"status"`
	BadRows int64    `json:"bad_rows"`
	Problem *Problem `json:"problem,omitempty"`
}

// Ending is a follower's last event.
type Ending struct {
	Reason string `json:"reason"`
	Error  string `json:"error,omitempty"`
}

// The reasons of an Ending.
const (
	Ended    = "ended"
	Failed   = "failed"
	CutOff   = "cut_off"
	Shutdown = "shutdown"
)

// Receipt answers a publisher.
type Receipt struct {
	Accepted int    `json:"accepted"`
	Notice   string `json:"notice,omitempty"`
}
