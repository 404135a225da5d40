package overlap

import (
	"math"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
)

// The wildcards of a pattern.
const (
	anyText rune = -1 - iota
	anyCharacter
)

// Patterns are combined in pairs only if they are few and short.
const fewPatterns, shortPattern = 8, 64

func patternOf(like *selector.Node) (pattern []rune) {
	written := []rune(like.Args[1].Value.Text)
	for i := 0; i < len(written); i++ {
		switch r := written[i]; {
		case string(r) == like.Args[2].Value.Text && i+1 < len(written):
			i++
			pattern = append(pattern, written[i])
		case r == '%':
			pattern = append(pattern, anyText)
		case r == '_':
			pattern = append(pattern, anyCharacter)
		default:
			pattern = append(pattern, r)
		}
	}
	return pattern
}

// commonText finds a shortest text that fits two patterns.
func commonText(a, b []rune) (string, bool) {
	type place struct{ i, j int }
	texts, queue := map[place]string{{}: ""}, []place{{}}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at == (place{len(a), len(b)}) {
			return texts[at], true
		}
		step := func(i, j int, added string) {
			if _, seen := texts[place{i, j}]; !seen {
				texts[place{i, j}], queue = texts[at]+added, append(queue, place{i, j})
			}
		}
		nextI, nextJ := at.i+1, at.j+1
		if at.i < len(a) && a[at.i] == anyText {
			nextI = at.i
			step(at.i+1, at.j, "")
		}
		if at.j < len(b) && b[at.j] == anyText {
			nextJ = at.j
			step(at.i, at.j+1, "")
		}
		if at.i == len(a) || at.j == len(b) {
			continue
		}
		if x, y := a[at.i], b[at.j]; x < 0 && y < 0 {
			step(nextI, nextJ, "x")
		} else if x < 0 || y < 0 || x == y {
			step(nextI, nextJ, string(max(x, y)))
		}
	}
	return "", false
}

// domain is what selectors compare one property with.
type domain struct {
	texts    []string
	patterns [][]rune
	numbers  []Value
	truths   bool
}

// survey finds each property's domain. It is complete if values of those domains stand for all others.
func survey(selectors []*selector.Node) (domains map[string]*domain, complete bool, size int) {
	domains, complete = map[string]*domain{}, true
	for _, name := range selector.Names(selectors...) {
		domains[name] = &domain{}
	}
	var walk func(n *selector.Node)
	walk = func(n *selector.Node) {
		switch size++; n.Op {
		case selector.And, selector.Or, selector.Not:
			for _, arg := range n.Args {
				walk(arg)
			}
		case selector.Identifier:
			domains[n.Name].truths = true
		case selector.Literal, selector.IsNull:
		case selector.Like:
			d := domains[n.Args[0].Name]
			d.patterns, complete = append(d.patterns, patternOf(n)), false
			size += len(n.Args[1].Value.Text)
		default:
			var literals []Value
			parts := 0
			n.Visit(func(part *selector.Node) {
				if parts++; part.Op == selector.Literal {
					literals = append(literals, Value{part.Kind, part.Value})
				}
			})
			names := selector.Names(n)
			if plain := parts == len(literals)+2 && len(names) == 1; !plain && len(names) > 0 {
				complete, literals = false, append(combined(literals), exact(0))
			}
			for _, name := range names {
				domains[name].add(literals)
				size += len(literals)
			}
		}
	}
	for _, s := range selectors {
		walk(s)
	}
	for _, d := range domains {
		// A header can be a string and a number at once, and large numbers lie too close for doubles.
		mixed := d.texts != nil && (d.numbers != nil || d.truths)
		complete = complete && !mixed && !slices.ContainsFunc(d.numbers, func(v Value) bool { return math.Abs(v.number()) >= 1<<52 })
	}
	return domains, complete, size
}

// combined guesses at the solutions of arithmetic from its first literals.
func combined(literals []Value) []Value {
	literals = literals[:min(len(literals), 4)]
	all := slices.Clone(literals)
	for _, a := range literals {
		for _, b := range literals {
			for _, op := range []selector.Op{selector.Add, selector.Subtract, selector.Multiply, selector.Divide} {
				if z := selector.Calculate(op[0], a.number(), b.number()); a.Kind.Numeric() && b.Kind.Numeric() && math.Abs(z) < 1<<52 {
					all = append(all, approximate(z))
				}
			}
		}
	}
	return all
}

func (d *domain) add(literals []Value) {
	for _, v := range literals {
		switch v.Kind {
		case lang.Varchar:
			d.texts = append(d.texts, v.Text)
		case lang.Boolean:
			d.truths = true
		default:
			d.numbers = append(d.numbers, v)
		}
	}
}

// candidates lists the values worth trying, the most natural first. Odd ones are of a type that no selector expects.
func (d *domain) candidates(odd bool) []Value {
	values := d.textCandidates()
	if d.truths {
		values = append(values, boolean(true), boolean(false))
	}
	var bounds []float64
	for _, v := range d.numbers {
		whole := v.Int
		if bounds = append(bounds, v.number()); v.Kind == lang.Double {
			whole = int64(max(-1<<62, min(v.Float, 1<<62)))
		}
		values = append(values, exact(whole), exact(whole+1), exact(whole-1), v)
	}
	slices.Sort(bounds)
	for i := 1; i < len(bounds); i++ {
		values = append(values, approximate(bounds[i-1]/2+bounds[i]/2))
	}
	if values = append(values, Value{}); len(values) == 1 {
		values = append(values, text("other"))
	}
	if odd {
		values = append(values, text("other"), approximate(math.NaN()))
	}
	seen := map[Value]bool{}
	return slices.DeleteFunc(values, func(v Value) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
}

func (d *domain) textCandidates() (values []Value) {
	for _, s := range d.texts {
		values = append(values, text(s))
	}
	for i, pattern := range d.patterns {
		plain := slices.DeleteFunc(slices.Clone(pattern), func(r rune) bool { return r == anyText })
		for at, r := range plain {
			if r == anyCharacter {
				plain[at] = 'x'
			}
		}
		values = append(values, text(string(plain)), text(string(plain)+"x"), text("x"+string(plain)))
		for _, other := range d.patterns[:i] {
			if i < fewPatterns && max(len(pattern), len(other)) <= shortPattern {
				if s, found := commonText(pattern, other); found {
					values = append(values, text(s))
				}
			}
		}
	}
	if values == nil {
		return nil
	}
	other := "other"
	for slices.Contains(d.texts, other) {
		other += "s"
	}
	return append(values, text(other))
}
