package lang

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// The limits keep every recursive pass over a tree, here and in the planner, within a small stack.
const (
	// MaxNesting bounds how deep brackets, subqueries, CASE and prefix operators may lie inside each other.
	MaxNesting = 256
	// MaxChain bounds the operators, joins and set operations that stand on top of each other,
	// as in a OR b OR c. It is wide enough for generated filters. Lists, such as that of IN, do not count.
	MaxChain = 5000
	// maxRepeated bounds the tokens that come of writing the x of x < ANY (a, b) out for each item.
	// Nesting that form would otherwise double the tree at each level.
	maxRepeated = 50_000
)

// Parse reads a script. lookup gives the value of each ${name}, and may be nil.
// An error is a *Diagnostic.
func Parse(file *File, lookup func(name string) (string, bool)) ([]Statement, error) {
	var statements []Statement
	err := parseScript(script{file: file, lookup: lookup}, func(s Statement, _ []token) {
		statements = append(statements, s)
	})
	if err != nil {
		return nil, err
	}
	return statements, nil
}

// script is the state of one run of a parser.
type script struct {
	file   *File
	lookup func(name string) (string, bool)
	// formatting leaves parameters in place.
	formatting bool

	tokens  []token // of the current statement, with EOF last
	lex     *lexer.PeekingLexer
	nesting int
	// properties are those that the statement reads.
	properties []string
	// height is that of the tallest chain of operators finished at this level of nesting.
	height int
	// repeated counts the tokens that writing operands out has added to the statement.
	repeated int
}

// parser is a participle grammar whose custom terms are bound to one script at a time.
//
// Statements, queries, windows and patterns are the rule structs of the grammar_*.go files, each
// with a build method that makes its node. Expressions are read by precedence climbing. Both give
// up by panicking with a *Diagnostic or a stuck, which attempt recovers.
type parser struct {
	script
	grammar *participle.Parser[grammar]
}

var parsers = sync.Pool{New: func() any { return newParser() }}

// grammar names the rules at which parsing may start.
type grammar struct {
	Statement *statementRule    `parser:"  @@"`
	Query     *queryRule        `parser:"| @@"`
	Over      *overRule         `parser:"| @@"`
	Event     *eventOperandRule `parser:"| @@"`
}

func newParser() *parser {
	p := &parser{}
	p.grammar = participle.MustBuild[grammar](
		participle.Lexer(vocabulary{}),
		// Any more lookahead makes nested brackets take exponential time, and blames the wrong token.
		participle.UseLookahead(0),
		define[Name](p, p.maybeName),
		define[bareAlias](p, p.maybeBareAlias),
		define[nameOrString](p, p.maybeNameOrString),
		define[label](p, p.maybeLabel),
		define[*Literal](p, p.maybeString),
		define[*Count](p, p.maybeCount),
		define[*Duration](p, p.maybeDuration),
		define[Type](p, p.maybeType),
		define[Option](p, p.maybeOption),
		define[Expr](p, p.maybeExpr),
		define[*Star](p, p.maybeStar),
		define[[]*Tuple](p, p.maybeRows),
		define[retainKeys](p, p.maybeRetainKeys),
		define[*Query](p, p.maybeQuery),
		define[*EventPattern](p, p.maybeEventOperand),
	)
	return p
}

// term is a T that a function reads for the grammar. Participle needs an interface type for that.
type term[T any] interface{ get() T }

type parsed[T any] struct{ value T }

func (p parsed[T]) get() T { return p.value }

// define makes read the parser of every term[T]. When it finds no T, it must consume nothing.
func define[T any](p *parser, read func() (T, bool)) participle.Option {
	return participle.ParseTypeWith(func(lex *lexer.PeekingLexer) (term[T], error) {
		outer := p.lex
		p.lex = lex
		value, found := read()
		p.lex = outer
		if !found {
			return nil, participle.NextMatch
		}
		return parsed[T]{value}, nil
	})
}

// valueOf returns what a term read, or the zero T if it was left out.
func valueOf[T any](t term[T]) (value T) {
	if t != nil {
		value = t.get()
	}
	return value
}

func valuesOf[T any](terms []term[T]) []T { return mapped(terms, term[T].get) }

func mapped[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// rule reads one rule of the grammar at the current token.
func rule[R any](p *parser) *R {
	production, err := participle.ParserForProduction[R](p.grammar)
	if err != nil {
		panic(err)
	}
	read, err := production.ParseFromLexer(p.lex, participle.AllowTrailing(true))
	if err != nil {
		// Without lookahead, the lexer is left on the token that nothing matched.
		panic(stuck{at: p.cursor()})
	}
	return read
}

// parseScript calls visit with each statement and its tokens, which are only lent.
func parseScript(s script, visit func(Statement, []token)) error {
	p := parsers.Get().(*parser)
	defer func() {
		p.script = script{}
		parsers.Put(p)
	}()
	p.script = s
	failure, refusal := attempt(func() {
		for offset := 0; offset < len(p.file.Text); {
			if offset = p.readStatement(offset); len(p.tokens) > 1 {
				visit(p.statement(), p.tokens)
			}
		}
	})
	if failure != nil {
		refusal = p.explain(*failure)
	}
	if refusal != nil {
		return refusal
	}
	return nil
}

// stuck says which token of the statement fits no rule, and what was expected if that is known.
type stuck struct {
	at       int
	expected string
}

func attempt(parse func()) (failure *stuck, refusal *Diagnostic) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stuck:
			failure = &r
		case *Diagnostic:
			refusal = r
		default:
			panic(r)
		}
	}()
	parse()
	return nil, nil
}

// statement parses all of p.tokens.
func (p *parser) statement() Statement {
	p.classifyBrackets()
	p.lex, _ = lexer.Upgrade(&feed{tokens: p.tokens}) // a feed never fails
	p.nesting, p.height, p.repeated, p.properties = 0, 0, 0, p.propertyNames()
	read := rule[statementRule](p)
	if p.peek(0).class != lexer.EOF {
		panic(stuck{at: p.cursor()})
	}
	return read.build(p)
}

// descend starts a level of nesting. Its result is for the matching ascend.
func (p *parser) descend() (outerHeight int) {
	if p.nesting++; p.nesting > MaxNesting {
		panic(tooDeep(p.spanOf(p.cursor())))
	}
	outerHeight, p.height = p.height, 0
	return outerHeight
}

func (p *parser) ascend(outerHeight int) {
	p.nesting--
	p.height = max(p.height, outerHeight)
}

// chain counts an operator, at a token, that takes all before it as its left side.
func (p *parser) chain(at int) {
	if p.height++; p.height > MaxChain {
		panic(ErrorAt(p.spanOf(at), "more than %d operators are chained here", MaxChain).
			WithHint("use IN (...) or a table for a long list of values"))
	}
}

func tooDeep(at Span) *Diagnostic {
	return ErrorAt(at, "this is nested more than %d levels deep", MaxNesting).WithHint("move a part of it into a view")
}

func (p *parser) cursor() int { return p.lex.Cursor() }

// token returns the token at an index, or EOF past the end.
func (p *parser) token(i int) *token { return &p.tokens[min(i, len(p.tokens)-1)] }

func (p *parser) peek(ahead int) *token { return p.token(p.cursor() + ahead) }

func (p *parser) next() *token {
	t := p.peek(0)
	p.lex.Next()
	return t
}

// sees reports whether these words or symbols come next.
func (p *parser) sees(words ...string) bool {
	for i, word := range words {
		if p.peek(i).word != word {
			return false
		}
	}
	return true
}

// accept consumes the words if they all come next.
func (p *parser) accept(words ...string) bool {
	if !p.sees(words...) {
		return false
	}
	for range words {
		p.next()
	}
	return true
}

func (p *parser) expect(words ...string) {
	for _, word := range words {
		if !p.accept(word) {
			panic(p.expected(spell(word)))
		}
	}
}

func (p *parser) expected(what string) stuck { return stuck{p.cursor(), what} }

// required reads something that must come next.
func required[T any](p *parser, what string, read func() (T, bool)) T {
	value, found := read()
	if !found {
		panic(p.expected(what))
	}
	return value
}

// extent is the range of tokens that a rule matched. Participle fills it in.
type extent struct{ Pos, EndPos lexer.Position }

func (e extent) first() int { return e.Pos.Offset }

func (p *parser) span(e extent) Span { return p.between(e.first(), e.EndPos.Offset) }

func (p *parser) spanOf(i int) Span { return p.between(i, i+1) }

// since spans from a token to the last one consumed.
func (p *parser) since(first int) Span { return p.between(first, p.cursor()) }

func (p *parser) between(first, past int) Span {
	return Span{p.file, p.token(first).start, p.token(past - 1).end}
}

// clauseSet refuses a second clause of one kind, where clauses may come in any order.
type clauseSet map[string]bool

func (seen clauseSet) add(p *parser, kind string, e extent) {
	if seen[kind] {
		panic(ErrorAt(p.span(e), "%s is given twice", kind))
	}
	seen[kind] = true
}
