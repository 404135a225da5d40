package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/runtime/column"
)

// jsonSyntax reads JSON objects.
type jsonSyntax struct {
	document bool
	rows     *rowWriter
	keys     binder

	// start stands before each record, and joints has all that were met, by their text.
	start  joint
	joints map[string]*joint

	decoder jx.Decoder
	members []member
	// unescaped holds the strings of the current record that had escapes.
	unescaped []byte
}

func newJSONSyntax(document bool, rows *rowWriter, keys binder) *jsonSyntax {
	s := &jsonSyntax{document: document, rows: rows, keys: keys}
	s.forget()
	return s
}

func (s *jsonSyntax) parse(record []byte) ([]member, error) {
	if err := checkEncoding(record); err != nil {
		return nil, err
	}
	s.members, s.unescaped = s.members[:0], s.unescaped[:0]
	s.decoder.ResetBytes(record)
	err := s.decoder.ObjBytes(func(d *jx.Decoder, key []byte) error {
		d.Next() // steps over white space
		raw, err := d.Raw()
		if err == nil {
			s.members = append(s.members, member{column.Borrow(key), s.token(raw)})
		}
		return err
	})
	if err != nil || jx.DecodeBytes(record).Validate() != nil {
		return nil, describeJSON(record)
	}
	return s.members, nil
}

// describeJSON says what is wrong with a record, in the standard library's plainer words.
func describeJSON(record []byte) error {
	var fault *json.SyntaxError
	if errors.As(json.Unmarshal(record, new(json.RawMessage)), &fault) {
		return fmt.Errorf("not valid JSON: %w, at byte %d", fault, fault.Offset)
	}
	return errors.New("not a JSON object")
}

// token takes a valid JSON value apart.
func (s *jsonSyntax) token(raw []byte) token {
	switch raw[0] {
	case 'n':
		return token{}
	case '{', '[':
		return token{kind: nestedToken, text: column.Borrow(raw)}
	case '"':
		if bytes.IndexByte(raw, '\\') < 0 {
			return token{kind: stringToken, text: column.Borrow(raw[1 : len(raw)-1])}
		}
		var d jx.Decoder
		d.ResetBytes(raw)
		from := len(s.unescaped)
		if grown, err := d.StrAppend(s.unescaped); err == nil {
			s.unescaped = grown
		}
		return token{kind: stringToken, text: column.Borrow(s.unescaped[from:])}
	}
	return token{kind: literalToken, text: column.Borrow(raw)}
}

// betweenRecords reports whether a byte may stand between the objects of a document.
func betweenRecords(c byte) bool { return isSpace(c) || c == ',' || c == '[' || c == ']' }

// documentRecord is layout.record for arrays and pretty-printed objects. It only follows brackets.
// A string ends with its line and an object where another one starts, so a broken record spoils no other.
func documentRecord(data []byte, at int, final bool) (start, end, next int) {
	for at < len(data) && betweenRecords(data[at]) {
		at++
	}
	objects, arrays, last := 0, 0, byte(0)
	for i := at; i < len(data); i++ {
		c := data[i]
		switch c {
		case '"':
			for i++; i < len(data) && data[i] != '"' && data[i] != '\n'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '{':
			if i > at && (objects == 0 || arrays <= 0 && last != ':') {
				return at, i, i
			}
			objects++
		case '}':
			if objects--; objects <= 0 {
				return at, i + 1, i + 1
			}
		case '[':
			arrays++
		case ']', ',', '\n':
			if objects == 0 {
				return at, i, i
			}
			if c == ']' {
				arrays--
			}
		}
		if c > ' ' {
			last = c
		}
	}
	end, next = unfinished(data, final)
	return at, end, next
}

// findJSONLayout tells JSON lines from an array or pretty-printed objects.
func findJSONLayout(head []byte) *layout {
	head = bytes.TrimLeft(head, " \t\r\n")
	if inside, ok := bytes.CutPrefix(head, []byte("[")); ok {
		if inside = bytes.TrimSpace(inside); len(inside) == 0 || inside[0] == '{' || inside[0] == ']' {
			return &layout{document: true, array: true}
		}
	}
	for at := 0; at < len(head); {
		start, end, next := documentRecord(head, at, false)
		record := head[start:end]
		if next < 0 {
			return &layout{document: at == 0 && string(bytes.TrimSpace(firstLine(record))) == "{"}
		}
		if bytes.IndexByte(record, '\n') >= 0 && jx.Valid(record) {
			return &layout{document: true}
		}
		at = next
	}
	return &layout{}
}

func firstLine(data []byte) []byte {
	end, _ := lineEnd(data, 0, true)
	return data[:end]
}
