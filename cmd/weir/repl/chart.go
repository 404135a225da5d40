package repl

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/guptarohit/asciigraph"
	"github.com/mattn/go-runewidth"

	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

const (
	tallestChart = 14
	// axisWidth has room for any number that axisLabel gives.
	axisWidth = 14
)

// drawChart draws a result's first numeric column: as bars if it is some rows at one time, and
// otherwise as a line over time. A relation's rows are labelled by their other columns.
func drawChart(results *results, width, height int) []display.Line {
	shape := results.shape
	numeric := func(c lang.Column) bool { return c.Type.Kind.Numeric() }
	value := slices.IndexFunc(shape.Columns, numeric)
	if value < 0 {
		return []display.Line{{Text: "A chart needs a numeric column.", Colour: display.Yellow}}
	}
	rows, size := results.table(height - 1)
	labelled := slices.ContainsFunc(shape.Columns, func(c lang.Column) bool { return c.Type.Kind == lang.Varchar })
	recent := results.recent()
	if recent.Len() == 0 {
		return []display.Line{{Text: "(no rows to draw)", Colour: display.Dim}}
	}
	last := recent.Steps[recent.Len()-1].Time
	step := new(column.Batch).View(recent, recent.CountBefore(last), recent.Len())
	switch {
	case rows != nil && (size > 1 || labelled):
	case rows == nil && !shape.Changes && step.Len() > 1 && (labelled || step.Len() == recent.Len()) && step.Len() < keptRows:
		rows, size = step, step.Len()
	default:
		return drawLine(display.Harmless(columnTitle(shape, value)), recent, value, width, min(height-1, tallestChart))
	}
	// In rows such as (hour, total), the first number is the label.
	if others := slices.IndexFunc(shape.Columns[1:], numeric); value == 0 && others >= 0 && !labelled {
		value = others + 1
	}
	rows.Truncate(min(rows.Len(), height-1))
	title := display.Harmless(columnTitle(shape, value))
	if size > rows.Len() {
		title += fmt.Sprintf(" (the first %d of %d rows)", rows.Len(), size)
	}
	return append([]display.Line{{Text: title, Colour: display.Bold}}, drawBars(rows, value, width)...)
}

// number returns a value that can be drawn.
func number(v *column.Vector, row int) (float64, bool) {
	n, err := strconv.ParseFloat(codec.Cell(v, row), 64)
	return n, err == nil && math.Abs(n) < math.MaxFloat64/4
}

func axisLabel(n float64) string { return strconv.FormatFloat(n, 'g', 7, 64) }

func drawLine(title string, rows *column.Batch, value, width, height int) []display.Line {
	var points []float64
	var times []int64
	for row, step := range rows.Steps {
		if n, ok := number(&rows.Columns[value], row); ok && rows.Sign(row) == column.Enter {
			points, times = append(points, n), append(times, step.Time)
		}
	}
	if len(points) == 0 {
		return []display.Line{{Text: "(no numbers to draw)", Colour: display.Dim}}
	}
	columns := max(width-axisWidth, 2)
	from := max(len(points)-columns, 0)
	points, times = points[from:], times[from:]
	clock := func(nanos int64) string { return time.Unix(0, nanos).UTC().Format(time.TimeOnly) }
	title = fmt.Sprintf("%s = %s   (%s, %s to %s)", title, axisLabel(points[len(points)-1]),
		display.Count(int64(len(points)), "value"), clock(times[0]), clock(times[len(times)-1]))
	// The values are drawn between 0 and 1, since the library sizes its grid by their magnitude.
	low, high := slices.Min(points), slices.Max(points)
	if margin := max(math.Abs(low)/10, 1); low == high {
		low, high = low-margin, high+margin
	}
	grain := math.Pow(10, math.Floor(math.Log10(high-low))-2)
	var scaled []float64
	for _, p := range points {
		scaled = append(scaled, slices.Repeat([]float64{(p - low) / (high - low)}, min(columns/len(points), 3))...)
	}
	plot := asciigraph.Plot(scaled, asciigraph.Height(max(height-1, 1)), asciigraph.LowerBound(0), asciigraph.UpperBound(1),
		asciigraph.YAxisValueFormatter(func(y float64) string { return axisLabel(math.Round((low+y*(high-low))/grain) * grain) }))
	return append([]display.Line{{Text: title, Colour: display.Bold}}, linesOf(plot)...)
}

func drawBars(rows *column.Batch, value, width int) (lines []display.Line) {
	labels, values := make([]string, rows.Len()), make([]string, rows.Len())
	labelWidth, valueWidth, largest := 0, 0, math.SmallestNonzeroFloat64
	for row := range labels {
		var cells []string
		for c := range rows.Columns {
			if kind := rows.Columns[c].Type.Kind; c < value || !kind.Numeric() {
				cells = append(cells, codec.Cell(&rows.Columns[c], row))
			}
		}
		labels[row], values[row] = runewidth.Truncate(strings.Join(cells, " "), width/3, "…"), codec.Cell(&rows.Columns[value], row)
		if n, ok := number(&rows.Columns[value], row); ok {
			if largest = max(largest, math.Abs(n)); len(values[row]) > axisWidth {
				values[row] = axisLabel(n)
			}
		}
		labelWidth, valueWidth = max(labelWidth, runewidth.StringWidth(labels[row])), max(valueWidth, len(values[row]))
	}
	for row, label := range labels {
		bar, block := "", "█"
		if n, ok := number(&rows.Columns[value], row); ok {
			if n < 0 {
				block = "░"
			}
			bar = strings.Repeat(block, int(math.Round(math.Abs(n)/largest*float64(max(width-labelWidth-valueWidth-4, 1)))))
		}
		lines = append(lines, display.Line{Text: fmt.Sprintf("%s  %*s  %s", runewidth.FillRight(label, labelWidth), valueWidth, values[row], bar)})
	}
	return lines
}
