package lang

import (
	"maps"
	"slices"
)

var typeKinds = map[string]Kind{
	"BOOLEAN": Boolean, "BOOL": Boolean,
	"BIGINT": BigInt, "INT": BigInt, "INTEGER": BigInt, "LONG": BigInt, "SMALLINT": BigInt, "INT4": BigInt, "INT8": BigInt, "TINYINT": BigInt,
	"DOUBLE": Double, "FLOAT": Double, "REAL": Double, "FLOAT8": Double,
	"DECIMAL": Decimal, "NUMBER": Decimal, "NUMERIC": Decimal, "BIGDECIMAL": Decimal,
	"VARCHAR": Varchar, "VARCHAR2": Varchar, "CHAR": Varchar, "CHARACTER": Varchar, "STRING": Varchar, "TEXT": Varchar,
	"TIMESTAMP": Timestamp, "TIMESTAMPTZ": Timestamp, "DATETIME": Timestamp, "DATE": Timestamp,
	"INTERVAL": Interval,
	"JSON":     JSON, "JSONB": JSON,
}

func (p *parser) maybeType() (Type, bool) {
	if p.peek(0).class != plainWord {
		return Type{}, false
	}
	first := p.cursor()
	name := p.next()
	kind, known := typeKinds[name.word]
	if !known {
		hint := DidYouMean(name.text, slices.Sorted(maps.Keys(typeKinds)))
		if hint == "" {
			hint = "the types are BOOLEAN, BIGINT, DOUBLE, DECIMAL, VARCHAR, TIMESTAMP, INTERVAL and JSON"
		}
		panic(ErrorAt(p.spanOf(first), "unknown type `%s`", name.text).WithHint(hint))
	}
	switch kind {
	case Decimal:
		return p.decimalType(), true
	case Double:
		p.accept("PRECISION")
	case Varchar:
		p.accept("VARYING")
	case Interval:
		p.intervalFields()
	}
	p.skipSize()
	if kind == Timestamp && !p.accept("WITH", "TIME", "ZONE") && !p.accept("WITHOUT", "TIME", "ZONE") {
		p.accept("WITH", "LOCAL", "TIME", "ZONE")
	}
	return kind.Type(), true
}

// skipSize passes over a length or a precision that changes nothing, as in CHAR(10).
func (p *parser) skipSize() {
	if p.sees("(") {
		p.next().role |= suffixRole
		required(p, "a number", p.maybeCount)
		p.expect(")")
	}
}

func (p *parser) decimalType() Type {
	if !p.sees("(") {
		return Decimal.Type()
	}
	p.next().role |= suffixRole
	precision, scale := required(p, "a number", p.maybeCount), &Count{}
	if p.accept(",") {
		scale = required(p, "a number", p.maybeCount)
	}
	p.expect(")")
	if precision.N < 1 || precision.N > MaxPrecision {
		panic(ErrorAt(precision, "the precision of a DECIMAL is from 1 to %d", MaxPrecision))
	}
	if scale.N > precision.N && !p.formatting {
		panic(ErrorAt(scale, "the scale of a DECIMAL cannot be more than its precision"))
	}
	return Type{Decimal, int8(precision.N), int8(scale.N)}
}
