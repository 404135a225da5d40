package lang

import "cmp"

type fromRule struct {
	extent
	First sourceRule `parser:"@@"`
	Joins []joinRule `parser:"@@*"`
}

type joinRule struct {
	extent
	Cross *sourceRule `parser:"  'CROSS' 'JOIN' @@"`
	// NATURAL JOIN has no condition.
	NaturalKind string      `parser:"| 'NATURAL' (@'INNER' | @('LEFT' | 'RIGHT' | 'FULL') 'OUTER'?)? 'JOIN'"`
	Natural     *sourceRule `parser:"  @@"`
	Kind        string      `parser:"| (@'INNER' | @('LEFT' | 'RIGHT' | 'FULL') 'OUTER'?)? 'JOIN'"`
	Source      *sourceRule `parser:"  @@"`
	On          term[Expr]  `parser:"  ('ON' @@"`
	Using       *namesRule  `parser:"   | 'USING' @@)"`
	// EQL puts the RETAIN of a join after its condition.
	Retain *retainRule `parser:"  @@?"`
}

func (r *fromRule) build(p *parser) From {
	from := r.First.build(p)
	for _, j := range r.Joins {
		p.chain(j.first())
		p.mark(j.first(), joinRole)
		join := &Join{Span: p.between(r.first(), j.EndPos.Offset), Kind: cmp.Or(j.Kind, j.NaturalKind, "INNER"), Natural: j.Natural != nil, Left: from,
			Right: cmp.Or(j.Source, j.Cross, j.Natural).build(p), On: valueOf(j.On), Using: j.Using.build()}
		if j.Cross != nil {
			join.Kind = "CROSS"
		}
		if j.Retain != nil {
			source, ok := join.Right.(*Source)
			if !ok || source.Retain != nil || source.Window != nil {
				panic(ErrorAt(p.span(j.Retain.extent), "this RETAIN has no source to apply to").
					WithHint("put it right after a stream that has no window"))
			}
			source.Retain = j.Retain.build(p)
		}
		from = join
	}
	return from
}

type sourceRule struct {
	extent
	Lateral bool           `parser:"((?= 'LATERAL' ('UNNEST' | OpenQuery)) @'LATERAL')?"`
	Unnest  *unnestRule    `parser:"( (?= 'UNNEST' '(') @@"`
	Joined  *fromRule      `parser:"| (?! OpenQuery) '(' @@ ')'"`
	Query   term[*Query]   `parser:"| '(' @@ ')'"`
	Stream  *bodyRule      `parser:"| (?= 'ISTREAM' | 'DSTREAM' | 'RSTREAM') @@"`
	Address term[*Literal] `parser:"| @@"`
	Name    term[Name]     `parser:"| @@ )"`
	Clauses []sourceClause `parser:"@@*"`
}

type unnestRule struct {
	extent
	Array      term[Expr] `parser:"'UNNEST' '(' @@ ')'"`
	Ordinality bool       `parser:"(@'WITH' 'ORDINALITY')?"`
}

type sourceClause struct {
	extent
	Window    *windowRule    `parser:"  @@"`
	Alias     *aliasRule     `parser:"| @@"`
	Columns   *namesRule     `parser:"  @@?"`
	Recognize *recognizeRule `parser:"| @@"`
	Retain    *retainRule    `parser:"| @@"`
	Reading   *readingRule   `parser:"| @@"`
}

func (r *sourceRule) build(p *parser) From {
	at := p.span(r.extent)
	if r.Unnest != nil {
		return r.unnest(p)
	}
	if r.Joined != nil {
		if r.Clauses != nil {
			panic(ErrorAt(p.span(r.Clauses[0].extent), "a join in brackets takes no alias or window").
				WithHint("make it a subquery: (SELECT ... FROM ...)"))
		}
		return r.Joined.build(p)
	}
	source := &Source{Span: at, Name: valueOf(r.Name), Address: valueOf(r.Address), Query: valueOf(r.Query), Lateral: r.Lateral,
		Properties: p.properties}
	if r.Stream != nil {
		body := r.Stream.buildInLine(p)
		source.Query = &Query{Span: body.Where(), Body: body}
	}
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		switch {
		case clause.Window != nil:
			seen.add(p, "a window", clause.extent)
			source.Window = clause.Window.build(p)
		case clause.Retain != nil:
			seen.add(p, "a window", clause.extent)
			source.Retain = clause.Retain.build(p)
		case clause.Alias != nil:
			if seen["an alias"] {
				panic(stuck{at: clause.first()})
			}
			seen["an alias"] = true
			source.Alias, source.Columns = clause.Alias.build(), clause.Columns.build()
		case clause.Recognize != nil:
			seen.add(p, "MATCH_RECOGNIZE", clause.extent)
			source = patternInput(source)
			source.Recognize = clause.Recognize.build(p)
			seen["an alias"], seen["a window"] = false, false
		case source.Address == nil:
			panic(ErrorAt(p.span(clause.extent), "only an address in quotes takes TIMESTAMP BY, LATENESS or WITH here").
				WithHint("for a declared stream, put the clause in its CREATE STREAM"))
		default:
			clause.Reading.apply(p, seen, &source.Timing, &source.Options)
		}
	}
	return source
}

// patternInput returns the source that MATCH_RECOGNIZE is put on. A Source's window and column
// names apply to the matches, so any that come before the pattern must not stay on it.
func patternInput(source *Source) *Source {
	if source.Retain != nil || source.Window != nil && source.Window.Kind != UnboundedWindow {
		panic(ErrorAt(source, "MATCH_RECOGNIZE reads a stream, not a window").
			WithHint("use WITHIN to bound a match, or put the window after the pattern"))
	}
	source.Window = nil
	if source.Columns == nil {
		return source
	}
	return &Source{Span: source.Span, Query: &Query{Span: source.Span, Body: selectAll(source)}, Alias: source.Alias}
}

func (r *sourceRule) unnest(p *parser) From {
	p.mark(r.Unnest.first()+1, suffixRole)
	unnest := &Unnest{Span: p.span(r.extent), Array: r.Unnest.Array.get(), Ordinality: r.Unnest.Ordinality}
	for i, clause := range r.Clauses {
		if i > 0 || clause.Alias == nil {
			panic(ErrorAt(p.span(clause.extent), "UNNEST takes only an alias").
				WithHint("put a window or RETAIN on the stream before it"))
		}
		unnest.Alias, unnest.Columns = clause.Alias.build(), clause.Columns.build()
	}
	return unnest
}
