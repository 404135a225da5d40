package jms

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

const highestPriority = 9

var (
	// settable are the headers that a column of the same name sets.
	settable = []string{MessageID, Type, CorrelationID, Priority, GroupID}
	// reserved are the words that a selector would not read as a property's name.
	reserved = []string{"NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "ESCAPE"}
)

// Output is what a destination's options say about its messages.
type Output struct {
	// Format has no Name for a MapMessage.
	Format     codec.Format
	properties []string
}

// ReadOutput reads the options format and properties.
func ReadOutput(options *option.Set) *Output {
	o := &Output{Format: codec.ReadFormat(options, "", "map")}
	if o.Format.Name == "map" {
		o.Format.Name = ""
	}
	for _, name := range options.Columns("properties") {
		header := headerNamed(name)
		if name = cmp.Or(header, name); header == "" && !isPropertyName(name) {
			options.Fail("properties", fmt.Sprintf("JMS does not allow a property named %s", scalar.Quote(name)),
				"give the column an alias of letters, digits and underscores that is not a selector's keyword and does not start with JMS")
		} else if !slices.Contains(o.properties, name) {
			o.properties = append(o.properties, name)
		}
	}
	return o
}

func headerNamed(name string) string {
	if i := slices.IndexFunc(settable, func(header string) bool { return strings.EqualFold(header, name) }); i >= 0 {
		return settable[i]
	}
	return ""
}

func isPropertyName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && r != '_' && r != '$' && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	isHeader := strings.HasPrefix(name, "JMS") && !strings.HasPrefix(name, "JMSX") && !strings.HasPrefix(name, "JMS_")
	return !isHeader && !slices.Contains(reserved, strings.ToUpper(name))
}

// CheckColumns returns an *option.Error if rows with these columns cannot be sent.
func (o *Output) CheckColumns(columns []lang.Column) error {
	_, err := o.NewEncoder(contract.Shape{Columns: columns})
	return err
}

// Encoder gives the parts of the messages of one shape. Any number of goroutines may use it at once.
// Its AppendRow gives a message's text, which is JSON unless the format is CSV.
type Encoder struct {
	codec.RowEncoder
	changes bool
	// id is the column of the message's id, or contract.NoColumn.
	id                  int
	properties, entries []namedColumn
}

type namedColumn struct {
	name   string
	column int
	// asText is set for the headers that are texts.
	asText bool
}

// NewEncoder returns the encoder for a shape, or an *option.Error.
func (o *Output) NewEncoder(shape contract.Shape) (*Encoder, error) {
	e := &Encoder{RowEncoder: codec.NewRowEncoder(o.Format, shape), changes: shape.Changes, id: contract.NoColumn}
	names := slices.Clone(o.properties)
	for i, c := range shape.Columns {
		if header := headerNamed(c.Name); header != "" && !slices.Contains(names, header) {
			names = append(names, header)
		}
		name := c.Name
		if len(shape.Bundles) > 0 && shape.Bundles[i] != "" {
			name = shape.Bundles[i] + "." + name
		}
		// A map has each name once.
		for n, base := 2, name; slices.ContainsFunc(e.entries, func(other namedColumn) bool { return other.name == name }); n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		e.entries = append(e.entries, namedColumn{name: name, column: i})
	}
	for _, name := range names {
		i, err := option.FindColumn("properties", "property", name, shape.Columns)
		switch {
		case err != nil:
			return nil, err
		case name == Priority && shape.Columns[i].Type.Kind != lang.BigInt:
			return nil, &option.Error{Name: "properties", Message: "the column JMSPriority must be a whole number from 0 to 9"}
		case name == MessageID:
			e.id = i
		default:
			e.properties = append(e.properties, namedColumn{name, i, name != Priority && headerNamed(name) != ""})
		}
	}
	return e, nil
}

// ID returns the id that a row gives its message, or "".
func (e *Encoder) ID(batch *column.Batch, row int) string {
	if e.id == contract.NoColumn || batch.Columns[e.id].IsNull(row) {
		return ""
	}
	return textOf(&batch.Columns[e.id], row).Value.Text
}

// AppendProperties adds the properties and headers that a row sets, but for its id. A NULL sets none.
// A DECIMAL is a double and a TIMESTAMP is epoch milliseconds, so that a selector can compare them.
func (e *Encoder) AppendProperties(dst []codec.Property, batch *column.Batch, row int) []codec.Property {
	for _, c := range e.properties {
		v := &batch.Columns[c.column]
		if v.IsNull(row) {
			continue
		}
		var p codec.Property
		switch kind := v.Type.Kind; {
		case c.asText:
			p = textOf(v, row)
		case c.name == Priority:
			p.Kind, p.Value.Int = lang.BigInt, min(max(v.Ints[row], 0), highestPriority)
		case kind == lang.Timestamp:
			p.Kind, p.Value.Int = lang.BigInt, time.Unix(0, v.Ints[row]).UnixMilli()
		case kind == lang.Decimal:
			p.Kind = lang.Double
			p.Value.Float, _ = strconv.ParseFloat(v.Texts[row], 64)
		default:
			p = valueOf(v, row)
		}
		p.Name = c.name
		dst = append(dst, p)
	}
	return dst
}

// AppendEntries adds the entries of a row's MapMessage, whose Values may be NULL. A type that JMS lacks is a text.
func (e *Encoder) AppendEntries(dst []codec.Property, batch *column.Batch, row int) []codec.Property {
	if e.changes {
		sign := "+"
		if batch.Sign(row) == column.Leave {
			sign = "-"
		}
		dst = append(dst, codec.Property{Name: "_op", Kind: lang.Varchar, Value: lang.Value{Text: sign}})
	}
	for _, c := range e.entries {
		p := codec.Property{Kind: lang.Varchar, Value: lang.Value{Null: true}}
		if v := &batch.Columns[c.column]; !v.IsNull(row) {
			p = valueOf(v, row)
		}
		p.Name = c.name
		dst = append(dst, p)
	}
	return dst
}

func valueOf(v *column.Vector, row int) codec.Property {
	if kind := v.Type.Kind; kind == lang.Boolean || kind == lang.BigInt || kind == lang.Double {
		return codec.Property{Kind: kind, Value: v.Value(row)}
	}
	return textOf(v, row)
}

func textOf(v *column.Vector, row int) codec.Property {
	if v.Layout() == column.TextLayout {
		return codec.Property{Kind: lang.Varchar, Value: lang.Value{Text: v.Texts[row]}}
	}
	return codec.Property{Kind: lang.Varchar, Value: lang.Value{Text: column.Borrow(scalar.AppendText(nil, v, row))}}
}
