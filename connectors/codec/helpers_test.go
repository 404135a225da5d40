package codec

import (
	"io"
	"slices"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// columnsOf reads "id BIGINT, name VARCHAR". MONEY is DECIMAL(6,2).
func columnsOf(text string) (columns []lang.Column) {
	for declaration := range strings.SplitSeq(text, ", ") {
		name, kind, _ := strings.Cut(declaration, " ")
		t := lang.Type{Kind: lang.Decimal, Precision: 6, Scale: 2}
		for k := lang.Null; k <= lang.JSON; k++ {
			if k.String() == kind {
				t = k.Type()
			}
		}
		columns = append(columns, lang.Column{Name: name, Type: t})
	}
	return columns
}

// settingsOf reads "name=value&name=value".
func settingsOf(t testing.TB, text string) Settings {
	values := map[string]string{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	options := option.New(values)
	settings := ReadSettings(options, "")
	if err := options.Err(); err != nil {
		t.Fatal(err)
	}
	return settings
}

// requestFor uses the named columns, or all if none is named.
func requestFor(columns []lang.Column, timeColumn string, used ...string) contract.Request {
	r := contract.Request{Columns: columns, TimeColumn: slices.Index(Names(columns), timeColumn)}
	if timeColumn == "" {
		r.TimeColumn = contract.NoColumn
	}
	for _, c := range columns {
		r.Used = append(r.Used, len(used) == 0 || slices.Contains(used, c.Name))
	}
	return r
}

func chunksOf(input Input, settings Settings) (chunks []Chunk, err error) {
	input.Name = "in"
	for splitter := NewSplitter(input, settings); ; {
		chunk, err := splitter.Next()
		if err == io.EOF {
			return chunks, nil
		} else if err != nil {
			return chunks, err
		}
		chunks = append(chunks, chunk)
	}
}

func infer(chunks []Chunk, settings Settings) ([]lang.Column, error) {
	survey := NewSurvey(settings)
	for i, chunk := range chunks {
		survey.Add(chunk, i)
	}
	return survey.Columns()
}

// linesOf shows rows as a trace does, without the query, and bad rows where they stood.
func linesOf(request contract.Request, rows *contract.Rows) (lines []string) {
	shape := contract.Shape{Columns: request.Columns, Ordered: true, Changes: true}
	tracer, bad := newTracer([]contract.Shape{shape}), rows.Bad
	for row := 0; ; row++ {
		for ; len(bad) > 0 && bad[0].Before == row; bad = bad[1:] {
			lines = append(lines, bad[0].Position+": "+bad[0].Reason)
		}
		if row == rows.Batch.Len() {
			return lines
		}
		line := tracer.appendParts(nil, []contract.Part{{Batch: new(column.Batch).View(rows.Batch, row, row+1)}})
		lines = append(lines, strings.TrimPrefix(strings.TrimSpace(string(line)), "@0 + "))
	}
}

// decodeAll goes from the last chunk to the first, since the order must not matter.
func decodeAll(chunks []Chunk, settings Settings, request contract.Request, fast bool) (lines []string) {
	d := NewDecoder(settings, request)
	d.FromStart = slices.Values(chunks)
	for _, chunk := range slices.Backward(chunks) {
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		d.decode(chunk, &rows, fast)
		lines = append(linesOf(request, &rows), lines...)
	}
	return lines
}

// reading is an input, how it is declared and what it must give.
type reading struct {
	name, input string
	// Without columns, they are inferred and must be types.
	options, columns, time, types string
	// want has a line for each row. Of a bad row or an error, it has the start and then, after "...", some more.
	want []string
	// notice is part of the only notice.
	notice string
}

func matches(got, want string) bool {
	start, more, cut := strings.Cut(want, "...")
	return got == want || cut && strings.HasPrefix(got, start) && strings.Contains(got, more)
}

func (r reading) run(t *testing.T, input Input, fast bool) (lines, notices []string) {
	settings, columns := settingsOf(t, r.options), []lang.Column(nil)
	if r.columns != "" {
		columns = columnsOf(r.columns)
		input.Declared = Names(columns)
	}
	chunks, err := chunksOf(input, settings)
	if err == nil && columns == nil {
		columns, err = infer(chunks, settings)
	}
	if err != nil {
		return []string{"error: " + err.Error()}, nil
	}
	if r.types != "" && !slices.Equal(columns, columnsOf(r.types)) {
		t.Errorf("inferred %v, want %s", columns, r.types)
	}
	request := requestFor(columns, r.time)
	request.Inferred, request.Notify = r.columns == "", func(message string) { notices = append(notices, message) }
	return decodeAll(chunks, settings, request, fast), notices
}

func checkReadings(t *testing.T, readings []reading) {
	for _, r := range readings {
		t.Run(r.name, func(t *testing.T) {
			for _, fast := range []bool{true, false} {
				lines, notices := r.run(t, Input{Reader: strings.NewReader(r.input)}, fast)
				if !slices.EqualFunc(lines, r.want, matches) {
					t.Fatalf("fast=%v got\n%.2000s\nwant\n%s", fast, strings.Join(lines, "\n"), strings.Join(r.want, "\n"))
				}
				if r.notice == "" && len(notices) > 0 || r.notice != "" && (len(notices) != 1 || !strings.Contains(notices[0], r.notice)) {
					t.Fatalf("got notices %q, want %q", notices, r.notice)
				}
			}
		})
	}
}
