package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
)

// drives reports whether each row of one relation meets another only as that is at the row's step.
func drives(events, other relation) bool {
	return events.node.Flow == plan.Pulse ||
		events.node.Flow == plan.Stream && other.reads.stored()
}

// lookedUp readies a relation to be met by the rows of another. What a stream looks up makes no steps.
func (q *query) lookedUp(r, events relation) relation {
	if events.node.Flow != plan.Stream {
		return r
	}
	if r.reads == readsUntimed && events.reads != readsUntimed {
		r.node = q.builder.rowwise(&plan.Flatten{ToBeginning: true}, r.node)
	}
	r.reads, r.clocks = 0, nil
	return r
}

func (q *query) join(left, right relation, ast *lang.Join) relation {
	b := q.builder
	inner := ast.Kind == "INNER" || ast.Kind == "CROSS"
	var answered bind.Resolver
	if !inner {
		answered = q.askBefore(&left, &right, ast.On)
	}
	leftDrives := drives(left, right) && (inner || ast.Kind == "LEFT")
	rightDrives := drives(right, left) && !leftDrives && (inner || ast.Kind == "RIGHT")
	if leftDrives {
		right = q.lookedUp(right, left)
	} else if rightDrives {
		left = q.lookedUp(left, right)
	}
	r := left.beside(right)
	joinWith := func(join func(_, _ *plan.Node, _ *plan.Expr, _ bool) *plan.Node, lookup bool) func(_, _ *plan.Node, _ *plan.Expr) *plan.Node {
		return func(first, second *plan.Node, condition *plan.Expr) *plan.Node {
			return join(first, second, condition, lookup)
		}
	}
	if inner && len(ast.Using) == 0 {
		r.node = q.crossJoin(left.node, right.node, leftDrives, rightDrives)
		(&selection{binder: q.binder(&r)}).filter(writtenConjuncts(ast.On))
		return r
	}
	condition, shared := q.joinCondition(&r, left, right, ast, answered)
	switch ast.Kind {
	case "LEFT":
		r.node = b.leftJoin(left.node, right.node, condition, leftDrives)
	case "RIGHT":
		r.node = b.mirrored(left.node, right.node, condition, joinWith(b.leftJoin, rightDrives))
	case "FULL":
		pulses := left.node.Flow == plan.Pulse && right.node.Flow == plan.Pulse
		r.node = b.union(b.leftJoin(left.node, right.node, condition, pulses), b.mirrored(left.node, right.node, condition, joinWith(b.unmatched, pulses)))
	default:
		r.node = b.filter(q.crossJoin(left.node, right.node, leftDrives, rightDrives), condition)
	}
	for i, value := range shared {
		var places []int
		r.node, places = b.extend(r.node, value)
		r.fields = append(r.fields, field{name: ast.Using[i].Text, column: places[0], hidden: true})
	}
	return r
}

func (q *query) crossJoin(left, right *plan.Node, leftDrives, rightDrives bool) *plan.Node {
	if rightDrives {
		return q.builder.mirrored(left, right, nil, func(right, left *plan.Node, _ *plan.Expr) *plan.Node {
			return q.builder.innerJoin(right, left, nil, true)
		})
	}
	return q.builder.innerJoin(left, right, nil, leftDrives)
}

// askBefore joins each subquery in an outer join's condition to the one side that it reads.
// The resolver gives their values over both sides.
func (q *query) askBefore(left, right *relation, on lang.Expr) bind.Resolver {
	answers := map[*relation]map[lang.Expr]*plan.Expr{left: {}, right: {}}
	lang.Walk(on, func(e lang.Expr) bool {
		if subqueryOf(e) == nil {
			return true
		}
		var problems []error
		for _, side := range []*relation{left, right} {
			asker := *side
			problem := attempt(e, func() { answers[side][e] = q.binder(&asker).value(e) })
			if problem == nil {
				*side = asker
				return false
			}
			problems = append(problems, problem)
		}
		// A fault that does not depend on the side is the subquery's own.
		if problems[0].Error() == problems[1].Error() {
			fail(problems[0])
		}
		return false
	})
	return func(e lang.Expr) (*plan.Expr, error) {
		if answer := answers[right][e]; answer != nil {
			return answer.Shift(len(left.node.Columns)), nil
		}
		return answers[left][e], nil
	}
}

// joinCondition binds ON or USING. For USING it also returns the value that each bare name stands for.
func (q *query) joinCondition(both *relation, left, right relation, ast *lang.Join, answered bind.Resolver) (condition *plan.Expr, shared []*plan.Expr) {
	if len(ast.Using) == 0 {
		on := q.fixedBinder(*both, "the ON of an outer join, if it reads both sides")
		on.first = answered
		return on.condition(ast.On), nil
	}
	var equalities []*plan.Expr
	for _, name := range ast.Using {
		path := &lang.Path{Span: name.Span, Parts: []lang.Name{name}}
		first := q.fixedBinder(left, "USING").value(path)
		second := q.fixedBinder(right, "USING").value(path).Shift(len(left.node.Columns))
		placed(name, func() {
			equalities = append(equalities, call(plan.FuncEqual, first, second))
			if ast.Kind == "RIGHT" || ast.Kind == "FULL" {
				first = call("COALESCE", first, second)
			}
		})
		shared = append(shared, first)
		found, _ := both.matches(path)
		for i, f := range both.fields {
			both.fields[i].shadowed = f.shadowed || slices.Contains(found, f)
		}
	}
	return conjunction(equalities), shared
}

// sharedNames lists the columns that a NATURAL JOIN compares.
func sharedNames(left, right relation, at lang.Span) (names []lang.Name) {
	has := func(fields []field, name string) bool {
		return slices.ContainsFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) })
	}
	own, other := left.visible(), right.visible()
	for i, f := range own {
		if has(other, f.name) && !has(own[:i], f.name) {
			names = append(names, lang.Name{Span: at, Text: f.name})
		}
	}
	return names
}
