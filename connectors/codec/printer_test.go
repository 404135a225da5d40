package codec

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

type change struct {
	time int64
	sign int8
	text string
	n    float64
}

func partOf(shape int, changes ...change) contract.Part {
	batch := column.NewBatch([]lang.Type{lang.Varchar.Type(), lang.Double.Type()})
	for _, c := range changes {
		batch.AppendRow(column.Step{Time: c.time}, c.sign, lang.Value{Text: c.text, Null: c.text == "NULL"}, lang.Value{Float: c.n, Null: c.n == 0})
	}
	return contract.Part{Shape: shape, Batch: batch}
}

func printed(t *testing.T, format string, shapes []contract.Shape, deliveries ...[]contract.Part) string {
	var out strings.Builder
	printer, err := NewPrinter(format, &out)
	if err != nil {
		t.Fatal(err)
	}
	sink, err := printer.Open(t.Context(), shapes, nil)
	for i := 0; err == nil && i < len(deliveries); i++ {
		err = sink.Encode(deliveries[i])(t.Context())
	}
	if err != nil || sink.Close(t.Context()) != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPrinters(t *testing.T) {
	shapes := []contract.Shape{
		{Query: "q1", Columns: columnsOf("s VARCHAR, n DOUBLE"), Changes: true},
		{Query: "q2", Columns: columnsOf("s VARCHAR, n DOUBLE"), Bundles: []string{"a", "b"}, Ordered: true},
	}
	parts := []contract.Part{
		partOf(1, change{1e6, 1, "z", math.Inf(1)}, change{1e6, 1, "NULL", 0}),
		partOf(0, change{1e6, 1, "b", 1}),
		partOf(0, change{1e6, 1, "a", 2}, change{1e6, -1, "c", 0.5}, change{2e6 + 1, 1, "=1", 3}),
	}
	for format, want := range map[string]string{
		Trace: `q1 @1 - {"s":"c","n":0.5}
q1 @1 + {"s":"a","n":2}
q1 @1 + {"s":"b","n":1}
q2 @1 + {"a":{"s":"z"},"b":{"n":"Infinity"}}
q2 @1 + {"a":{"s":null},"b":{"n":null}}
q1 @2.000001 + {"s":"=1","n":3}
`,
		JSON: `{"_query":"q1","_op":"+","s":"b","n":1}
{"_query":"q1","_op":"+","s":"a","n":2}
{"_query":"q1","_op":"-","s":"c","n":0.5}
{"_query":"q2","a":{"s":"z"},"b":{"n":"Infinity"}}
{"_query":"q2","a":{"s":null},"b":{"n":null}}
{"_query":"q1","_op":"+","s":"=1","n":3}
`,
		CSV: "_query,_op,s,n,a.s,b.n\nq1,+,b,1,,\nq1,+,a,2,,\nq1,-,c,0.5,,\nq2,+,,,z,Infinity\nq2,+,,,,\nq1,+,'=1,3,,\n",
	} {
		if got := printed(t, format, shapes, parts); got != want {
			t.Errorf("%s: got\n%swant\n%s", format, got, want)
		}
	}
}

func TestTable(t *testing.T) {
	shapes := []contract.Shape{{Columns: columnsOf("s VARCHAR, n DOUBLE")}}
	got := printed(t, Table, shapes, []contract.Part{partOf(0, change{0, 1, "東京", 12.5}, change{0, 1, "a", 0})},
		[]contract.Part{partOf(0, change{0, 1, "b", 1})}, []contract.Part{partOf(0, change{0, 1, "\x1b[2J\n", 2})})
	want := `s        n
----  ----
東京  12.5
a     NULL
b        1

s             n
---------  ----
\x1b[2J\n     2
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := printed(t, Table, shapes) + printed(t, CSV, shapes); got != "s  n\n-  -\n(no rows)\ns,n\n" {
		t.Errorf("without rows: %q", got)
	}
}

func TestOutputReadsBackUnchanged(t *testing.T) {
	texts := rapid.OneOf(rapid.SampledFrom([]string{"", "NULL", nullCell, "00123", "'=1", "a\r\nb"}),
		rapid.StringOfN(rapid.SampledFrom([]rune("a1 ,;|\t\r\n\"'=+-@\\é\x1b")), 0, 6, -1))
	rapid.Check(t, func(r *rapid.T) {
		var changes []change
		for _, text := range rapid.SliceOfN(texts, 1, 6).Draw(r, "texts") {
			changes = append(changes, change{0, 1, text, rapid.SampledFrom([]float64{0, -1.5, 1e21}).Draw(r, "n")})
		}
		part, declared := partOf(0, changes...), "s VARCHAR, n DOUBLE"
		if rapid.Bool().Draw(r, "one column") {
			part.Batch.Columns, declared = part.Batch.Columns[:1], "s VARCHAR"
		}
		shapes := []contract.Shape{{Columns: columnsOf(declared)}}
		want := strings.Split(strings.TrimSpace(printed(t, JSON, shapes, []contract.Part{part})), "\n")
		for _, format := range []string{JSON, CSV} {
			text := printed(t, format, shapes, []contract.Part{part})
			if got, _ := (reading{columns: declared}).run(t, Input{Reader: strings.NewReader(text)}, true); !slices.Equal(got, want) {
				r.Fatalf("%q read back as %q, want %q", text, got, want)
			}
		}
	})
}
