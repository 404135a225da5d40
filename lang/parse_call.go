package lang

import "strings"

// callOrKeywordForm reads a name with a bracket after it.
func (p *parser) callOrKeywordForm() Expr {
	first := p.cursor()
	switch word := p.peek(0).word; word {
	case "EXISTS":
		p.next()
		query := p.bracketedQuery()
		return &Exists{p.since(first), query}
	case "CAST", "TRY_CAST":
		p.next()
		p.next().role |= suffixRole
		operand := p.expr()
		p.expect("AS")
		cast := p.castTo(word == "TRY_CAST", operand)
		p.expect(")")
		setSpan(cast, p.since(first))
		return cast
	}
	return p.call()
}

func (p *parser) call() *Call {
	first, name := p.cursor(), p.peek(0)
	call := &Call{Name: p.takeName()}
	name.role |= functionRole
	p.next().role |= suffixRole
	switch {
	case p.sees(")"):
	case name.word == "EXTRACT" && p.peek(1).word == "FROM":
		p.extractArguments(call)
	case name.word == "POSITION":
		p.positionArguments(call)
	case name.word == "TRIM":
		p.trimArguments(call)
	default:
		p.arguments(call)
		if name.word == "SUBSTRING" && len(call.Args) == 1 {
			p.substringArguments(call)
		}
	}
	p.closeList()
	p.callClauses(call)
	call.Span = p.since(first)
	readHiddenColumn(call)
	return call
}

func (p *parser) arguments(call *Call) {
	call.Distinct = p.accept("DISTINCT")
	if next := p.peek(1); p.sees("ALL") && (next.isName() || next.isNumber() || next.word == "(" || next.word == "CASE") {
		p.next()
	}
	if star, found := p.maybeStar(); found {
		call.Args = []Expr{star}
		return
	}
	call.Args = p.exprList()
	if p.sees("ORDER") {
		call.OrderBy = rule[orderByRule](p).build()
	}
}

func (p *parser) callClauses(call *Call) {
	if p.accept("WITHIN", "GROUP") {
		if call.OrderBy != nil {
			panic(ErrorAt(p.spanOf(p.cursor()-2), "ORDER BY is given twice"))
		}
		p.expect("(")
		call.OrderBy = rule[orderByRule](p).build()
		p.expect(")")
	}
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		call.Filter = p.expr()
		p.expect(")")
	}
	if !p.sees("OVER") || p.peek(1).word != "(" && !p.peek(1).isName() {
		return
	}
	p.next()
	if base, found := p.maybeName(); found {
		call.Over = &Over{Span: base.Span, Base: base}
	} else {
		call.Over = rule[overRule](p).build(p)
	}
}

func (p *parser) extractArguments(call *Call) {
	if !p.peek(0).isName() && p.peek(0).class != quotedText {
		panic(p.expected("a part of a time, such as HOUR"))
	}
	part := &Literal{p.spanOf(p.cursor()), StringLiteral, strings.ToLower(p.next().text)}
	p.expect("FROM")
	call.Name.Text, call.Args = "DATE_PART", []Expr{part, p.expr()}
}

func (p *parser) positionArguments(call *Call) {
	sought := p.exprAbove(membershipLevel)
	if !p.accept(",") {
		p.expect("IN")
	}
	call.Name.Text, call.Args = "STRPOS", []Expr{p.expr(), sought}
}

func (p *parser) substringArguments(call *Call) {
	if p.accept("FROM") {
		call.Args = append(call.Args, p.expr())
	} else if p.sees("FOR") {
		call.Args = append(call.Args, &Literal{p.spanOf(p.cursor()), NumberLiteral, "1"})
	}
	if p.accept("FOR") {
		call.Args = append(call.Args, p.expr())
	}
}

func (p *parser) trimArguments(call *Call) {
	if next := p.peek(1); next.class != symbol || next.word == "(" {
		switch {
		case p.accept("LEADING"):
			call.Name.Text = "LTRIM"
		case p.accept("TRAILING"):
			call.Name.Text = "RTRIM"
		default:
			p.accept("BOTH")
		}
	}
	if !p.sees("FROM") {
		call.Args = p.exprList()
	}
	if len(call.Args) <= 1 && p.accept("FROM") {
		call.Args = append([]Expr{p.expr()}, call.Args...)
	}
}
