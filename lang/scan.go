package lang

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// TokenKind is the class of a token.
type TokenKind uint8

// The classes of token.
const (
	NameToken TokenKind = iota
	KeywordToken
	QuotedNameToken
	NumberToken
	StringToken
	ParameterToken
	SymbolToken
	CommentToken
	InvalidToken
)

// Token is a range of bytes of one class.
type Token struct {
	Kind       TokenKind
	Start, End int
	// Unclosed marks a string, quoted name or comment that runs to the end of the text.
	Unclosed bool
}

// Tokens splits any text into tokens, leaving out white space. A word is a KeywordToken
// if Keywords has it, even where it serves as a name.
func Tokens(text string) []Token {
	var tokens []Token
	for t, ok := scan(text, 0); ok; t, ok = scan(text, t.End) {
		if t.Kind == NameToken && isKeyword(upper(text[t.Start:t.End])) {
			t.Kind = KeywordToken
		}
		tokens = append(tokens, t)
	}
	return tokens
}

const byteOrderMark = '\uFEFF'

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark || r == '\u200B' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// scan finds the first token at or after an offset. Every word is a NameToken.
func scan(text string, offset int) (t Token, found bool) {
	rest := strings.TrimLeftFunc(text[offset:], isSpace)
	if rest == "" {
		return Token{}, false
	}
	kind, length := classify(rest)
	t = Token{Kind: kind, Start: len(text) - len(rest), End: len(text), Unclosed: length == unclosed}
	if !t.Unclosed {
		t.End = t.Start + length
	}
	return t, true
}

// unclosed is the length of a token that has no end.
const unclosed = -1

func classify(s string) (kind TokenKind, length int) {
	if n := wordLength(s); n > 0 {
		return NameToken, n
	}
	if n := numberLength(s); n > 0 {
		if wordLength(s[n:]) == 1 && strings.IndexByte(numberSuffixes, s[n]) >= 0 {
			n++
		}
		return NumberToken, n
	}
	if n := parameterLength(s); n > 0 {
		return ParameterToken, n
	}
	switch s[:min(2, len(s))] {
	case "--":
		if n := strings.IndexAny(s, "\r\n"); n >= 0 {
			return CommentToken, n
		}
		return CommentToken, len(s)
	case "/*":
		if n := strings.Index(s[2:], "*/"); n >= 0 {
			return CommentToken, n + len("/**/")
		}
		return CommentToken, unclosed
	case "->", "!~":
		if strings.HasPrefix(s, "->>") || strings.HasPrefix(s, "!~*") {
			return SymbolToken, 3
		}
		return SymbolToken, 2
	case "<=", ">=", "<>", "!=", "^=", "==", "||", "&&", "::", ":=", "~*":
		return SymbolToken, 2
	}
	switch s[0] {
	case '\'', '"':
		return StringToken, quotedLength(s)
	case '`':
		return QuotedNameToken, quotedLength(s)
	case '(', ')', '[', ']', '{', '}', ',', ';', '.', '+', '-', '*', '/', '%', '=', '<', '>', '|', '?', '^', '$', '~':
		return SymbolToken, 1
	}
	_, n := utf8.DecodeRuneInString(s)
	return InvalidToken, n
}

func wordLength(s string) int {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r) && !unicode.IsMark(r)) {
			return i
		}
	}
	return len(s)
}

// numberSuffixes are Oracle's marks of a long, a float and a double.
const numberSuffixes = "lLfFdD"

// numberLength measures a leading number that has no sign or suffix.
func numberLength(s string) int {
	digitsFrom := func(i int) int {
		for i < len(s) && isDigit(s[i]) {
			i++
		}
		return i
	}
	n := digitsFrom(0)
	if n < len(s) && s[n] == '.' {
		if end := digitsFrom(n + 1); end > 1 {
			n = end
		}
	}
	if n == 0 || n+1 >= len(s) || s[n] != 'e' && s[n] != 'E' {
		return n
	}
	exponent := n + 1
	if s[exponent] == '+' || s[exponent] == '-' {
		exponent++
	}
	if end := digitsFrom(exponent); end > exponent {
		return end
	}
	return n
}

// parameterLength measures a leading ${name}.
func parameterLength(s string) int {
	if !strings.HasPrefix(s, "${") {
		return 0
	}
	n := strings.IndexFunc(s[2:], func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' && r != '-'
	})
	if n <= 0 || s[2+n] != '}' {
		return 0
	}
	return n + len("${}")
}

// quotedLength measures text in quotes, where a doubled quote stands for one.
func quotedLength(s string) int {
	for i := 1; i < len(s); i++ {
		if s[i] != s[0] {
			continue
		}
		if i++; i == len(s) || s[i] != s[0] {
			return i
		}
	}
	return unclosed
}
