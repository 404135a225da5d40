package lang

import (
	"slices"
	"strconv"
	"strings"
)

type (
	// bareAlias is an alias without AS before it.
	bareAlias Name
	// label is a name after AS or a dot, where reserved words are names too.
	label Name
	// nameOrString is the name of a subscription or a query, which may be an address.
	nameOrString Name
	// retainKeys is a list of columns in RETAIN.
	retainKeys []Expr
)

// takeName consumes the next token as a name.
func (p *parser) takeName() Name {
	t := p.next()
	t.role |= nameRole
	return Name{Span{p.file, t.start, t.end}, t.text}
}

func (p *parser) maybeName() (Name, bool) {
	if !p.peek(0).isName() {
		return Name{}, false
	}
	return p.takeName(), true
}

func (p *parser) maybeNameOrString() (nameOrString, bool) {
	if t := p.peek(0); !t.isName() && (!t.isString() || t.text == "") {
		return nameOrString{}, false
	}
	return nameOrString(p.takeName()), true
}

// isBareAlias reports whether the token at an index is a name that does not begin a clause.
func (p *parser) isBareAlias(i int) bool {
	t, delimited := p.token(i), followsAlias(p.token(i+1).word)
	return t.isName() && (!startsClause(t.word) || delimited) || t.literal == QuotedLiteral && t.text != "" && delimited
}

// followsAlias reports whether a word or symbol shows that the word before it began no clause.
func followsAlias(word string) bool {
	return word == "," || word == ")" || word == "FROM" || word == "WHERE" || word == "ON"
}

func (p *parser) maybeBareAlias() (bareAlias, bool) {
	if !p.isBareAlias(p.cursor()) {
		return bareAlias{}, false
	}
	return bareAlias(p.takeName()), true
}

func (p *parser) maybeLabel() (label, bool) {
	t := p.peek(0)
	afterDot := p.token(p.cursor()-1).word == "."
	keyword := t.class == reservedWord && (afterDot || t.word != "FROM" && t.word != "WHERE")
	if t.isName() || keyword || t.class == quotedText && t.text != "" {
		return label(p.takeName()), true
	}
	return label{}, false
}

func (p *parser) maybeString() (*Literal, bool) {
	t := p.peek(0)
	if !t.isString() {
		return nil, false
	}
	p.next()
	literal := &Literal{Span{p.file, t.start, t.end}, t.literal, t.text}
	if t.class == parameter && !t.unresolved {
		literal.Kind = StringLiteral
	}
	return literal, true
}

// takeNumber consumes a number, or a parameter that must be one, and returns its text.
func (p *parser) takeNumber() string {
	at, t := p.spanOf(p.cursor()), p.next()
	if t.unresolved {
		return "1"
	}
	if t.literal != NumberLiteral || t.text[0] == '-' {
		panic(ErrorAt(at, "%s must be a number, 0 or more", at.Source()))
	}
	return strings.TrimPrefix(t.text, "+")
}

func (p *parser) maybeCount() (*Count, bool) {
	if !p.peek(0).isNumber() {
		return nil, false
	}
	at := p.spanOf(p.cursor())
	return wholeNumber(at, p.takeNumber()), true
}

func wholeNumber(at Span, text string) *Count {
	digits := strings.TrimRight(text, "lL")
	if strings.Trim(digits, "0123456789") != "" {
		panic(ErrorAt(at, "expected a whole number"))
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		panic(ErrorAt(at, "this number is too large"))
	}
	return &Count{at, n}
}

func (p *parser) maybeStar() (*Star, bool) {
	first := p.cursor()
	star := &Star{}
	if p.peek(0).isName() && p.peek(1).word == "." && p.peek(2).word == "*" {
		star.Source = p.takeName()
		p.next()
	}
	if !p.accept("*") {
		return nil, false
	}
	star.Span = p.since(first)
	return star, true
}

// maybeRows reads the rows of VALUES.
func (p *parser) maybeRows() ([]*Tuple, bool) {
	if !p.sees("(") {
		return nil, false
	}
	var rows []*Tuple
	for more := true; more; more = p.accept(",") {
		first := p.cursor()
		items := p.bracketedList()
		rows = append(rows, &Tuple{p.since(first), items})
	}
	return rows, true
}

// maybeRetainKeys stops at a comma that brings in the next source rather than another column.
func (p *parser) maybeRetainKeys() (retainKeys, bool) {
	key, found := p.maybeExpr()
	if !found {
		return nil, false
	}
	if tuple, ok := key.(*Tuple); ok {
		return tuple.Items, true
	}
	keys := retainKeys{key}
	for p.sees(",") && p.peek(1).isName() && !p.isBareAlias(p.cursor()+2) &&
		!slices.Contains([]string{"RETAIN", "AS", "[", "(", "MATCH_RECOGNIZE"}, p.peek(2).word) {
		p.next()
		keys = append(keys, p.expr())
	}
	return keys, true
}

// maybeOption reads name = value. The name may have dots in it, or be a string.
func (p *parser) maybeOption() (Option, bool) {
	first := p.cursor()
	var parts []string
	for more := true; more; more = p.accept(".") {
		part, found := p.maybeLabel()
		if !found && parts == nil {
			return Option{}, false
		} else if !found {
			panic(p.expected("a name"))
		}
		parts = append(parts, part.Text)
	}
	name := Name{p.since(first), strings.Join(parts, ".")}
	p.expect("=")
	value := p.optionValue()
	return Option{p.since(first), name, value}, true
}

func (p *parser) optionValue() string {
	first := p.cursor()
	if (p.sees("TIMESTAMP") || p.sees("DATE")) && p.peek(1).isString() {
		p.next()
	}
	switch t := p.peek(0); {
	case p.seesInterval():
		return FormatDuration(p.interval().Nanos)
	case t.word == "-" && p.peek(1).class == number:
		p.next().role |= prefixRole
		return "-" + p.next().text
	case t.isNumber() && p.peek(1).class == plainWord:
		var value strings.Builder
		for p.peek(0).isNumber() || p.peek(0).class == plainWord {
			if p.cursor() > first && !p.touchesPrevious(p.cursor()) {
				value.WriteByte(' ')
			}
			value.WriteString(p.next().text)
		}
		p.keepAsWritten(first, p.cursor())
		return value.String()
	case t.isString() || t.isNumber() || t.isName() || t.class == reservedWord:
		return p.takeName().Text
	}
	panic(p.expected("a value"))
}

func (p *parser) touchesPrevious(i int) bool { return p.token(i-1).end == p.token(i).start }
