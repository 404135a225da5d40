package registry

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
)

const (
	// frameSize is that of the zero byte and the schema's id that start a message.
	frameSize = 5
	// maxDepth bounds the nesting of a message.
	maxDepth = 1000
	// maxKnown bounds the memory of a topic whose messages only look as if they had ids.
	maxKnown = 10_000
	// loneColumn holds a value that is not a record.
	loneColumn = "value"
)

var errUnframed = errors.New("the message does not start with a schema's id")

// Framed reports whether data starts as a message with a registered schema does.
func Framed(data []byte) bool { return len(data) >= frameSize && data[0] == 0 }

func idOf(data []byte) uint32 { return binary.BigEndian.Uint32(data[1:]) }

// schema reads what follows the frame. Any number of goroutines may use it at once.
type schema interface {
	appendJSON(dst, body []byte) ([]byte, error)
	// columns returns those of a message, which may be nil; or none, if only values can show them.
	columns(body []byte) []lang.Column
	isRecord() bool
}

// unusable stands for a schema that is missing or does not compile, and so makes its messages bad rows.
type unusable struct{ reason error }

func (u unusable) appendJSON(dst, _ []byte) ([]byte, error) { return dst, u.reason }
func (unusable) columns([]byte) []lang.Column               { return nil }
func (unusable) isRecord() bool                             { return true }

// Decoder fetches the schemas of a topic's messages, and keeps them. One goroutine uses it.
type Decoder struct {
	client *client
	// latest is the subject's newest schema when the decoder was made, or nil.
	latest schema
	// framedKeys says that keys have registered schemas too.
	framedKeys bool
	known      map[uint32]schema
}

// NewDecoder checks that the registry answers, and reads the topic's newest schema.
func (c *Config) NewDecoder(ctx context.Context) (*Decoder, error) {
	client, err := c.newClient()
	if err != nil {
		return nil, err
	}
	d := &Decoder{client: client, known: map[uint32]schema{}}
	value, err := client.latest(ctx, c.subject)
	if value != nil {
		d.latest, err = d.compile(ctx, value.ID, value)
	}
	if err != nil {
		return nil, err
	}
	key, err := client.latest(ctx, c.keySubject)
	d.framedKeys = key != nil
	return d, err
}

// compile returns an error only if the registry fails.
func (d *Decoder) compile(ctx context.Context, id uint32, e *entry) (schema, error) {
	references, err := d.client.references(ctx, e)
	if err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	var s schema
	switch {
	case err != nil:
		err = fmt.Errorf("it refers to another, and %w", err)
	case e.SchemaType == "" || e.SchemaType == "AVRO":
		reader, _ := d.latest.(*avroSchema)
		s, err = compileAvro(e.Schema, references, reader)
	case e.SchemaType == "PROTOBUF":
		s, err = compileProtobuf(e.Schema, references)
	case e.SchemaType == "JSON":
		s, err = compileJSONSchema(e.Schema)
	default:
		err = fmt.Errorf("its type %q is unknown", e.SchemaType)
	}
	if err != nil {
		return unusable{fmt.Errorf("schema %d cannot be used: %w", id, err)}, nil
	}
	return s, nil
}

func (d *Decoder) find(ctx context.Context, id uint32) (schema, error) {
	if s := d.known[id]; s != nil {
		return s, nil
	}
	var s schema
	e, err := d.client.ask(ctx, fmt.Sprintf("/schemas/ids/%d", id), nil)
	if errors.Is(err, errNotFound) {
		s, err = unusable{fmt.Errorf("the message has schema %d, and %w", id, err)}, nil
	} else if err == nil {
		s, err = d.compile(ctx, id, e)
	}
	if err != nil {
		return nil, err
	}
	if len(d.known) >= maxKnown {
		clear(d.known)
	}
	d.known[id] = s
	return s, nil
}

// Schemas has all that some messages need. Any goroutine may use it.
type Schemas struct {
	byID       map[uint32]schema
	framedKeys bool
}

// Prepare fetches the schemas that messages name. Its error may be ErrUnavailable.
func (d *Decoder) Prepare(ctx context.Context, messages []codec.Message) (Schemas, error) {
	s := Schemas{map[uint32]schema{}, d.framedKeys}
	var err error
	need := func(data []byte, last *int64) {
		if Framed(data) && int64(idOf(data)) != *last && err == nil {
			*last = int64(idOf(data))
			s.byID[idOf(data)], err = d.find(ctx, idOf(data))
		}
	}
	lastKey, lastValue := int64(-1), int64(-1)
	for i := range messages {
		if need(messages[i].Value, &lastValue); d.framedKeys {
			need(messages[i].Key, &lastKey)
		}
	}
	return s, err
}

// recent spares a look-up for each of a run of messages with one schema.
type recent struct {
	id     uint32
	schema schema
}

func (r *recent) of(data []byte, s Schemas) schema {
	if id := idOf(data); r.schema == nil || id != r.id {
		r.id, r.schema = id, s.byID[id]
	}
	return r.schema
}

// ToJSON replaces the values of the prepared messages with JSON objects, and their keys with text,
// in memory that it adds to a buffer. One that cannot be read gets a Fault, and its value in Base64.
func (s Schemas) ToJSON(buffer []byte, messages []codec.Message) []byte {
	var keys, values recent
	for i := range messages {
		m := &messages[i]
		var err error
		if s.framedKeys && Framed(m.Key) {
			start := len(buffer)
			if buffer, err = keys.of(m.Key, s).appendJSON(buffer, m.Key[frameSize:]); err != nil {
				err = fmt.Errorf("its key: %w", err)
			} else {
				m.Key = keyText(buffer[start:])
			}
		}
		start := len(buffer)
		switch {
		case err != nil || m.Value == nil:
		case !Framed(m.Value):
			err = errUnframed
		case values.of(m.Value, s).isRecord():
			buffer, err = values.schema.appendJSON(buffer, m.Value[frameSize:])
		default:
			buffer, err = values.schema.appendJSON(append(buffer, `{"`+loneColumn+`":`...), m.Value[frameSize:])
			buffer = append(buffer, '}')
		}
		if err != nil {
			m.Fault, buffer = err, base64.StdEncoding.AppendEncode(buffer[:start], m.Value)
		}
		if m.Value != nil {
			m.Value = buffer[start:]
		}
	}
	return buffer
}

// keyText is a key's JSON, but a string has no quotes.
func keyText(json []byte) []byte {
	if string(json) == "null" {
		return nil
	}
	if len(json) > 0 && json[0] == '"' {
		if text, err := jx.DecodeBytes(json).StrAppend([]byte{}); err == nil {
			return text
		}
	}
	return json
}

// HasSchema reports whether the topic's subject exists, so that Columns can do without a sample.
func (d *Decoder) HasSchema() bool { return d.latest != nil }

// Columns returns the fields of the subject's newest schema, and then those that only the schemas
// of sample values have. If no schema lists any, the values themselves show them.
func (d *Decoder) Columns(ctx context.Context, settings codec.Settings, values [][]byte) ([]lang.Column, error) {
	messages := make([]codec.Message, len(values))
	for i, value := range values {
		messages[i].Value = value
	}
	schemas, err := d.Prepare(ctx, messages)
	if err != nil {
		return nil, err
	}
	var columns []lang.Column
	// A Protobuf schema may have many messages, and only a value shows which is in use.
	if _, several := d.latest.(*protobufSchema); d.latest != nil && (!several || len(values) == 0) {
		columns = merge(columns, d.latest.columns(nil))
	}
	for _, value := range slices.Backward(values) {
		if Framed(value) {
			columns = merge(columns, schemas.byID[idOf(value)].columns(value[frameSize:]))
		}
	}
	if columns != nil {
		return columns, nil
	}

	schemas.ToJSON(nil, messages)
	var readable [][]byte
	var fault error
	for _, m := range messages {
		if fault = m.Fault; fault == nil {
			readable = append(readable, m.Value)
		}
	}
	if broken, ok := d.latest.(unusable); ok {
		fault = broken.reason
	}
	if readable == nil && fault != nil {
		return nil, fault
	}
	return codec.InferMessages(settings, readable)
}

// merge adds the columns that are new, and widens those whose types differ.
func merge(columns, others []lang.Column) []lang.Column {
	if len(others) <= len(columns) && slices.Equal(columns[:len(others)], others) {
		return columns
	}
	places := make(map[string]int, len(columns))
	for i, c := range columns {
		places[strings.ToLower(c.Name)] = i
	}
	for _, other := range others {
		if i, found := places[strings.ToLower(other.Name)]; found {
			columns[i].Type = widen(columns[i].Type, other.Type)
		} else {
			places[strings.ToLower(other.Name)], columns = len(columns), append(columns, other)
		}
	}
	return columns
}

func widen(a, b lang.Type) lang.Type {
	switch {
	case a == b:
		return a
	case a.Kind == lang.JSON || b.Kind == lang.JSON:
		return lang.JSON.Type()
	case !a.Kind.Numeric() || !b.Kind.Numeric():
		return lang.Varchar.Type()
	case a.Kind == lang.Double || b.Kind == lang.Double:
		return lang.Double.Type()
	}
	return lang.Decimal.Type()
}
