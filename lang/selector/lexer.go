package selector

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir-cql/weir/lang"
)

// The tokens that are neither keywords nor symbols.
const (
	end     = "the end"
	operand = "an operand"
)

var keywords = []string{"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}

type parser struct {
	text string
	// The current token is text[at:next]. Word is a keyword in upper case or a symbol, and leaf an operand.
	at, next int
	word     string
	leaf     *Node

	nesting, operators int
}

func (p *parser) fail(at int, hint, format string, args ...any) {
	panic(&Error{Offset: at, Message: fmt.Sprintf(format, args...), Hint: hint})
}

func startsName(r rune) bool {
	return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc)
}

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (p *parser) advance() {
	rest := strings.TrimLeft(p.text[p.next:], " \t\f\r\n")
	p.at = len(p.text) - len(rest)
	p.word, p.leaf = operand, nil
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		p.word, p.next = end, p.at
	case first == '\'':
		p.readString()
	case isDigit(rest[0]) || first == '.' && len(rest) > 1 && isDigit(rest[1]):
		p.readNumber(rest)
	case startsName(first):
		p.next = len(p.text) - len(strings.TrimLeftFunc(rest, continuesName))
		name := p.text[p.at:p.next]
		// Equal lengths keep out letters such as ſ, whose upper case is ASCII.
		if word := strings.ToUpper(name); len(word) == len(name) && slices.Contains(keywords, word) {
			p.word = word
		} else {
			p.leaf = &Node{Op: Identifier, Name: name, at: p.at}
		}
	default:
		p.readSymbol(rest, first)
	}
}

var foreignSymbols = [][2]string{
	{"!=", "write <>"}, {"==", "compare with ="}, {"&&", "write AND"}, {"||", "write OR"},
	{`"`, "a selector's strings are in single quotes"}, {"`", "a selector's names take no quotes"},
	{".", "a selector reads only top-level fields; filter on nested ones with WHERE"},
}

func (p *parser) readSymbol(rest string, first rune) {
	for _, foreign := range foreignSymbols {
		if strings.HasPrefix(rest, foreign[0]) {
			p.fail(p.at, foreign[1], "unexpected `%s`", foreign[0])
		}
	}
	for _, symbol := range []string{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","} {
		if strings.HasPrefix(rest, symbol) {
			p.word, p.next = symbol, p.at+len(symbol)
			return
		}
	}
	p.fail(p.at, "", "unexpected character %q", first)
}

func (p *parser) readString() {
	for p.next = p.at; p.next < len(p.text) && p.text[p.next] == '\''; {
		length := strings.IndexByte(p.text[p.next+1:], '\'')
		if length < 0 {
			p.fail(p.at, "end it with ', and write '' for a quote inside it", "this string is never closed")
		}
		p.next += length + 2
	}
	content := strings.ReplaceAll(p.text[p.at+1:p.next-1], "''", "'")
	p.leaf = &Node{Op: Literal, Kind: lang.Varchar, Value: lang.Value{Text: content}, at: p.at}
}

// readNumber takes all that clings to a number, so that 1a is one bad token.
func (p *parser) readNumber(rest string) {
	exponents := "eE"
	if strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X") {
		exponents = "pP"
	}
	length := len(rest)
	for i, r := range rest {
		if !continuesName(r) && r != '.' && (r != '+' && r != '-' || !strings.Contains(exponents, rest[i-1:i])) {
			length = i
			break
		}
	}
	// A minus is the token before, if it is the last thing before.
	negated := strings.HasSuffix(strings.TrimRight(p.text[:p.at], " \t\f\r\n"), "-")
	kind, value, err := number(rest[:length], negated)
	if errors.Is(err, strconv.ErrRange) {
		p.fail(p.at, "", "this number is out of range")
	} else if err != nil {
		p.fail(p.at, "numbers are written as in Java, where a leading 0 means octal; a name cannot start with a digit", "this is not a number")
	}
	p.next, p.leaf = p.at+length, &Node{Op: Literal, Kind: kind, Value: value, at: p.at}
}

// number reads one of Java's literals. Every exact one is a long.
func number(text string, negated bool) (kind lang.Kind, value lang.Value, err error) {
	text = strings.ToLower(text)
	hex := strings.HasPrefix(text, "0x")
	if hex && strings.Contains(text, "p") || !hex && strings.ContainsAny(text, ".efd") {
		digits, size := strings.TrimSuffix(text, "d"), 64
		if strings.HasSuffix(text, "f") {
			digits, size = text[:len(text)-1], 32
		}
		value.Float, err = strconv.ParseFloat(digits, size)
		return lang.Double, value, err
	}
	if strings.HasPrefix(text, "0o") {
		return kind, value, strconv.ErrSyntax
	}
	bits, err := strconv.ParseUint(strings.TrimSuffix(text, "l"), 0, 64)
	if decimal := text[0] != '0'; err == nil && decimal && (bits > 1<<63 || bits == 1<<63 && !negated) {
		err = strconv.ErrRange
	}
	return lang.BigInt, lang.Value{Int: int64(bits)}, err
}
