package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// The messages that stand for one value.
const (
	timestampMessage = "google.protobuf.Timestamp"
	durationMessage  = "google.protobuf.Duration"
	wrappersFile     = "google/protobuf/wrappers.proto"
)

type protobufSchema struct {
	file protoreflect.FileDescriptor
	// plans has one for each of the file's messages, and for all that those hold.
	plans map[protoreflect.MessageDescriptor]*messagePlan
}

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
	s := &protobufSchema{files[0], map[protoreflect.MessageDescriptor]*messagePlan{}}
	s.planAll(s.file.Messages())
	return s, nil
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

// messagePlan is what reading needs of a descriptor, which is too slow to ask for each message.
type messagePlan struct {
	fields   []fieldPlan
	byNumber map[protowire.Number]int
	// At most one of these is set, for a message that stands for one value.
	instant, interval, wrapper bool
}

type fieldPlan struct {
	number protowire.Number
	kind   protoreflect.Kind
	wire   protowire.Type
	// key is the field's name as JSON, and absent its value when a message leaves it out.
	key, absent []byte
	list, isMap bool
	// oneof numbers the choice that the field is in from 1, or is 0.
	oneof   int
	message *messagePlan
	symbols map[int32][]byte
}

// wireTypes leaves out the kinds that are varints.
var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.FloatKind: protowire.Fixed32Type, protoreflect.Fixed32Kind: protowire.Fixed32Type, protoreflect.Sfixed32Kind: protowire.Fixed32Type,
	protoreflect.DoubleKind: protowire.Fixed64Type, protoreflect.Fixed64Kind: protowire.Fixed64Type, protoreflect.Sfixed64Kind: protowire.Fixed64Type,
	protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType, protoreflect.MessageKind: protowire.BytesType,
	protoreflect.GroupKind: protowire.StartGroupType,
}

func (s *protobufSchema) planAll(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		s.plan(messages.Get(i))
		s.planAll(messages.Get(i).Messages())
	}
}

func (s *protobufSchema) plan(m protoreflect.MessageDescriptor) *messagePlan {
	if s.plans[m] != nil {
		return s.plans[m]
	}
	plan := &messagePlan{byNumber: map[protowire.Number]int{},
		instant: isStandard(m, timestampMessage), interval: isStandard(m, durationMessage), wrapper: isWrapper(m)}
	s.plans[m] = plan
	for i := range m.Fields().Len() {
		d := m.Fields().Get(i)
		f := fieldPlan{number: d.Number(), kind: d.Kind(), wire: wireTypes[d.Kind()], list: d.IsList(), isMap: d.IsMap(),
			key: append(scalar.AppendJSONString(nil, string(d.Name())), ':')}
		if choice := d.ContainingOneof(); choice != nil && !choice.IsSynthetic() {
			f.oneof = choice.Index() + 1
		}
		if d.Message() != nil {
			f.message = s.plan(d.Message())
		}
		if enum := d.Enum(); enum != nil {
			f.symbols = map[int32][]byte{}
			// Of several names for one number, the first counts.
			for n := enum.Values().Len() - 1; n >= 0; n-- {
				symbol := enum.Values().Get(n)
				f.symbols[int32(symbol.Number())] = scalar.AppendJSONString(nil, string(symbol.Name()))
			}
		}
		if d.HasPresence() && (!d.HasDefault() || f.oneof > 0) && !m.IsMapEntry() {
			f.absent = []byte("null")
		} else if d.HasDefault() {
			f.absent = f.declaredDefault(d.Default())
		}
		plan.fields, plan.byNumber[f.number] = append(plan.fields, f), i
	}
	return plan
}

func (f *fieldPlan) declaredDefault(value protoreflect.Value) []byte {
	switch v := value.Interface().(type) {
	case string:
		return scalar.AppendJSONString(nil, v)
	case []byte:
		return appendBytes(nil, v)
	case float32:
		return appendFloat(nil, float64(v), 32)
	case float64:
		return appendFloat(nil, v, 64)
	case protoreflect.EnumNumber:
		return f.symbols[int32(v)]
	}
	return []byte(value.String())
}
