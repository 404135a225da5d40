package lang

// Expr is an expression.
type Expr interface {
	Node
	expr()
}

// Name is an identifier without its backticks. An absent name has empty Text.
type Name struct {
	Span
	Text string
}

// LiteralKind says how a literal was written.
type LiteralKind uint8

// The forms of literal.
const (
	NullLiteral      LiteralKind = iota
	BooleanLiteral               // Text is TRUE or FALSE
	NumberLiteral                // Text is as written: 7, 10L, 2.5, 2.5f, 1e9
	StringLiteral                // '...'; Text is its content
	QuotedLiteral                // "..."; Text is its content
	TimestampLiteral             // TIMESTAMP '...' or DATE '...'; Text is the content
	ParameterLiteral             // a bare ${name}, left in place only for the formatter
)

type (
	// Literal is a constant.
	Literal struct {
		Span
		Kind LiteralKind
		Text string
	}
	// Duration is a length of time: 5 SECONDS, or INTERVAL '5' SECOND as an expression.
	Duration struct {
		Span
		Nanos int64
		// Bare is the number as written when it has no unit; Nanos then reads it as seconds.
		Bare string
	}
	// Path is a column, maybe with a source before it and JSON fields after it: a.b.c.
	Path struct {
		Span
		Parts []Name
	}
	// Star is * or a.*, in a select list or in COUNT.
	Star struct {
		Span
		Source Name
	}
	// Field reads a JSON field of something that is not a Path: a[1].b.
	Field struct {
		Span
		Of   Expr
		Name Name
	}
	// Subscript is a[i].
	Subscript struct {
		Span
		Of, Index Expr
	}
	// Unary has the operator "-", "+" or "NOT".
	Unary struct {
		Span
		Op      string
		Operand Expr
	}
	// Binary has one of the operators + - * / % || = <> < <= > >= AND OR XOR,
	// "IS DISTINCT FROM" and "IS NOT DISTINCT FROM".
	Binary struct {
		Span
		Op          string
		Left, Right Expr
	}
	// Is tests for What: "NULL" (also written UNKNOWN), "TRUE" or "FALSE".
	Is struct {
		Span
		Operand Expr
		Not     bool
		What    string
	}
	// Like has the operator "LIKE", "ILIKE" or "REGEXP".
	Like struct {
		Span
		Op                       string
		Not                      bool
		Operand, Pattern, Escape Expr
	}
	// Between includes both ends.
	Between struct {
		Span
		Not                bool
		Operand, Low, High Expr
	}
	// In tests against a List or a Query.
	In struct {
		Span
		Not     bool
		Operand Expr
		List    []Expr
		Query   *Query
	}
	// Quantified is x > ALL (query), or with ANY or SOME.
	Quantified struct {
		Span
		Op      string
		All     bool
		Operand Expr
		Query   *Query
	}
	// Tuple is (a, b).
	Tuple struct {
		Span
		Items []Expr
	}
	// Exists is EXISTS (query).
	Exists struct {
		Span
		Query *Query
	}
	// Subquery is a query used as one value.
	Subquery struct {
		Span
		Query *Query
	}
	// Case compares Operand with each When, or without one tests each When.
	Case struct {
		Span
		Operand Expr
		Whens   []When
		Else    Expr
	}
	// When is one branch of a Case.
	When struct{ If, Then Expr }
	// Cast is CAST, TRY_CAST or x::type.
	Cast struct {
		Span
		Try     bool
		Operand Expr
		Type    Type
	}
	// Call is a function or an aggregate. SQL's keyword forms become plain calls:
	// EXTRACT(HOUR FROM t) is DATE_PART('hour', t), SUBSTRING(s FROM 2 FOR 3) is SUBSTRING(s, 2, 3),
	// POSITION(a IN b) is STRPOS(b, a), TRIM(LEADING 'x' FROM s) is LTRIM(s, 'x').
	Call struct {
		Span
		Name      Name
		Args      []Expr
		Distinct  bool
		Semantics string    // "RUNNING", "FINAL" or ""
		OrderBy   []SortKey // WITHIN GROUP (ORDER BY ...), or ORDER BY inside the brackets
		Filter    Expr
		Over      *Over
	}
)

// SortKey is one item of an ORDER BY.
type SortKey struct {
	Expr       Expr
	Descending bool
	Nulls      string // "FIRST", "LAST" or ""
}

// Over is SQL's window of an analytic call. Base names a WINDOW definition that it extends.
type Over struct {
	Span
	Base        Name
	PartitionBy []Expr
	OrderBy     []SortKey
	Frame       *Frame
}

// Frame ends at the current row. Preceding is nil for UNBOUNDED, and 0 for CURRENT ROW.
type Frame struct {
	Span
	Rows      bool
	Preceding Expr
}

func (*Literal) expr()    {}
func (*Duration) expr()   {}
func (*Path) expr()       {}
func (*Star) expr()       {}
func (*Field) expr()      {}
func (*Subscript) expr()  {}
func (*Unary) expr()      {}
func (*Binary) expr()     {}
func (*Is) expr()         {}
func (*Like) expr()       {}
func (*Between) expr()    {}
func (*In) expr()         {}
func (*Quantified) expr() {}
func (*Tuple) expr()      {}
func (*Exists) expr()     {}
func (*Subquery) expr()   {}
func (*Case) expr()       {}
func (*Cast) expr()       {}
func (*Call) expr()       {}
