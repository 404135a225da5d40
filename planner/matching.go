package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// eventPattern is a MATCHING clause while it is planned.
type eventPattern struct {
	*query
	op *plan.Matching
	// streams has each stream once, and streamNames their names.
	streams     []relation
	streamNames []string
	// all has the columns and fields of the sources so far.
	all relation
	// needsEvery says that the pattern has no EVERY, and its first source has not yet been given one.
	needsEvery bool
	// sourceNames counts the sources that go by each name.
	sourceNames map[string]int
}

// maxEventSources bounds the sources of a MATCHING, since each partial match has a place for each.
const maxEventSources = 256

// matching plans EQL's MATCHING.
func (q *query) matching(ast *lang.Matching) relation {
	p := &eventPattern{query: q, op: &plan.Matching{}, all: relation{node: &plan.Node{}}, needsEvery: true, sourceNames: map[string]int{}}
	p.survey(ast.Pattern)
	p.part(ast.Pattern, nil, 0)
	p.retain(ast.Retain)
	var inputs []*plan.Node
	for _, stream := range p.streams {
		inputs = append(inputs, q.numbered(stream).node)
	}
	n := q.builder.stepwise(p.op, plan.Stream, inputs...)
	n.Columns = p.all.node.Columns
	r := relation{node: n, fields: p.all.fields, reads: readsStream}
	r.clocks = []clock{q.clockOf(r)}
	// Each variable has the ELEMENT_TIME of its event, and the bare name is the time of the match.
	for i, f := range r.fields {
		r.fields[i].shadowed, r.fields[i].role = f.hidden && f.name == elementTime, plainRole
	}
	if !r.knows(&lang.Path{Parts: []lang.Name{{Text: elementTime}}}) {
		var places []int
		r.node, places = q.builder.extend(n, plan.StepTime())
		r.fields = append(r.fields, field{name: elementTime, column: places[0], hidden: true, role: timeRole})
	}
	return r
}

func sourceName(ast *lang.EventPattern) lang.Name {
	if ast.Variable.Text != "" {
		return ast.Variable
	}
	return ast.Stream
}

func (p *eventPattern) survey(ast *lang.EventPattern) {
	p.needsEvery = p.needsEvery && ast.Kind != lang.EventEvery
	if ast.Kind == lang.EventSource {
		p.sourceNames[key(sourceName(ast).Text)]++
	}
	for _, operand := range ast.Operands {
		p.survey(operand)
	}
}

func (p *eventPattern) retain(ast *lang.Retain) {
	switch {
	case ast == nil:
	case ast.Batch || ast.BasedOn != nil || ast.Keep != "" || len(ast.PartitionBy) > 0:
		fail(lang.ErrorAt(ast, "after MATCHING, RETAIN takes only ALL, a number of events or a duration"))
	case ast.Events != nil:
		p.op.RetainEvents = positiveCount(ast.Events)
	case ast.Length != nil:
		p.needTimes(ast)
		p.op.RetainTime = positiveDuration(ast.Length)
	}
}

func (p *eventPattern) needTimes(at lang.Node) {
	for _, stream := range p.streams {
		stream.needTime(at)
	}
}

// part plans a pattern that sees some earlier variables. It returns its number, and the variables that it binds.
func (p *eventPattern) part(ast *lang.EventPattern, earlier []field, negations int) (int32, []field) {
	if ast.Kind == lang.EventSource && p.needsEvery && negations == 0 {
		p.needsEvery = false
		ast = &lang.EventPattern{Span: ast.Span, Kind: lang.EventEvery, Operands: []*lang.EventPattern{ast}}
	}
	number := int32(len(p.op.Parts))
	p.op.Parts = append(p.op.Parts, plan.Part{})
	part := plan.Part{Kind: ast.Kind}
	var bound []field
	switch ast.Kind {
	case lang.EventSource:
		part.Source = len(p.op.Sources)
		bound = p.source(ast, earlier, negations)
	case lang.EventNot:
		negations++
	}
	for _, operand := range ast.Operands {
		seen := earlier
		if ast.Kind == lang.EventFollowedBy {
			seen = slices.Concat(earlier, bound)
		}
		inner, more := p.part(operand, seen, negations)
		part.Operands, bound = append(part.Operands, inner), append(bound, more...)
	}
	switch ast.Kind {
	case lang.EventWithin:
		p.needTimes(ast.Within)
		part.Within, part.Absence = positiveDuration(ast.Within), p.op.Parts[part.Operands[0]].Negative
		part.Idle = !slices.ContainsFunc(p.op.Parts[number+1:], func(inner plan.Part) bool {
			return inner.Kind == lang.EventWithin || inner.Kind == lang.EventNot
		})
	case lang.EventAnd, lang.EventOr:
		part.Negative = p.allOperands(part, func(operand int32) bool { return p.op.Parts[operand].Negative })
	case lang.EventEvery, lang.EventNot:
		if p.matchesAtOnce(part.Operands[0]) {
			fail(lang.ErrorAt(ast.Operands[0], "this matches as soon as it starts, so it cannot stand after EVERY or NOT").
				WithHint("NOT needs an end: write (NOT x) WITHIN d, or p AND NOT x"))
		}
		if ast.Kind == lang.EventNot {
			part.Negative, bound = true, nil
		}
	}
	p.op.Parts[number] = part
	return number, bound
}

func (p *eventPattern) allOperands(part plan.Part, test func(int32) bool) bool {
	return !slices.ContainsFunc(part.Operands, func(operand int32) bool { return !test(operand) })
}

func (p *eventPattern) matchesAtOnce(number int32) bool {
	switch part := p.op.Parts[number]; {
	case part.Kind == lang.EventNot:
		return true
	case part.Kind == lang.EventSource || part.Absence:
		return false
	case part.Kind == lang.EventOr:
		return slices.ContainsFunc(part.Operands, p.matchesAtOnce)
	default:
		return p.allOperands(part, p.matchesAtOnce)
	}
}

// source adds a stream with its filter, and returns its fields.
func (p *eventPattern) source(ast *lang.EventPattern, earlier []field, negations int) []field {
	name := sourceName(ast)
	if len(p.op.Sources) == maxEventSources {
		fail(lang.ErrorAt(ast, "the pattern has more than %d sources", maxEventSources))
	}
	unique := p.sourceNames[key(name.Text)] == 1
	if ast.Variable.Text != "" && !unique {
		fail(lang.ErrorAt(name, "two sources are called `%s`", name.Text).WithHint("give each its own variable, as in a := " + ast.Stream.Text))
	}
	s := plan.EventSource{Name: name.Text, Input: p.input(ast.Stream, ast.Properties), From: len(p.all.node.Columns), Negations: negations}
	before := len(p.all.fields)
	p.all = p.all.beside(p.streams[s.Input].named(name.Text, nil))
	s.To = len(p.all.node.Columns)
	own := slices.Clone(p.all.fields[before:])
	if ast.Filter != nil {
		scope := relation{node: p.all.node, fields: slices.Clone(own)}
		for _, f := range earlier {
			f.shadowed = true
			scope.fields = append(scope.fields, f)
		}
		splitFilter(&s, p.fixedBinder(scope, "a filter of MATCHING").condition(ast.Filter))
	}
	p.op.Sources = append(p.op.Sources, s)
	if !unique || negations > 0 && ast.Variable.Text == "" {
		p.all.fields, own = p.all.fields[:before], nil
	}
	for i := before; i < len(p.all.fields) && negations > 0; i++ {
		p.all.fields[i].hidden = true
	}
	return own
}

func (p *eventPattern) input(name lang.Name, properties []string) int {
	at := slices.Index(p.streamNames, key(name.Text))
	if at < 0 {
		stream, _ := p.read(&lang.Source{Span: name.Span, Name: name, Properties: properties}, true)
		at, p.streams, p.streamNames = len(p.streams), append(p.streams, stream), append(p.streamNames, key(name.Text))
	}
	return at
}

// splitFilter finds the parts of a filter that read only the event, and the equalities to hash by.
func splitFilter(s *plan.EventSource, filter *plan.Expr) {
	ownOnly := func(e *plan.Expr) bool { return readsOnly(s.From, s.To, e) }
	s.Filter, s.Screen = filter, screenOf(filter, ownOnly)
	for _, e := range conjuncts(filter) {
		switch {
		case ownOnly(e):
		case e.Function == plan.FuncEqual && ownOnly(e.Args[0]) && readsOnly(0, s.From, e.Args[1]):
			s.EventKeys, s.EarlierKeys = append(s.EventKeys, e.Args[0]), append(s.EarlierKeys, e.Args[1])
		case e.Function == plan.FuncEqual && ownOnly(e.Args[1]) && readsOnly(0, s.From, e.Args[0]):
			s.EventKeys, s.EarlierKeys = append(s.EventKeys, e.Args[1]), append(s.EarlierKeys, e.Args[0])
		default:
			s.Residue = true
		}
	}
}
