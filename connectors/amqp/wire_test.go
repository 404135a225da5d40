package amqp

import (
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/weir-cql/weir/connectors/codec"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/runtime/contract"
)

func convert(payload []byte) codec.Message { return new(converter).convert([][]byte{payload}, 0)[0] }

func mapOf(item encoded) []byte {
	return slices.Concat(appendDescriptor(nil, valueSection), pairs(text("v"), item))
}

func TestValuesOfTheLibrary(t *testing.T) {
	for want, v := range map[string]any{"-3": int8(-3), "-70000": int32(-70000), "200": uint8(200), "18446744073709551615": uint64(1<<64 - 1),
		"0": uint32(0), "25.0": 25.0, "0.1": float32(0.1), `"2026-01-01T00:00:00.5Z"`: time.UnixMilli(1767225600500), "[]": []any{},
		`["a",null,true]`: []any{"a", nil, true}, "[1,-2]": []int64{1, -2}, `{"7":"x"}`: map[any]any{int64(7): "x"},
		`"01000000-0000-0000-0000-000000000000"`: goamqp.UUID{1}} {
		payload, err := (&goamqp.Message{Value: map[string]any{"v": v}}).MarshalBinary()
		if Check(t, err); string(convert(payload).Value) != `{"v":`+want+"}" {
			t.Errorf("%v gives %s", v, convert(payload).Value)
		}
	}
}

func TestValuesThatTheLibraryLacks(t *testing.T) {
	for bytes, want := range map[string]string{"730001f600": `"😀"`, "74318004d2": "12.34", "84b1c0000000000005": "-5", "746cb8967f": "9999999",
		"94303c0000000000000000000000000005": "5e-2", "747c000000": `"NaN"`, "74f8000000": `"-Infinity"`, "827ff0000000000000": `"Infinity"`} {
		item, _ := hex.DecodeString(bytes)
		if got := convert(mapOf(item)).Value; string(got) != `{"v":`+want+"}" {
			t.Errorf("%s gives %s, want %s", bytes, got, want)
		}
	}
}

func TestBodiesPastTheLimits(t *testing.T) {
	deep := null
	for range mostDepth + 1 {
		deep = compound(nil, listCode, []encoded{deep})
	}
	WantError(t, convert(mapOf(deep)).Fault, "nested more than")
	billionsOfNulls := encoded{arrayCode | wide, 0, 0, 0, 5, 0xff, 0xff, 0xff, 0xff, nullCode}
	WantError(t, convert(mapOf(billionsOfNulls)).Fault, "too long")
}

func TestDamagedMessagesAreBadRows(t *testing.T) {
	whole := slices.Concat(described(headerSection, boolean(true)), described(propertiesSection, text("ID:1")),
		appendDescriptor(nil, applicationSection), pairs(text("a"), number(1)), mapOf(compound(nil, listCode, []encoded{symbols("a", "b"), number(2)})))
	random := rand.New(rand.NewPCG(1, 0))
	for range 50_000 {
		damaged := slices.Clone(whole)
		for range 1 + random.IntN(3) {
			damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		}
		if m := convert(damaged[:len(damaged)-random.IntN(2)]); m.Value == nil || m.Fault == nil && strings.HasPrefix(string(m.Value), `{"`) && !json.Valid(m.Value) {
			t.Fatalf("%x gives %q", damaged, m.Value)
		}
	}
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"amqp://u:secret@h/topic/a.b": "amqp://h:5672/topic/a.b", "AMQPS://[::1]/Queue/a%20b/c": "amqps://[::1]:5671/queue/a b/c",
		"amqp://u:secret@h:0/topic/a": "a port from 1", "amqp://h/orders": "names no topic or queue", "amqp://h/queue/a?x=1": "no parameters",
		"amqp://h/queue/a%3Fx": "no comma, question mark", "amqp://u:secret%@h/queue/a": "%25", "amqp://a,b/topic/t": "one host"} {
		s, err := NewSource([]contract.Endpoint{{Address: address}}, anybody)
		if err == nil && s.(*source).members[0].String() != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s gives %v, want %s", address, err, want)
		}
	}
}
