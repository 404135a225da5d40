package registry

import (
	"encoding/json"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	. "github.com/weir-cql/weir/connectors/testkit"
)

const numbersProto = `syntax = "proto3";
message N {
  enum E { ZERO = 0; ONE = 1; }
  int32 a = 15; sint32 b = 2; uint32 c = 3; fixed32 d = 4; sfixed32 e = 5; sfixed64 f = 6; fixed64 g = 7; E h = 8;
  repeated sint64 list = 9; N next = 10; map<string, N> named = 11;
  oneof choice { N inner = 12; bool flag = 13; }
  repeated float rates = 14;
}`

const (
	someNumbers = `{"a":-1,"b":-2147483648,"c":4294967295,"d":4294967294,"e":-3,"f":-4,"g":18446744073709551615,"h":7,` +
		`"list":[-1,300],"next":null,"named":{},"inner":null,"flag":false,"rates":[0.1]}`
	otherNumbers = `{"h":"ONE","list":[5],"next":{"a":1},"named":{"x":{},"y":{"b":2}},"inner":{"c":1}}`
)

func TestProtobufNumbers(t *testing.T) {
	s := Must(compileProtobuf(numbersProto, nil))
	want(t, string(Must(s.appendJSON(nil, []byte(protobufBody(numbersProto, "\x00", someNumbers))))), someNumbers)
}

func TestProtobufVersion2(t *testing.T) {
	const schema = `syntax = "proto2"; message M { enum E { A = 1; B = 2; }
		optional int64 n = 1 [default = -5]; optional string s = 2 [default = "x"]; optional E e = 3 [default = B];
		optional bool b = 4; repeated int32 list = 5; optional group G = 6 { optional double d = 7 [default = inf]; } }`
	s := Must(compileProtobuf(schema, nil))
	want(t, string(Must(s.appendJSON(nil, []byte(protobufBody(schema, "\x00", `{"list":[1,2],"g":{}}`))))),
		`{"n":-5,"s":"x","e":"B","b":null,"list":[1,2],"g":{"d":"Infinity"}}`)
}

// FuzzProtobuf checks that a message reads the same before and after Google's library has written
// it again, which settles repeated, merged and reordered fields by that library's rules.
func FuzzProtobuf(f *testing.F) {
	s := Must(compileProtobuf(numbersProto, nil))
	some, other := protobufBody(numbersProto, "\x00", someNumbers)[1:], protobufBody(numbersProto, "\x00", otherNumbers)[1:]
	more := protobufBody(numbersProto, "\x00", `{"next":{"b":1},"named":{"y":{"c":3}},"inner":{"d":2}}`)[1:]
	for _, seed := range []string{some + other, other + some, other + more, other + some + more, "\x48\x01\x4a\x01\x02\x5a\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := s.appendJSON(nil, append([]byte{0}, body...))
		if err == nil && !json.Valid(got) {
			t.Fatalf("not JSON: %s", got)
		}
		message := dynamicpb.NewMessage(s.file.Messages().Get(0))
		if (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}).Unmarshal(body, message) != nil {
			return
		}
		want(t, string(Must(got, err)), string(Must(s.appendJSON(nil, append([]byte{0}, Must(proto.Marshal(message))...)))))
	})
}
