package registry

import (
	"slices"
	"time"

	"github.com/go-faster/jx"
	"github.com/hamba/avro/v2"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// defaultProperty holds a field's default as JSON text.
const defaultProperty = "weir.default"

// avroSchema reads the messages of one writer's schema.
type avroSchema struct {
	parsed avro.Schema
	root   *node
	fields []lang.Column
}

// compileAvro follows a reader's schema, if there is one, for the names of renamed fields and the
// defaults of added ones. A field that the reader has dropped is still read.
func compileAvro(text string, references []document, reader *avroSchema) (*avroSchema, error) {
	s, cache := &avroSchema{}, &avro.SchemaCache{}
	for _, d := range append(references, document{text: text}) {
		var shielded jx.Encoder
		err := shieldDefaults(jx.DecodeStr(d.text), &shielded)
		if err == nil {
			s.parsed, err = avro.ParseBytesWithCache(shielded.Bytes(), "", cache)
		}
		if err != nil {
			return nil, err
		}
	}
	wanted := s.parsed
	if reader != nil {
		wanted = reader.parsed
	}
	s.root = avroCompiler{}.compile(s.parsed, wanted)
	if s.fields = []lang.Column{{Name: loneColumn, Type: s.root.columnType()}}; s.isRecord() {
		s.fields = nil
		for _, f := range s.root.fields {
			s.fields = append(s.fields, lang.Column{Name: f.name, Type: f.node.columnType()})
		}
	}
	return s, nil
}

func (s *avroSchema) columns([]byte) []lang.Column { return s.fields }
func (s *avroSchema) isRecord() bool               { return s.root.kind == recordNode }

// shieldDefaults copies a schema with its defaults hidden from the library, which would round long
// numbers, and refuse a whole schema for a union's default that Java takes.
func shieldDefaults(in *jx.Decoder, out *jx.Encoder) error {
	switch in.Next() {
	case jx.Array:
		out.ArrStart()
		defer out.ArrEnd()
		return in.Arr(func(in *jx.Decoder) error { return shieldDefaults(in, out) })
	case jx.Object:
		out.ObjStart()
		defer out.ObjEnd()
		return in.Obj(func(in *jx.Decoder, key string) error {
			if key != "default" {
				out.FieldStart(key)
				return shieldDefaults(in, out)
			}
			raw, err := in.Raw()
			out.FieldStart(defaultProperty)
			out.ByteStr(raw)
			return err
		})
	}
	raw, err := in.Raw()
	out.Raw(raw)
	return err
}

type nodeKind uint8

const (
	nullNode nodeKind = iota
	booleanNode
	longNode
	floatNode
	doubleNode
	stringNode
	bytesNode
	decimalNode
	instantNode
	intervalNode
	enumNode
	arrayNode
	mapNode
	unionNode
	recordNode
)

// node reads one value.
type node struct {
	kind nodeKind
	// size is that of a fixed, or -1 for bytes that follow their length.
	size int
	// unit is the nanoseconds that an instant or an interval counts.
	unit             time.Duration
	precision, scale int
	// symbols are JSON strings.
	symbols [][]byte
	// inner has a union's branches, or the items of an array or a map.
	inner  []*node
	fields []field
}

// field is one of a record's. It has a constant, and takes no input, if only the reader has it.
type field struct {
	name          string
	key, constant []byte
	node          *node
}

func (n *node) columnType() lang.Type {
	switch n.kind {
	case booleanNode:
		return lang.Boolean.Type()
	case longNode:
		return lang.BigInt.Type()
	case floatNode, doubleNode:
		return lang.Double.Type()
	case instantNode:
		return lang.Timestamp.Type()
	case intervalNode:
		return lang.Interval.Type()
	case decimalNode:
		if n.precision > lang.MaxPrecision {
			return lang.Decimal.Type()
		}
		return lang.Type{Kind: lang.Decimal, Precision: int8(n.precision), Scale: int8(n.scale)}
	case arrayNode, mapNode, recordNode:
		return lang.JSON.Type()
	case unionNode:
		var types []lang.Type
		for _, branch := range n.inner {
			if branch.kind != nullNode {
				types = append(types, branch.columnType())
			}
		}
		return common(types)
	}
	return lang.Varchar.Type()
}

// common returns a type that holds the values of several.
func common(types []lang.Type) lang.Type {
	if len(types) == 0 {
		return lang.Varchar.Type()
	}
	t := types[0]
	for _, other := range types[1:] {
		t = widen(t, other)
	}
	return t
}

// avroCompiler has the node for each writer's and reader's record, which may contain themselves.
type avroCompiler map[[2]*avro.RecordSchema]*node

var (
	primitiveKinds = map[avro.Type]nodeKind{avro.Boolean: booleanNode, avro.Int: longNode, avro.Long: longNode,
		avro.Float: floatNode, avro.Double: doubleNode, avro.String: stringNode, avro.Bytes: bytesNode, avro.Fixed: bytesNode}
	timeNodes = map[string]node{
		"date":                   {kind: instantNode, unit: 24 * time.Hour},
		"time-millis":            {kind: intervalNode, unit: time.Millisecond},
		"time-micros":            {kind: intervalNode, unit: time.Microsecond},
		"timestamp-millis":       {kind: instantNode, unit: time.Millisecond},
		"timestamp-micros":       {kind: instantNode, unit: time.Microsecond},
		"timestamp-nanos":        {kind: instantNode, unit: time.Nanosecond},
		"local-timestamp-millis": {kind: instantNode, unit: time.Millisecond},
		"local-timestamp-micros": {kind: instantNode, unit: time.Microsecond},
		"local-timestamp-nanos":  {kind: instantNode, unit: time.Nanosecond},
	}
)

func resolved(s avro.Schema) avro.Schema {
	if reference, ok := s.(*avro.RefSchema); ok {
		return reference.Schema()
	}
	return s
}

// counterpart returns the reader's schema for what a writer wrote, or else the writer's own.
func counterpart[S avro.Schema](writer S, reader avro.Schema) S {
	candidates := []avro.Schema{reader}
	if union, ok := reader.(*avro.UnionSchema); ok {
		candidates = union.Types()
	}
	for _, candidate := range candidates {
		if found, ok := resolved(candidate).(S); ok && sameName(writer, found) {
			return found
		}
	}
	return writer
}

func sameName(writer, reader avro.Schema) bool {
	w, named := writer.(avro.NamedSchema)
	r, _ := reader.(avro.NamedSchema)
	return !named || w.Name() == r.Name() || slices.Contains(r.Aliases(), w.FullName())
}

func (c avroCompiler) compile(writer, reader avro.Schema) *node {
	switch w := resolved(writer).(type) {
	case *avro.RecordSchema:
		return c.record(w, counterpart(w, reader))
	case *avro.ArraySchema:
		return &node{kind: arrayNode, inner: []*node{c.compile(w.Items(), counterpart(w, reader).Items())}}
	case *avro.MapSchema:
		return &node{kind: mapNode, inner: []*node{c.compile(w.Values(), counterpart(w, reader).Values())}}
	case *avro.UnionSchema:
		n := &node{kind: unionNode}
		for _, branch := range w.Types() {
			n.inner = append(n.inner, c.compile(branch, reader))
		}
		return n
	case *avro.EnumSchema:
		n := &node{kind: enumNode}
		for _, symbol := range w.Symbols() {
			n.symbols = append(n.symbols, scalar.AppendJSONString(nil, symbol))
		}
		return n
	case *avro.FixedSchema:
		return primitiveNode(avro.Fixed, w.Size(), w.Logical(), "")
	case *avro.PrimitiveSchema:
		// The library leaves the logical types that it does not know among the properties.
		name, _ := w.Prop("logicalType").(string)
		return primitiveNode(w.Type(), -1, w.Logical(), name)
	}
	return &node{kind: nullNode}
}

func primitiveNode(t avro.Type, size int, logical avro.LogicalSchema, logicalName string) *node {
	if decimal, ok := logical.(*avro.DecimalLogicalSchema); ok {
		return &node{kind: decimalNode, size: size, precision: decimal.Precision(), scale: decimal.Scale()}
	}
	if logical != nil {
		logicalName = string(logical.Type())
	}
	if n, isTime := timeNodes[logicalName]; isTime && (logical != nil || t == avro.Long && n.unit == time.Nanosecond) {
		return &n
	}
	return &node{kind: primitiveKinds[t], size: size}
}

func (c avroCompiler) record(writer, reader *avro.RecordSchema) *node {
	pair := [2]*avro.RecordSchema{writer, reader}
	if c[pair] != nil {
		return c[pair]
	}
	n := &node{kind: recordNode}
	c[pair] = n
	add := func(name string, inner *node, constant []byte) {
		n.fields = append(n.fields, field{name, append(scalar.AppendJSONString(nil, name), ':'), constant, inner})
	}
	written := map[string]bool{}
	for _, f := range writer.Fields() {
		written[f.Name()] = true
	}
	readers := map[string]*avro.Field{}
	for _, f := range reader.Fields() {
		for _, alias := range f.Aliases() {
			if !written[f.Name()] && readers[alias] == nil {
				readers[alias] = f
			}
		}
		readers[f.Name()] = f
	}
	for _, f := range writer.Fields() {
		as := f
		if readers[f.Name()] != nil {
			as = readers[f.Name()]
		}
		written[as.Name()] = true
		add(as.Name(), c.compile(f.Type(), as.Type()), nil)
	}
	for _, f := range reader.Fields() {
		if !written[f.Name()] {
			// Compiled apart, since the default is read now, and a record above may be incomplete.
			inner := avroCompiler{}.compile(f.Type(), f.Type())
			add(f.Name(), inner, defaultJSON(f, inner))
		}
	}
	return n
}
