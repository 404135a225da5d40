package codec

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// member is a value of a record, with its key. Both are borrowed.
type member struct {
	key string
	token
}

// syntax reads one format for one goroutine.
type syntax interface {
	// scan is the fast path. It adds rows from the padded data at an offset, and returns where it
	// stopped: at the end, when the writer is full, or before a record that it does not accept.
	scan(data []byte, at int) int
	// parse is the authority on a record. The members last until the next call.
	parse(record []byte) ([]member, error)
}

var (
	errEmptyRow = errors.New("the row is empty")
	errEncoding = errors.New("the text is not valid UTF-8; set the encoding option, such as encoding = 'windows-1252' or 'utf-16le'")
)

// checkEncoding also catches UTF-16 without a byte-order mark, in which ASCII has a zero beside it.
func checkEncoding(text []byte) error {
	if !utf8.Valid(text) || len(text) > 1 && bytes.Count(text, []byte{0})*5 > len(text)*2 {
		return errEncoding
	}
	return nil
}

// layout is how the records of one input are written. It never changes.
type layout struct {
	// dialect is nil for JSON.
	dialect *dialect
	// document says that JSON records end with their braces and not with their lines, and array
	// that a bracket came before the first.
	document, array bool
}

func (l *layout) newSyntax(w *rowWriter, keys binder) syntax {
	if l.dialect != nil {
		return &csvSyntax{dialect: l.dialect, rows: w, keys: keys}
	}
	return newJSONSyntax(l.document, w, keys)
}

// record finds the first record from an offset on, and where to look for the next. With nothing but
// blanks left, start equals end. Next is -1 if the record may go on past the data, unless that is final.
func (l *layout) record(data []byte, at int, final bool) (start, end, next int) {
	switch {
	case l.dialect != nil:
		return l.dialect.record(data, at, final)
	case l.document:
		return documentRecord(data, at, final)
	}
	for at < len(data) && isSpace(data[at]) {
		at++
	}
	end, next = lineEnd(data, at, final)
	return at, end, next
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func lineEnd(data []byte, at int, final bool) (end, next int) {
	if n := bytes.IndexByte(data[at:], '\n'); n >= 0 {
		return at + n, at + n + 1
	}
	return unfinished(data, final)
}

func unfinished(data []byte, final bool) (end, next int) {
	if final {
		return len(data), len(data)
	}
	return len(data), -1
}

// whole returns how many bytes of data are whole records, whatever follows.
func (l *layout) whole(data []byte) int {
	if !l.document && (l.dialect == nil || bytes.IndexByte(data, '"') < 0) {
		return bytes.LastIndexByte(data, '\n') + 1
	}
	if l.dialect != nil {
		return l.dialect.whole(data)
	}
	at := 0
	for at < len(data) {
		start, _, next := documentRecord(data, at, false)
		if next < 0 {
			return start
		}
		at = next
	}
	return at
}
