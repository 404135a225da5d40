package repl

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func (v *view) draw() {
	var foot []display.Line
	status := v.task.status()
	if v.meter != nil {
		if v.meter.Look(status.Progress); !v.paused && (v.explain || v.meter.Silent() || status.State == weir.Paused) {
			foot = v.terminal.Wrap(display.Harmless(status.Why.Sentence), display.Yellow)
		}
		width, _ := v.terminal.size()
		foot = append(foot, v.meter.Lines(width)...)
	}
	if v.explain {
		foot = append(linesOf(display.HarmlessLines(status.Why.Operators)), foot...)
	}
	foot = append(foot, v.keyLine())
	_, height := v.terminal.size()
	room := max(height-2-len(foot), 3)
	if !v.paused {
		v.drawBody(room)
	}
	v.terminal.SetFooter(slices.Concat(v.body[:min(room, len(v.body))], foot)...)
}

func (v *view) keyLine() display.Line {
	keys := "p pause · c chart · w why · b background · Ctrl-C stop"
	switch {
	case v.paused:
		return display.Line{Text: v.task.query.Name + ": paused · p resumes", Colour: display.Yellow}
	case v.full != nil:
		keys = "recording · Ctrl-C ends it and writes the test"
	case v.task.named:
		keys = "p pause · c chart · w why · Ctrl-C back to the prompt"
	case v.task.sends():
		keys = "writing · w why · b background · Ctrl-C stop"
	}
	return display.Line{Text: display.Harmless(v.task.query.Name) + ": " + keys, Colour: display.Dim}
}

func (v *view) drawBody(room int) {
	if v.chart {
		width, _ := v.terminal.size()
		v.body = drawChart(v.task.results, width-1, room)
	} else if v.final == nil {
		v.body = v.drawTable(room)
	}
}

// drawTable gives the first rows of a relation. Its columns only ever widen, so that they stand still.
func (v *view) drawTable(room int) []display.Line {
	const header = 2
	rows, size := v.task.results.table(room - header)
	if rows == nil {
		return nil
	}
	if size > rows.Len() {
		rows.Truncate(max(rows.Len()-1, 0))
	}
	if v.widths == nil {
		v.widths = make([]int, len(rows.Columns))
	}
	var text strings.Builder
	writeTable(&text, widened(v.unsigned(), func(i int) int { return v.widths[i] }), rows)
	lines := linesOf(text.String())
	for i, rule := range strings.Fields(lines[1].Text) {
		v.widths[i] = len(rule)
	}
	if lines[0].Colour = display.Bold; size > rows.Len() {
		// If none fits, the table has said that it has no rows.
		lines = append(lines[:header+rows.Len()], display.Line{Text: fmt.Sprintf("(%s)", display.Count(int64(size-rows.Len()), "more row")), Colour: display.Dim})
	}
	return lines
}

// writeTable writes to something that cannot fail, or to the terminal, whose failure ends its keys too.
func writeTable(w io.Writer, shape contract.Shape, rows *column.Batch) {
	sink := codec.NewSink(codec.Format{Name: codec.Table}, w, []contract.Shape{shape}, false)
	_ = sink.Encode([]contract.Part{{Batch: rows}})(context.Background())
	_ = sink.Close(context.Background())
}

func linesOf(text string) (lines []display.Line) {
	for line := range strings.Lines(text) {
		lines = append(lines, display.Line{Text: strings.TrimSuffix(line, "\n")})
	}
	return lines
}
