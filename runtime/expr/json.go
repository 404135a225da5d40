package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

func jsonBuilders() map[string]builder {
	return map[string]builder{
		".":                 func(n *node) { member(n, true) },
		"[]":                func(n *node) { member(n, false) },
		"CANONICAL JSON":    canonicalJSON,
		"JSON_ARRAY_LENGTH": arrayLength,
		"JSON_KEYS":         objectKeys,
		"JSON_ARRAY":        func(n *node) { compose(n, "[,,]") },
		"JSON_OBJECT":       func(n *node) { compose(n, "{,:}") },
		"JSON_TYPE": func(n *node) {
			n.texts(func(row int32) (string, error) { return jsonType(n.textAt(0, row)), nil })
		},
		"TO_JSON": func(n *node) {
			n.writes(func(dst []byte, row int32) ([]byte, error) { return scalar.AppendJSON(dst, n.in[0], int(row)), nil })
		},
	}
}

func jsonType(value string) string {
	if value == "" {
		return "null"
	}
	switch value[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// compactor checks JSON text and removes its white space.
type compactor struct{ buffer bytes.Buffer }

func (c *compactor) append(dst []byte, text string) ([]byte, error) {
	c.buffer.Reset()
	if err := json.Compact(&c.buffer, column.Bytes(text)); err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", scalar.Quote(text), err)
	}
	return append(dst, c.buffer.Bytes()...), nil
}

// jsonReader takes apart JSON values, which are known to be well formed.
type jsonReader struct {
	decoder jx.Decoder
	buffer  []byte
}

// content is the text inside a string, or any other value as it is. It is valid until the next call.
func (r *jsonReader) content(value string) string {
	if jsonType(value) != "string" {
		return value
	}
	if !strings.Contains(value, `\`) {
		return value[1 : len(value)-1]
	}
	r.decoder.ResetBytes(column.Bytes(value))
	text, err := r.decoder.StrAppend(r.buffer[:0])
	if err != nil {
		return value
	}
	r.buffer = text
	return column.Borrow(text)
}

// members visits an object's keys, which are borrowed, and values, until visit returns false.
func (r *jsonReader) members(object string, visit func(key, value string) bool) {
	r.decoder.ResetBytes(column.Bytes(object))
	for iter, err := r.decoder.ObjIter(); err == nil && iter.Next(); {
		var raw jx.Raw
		if raw, err = r.decoder.Raw(); err != nil || !visit(column.Borrow(iter.Key()), column.Borrow(raw)) {
			return
		}
	}
}

// elements visits an array's values, until visit returns false.
func (r *jsonReader) elements(array string, visit func(value string) bool) {
	r.decoder.ResetBytes(column.Bytes(array))
	for iter, err := r.decoder.ArrIter(); err == nil && iter.Next(); {
		var raw jx.Raw
		if raw, err = r.decoder.Raw(); err != nil || !visit(column.Borrow(raw)) {
			return
		}
	}
}

// field finds a key. A name, unlike a quoted key, settles for another case if it must.
func (r *jsonReader) field(object, wanted string, anyCase bool) (found string) {
	if jsonType(object) == "object" {
		r.members(object, func(key, value string) bool {
			if key == wanted || anyCase && found == "" && strings.EqualFold(key, wanted) {
				found = value
			}
			return key != wanted
		})
	}
	return found
}

func (r *jsonReader) element(array string, index int64) (found string) {
	if jsonType(array) == "array" && index > 0 {
		r.elements(array, func(value string) bool {
			if index--; index == 0 {
				found = value
			}
			return index > 0
		})
	}
	return found
}

func member(n *node, anyCase bool) {
	var reader jsonReader
	byKey := n.kind(1) == lang.Varchar
	n.texts(func(row int32) (found string, _ error) {
		if byKey {
			found = reader.field(n.textAt(0, row), n.textAt(1, row), anyCase)
		} else {
			found = reader.element(n.textAt(0, row), n.intAt(1, row))
		}
		if jsonType(found) == "null" {
			n.null(row)
		}
		return found, nil
	})
}

func arrayLength(n *node) {
	var reader jsonReader
	n.ints(func(row int32) (length int64, _ error) {
		if jsonType(n.textAt(0, row)) != "array" {
			n.null(row)
			return 0, nil
		}
		reader.elements(n.textAt(0, row), func(string) bool {
			length++
			return true
		})
		return length, nil
	})
}

// separated adds a comma, unless dst ends at the start of an array or an object.
func separated(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

func objectKeys(n *node) {
	var reader jsonReader
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		if jsonType(n.textAt(0, row)) != "object" {
			n.null(row)
			return dst, nil
		}
		dst = append(dst, '[')
		reader.members(n.textAt(0, row), func(key, _ string) bool {
			dst = scalar.AppendJSONString(separated(dst), key)
			return true
		})
		return append(dst, ']'), nil
	})
}

// compose writes the arguments between four marks: the opening one, those before even and odd arguments, and the closing one.
func compose(n *node, marks string) {
	n.lenient(n.written(func(dst []byte, row int32) ([]byte, error) {
		dst = append(dst, marks[0])
		for i, in := range n.in {
			if marks[0] == '{' && i%2 == 0 && in.IsNull(int(row)) {
				return nil, fmt.Errorf("key %d of JSON_OBJECT is NULL", i/2+1)
			}
			if i > 0 {
				dst = append(dst, marks[1+i%2])
			}
			if dst = scalar.AppendJSON(dst, in, int(row)); len(dst) > maxText {
				return nil, errTooLong
			}
		}
		return append(dst, marks[3]), nil
	}))
}

func canonicalJSON(n *node) {
	var reader jsonReader
	n.writes(func(dst []byte, row int32) ([]byte, error) {
		return reader.appendCanonical(dst, n.textAt(0, row), 0), nil
	})
}

// canonicalDepth is how deep key order and spelling are evened out. Each level reads those below it again.
const canonicalDepth = 64

// appendCanonical writes numbers as plain decimals, strings with the same escapes, and keys in order.
func (r *jsonReader) appendCanonical(dst []byte, value string, depth int) []byte {
	switch kind := jsonType(value); {
	case kind == "string":
		return scalar.AppendJSONString(dst, r.content(value))
	case kind == "number":
		if plain, err := scalar.AppendDecimal(dst, value, lang.Decimal.Type()); err == nil {
			return plain
		}
	case depth == canonicalDepth:
	case kind == "array":
		dst = append(dst, '[')
		new(jsonReader).elements(value, func(element string) bool {
			dst = r.appendCanonical(separated(dst), element, depth+1)
			return len(dst) <= maxText
		})
		return append(dst, ']')
	case kind == "object":
		fields := map[string]string{}
		r.members(value, func(key, field string) bool {
			fields[strings.Clone(key)] = field
			return true
		})
		dst = append(dst, '{')
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if len(dst) <= maxText {
				dst = r.appendCanonical(append(scalar.AppendJSONString(separated(dst), key), ':'), fields[key], depth+1)
			}
		}
		return append(dst, '}')
	}
	return append(dst, value...)
}
