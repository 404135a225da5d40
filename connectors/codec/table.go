package codec

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/mattn/go-runewidth"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

// widestColumn bounds padding, so that one long value does not spread every row. No value is cut.
const widestColumn = 60

// appendHarmless adds text with escapes in place of whatever a terminal would obey and not show.
func appendHarmless(dst []byte, text string) []byte {
	for _, r := range text {
		if lang.SteersTerminal(r) {
			quoted := strconv.QuoteRuneToASCII(r)
			dst = append(dst, quoted[1:len(quoted)-1]...)
		} else {
			dst = append(dst, string(r)...)
		}
	}
	return dst
}

// Cell returns a row's value as a table shows it: NULL by name, and harmless on a terminal.
func Cell(v *column.Vector, row int) string {
	if v.IsNull(row) {
		return "NULL"
	}
	text := scalar.AppendText(nil, v, row)
	// A JSON string, such as a property's, is shown as any other text is.
	if v.Type.Kind == lang.JSON && text[0] == '"' {
		if content, err := jx.DecodeBytes(text).StrAppend(nil); err == nil {
			text = content
		}
	}
	return string(appendHarmless(nil, string(text)))
}

// grid is the table of one shape. Its columns only ever widen.
type grid struct {
	title   string
	names   []string
	numeric []bool
	widths  []int
	shown   bool
}

// tableSink streams aligned rows. It repeats the header when the columns widen or another query's rows come.
type tableSink struct {
	out    io.Writer
	shapes []contract.Shape
	grids  []*grid
	// current is the grid whose header was written last.
	current *grid
}

func newTableSink(w io.Writer, shapes []contract.Shape) *tableSink {
	s := &tableSink{out: w, shapes: shapes}
	for _, shape := range shapes {
		g := &grid{}
		if len(shapes) > 1 {
			g.title = string(appendHarmless(nil, shape.Query))
		}
		if shape.Changes {
			g.names, g.numeric = []string{signColumn}, []bool{false}
		}
		for i, c := range shape.Columns {
			g.names = append(g.names, string(appendHarmless(nil, flatName(shape, i))))
			g.numeric = append(g.numeric, c.Type.Kind.Numeric())
		}
		g.widths = make([]int, len(g.names))
		g.fit(g.names)
		s.grids = append(s.grids, g)
	}
	return s
}

// fit widens the columns for a row, and reports whether any grew.
func (g *grid) fit(cells []string) (grew bool) {
	for i, cell := range cells {
		if width := min(runewidth.StringWidth(cell), widestColumn); width > g.widths[i] {
			g.widths[i], grew = width, true
		}
	}
	return grew
}

func (g *grid) appendRow(dst []byte, cells []string) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, "  "...)
		}
		switch {
		case g.numeric[i]:
			cell = runewidth.FillLeft(cell, g.widths[i])
		case i+1 < len(cells):
			cell = runewidth.FillRight(cell, g.widths[i])
		}
		dst = append(dst, cell...)
	}
	return append(dst, '\n')
}

func (s *tableSink) appendHeader(dst []byte, g *grid) []byte {
	if s.current != nil {
		dst = append(dst, '\n')
	}
	if g.title != "" {
		dst = append(append(dst, g.title...), ":\n"...)
	}
	rules := make([]string, len(g.widths))
	for i, width := range g.widths {
		rules[i] = strings.Repeat("-", width)
	}
	s.current, g.shown = g, true
	return g.appendRow(g.appendRow(dst, g.names), rules)
}

// Encode keeps each query's rows together, which reads better than their strict order in time.
func (s *tableSink) Encode(parts []contract.Part) contract.Delivery {
	rows := make([][][]string, len(s.grids))
	for _, p := range parts {
		for row := range p.Batch.Len() {
			cells := make([]string, 0, len(p.Batch.Columns)+1)
			if s.shapes[p.Shape].Changes {
				cells = append(cells, signText(p.Batch.Sign(row)))
			}
			for i := range s.shapes[p.Shape].Columns {
				cells = append(cells, Cell(&p.Batch.Columns[i], row))
			}
			rows[p.Shape] = append(rows[p.Shape], cells)
		}
	}
	return func(context.Context) error {
		var text []byte
		for shape, g := range s.grids {
			stale := len(rows[shape]) > 0 && g != s.current
			for _, cells := range rows[shape] {
				stale = g.fit(cells) || stale
			}
			if stale {
				text = s.appendHeader(text, g)
			}
			for _, cells := range rows[shape] {
				text = g.appendRow(text, cells)
			}
		}
		return s.write(text)
	}
}

func (s *tableSink) write(text []byte) (err error) {
	if len(text) > 0 {
		_, err = s.out.Write(text)
	}
	return err
}

// Close shows the header of each query that had no rows.
func (s *tableSink) Close(context.Context) error {
	var text []byte
	for _, g := range s.grids {
		if !g.shown {
			text = append(s.appendHeader(text, g), "(no rows)\n"...)
		}
	}
	return s.write(text)
}
