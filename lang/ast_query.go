package lang

// Query is a body with the clauses that apply to its whole result.
type Query struct {
	Span
	With []NamedQuery
	Body Body
	// PartitionBy makes ORDER BY with LIMIT a top-n per key.
	PartitionBy []Expr
	OrderBy     []SortKey
	Limit       *Count // LIMIT n, ROWS n or FETCH FIRST n ROWS ONLY
	Offset      *Count
	Output      *Output
}

// Count is a whole number in a clause.
type Count struct {
	Span
	N int64
}

// NamedQuery is one item of a WITH.
type NamedQuery struct {
	Name    Name
	Columns []Name
	Query   *Query
}

// Output is EQL's OUTPUT clause. It has Events or Period.
type Output struct {
	Span
	Mode   string // "ALL", "FIRST" or "LAST"
	Events *Count
	Period *Duration
}

// Body is a *Select, *SetOperation, *ToStream, or a *Query in brackets.
type Body interface {
	Node
	body()
}

// ToStream is ISTREAM(q), DSTREAM(q) or RSTREAM(q).
type ToStream struct {
	Span
	Op              string
	Query           *Query
	DifferenceUsing []Expr
}

// SetOperation has the operator "UNION", "INTERSECT", "EXCEPT" (also written MINUS), "IN" or "NOT IN".
type SetOperation struct {
	Span
	Op          string
	All         bool
	Left, Right Body
}

// Select is one SELECT block. It has From or Matching, or neither.
type Select struct {
	Span
	Op       string // "ISTREAM", "DSTREAM" or "RSTREAM" right after SELECT, or ""
	Distinct bool
	// DistinctOn has the keys of DISTINCT ON, which leaves Distinct unset.
	DistinctOn []Expr
	Items      []SelectItem
	From       []From
	Matching   *Matching
	Filter     Expr // WHERE
	GroupBy    []Expr
	Having     Expr
	Windows    []NamedOver
}

// SelectItem is a result column or a measure. Expr may be a *Star.
type SelectItem struct {
	Expr  Expr
	Alias Name
}

// NamedOver is one item of a WINDOW clause.
type NamedOver struct {
	Name Name
	Over *Over
}

// From is a *Source, *Join or *Unnest.
type From interface {
	Node
	from()
}

// Source is a Name, an Address or a Query, with what is put on it.
type Source struct {
	Span
	Name      Name
	Address   *Literal
	Query     *Query
	Lateral   bool     // of a Query, which may then read the sources before it
	Timing    *Timing  // of an Address
	Options   []Option // of an Address
	Recognize *Recognize
	Window    *Window
	// Retain is set on the source that it follows; it also covers earlier sources that have none.
	Retain  *Retain
	Alias   Name
	Columns []Name // AS t (a, b)
	// Properties are the names that the whole statement gives to PROPERTY.
	Properties []string
}

// Join has the kind "INNER", "LEFT", "RIGHT", "FULL" or "CROSS".
type Join struct {
	Span
	Kind        string
	Left, Right From
	On          Expr
	Using       []Name
	Natural     bool
}

// Unnest is UNNEST(array) [WITH ORDINALITY] AS alias (item, position).
type Unnest struct {
	Span
	Array      Expr
	Ordinality bool
	Alias      Name
	Columns    []Name
}

// WindowKind is the keyword that a window turns on.
type WindowKind uint8

// The kinds of window. A window with ROWS n is a RowsWindow, whatever else it has.
const (
	UnboundedWindow WindowKind = iota
	NowWindow
	RangeWindow
	RowsWindow
	TumbleWindow
	HopWindow
	SessionWindow
)

// Window is what stands in square brackets after a stream.
type Window struct {
	Span
	Kind        WindowKind
	PartitionBy []Expr
	Rows        *Count
	RowSlide    *Count    // [ROWS n SLIDE m], where m has no unit and there is no RANGE
	Length      *Duration // of RANGE, TUMBLE or HOP; the gap of SESSION
	Slide       *Duration
	On          Expr
	TimeZone    *Literal
}

// Retain is EQL's window. RETAIN ALL has neither Events nor Length.
type Retain struct {
	Span
	Batch       bool
	Events      *Count
	Length      *Duration
	BasedOn     Expr
	Keep        string // "LARGEST", "SMALLEST", "UNIQUE" or ""
	KeepCount   *Count
	KeepBy      []Expr
	PartitionBy []Expr
}

func (*Query) body()        {}
func (*Select) body()       {}
func (*SetOperation) body() {}
func (*ToStream) body()     {}
func (*Source) from()       {}
func (*Join) from()         {}
func (*Unnest) from()       {}
