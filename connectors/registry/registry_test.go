package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/registry/registrytest"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

func long(n int64) string { return string(binary.AppendVarint(nil, n)) }

func TestAvroSchemaChanges(t *testing.T) {
	f := newFixture(t)
	first := f.value("", record("P", member("n", `"int"`), member("gone", `"boolean"`)))
	second := f.value("", record("P", member("count", `"double"`, `"aliases":["n"]`),
		member("site", `["string","null"]`, `"default":null`), member("brand", `"string"`, `"default":"Visa"`)))
	want(t, f.table(first(long(7)+"\x01"), second(string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.Inf(-1))))+
		long(0)+long(2)+"rw"+long(0))),
		`[{count DOUBLE} {site VARCHAR} {brand VARCHAR} {gone BOOLEAN}]
{"count":7,"site":null,"brand":"Visa","gone":true}
{"count":"-Infinity","site":"rw","brand":"","gone":null}`)
}

func TestAvroReferencesAndLoneValues(t *testing.T) {
	f := newFixture(t)
	f.Add("money/v1", registrytest.Schema{Text: record("shop.Money", member("cents", `"long"`))})
	order := f.value("", record("Order", member("total", `"shop.Money"`)), registrytest.Reference{Name: "shop.Money", Subject: "money/v1", Version: 1})
	want(t, f.table(order(long(5))), "[{total JSON}]\n"+`{"total":{"cents":5}}`)

	f = newFixture(t)
	want(t, f.table(f.value("", `"string"`)(long(2)+"hi")), "[{value VARCHAR}]\n"+`{"value":"hi"}`)
}

func TestBadMessages(t *testing.T) {
	f := newFixture(t)
	text := f.value("", record("T", member("s", `["null","string"]`)))
	nulls := f.value("", record("N", member("a", `{"type":"array","items":"null"}`)))
	list := f.value("", record("L", member("next", `["null","L"]`)))
	d := f.decoder()
	for reason, value := range map[string][]byte{
		"does not start with a schema's id":          []byte(`{"s":"plain"}`),
		"has schema 99, and the schema registry":     []byte("\x00\x00\x00\x00\x63"),
		"field s: it ends too soon":                  text(long(1) + long(5) + "ab"),
		"2 bytes are left over":                      text(long(0) + "ab"),
		"member 2 of a union that has 2":             text(long(2)),
		"not UTF-8":                                  text(long(1) + long(1) + "\xff"),
		"larger than 16 MiB":                         nulls(long(math.MaxInt64)),
		"nested more than 1000 deep":                 list(strings.Repeat(long(1), maxDepth) + long(0)),
		"cannot be used: avro: unknown type":         f.value("", record("U", member("u", `"Unknown"`)))(""),
		"cannot be used: it refers to another":       f.value("", `"X"`, registrytest.Reference{Name: "X", Subject: "x", Version: 1})(""),
		"which is not among its references":          f.value("PROTOBUF", `syntax = "proto3"; import "x.proto";`)("\x00"),
		"a type that its Protobuf schema does not h": f.value("PROTOBUF", `syntax = "proto3"; message A {}`)(long(1) + long(1)),
		"does not fit its Protobuf schema":           f.value("PROTOBUF", `syntax = "proto3"; message A {}`)("\x00\x0a\x05"),
	} {
		WantText(t, f.json(d, value), reason)
	}
	WantText(t, f.json(d, list(strings.Repeat(long(1), maxDepth-1)+long(0))), `{"next":null}`)
}

func TestKeys(t *testing.T) {
	f := newFixture(t)
	value := f.value("", `"long"`)
	keysOf := func(keys ...[]byte) (all []string) {
		messages := []codec.Message{{Key: keys[0], Value: value(long(1))}, {Key: keys[1]}}
		Must(f.decoder().Prepare(t.Context(), messages)).ToJSON(nil, messages)
		return []string{string(messages[0].Key), string(messages[1].Key), fmt.Sprint(messages[1].Value == nil, messages[1].Fault)}
	}
	want(t, fmt.Sprintf("%q", keysOf(value("x"), []byte("plain"))), `["\x00\x00\x00\x00\x01x" "plain" "true <nil>"]`)
	text, pair := f.Add("t-key", registrytest.Schema{Text: `"string"`}), f.Add("t-key", registrytest.Schema{Text: record("K", member("id", `"int"`))})
	want(t, fmt.Sprint(keysOf(append(text, long(2)+`a"`...), append(pair, long(4)...))), `[a" {"id":4} true <nil>]`)
}

const orderProto = `syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/wrappers.proto";
import "money.proto";
message Other { string name = 1; }
message Shop {
  message Order {
    enum Brand { NONE = 0; VISA = 1; }
    sint64 order_id = 1; uint64 big = 2; float rate = 3; bool paid = 4; bytes blob = 5; Brand brand = 6;
    optional int32 age = 7; google.protobuf.Timestamp at = 8; google.protobuf.Duration took = 9;
    google.protobuf.StringValue note = 10; repeated Money parts = 11; map<int32, string> tags = 12;
    oneof payer { string card = 13; string account = 14; }
  }
}`

var money = document{"money.proto", `syntax = "proto3"; message Money { int64 cents = 1; }`}

// protobufBody encodes a message that is given in Protobuf's JSON, after the indexes of its type.
func protobufBody(schema, indexes, text string) string {
	descriptor, _, err := Must(compileProtobuf(schema, []document{money})).cutType([]byte(indexes))
	message := dynamicpb.NewMessage(Must(descriptor, err))
	return indexes + string(Must(proto.Marshal(Must(message, protojson.Unmarshal([]byte(text), message)))))
}

func TestProtobuf(t *testing.T) {
	f := newFixture(t)
	f.Add("money", registrytest.Schema{Type: "PROTOBUF", Text: money.text})
	message := f.value("PROTOBUF", orderProto, registrytest.Reference{Name: money.name, Subject: "money", Version: 1})
	order := long(2) + long(1) + long(0)
	want(t, f.table(message(order), message(protobufBody(orderProto, order, `{"orderId":"-9007199254740993","big":"18446744073709551615",
		"rate":0.1,"paid":true,"blob":"/wA=","brand":"VISA","age":0,"at":"2026-01-01T00:00:00.5Z","took":"-1.5s","note":"",
		"parts":[{"cents":5},{}],"tags":{"2":"b","1":"a"},"account":"x"}`))),
		"[{order_id BIGINT} {big DECIMAL(20,0)} {rate DOUBLE} {paid BOOLEAN} {blob VARCHAR} {brand VARCHAR} {age BIGINT} {at TIMESTAMP} "+
			"{took INTERVAL} {note VARCHAR} {parts JSON} {tags JSON} {card VARCHAR} {account VARCHAR}]\n"+
			`{"order_id":0,"big":0,"rate":0,"paid":false,"blob":"","brand":"NONE","age":null,"at":null,"took":null,"note":null,`+
			`"parts":[],"tags":{},"card":null,"account":null}`+"\n"+
			`{"order_id":-9007199254740993,"big":18446744073709551615,"rate":0.1,"paid":true,"blob":"/wA=","brand":"VISA","age":0,`+
			`"at":"2026-01-01T00:00:00.5Z","took":"-00:00:01.5","note":"","parts":[{"cents":5},{"cents":0}],"tags":{"1":"a","2":"b"},`+
			`"card":null,"account":"x"}`)
	want(t, f.table(), "[{name VARCHAR}]")

	later := f.value("PROTOBUF", `syntax = "proto3"; message Other { string name = 1; int32 n = 2; }`)
	want(t, f.table(message("\x00\x0a\x01a"), later("\x00\x0a\x01b\x10\x96\x01")),
		"[{name VARCHAR} {n BIGINT}]\n"+`{"name":"a","n":null}`+"\n"+`{"name":"b","n":150}`)
}

func TestJSONSchema(t *testing.T) {
	f := newFixture(t)
	message := f.value("JSON", `{"$ref":"#/definitions/Order","definitions":{"Cents":{"type":"integer"},"Order":{"type":"object","properties":{
		"type":{"type":"string"}, "amount":{"type":["null","number"]}, "cents":{"$ref":"#/definitions/Cents"},
		"at":{"oneOf":[{"type":"null"},{"type":"string","format":"date-time"}]}, "parent":{"$ref":"#"}, "free":true}}}}`)
	want(t, f.table(message(`{"type":"a","amount":1,"cents":2,"at":"2026-01-01T01:00:00+01:00","parent":{"cents":1}}`)),
		"[{type VARCHAR} {amount DOUBLE} {cents BIGINT} {at TIMESTAMP} {parent JSON} {free VARCHAR}]\n"+
			`{"type":"a","amount":1,"cents":2,"at":"2026-01-01T00:00:00Z","parent":{"cents":1},"free":null}`)

	f = newFixture(t)
	want(t, f.table(f.value("JSON", `{"type":"object"}`)(`{"n":1}`)), "[{n BIGINT}]\n"+`{"n":1}`)
}

func TestRegistryFaults(t *testing.T) {
	const secret = "s3cr3t"
	r := registrytest.New(t)
	address := strings.Replace(r.URL, "://", "://me:"+secret+"@", 1)
	config := ReadConfig(option.New(map[string]string{"registry": address + "/"}), Avro, "", "t")
	for status, reason := range map[int32]string{
		http.StatusUnauthorized: "refused access", http.StatusServiceUnavailable: "is not available",
		http.StatusOK: "does not answer as a schema registry", http.StatusNotFound: "does not answer as a schema registry",
	} {
		r.Status.Store(status)
		_, err := config.NewDecoder(t.Context())
		WantText(t, fmt.Sprint(err), "the schema registry "+r.URL+" "+reason)
		if errors.Is(err, ErrUnavailable) != (status == http.StatusServiceUnavailable) {
			t.Errorf("status %d gives %v", status, err)
		}
	}
	want(t, *r.Login.Load(), "me:"+secret)

	r.Status.Store(http.StatusConflict)
	_, err := config.NewAvroEncoder(t.Context(), contract.Shape{})
	WantText(t, fmt.Sprint(err), "do not fit the earlier schemas of subject t-value")

	for _, mistyped := range []string{"me:" + secret + "@host", "http://me:1/" + secret + "@host", "http://host?token=" + secret} {
		options := option.New(map[string]string{"registry": mistyped})
		ReadConfig(options, "", "", "t")
		want(t, fmt.Sprint(options.Err()), "option registry must be an address such as 'http://host:8081'")
	}
}

func TestColumnsThatAvroCannotName(t *testing.T) {
	for _, names := range [][]string{{"COUNT(*)"}, {"a b"}, {"1st"}, {"a", "a"}} {
		var shape contract.Shape
		for _, name := range names {
			shape.Columns = append(shape.Columns, lang.Column{Name: name})
		}
		_, err := AvroSchema(shape)
		WantText(t, fmt.Sprint(err), fmt.Sprintf("the column %q", names[0]))
	}
}

func FuzzAvro(f *testing.F) {
	s := Must(compileAvro(record("R", member("u", `["null","boolean","long","float","double","string","R",`+
		`{"type":"array","items":"R"},{"type":"map","values":"R"},{"type":"enum","name":"E","symbols":["A"]},`+
		`{"type":"fixed","name":"F","size":3},{"type":"bytes","logicalType":"decimal","precision":30,"scale":3},`+logical("int", "date")+`]`),
		member("t", `["null",`+logical("long", "time-micros")+`]`), member("at", logical("long", "timestamp-millis"))), nil, nil))
	for branch := range int64(13) {
		f.Add([]byte(long(branch) + long(1) + "a\x00\x00"))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if text, err := s.appendJSON(nil, body); err == nil && !jx.Valid(text) {
			t.Fatalf("not JSON: %s", text)
		}
	})
}
