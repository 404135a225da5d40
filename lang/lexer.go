package lang

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// The types of token that the grammar tells apart.
const (
	plainWord lexer.TokenType = iota + 1
	reservedWord
	quotedName
	number
	quotedText
	parameter
	symbol
	openQuery // a ( that holds a query
	openItems // the ( of SELECT ISTREAM(a, b) FROM
)

// token is a Token of the statement being parsed, with its meaning worked out.
type token struct {
	start, end int
	class      lexer.TokenType
	// word is a symbol, or a word in upper case. Other tokens have none, so they never match a keyword.
	word string
	// text is the content of a name or a literal, with parameters filled in.
	text    string
	literal LiteralKind
	// unresolved marks text that still has a parameter in it, as it does for the formatter.
	unresolved bool
	role       role
}

func (t *token) isName() bool   { return t.class == plainWord || t.class == quotedName }
func (t *token) isString() bool { return t.class == quotedText || t.class == parameter }
func (t *token) isNumber() bool { return t.class == number || t.class == parameter }

// vocabulary names the token types for participle, which is handed tokens and never lexes.
type vocabulary struct{ lexer.Definition }

func (vocabulary) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Word": plainWord, "Name": quotedName, "Number": number, "String": quotedText,
		"Parameter": parameter, "OpenQuery": openQuery, "OpenItems": openItems,
	}
}

// feed hands tokens to participle. The Offset of each is its index in the statement.
type feed struct {
	tokens []token
	next   int
}

func (f *feed) Next() (lexer.Token, error) {
	t := &f.tokens[f.next]
	f.next++
	return lexer.Token{Type: t.class, Value: t.word, Pos: lexer.Position{Offset: f.next - 1}}, nil
}

// readStatement lexes from an offset to the next semicolon, which becomes the EOF token.
// It returns the offset after that.
func (p *parser) readStatement(offset int) int {
	text := p.file.Text
	p.tokens = p.tokens[:0]
	lastEnd := offset
	for t, ok := scan(text, offset); ok; t, ok = scan(text, t.End) {
		switch {
		case t.Unclosed:
			p.refuseUnclosed(t)
		case text[t.Start] == ';':
			p.tokens = append(p.tokens, token{start: t.Start, end: t.End, class: lexer.EOF})
			return t.End
		case t.Kind != CommentToken:
			p.tokens = append(p.tokens, p.interpret(t))
			lastEnd = t.End
		}
	}
	p.tokens = append(p.tokens, token{start: lastEnd, end: lastEnd, class: lexer.EOF})
	return len(text)
}

func (p *parser) interpret(scanned Token) token {
	at := Span{p.file, scanned.Start, scanned.End}
	source := at.Source()
	t := token{start: at.Start, end: at.End, text: source}
	if !utf8.ValidString(source) {
		panic(ErrorAt(at, "this text is not UTF-8").WithHint("save the script as UTF-8"))
	}
	switch scanned.Kind {
	case NameToken:
		t.class, t.word = plainWord, upper(source)
		if isReserved(t.word) {
			t.class = reservedWord
		}
	case QuotedNameToken:
		t.class, t.text = quotedName, unquote(source[1:len(source)-1], "`")
		if t.text == "" {
			panic(ErrorAt(at, "a name cannot be empty"))
		}
	case NumberToken:
		t.class, t.literal = number, NumberLiteral
	case StringToken:
		t.class, t.literal = quotedText, StringLiteral
		if source[0] == '"' {
			t.literal = QuotedLiteral
		}
		t.text, t.unresolved = p.stringContent(at)
	case ParameterToken:
		t.class, t.literal, t.unresolved = parameter, ParameterLiteral, p.formatting
		if !p.formatting {
			t.text = p.parameterValue(at)
			t.literal = literalKindOf(t.text)
		}
	case SymbolToken:
		t.class, t.word = symbol, source
	default:
		panic(strayCharacter(at))
	}
	return t
}

func unquote(content, quote string) string {
	if !strings.Contains(content, quote) {
		return content
	}
	return strings.ReplaceAll(content, quote+quote, quote)
}

// stringContent unquotes a string and fills in its parameters. Their values are never read again.
func (p *parser) stringContent(at Span) (content string, unresolved bool) {
	text := p.file.Text[:at.End-1]
	quote := text[at.Start : at.Start+1]
	var filled strings.Builder
	done := at.Start + 1
	for i := done; i < len(text); i++ {
		n := parameterLength(text[i:])
		if n == 0 {
			continue
		}
		if unresolved = p.formatting; unresolved {
			break
		}
		filled.WriteString(unquote(text[done:i], quote))
		filled.WriteString(p.parameterValue(Span{p.file, i, i + n}))
		done = i + n
	}
	return filled.String() + unquote(text[done:], quote), unresolved
}

func (p *parser) parameterValue(at Span) string {
	name := p.file.Text[at.Start+len("${") : at.End-len("}")]
	if p.lookup != nil {
		if value, ok := p.lookup(name); ok {
			return value
		}
	}
	panic(ErrorAt(at, "the parameter `%s` has no value", name).
		WithHint("pass --param " + name + "=VALUE, or set " + name + " in the environment"))
}

// literalKindOf says what the value of a bare parameter reads as.
func literalKindOf(value string) LiteralKind {
	if _, digits := cutSign(value); digits != "" && numberLength(digits) == len(digits) {
		return NumberLiteral
	}
	if word := upper(value); word == "TRUE" || word == "FALSE" {
		return BooleanLiteral
	}
	return StringLiteral
}

func cutSign(text string) (negative bool, rest string) {
	if rest, negative = strings.CutPrefix(text, "-"); negative {
		return true, rest
	}
	return false, strings.TrimPrefix(text, "+")
}

func (p *parser) refuseUnclosed(t Token) {
	at := Span{p.file, t.Start, t.Start + 1}
	switch t.Kind {
	case CommentToken:
		panic(ErrorAt(at, "this comment is never closed").WithHint("end it with */"))
	case QuotedNameToken:
		panic(ErrorAt(at, "this quoted name is never closed").WithHint("end it with a backtick"))
	}
	quote := at.Source()
	panic(ErrorAt(at, "this string is never closed").
		WithHint("end it with " + quote + ", and write " + quote + quote + " for a quote inside it"))
}

func strayCharacter(at Span) *Diagnostic {
	r, _ := utf8.DecodeRuneInString(at.Source())
	if strings.ContainsRune("‘’‚‛“”„‟", r) {
		return ErrorAt(at, "%c is a curly quote", r).WithHint("write strings in straight quotes: 'text'")
	}
	if !unicode.IsGraphic(r) {
		return ErrorAt(at, "unexpected character %U", r)
	}
	d := ErrorAt(at, "unexpected character `%c`", r)
	switch r {
	case '#':
		d.Hint = "a comment starts with --"
	case '@':
		d.Hint = "Java and cartridge functions are not available; a name with @ in it needs backticks"
	case '\\':
		d.Hint = "a backslash escapes nothing; write '' for a quote inside a string. Commands such as \\help work only in the REPL on a terminal"
	case '!':
		d.Hint = "write NOT to negate a condition"
	case '–', '—', '−':
		d.Hint = "write a plain - for minus, and -- to start a comment"
	}
	return d
}
