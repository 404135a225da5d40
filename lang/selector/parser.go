package selector

import (
	"unicode/utf8"

	"github.com/weir-cql/weir/lang"
)

func (p *parser) accept(word string) bool {
	found := p.word == word
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(word, spelt string) {
	if !p.accept(word) {
		p.unexpected(spelt)
	}
}

func (p *parser) unexpected(expected string) {
	found, hint := "`"+p.text[p.at:p.next]+"`", ""
	switch {
	case p.word == end:
		found = end
	case p.word == "NULL":
		hint = "test for it with IS NULL or IS NOT NULL"
	case p.leaf != nil && p.leaf.Kind == lang.Varchar:
		found = "a string"
	case p.leaf != nil && p.leaf.Op == Identifier:
		hint = lang.DidYouMean(p.leaf.Name, keywords)
	}
	p.fail(p.at, hint, "expected %s, found %s", expected, found)
}

func (p *parser) join(op Op, kind lang.Kind, args ...*Node) *Node {
	if p.operators++; p.operators > MaxOperators {
		p.fail(p.at, "use IN (...) for a long list of strings", "the selector has more than %d operators", MaxOperators)
	}
	return &Node{Op: op, Kind: kind, Args: args, at: args[0].at}
}

func (p *parser) test(op Op, args ...*Node) *Node { return p.join(op, lang.Boolean, args...) }

func (p *parser) nested(read func() *Node) *Node {
	if p.nesting++; p.nesting > MaxNesting {
		p.fail(p.at, "", "the selector is nested more than %d levels deep", MaxNesting)
	}
	defer func() { p.nesting-- }()
	return read()
}

func describe(kind lang.Kind) string {
	switch kind {
	case lang.Boolean:
		return "a condition"
	case lang.Varchar:
		return "a string"
	}
	return "a number"
}

func (p *parser) condition(n *Node) *Node {
	if n.Kind != lang.Boolean && n.Op != Identifier {
		p.fail(n.at, "compare it with something", "expected a condition, found %s", describe(n.Kind))
	}
	return n
}

func (p *parser) numeric(n *Node) *Node {
	if !n.Kind.Numeric() && n.Op != Identifier {
		p.fail(n.at, "strings and booleans are compared only with = and <>", "expected a number, found %s", describe(n.Kind))
	}
	return n
}

func (p *parser) disjunction() *Node { return p.connected(Or, p.conjunction) }
func (p *parser) conjunction() *Node { return p.connected(And, p.negation) }

func (p *parser) connected(op Op, read func() *Node) *Node {
	parts := []*Node{read()}
	for p.accept(string(op)) {
		p.condition(parts[0])
		parts = append(parts, p.condition(read()))
		p.test(op, parts[0]) // counts the operator
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &Node{Op: op, Kind: lang.Boolean, Args: parts, at: parts[0].at}
}

func (p *parser) negation() *Node {
	if p.accept("NOT") {
		return p.test(Not, p.condition(p.nested(p.negation)))
	}
	return p.comparison()
}

func (p *parser) comparison() *Node {
	left := p.sum()
	if op := Op(p.word); op.Compares() {
		p.advance()
		right := p.sum()
		if op != Equal && op != Unequal {
			return p.test(op, p.numeric(left), p.numeric(right))
		}
		return p.test(op, left, right)
	}
	is := p.accept("IS")
	negated := p.accept("NOT")
	var test *Node
	switch {
	case is:
		p.expect("NULL", "NULL")
		test = p.test(IsNull, p.named(left, "IS NULL"))
	case p.accept("BETWEEN"):
		return p.between(p.numeric(left), negated)
	case p.accept("IN"):
		test = p.in(p.named(left, "IN"))
	case p.accept("LIKE"):
		test = p.like(p.named(left, "LIKE"))
	case negated:
		p.unexpected("BETWEEN, IN or LIKE")
	default:
		return left
	}
	if negated {
		return p.test(Not, test)
	}
	return test
}

func (p *parser) named(n *Node, test string) *Node {
	if n.Op != Identifier {
		p.fail(n.at, "", "%s needs a property's name before it", test)
	}
	return n
}

func (p *parser) between(value *Node, negated bool) *Node {
	low := p.numeric(p.sum())
	p.expect("AND", "AND")
	high := p.numeric(p.sum())
	if negated {
		return p.test(Or, p.test(Less, value, low), p.test(Greater, value, high))
	}
	return p.test(And, p.test(AtLeast, value, low), p.test(AtMost, value, high))
}

func (p *parser) string() *Node {
	text := p.leaf
	if text == nil || text.Kind != lang.Varchar {
		p.unexpected("a string")
	}
	p.advance()
	return text
}

func (p *parser) in(name *Node) *Node {
	p.expect("(", "`(`")
	args := []*Node{name}
	for more := true; more; more = p.accept(",") {
		if p.leaf != nil && p.leaf.Kind.Numeric() {
			p.fail(p.at, "for numbers, write n = 1 OR n = 2", "IN takes only strings")
		}
		args = append(args, p.string())
	}
	p.expect(")", "`,` or `)`")
	return p.test(In, args...)
}

func (p *parser) like(name *Node) *Node {
	pattern, escape := p.string(), &Node{Op: Literal, Kind: lang.Varchar}
	if p.accept("ESCAPE") {
		if escape = p.string(); utf8.RuneCountInString(escape.Value.Text) != 1 {
			p.fail(escape.at, "", "ESCAPE takes one character")
		}
	}
	return p.test(Like, name, pattern, escape)
}

func (p *parser) sum() *Node     { return p.arithmetic(Add, Subtract, p.product) }
func (p *parser) product() *Node { return p.arithmetic(Multiply, Divide, p.signed) }

func (p *parser) arithmetic(one, other Op, read func() *Node) *Node {
	left := read()
	for op := Op(p.word); op == one || op == other; op = Op(p.word) {
		p.advance()
		left = p.join(op, lang.Double, p.numeric(left), p.numeric(read()))
	}
	return left
}

// signed writes a sign as a multiplication, which for Java's numbers is the same.
func (p *parser) signed() *Node {
	sign := &Node{Op: Literal, Kind: lang.BigInt, Value: lang.Value{Int: 1}, at: p.at}
	if p.accept("-") {
		sign.Value.Int = -1
	} else if !p.accept("+") {
		return p.primary()
	}
	n := p.numeric(p.nested(p.signed))
	if n.Op != Literal {
		return p.join(Multiply, lang.Double, sign, n)
	}
	sign.Kind, sign.Value = n.Kind, lang.Value{Int: n.Value.Int * sign.Value.Int, Float: n.Value.Float * float64(sign.Value.Int)}
	return sign
}

func (p *parser) primary() *Node {
	n := p.leaf
	switch {
	case p.accept("("):
		n = p.nested(p.disjunction)
		p.expect(")", "`)`")
		return n
	case p.word == "TRUE":
		n = &Node{Op: Literal, Kind: lang.Boolean, Value: lang.Value{Int: 1}, at: p.at}
	case p.word == "FALSE":
		n = &Node{Op: Literal, Kind: lang.Boolean, at: p.at}
	case n == nil:
		p.unexpected("a name or a value")
	}
	p.advance()
	return n
}
