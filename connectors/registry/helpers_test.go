package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/registry/registrytest"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func want(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\ngot  %s\nwant %s", got, want)
	}
}

// fixture is the registry of a topic named t.
type fixture struct {
	*registrytest.Registry
	t      testing.TB
	config *Config
}

func newFixture(t testing.TB) *fixture {
	r := registrytest.New(t)
	return &fixture{r, t, ReadConfig(option.New(map[string]string{"registry": r.URL}), "", "", "t")}
}

// value registers a version of the values' schema, and returns a maker of its messages.
func (f *fixture) value(kind, text string, references ...registrytest.Reference) func(body string) []byte {
	frame := f.Add("t-value", registrytest.Schema{Type: kind, Text: text, References: references})
	return func(body string) []byte { return append(frame, body...) }
}

func (f *fixture) decoder() *Decoder { return Must(f.config.NewDecoder(f.t.Context())) }

// json returns a value's JSON, or why it has none.
func (f *fixture) json(d *Decoder, value []byte) string {
	messages := []codec.Message{{Value: value}}
	if Must(d.Prepare(f.t.Context(), messages)).ToJSON(nil, messages); messages[0].Fault != nil {
		return messages[0].Fault.Error()
	}
	return string(messages[0].Value)
}

func requestFor(columns []lang.Column) contract.Request {
	return contract.Request{Columns: append(slices.Clone(columns), make([]lang.Column, 3)...), TimeColumn: contract.NoColumn,
		Used: append(slices.Repeat([]bool{true}, len(columns)), false, false, false)}
}

// table infers the columns of values, and returns them and then the rows and the bad rows, a line each.
func (f *fixture) table(values ...[]byte) string {
	d := f.decoder()
	columns := Must(d.Columns(f.t.Context(), codec.Settings{}, values))
	var messages []codec.Message
	for _, value := range values {
		messages = append(messages, codec.Message{Value: value})
	}
	Must(d.Prepare(f.t.Context(), messages)).ToJSON(nil, messages)
	request := requestFor(columns)
	rows := contract.Rows{Batch: column.NewBatch(request.Types())}
	codec.NewMessageDecoder(codec.Settings{}, request).DecodeMessages(messages, &rows)

	lines, encoder := []string{fmt.Sprint(columns)}, codec.NewRowEncoder(codec.Format{}, contract.Shape{Columns: columns})
	for row := range rows.Batch.Len() {
		lines = append(lines, string(encoder.AppendRow(nil, rows.Batch, row)))
	}
	for _, bad := range rows.Bad {
		lines = append(lines, bad.Reason)
	}
	return strings.Join(lines, "\n")
}

func record(name string, fields ...string) string {
	return `{"type":"record","name":"` + name + `","fields":[` + strings.Join(fields, ",") + `]}`
}

// member writes an Avro field. The rest is such as "default":1.
func member(name, schema string, rest ...string) string {
	return strings.Join(append([]string{`{"name":"` + name + `","type":` + schema}, rest...), ",") + "}"
}

func logical(base, name string) string { return `{"type":"` + base + `","logicalType":"` + name + `"}` }
