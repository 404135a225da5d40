package lang

import "math"

// SQL and Oracle order these clauses differently, so any order is taken.
type recognizeRule struct {
	extent
	Clauses []recognizeClause `parser:"'MATCH_RECOGNIZE' '(' @@* ')'"`
}

type recognizeClause struct {
	extent
	PartitionBy *partitionRule  `parser:"  @@"`
	OrderBy     *orderByRule    `parser:"| @@"`
	Measures    *itemsRule      `parser:"| 'MEASURES' @@"`
	OneRow      bool            `parser:"| @'ONE' 'ROW' 'PER' 'MATCH'"`
	AllMatches  bool            `parser:"| 'ALL' ( @'MATCHES'"`
	AllRows     *allRowsRule    `parser:"        | @@ )"`
	Skip        *skipRule       `parser:"| ('AFTER' 'MATCH')? 'SKIP' @@"`
	TimerEvents bool            `parser:"| @'INCLUDE' 'TIMER' 'EVENTS'"`
	Pattern     *rowChoiceRule  `parser:"| 'PATTERN' '(' @@ ')'"`
	Inclusive   bool            `parser:"| 'WITHIN' @'INCLUSIVE'?"`
	Within      term[*Duration] `parser:"  @@"`
	Multiples   bool            `parser:"| 'DURATION' (@'MULTIPLES' 'OF')?"`
	Duration    term[*Duration] `parser:"  @@"`
	Subsets     []subsetRule    `parser:"| 'SUBSET' @@ (',' @@ | (?= (Word | Name) '=') @@)*"`
	Defines     []defineRule    `parser:"| 'DEFINE' @@ (',' @@)*"`
}

type allRowsRule struct {
	Omit      bool `parser:"'ROWS' 'PER' 'MATCH' ( ('SHOW' | @'OMIT') 'EMPTY' 'MATCHES'"`
	Unmatched bool `parser:"                     | @'WITH' 'UNMATCHED' 'ROWS' )?"`
}

type skipRule struct {
	PastLastRow bool       `parser:"  @'PAST' 'LAST' 'ROW'"`
	NextRow     bool       `parser:"| 'TO' ( (?= 'NEXT' 'ROW') @'NEXT' 'ROW'"`
	First       bool       `parser:"       | ((?! Word 'PATTERN' '(') (@'FIRST' | 'LAST'))?"`
	Variable    term[Name] `parser:"         @@ )"`
}

type subsetRule struct {
	Name    term[Name] `parser:"@@"`
	Members namesRule  `parser:"'=' @@"`
}

type defineRule struct {
	Name      term[Name] `parser:"@@"`
	Condition term[Expr] `parser:"'AS' @@"`
}

func (r *recognizeRule) build(p *parser) *Recognize {
	recognize := &Recognize{Span: p.span(r.extent)}
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		p.mark(clause.first(), clauseRole|ownLineRole)
		seen.add(p, clause.apply(p, recognize), clause.extent)
	}
	if recognize.Pattern == nil {
		panic(ErrorAt(p.spanOf(r.first()), "MATCH_RECOGNIZE needs a PATTERN"))
	}
	return recognize
}

// apply sets the clause's part of r, and returns the name of that part.
func (c *recognizeClause) apply(p *parser, r *Recognize) string {
	switch {
	case c.PartitionBy != nil:
		r.PartitionBy = c.PartitionBy.build()
		return "PARTITION BY"
	case c.OrderBy != nil:
		r.OrderBy = c.OrderBy.build()
		return "ORDER BY"
	case c.OneRow || c.AllRows != nil:
		r.Rows = c.AllRows.build()
		return "ROWS PER MATCH"
	case c.AllMatches:
		r.AllMatches = true
		return "ALL MATCHES"
	case c.Skip != nil:
		r.Skip, r.SkipTo = c.Skip.kind(), valueOf(c.Skip.Variable)
		return "AFTER MATCH SKIP"
	case c.TimerEvents:
		r.TimerEvents = true
		return "INCLUDE TIMER EVENTS"
	case c.Measures != nil:
		r.Measures = c.Measures.build(p)
	case c.Pattern != nil:
		r.Pattern = c.Pattern.build(p)
	case c.Within != nil:
		r.Within, r.WithinInclusive = c.Within.get(), c.Inclusive
	case c.Duration != nil:
		r.Duration, r.Multiples = c.Duration.get(), c.Multiples
	case c.Subsets != nil:
		r.Subsets = mapped(c.Subsets, func(s subsetRule) Subset { return Subset{s.Name.get(), s.Members.build()} })
	default:
		r.Defines = mapped(c.Defines, func(d defineRule) Define { return Define{d.Name.get(), d.Condition.get()} })
	}
	return p.token(c.first()).word
}

func (r *allRowsRule) build() RowsPerMatch {
	switch {
	case r == nil:
		return OneRow
	case r.Omit:
		return AllRowsOmitEmpty
	case r.Unmatched:
		return AllRowsWithUnmatched
	}
	return AllRows
}

func (r *skipRule) kind() SkipKind {
	switch {
	case r.PastLastRow:
		return SkipPastLastRow
	case r.NextRow:
		return SkipToNextRow
	case r.First:
		return SkipToFirst
	}
	return SkipToLast
}

type rowChoiceRule struct {
	extent
	Choices []rowSequenceRule `parser:"@@ ('|' @@)*"`
}

type rowSequenceRule struct {
	extent
	Factors []rowFactorRule `parser:"@@*"`
}

type rowFactorRule struct {
	extent
	Permuted   []rowChoiceRule `parser:"( (?= 'PERMUTE' '(') 'PERMUTE' '(' @@ (',' @@)* ')'"`
	Variable   term[Name]      `parser:"| @@"`
	Group      *rowChoiceRule  `parser:"| '(' @@ ')'"`
	Excluded   *rowChoiceRule  `parser:"| '{' '-' @@ '-' '}'"`
	Anchor     string          `parser:"| @('^' | '$') )"`
	Quantifier *quantifierRule `parser:"@@?"`
}

type quantifierRule struct {
	extent
	Symbol    string       `parser:"( @('*' | '+' | '?')"`
	Min       term[*Count] `parser:"| (?! '{' '-') '{' ( @@"`
	Range     bool         `parser:"                     @','? | @',' )"`
	Max       term[*Count] `parser:"  @@? '}' )"`
	Reluctant bool         `parser:"@'?'?"`
}

func (r rowChoiceRule) build(p *parser) *RowPattern {
	join := func(kind RowPatternKind, e extent, operands []*RowPattern) *RowPattern {
		switch len(operands) {
		case 0:
			return &RowPattern{Span: p.spanOf(e.first()), Kind: kind}
		case 1:
			return operands[0]
		}
		return &RowPattern{Span: p.span(e), Kind: kind, Operands: operands}
	}
	return join(RowAlternation, r.extent, mapped(r.Choices, func(choice rowSequenceRule) *RowPattern {
		return join(RowSequence, choice.extent, mapped(choice.Factors, func(f rowFactorRule) *RowPattern { return f.build(p) }))
	}))
}

func (r *rowFactorRule) build(p *parser) *RowPattern {
	past := r.EndPos.Offset
	if r.Quantifier != nil {
		past = r.Quantifier.first()
	}
	pattern := &RowPattern{Span: p.between(r.first(), past), Variable: valueOf(r.Variable)}
	switch {
	case r.Permuted != nil:
		p.mark(r.first()+1, suffixRole)
		pattern.Kind = RowPermute
		pattern.Operands = mapped(r.Permuted, func(operand rowChoiceRule) *RowPattern { return operand.build(p) })
	case r.Group != nil:
		pattern = r.Group.build(p)
	case r.Excluded != nil:
		pattern.Kind, pattern.Operands = RowExclusion, []*RowPattern{r.Excluded.build(p)}
	case r.Anchor == "^":
		pattern.Kind = RowStart
	case r.Anchor == "$":
		pattern.Kind = RowEnd
	}
	if r.Quantifier == nil {
		return pattern
	}
	repeat := &RowPattern{Span: p.span(r.extent), Kind: RowRepeat, Operands: []*RowPattern{pattern}, Reluctant: r.Quantifier.Reluctant}
	repeat.Min, repeat.Max = r.Quantifier.bounds(p)
	for i := past; i < r.EndPos.Offset; i++ {
		// ${ would start a parameter.
		if i > past || r.Anchor != "$" {
			p.mark(i, suffixRole)
		}
	}
	return repeat
}

func (r *quantifierRule) bounds(p *parser) (least, most int) {
	switch r.Symbol {
	case "*":
		return 0, Unlimited
	case "+":
		return 1, Unlimited
	case "?":
		return 0, 1
	}
	bound := func(t term[*Count], absent int) int {
		if t == nil {
			return absent
		}
		if t.get().N > math.MaxInt32 {
			panic(ErrorAt(t.get(), "this number is too large"))
		}
		return int(t.get().N)
	}
	least, most = bound(r.Min, 0), bound(r.Max, Unlimited)
	switch {
	case !r.Range && r.Max != nil:
		panic(ErrorAt(r.Max.get(), "expected `,` between the bounds"))
	case !r.Range:
		return least, least
	case most != Unlimited && most < least && !p.formatting:
		panic(ErrorAt(p.span(r.extent), "the lower bound of a quantifier cannot be more than its upper bound"))
	}
	return least, most
}
