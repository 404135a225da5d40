package codec

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

type tokenKind uint8

const (
	nullToken tokenKind = iota
	stringToken
	// A literalToken is a JSON number, true or false.
	literalToken
	nestedToken
	cellToken
)

// token is one value of a record, without its quotes and escapes. Its text is borrowed.
type token struct {
	kind tokenKind
	text string
	// numbers is how a cell's file writes numbers.
	numbers numberStyle
}

// blank reports whether a token is NULL in any column that is not text.
func (t token) blank() bool {
	if t.kind != cellToken {
		return t.kind == nullToken
	}
	text := strings.TrimSpace(t.text)
	return text == "" || len(text) == 4 && strings.EqualFold(text, "null")
}

var errNoTime = errors.New("the row has no time")

// accept is put for the fast paths, which also leave to the slow path a second value for a column,
// and whatever would teach a survey something.
func (w *rowWriter) accept(s *slot, t token) bool {
	switch {
	case s.evidence != nil:
		_, sameMinute := s.minute.at(t.text)
		return sameMinute || s.evidence.covers(t, &s.minute)
	case s.field == nil:
		if s.property != nil {
			w.putProperty(s.property, w.row, t)
		}
		return true
	case s.field.Type.Kind == lang.Timestamp:
		if nanos, ok := s.minute.at(t.text); ok {
			if s.field.timed {
				w.time = nanos
			}
			if s.vector != nil {
				s.vector.Ints[w.row] = nanos
			}
			return s.vector == nil || w.claim(s)
		}
	}
	return (s.vector == nil || w.claim(s)) && w.put(s, t) == nil
}

// put converts a token to its column's type, and stores it if the column is kept.
func (w *rowWriter) put(s *slot, t token) error {
	f := s.field
	if t.kind == nullToken || f.Type.Kind != lang.Varchar && t.blank() {
		if f.timed {
			return errNoTime
		}
		if s.vector != nil {
			s.vector.SetNull(w.row)
		}
		return nil
	}
	var value lang.Value
	var err error
	switch f.Type.Kind {
	case lang.Timestamp:
		value.Int, err = w.instant(s, t)
	case lang.Interval:
		value.Int, err = scalar.ParseInterval(t.text)
	case lang.Boolean:
		var truth bool
		if truth, err = scalar.ParseBool(t.text); truth {
			value.Int = 1
		}
	case lang.Varchar, lang.JSON:
		value.Text, err = w.text(f.Type.Kind, t)
	default:
		value, err = w.number(f.Type, t)
	}
	if err == nil && f.timed && f.Type.Kind != lang.Timestamp {
		_, err = w.instant(s, t)
	}
	if err != nil || s.vector == nil {
		return err
	}
	switch v := s.vector; v.Layout() {
	case column.IntLayout:
		v.Ints[w.row] = value.Int
	case column.FloatLayout:
		v.Floats[w.row] = value.Float
	case column.TextLayout:
		v.Texts[w.row] = w.arena.String(column.Bytes(value.Text))
	}
	return nil
}

func (w *rowWriter) number(t lang.Type, from token) (value lang.Value, err error) {
	text := from.text
	if from.kind == cellToken {
		if text, err = from.numbers.plain(text); err != nil {
			return value, err
		}
	}
	switch t.Kind {
	case lang.BigInt:
		value.Int, err = scalar.ParseInt(text)
	case lang.Double:
		value.Float, err = scalar.ParseFloat(text)
	default:
		w.scratch, err = scalar.AppendDecimal(w.scratch[:0], text, t)
		value.Text = column.Borrow(w.scratch)
	}
	return value, err
}

// text returns a borrowed VARCHAR or JSON value.
func (w *rowWriter) text(kind lang.Kind, t token) (string, error) {
	switch {
	case kind == lang.JSON && t.kind == stringToken:
		w.scratch = scalar.AppendJSONString(w.scratch[:0], t.text)
	case kind == lang.JSON && t.kind == cellToken && !jx.Valid(column.Bytes(t.text)):
		return "", fmt.Errorf("%s is not valid JSON", scalar.Quote(t.text))
	case kind == lang.JSON || t.kind == nestedToken:
		w.scratch = appendCompact(w.scratch[:0], t.text)
	default:
		return t.text, nil
	}
	return column.Borrow(w.scratch), nil
}

// appendCompact adds valid JSON without the white space between its tokens.
func appendCompact(dst []byte, text string) []byte {
	start := 0
	for i := 0; i < len(text); i++ {
		if text[i] <= ' ' {
			dst, start = append(dst, text[start:i]...), i+1
		} else if text[i] == '"' {
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return append(dst, text[start:]...)
}

// instant reads a token as a time, which becomes the row's if this is the time column.
func (w *rowWriter) instant(s *slot, t token) (nanos int64, err error) {
	f, text := s.field, t.timeText()
	if f.rules.isEpoch(text) {
		if s.unit == 0 {
			s.setUnit(f.unit(text))
		}
		nanos, err = scalar.ParseUnits(text, s.unit, lang.Timestamp)
	} else if nanos, err = f.rules.parse(text, func() int64 { return f.order(text) }); err == nil && f.rules.layout == "" {
		s.minute.remember(text, nanos)
	}
	if f.timed {
		w.time = nanos
	}
	return nanos, err
}

// timeText returns a token as the time parsers take it.
func (t token) timeText() string {
	text := strings.TrimSpace(t.text)
	if t.kind == cellToken && strings.IndexByte(text, ',') >= 0 {
		text, _ = t.numbers.plain(text)
	}
	return text
}

// setUnit lets the fast paths take over a column's epoch numbers.
func (s *slot) setUnit(unit int64) {
	s.unit, s.limit, s.factor = unit, (math.MaxInt64-1)/unit, 1
	kind := s.field.Type.Kind
	if kind == lang.Timestamp {
		s.factor = unit
	}
	if s.vector != nil && (kind == lang.Timestamp || kind == lang.BigInt) {
		s.action = keepEpoch
	}
}
