package codec

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const fuzzColumns = "t BIGINT, n BIGINT, f DOUBLE, s VARCHAR, j JSON, b BOOLEAN, w TIMESTAMP, d MONEY"

// checkFastPath demands the library's result of the fast path, whichever columns are used and
// however the input arrives, and that inference makes no value bad.
func checkFastPath(t *testing.T, options, input string) {
	settings, columns := settingsOf(t, options), columnsOf(fuzzColumns)
	chunks, err := chunksOf(Input{Reader: strings.NewReader(input)}, settings)
	if err != nil {
		return
	}
	bad := func(lines []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, "in:") })
	}
	for _, timeColumn := range []string{"", "t"} {
		want := decodeAll(chunks, settings, requestFor(columns, timeColumn), false)
		if got := decodeAll(chunks, settings, requestFor(columns, timeColumn), true); !slices.Equal(got, want) {
			t.Fatalf("the fast path gave\n%q\nand the library\n%q", got, want)
		}
		if got := decodeAll(chunks, settings, requestFor(columns, timeColumn, "none"), true); len(got) != len(want) || !slices.Equal(bad(got), bad(want)) {
			t.Fatalf("with no column used:\n%q\nand with all:\n%q", got, want)
		}
	}
	if inferred, err := infer(chunks, settings); err == nil {
		request := requestFor(inferred, "")
		request.Inferred = true
		for _, line := range bad(decodeAll(chunks, settings, request, true)) {
			if strings.Contains(line, `: column "`) {
				t.Fatalf("inferred %v, and then %s", inferred, line)
			}
		}
	}
	if len(chunks) == 1 && !chunks[0].layout.array {
		splitter := NewSplitter(Input{Reader: iotest.OneByteReader(strings.NewReader(string(chunks[0].data))), Name: "in", Live: true}, settings)
		splitter.layout, splitter.line = chunks[0].layout, chunks[0].line
		var drips []Chunk
		for chunk, err := splitter.Next(); err == nil; chunk, err = splitter.Next() {
			drips = append(drips, chunk)
		}
		request := requestFor(columns, "")
		if got, want := decodeAll(drips, settings, request, true), decodeAll(chunks, settings, request, true); !slices.Equal(got, want) {
			t.Fatalf("a byte at a time:\n%q\nand at once:\n%q", got, want)
		}
	}
}

// TestFastPathsOnMixedRows covers the edges of each scanner, and damages some rows.
func TestFastPathsOnMixedRows(t *testing.T) {
	values := strings.Fields(`0 -0 7 -7 007 12345678 -123456789 1234567890123456 9223372036854775807 9223372036854775808
		12345678901234567890 0.5 -1.25 12.0 1. .5 1e3 1E+400 12345678.1234567 12345678.12345678 0.30000000000000004 1,5 1.234 - +1
		true false null NULL NaN "" "a" "12" "1.234,5" "é🎉" "a\"b" "a""b" "\u00e9\ud83c" "\q" "exactly8" '=1 \N 2026-03-25
		"2026-03-25T10:00:01Z" "2026-03-25T10:00:59.25Z" "2026-03-25T10:00:02+01:00"
		"2026-03-25T10:00:61Z" "2026-03-25T10:00:03.1234567891Z" "13/04/2026" [] {} [1,[2,{"a":null}]] {"a":{"b":"]"}} [1,] {"a"}`)
	keys := strings.Fields("t n f s j b w d T other a_key_of_more_than_16_bytes a_key_of_more_than_16_letters")
	const damage = "\"\\{}[],;: \t\r\n\x00\x1f\x7f\x80\xff0.e-"
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 150 {
		isJSON, delimiter, names := random.IntN(2) == 0, pick(",", ", ", ";", "\t"), []string{pick(keys...), pick(keys...), "t"}
		input, options := strings.Join(names, delimiter)+"\n", "format=csv&header=true"
		if isJSON {
			input, options, delimiter = pick("", "", "["), "format=json", pick(",", " , ")
		}
		for range 60 {
			cells := []string{pick(values...), pick(values...), pick("1", "1700000040000", pick(values...))}
			row := []byte(strings.Join(cells, delimiter))
			if isJSON {
				row = []byte(`{"` + pick(keys...) + `":` + cells[0] + delimiter + `"` + names[1] + `": ` + cells[1] + `,"t":` + cells[2] + "}")
			}
			if random.IntN(5) == 0 {
				row[random.IntN(len(row))] = damage[random.IntN(len(damage))]
			}
			input += string(row) + pick("\n", "\n", "\r\n", "\n\n")
		}
		checkFastPath(t, options, input)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"t":1700000040000,"n":-12,"f":54.49,"s":"a\tb é","x":[1,{"y":null}]}` + "\n" + `{"t":2,"n":1234567890123456789,"f":1e3,"s":"","x":true}` + "\n")
	f.Add(`{"T": 1, "j": {"a": "\ud83c\udf89"}, "b": false, "w": "2026-01-01T09:00:00Z", "d": 1.005, "a rather long key": 0.5}` + "\r\n{}\n")
	f.Add("[\n {\n  \"t\": 1,\n  \"s\": \"x\"\n },\n {\"t\": 2, \"n\": null, \"w\": 5}\n]")
	f.Add("{\n\"t\":1,\"w\":\"03/25/2026\"\n}\n{\"t\":2,\"t\":3}")
	f.Add(`{"ab":1," ab":true,"AB":"x","Ab":[]}` + "\n" + `{"Ab":{}}`)
	f.Fuzz(func(t *testing.T, input string) { checkFastPath(t, "format=json", input) })
}

func FuzzCSV(f *testing.F) {
	f.Add("t,n,f,s,x\n1700000040000,-12,54.49,a é,y\n2,1234567890123456789,1e3,\"a,\"\"b\"\"\nc\",\n,,,,\n3,,,'=1,\\N\n")
	f.Add("Title\r\nt;f;w;d;b\r\n1;1.234,5;25.03.2026 10:00;1,005;true\r\n2;0,5;03/25/2026;;no\r\n")
	f.Add("t, s, j\n1, \"a\", \"[1, 2]\"\n2, b, 3\n")
	f.Add("w\n2026-03-25 10:00:01.5 PM\n2026-03-25 10:00:02 PM\n2026-03-25 10:00:03\n2026-03-25 10:00:04.25\n")
	f.Add("s\tn\n\"\"\t007\nx\t5\n")
	f.Fuzz(func(t *testing.T, input string) { checkFastPath(t, "format=csv", input) })
}
