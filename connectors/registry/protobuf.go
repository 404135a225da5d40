package registry

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// The messages that stand for one value.
const (
	timestampMessage = "google.protobuf.Timestamp"
	durationMessage  = "google.protobuf.Duration"
	wrappersFile     = "google/protobuf/wrappers.proto"
)

type protobufSchema struct{ file protoreflect.FileDescriptor }

// compileProtobuf finds imports among the references and Google's standard files, never on disk.
func compileProtobuf(text string, references []document) (*protobufSchema, error) {
	const name = "registered schema"
	sources := map[string]string{name: text}
	for _, d := range references {
		sources[d.name] = d.text
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(
		func(path string) (protocompile.SearchResult, error) {
			if source, found := sources[path]; found {
				return protocompile.SearchResult{Source: strings.NewReader(source)}, nil
			}
			return protocompile.SearchResult{}, fmt.Errorf("it imports %q, which is not among its references", path)
		}))}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	return &protobufSchema{files[0]}, nil
}

func (*protobufSchema) isRecord() bool { return true }

// cutType reads which message the body is: a count, and that many indexes of messages within messages.
func (s *protobufSchema) cutType(body []byte) (message protoreflect.MessageDescriptor, rest []byte, err error) {
	next := func() int64 {
		value, n := binary.Varint(body)
		if body = body[max(n, 0):]; n <= 0 {
			return -1
		}
		return value
	}
	count, within := next(), s.file.Messages()
	for i := int64(0); i == 0 || i < count; i++ {
		// The count 0 is short for the first message.
		index := min(count, 0)
		if count > 0 {
			index = next()
		}
		if index < 0 || index >= int64(within.Len()) {
			return nil, nil, errors.New("the message names a type that its Protobuf schema does not have")
		}
		message = within.Get(int(index))
		within = message.Messages()
	}
	return message, body, nil
}

func (s *protobufSchema) columns(body []byte) (columns []lang.Column) {
	if body == nil {
		body = []byte{0}
	}
	message, _, err := s.cutType(body)
	for i := 0; err == nil && i < message.Fields().Len(); i++ {
		f := message.Fields().Get(i)
		columns = append(columns, lang.Column{Name: string(f.Name()), Type: protobufType(f)})
	}
	return columns
}

func protobufType(f protoreflect.FieldDescriptor) lang.Type {
	if f.Cardinality() == protoreflect.Repeated {
		return lang.JSON.Type()
	}
	switch f.Kind() {
	case protoreflect.BoolKind:
		return lang.Boolean.Type()
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return lang.Double.Type()
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.EnumKind:
		return lang.Varchar.Type()
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return lang.Type{Kind: lang.Decimal, Precision: 20}
	case protoreflect.MessageKind, protoreflect.GroupKind:
		switch m := f.Message(); {
		case isStandard(m, timestampMessage):
			return lang.Timestamp.Type()
		case isStandard(m, durationMessage):
			return lang.Interval.Type()
		case isWrapper(m):
			return protobufType(m.Fields().Get(0))
		}
		return lang.JSON.Type()
	}
	return lang.BigInt.Type()
}

// isStandard also checks the fields, as a schema can bring a message of its own by that name.
func isStandard(m protoreflect.MessageDescriptor, name protoreflect.FullName) bool {
	f := m.Fields()
	return m.FullName() == name && f.Len() == 2 && f.Get(0).Kind() == protoreflect.Int64Kind &&
		f.Get(1).Kind() == protoreflect.Int32Kind && !f.Get(0).IsList() && !f.Get(1).IsList()
}

func isWrapper(m protoreflect.MessageDescriptor) bool {
	return m.ParentFile().Path() == wrappersFile && m.Fields().Len() == 1 && m.Fields().Get(0).Message() == nil
}

func (s *protobufSchema) appendJSON(dst, body []byte) ([]byte, error) {
	descriptor, body, err := s.cutType(body)
	if err != nil {
		return dst, err
	}
	message, w := dynamicpb.NewMessage(descriptor), protobufWriter{limit: len(dst) + codec.MaxRowSize}
	if w.err = (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}).Unmarshal(body, message); w.err == nil {
		dst = w.object(dst, message)
	}
	if w.err != nil {
		return dst, fmt.Errorf("the message does not fit its Protobuf schema: %w", w.err)
	}
	return dst, nil
}

// protobufWriter differs from the standard JSON mapping where SQL needs it to: 64-bit integers are
// numbers, and an Any needs no further schema.
type protobufWriter struct {
	limit int
	err   error
}

func (w *protobufWriter) object(dst []byte, m protoreflect.Message) []byte {
	if len(dst) > w.limit {
		w.err = errTooLarge
		return dst
	}
	dst = append(dst, '{')
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		f := fields.Get(i)
		dst = append(scalar.AppendJSONString(dst, string(f.Name())), ':')
		dst = append(w.field(dst, m, f), ',')
	}
	return closeWith(dst, '}')
}

func (w *protobufWriter) field(dst []byte, m protoreflect.Message, f protoreflect.FieldDescriptor) []byte {
	switch {
	case f.HasPresence() && !f.HasDefault() && !m.Has(f):
		return append(dst, "null"...)
	case f.IsList():
		dst = append(dst, '[')
		for i, list := 0, m.Get(f).List(); i < list.Len(); i++ {
			dst = append(w.value(dst, f, list.Get(i)), ',')
		}
		return closeWith(dst, ']')
	case f.IsMap():
		// The order is fixed so that equal maps are equal JSON.
		entries := m.Get(f).Map()
		var keys []protoreflect.MapKey
		for key := range entries.Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		dst = append(dst, '{')
		for _, key := range keys {
			dst = append(scalar.AppendJSONString(dst, key.String()), ':')
			dst = append(w.value(dst, f.MapValue(), entries.Get(key)), ',')
		}
		return closeWith(dst, '}')
	}
	return w.value(dst, f, m.Get(f))
}

func (w *protobufWriter) value(dst []byte, f protoreflect.FieldDescriptor, v protoreflect.Value) []byte {
	switch f.Kind() {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, v.Bool())
	case protoreflect.FloatKind:
		return appendFloat(dst, v.Float(), 32)
	case protoreflect.DoubleKind:
		return appendFloat(dst, v.Float(), 64)
	case protoreflect.StringKind:
		return scalar.AppendJSONString(dst, v.String())
	case protoreflect.BytesKind:
		return appendBytes(dst, v.Bytes())
	case protoreflect.EnumKind:
		if known := f.Enum().Values().ByNumber(v.Enum()); known != nil {
			return scalar.AppendJSONString(dst, string(known.Name()))
		}
		return scalar.AppendInt(dst, int64(v.Enum()))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, v.Uint(), 10)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return w.message(dst, v.Message())
	}
	return scalar.AppendInt(dst, v.Int())
}

func (w *protobufWriter) message(dst []byte, m protoreflect.Message) []byte {
	switch d := m.Descriptor(); {
	case isStandard(d, timestampMessage):
		return appendInstant(dst, m.Get(d.Fields().Get(0)).Int(), m.Get(d.Fields().Get(1)).Int())
	case isStandard(d, durationMessage):
		dst, err := appendInterval(dst, m.Get(d.Fields().Get(0)).Int(), m.Get(d.Fields().Get(1)).Int())
		w.err = cmp.Or(w.err, err)
		return dst
	case isWrapper(d):
		return w.field(dst, m, d.Fields().Get(0))
	}
	return w.object(dst, m)
}
