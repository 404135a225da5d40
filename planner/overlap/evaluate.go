package overlap

import (
	"regexp"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
)

// outcomes is the set of truth values that a condition may still have.
type outcomes uint8

const (
	no outcomes = 1 << iota
	unknown
	yes
	open = no | unknown | yes
)

func truth(holds bool) outcomes {
	if holds {
		return yes
	}
	return no
}

func (o outcomes) not() outcomes { return o&unknown | o&no<<2 | o&yes>>2 }

// and takes the lesser of any two outcomes.
func (o outcomes) and(other outcomes) (both outcomes) {
	for _, least := range []outcomes{no, unknown, yes} {
		if (o|other)&least != 0 && o >= least && other >= least {
			both |= least
		}
	}
	return both
}

// judge evaluates a condition on the properties that have been chosen so far.
func (p *Prover) judge(n *selector.Node) outcomes {
	p.steps--
	switch n.Op {
	case selector.Not:
		return p.judge(n.Args[0]).not()
	case selector.And, selector.Or:
		all := yes
		for _, arg := range n.Args {
			if n.Op == selector.Or {
				all = all.and(p.judge(arg).not())
			} else {
				all = all.and(p.judge(arg))
			}
		}
		if n.Op == selector.Or {
			return all.not()
		}
		return all
	case selector.Literal, selector.Identifier:
		if v, chosen := p.value(n); !chosen {
			return open
		} else if v.Kind == lang.Boolean {
			return truth(v.Int != 0)
		}
		return unknown
	}
	a, chosen := p.value(n.Args[0])
	b := a
	if chosen && n.Op.Compares() {
		b, chosen = p.value(n.Args[1])
	}
	switch {
	case !chosen:
		return open
	case n.Op == selector.IsNull:
		return truth(a.Kind == lang.Null)
	case a.Kind == lang.Null || b.Kind == lang.Null:
		return unknown
	case n.Op.Compares():
		return truth(compare(n.Op, a, b))
	}
	return truth(a.Kind == lang.Varchar && p.textTest(n)(a.Text))
}

func (p *Prover) value(n *selector.Node) (v Value, chosen bool) {
	switch p.steps--; {
	case n.Op == selector.Literal:
		return Value{n.Kind, n.Value}, true
	case n.Op == selector.Identifier:
		v, chosen = p.message[n.Name]
		return v, chosen
	case n.Kind == lang.Boolean:
		outcome := p.judge(n)
		if outcome == yes || outcome == no {
			return boolean(outcome == yes), true
		}
		return Value{}, outcome == unknown
	}
	a, hasA := p.value(n.Args[0])
	b, hasB := p.value(n.Args[1])
	switch whole := a.Kind == lang.BigInt && b.Kind == lang.BigInt; {
	case !a.Kind.Numeric() || !b.Kind.Numeric() || whole && n.Op == selector.Divide && b.Int == 0:
		return Value{}, hasA && hasB
	case whole:
		return exact(selector.Calculate(n.Op[0], a.Int, b.Int)), true
	}
	return approximate(selector.Calculate(n.Op[0], a.number(), b.number())), true
}

func compare(op selector.Op, a, b Value) bool {
	switch {
	case a.Kind == lang.BigInt && b.Kind == lang.BigInt:
		return ordered(op, a.Int, b.Int)
	case a.Kind.Numeric() && b.Kind.Numeric():
		return ordered(op, a.number(), b.number())
	}
	return a.Kind == b.Kind && (op == selector.Equal && a == b || op == selector.Unequal && a != b)
}

func ordered[T int64 | float64](op selector.Op, x, y T) bool {
	switch op {
	case selector.Equal:
		return x == y
	case selector.Unequal:
		return x != y
	case selector.Less:
		return x < y
	case selector.AtMost:
		return x <= y
	case selector.Greater:
		return x > y
	}
	return x >= y
}

// textTest compiles an IN or a LIKE, once.
func (p *Prover) textTest(n *selector.Node) func(string) bool {
	if p.tests[n] == nil && n.Op == selector.In {
		items := map[string]bool{}
		for _, item := range n.Args[1:] {
			items[item.Value.Text] = true
		}
		p.tests[n] = func(text string) bool { return items[text] }
	} else if p.tests[n] == nil {
		var expression strings.Builder
		for _, r := range patternOf(n) {
			switch r {
			case anyText:
				expression.WriteString(".*")
			case anyCharacter:
				expression.WriteString(".")
			default:
				expression.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
		compiled, err := regexp.Compile("(?s)^" + expression.String() + "$")
		p.tests[n] = func(text string) bool {
			if p.steps -= len(text) * expression.Len() / 4; err != nil || p.steps < 0 {
				p.steps = -1
				return false
			}
			return compiled.MatchString(text)
		}
	}
	return p.tests[n]
}
