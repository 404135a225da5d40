// Package overlap looks for a message that two selectors both take, or that none of several takes.
//
// It tries the values around the selectors' own literals, property by property. So every example is
// one on which the selectors have been evaluated, but with arithmetic or LIKE it may miss one.
package overlap

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
)

// The bounds of the search, in evaluated nodes: for one question, and for all that one prover is asked.
const questionSteps, proverSteps = 300_000, 5_000_000

// Value is a property's. The zero value is NULL.
type Value struct {
	Kind lang.Kind
	lang.Value
}

func exact(n int64) Value         { return Value{lang.BigInt, lang.Value{Int: n}} }
func approximate(f float64) Value { return Value{lang.Double, lang.Value{Float: f}} }
func text(s string) Value         { return Value{lang.Varchar, lang.Value{Text: s}} }

func boolean(holds bool) Value {
	if holds {
		return Value{lang.Boolean, lang.Value{Int: 1}}
	}
	return Value{Kind: lang.Boolean}
}

func (v Value) number() float64 {
	if v.Kind == lang.BigInt {
		return float64(v.Int)
	}
	return v.Float
}

// Message has a value for each property that matters.
type Message map[string]Value

// String describes the message, as in "a message with site = 'rw' and no n".
func (m Message) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		switch v := m[name]; v.Kind {
		case lang.Null:
			parts = append(parts, "no "+name)
		case lang.Varchar:
			parts = append(parts, name+" = "+lang.QuoteString(v.Text))
		case lang.Boolean:
			parts = append(parts, name+" = "+strings.ToUpper(strconv.FormatBool(v.Int != 0)))
		case lang.BigInt:
			parts = append(parts, name+" = "+strconv.FormatInt(v.Int, 10))
		default:
			parts = append(parts, name+" = "+strconv.FormatFloat(v.Float, 'g', -1, 64))
		}
	}
	if parts == nil {
		return "any message"
	}
	return "a message with " + strings.Join(parts, " and ")
}

// Prover answers questions about the messages that pass one selector.
type Prover struct {
	within *selector.Node
	tests  map[*selector.Node]func(string) bool
	// steps are left for this question, and reserve for later ones.
	steps, reserve int
	message        Message
}

// Within makes a prover.
func Within(s *selector.Node) *Prover {
	return &Prover{within: s, tests: map[*selector.Node]func(string) bool{}, reserve: proverSteps}
}

// Both returns a message that two selectors take, or nil. Its properties have types that the selectors expect.
func (p *Prover) Both(a, b *selector.Node) Message {
	example, _ := p.find([]*selector.Node{p.within, a, b}, nil)
	return example
}

// None returns a message that none of some selectors takes. If that is nil, certain says that there is none.
func (p *Prover) None(selectors []*selector.Node) (example Message, certain bool) {
	return p.find([]*selector.Node{p.within}, selectors)
}

func (p *Prover) find(taking, refusing []*selector.Node) (Message, bool) {
	if p.reserve <= 0 {
		return nil, false
	}
	all := slices.Concat(taking, refusing)
	domains, complete, size := survey(all)
	names := selector.Names(all...)
	candidates := make([][]Value, len(names))
	for i, name := range names {
		candidates[i] = domains[name].candidates(refusing != nil)
	}
	p.message, p.steps = Message{}, questionSteps
	defer func() { p.reserve -= questionSteps - p.steps + size }()

	var choose func(next int) bool
	choose = func(next int) bool {
		settled := true
		for i, s := range all {
			wanted := yes
			if i >= len(taking) {
				wanted = no | unknown
			}
			possible := p.judge(s)
			if possible&wanted == 0 || p.steps < 0 {
				return false
			}
			settled = settled && possible&^wanted == 0
		}
		if settled {
			return true
		}
		for _, v := range candidates[next] {
			if p.message[names[next]] = v; p.steps >= 0 && choose(next+1) {
				return true
			}
		}
		delete(p.message, names[next])
		return false
	}
	if choose(0) {
		return p.message, true
	}
	return nil, complete && p.steps >= 0
}
