package planner

import (
	"path"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// read plans what a source names, and returns the name that it goes by.
func (q *query) read(ast *lang.Source, needsStream bool) (relation, string) {
	if ast.Address != nil {
		address := strings.TrimRight(lang.Redact(ast.Address.Text), "/")
		name, _, _ := strings.Cut(path.Base(address), ".")
		return q.arrivals(q.planner.addressed(ast)), name
	}
	if ast.Query != nil {
		return q.derived(ast.Query, needsStream), ""
	}
	for with := q.with; with != nil; with = with.outer {
		if strings.EqualFold(with.Name.Text, ast.Name.Text) {
			inner := *q
			inner.with = with.outer
			return inner.derived(with.Query, needsStream).named("", with.Columns), with.Name.Text
		}
	}
	e := q.planner.find(ast.Name)
	switch {
	case e.held != nil && !needsStream:
		return q.heldBy(*e.held), e.name
	case e.stream == nil:
		fail(notAStream(ast, "`"+e.name+"`", "ISTREAM(SELECT * FROM "+lang.QuoteName(e.name)+")"))
	}
	return q.arrivals(q.planner.withProperties(e, ast.Properties)), e.name
}

func notAStream(at lang.Node, what, rewritten string) *lang.Diagnostic {
	return lang.ErrorAt(at, "%s is a relation, and a window or pattern needs a stream", what).
		WithHint("say which rows you mean, as in " + rewritten)
}

// derived plans a subquery in FROM.
func (q *query) derived(ast *lang.Query, needsStream bool) relation {
	inner := *q
	inner.inExpression = false
	_, wrapped := ast.Body.(*lang.ToStream)
	if needsStream || wrapped || operatorOf(ast) != "" || ast.Output != nil {
		nested := q.nested(ast)
		nested.builder.eql = nested.builder.eql || q.builder.eql && !wrapped && operatorOf(ast) == ""
		r := nested.run(ast, emission{})
		if r.node.Flow != plan.Stream {
			fail(notAStream(ast, "this subquery", "ISTREAM(SELECT ...)"))
		}
		r.inMatchOrder = r.ordered
		return q.arrivals(r.relation)
	}
	r := inner.relationOf(ast, nil)
	r.node = q.builder.keep(r.node, len(r.fields))
	if q.builder.eql && !isEQL(ast) && r.node.Flow == plan.Changes && r.reads.only(readsStream) {
		r.node = q.builder.stepwise(&plan.Difference{Side: plan.Entering, Gross: true}, plan.Stream, r.node)
	}
	if r.node.Flow == plan.Changes {
		return r.relation
	}
	return q.timed(r.relation)
}

// heldBy reads a table or a view's relation, whose changes are steps.
func (q *query) heldBy(r relation) relation {
	r.node = q.builder.flat(r.node)
	if r.node.Flow == plan.Pulse {
		return q.timed(r)
	}
	return r
}

// arrivals reads a stream from outside the query.
func (q *query) arrivals(r relation) relation {
	if r.node.Sequenced && q.gate != nil {
		r.node = q.gated(r.node)
	}
	if q.builder.eql && r.reads != readsUntimed {
		r.node = q.sequenced(r.node)
	}
	r.clocks = []clock{q.clockOf(r)}
	return q.timed(r)
}

func (q *query) gated(n *plan.Node) *plan.Node {
	for _, events := range *q.events {
		if gate := events.Inputs[events.Op.(*plan.Sequence).Own]; gate.Op == q.gate && gate.Inputs[0] == n {
			return gate
		}
	}
	return q.builder.rowwise(q.gate, n)
}

// sequenced makes each of a stream's events a step, among those of the query's other streams.
func (q *query) sequenced(n *plan.Node) *plan.Node {
	var inputs []*plan.Node
	if len(*q.events) > 0 {
		inputs = (*q.events)[0].Inputs
	}
	if i := slices.Index(inputs, n); i >= 0 {
		return (*q.events)[i]
	}
	events := q.builder.rowwise(&plan.Sequence{Own: len(inputs)}, n)
	events.Sequenced = true
	*q.events = append(*q.events, events)
	inputs = append(slices.Clone(inputs), n)
	for _, events := range *q.events {
		events.Inputs = inputs
	}
	return events
}

// timed adds ELEMENT_TIME to a stream, unless it has a column of that name.
func (q *query) timed(r relation) relation {
	r.fields = slices.DeleteFunc(slices.Clone(r.fields), func(f field) bool { return f.hidden && f.name == elementTime })
	if slices.ContainsFunc(r.fields, func(f field) bool { return strings.EqualFold(f.name, elementTime) }) {
		return r
	}
	r.node = q.builder.project(r.node, append(columnsOf(r.node, 0, len(r.node.Columns)), plan.StepTime()))
	last := len(r.node.Columns) - 1
	r.node.Columns[last].Name = elementTime
	var source string
	if len(r.fields) > 0 {
		source = r.fields[0].source
	}
	r.fields = append(r.fields, field{source: source, name: elementTime, column: last, hidden: true, role: timeRole})
	return r
}

// numbered gives the rows of a file without times the times 1 ns, 2 ns and so on. It leaves other streams alone.
func (q *query) numbered(r relation) relation {
	if r.reads != readsUntimed {
		return r
	}
	r.node, r.reads = q.builder.rowwise(&plan.Number{}, r.node), readsStream
	return q.arrivals(r)
}
