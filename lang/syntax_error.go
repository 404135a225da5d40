package lang

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// A syntax error is explained by parsing the statement again with other tokens in the place of
// the one that did not fit, so the messages cannot drift from the grammar.
const (
	// maxProbedTokens bounds the statements on which every keyword is tried.
	maxProbedTokens = 2000
	// maxListed is the longest list of expected tokens that is still a help.
	maxListed = 12
	// typoReach is how many words back a misspelt keyword may lie, having passed for a name or an alias.
	typoReach = 4
)

func (p *parser) explain(failure stuck) *Diagnostic {
	at := p.spanOf(failure.at)
	if d := p.knownMistake(failure.at); d != nil {
		return d
	}
	if d := p.misspeltKeyword(failure.at); d != nil {
		return d
	}
	expected := failure.expected
	if expected == "" {
		expected = p.expectations(failure.at)
	}
	t := p.token(failure.at)
	d := ErrorAt(at, "unexpected %s", describe(t, at))
	if expected != "" {
		d = ErrorAt(at, "expected %s, found %s", expected, describe(t, at))
	} else if t.class == quotedText {
		d.Message = "unexpected string"
	} else if t.class == lexer.EOF {
		d.Message = "the statement ends too soon"
	}
	switch {
	case failure.at == 0:
	case startsStatement(t.word) && p.fits(failure.at, token{class: lexer.EOF}):
		d.Hint = "is a `;` missing before it?"
	case p.token(failure.at-1).word == "," && t.class != number:
		d.Hint = "is the `,` before it one too many?"
		if t.class == reservedWord && t.word != "FROM" && t.word != "WHERE" {
			d.Hint = reservedHint(t)
		}
	case t.class == reservedWord && p.reach(failure.at, probeName, true) > failure.at+1:
		d.Hint = reservedHint(t)
	}
	return d
}

func reservedHint(t *token) string {
	return t.word + " is a reserved word; as a name it needs backticks"
}

func describe(t *token, at Span) string {
	switch t.class {
	case lexer.EOF:
		return "the end of the statement"
	case quotedText:
		return "a string" // its content may be a secret
	case quotedName:
		return at.Source()
	}
	return "`" + at.Source() + "`"
}

// spell writes a keyword or a symbol for a message.
func spell(word string) string {
	if wordLength(word) > 0 {
		return word
	}
	return "`" + word + "`"
}

// knownMistake recognises what other dialects write.
func (p *parser) knownMistake(i int) *Diagnostic {
	at := p.spanOf(i)
	switch word := p.token(i).word; {
	case word == "==":
		return ErrorAt(at, "unexpected `==`").WithHint("compare with =")
	case word == "&&":
		return ErrorAt(at, "unexpected `&&`").WithHint("write AND")
	case word == "$" && p.token(i+1).word == "{":
		return ErrorAt(at, "this is not a valid parameter").WithHint("write ${name}, with no spaces")
	case word == "QUALIFY":
		return ErrorAt(at, "QUALIFY is not supported").WithHint("filter a subquery with WHERE")
	case word == "WITH" && (p.token(i+1).word == "ROLLUP" || p.token(i+1).word == "CUBE"):
		return severalGroupings(at, "WITH "+p.token(i+1).word)
	case word == "SETS" && i > 0 && p.token(i-1).word == "GROUPING":
		return severalGroupings(p.spanOf(i-1), "GROUPING SETS")
	case i > 0 && p.token(i-1).word == "RECURSIVE":
		return ErrorAt(p.spanOf(i-1), "WITH RECURSIVE is not supported")
	case word == "AS" && p.token(0).word == "CREATE" && i > 2 &&
		(p.token(i-2).word == "STREAM" || p.token(i-2).word == "TABLE"):
		return ErrorAt(at, "a stream or a table cannot be created from a query").WithHint("use CREATE VIEW name AS ...")
	}
	return nil
}

func severalGroupings(at Span, form string) *Diagnostic {
	return ErrorAt(at, "%s is not supported", form).
		WithHint("write a SELECT for each grouping, with NULL for the columns that it leaves out, and join them with UNION ALL")
}

// misspeltKeyword looks for a word at or shortly before an index that, as a similar keyword,
// takes the parser further.
func (p *parser) misspeltKeyword(at int) (d *Diagnostic) {
	if len(p.tokens) > maxProbedTokens {
		return nil
	}
	furthest := at + 1
	for i := at; i >= max(0, at-typoReach); i-- {
		t := p.token(i)
		if t.class != plainWord {
			continue
		}
		for _, keyword := range similar(t.word, keywords()) {
			reach := p.reach(i, probeWord(keyword), true)
			if reach > furthest || reach == furthest && d == nil && i == at {
				furthest = reach
				d = ErrorAt(p.spanOf(i), "unexpected `%s`", t.text).WithHint(suggest(keyword))
			}
		}
	}
	return d
}

var (
	probeName   = token{class: quotedName, text: "x"}
	probeNumber = token{class: number, literal: NumberLiteral, text: "1"}
	probeString = token{class: quotedText, literal: StringLiteral, text: "1"}
)

func probeWord(word string) token {
	t := token{class: plainWord, word: word, text: word}
	if isReserved(word) {
		t.class = reservedWord
	} else if wordLength(word) == 0 {
		t.class = symbol
	}
	return t
}

// reach parses the statement with another token at an index, and returns the index at which it
// then fails, or one past EOF.
func (p *parser) reach(at int, replacement token, keepRest bool) int {
	original := p.tokens
	defer func() { p.tokens = original }()
	replacement.start, replacement.end = original[at].start, original[at].end
	rest := original[len(original)-1:]
	if keepRest && at < len(original)-1 {
		rest = original[at+1:]
	}
	p.tokens = slices.Concat(original[:at], []token{replacement}, rest)
	failure, refusal := attempt(func() { p.statement() })
	switch {
	case failure != nil:
		return failure.at
	case refusal != nil && refusal.Span.Start == replacement.start:
		return at
	case refusal != nil:
		return at + 1
	}
	return len(original) + 1
}

func (p *parser) fits(at int, t token) bool { return p.reach(at, t, false) > at }

// expectations says what may stand at an index, or "" if too much may.
func (p *parser) expectations(at int) string {
	fitsWord := func(word string) bool { return p.fits(at, probeWord(word)) }
	name, numeral := p.fits(at, probeName), p.fits(at, probeNumber)
	switch {
	case p.fits(at, token{class: lexer.EOF}):
		return ""
	case fitsWord("ADVANCE") && !name:
		return "a statement, such as SELECT, CREATE or INSERT"
	case numeral && fitsWord("CASE"):
		return "an expression"
	case fitsWord("SELECT") && !fitsWord("THEN"):
		if p.token(0).word == "INSERT" && p.token(at-1).word != "(" {
			return "VALUES or a query"
		}
		return "a query"
	case !name && fitsWord("BIGINT"):
		return "a type"
	}
	// A word such as ORDER passes for an alias before some tokens, but that is not what was meant.
	afterClauseWord := at > 0 && startsClause(p.token(at-1).word) && !fitsWord("||")
	fitting := func(words ...string) (found []string) {
		for _, word := range words {
			if (!afterClauseWord || !followsAlias(word)) && fitsWord(word) {
				found = append(found, spell(word))
			}
		}
		return found
	}
	closers := fitting(")", "]", "}")
	if closers != nil {
		return listed(append(fitting(","), closers...))
	}
	// Where an alias or an operator may come, so much fits that a list would say nothing.
	if name && fitsWord("AS") || fitsWord("||") {
		return listed(fitting("ON", "USING"))
	}
	var choices []string
	if name {
		choices = append(choices, "a name")
	}
	if numeral {
		choices = append(choices, "a number")
	}
	if p.fits(at, probeString) && !fitsWord("THEN") {
		choices = append(choices, "a string in quotes")
	}
	if !name && len(p.tokens) <= maxProbedTokens {
		choices = append(choices, fitting(keywords()...)...)
	}
	if choices = append(choices, fitting("(", "=", ",")...); len(choices) > maxListed {
		return ""
	}
	return listed(choices)
}

func listed(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
