// Package lang turns CQL and EQL text into a syntax tree and back.
package lang

import "fmt"

// Kind is a type without its parameters.
type Kind uint8

// The kinds of value. Null is the type of a bare NULL, and of a column that no query reads.
const (
	Null Kind = iota
	Boolean
	BigInt
	Double
	Decimal
	Varchar
	Timestamp
	Interval
	JSON
)

var kindNames = [...]string{"NULL", "BOOLEAN", "BIGINT", "DOUBLE", "DECIMAL", "VARCHAR", "TIMESTAMP", "INTERVAL", "JSON"}

func (k Kind) String() string { return kindNames[k] }

// Numeric reports whether the kind is a number.
func (k Kind) Numeric() bool { return k == BigInt || k == Double || k == Decimal }

// Type is the type of a column or an expression.
type Type struct {
	Kind Kind
	// Precision and Scale belong to DECIMAL. Precision 0 means any number of digits, and
	// then Scale may be AnyScale.
	Precision, Scale int8
}

// AnyScale is the scale of a bare DECIMAL or NUMBER, whose values carry no trailing zeros.
const AnyScale = -1

// Type returns the kind's type; for DECIMAL, the one without precision or scale.
func (k Kind) Type() Type {
	if k == Decimal {
		return Type{Kind: k, Scale: AnyScale}
	}
	return Type{Kind: k}
}

func (t Type) String() string {
	if t.Kind == Decimal && t.Precision > 0 {
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	}
	return t.Kind.String()
}

// Value is one value of a type that is known from elsewhere.
//
// BOOLEAN (0 or 1), BIGINT, TIMESTAMP and INTERVAL (nanoseconds) use Int. DOUBLE uses Float.
// VARCHAR, JSON (compact) and DECIMAL use Text. A DECIMAL is plain digits with exactly its
// type's scale, so equal values of one type have equal text.
type Value struct {
	Null  bool
	Int   int64
	Float float64
	Text  string
}

// Column is a named, typed column.
type Column struct {
	Name string
	Type Type
}

// MaxPrecision is the most digits that a DECIMAL may declare.
const MaxPrecision = 38
