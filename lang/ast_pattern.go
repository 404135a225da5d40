package lang

// Matching is EQL's MATCHING clause, with the RETAIN after it.
type Matching struct {
	Span
	Pattern *EventPattern
	Retain  *Retain
}

// EventPatternKind is an operator of MATCHING.
type EventPatternKind uint8

// The operators of MATCHING. And, Or and FollowedBy have two or more operands.
const (
	EventSource EventPatternKind = iota
	EventEvery
	EventNot
	EventAnd
	EventOr
	EventFollowedBy
	EventWithin
)

// EventPattern is a node of a MATCHING pattern. NOT x WITHIN d is read as (NOT x) WITHIN d.
type EventPattern struct {
	Span
	Kind     EventPatternKind
	Operands []*EventPattern
	Within   *Duration
	// An EventSource is Variable := Stream(Filter); the variable and the filter are optional.
	Variable Name
	Stream   Name
	Filter   Expr
	// Properties is as for a Source.
	Properties []string
}

// RowsPerMatch says which rows a match gives.
type RowsPerMatch uint8

// The forms of ROWS PER MATCH.
const (
	OneRow RowsPerMatch = iota
	AllRows
	AllRowsOmitEmpty
	AllRowsWithUnmatched
)

// SkipKind says where the search goes on after a match.
type SkipKind uint8

// The forms of AFTER MATCH SKIP. SKIP TO x is SkipToLast.
const (
	SkipPastLastRow SkipKind = iota
	SkipToNextRow
	SkipToFirst
	SkipToLast
)

// Recognize is a MATCH_RECOGNIZE clause.
type Recognize struct {
	Span
	PartitionBy     []Expr
	OrderBy         []SortKey
	Measures        []SelectItem
	Rows            RowsPerMatch
	Skip            SkipKind
	SkipTo          Name
	AllMatches      bool
	TimerEvents     bool
	Pattern         *RowPattern
	Within          *Duration
	WithinInclusive bool
	Duration        *Duration
	Multiples       bool
	Subsets         []Subset
	Defines         []Define
}

// Subset names a union of pattern variables.
type Subset struct {
	Name    Name
	Members []Name
}

// Define gives a pattern variable its condition.
type Define struct {
	Name      Name
	Condition Expr
}

// RowPatternKind is an operator of PATTERN.
type RowPatternKind uint8

// The operators of PATTERN. An empty pattern, (), is a RowSequence without operands.
const (
	RowVariable RowPatternKind = iota
	RowSequence
	RowAlternation
	RowRepeat
	RowPermute
	RowExclusion
	RowStart
	RowEnd
)

// Unlimited is the Max of a quantifier with no upper bound.
const Unlimited = -1

// RowPattern is a node of a MATCH_RECOGNIZE pattern.
type RowPattern struct {
	Span
	Kind      RowPatternKind
	Variable  Name
	Operands  []*RowPattern
	Min, Max  int
	Reluctant bool
}
