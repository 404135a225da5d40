package registry

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

// protobufReader writes JSON that differs from the standard mapping where SQL needs it to: 64-bit
// integers are numbers, every field is there, and an Any needs no further schema.
type protobufReader struct {
	// stack has the occurrences of the messages that are being read.
	stack []occurrence
	limit int
	err   error
}

// occurrence is one value of a field as it is on the wire: a number or some data.
type occurrence struct {
	field  int
	number uint64
	data   []byte
}

var protobufReaders = sync.Pool{New: func() any { return new(protobufReader) }}

func (s *protobufSchema) appendJSON(dst, body []byte) ([]byte, error) {
	descriptor, body, err := s.cutType(body)
	if err != nil {
		return dst, err
	}
	r := protobufReaders.Get().(*protobufReader)
	defer protobufReaders.Put(r)
	*r = protobufReader{stack: r.stack[:0], limit: len(dst) + codec.MaxRowSize}
	plan := s.plans[descriptor]
	if dst = r.object(dst, plan, r.scan(plan, body), 1); r.err != nil {
		return dst, fmt.Errorf("the message does not fit its Protobuf schema: %w", r.err)
	}
	return dst, nil
}

func (r *protobufReader) fail(err error) { r.err = cmp.Or(r.err, err) }

// consume reads a value, and returns its size or a negative error code.
func (o *occurrence) consume(number protowire.Number, wire protowire.Type, body []byte) (size int) {
	switch wire {
	case protowire.VarintType:
		o.number, size = protowire.ConsumeVarint(body)
	case protowire.Fixed64Type:
		o.number, size = protowire.ConsumeFixed64(body)
	case protowire.Fixed32Type:
		bits, size := protowire.ConsumeFixed32(body)
		o.number = uint64(bits)
		return size
	case protowire.BytesType:
		o.data, size = protowire.ConsumeBytes(body)
	case protowire.StartGroupType:
		o.data, size = protowire.ConsumeGroup(number, body)
	default:
		size = protowire.ConsumeFieldValue(number, wire, body)
	}
	return size
}

// scan pushes a message's occurrences, in the order of their fields, and returns them. A field that
// the schema lacks, or has with another wire type, is passed over.
func (r *protobufReader) scan(plan *messagePlan, body []byte) []occurrence {
	start, choices, expected := len(r.stack), 0, 0
	for len(body) > 0 && r.err == nil {
		var o occurrence
		number, wire, size := protowire.ConsumeTag(body)
		if size > 0 {
			body = body[size:]
			size = o.consume(number, wire, body)
		}
		if size < 0 {
			r.fail(protowire.ParseError(size))
			break
		}
		body = body[size:]
		known := expected < len(plan.fields) && plan.fields[expected].number == number
		if o.field = expected; !known {
			o.field, known = plan.byNumber[number]
		}
		if !known {
			continue
		}
		expected = o.field + 1
		switch f := &plan.fields[o.field]; {
		case wire == f.wire:
			r.stack, choices = append(r.stack, o), choices+min(f.oneof, 1)
		case wire == protowire.BytesType && f.list && f.message == nil:
			r.unpack(f, o)
		}
	}
	if choices > 1 {
		r.stack = r.stack[:start+len(lastChoices(plan, r.stack[start:]))]
	}
	found := r.stack[start:]
	byField := func(a, b occurrence) int { return a.field - b.field }
	if !slices.IsSortedFunc(found, byField) {
		slices.SortStableFunc(found, byField)
	}
	return found
}

// unpack pushes the numbers of a packed list.
func (r *protobufReader) unpack(f *fieldPlan, packed occurrence) {
	for data := packed.data; len(data) > 0; {
		o := occurrence{field: packed.field}
		size := o.consume(f.number, f.wire, data)
		if size < 0 || len(r.stack) > codec.MaxRowSize/2 {
			r.fail(cmp.Or(protowire.ParseError(size), errTooLarge))
			return
		}
		r.stack, data = append(r.stack, o), data[size:]
	}
}

// lastChoices removes each member of a oneof that another member follows.
func lastChoices(plan *messagePlan, found []occurrence) []occurrence {
	const overridden = -1
	chosen := map[int]int{}
	for i, o := range slices.Backward(found) {
		oneof := plan.fields[o.field].oneof
		if later, met := chosen[oneof]; oneof > 0 && met && later != o.field {
			found[i].field = overridden
		}
		chosen[oneof] = found[i].field
	}
	return slices.DeleteFunc(found, func(o occurrence) bool { return o.field == overridden })
}

// cutField takes a field's occurrences off the front.
func cutField(found []occurrence, field int) (own, rest []occurrence) {
	n := 0
	for n < len(found) && found[n].field == field {
		n++
	}
	return found[:n], found[n:]
}

// last gives the occurrence that counts for a field that is not repeated; the zero one is its default.
func last(own []occurrence) occurrence {
	if len(own) == 0 {
		return occurrence{}
	}
	return own[len(own)-1]
}

func (r *protobufReader) object(dst []byte, plan *messagePlan, found []occurrence, depth int) []byte {
	dst = append(dst, '{')
	for i := range plan.fields {
		var own []occurrence
		own, found = cutField(found, i)
		dst = append(r.field(append(dst, plan.fields[i].key...), &plan.fields[i], own, depth), ',')
	}
	return closeWith(dst, '}')
}

func (r *protobufReader) field(dst []byte, f *fieldPlan, own []occurrence, depth int) []byte {
	switch {
	case f.list:
		dst = append(dst, '[')
		for _, o := range own {
			dst = append(r.value(dst, f, o, depth), ',')
		}
		return closeWith(dst, ']')
	case f.isMap:
		return r.entries(dst, f.message, own, depth)
	case len(own) == 0 && f.absent != nil:
		return append(dst, f.absent...)
	case len(own) > 1 && f.message != nil:
		// The parts of a message merge as if they had been written together.
		var whole occurrence
		for _, o := range own {
			whole.data = append(whole.data, o.data...)
		}
		return r.value(dst, f, whole, depth)
	}
	return r.value(dst, f, last(own), depth)
}

// entries puts a map in a fixed order, so that equal maps are equal JSON.
func (r *protobufReader) entries(dst []byte, entry *messagePlan, own []occurrence, depth int) []byte {
	start, values := len(dst), map[string][]byte{}
	for _, o := range own {
		height := len(r.stack)
		key, value := cutField(r.scan(entry, o.data), 0)
		keyAt := len(dst)
		dst = r.field(dst, &entry.fields[0], key, depth)
		valueAt := len(dst)
		dst = r.field(dst, &entry.fields[1], value, depth)
		values[string(dst[keyAt:valueAt])], r.stack = slices.Clone(dst[valueAt:]), r.stack[:height]
	}
	dst = append(dst[:start], '{')
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if strings.HasPrefix(key, `"`) {
			dst = append(dst, key...)
		} else {
			dst = scalar.AppendJSONString(dst, key)
		}
		dst = append(append(append(dst, ':'), values[key]...), ',')
	}
	return closeWith(dst, '}')
}

func (r *protobufReader) value(dst []byte, f *fieldPlan, o occurrence, depth int) []byte {
	switch f.kind {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, o.number != 0)
	case protoreflect.FloatKind:
		return appendFloat(dst, float64(math.Float32frombits(uint32(o.number))), 32)
	case protoreflect.DoubleKind:
		return appendFloat(dst, math.Float64frombits(o.number), 64)
	case protoreflect.StringKind:
		if !utf8.Valid(o.data) {
			r.fail(errNotUTF8)
		}
		return scalar.AppendJSONString(dst, column.Borrow(o.data))
	case protoreflect.BytesKind:
		return appendBytes(dst, o.data)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return r.message(dst, f.message, o.data, depth+1)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return scalar.AppendInt(dst, int64(o.number))
	case protoreflect.Sint64Kind:
		return scalar.AppendInt(dst, protowire.DecodeZigZag(o.number))
	case protoreflect.Sint32Kind:
		return scalar.AppendInt(dst, protowire.DecodeZigZag(uint64(uint32(o.number))))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, o.number, 10)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return scalar.AppendInt(dst, int64(uint32(o.number)))
	}
	if symbol := f.symbols[int32(o.number)]; symbol != nil {
		return append(dst, symbol...)
	}
	return scalar.AppendInt(dst, int64(int32(o.number)))
}

func (r *protobufReader) message(dst []byte, plan *messagePlan, body []byte, depth int) []byte {
	if depth > maxDepth {
		r.fail(errTooDeep)
	} else if len(dst) > r.limit {
		r.fail(errTooLarge)
	}
	if r.err != nil {
		return dst
	}
	height := len(r.stack)
	switch found := r.scan(plan, body); {
	case plan.wrapper:
		dst = r.field(dst, &plan.fields[0], found, depth)
	case plan.instant:
		seconds, nanos := cutField(found, 0)
		dst = appendInstant(dst, int64(last(seconds).number), int64(int32(last(nanos).number)))
	case plan.interval:
		seconds, nanos := cutField(found, 0)
		var err error
		dst, err = appendInterval(dst, int64(last(seconds).number), int64(int32(last(nanos).number)))
		r.fail(err)
	default:
		dst = r.object(dst, plan, found, depth)
	}
	r.stack = r.stack[:height]
	return dst
}
