package sieve

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/lang/selector/selectortest"
	"github.com/weir-cql/weir/planner/overlap"
	"github.com/weir-cql/weir/runtime/contract"
)

type (
	message = map[string]any
	// header is a text without a type.
	header string
)

func load(s *Sieve, messages []message) {
	s.Reset(len(messages))
	for row, m := range messages {
		for i, name := range s.Names {
			switch values := &s.Values[i]; v := m[name].(type) {
			case header:
				values.SetLoose(row, string(v), string(v))
			case bool:
				values.SetSpelt(row, fmt.Sprint(v))
			case string:
				values.Set(row, lang.Varchar, lang.Value{Text: v})
			case int64:
				values.Set(row, lang.BigInt, lang.Value{Int: v})
			case float64:
				values.Set(row, lang.Double, lang.Value{Float: v})
			}
		}
	}
}

func judge(t testing.TB, selection contract.Selection, messages ...message) []Verdict {
	s, err := New(selection)
	if err != nil {
		t.Fatalf("%+v: %v", selection, err)
	}
	load(s, messages)
	return s.Judge(len(messages))
}

// truths gives each message's true, false or nil, from what a selector and its negation take.
func truths(t *testing.T, text string, messages ...message) []any {
	groups := []contract.SelectorGroup{{Selector: text}, {Selector: "NOT (" + text + ")"}}
	var all []any
	for _, verdict := range judge(t, contract.Selection{Groups: groups}, messages...) {
		all = append(all, map[Verdict]any{0: true, 1: false}[verdict])
	}
	return all
}

func TestRules(t *testing.T) {
	m := message{"n": int64(7), "x": 7.0, "s": "7", "ok": true, "nan": math.NaN(), "big": int64(1<<53 + 1),
		"h": header("007"), "word": header("rw"), "flag": header("TRUE"), "lines": "a\né", "$é_1": "y"}
	for want, selectors := range map[any][]string{
		true: {"n = x", "n / 2 = 3", "x / 2 = 3.5", "-n / 2 = -3", "1 + 2 * 3 - 4 - 1 = 2", "N IS NULL", "ok", "ok = (n > 1)", "$é_1 = 'y'",
			"0x1F = 31", "017 = 15", "0b11 = 3", "1_000L = 1e3", "2D = 2F", "0.1F <> 0.1", "0x1p4 = 16", "0xFFFFFFFFFFFFFFFF = -1", "0xE+1 = 15",
			"9223372036854775807 + 1 = -9223372036854775808", "big > 9007199254740992", "x / 0 > 1e308", "nan <> nan",
			"n between 7 and 7.5 AnD n NOT BETWEEN 8 AND 9", "lines LIKE 'a__'", "lines LIKE '%é'", "n NOT IN ('7')", "n NOT LIKE '%'",
			"h = 7", "h = '007'", "h + 1 = 8", "h LIKE '0%'", "flag", "flag = TRUE", "word IN ('rw')", "gone = 1 OR ok", "NOT n = 1 AND ok"},
		false: {"s = 7", "s <> 7", "n = '7'", "n <> '7'", "ok = 1", "s < s", "s <= s", "s BETWEEN 1 AND 9", "s NOT BETWEEN 1 AND 2", "nan = nan", "nan > 1",
			"h = '7'", "word > 1", "word <> 1", "s LIKE '.'", "gone = 1 AND NOT ok", "'a' = 1"},
		nil: {"gone", "n", "gone = gone", "gone NOT IN ('a')", "gone NOT LIKE 'a'", "n / 0 = 1", "s + 1 = 8", "gone = 1 AND ok", "ok = (gone > 1)", "n BETWEEN 1 AND gone"},
	} {
		for _, text := range selectors {
			if got := truths(t, text, m)[0]; got != want {
				t.Errorf("%s is %v, not %v", text, got, want)
			}
		}
	}
}

func TestGroups(t *testing.T) {
	messages := []message{{"n": int64(0)}, {"n": int64(9)}, {"n": int64(4)}, {"n": int64(1)}}
	for only, want := range map[string][]Verdict{"": {Passed, 0, 1, Unmatched}, "high": {Passed, 0, Passed, Unmatched}, "low": {Passed, Passed, 1, Passed}} {
		selection := contract.Selection{Selector: "n > 0", OnlyGroup: only,
			Groups: []contract.SelectorGroup{{Name: "high", Selector: "n > 5"}, {Name: "low", Selector: "n > 2"}}}
		if got := judge(t, selection, messages...); !slices.Equal(got, want) {
			t.Errorf("group %q: got %v, want %v", only, got, want)
		}
	}
}

func plain(kind lang.Kind, v lang.Value) any {
	return map[lang.Kind]any{lang.Boolean: v.Int != 0, lang.BigInt: v.Int, lang.Double: v.Float, lang.Varchar: v.Text}[kind]
}

func naiveLike(text, pattern []rune, escape string) bool {
	switch {
	case len(pattern) == 0:
		return len(text) == 0
	case string(pattern[0]) == escape:
		return len(text) > 0 && text[0] == pattern[1] && naiveLike(text[1:], pattern[2:], escape)
	case pattern[0] == '%':
		return naiveLike(text, pattern[1:], escape) || len(text) > 0 && naiveLike(text[1:], pattern, escape)
	}
	return len(text) > 0 && (pattern[0] == '_' || pattern[0] == text[0]) && naiveLike(text[1:], pattern[1:], escape)
}

func naiveNumbers[T int64 | float64](op selector.Op, x, y T) any {
	if _, whole := any(y).(int64); op == "/" && (y != 0 || !whole) {
		return x / y
	}
	return map[selector.Op]any{"+": x + y, "-": x - y, "*": x * y, "=": x == y, "<>": x != y, "<": x < y, "<=": x <= y, ">": x > y, ">=": x >= y}[op]
}

func naive(n *selector.Node, m message) any {
	var args []any
	for _, arg := range n.Args {
		v := naive(arg, m)
		if _, ok := v.(bool); !ok && (n.Op == selector.And || n.Op == selector.Or || n.Op == selector.Not) {
			v = nil
		}
		args = append(args, v)
	}
	switch {
	case n.Op == selector.Literal:
		return plain(n.Kind, n.Value)
	case n.Op == selector.Identifier:
		return m[n.Name]
	case n.Op == selector.IsNull:
		return args[0] == nil
	case n.Op == selector.And && slices.Contains(args, false), n.Op == selector.Or && slices.Contains(args, true):
		return n.Op == selector.Or
	case slices.Contains(args, nil):
		return nil
	case n.Op == selector.And, n.Op == selector.Or:
		return n.Op == selector.And
	case n.Op == selector.Not:
		return args[0] == false
	case n.Op == selector.In:
		return slices.Contains(args[1:], args[0])
	case n.Op == selector.Like:
		text, ok := args[0].(string)
		return ok && naiveLike([]rune(text), []rune(args[1].(string)), args[2].(string))
	}
	switch types := fmt.Sprintf("%T %T", args[0], args[1]); types {
	case "int64 int64":
		return naiveNumbers(n.Op, args[0].(int64), args[1].(int64))
	case "float64 float64", "int64 float64", "float64 int64":
		for i, arg := range args {
			if whole, ok := arg.(int64); ok {
				args[i] = float64(whole)
			}
		}
		return naiveNumbers(n.Op, args[0].(float64), args[1].(float64))
	case "string string", "bool bool":
		if n.Op.Compares() {
			return n.Op == "=" && args[0] == args[1] || n.Op == "<>" && args[0] != args[1]
		}
	}
	if n.Op.Compares() {
		return false
	}
	return nil
}

func randomMessages(g *selectortest.Generator, n int) (messages []message) {
	for range n {
		messages = append(messages, g.Properties())
	}
	return messages
}

func parse(t *testing.T, text string) *selector.Node {
	root, err := selector.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return root
}

func TestRandomSelectorsAgreeWithANaiveEvaluator(t *testing.T) {
	g := selectortest.New(1)
	g.Unlike = true
	messages := randomMessages(g, 60)
	for range 1000 {
		text := g.Selector()
		root := parse(t, text)
		for i, got := range truths(t, text, messages...) {
			if want := naive(root, messages[i]); (got == true) != (want == true) || (got == false) != (want == false) {
				t.Fatalf("%s on %v is %v, not %v", text, messages[i], got, want)
			}
		}
	}
}

func TestTheProversClaimsHold(t *testing.T) {
	g := selectortest.New(2)
	g.Unlike = true
	messages, claims := randomMessages(g, 300), map[string]int{}
	of := func(example overlap.Message) message {
		m := message{}
		for name, v := range example {
			m[name] = plain(v.Kind, v.Value)
		}
		return m
	}
	for range 1000 {
		a, b := g.Selector(), g.Selector()
		prover, roots := overlap.Within(parse(t, "")), []*selector.Node{parse(t, a), parse(t, b)}
		if example := prover.Both(roots[0], roots[1]); example != nil {
			if claims["overlap"]++; truths(t, "("+a+") AND ("+b+")", of(example))[0] != true {
				t.Fatalf("%s and %s do not both take %s", a, b, example)
			}
		}
		groups := contract.Selection{Groups: []contract.SelectorGroup{{Selector: a}, {Selector: b}}}
		if example, certain := prover.None(roots); example != nil {
			if claims["gap"]++; judge(t, groups, of(example))[0] != Unmatched {
				t.Fatalf("%s or %s takes %s", a, b, example)
			}
		} else if certain {
			if claims["covered"]++; slices.Contains(judge(t, groups, messages...), Unmatched) {
				t.Fatalf("%s and %s do not cover all", a, b)
			}
		}
	}
	if len(claims) != 3 {
		t.Fatalf("too few kinds of claim: %v", claims)
	}
}
