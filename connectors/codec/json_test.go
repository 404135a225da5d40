package codec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestJSONLayouts(t *testing.T) {
	both := []string{`{"id":1,"name":"a}"}`, `{"id":2,"name":null}`}
	var readings []reading
	for name, input := range map[string]string{
		"lines":            "{\"id\":1,\"name\":\"a}\"}\n{\"id\":2}\n",
		"spaces and CRLF":  " { \"id\" : 1, \"name\": \"a}\" } \r\n\r\n{\"id\": 2, \"name\": null}",
		"keys in any case": "{\"id\":1,\"name\":\"a}\"}\n{\"NAME\":null,\"\\u0049d\":2}\n",
		"one array":        `[{"id":1,"name":"a}"},{"id":2}]`,
		"pretty array":     "[\n  {\n    \"id\": 1,\n    \"name\": \"a}\"\n  },\n  {\n    \"id\": 2\n  }\n]\n",
		"pretty objects":   "{\n  \"id\": 1,\n  \"name\": \"a}\"\n}\n{\n  \"id\": 2\n}\n",
	} {
		readings = append(readings, reading{name: name, input: input, types: "id BIGINT, name VARCHAR", want: both})
	}
	checkReadings(t, readings)
}

func TestJSONValues(t *testing.T) {
	checkReadings(t, []reading{
		{name: "every type", columns: "b BOOLEAN, n BIGINT, f DOUBLE, d MONEY, s VARCHAR, t TIMESTAMP, i INTERVAL, j JSON",
			input: `{"b":true,"n":-9223372036854775808,"f":1e-3,"d":11.095,"s":"\u00e9\n🎉","t":"2026-01-01T10:00:00+01:00","i":"PT5S","j":{ "a" : [1, " x "] }}` +
				"\n" + `{"b":"no","n":"12","f":"NaN","d":"7","s":[1, 2],"t":1000,"i":90,"j":"x","other":{"deep":[{}]}}`,
			want: []string{
				`{"b":true,"n":-9223372036854775808,"f":0.001,"d":11.10,"s":"é\n🎉","t":"2026-01-01T09:00:00Z","i":"00:00:05","j":{"a":[1," x "]}}`,
				`{"b":false,"n":12,"f":"NaN","d":7.00,"s":"[1,2]","t":"1970-01-01T00:00:01Z","i":"00:01:30","j":"x"}`}},
		{name: "widening", types: "a DOUBLE, b VARCHAR, c JSON, d DECIMAL, e VARCHAR, f TIMESTAMP",
			input: `{"a":1,"b":1,"c":"x","d":1,"e":null,"f":"2026-01-01 09:00"}` + "\n" + `{"a":1.5,"b":"x","c":[1],"d":99999999999999999999}`,
			want: []string{`{"a":1,"b":"1","c":"x","d":1,"e":null,"f":"2026-01-01T09:00:00Z"}`,
				`{"a":1.5,"b":"x","c":[1],"d":99999999999999999999,"e":null,"f":null}`}},
		{name: "keys that differ in case", input: `{"e":"trade","E":5}` + "\n", want: []string{`{"e":"trade","E__2":5}`}},
		{name: "the column's own case wins", columns: "e BIGINT", input: "{\"e\":1,\"E\":2}\n{\"e\":1,\"e\":3}\n", want: []string{`{"e":1}`, `{"e":3}`}},
		{name: "bad rows", columns: "id BIGINT",
			input: "{\"id\":1}\n{\"id\":\n\n{\"id\":1.5}\n[1]\n{\"id\":01}\n{\"id\":2} x\n{\"x\":\"\xff\"}\n{\"id\":9223372036854775808}\n{\"x\":tru}\n{\"id\":3}",
			want: []string{`{"id":1}`, "in:2: not valid JSON...", `in:4: column "id": "1.5" is not a valid BIGINT`, "in:5: not a JSON object",
				"in:6: not valid JSON...", "in:7: not valid JSON...", "in:8: ...encoding option", "in:9: ...out of range", "in:10: not valid JSON...", `{"id":3}`}},
		{name: "a broken object spoils no other", input: "[\n{\"id\": 1,\n{\"id\": 2},\n7,\n{\"id\": \"3,\n},\n{\"id\": 4}\n",
			want: []string{"in:2: not valid JSON...", `{"id":2}`, "in:4: not a JSON object", "in:5: not valid JSON...", `{"id":4}`, "in:8: ...array is not closed"}},
		{name: "nesting", columns: "id BIGINT", want: []string{`{"id":1}`, "in:2: ...max depth"},
			input: `{"id":1,"x":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + "}\n" +
				`{"id":2,"x":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}\n"},
		{name: "nothing to infer from", input: "\n", want: []string{"error: no rows..."}},
	})
}

func TestRowSizeLimit(t *testing.T) {
	row := func(size int) string { return `{"id":1,"x":"` + strings.Repeat("x", size) + "\"}\n" }
	r := reading{columns: "id BIGINT"}
	got, _ := r.run(t, Input{Reader: strings.NewReader(row(MaxRowSize-100) + row(MaxRowSize+chunkSize) + "x\n" + row(1))}, true)
	if want := []string{`{"id":1}`, "in:2: ...limit of 16 MiB", "in:3: ...", `{"id":1}`}; !slices.EqualFunc(got, want, matches) {
		t.Fatalf("got %q", got)
	}
}

func TestOriginsAcrossChunks(t *testing.T) {
	var input strings.Builder
	for line := 1; line < 80_000; line += 2 {
		fmt.Fprintf(&input, "{\"line\":%d}\n\n", line)
	}
	chunks, err := chunksOf(Input{Reader: strings.NewReader(input.String())}, Settings{})
	if err != nil || len(chunks) < 2 {
		t.Fatal(len(chunks), err)
	}
	request := requestFor(columnsOf("line BIGINT"), "")
	d, count := NewDecoder(Settings{}, request), 0
	for _, chunk := range chunks {
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		d.Decode(chunk, &rows)
		for row, line := range rows.Batch.Columns[0].Ints {
			if position, raw := rows.Origin(row); position != fmt.Sprint("in:", line) || raw != fmt.Sprintf(`{"line":%d}`, line) {
				t.Fatalf("line %d is %s at %s", line, raw, position)
			}
			count++
		}
	}
	if count != 40_000 {
		t.Fatalf("got %d rows", count)
	}
}

func TestNewFieldIsReportedOnce(t *testing.T) {
	chunks, _ := chunksOf(Input{Reader: strings.NewReader(strings.Repeat("{\"id\":1,\"tip\":2}\n", 3))}, Settings{})
	var notices []string
	request := requestFor(columnsOf("id BIGINT"), "")
	request.Inferred, request.Notify = true, func(message string) { notices = append(notices, message) }
	if lines := decodeAll(chunks, Settings{}, request, true); len(lines) != 3 || len(notices) != 1 || !strings.Contains(notices[0], `"tip"`) {
		t.Fatalf("got %q and notices %q", lines, notices)
	}
}

func TestMessages(t *testing.T) {
	request := requestFor(columnsOf("id BIGINT, v VARCHAR, k VARCHAR, p BIGINT, o BIGINT"), "")
	request.Table, request.KeyColumns = true, []int{0}
	messages := []Message{
		{Key: []byte("1"), Value: []byte(`{"id":1,"v":"a"}`), Time: 1e6, Partition: 2, Offset: 5},
		{Value: []byte("{\n\"id\": 2\n}"), Time: 2e6, Offset: 6},
		{Value: []byte("{\"id\":3}\n{\"id\":4}"), Offset: 7},
		{Key: []byte("1"), Time: 3e6, Offset: 8},
		{Offset: 9},
	}
	rows := contract.Rows{Batch: column.NewBatch(request.Types())}
	NewMessageDecoder(Settings{}, request).DecodeMessages(messages, &rows)
	want := []string{`@1 + {"id":1,"v":"a","k":"1","p":2,"o":5}`, `@2 + {"id":2,"v":null,"k":null,"p":0,"o":6}`,
		"partition 0, offset 7: not valid JSON...", `@3 - {"id":1,"v":null,"k":"1","p":0,"o":8}`, "partition 0, offset 9: ...primary key"}
	if got := linesOf(request, &rows); !slices.EqualFunc(got, want, matches) {
		t.Errorf("got %q", got)
	}
	if position, _ := rows.Origin(2); position != "partition 0, offset 8" {
		t.Errorf("got %s", position)
	}
	columns, err := InferMessages(Settings{}, [][]byte{messages[0].Value, nil, []byte(`{"id":1.5}`)})
	if err != nil || !slices.Equal(columns, columnsOf("id DOUBLE, v VARCHAR")) {
		t.Errorf("inferred %v, %v", columns, err)
	}
	columns, err = InferMessages(settingsOf(t, "format=csv"), [][]byte{[]byte("1,a")})
	if err != nil || !slices.Equal(columns, columnsOf("column1 BIGINT, column2 VARCHAR")) {
		t.Errorf("inferred %v, %v", columns, err)
	}
}
