package codec

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
)

// nullCell is a NULL that is not an empty cell, so that a row of NULLs is not an empty row.
const nullCell = `\N`

// dialect is how one CSV input is written.
type dialect struct {
	delimiter byte
	// spaced says that spaces follow each delimiter.
	spaced  bool
	numbers numberStyle
	null    string
	names   []string
}

// isFormula reports whether a spreadsheet would run a text, or would after its apostrophes were gone.
// Such a text is written with one more apostrophe before it, which reading takes off.
func isFormula(text string) bool {
	for i := range len(text) {
		switch text[i] {
		case '=', '+', '-', '@', '\t', '\r':
			return true
		case '\'':
		default:
			return false
		}
	}
	return false
}

func unguard(text string) string {
	if text != "" && text[0] == '\'' && isFormula(text) {
		return text[1:]
	}
	return text
}

func (d *dialect) token(text string, quoted bool) token {
	if !quoted && (text == "" || text == nullCell || text == d.null) {
		return token{}
	}
	return token{kind: cellToken, text: unguard(text), numbers: d.numbers}
}

// opensCell reports whether the quote at i starts a cell of the line that includes from.
func (d *dialect) opensCell(data []byte, from, i int) bool {
	for d.spaced && i > from && data[i-1] == ' ' {
		i--
	}
	return i == from || data[i-1] == d.delimiter || data[i-1] == '\n'
}

// quotedEnd returns where to go on after the quote at i. A quote that is not properly closed counts
// as text, so that it spoils only its own line. It returns -1 if more data is needed to tell.
func (d *dialect) quotedEnd(data []byte, i int, final bool) int {
	for end := i + 1; ; end++ {
		n := bytes.IndexByte(data[end:], '"')
		if end += n + 1; n < 0 || end == len(data) {
			switch {
			case !final:
				return -1
			case n < 0:
				return i + 1
			}
			return end
		}
		if c := data[end]; c == d.delimiter || c == '\n' || c == '\r' {
			return end
		} else if c != '"' {
			return i + 1
		}
	}
}

func (d *dialect) record(data []byte, at int, final bool) (start, end, next int) {
	end, next = lineEnd(data, at, final)
	for i := at; ; {
		n := bytes.IndexByte(data[i:end], '"')
		if n < 0 {
			return at, end, next
		}
		if i += n; !d.opensCell(data, at, i) {
			i++
		} else if i = d.quotedEnd(data, i, final); i < 0 {
			return at, len(data), -1
		} else if i > end {
			end, next = lineEnd(data, i, final)
		}
	}
}

// whole is layout.whole. It goes from quote to quote, and not from line to line.
func (d *dialect) whole(data []byte) int {
	cut := 0
	for from := 0; ; {
		quote := len(data)
		if n := bytes.IndexByte(data[from:], '"'); n >= 0 {
			quote = from + n
		}
		if n := bytes.LastIndexByte(data[from:quote], '\n'); n >= 0 {
			cut = from + n + 1
		}
		if quote == len(data) {
			return cut
		}
		if from = quote + 1; d.opensCell(data, 0, quote) {
			if from = d.quotedEnd(data, quote, false); from < 0 {
				return cut
			}
		}
	}
}

// csvSyntax reads CSV records.
type csvSyntax struct {
	*dialect
	rows *rowWriter
	keys binder
	// slots has each cell's slot, once all of them are known.
	slots []*slot

	buffered  *bufio.Reader
	members   []member
	unescaped []byte
}

// split returns a record's cells, and which of them were quoted.
func (s *csvSyntax) split(record []byte) (cells []string, quoted []bool, err error) {
	if bytes.HasSuffix(record, []byte("\r")) {
		record = append(record[:len(record):len(record)], '\n')
	} else {
		// The library drops a CR before a LF. In a file with bare line feeds, that CR is data.
		record = bytes.ReplaceAll(record, []byte("\r\n"), []byte("\r\r\n"))
	}
	if s.buffered == nil {
		s.buffered = bufio.NewReader(nil)
	}
	var reader *csv.Reader
	for _, lazy := range []bool{false, true} {
		s.buffered.Reset(bytes.NewReader(record))
		reader = csv.NewReader(s.buffered)
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = rune(s.delimiter), lazy, s.spaced
		if cells, err = reader.Read(); !errors.Is(err, csv.ErrBareQuote) {
			break
		}
	}
	var fault *csv.ParseError
	if errors.As(err, &fault) {
		return nil, nil, fmt.Errorf("not valid CSV: %w", fault.Err)
	} else if err != nil {
		return nil, nil, errEmptyRow
	}
	lines := bytes.SplitAfter(record, []byte("\n"))
	for i := range cells {
		line, at := reader.FieldPos(i)
		quoted = append(quoted, at <= len(lines[line-1]) && lines[line-1][at-1] == '"')
	}
	return cells, quoted, nil
}

func (s *csvSyntax) parse(record []byte) ([]member, error) {
	if err := checkEncoding(record); err != nil {
		return nil, err
	}
	cells, quoted, err := s.split(record)
	if err != nil {
		return nil, err
	}
	width := len(cells)
	for width > 0 && strings.Trim(cells[width-1], " \t") == "" && (!quoted[width-1] || width > len(s.names)) {
		width--
	}
	if width == 0 {
		return nil, errEmptyRow
	}
	if len(cells) < len(s.names) || width > len(s.names) {
		return nil, fmt.Errorf("expected %d fields separated by %q, found %d", len(s.names), s.delimiter, len(cells))
	}
	s.members = s.members[:0]
	for i, name := range s.names {
		s.members = append(s.members, member{name, s.token(cells[i], quoted[i])})
	}
	return s.members, nil
}
