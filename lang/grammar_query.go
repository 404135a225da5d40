package lang

import (
	"cmp"
	"strconv"
	"strings"
)

func (p *parser) maybeQuery() (*Query, bool) {
	first := p.cursor()
	if !p.startsQuery(first) {
		return nil, false
	}
	if p.nesting == 0 {
		p.mark(first, statementPartRole)
	}
	defer p.ascend(p.descend())
	return rule[queryRule](p).build(p), true
}

type queryRule struct {
	extent
	With    []namedQueryRule `parser:"('WITH' @@ (',' @@)*)?"`
	First   bodyRule         `parser:"@@"`
	Rest    []setOperandRule `parser:"@@*"`
	Clauses []queryClause    `parser:"@@*"`
}

type namedQueryRule struct {
	Name    term[Name]   `parser:"@@"`
	Columns *namesRule   `parser:"@@?"`
	Query   term[*Query] `parser:"'AS' '(' @@ ')'"`
}

func (r namedQueryRule) build() NamedQuery {
	return NamedQuery{r.Name.get(), r.Columns.build(), r.Query.get()}
}

type setOperandRule struct {
	extent
	Op   string   `parser:"( @('NOT'? 'IN') | @('UNION' | 'INTERSECT' | 'EXCEPT' | 'MINUS')"`
	All  bool     `parser:"  (@'ALL' | 'DISTINCT')? )"`
	Body bodyRule `parser:"@@"`
}

type queryClause struct {
	extent
	PartitionBy *partitionRule  `parser:"  @@"`
	OrderBy     *orderByRule    `parser:"| @@"`
	Limit       term[*Count]    `parser:"| 'LIMIT' (@@ | 'ALL')"`
	Offset      term[*Count]    `parser:"| 'OFFSET' @@ ('ROW' | 'ROWS')?"`
	Rows        term[*Count]    `parser:"| 'ROWS' @@"`
	Fetch       bool            `parser:"| @'FETCH' ('FIRST' | 'NEXT')"`
	Fetched     term[*Count]    `parser:"  @@? ('ROW' | 'ROWS') 'ONLY'"`
	Output      *outputRule     `parser:"| @@"`
	Difference  *differenceRule `parser:"| @@"`
}

func (r *queryRule) build(p *parser) *Query {
	query := &Query{Span: p.span(r.extent), With: mapped(r.With, namedQueryRule.build), Body: r.body(p)}
	if inner, bracketed := query.Body.(*Query); bracketed && r.With == nil && r.Clauses == nil {
		inner.Span = query.Span
		return inner
	}
	var difference *differenceRule
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		kind := "LIMIT"
		switch {
		case clause.PartitionBy != nil:
			kind, query.PartitionBy = "PARTITION BY", clause.PartitionBy.build()
		case clause.OrderBy != nil:
			kind, query.OrderBy = "ORDER BY", clause.OrderBy.build()
		case clause.Output != nil:
			kind, query.Output = "OUTPUT", clause.Output.build(p)
		case clause.Difference != nil:
			kind, difference = "DIFFERENCE USING", clause.Difference
		case clause.Offset != nil:
			kind, query.Offset = "OFFSET", clause.Offset.get()
		case clause.Rows != nil:
			query.Limit = clause.Rows.get()
		case clause.Fetched != nil:
			query.Limit = clause.Fetched.get()
		case clause.Fetch:
			query.Limit = &Count{p.span(clause.extent), 1}
		default:
			query.Limit = valueOf(clause.Limit)
		}
		seen.add(p, kind, clause.extent)
		if clause.Rows == nil {
			p.mark(clause.first(), clauseRole)
		}
	}
	if difference == nil {
		return query
	}
	// Oracle lets DIFFERENCE USING imply the ISTREAM around its query.
	op := "ISTREAM"
	if block, ok := query.Body.(*Select); ok && block.Op != "" {
		op, block.Op = block.Op, ""
	}
	return &Query{Span: query.Span, Body: &ToStream{query.Span, op, query, valuesOf(difference.Columns)}}
}

// body folds the set operations from the left, with INTERSECT binding more tightly than the others.
func (r *queryRule) body(p *parser) Body {
	combine := func(left Body, operand setOperandRule, right Body) Body {
		p.chain(operand.first())
		p.mark(operand.first(), clauseRole)
		op := operand.Op
		switch op {
		case "MINUS":
			op = "EXCEPT"
		case "NOTIN":
			op = "NOT IN"
		}
		return &SetOperation{Span{p.file, left.Where().Start, right.Where().End}, op, operand.All, left, right}
	}
	rest := r.Rest
	intersection := func(first *bodyRule) Body {
		body := first.build(p)
		for ; len(rest) > 0 && rest[0].Op == "INTERSECT"; rest = rest[1:] {
			body = combine(body, rest[0], rest[0].Body.build(p))
		}
		return body
	}
	body := intersection(&r.First)
	for len(rest) > 0 {
		operand := rest[0]
		rest = rest[1:]
		body = combine(body, operand, intersection(&operand.Body))
	}
	return body
}

type bodyRule struct {
	extent
	Select     *selectRule     `parser:"  @@"`
	Op         string          `parser:"| @('ISTREAM' | 'DSTREAM' | 'RSTREAM')"`
	Streamed   term[*Query]    `parser:"  '(' @@ ')'"`
	Difference *differenceRule `parser:"  @@?"`
	Bracketed  term[*Query]    `parser:"| '(' @@ ')'"`
	Values     term[[]*Tuple]  `parser:"| (?= 'VALUES' '(') 'VALUES' @@"`
	// Oracle's set operations take the names of views.
	View term[Name] `parser:"| @@"`
}

type differenceRule struct {
	Columns []term[Expr] `parser:"'DIFFERENCE' 'USING' '(' @@ (',' @@)* ')'"`
}

func (r *bodyRule) build(p *parser) Body {
	p.mark(r.first(), clauseRole)
	return r.buildInLine(p)
}

func (r *bodyRule) buildInLine(p *parser) Body {
	at := p.span(r.extent)
	switch {
	case r.Select != nil:
		return r.Select.build(p)
	case r.Streamed != nil:
		p.mark(r.first()+1, suffixRole)
		stream := &ToStream{Span: at, Op: r.Op, Query: r.Streamed.get()}
		if r.Difference != nil {
			stream.DifferenceUsing = valuesOf(r.Difference.Columns)
		}
		return stream
	case r.Bracketed != nil:
		query := r.Bracketed.get()
		query.Span = at
		return query
	case r.Values != nil:
		return UnionOfRows(r.Values.get())
	}
	return selectAll(&Source{Span: at, Name: r.View.get()})
}

func selectAll(source *Source) *Select {
	return &Select{Span: source.Span, Items: []SelectItem{{Expr: &Star{Span: source.Span}}}, From: []From{source}}
}

// UnionOfRows turns VALUES into a balanced UNION ALL, with PostgreSQL's names for the columns.
func UnionOfRows(rows []*Tuple) Body {
	if half := len(rows) / 2; half > 0 {
		at := Span{rows[0].File, rows[0].Start, rows[len(rows)-1].End}
		return &SetOperation{at, "UNION", true, UnionOfRows(rows[:half]), UnionOfRows(rows[half:])}
	}
	block := &Select{Span: rows[0].Span}
	for i, item := range rows[0].Items {
		block.Items = append(block.Items, SelectItem{item, Name{item.Where(), "column" + strconv.Itoa(i+1)}})
	}
	return block
}

type selectRule struct {
	extent
	Op       string         `parser:"'SELECT' @('ISTREAM' | 'DSTREAM' | 'RSTREAM')?"`
	Distinct bool           `parser:"(@'DISTINCT'"`
	On       []term[Expr]   `parser:"  ('ON' '(' @@ (',' @@)* ')')? | (?= 'ALL' (Word | Name | Number | String | '*' | '(' | 'CASE')) 'ALL')?"`
	Items    itemsRule      `parser:"(OpenItems @@ ')' | @@)"`
	From     []fromRule     `parser:"( 'FROM' @@ (',' @@)*"`
	Matching *matchingRule  `parser:"| @@ )?"`
	Clauses  []selectClause `parser:"@@*"`
}

type selectClause struct {
	extent
	Where   term[Expr]      `parser:"  'WHERE' @@"`
	GroupBy []term[Expr]    `parser:"| 'GROUP' 'BY' @@ (',' @@)*"`
	Having  term[Expr]      `parser:"| 'HAVING' @@"`
	Windows []namedOverRule `parser:"| 'WINDOW' @@ (',' @@)*"`
}

type namedOverRule struct {
	Name term[Name] `parser:"@@"`
	Over overRule   `parser:"'AS' @@"`
}

func (r *selectRule) build(p *parser) *Select {
	block := &Select{Span: p.span(r.extent), Op: r.Op, Distinct: r.Distinct && r.On == nil, DistinctOn: valuesOf(r.On), Items: r.Items.build(p)}
	for i, from := range r.From {
		if i == 0 {
			p.mark(from.first()-1, clauseRole)
		}
		p.chain(from.first())
		block.From = append(block.From, from.build(p))
	}
	if r.Matching != nil {
		block.Matching = r.Matching.build(p)
	}
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		p.mark(clause.first(), clauseRole)
		seen.add(p, p.token(clause.first()).word, clause.extent)
		switch {
		case clause.Where != nil:
			if block.GroupBy != nil || block.Having != nil {
				panic(ErrorAt(p.spanOf(clause.first()), "WHERE must come before GROUP BY and HAVING").
					WithHint("use HAVING to filter groups"))
			}
			block.Filter = clause.Where.get()
		case clause.GroupBy != nil:
			for _, key := range valuesOf(clause.GroupBy) {
				if call, ok := key.(*Call); ok && (strings.EqualFold(call.Name.Text, "ROLLUP") || strings.EqualFold(call.Name.Text, "CUBE")) {
					panic(severalGroupings(call.Name.Span, strings.ToUpper(call.Name.Text)))
				}
				if tuple, ok := key.(*Tuple); ok {
					block.GroupBy = append(block.GroupBy, tuple.Items...)
				} else {
					block.GroupBy = append(block.GroupBy, key)
				}
			}
		case clause.Having != nil:
			block.Having = clause.Having.get()
		}
		for _, window := range clause.Windows {
			block.Windows = append(block.Windows, NamedOver{window.Name.get(), window.Over.build(p)})
		}
	}
	return block
}

type itemsRule struct {
	Items []itemRule `parser:"@@ (',' @@)*"`
}

type itemRule struct {
	extent
	Star  term[*Star] `parser:"  @@"`
	Expr  term[Expr]  `parser:"| @@"`
	Alias *aliasRule  `parser:"  @@?"`
}

type aliasRule struct {
	Label term[label]     `parser:"  'AS' @@"`
	Bare  term[bareAlias] `parser:"| @@"`
}

func (r *aliasRule) build() Name {
	switch {
	case r == nil:
		return Name{}
	case r.Label != nil:
		return Name(r.Label.get())
	}
	return Name(r.Bare.get())
}

func (r *itemsRule) build(p *parser) []SelectItem {
	return mapped(r.Items, func(item itemRule) SelectItem {
		if item.Star != nil {
			return SelectItem{Expr: item.Star.get()}
		}
		if _, isColumn := item.Expr.get().(*Path); item.Alias == nil && !isColumn {
			p.keepAsWritten(item.first(), item.EndPos.Offset)
		}
		return SelectItem{item.Expr.get(), item.Alias.build()}
	})
}

type partitionRule struct {
	Keys []term[Expr] `parser:"'PARTITION' 'BY' @@ (',' @@)*"`
}

func (r *partitionRule) build() []Expr {
	if r == nil {
		return nil
	}
	return valuesOf(r.Keys)
}

type orderByRule struct {
	Keys []sortKeyRule `parser:"'ORDER' 'BY' @@ (',' @@)*"`
}

type sortKeyRule struct {
	Expr       term[Expr] `parser:"@@"`
	Descending bool       `parser:"('ASC' | @'DESC')?"`
	Nulls      string     `parser:"('NULLS' @('FIRST' | 'LAST'))?"`
}

func (r *orderByRule) build() []SortKey {
	if r == nil {
		return nil
	}
	return mapped(r.Keys, func(key sortKeyRule) SortKey { return SortKey{key.Expr.get(), key.Descending, key.Nulls} })
}

type outputRule struct {
	extent
	Mode   string     `parser:"'OUTPUT' @('ALL' | 'FIRST' | 'LAST')?"`
	Amount amountRule `parser:"'EVERY' @@"`
}

// amountRule is EQL's count of events or length of time.
type amountRule struct {
	Events term[*Count]    `parser:"  (?= (Number | Parameter) ('EVENT' | 'EVENTS')) @@ ('EVENT' | 'EVENTS')"`
	Length term[*Duration] `parser:"| @@"`
}

func (r *outputRule) build(p *parser) *Output {
	return &Output{p.span(r.extent), cmp.Or(r.Mode, "ALL"), valueOf(r.Amount.Events), valueOf(r.Amount.Length)}
}

type overRule struct {
	extent
	Base        term[Name]     `parser:"'(' ((?! 'PARTITION' | 'ORDER' | 'ROWS' | 'RANGE') @@)?"`
	PartitionBy *partitionRule `parser:"@@?"`
	OrderBy     *orderByRule   `parser:"@@?"`
	Frame       *frameRule     `parser:"@@? ')'"`
}

type frameRule struct {
	extent
	Rows  bool       `parser:"(@'ROWS' | 'RANGE')"`
	Start boundRule  `parser:"( (?! 'BETWEEN') @@ | 'BETWEEN' @@"`
	End   *boundRule `parser:"  'AND' @@ )"`
}

type boundRule struct {
	extent
	Current   bool       `parser:"  (?= 'CURRENT' 'ROW') @'CURRENT' 'ROW'"`
	Distance  term[Expr] `parser:"| ('UNBOUNDED' | @@)"`
	Following bool       `parser:"  ('PRECEDING' | @'FOLLOWING')"`
}

func (r *overRule) build(p *parser) *Over {
	over := &Over{Span: p.span(r.extent), Base: valueOf(r.Base), PartitionBy: r.PartitionBy.build(), OrderBy: r.OrderBy.build()}
	frame := r.Frame
	if frame == nil {
		return over
	}
	if frame.Start.Following || frame.End != nil && !frame.End.Current {
		panic(ErrorAt(p.span(frame.extent), "a frame must end at the current row").
			WithHint("write BETWEEN ... PRECEDING AND CURRENT ROW"))
	}
	over.Frame = &Frame{p.span(frame.extent), frame.Rows, valueOf(frame.Start.Distance)}
	if frame.Start.Current {
		over.Frame.Preceding = &Literal{p.span(frame.Start.extent), NumberLiteral, "0"}
	}
	return over
}
