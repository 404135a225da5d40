// Package display words and lays out what the commands show: messages, reports and the status line.
package display

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// IsTerminal reports whether a file is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Capable reports whether a file is a terminal that can move its cursor.
func Capable(f *os.File) bool { return IsTerminal(f) && os.Getenv("TERM") != "dumb" }

// Colour is a terminal's code for a way to show text. The empty one is plain.
type Colour string

// The colours.
const (
	Bold    Colour = "1"
	Dim     Colour = "2"
	Red     Colour = "31"
	Green   Colour = "32"
	Yellow  Colour = "33"
	Magenta Colour = "35"
	Cyan    Colour = "36"
)

// Style says whether colour is wanted.
type Style bool

// StyleOf wants colour on a terminal, unless NO_COLOR is set.
func StyleOf(f *os.File) Style { return Style(Capable(f) && os.Getenv("NO_COLOR") == "") }

// Paint colours text.
func (s Style) Paint(colour Colour, text string) string {
	if !s || colour == "" || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Harmless spells out whatever a terminal would obey and not show, as a table does.
func Harmless(text string) string {
	return codec.Cell(&column.Vector{Type: lang.Varchar.Type(), Texts: []string{text}}, 0)
}

// HarmlessLines is Harmless, but keeps line breaks.
func HarmlessLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Harmless(line)
	}
	return strings.Join(lines, "\n")
}

// Message makes a notice harmless, and hides its secrets.
func Message(text string) string { return HarmlessLines(lang.Redact(text)) }

// ErrorText words an error. One that has no place in a script starts with the prefix.
func ErrorText(err error, prefix string) string {
	if _, placed := errors.AsType[*lang.Diagnostic](err); placed {
		return err.Error()
	} else if remote, ok := errors.AsType[*wire.Problem](err); ok && remote.Placed() {
		return HarmlessLines(err.Error())
	}
	return prefix + Message(err.Error())
}

// WriteReport prints the answer to SHOW, DESCRIBE or EXPLAIN. Outside a table, text is a row for each line.
func WriteReport(w io.Writer, format string, report *weir.Report) error {
	names, rows := report.Columns, report.Rows
	if len(names) == 0 && format == codec.Table {
		_, err := io.WriteString(w, HarmlessLines(report.Text))
		return err
	} else if len(names) == 0 {
		names = []string{"text"}
		for line := range strings.Lines(report.Text) {
			rows = append(rows, []string{strings.TrimSuffix(line, "\n")})
		}
	}
	var shape contract.Shape
	batch := &column.Batch{Steps: make([]column.Step, len(rows))}
	for i, name := range names {
		values, isNumber := column.Vector{Type: lang.Varchar.Type()}, slices.Contains(report.Numbers, name)
		if isNumber {
			values.Type = lang.BigInt.Type()
		}
		for _, row := range rows {
			number, err := strconv.ParseInt(row[i], 10, 64)
			values.Append(lang.Value{Text: row[i], Int: number, Null: isNumber && err != nil})
		}
		shape.Columns, batch.Columns = append(shape.Columns, lang.Column{Name: name, Type: values.Type}), append(batch.Columns, values)
	}
	sink := codec.NewSink(codec.Format{Name: format}, w, []contract.Shape{shape}, false)
	if err := sink.Encode([]contract.Part{{Batch: batch}})(context.Background()); err != nil {
		return err
	}
	return sink.Close(context.Background())
}
