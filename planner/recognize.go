package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// recognition is a MATCH_RECOGNIZE while it is planned.
type recognition struct {
	*query
	ast   *lang.Recognize
	input relation
	op    *plan.Recognize
	// setNames names the sets after plan.EveryRow: first each variable alone, then the subsets.
	setNames []string
	setOf    map[string]int
	// before has, for each position, those that lead to it.
	before [][]int32
}

// recognize plans the matches in a stream, which are then read as its arrivals are.
func (q *query) recognize(r relation, ast *lang.Recognize) relation {
	c := &recognition{query: q, ast: ast, setOf: map[string]int{},
		op: &plan.Recognize{Rows: ast.Rows, Skip: ast.Skip, AllMatches: ast.AllMatches}}
	c.deadline(&r)
	c.input = q.numbered(c.ordered(r))
	c.op.Keys = q.keyColumns(&c.input, ast.PartitionBy)
	c.declare()
	c.op.Positions = c.automaton()
	c.before = plan.Before(c.op.Positions)
	c.skip()
	for _, d := range ast.Defines {
		c.define(d)
	}
	exprs, fields := c.results()
	c.checkTerms()

	n := q.builder.stepwise(c.op, plan.Stream, c.input.node)
	n.Sequenced, n.Columns = false, make([]lang.Column, len(c.op.Terms))
	for i, t := range c.op.Terms {
		n.Columns[i] = lang.Column{Name: c.termName(t), Type: t.Type}
	}
	matches := relation{node: q.builder.project(n, exprs), fields: fields, reads: readsStream}
	for i, f := range fields {
		matches.node.Columns[i].Name = f.name
	}
	return matches
}

func (c *recognition) deadline(r *relation) {
	length := c.ast.Within
	switch ast := c.ast; {
	case ast.Within != nil && ast.Duration != nil:
		fail(lang.ErrorAt(ast.Duration, "a pattern has either WITHIN or DURATION"))
	case ast.Multiples:
		c.op.Deadline, length = plan.DurationMultiples, ast.Duration
	case ast.Duration != nil:
		c.op.Deadline, length = plan.Duration, ast.Duration
	case ast.WithinInclusive:
		c.op.Deadline = plan.WithinInclusive
	case ast.Within != nil:
		c.op.Deadline = plan.Within
	default:
		return
	}
	r.needTime(length)
	c.op.Length = positiveDuration(length)
}

// ordered applies ORDER BY. A file without times may be put in any order; a stream comes in that of
// its time, and further keys order the rows of one instant.
func (c *recognition) ordered(r relation) relation {
	keys := c.ast.OrderBy
	if len(keys) > 0 && r.reads != readsUntimed {
		r.needTimeOrder(keys[0], c.fixedBinder(r, "ORDER BY").value(keys[0].Expr))
		keys = keys[1:]
	}
	if len(keys) == 0 {
		return r
	}
	op := &plan.Sort{}
	for _, by := range keys {
		op.Order = append(op.Order, sortColumn(by, c.keyColumns(&r, []lang.Expr{by.Expr})[0]))
	}
	r.node = c.builder.stepwise(op, plan.Stream, r.node)
	return r
}

func visitPattern(p *lang.RowPattern, visit func(*lang.RowPattern)) {
	visit(p)
	for _, operand := range p.Operands {
		visitPattern(operand, visit)
	}
}

// maxVariables bounds the variables and subsets of a pattern.
const maxVariables = 1000

// declare numbers the variables and the sets.
func (c *recognition) declare() {
	name := func(n lang.Name) {
		if c.setNames = append(c.setNames, n.Text); len(c.setNames) > maxVariables {
			fail(lang.ErrorAt(n, "the pattern has more than %d variables and subsets", maxVariables))
		}
		c.setOf[key(n.Text)] = len(c.setNames)
	}
	visitPattern(c.ast.Pattern, func(p *lang.RowPattern) {
		switch {
		case p.Kind == lang.RowEnd:
			fail(lang.ErrorAt(p, "a stream has no last row for `$` to stand after").WithHint("WITHIN and DURATION end a match by time"))
		case p.Kind == lang.RowExclusion && c.ast.Rows == lang.AllRowsWithUnmatched:
			fail(lang.ErrorAt(p, "an exclusion does not go with WITH UNMATCHED ROWS"))
		case p.Kind == lang.RowVariable && c.setOf[key(p.Variable.Text)] == 0:
			name(p.Variable)
			c.op.Variables = append(c.op.Variables, plan.Variable{Name: p.Variable.Text})
		}
	})
	count := len(c.op.Variables)
	c.op.Sets = [][]bool{plan.EveryRow: slices.Repeat([]bool{true}, count)}
	for v := range count {
		c.op.Sets = append(c.op.Sets, make([]bool, count))
		c.op.Sets[v+1][v] = true
	}
	for _, subset := range c.ast.Subsets {
		if c.setOf[key(subset.Name.Text)] != 0 {
			fail(lang.ErrorAt(subset.Name, "the pattern already has a `%s`", subset.Name.Text))
		}
		members := make([]bool, count)
		for _, member := range subset.Members {
			members[c.variable(member)] = true
		}
		name(subset.Name)
		c.op.Sets = append(c.op.Sets, members)
	}
}

func (c *recognition) variable(name lang.Name) int {
	set, count := c.setOf[key(name.Text)], len(c.op.Variables)
	if set == 0 || set > count {
		fail(lang.ErrorAt(name, "PATTERN has no variable `%s`", name.Text).WithHint(suggest(name.Text, "variables", c.setNames[:count])))
	}
	return set - 1
}

func (c *recognition) set(name lang.Name) int {
	set := c.setOf[key(name.Text)]
	if set == 0 {
		fail(lang.ErrorAt(name, "the pattern has no variable or subset `%s`", name.Text).WithHint(suggest(name.Text, "variables", c.setNames)))
	}
	return set
}

func (c *recognition) skip() {
	switch ast := c.ast; {
	case ast.AllMatches && ast.Skip != lang.SkipPastLastRow:
		fail(lang.ErrorAt(ast, "ALL MATCHES skips nothing, so it takes no AFTER MATCH SKIP"))
	case ast.AllMatches && ast.Rows == lang.AllRowsWithUnmatched:
		fail(lang.ErrorAt(ast, "ALL MATCHES does not go with WITH UNMATCHED ROWS"))
	case ast.Skip == lang.SkipToFirst:
		c.op.SkipSet, c.op.SkipName = c.set(ast.SkipTo), "FIRST "+ast.SkipTo.Text
	case ast.Skip == lang.SkipToLast:
		c.op.SkipSet, c.op.SkipName = c.set(ast.SkipTo), "LAST "+ast.SkipTo.Text
	}
}

func (c *recognition) define(d lang.Define) {
	number := c.variable(d.Name)
	v := &c.op.Variables[number]
	if v.Condition != nil {
		fail(lang.ErrorAt(d.Name, "`%s` is defined twice", d.Name.Text))
	}
	v.Condition = c.navigator(&v.Terms, number).condition(d.Condition)
	v.Screen = screenOf(v.Condition, func(e *plan.Expr) bool {
		return !holds(func(e *plan.Expr) bool {
			if e.Kind != plan.ColumnExpr {
				return false
			}
			t := &v.Terms[e.Column]
			return !t.FromCurrent() || t.Shift > 0 || t.Kind == plan.LabelTerm
		}, e)
	})
}

// screenOf returns the part of a condition that can be judged by itself, or nil.
func screenOf(condition *plan.Expr, standsAlone func(*plan.Expr) bool) *plan.Expr {
	if standsAlone(condition) {
		return condition
	}
	return conjunction(slices.DeleteFunc(conjuncts(condition), func(e *plan.Expr) bool { return !standsAlone(e) }))
}

// results lists the columns of the matches as expressions over the terms: the keys, the measures,
// and with ALL ROWS PER MATCH the input's other columns. A measure takes the place of a column of its name.
func (c *recognition) results() (exprs []*plan.Expr, fields []field) {
	measures := c.navigator(&c.op.Terms, notDefining)
	add := func(name string, e *plan.Expr) {
		exprs, fields = append(exprs, e), append(fields, field{name: name, column: len(exprs)})
	}
	taken := func(name string) bool {
		return slices.ContainsFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) })
	}
	own := func(name string, column int) {
		if !taken(name) && !slices.ContainsFunc(c.ast.Measures, func(m lang.SelectItem) bool { return strings.EqualFold(c.itemName(m), name) }) {
			add(name, measures.term(plan.Term{Kind: plan.OwnTerm, Type: c.input.node.Columns[column].Type, Column: column}))
		}
	}
	for i, e := range c.ast.PartitionBy {
		own(c.itemName(lang.SelectItem{Expr: e}), c.op.Keys[i])
	}
	allRows := c.ast.Rows != lang.OneRow
	for _, by := range c.ast.OrderBy {
		if f, found := c.fieldOf(by.Expr); found && allRows && !f.hidden {
			own(f.name, f.column)
		}
	}
	for _, m := range c.ast.Measures {
		e := measures.value(m.Expr)
		if c.ast.Rows == lang.AllRowsWithUnmatched {
			e = onlyIf(measures.term(plan.Term{Kind: plan.MatchedTerm, Type: lang.Boolean.Type()}), e)
		}
		if taken(c.itemName(m)) {
			fail(lang.ErrorAt(m.Expr, "two measures are called `%s`", c.itemName(m)).WithHint("give each its own name with AS"))
		}
		add(c.itemName(m), e)
	}
	for _, f := range c.input.visible() {
		if allRows {
			own(f.name, f.column)
		}
	}
	if len(fields) == 0 {
		return []*plan.Expr{function.Truth(true)}, nil
	}
	return exprs, fields
}

func (c *recognition) fieldOf(e lang.Expr) (field, bool) {
	if path, ok := e.(*lang.Path); ok {
		if found, rest := c.input.matches(path); len(found) == 1 && len(rest) == 0 {
			return found[0], true
		}
	}
	return field{}, false
}

func (c *recognition) itemName(item lang.SelectItem) string {
	if item.Alias.Text != "" {
		return item.Alias.Text
	} else if f, found := c.fieldOf(item.Expr); found {
		return f.name
	} else if path, ok := item.Expr.(*lang.Path); ok {
		return path.Parts[len(path.Parts)-1].Text
	}
	return item.Expr.Where().Source()
}

// checkTerms refuses what could not be known when a match is due.
func (c *recognition) checkTerms() {
	defined := c.op.Defined()
	if c.op.Deadline.Lasts() && plan.Ahead(slices.Concat(defined, c.op.Terms)) > 0 {
		fail(lang.ErrorAt(c.ast.Duration, "DURATION does not wait for later rows, so it does not go with NEXT"))
	}
	if (c.op.AllMatches || c.op.Deadline == plan.DurationMultiples) && plan.Numbered(defined) {
		fail(lang.ErrorAt(c.ast, "with ALL MATCHES or MULTIPLES OF, a match has no MATCH_NUMBER until it ends, so DEFINE cannot read it"))
	}
}

// termName says in EXPLAIN what a term reads.
func (c *recognition) termName(t plan.Term) string {
	var name string
	switch t.Kind {
	case plan.ValueTerm, plan.OwnTerm:
		name = c.input.node.Columns[t.Column].Name
	case plan.AggregateTerm:
		name = t.Call.Function
	default:
		name = map[plan.TermKind]string{plan.LabelTerm: "CLASSIFIER", plan.PresentTerm: "present",
			plan.NumberTerm: "MATCH_NUMBER", plan.MatchedTerm: "matched"}[t.Kind]
	}
	if t.Set != plan.EveryRow {
		name = c.setNames[t.Set-1] + "." + name
	}
	return name
}
