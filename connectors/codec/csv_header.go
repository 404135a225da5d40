package codec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// sampleRows is how many records show a file's delimiter, header and decimal mark.
const sampleRows = 200

// sheet is the first records of a CSV input that are not empty, as one dialect reads them.
type sheet struct {
	dialect *dialect
	rows    [][]string
	// starts and ends have each row's offsets.
	starts, ends []int
}

func readSheet(d *dialect, head []byte, at int) sheet {
	s, reader := sheet{dialect: d}, csvSyntax{dialect: d}
	for at < len(head) && len(s.rows) < sampleRows {
		start, end, next := d.record(head, at, true)
		if cells, _, err := reader.split(head[start:end]); err == nil && filledWidth(cells) > 0 {
			s.rows, s.starts, s.ends = append(s.rows, cells), append(s.starts, start), append(s.ends, next)
		}
		at = next
	}
	return s
}

// filledWidth counts the cells up to the last one that is not empty.
func filledWidth(cells []string) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1]) == "" {
		n--
	}
	return n
}

// commonest returns the width that most rows have, and how many have it.
func (s sheet) commonest(width func([]string) int) (best, rows int) {
	counts := map[int]int{}
	for _, row := range s.rows {
		n := width(row)
		if counts[n]++; cmp.Or(cmp.Compare(counts[n], rows), cmp.Compare(n, best)) > 0 {
			best, rows = n, counts[n]
		}
	}
	return best, rows
}

// isData reports whether a cell is a number, a time or a truth value, and so hardly a name.
func isData(cell string) bool {
	t := token{kind: cellToken, text: cell, numbers: likelyComma}
	return classify(t, &timeRules{})&^sawText != 0
}

// headerRow returns the first row that is as wide as the table, below any title.
func (s sheet) headerRow() int {
	width, _ := s.commonest(filledWidth)
	row := slices.IndexFunc(s.rows, func(cells []string) bool { return filledWidth(cells) >= width })
	if row > 0 && isData(s.rows[row][0]) {
		return row - 1
	}
	return row
}

// score says how well the dialect explains the rows: 0 if no better than having one column.
func (s sheet) score() int {
	if len(s.rows) == 0 {
		return 0
	}
	width, rows := s.commonest(func(cells []string) int { return len(cells) })
	header := s.headerRow()
	if len(s.rows[header]) < 2 || header > 0 && rows < 2 {
		return 0
	}
	return rows*100 + min(width, 99)
}

// findSheet reads the head with the given delimiter, or else with the one that suits it best.
func findSheet(head []byte, at int, delimiter byte) sheet {
	best := readSheet(&dialect{delimiter: cmp.Or(delimiter, ',')}, head, at)
	for _, candidate := range []byte(";\t|") {
		if delimiter == 0 && bytes.IndexByte(head, candidate) >= 0 {
			// Commas are common inside cells, so a tie goes to the other delimiter.
			if s := readSheet(&dialect{delimiter: candidate}, head, at); s.score() > 0 && s.score()/100 >= best.score()/100 &&
				(best.dialect.delimiter == ',' || s.score() > best.score()) {
				best = s
			}
		}
	}
	if len(best.rows) > 0 && best.dialect.delimiter > ' ' {
		cells := best.rows[best.headerRow()][1:]
		if len(cells) > 0 && !slices.ContainsFunc(cells, func(cell string) bool { return !strings.HasPrefix(cell, " ") }) {
			best.dialect.spaced = true
			best = readSheet(best.dialect, head, at)
		}
	}
	return best
}

// columnNames cleans a header: every name is trimmed, not empty and unlike the others.
func columnNames(cells []string) []string {
	names, taken := make([]string, len(cells)), map[string]int{}
	for i, cell := range cells {
		base := cmp.Or(unguard(strings.TrimSpace(cell)), "column"+strconv.Itoa(i+1))
		for names[i] = base; taken[fold(names[i])] > 0; {
			taken[fold(base)]++
			names[i] = base + "_" + strconv.Itoa(taken[fold(base)])
		}
		taken[fold(names[i])]++
	}
	return names
}

// missingFrom lists the declared columns that a row does not name.
func missingFrom(cells, declared []string) []string {
	named := map[string]bool{}
	for _, name := range columnNames(cells) {
		named[fold(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return named[fold(name)] })
}

// lacksHeader reports whether a row has data wherever the next one has, and in some cell.
func (s sheet) lacksHeader(row int) bool {
	cells, below := s.rows[row], s.rows[min(row+1, len(s.rows)-1)]
	years := 0
	for i, cell := range cells {
		if i < len(below) && isData(below[i]) && !isData(cell) {
			return false
		}
		if len(cell) == 4 && cell >= "1900" && cell < "2100" {
			years++
		}
	}
	return years < 2 && slices.ContainsFunc(cells, isData)
}

// heading is what the start of an input shows.
type heading struct {
	layout *layout
	// size counts the bytes before the first record.
	size    int
	notices []string
}

// findCSVHeading finds the dialect and the header. The layout is nil if there is no row yet.
func findCSVHeading(head []byte, settings Settings, declared, earlier []string) (heading, error) {
	at, delimiter := 0, settings.Delimiter
	for range settings.skip {
		_, at = lineEnd(head, at, true)
	}
	if line := bytes.TrimSuffix(firstLine(head[at:]), []byte("\r")); len(line) == 5 && bytes.HasPrefix(line, []byte("sep=")) &&
		strings.IndexByte(",;\t|", line[4]) >= 0 {
		delimiter = cmp.Or(delimiter, line[4])
		_, at = lineEnd(head, at, true)
	}
	s := findSheet(head, at, delimiter)
	if len(s.rows) == 0 {
		return heading{}, nil
	}
	row, named := 0, false
	if !settings.headerless() {
		row, named = s.findHeader(declared, settings.skip < 0)
	}
	h, d := heading{layout: &layout{dialect: s.dialect}}, s.dialect
	if len(earlier) == len(s.rows[row]) && len(missingFrom(s.rows[row], earlier)) == len(earlier) && settings.header == nil {
		row, h.size, d.names = 0, at, earlier
	} else if settings.headerless() || settings.header == nil && !named && s.lacksHeader(row) {
		if h.size, d.names = at, declared; declared == nil {
			d.names = columnNames(make([]string, len(s.rows[row])))
		}
		if row = 0; settings.header == nil {
			h.notices = append(h.notices, "the first row looks like data and is read as data; set header = true if it is a header")
		}
	} else {
		if err := checkEncoding(head[s.starts[row]:s.ends[row]]); err != nil {
			return h, err
		}
		h.size, d.names = s.ends[row], columnNames(s.rows[row][:filledWidth(s.rows[row])])
		if err := h.checkNames(declared); err != nil {
			return h, err
		}
		if s.starts[row] > s.starts[0] {
			h.notices = append(h.notices, fmt.Sprintf("the header is on line %d, and the text above it is skipped",
				1+bytes.Count(head[:s.starts[row]], []byte("\n"))))
		}
		row++
	}
	if d.null, d.numbers = settings.null, settings.numbers; d.numbers == unknownMark {
		var doubtful string
		if d.numbers, doubtful = findNumberStyle(s.rows[row:], d.delimiter); doubtful != "" {
			h.notices = append(h.notices, fmt.Sprintf("reading %s as a number with a fraction; "+
				"set decimal = '.' or decimal = ',' to say which mark is which", scalar.Quote(doubtful)))
		}
	}
	return h, nil
}

// findHeader returns the first row that names the most declared columns, if any does, or else the
// one that looks like a header.
func (s sheet) findHeader(declared []string, search bool) (row int, named bool) {
	rows, fewest := s.rows[:1], len(declared)
	if search {
		row = s.headerRow()
		rows = s.rows[:min(row+3, len(s.rows))]
	}
	for i, cells := range rows {
		if missing := len(missingFrom(cells, declared)); missing < fewest {
			row, fewest = i, missing
		}
	}
	return row, fewest < len(declared)
}

func (h *heading) checkNames(declared []string) error {
	names := h.layout.dialect.names
	if len(names) > maxColumns {
		return fmt.Errorf("the header has %d columns, and the limit is %d", len(names), maxColumns)
	}
	missing := missingFrom(names, declared)
	if len(missing) > 0 && len(missing) == len(declared) {
		return fmt.Errorf("the header %s names none of the declared columns; to read them by position, set header = false, "+
			"with skip = 1 if that line is a header", scalar.Quote(strings.Join(names, ", ")))
	}
	for _, name := range missing {
		notice := fmt.Sprintf("the header has no column %q, so it is NULL", name)
		if hint := lang.DidYouMean(name, names); hint != "" {
			notice += "; " + string(appendHarmless(nil, hint))
		}
		h.notices = append(h.notices, notice)
	}
	return nil
}
