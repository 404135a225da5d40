package expr

import (
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

// form is the set of ways in which a property can be read. The empty set is NULL.
type form uint8

const (
	asText form = 1 << iota
	asTruth
	asExact
	// asNumber comes with asExact too.
	asNumber
	// asOther is a value that is not NULL and equals nothing. Its text is JSON.
	asOther
)

// Mixed is a column of properties, in which each row has a type of its own.
type Mixed struct {
	forms  []form
	ints   []int64
	floats []float64
	texts  []string
}

// Reset makes the column so many NULLs.
func (m *Mixed) Reset(rows int) {
	m.forms = m.forms[:0]
	m.Extend(rows)
}

// Extend adds NULLs until the column has so many rows.
func (m *Mixed) Extend(rows int) {
	if more := rows - len(m.forms); more > 0 {
		m.forms, m.ints = append(m.forms, make([]form, more)...), extended(m.ints, rows)
		m.floats, m.texts = extended(m.floats, rows), extended(m.texts, rows)
	}
}

func extended[T stored](s []T, n int) []T { return append(s, make([]T, max(n-len(s), 0))...) }

// IsNull reports whether a row has no value.
func (m *Mixed) IsNull(row int) bool { return m.forms[row] == 0 }

// Set stores a BOOLEAN, BIGINT, DOUBLE or VARCHAR, or as JSON a value that selectors cannot compare.
func (m *Mixed) Set(row int, kind lang.Kind, v lang.Value) {
	switch {
	case v.Null || kind == lang.Null:
		m.forms[row] = 0
	case kind == lang.Varchar:
		m.forms[row], m.texts[row] = asText, v.Text
	case kind == lang.BigInt:
		m.setExact(row, v.Int)
	case kind == lang.Double:
		m.forms[row], m.floats[row] = asNumber, v.Float
	case kind == lang.Boolean:
		m.forms[row], m.ints[row] = asTruth, v.Int
	default:
		m.forms[row], m.texts[row] = asOther, v.Text
	}
}

func (m *Mixed) setExact(row int, n int64) {
	m.forms[row], m.ints[row], m.floats[row] = asExact|asNumber, n, float64(n)
}

// SetSpelt stores the number or boolean that a text spells, or else NULL.
func (m *Mixed) SetSpelt(row int, text string) {
	m.forms[row] = 0
	switch shape := shapeOf(text); {
	case shape == asExact:
		if n, err := scalar.ParseInt(text); err == nil {
			m.setExact(row, n)
			return
		}
		fallthrough
	case shape == asNumber:
		if f, err := scalar.ParseFloat(text); err == nil {
			m.forms[row], m.floats[row] = asNumber, f
		}
	case strings.EqualFold(text, "true"):
		m.forms[row], m.ints[row] = asTruth, 1
	case strings.EqualFold(text, "false"):
		m.forms[row], m.ints[row] = asTruth, 0
	}
}

// shapeOf says which kind of number a text is, if any. It spares other texts the making of an error.
func shapeOf(text string) form {
	digits := func(signed bool) bool {
		if signed && text != "" && (text[0] == '-' || text[0] == '+') {
			text = text[1:]
		}
		before := len(text)
		for text != "" && text[0]-'0' <= 9 {
			text = text[1:]
		}
		return len(text) < before
	}
	valid := digits(true)
	if valid && text == "" {
		return asExact
	}
	if text != "" && text[0] == '.' {
		text = text[1:]
		valid = digits(false) || valid
	}
	if valid && text != "" && text[0]|0x20 == 'e' {
		text = text[1:]
		valid = digits(true)
	}
	if valid && text == "" {
		return asNumber
	}
	return 0
}

// SetLoose stores a text that has no type, such as a Kafka header. It is a string, and also what it spells.
func (m *Mixed) SetLoose(row int, text, spelling string) {
	m.SetSpelt(row, spelling)
	m.forms[row] |= asText
	m.texts[row] = text
}

// Fill makes the column a copy of a vector. A time or an interval is its milliseconds, as in JMSTimestamp.
func (m *Mixed) Fill(v *column.Vector, rows int) {
	const nanosPerMilli = 1_000_000
	m.Reset(rows)
	var reader jsonReader
	for row := range rows {
		switch value, kind := v.Value(row), v.Type.Kind; {
		case value.Null:
		case kind == lang.Timestamp || kind == lang.Interval:
			m.setExact(row, value.Int/nanosPerMilli)
		case kind == lang.JSON && jsonType(value.Text) == "string":
			m.Set(row, lang.Varchar, lang.Value{Text: strings.Clone(reader.content(value.Text))})
		case kind == lang.Decimal || kind == lang.JSON && !strings.ContainsAny(value.Text, "[{"):
			m.SetSpelt(row, value.Text)
		default:
			m.Set(row, kind, value)
		}
	}
}

// AppendJSON adds a row's value. A loose text is a number or a boolean only if that prints as the text does,
// so that 007 stays 007.
func (m *Mixed) AppendJSON(dst []byte, row int) []byte {
	f, start := m.forms[row], len(dst)
	switch {
	case f == 0:
		return append(dst, "null"...)
	case f == asOther:
		return append(dst, m.texts[row]...)
	case f&asTruth != 0:
		dst = scalar.AppendJSON(dst, &column.Vector{Type: lang.Boolean.Type(), Ints: m.ints}, row)
	case f&asExact != 0:
		dst = scalar.AppendJSON(dst, &column.Vector{Type: lang.BigInt.Type(), Ints: m.ints}, row)
	case f&asNumber != 0:
		dst = scalar.AppendJSON(dst, &column.Vector{Type: lang.Double.Type(), Floats: m.floats}, row)
	}
	if f&asText == 0 || f != asText && string(dst[start:]) == m.texts[row] {
		return dst
	}
	return scalar.AppendJSONString(dst[:start], m.texts[row])
}
