package registry

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// java asks testdata/AvroPeer.java.
type java func(words ...string) string

func (j java) record(words ...string) string {
	return string(Must(base64.StdEncoding.DecodeString(j(words...))))
}

func (j java) read(writer, reader, body string) string {
	return j("read", writer, reader, base64.StdEncoding.EncodeToString([]byte(body)))
}

func startJava(t *testing.T) java {
	if os.Getenv("WEIR_KAFKA") == "" {
		t.Skip("needs Java and Maven, as the broker does, and WEIR_KAFKA is not set")
	}
	jars := filepath.Join(t.TempDir(), "classpath")
	output, err := exec.Command("bash", "-c", `source ../../.ci/tools.sh && classpath testdata/pom.xml "$0"`, jars).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	peer := exec.Command("java", "-XX:TieredStopAtLevel=1", "-cp", string(Must(os.ReadFile(jars))), "testdata/AvroPeer.java")
	peer.Stderr = os.Stderr
	questions, answers := Must(peer.StdinPipe()), bufio.NewReader(Must(peer.StdoutPipe()))
	if err := peer.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if closed, ended := questions.Close(), peer.Wait(); closed != nil || ended != nil {
			t.Error(closed, ended)
		}
	})
	return func(words ...string) string {
		Must(fmt.Fprintln(questions, strings.Join(words, "\t")))
		return strings.TrimSuffix(Must(answers.ReadString('\n')), "\n")
	}
}

// canonical sorts keys, and gives equal fractions equal text.
func canonical(text string) string {
	var normal func(raw json.RawMessage) json.RawMessage
	normal = func(raw json.RawMessage) json.RawMessage {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		var fraction float64
		switch {
		case raw[0] == '{' && json.Unmarshal(raw, &object) == nil:
			for key, value := range object {
				object[key] = normal(value)
			}
			return Must(json.Marshal(object))
		case raw[0] == '[' && json.Unmarshal(raw, &array) == nil:
			for i, value := range array {
				array[i] = normal(value)
			}
			return Must(json.Marshal(array))
		case strings.Contains(string(raw), ".") && json.Unmarshal(raw, &fraction) == nil:
			return Must(json.Marshal(fraction))
		}
		return raw
	}
	return string(normal(json.RawMessage(text)))
}

func TestAgainstJava(t *testing.T) {
	j := startJava(t)
	t.Run("types", func(t *testing.T) { testTypes(t, j) })
	t.Run("random records and a later schema", func(t *testing.T) { testRandomRecords(t, j) })
	t.Run("output", func(t *testing.T) { testOutput(t, j) })
}

func testTypes(t *testing.T, j java) {
	schema := record("All",
		member("flag", `"boolean"`), member("i", `"int"`), member("l", `"long"`), member("f", `"float"`), member("d", `"double"`),
		member("s", `["null","string"]`), member("b", `"bytes"`), member("fx", `{"type":"fixed","name":"Two","size":2}`),
		member("e", `{"type":"enum","name":"Brand","symbols":["VISA","AMEX"]}`),
		member("price", `{"type":"bytes","logicalType":"decimal","precision":9,"scale":4}`),
		member("big", `{"type":"fixed","name":"Big","size":9,"logicalType":"decimal","precision":21,"scale":1}`),
		member("day", logical("int", "date")), member("ms", logical("long", "timestamp-millis")),
		member("us", logical("long", "local-timestamp-micros")), member("ns", logical("long", "timestamp-nanos")),
		member("clock", logical("int", "time-millis")), member("either", `["long","double"]`),
		member("items", `{"type":"array","items":`+record("Item", member("tags", `{"type":"map","values":"int"}`))+`}`))
	datum := func(day int) string {
		return j.record("write", schema, fmt.Sprintf(`{"flag":true,"i":-2147483648,"l":9223372036854775807,"f":0.1,"d":-1e300,`+
			`"s":{"string":"é \"世\"\n"},"b":"\u00ff\u0000","fx":"hi","e":"AMEX","price":"\u00ff\u0085",`+
			`"big":"\u00ff\u0000\u0000\u0000\u0000\u0000\u0000\u0000\u0000","day":%d,"ms":-1,"us":1767225600000001,`+
			`"ns":1767225600000000001,"clock":3723500,"either":{"long":3},"items":[{"tags":{"a":1}},{"tags":{}}]}`, day))
	}
	f := newFixture(t)
	message := f.value("", schema)
	lines := strings.Split(f.table(message(datum(20454)), message(datum(2932896))), "\n")
	want(t, lines[0], "[{flag BOOLEAN} {i BIGINT} {l BIGINT} {f DOUBLE} {d DOUBLE} {s VARCHAR} {b VARCHAR} {fx VARCHAR} {e VARCHAR} "+
		"{price DECIMAL(9,4)} {big DECIMAL(21,1)} {day TIMESTAMP} {ms TIMESTAMP} {us TIMESTAMP} {ns TIMESTAMP} {clock INTERVAL} "+
		"{either DOUBLE} {items JSON}]")
	want(t, lines[1], `{"flag":true,"i":-2147483648,"l":9223372036854775807,"f":0.1,"d":-1e300,"s":"é \"世\"\n","b":"/wA=","fx":"aGk=",`+
		`"e":"AMEX","price":-0.0123,"big":-1844674407370955161.6,"day":"2026-01-01T00:00:00Z","ms":"1969-12-31T23:59:59.999Z",`+
		`"us":"2026-01-01T00:00:00.000001Z","ns":"2026-01-01T00:00:00.000000001Z","clock":"01:02:03.5","either":3,`+
		`"items":[{"tags":{"a":1}},{"tags":{}}]}`)
	WantText(t, lines[2], `column "day": "9999-12-31T00:00:00Z"`)
}

func testRandomRecords(t *testing.T, j java) {
	shared := []string{member("ok", `"boolean"`), member("d", `"double"`), member("next", `["null","Order"]`),
		member("e", `{"type":"enum","name":"E","symbols":["A","B","C"]}`),
		member("m", `{"type":"map","values":{"type":"array","items":["null","long","string"]}}`)}
	items := func(fields ...string) string {
		return member("items", `{"type":"array","items":`+record("Item", fields...)+`}`)
	}
	first := record("Order", append(shared, member("n", `"int"`), member("who", `"string"`), items(member("sku", `"string"`)))...)
	second := record("Order", append(shared, member("n", `"long"`), member("customer", `["null","string"]`, `"aliases":["who"]`),
		items(member("sku", `"string"`), member("count", `"int"`, `"default":1`)),
		member("limit", `"long"`, `"default":9223372036854775807`), member("note", `["null","string"]`, `"default":null`),
		member("kind", `"E"`, `"default":"B"`), member("rate", `"float"`, `"default":0.5`),
		member("site", record("Site", member("open", `"boolean"`), member("codes", `{"type":"map","values":{"type":"array","items":"int"}}`)),
			`"default":{"open":true,"codes":{"a":[1,2]}}`))...)
	f := newFixture(t)
	message := f.value("", first)
	before := f.decoder()
	f.value("", second)
	after := f.decoder()
	for seed := range 40 {
		body := j.record("random", first, fmt.Sprint(seed*7919))
		want(t, canonical(f.json(before, message(body))), canonical(j.read(first, first, body)))
		want(t, canonical(f.json(after, message(body))), canonical(j.read(first, second, body)))
	}
}

func testOutput(t *testing.T, j java) {
	shape := contract.Shape{Changes: true}
	var types []lang.Type
	for i, kind := range []lang.Kind{lang.Boolean, lang.BigInt, lang.Double, lang.Varchar, lang.Timestamp, lang.Interval, lang.JSON, lang.Decimal} {
		types = append(types, kind.Type())
		shape.Columns = append(shape.Columns, lang.Column{Name: string(rune('a' + i)), Type: kind.Type()})
	}
	types = append(types, lang.Type{Kind: lang.Decimal, Precision: 38, Scale: 2})
	shape.Columns = append(shape.Columns, lang.Column{Name: "price", Type: types[8]})
	f := newFixture(t)
	encoder := Must(f.config.NewAvroEncoder(t.Context(), shape))
	schema := f.Versions("t-value")[0].Text
	read := func(sign int8, values ...lang.Value) string {
		b := column.NewBatch(types)
		b.AppendRow(column.Step{}, sign, values...)
		message := encoder.AppendRow(nil, b, 0)
		want(t, string(message[:frameSize]), "\x00\x00\x00\x00\x01")
		return j.read(schema, schema, string(message[frameSize:]))
	}
	null := lang.Value{Null: true}
	want(t, read(column.Leave, lang.Value{Int: 1}, lang.Value{Int: math.MinInt64}, lang.Value{Float: 0.1}, lang.Value{Text: "é"},
		lang.Value{Int: -1}, lang.Value{Int: 1.5e9}, lang.Value{Text: "[1]"}, lang.Value{Text: "1.5"}, null),
		`{"_op": "-", "a": true, "b": -9223372036854775808, "c": 0.1, "d": "é", "e": "1969-12-31T23:59:59.999999Z", `+
			`"f": "00:00:01.5", "g": "[1]", "h": "1.5", "price": null}`)
	for _, price := range []string{"0.00", "1.27", "1.28", "-1.28", "-1.29", "-0.01", "92233720368547758.07", "92233720368547758.08",
		"-92233720368547758.09", "-999999999999999999999999999999999999.99"} {
		WantText(t, read(column.Enter, null, null, null, null, null, null, null, null, lang.Value{Text: price}), `"price": `+price+"}")
	}
}
