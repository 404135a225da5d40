package registry

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/lang"
)

// jsonSchema gives columns. Messages are JSON already, and are not validated against it.
type jsonSchema struct{ fields []lang.Column }

func (*jsonSchema) appendJSON(dst, body []byte) ([]byte, error) { return append(dst, body...), nil }
func (s *jsonSchema) columns([]byte) []lang.Column              { return s.fields }
func (*jsonSchema) isRecord() bool                              { return true }

// keywords are those of a JSON Schema that bear on a column's type.
type keywords struct {
	Ref                 string `json:"$ref"`
	Type, Properties    json.RawMessage
	Format              string
	AllOf, AnyOf, OneOf []json.RawMessage
}

func compileJSONSchema(text string) (*jsonSchema, error) {
	root := json.RawMessage(text)
	if err := jx.DecodeBytes(root).Validate(); err != nil {
		return nil, err
	}
	var fields []lang.Column
	for _, part := range alternatives(root, root, map[string]bool{}) {
		if part.Properties == nil {
			continue
		}
		var listed []lang.Column
		err := jx.DecodeBytes(part.Properties).Obj(func(d *jx.Decoder, name string) error {
			property, err := d.Raw()
			listed = append(listed, lang.Column{Name: name, Type: jsonType(root, json.RawMessage(property))})
			return err
		})
		if err != nil {
			return nil, err
		}
		fields = merge(fields, listed)
	}
	return &jsonSchema{fields}, nil
}

// alternatives returns a schema, and all that it combines or refers to within its document.
func alternatives(root, schema json.RawMessage, followed map[string]bool) []keywords {
	var k keywords
	// A schema that is only true, or that cannot be found, says nothing.
	if json.Unmarshal(schema, &k) != nil {
		return nil
	}
	all, parts := []keywords{k}, slices.Concat(k.AllOf, k.AnyOf, k.OneOf)
	if path, local := strings.CutPrefix(k.Ref, "#"); local && !followed[k.Ref] {
		followed[k.Ref] = true
		target := root
		for _, name := range strings.Split(path, "/")[1:] {
			var members map[string]json.RawMessage
			if json.Unmarshal(target, &members) != nil {
				members = nil
			}
			target = members[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)]
		}
		parts = append(parts, target)
	} else if k.Ref != "" && !local {
		all[0].Type = json.RawMessage(`"object"`)
	}
	for _, part := range parts {
		all = append(all, alternatives(root, part, followed)...)
	}
	return all
}

func jsonType(root, property json.RawMessage) lang.Type {
	kinds := map[string]lang.Kind{"boolean": lang.Boolean, "integer": lang.BigInt, "number": lang.Double,
		"string": lang.Varchar, "object": lang.JSON, "array": lang.JSON}
	var types []lang.Type
	for _, k := range alternatives(root, property, map[string]bool{}) {
		var names []string
		if json.Unmarshal(k.Type, &names) != nil {
			names = []string{strings.Trim(string(k.Type), `"`)}
		}
		for _, name := range names {
			if name == "string" && (k.Format == "date-time" || k.Format == "date") {
				types = append(types, lang.Timestamp.Type())
			} else if kind, known := kinds[name]; known {
				types = append(types, kind.Type())
			}
		}
	}
	return common(types)
}
