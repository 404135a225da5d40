package pattern_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
)

// moment is a time, then 0 for a deadline or an event's number from 1, then the turn of the source that hears it.
type moment [3]int64

var never = moment{math.MaxInt64}

func (m moment) compare(other moment) int { return slices.Compare(m[:], other[:]) }

const mostSources = 8

// bound has each source's event, counted from 1.
type bound [mostSources]int

type found struct {
	at moment
	bound
}

// life is all that becomes of one start of a pattern.
type life struct {
	matches []found
	end     moment
	failed  bool
}

// cut fails a life at a moment, unless it is over by then.
func (l life) cut(at moment) life {
	if l.end.compare(at) < 0 || at == never {
		return l
	}
	return life{slices.DeleteFunc(l.matches, func(f found) bool { return f.at.compare(at) >= 0 }), at, true}
}

// naiveEvents gives the meaning of a MATCHING pattern by recursion over the whole input.
type naiveEvents struct {
	rng     *rand.Rand
	events  []event
	end     int64
	retain  int64
	inU     []bool
	filters []func(e event, b bound) bool
	turns   []int64
	withins int
	// unsure says that a match and a failure tie, or that the input is too much for recursion.
	unsure bool
	steps  int
}

func (n *naiveEvents) source(earlier []int, negations int) (string, []int) {
	own, text, filter := len(n.filters), "", func(event, bound) bool { return true }
	kind := n.rng.IntN(7)
	if len(earlier) == 0 {
		kind %= 2
	} else {
		earlier = []int{pick(n.rng, earlier...)}
	}
	other := func(b bound) event {
		if b[earlier[0]] == 0 {
			return event{k: null, v: null}
		}
		return n.events[b[earlier[0]]-1]
	}
	switch kind {
	case 1:
		text, filter = "(v < 2)", func(e event, _ bound) bool { return less(e.v, 2) }
	case 2, 3:
		text, filter = "(k = x%d.k)", func(e event, b bound) bool { return e.k == other(b).k }
	case 4:
		text, filter = "(x%d.v = v, id > 2)", func(e event, b bound) bool { return e.v != null && e.v == other(b).v && e.id > 2 }
	case 5:
		text, filter = "(k = x%[1]d.k AND v > x%[1]d.v)", func(e event, b bound) bool { return e.k == other(b).k && less(other(b).v, e.v) }
	case 6:
		text, filter = "(v < x%d.v)", func(e event, b bound) bool { return less(e.v, other(b).v) }
	}
	if kind > 1 {
		text = fmt.Sprintf(text, earlier[0])
	}
	stream := pick(n.rng, "s", "u")
	n.filters, n.inU, n.turns = append(n.filters, filter), append(n.inU, stream == "u"), append(n.turns, int64(own-100*negations))
	return fmt.Sprintf("x%d := %s%s", own, stream, text), []int{own}
}

// within gives each WITHIN another length, so that few deadlines tie; the first may tie with events.
func (n *naiveEvents) within() string {
	n.withins++
	return fmt.Sprintf(" WITHIN %d MS", 1000*(2+n.rng.IntN(4))+[]int{0, 1, 17, 130, 411, 53, 297, 7}[n.withins-1])
}

// random returns a pattern, and the variables that it binds.
func (n *naiveEvents) random(depth int, earlier []int, negations int) (string, []int) {
	if depth == 0 {
		return n.source(earlier, negations)
	}
	kind := n.rng.IntN(9)
	if kind == 0 {
		absent, _ := n.random(depth-1, earlier, negations+1)
		return "((NOT (" + absent + "))" + n.within() + ")", nil
	}
	left, bound := n.random(depth-1, earlier, negations)
	switch {
	case kind == 1:
		return "(EVERY (" + left + "))", bound
	case kind == 2:
		return "((" + left + ")" + n.within() + ")", bound
	case kind == 3 && n.retain == 0:
		absent, _ := n.random(depth-1, earlier, negations+1)
		return "((" + left + ") AND NOT (" + absent + "))", bound
	case kind == 4 && n.retain == 0 || kind == 5:
		right, more := n.random(depth-1, earlier, negations)
		return "((" + left + ") " + []string{"AND", "OR"}[kind-4] + " (" + right + "))", slices.Concat(bound, more)
	}
	right, more := n.random(depth-1, slices.Concat(earlier, bound), negations)
	return "(" + pick(n.rng, "", "EVERY ") + "(" + left + ") FOLLOWED BY (" + right + "))", slices.Concat(bound, more)
}

func (n *naiveEvents) deadline(time int64) moment {
	if time > n.end {
		return never
	}
	return moment{time}
}

func (n *naiveEvents) live(p *lang.EventPattern, from moment, b bound) life {
	if n.steps++; n.steps > 3000 {
		n.unsure = true
		return life{end: never}
	}
	switch p.Kind {
	case lang.EventSource:
		source := int(p.Variable.Text[1] - '0')
		for i, e := range n.events {
			at := moment{e.time, int64(i + 1), n.turns[source]}
			if slices.Compare(at[:2], from[:2]) > 0 && e.inU == n.inU[source] && n.filters[source](e, b) {
				b[source] = i + 1
				return life{matches: []found{{at, b}}, end: at}
			}
		}
		return life{end: never}
	case lang.EventEvery:
		all := life{end: never}
		for starts := []moment{from}; len(starts) > 0; starts = starts[1:] {
			round := n.live(p.Operands[0], starts[0], b)
			for _, m := range round.matches {
				all.matches, starts = append(all.matches, m), append(starts, m.at)
			}
			if round.failed {
				starts = append(starts, round.end)
			}
		}
		return all
	case lang.EventNot:
		l := life{matches: []found{{from, b}}, end: never}
		for _, m := range n.live(p.Operands[0], from, b).matches {
			if m.at.compare(l.end) < 0 {
				l.end, l.failed = m.at, true
			}
		}
		return l
	case lang.EventWithin:
		l, due := n.live(p.Operands[0], from, b), n.deadline(from[0]+p.Within.Nanos/milli)
		if p.Operands[0].Kind != lang.EventNot {
			return l.cut(due)
		} else if l.matches = nil; due != never && l.end.compare(due) >= 0 {
			return life{matches: []found{{due, b}}, end: due}
		}
		return l
	case lang.EventFollowedBy:
		return n.followedBy(n.live(p.Operands[0], from, b), p.Operands[1])
	case lang.EventOr:
		return n.either(n.live(p.Operands[0], from, b), n.live(p.Operands[1], from, b))
	}
	return both(n.live(p.Operands[0], from, b), n.live(p.Operands[1], from, b), p.Operands[1].Kind == lang.EventNot)
}

func (n *naiveEvents) followedBy(first life, then *lang.EventPattern) life {
	all := life{end: first.end, failed: first.failed}
	for _, m := range first.matches {
		l := n.live(then, m.at, m.bound)
		for _, e := range m.bound {
			if e != 0 && n.retain > 0 {
				l = l.cut(n.deadline(n.events[e-1].time + n.retain))
			}
		}
		n.unsure = n.unsure || l.end == all.end && l.failed != all.failed
		if all.matches = append(all.matches, l.matches...); l.end.compare(all.end) > 0 {
			all.end, all.failed = l.end, l.failed
		}
	}
	return all
}

func (n *naiveEvents) either(a, b life) life {
	if a.end.compare(b.end) > 0 {
		a, b = b, a
	}
	all := life{slices.Concat(a.matches, b.matches), b.end, b.failed}
	if !a.failed {
		all.end, all.failed = a.end, false
	}
	all.matches = slices.DeleteFunc(all.matches, func(f found) bool { return f.at.compare(all.end) > 0 })
	return all
}

func both(a, b life, negated bool) life {
	all := life{end: slices.MaxFunc([]moment{a.end, b.end}, moment.compare)}
	if negated {
		all.end = a.end
	}
	for _, x := range a.matches {
		for _, y := range b.matches[:min(len(b.matches), 200)] {
			for source := range y.bound {
				y.bound[source] = cmp.Or(y.bound[source], x.bound[source])
			}
			all.matches = append(all.matches, found{slices.MaxFunc([]moment{x.at, y.at}, moment.compare), y.bound})
		}
	}
	for _, l := range []life{a, b} {
		if l.failed {
			all = all.cut(l.end)
		}
	}
	return all
}

func TestMatchingAgreesWithRecursion(t *testing.T) {
	compared := 0
	for seed := range *seeds {
		rng := rand.New(rand.NewPCG(seed, 2))
		n := &naiveEvents{rng: rng, events: randomEvents(rng, 14, 2, 1000), retain: pick[int64](rng, 0, 0, 3500)}
		text, variables := n.random(1+rng.IntN(3), nil, 0)
		if !strings.Contains(text, "EVERY") || rng.IntN(4) == 0 {
			text = "EVERY " + text
		}
		for i := range n.events {
			n.events[i].inU = pick(rng, n.inU...)
		}
		n.end = n.events[len(n.events)-1].time + 1000*rng.Int64N(6)
		query := "SELECT 0"
		for _, v := range variables {
			query += fmt.Sprintf(", x%d.id", v)
		}
		if query += " MATCHING " + text; n.retain > 0 {
			query += fmt.Sprintf(" RETAIN %d MS", n.retain)
		}
		matches := n.live(parseSelect(t, query).Matching.Pattern, moment{n.events[0].time}, bound{}).matches
		if n.unsure || len(matches) >= 200 {
			continue
		}
		var want []string
		for _, m := range matches {
			line := fmt.Sprintf("@%d 0", m.at[0])
			for _, v := range variables {
				line += " " + shown(int64(m.bound[v]-1))
			}
			want = append(want, line)
		}
		got, reasons := runEveryWay(t, query, n.events, n.end)
		if checkSameLines(t, query, n.events, got, want); len(reasons) > 0 {
			t.Fatalf("%s: %v", query, reasons)
		}
		compared += len(want)
	}
	if compared < int(*seeds) {
		t.Errorf("only %d results were compared", compared)
	}
}
