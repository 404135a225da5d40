package registry

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hamba/avro/v2"
)

// defaultJSON returns a field's default as its node would read it, or null if it has none that fits.
func defaultJSON(f *avro.Field, n *node) []byte {
	if body, ok := appendDefault(nil, f.Type(), defaultOf(f), 0); ok {
		if text, err := n.appendJSON(nil, body); err == nil {
			return text
		}
	}
	return []byte("null")
}

func defaultOf(f *avro.Field) json.RawMessage {
	text, _ := f.Prop(defaultProperty).(string)
	return json.RawMessage(strings.TrimSpace(text))
}

func appendSized(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// appendDefault encodes a default as if a writer had written it.
func appendDefault(dst []byte, s avro.Schema, value json.RawMessage, depth int) (_ []byte, ok bool) {
	if depth++; depth > maxDepth {
		return dst, false
	}
	isNull := string(value) == "null"
	var text string
	isText := !isNull && json.Unmarshal(value, &text) == nil
	var members map[string]json.RawMessage
	isObject := !isNull && json.Unmarshal(value, &members) == nil

	switch s := resolved(s).(type) {
	case *avro.UnionSchema:
		for i, branch := range s.Types() {
			if grown, ok := appendDefault(binary.AppendVarint(dst, int64(i)), branch, value, depth); ok {
				return grown, true
			}
		}
		return dst, false
	case *avro.EnumSchema:
		return binary.AppendVarint(dst, int64(slices.Index(s.Symbols(), text))), isText && slices.Contains(s.Symbols(), text)
	case *avro.RecordSchema:
		ok = isObject
		for _, f := range s.Fields() {
			member, given := members[f.Name()]
			if !given {
				member = defaultOf(f)
			}
			if ok {
				dst, ok = appendDefault(dst, f.Type(), member, depth)
			}
		}
		return dst, ok
	case *avro.ArraySchema:
		var items []json.RawMessage
		ok = !isNull && json.Unmarshal(value, &items) == nil
		for i := 0; ok && i < len(items); i++ {
			dst, ok = appendDefault(binary.AppendVarint(dst, 1), s.Items(), items[i], depth)
		}
		return append(dst, 0), ok
	case *avro.MapSchema:
		ok = isObject
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if ok {
				dst, ok = appendDefault(appendSized(binary.AppendVarint(dst, 1), key), s.Values(), members[key], depth)
			}
		}
		return append(dst, 0), ok
	}

	switch t := resolved(s).Type(); t {
	case avro.Boolean:
		truth := slices.Index([]string{"false", "true"}, string(value))
		return append(dst, byte(truth)), truth >= 0
	case avro.Int, avro.Long:
		n, err := strconv.ParseInt(string(value), 10, 64)
		return binary.AppendVarint(dst, n), err == nil
	case avro.Float, avro.Double:
		// Java writes NaN and the infinities as strings.
		f, err := strconv.ParseFloat(strings.Trim(string(value), `"`), 64)
		if t == avro.Float {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), err == nil
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), err == nil
	case avro.String:
		return appendSized(dst, text), isText
	case avro.Bytes, avro.Fixed:
		// Each character stands for one byte.
		characters := []rune(text)
		if t == avro.Bytes {
			dst = binary.AppendVarint(dst, int64(len(characters)))
		}
		for _, c := range characters {
			dst = append(dst, byte(c))
		}
		return dst, isText
	}
	return dst, isNull
}
