// Package selector parses JMS message selectors.
package selector

import (
	"github.com/weir-cql/weir/lang"
)

// The limits of one selector.
const (
	// MaxLength is in bytes.
	MaxLength = 1 << 20
	// MaxOperators does not count the items of IN.
	MaxOperators = 5000
	// MaxNesting bounds brackets, NOT and signs inside each other.
	MaxNesting = lang.MaxNesting
)

// Op says what a Node is. A comparison and an arithmetic operator are their symbols.
type Op string

// The operations. BETWEEN and the forms with NOT are written out as JMS defines them.
const (
	Literal    Op = "literal"    // Value, of Kind
	Identifier Op = "identifier" // the property Name
	And        Op = "AND"        // of two or more Args
	Or         Op = "OR"
	Not        Op = "NOT"
	IsNull     Op = "IS NULL"
	In         Op = "IN"   // an identifier and strings
	Like       Op = "LIKE" // an identifier, a pattern and an escape character, which may be empty

	Equal, Unequal, Less, AtMost, Greater, AtLeast Op = "=", "<>", "<", "<=", ">", ">="
	Add, Subtract, Multiply, Divide                Op = "+", "-", "*", "/"
)

// Compares reports whether the operation is one of the six comparisons.
func (o Op) Compares() bool {
	return o == Equal || o == Unequal || o == Less || o == AtMost || o == Greater || o == AtLeast
}

// Node is a selector, or a part of one. It is never changed, and may have several parents.
type Node struct {
	Op   Op
	Args []*Node
	// Kind is Boolean, BigInt, Double or Varchar. Arithmetic has Double, and an identifier Null.
	Kind  lang.Kind
	Value lang.Value
	Name  string
	// at is the offset at which the node's text starts.
	at int
}

// Visit calls visit for n and all below it.
func (n *Node) Visit(visit func(*Node)) {
	visit(n)
	for _, arg := range n.Args {
		arg.Visit(visit)
	}
}

// Names lists the properties that some selectors read, each once.
func Names(selectors ...*Node) []string {
	var names []string
	seen := map[string]bool{}
	for _, s := range selectors {
		s.Visit(func(n *Node) {
			if n.Op == Identifier && !seen[n.Name] {
				names, seen[n.Name] = append(names, n.Name), true
			}
		})
	}
	return names
}

// Error says why a text is no selector.
type Error struct {
	// Offset is in bytes from the selector's start.
	Offset        int
	Message, Hint string
}

func (e *Error) Error() string { return e.Message }

// Parse reads a selector. An empty one is TRUE. An error is an *Error.
func Parse(text string) (root *Node, err error) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case *Error:
			root, err = nil, stopped
		default:
			panic(stopped)
		}
	}()
	p := &parser{text: text}
	if len(text) > MaxLength {
		p.fail(0, "", "the selector is longer than %d MiB", MaxLength>>20)
	}
	if p.advance(); p.word == end {
		return &Node{Op: Literal, Kind: lang.Boolean, Value: lang.Value{Int: 1}}, nil
	}
	root = p.disjunction()
	if p.word != end {
		p.unexpected("an operator or the end")
	}
	return p.condition(root), nil
}

// Calculate applies + - * or / as Java does, where longs wrap. A long's divisor must not be 0.
func Calculate[T int64 | float64](symbol byte, x, y T) T {
	switch symbol {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	}
	return x / y
}
