package planner

import (
	"encoding/binary"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// The limits of a pattern once its quantifiers and PERMUTEs are written out: its parts, and the
// work of finding the ways from each variable to the next.
const (
	maxPatternParts = 200_000
	maxPatternWays  = 2_000_000
)

type stepKind uint8

const (
	acceptStep stepKind = iota
	rowStep             // gives a row to a variable
	choiceStep          // prefers next to other
	anchorStep          // holds only before a key's first row
	enterStep           // begins a round of a loop whose body may be empty
	leaveStep           // ends such a round; after an empty one it goes to other, out of the loop
)

// patternStep is a step of a pattern written out as a program. Step 0 accepts.
type patternStep struct {
	kind        stepKind
	next, other int32
	// position is that of a rowStep.
	position int32
}

// automaton turns a pattern into positions.
type automaton struct {
	*recognition
	steps     []patternStep
	positions []plan.Position
	// after has the step that follows each position.
	after       []int32
	parts, ways int
}

func (c *recognition) automaton() []plan.Position {
	a := &automaton{recognition: c, steps: make([]patternStep, 1), positions: make([]plan.Position, 2), after: make([]int32, 2)}
	start := a.compile(c.ast.Pattern, 0, false)
	a.after[plan.AnyStart], a.after[plan.FirstStart] = start, start
	for i := range a.positions {
		a.connect(&a.positions[i], a.after[i], int32(i) == plan.FirstStart)
	}
	if c.ast.AllMatches {
		return a.unambiguous()
	}
	return a.positions
}

func (a *automaton) count(spent *int, most int) {
	if *spent++; *spent > most {
		fail(lang.ErrorAt(a.ast.Pattern, "the pattern is too large once its quantifiers and PERMUTEs are written out").
			WithHint("for a long run, use + or * and test COUNT(...) in DEFINE"))
	}
}

func (a *automaton) add(s patternStep) int32 {
	a.steps = append(a.steps, s)
	return int32(len(a.steps) - 1)
}

// choice tries some steps in order.
func (a *automaton) choice(options ...int32) int32 {
	first := options[len(options)-1]
	for _, option := range slices.Backward(options[:len(options)-1]) {
		first = a.add(patternStep{kind: choiceStep, next: option, other: first})
	}
	return first
}

// compile returns the first step of a pattern that goes on to next.
func (a *automaton) compile(p *lang.RowPattern, next int32, excluded bool) int32 {
	a.count(&a.parts, maxPatternParts)
	switch p.Kind {
	case lang.RowVariable:
		a.positions = append(a.positions, plan.Position{Variable: int32(a.variable(p.Variable)), Excluded: excluded})
		a.after = append(a.after, next)
		return a.add(patternStep{kind: rowStep, position: int32(len(a.positions) - 1)})
	case lang.RowAlternation:
		options := make([]int32, len(p.Operands))
		for i, operand := range p.Operands {
			options[i] = a.compile(operand, next, excluded)
		}
		return a.choice(options...)
	case lang.RowRepeat:
		return a.repeat(p, next, excluded)
	case lang.RowPermute:
		return a.permute(p.Operands, next, excluded)
	case lang.RowStart:
		return a.add(patternStep{kind: anchorStep, next: next})
	}
	for _, operand := range slices.Backward(p.Operands) {
		next = a.compile(operand, next, excluded || p.Kind == lang.RowExclusion)
	}
	return next
}

func canBeEmpty(p *lang.RowPattern) bool {
	switch p.Kind {
	case lang.RowVariable:
		return false
	case lang.RowAlternation:
		return slices.ContainsFunc(p.Operands, canBeEmpty)
	}
	return p.Kind == lang.RowRepeat && p.Min == 0 || !slices.ContainsFunc(p.Operands, func(p *lang.RowPattern) bool { return !canBeEmpty(p) })
}

func (a *automaton) repeat(p *lang.RowPattern, exit int32, excluded bool) int32 {
	body, required, empty := p.Operands[0], p.Min, canBeEmpty(p.Operands[0])
	// optional makes the choice between leaving and a round that goes on to again.
	optional := func(again int32) (choice patternStep, round int32) {
		if empty {
			leave := a.add(patternStep{kind: leaveStep, next: again, other: exit})
			round = a.add(patternStep{kind: enterStep, next: a.compile(body, leave, excluded)})
		} else {
			round = a.compile(body, again, excluded)
		}
		if p.Reluctant {
			return patternStep{kind: choiceStep, next: exit, other: round}, round
		}
		return patternStep{kind: choiceStep, next: round, other: exit}, round
	}
	first := exit
	if p.Max == lang.Unlimited {
		first = a.add(patternStep{})
		choice, round := optional(first)
		if a.steps[first] = choice; required > 0 && !empty {
			first, required = round, required-1
		}
	}
	for range p.Max - p.Min {
		choice, _ := optional(first)
		first = a.add(choice)
	}
	for range required {
		first = a.compile(body, first, excluded)
	}
	return first
}

// permute prefers the orders of some patterns as a dictionary would list them.
func (a *automaton) permute(operands []*lang.RowPattern, next int32, excluded bool) int32 {
	// Orders may share a beginning only if it can match in just one way. Then what is left to
	// match is all that counts, and there are 2ⁿ cases in place of n!.
	shares := !slices.ContainsFunc(operands, func(p *lang.RowPattern) bool { return p.Kind != lang.RowVariable })
	known := map[string][]int32{}
	var orders func(used []byte) []int32
	orders = func(used []byte) []int32 {
		if !slices.Contains(used, 0) {
			return []int32{next}
		}
		if found, ok := known[string(used)]; ok {
			return found
		}
		var firsts []int32
		for i, operand := range operands {
			if a.count(&a.ways, maxPatternWays); used[i] == 0 {
				used[i] = 1
				for _, rest := range orders(used) {
					firsts = append(firsts, a.compile(operand, rest, excluded))
				}
				used[i] = 0
			}
		}
		if shares {
			firsts = []int32{a.choice(firsts...)}
		}
		known[string(used)] = firsts
		return firsts
	}
	return a.choice(orders(make([]byte, len(operands)))...)
}

// connect lists the positions that a step leads to without taking a row, in order of preference.
func (a *automaton) connect(from *plan.Position, start int32, atFirstRow bool) {
	// A way is a step, and how many of the loops around it are in a round that has taken no row.
	type way struct{ step, emptyRounds int32 }
	// What is preferred less than ending the match is never chosen, unless ending is not enough.
	endsSearch := !a.op.AllMatches && !a.op.Deadline.Lasts()
	seen := map[way]bool{}
	for stack := []way{{step: start}}; len(stack) > 0 && (!from.Accepts || !endsSearch); {
		a.count(&a.ways, maxPatternWays)
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		s := a.steps[w.step]
		if s.kind == rowStep {
			w.emptyRounds = 0
		}
		if seen[w] {
			continue
		}
		switch seen[w] = true; {
		case s.kind == acceptStep:
			from.Accepts = true
		case s.kind == rowStep:
			from.Next = append(from.Next, s.position)
		case s.kind == choiceStep:
			stack = append(stack, way{s.other, w.emptyRounds}, way{s.next, w.emptyRounds})
		case s.kind == enterStep:
			stack = append(stack, way{s.next, w.emptyRounds + 1})
		case s.kind == leaveStep && w.emptyRounds > 0:
			stack = append(stack, way{s.other, w.emptyRounds - 1})
		case s.kind == leaveStep || atFirstRow:
			stack = append(stack, way{s.next, w.emptyRounds})
		}
	}
}

// unambiguous joins the positions that the same variables lead to, so that ALL MATCHES finds each
// way of giving rows to variables once. A row is excluded only if every such position excludes it.
func (a *automaton) unambiguous() []plan.Position {
	groups := [][]int32{{plan.AnyStart}, {plan.FirstStart}}
	numbers := map[string]int32{}
	var joined []plan.Position
	for i := 0; i < len(groups); i++ {
		position := plan.Position{Variable: a.positions[groups[i][0]].Variable, Excluded: true}
		var variables []int32
		byVariable := map[int32][]int32{}
		for _, id := range groups[i] {
			member := a.positions[id]
			position.Accepts, position.Excluded = position.Accepts || member.Accepts, position.Excluded && member.Excluded
			for _, next := range member.Next {
				a.count(&a.ways, maxPatternWays)
				v := a.positions[next].Variable
				if byVariable[v] = append(byVariable[v], next); len(byVariable[v]) == 1 {
					variables = append(variables, v)
				}
			}
		}
		for _, v := range variables {
			group := slices.Compact(slices.Sorted(slices.Values(byVariable[v])))
			name := string(must(binary.Append(nil, binary.LittleEndian, group)))
			if numbers[name] == 0 {
				numbers[name], groups = int32(len(groups)), append(groups, group)
			}
			position.Next = append(position.Next, numbers[name])
		}
		joined = append(joined, position)
	}
	return joined
}

// distance returns how many rows before a variable's row the last row of a set lies, if that is fixed and small.
func (c *recognition) distance(variable, set int) (back int, fixed bool) {
	const farthest, mostPositions = 16, 1000
	members := c.op.Sets[set]
	if members[variable] || len(c.op.Positions) > mostPositions {
		return 0, members[variable]
	}
	var layer []int32
	for id, position := range c.op.Positions {
		if int32(id) > plan.FirstStart && int(position.Variable) == variable {
			layer = append(layer, int32(id))
		}
	}
	for back = 1; back <= farthest; back++ {
		var earlier []int32
		for _, id := range layer {
			earlier = append(earlier, c.before[id]...)
		}
		if layer = slices.Compact(slices.Sorted(slices.Values(earlier))); len(layer) == 0 || layer[0] <= plan.FirstStart {
			break
		}
		others := slices.DeleteFunc(slices.Clone(layer), func(id int32) bool { return members[c.op.Positions[id].Variable] })
		if len(others) < len(layer) {
			return back, len(others) == 0
		}
	}
	return 0, false
}
