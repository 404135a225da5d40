package plan

import (
	"bytes"
	"encoding/gob"
	"strings"
)

// Edit is an UPDATE, which has the whole new row in Set, or a DELETE. It travels to its table as text.
type Edit struct {
	Where *Expr
	Set   []*Expr
	// Key, if set, has the primary key of the only row that Where can hold for.
	Key []*Expr
}

// Encode returns the edit as the value of a table's edit column.
func (e Edit) Encode() (string, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(e)
	return encoded.String(), err
}

// DecodeEdit undoes Encode.
func DecodeEdit(encoded string) (Edit, error) {
	var e Edit
	err := gob.NewDecoder(strings.NewReader(encoded)).Decode(&e)
	return e, err
}
