package lang

import (
	"strconv"
	"strings"
)

// The forms here are spelt as other operators and calls, so the tree has no nodes for them.

func callOf(at Span, name string, args ...Expr) *Call {
	return &Call{Span: at, Name: Name{at, name}, Args: args}
}

// symbolic reads the right side of ->, ->>, ^ and the ~ family.
func (p *parser) symbolic(at Span, operator string, left Expr, level precedence) Expr {
	right := p.exprAbove(level)
	switch operator {
	case "^":
		return callOf(at, "POWER", left, right)
	case "->":
		return callOf(at, "JSON_GET", left, right)
	case "->>":
		return &Cast{Operand: callOf(at, "JSON_GET", left, right), Type: Varchar.Type()}
	}
	match := callOf(at, "REGEXP_LIKE", left, right)
	if strings.HasSuffix(operator, "*") {
		match.Args = append(match.Args, &Literal{at, StringLiteral, "i"})
	}
	if operator[0] == '!' {
		return &Unary{Op: "NOT", Operand: match}
	}
	return match
}

// maybeMonths reads an interval of whole months or years, as DATE_ADD's unit and count.
func (p *parser) maybeMonths() (unit, count Expr, found bool) {
	if !p.seesInterval() {
		return nil, nil, false
	}
	first, length := p.cursor(), 2
	words := strings.Fields(upper(p.peek(1).text))
	if len(words) == 1 {
		words, length = append(words, p.peek(2).word), 3
	}
	if len(words) != 2 || !isCalendarUnit(words[1]) {
		return nil, nil, false
	}
	n, err := strconv.ParseInt(words[0], 10, 32)
	if err != nil && !p.peek(1).unresolved {
		return nil, nil, false
	}
	for range length {
		p.next()
	}
	at := p.since(first)
	return &Literal{at, StringLiteral, strings.ToLower(words[1])}, &Literal{at, NumberLiteral, strconv.FormatInt(n, 10)}, true
}

// quantifiedList reads the list of x < ANY (1, 2) or x < ALL (ARRAY[1, 2]).
func (p *parser) quantifiedList(operator string, all bool, left Expr, size int) Expr {
	first := p.cursor()
	var list []Expr
	if p.sees("(", "ARRAY", "[") {
		p.expect("(", "ARRAY")
		p.next().role |= suffixRole
		list = p.exprList()
		p.expect("]", ")")
	} else {
		list = p.bracketedList()
	}
	if operator == "=" && !all || operator == "<>" && all {
		return &In{Not: all, Operand: left, List: list}
	}
	added := (size - 1) * (len(list) - 1)
	if p.repeated += added; added > maxRepeated {
		panic(ErrorAt(p.since(first), "this expression expands to more than %d operations", maxRepeated).
			WithHint("name its inner part in a view or a subquery"))
	}
	connective := "OR"
	if all {
		connective = "AND"
	}
	var whole Expr
	for _, item := range list {
		var part Expr = &Binary{item.Where(), operator, left, item}
		if whole != nil {
			p.chain(first)
			part = &Binary{p.since(first), connective, whole, part}
		}
		whole = part
	}
	return whole
}

// castTo reads the type of a cast. There is no DATE type, so that cast drops the time of day.
func (p *parser) castTo(try bool, operand Expr) Expr {
	first, toDate := p.cursor(), p.sees("DATE")
	to := required(p, "a type", p.maybeType)
	at := Span{p.file, operand.Where().Start, p.since(first).End}
	cast := &Cast{at, try, operand, to}
	if toDate {
		return callOf(at, "TO_DATE", cast)
	}
	return cast
}
