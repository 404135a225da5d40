package lang

// precedence orders the operators as PostgreSQL does, loosest first, with Oracle's XOR above OR.
type precedence uint8

const (
	notAnOperator precedence = iota
	orLevel
	xorLevel
	andLevel
	notLevel
	isLevel
	comparisonLevel
	membershipLevel
	concatLevel
	sumLevel
	productLevel
	powerLevel
	zoneLevel
	signLevel
	suffixLevel
)

// operatorLevel returns the precedence of the infix or postfix operator that comes next.
func (p *parser) operatorLevel() precedence {
	switch p.peek(0).word {
	case "OR":
		return orLevel
	case "XOR":
		return xorLevel
	case "AND":
		return andLevel
	case "IS":
		return isLevel
	case "=", "<>", "!=", "^=", "<", "<=", ">", ">=":
		return comparisonLevel
	case "NOT", "IN", "BETWEEN", "LIKE", "ILIKE", "REGEXP", "RLIKE":
		if p.afterIn(p.cursor()).word != "SELECT" {
			return membershipLevel
		}
	case "^":
		return powerLevel
	case "||", "->", "->>", "~", "~*", "!~", "!~*":
		return concatLevel
	case "+", "-":
		return sumLevel
	case "*", "/", "%":
		return productLevel
	case "AT":
		if p.sees("AT", "TIME", "ZONE") {
			return zoneLevel
		}
	case "::", "[", ".":
		return suffixLevel
	}
	return notAnOperator
}

func (p *parser) maybeExpr() (Expr, bool) {
	switch t := p.peek(0); t.word {
	case "(", "-", "+", "NOT", "CASE", "NULL", "TRUE", "FALSE":
	default:
		if !p.seesColumn() && !t.isString() && !t.isNumber() {
			return nil, false
		}
	}
	return p.expr(), true
}

// seesColumn tells a name from the start of GROUP BY and its like.
func (p *parser) seesColumn() bool { return p.peek(0).isName() && p.peek(1).word != "BY" }

func (p *parser) expr() Expr { return p.exprAbove(notAnOperator) }

// exprAbove reads an expression whose operators all bind more tightly than a level.
func (p *parser) exprAbove(floor precedence) Expr {
	defer p.ascend(p.descend())
	first, repeated := p.cursor(), p.repeated
	left := p.prefixed()
	for level := p.operatorLevel(); level > floor; level = p.operatorLevel() {
		operator := p.cursor()
		left = p.operation(left, operator-first+p.repeated-repeated, level)
		setSpan(left, p.since(first))
		p.chain(operator)
	}
	return left
}

func (s *Span) moveTo(to Span) { *s = to }

func setSpan(e Expr, to Span) { e.(interface{ moveTo(Span) }).moveTo(to) }

func (p *parser) prefixed() Expr {
	first, t := p.cursor(), p.peek(0)
	level := signLevel
	switch t.word {
	case "NOT":
		level = notLevel
	case "-", "+":
		t.role |= prefixRole
	default:
		return p.primary()
	}
	p.next()
	operand := p.exprAbove(level)
	return &Unary{p.since(first), t.word, operand}
}

// operation reads an operator and what follows it. Size counts the tokens of left, written out. The caller sets the span.
func (p *parser) operation(left Expr, size int, level precedence) Expr {
	switch level {
	case isLevel:
		return p.isTest(left)
	case comparisonLevel:
		return p.comparison(left, size)
	case membershipLevel:
		return p.membership(left)
	case zoneLevel:
		name := Name{p.spanOf(p.cursor()), "TIMEZONE"}
		p.expect("AT", "TIME", "ZONE")
		return &Call{Name: name, Args: []Expr{p.exprAbove(level), left}}
	case suffixLevel:
		return p.suffix(left)
	}
	at, operator := p.spanOf(p.cursor()), p.next()
	operator.role |= operatorRole
	if level == powerLevel || level == concatLevel && operator.word != "||" {
		return p.symbolic(at, operator.word, left, level)
	}
	if level == sumLevel {
		if unit, count, found := p.maybeMonths(); found {
			return callOf(at, "DATE_ADD", unit, &Unary{count.Where(), operator.word, count}, left)
		}
	}
	return &Binary{Op: operator.word, Left: left, Right: p.exprAbove(level)}
}

func (p *parser) isTest(left Expr) Expr {
	p.next()
	not := p.accept("NOT")
	switch {
	case p.accept("NULL"), p.accept("UNKNOWN"):
		return &Is{Operand: left, Not: not, What: "NULL"}
	case p.sees("TRUE"), p.sees("FALSE"):
		return &Is{Operand: left, Not: not, What: p.next().word}
	case !p.sees("DISTINCT"):
		panic(p.expected("NULL, TRUE, FALSE or DISTINCT FROM"))
	}
	p.expect("DISTINCT", "FROM")
	op := "IS DISTINCT FROM"
	if not {
		op = "IS NOT DISTINCT FROM"
	}
	return &Binary{Op: op, Left: left, Right: p.exprAbove(isLevel)}
}

func (p *parser) comparison(left Expr, size int) (compared Expr) {
	op := p.next().word
	if op == "!=" || op == "^=" {
		op = "<>"
	}
	if (p.sees("ALL") || p.sees("ANY") || p.sees("SOME")) && p.peek(1).word == "(" {
		if all := p.next().word == "ALL"; p.peek(0).class == openQuery {
			compared = &Quantified{Op: op, All: all, Operand: left, Query: p.bracketedQuery()}
		} else {
			compared = p.quantifiedList(op, all, left, size)
		}
	} else {
		compared = &Binary{Op: op, Left: left, Right: p.exprAbove(comparisonLevel)}
	}
	if p.operatorLevel() == comparisonLevel {
		panic(ErrorAt(p.spanOf(p.cursor()), "comparisons cannot be chained").
			WithHint("write a < b AND b < c, or use BETWEEN"))
	}
	return compared
}

func (p *parser) membership(left Expr) Expr {
	not := p.accept("NOT")
	switch op := p.peek(0).word; op {
	case "IN":
		p.next()
		if p.peek(0).class == openQuery {
			return &In{Not: not, Operand: left, Query: p.bracketedQuery()}
		}
		return &In{Not: not, Operand: left, List: p.bracketedList()}
	case "BETWEEN":
		p.next()
		low := p.exprAbove(membershipLevel)
		p.expect("AND")
		return &Between{Not: not, Operand: left, Low: low, High: p.exprAbove(membershipLevel)}
	case "LIKE", "ILIKE", "REGEXP", "RLIKE":
		p.next()
		if op == "RLIKE" {
			op = "REGEXP"
		}
		like := &Like{Op: op, Not: not, Operand: left, Pattern: p.exprAbove(membershipLevel)}
		if p.accept("ESCAPE") {
			like.Escape = p.exprAbove(membershipLevel)
		}
		return like
	}
	panic(p.expected("IN, BETWEEN, LIKE or REGEXP"))
}

func (p *parser) suffix(left Expr) Expr {
	operator := p.next()
	switch operator.word {
	case "::":
		return p.castTo(false, left)
	case "[":
		operator.role |= suffixRole
		index := p.expr()
		p.expect("]")
		return &Subscript{Of: left, Index: index}
	}
	return &Field{Of: left, Name: Name(required(p, "a name", p.maybeLabel))}
}

func (p *parser) primary() Expr {
	first, t := p.cursor(), p.peek(0)
	switch {
	case p.unitAfter(first) != 0:
		return p.durationWithUnits()
	case t.isNumber() || t.isString():
		return p.literal()
	case t.class == openQuery:
		query := p.bracketedQuery()
		return &Subquery{p.since(first), query}
	case t.word == "(":
		return p.bracketed()
	case p.accept("NULL"):
		return &Literal{p.since(first), NullLiteral, t.word}
	case p.accept("TRUE"), p.accept("FALSE"):
		return &Literal{p.since(first), BooleanLiteral, t.word}
	case p.accept("CASE"):
		return p.caseExpr(first)
	case !p.seesColumn():
		panic(p.expected("an expression"))
	case p.seesInterval():
		return p.interval()
	case (t.word == "TIMESTAMP" || t.word == "DATE") && p.peek(1).isString():
		p.next()
		text := p.next().text
		return &Literal{p.since(first), TimestampLiteral, text}
	case (t.word == "RUNNING" || t.word == "FINAL") && p.peek(1).class == plainWord && p.peek(2).word == "(" &&
		!startsClause(p.peek(1).word):
		p.next()
		call := p.call()
		call.Span, call.Semantics = p.since(first), t.word
		return call
	case p.seesOuterJoinMark(first + 1):
	case p.peek(1).word == "(":
		return p.callOrKeywordForm()
	case p.accept("CURRENT_TIMESTAMP"), p.accept("LOCALTIMESTAMP"):
		return &Call{Span: p.since(first), Name: Name{p.since(first), "NOW"}}
	}
	return p.path()
}

func (p *parser) literal() Expr {
	at, t := p.spanOf(p.cursor()), p.next()
	if after := p.peek(0); t.class == number && after.class == plainWord && after.start == t.end && !isKeyword(after.word) {
		panic(ErrorAt(Span{p.file, t.start, after.end}, "`%s%s` is not a number", t.text, after.text).
			WithHint("a name that starts with a digit needs backticks"))
	}
	switch t.literal {
	case BooleanLiteral:
		return &Literal{at, t.literal, upper(t.text)}
	case NumberLiteral:
		// Only a parameter has a sign. It gets the tree that the same number has when written out.
		negative, digits := cutSign(t.text)
		if negative {
			return &Unary{at, "-", &Literal{at, t.literal, digits}}
		}
		return &Literal{at, t.literal, digits}
	}
	return &Literal{at, t.literal, t.text}
}

func (p *parser) path() Expr {
	first := p.cursor()
	parts := []Name{p.takeName()}
	for p.accept(".") {
		parts = append(parts, Name(required(p, "a name", p.maybeLabel)))
	}
	if p.seesOuterJoinMark(p.cursor()) {
		panic(ErrorAt(p.between(p.cursor(), p.cursor()+3), "(+) joins are not supported").
			WithHint("use LEFT JOIN ... ON, with the side that has (+) on the right"))
	}
	if p.sees("(") && len(parts) > 1 {
		panic(ErrorAt(p.since(first), "a function's name cannot have a dot in it").
			WithHint("Java methods are not available; use a built-in function or CREATE FUNCTION"))
	}
	return &Path{p.since(first), parts}
}

func (p *parser) seesOuterJoinMark(i int) bool {
	return p.token(i).word == "(" && p.token(i+1).word == "+" && p.token(i+2).word == ")"
}

func (p *parser) bracketed() Expr {
	first := p.cursor()
	items := p.bracketedList()
	if len(items) > 1 {
		return &Tuple{p.since(first), items}
	}
	// The brackets are part of the text that names an unaliased column.
	if _, isColumn := items[0].(*Path); !isColumn {
		setSpan(items[0], p.since(first))
	}
	return items[0]
}

func (p *parser) bracketedList() []Expr {
	p.expect("(")
	items := p.exprList()
	p.closeList()
	return items
}

func (p *parser) closeList() {
	if !p.accept(")") {
		panic(p.expected("`,` or `)`"))
	}
}

func (p *parser) exprList() []Expr {
	items := []Expr{p.expr()}
	for p.accept(",") {
		items = append(items, p.expr())
	}
	return items
}

func (p *parser) bracketedQuery() *Query {
	p.expect("(")
	query := required(p, "a query", p.maybeQuery)
	p.expect(")")
	return query
}

func (p *parser) caseExpr(first int) Expr {
	c := &Case{}
	if !p.sees("WHEN") {
		c.Operand = p.expr()
	}
	for p.expect("WHEN"); ; {
		condition := p.expr()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{condition, p.expr()})
		if !p.accept("WHEN") {
			break
		}
	}
	if p.accept("ELSE") {
		c.Else = p.expr()
	}
	p.expect("END")
	c.Span = p.since(first)
	return c
}
