package lang

type matchingRule struct {
	extent
	Pattern eventSequenceRule `parser:"'MATCHING' @@"`
	Retain  *retainRule       `parser:"@@?"`
}

func (r *matchingRule) build(p *parser) *Matching {
	p.mark(r.first(), clauseRole)
	matching := &Matching{Span: p.span(r.extent), Pattern: r.Pattern.build(p)}
	if r.Retain != nil {
		matching.Retain = r.Retain.build(p)
	}
	return matching
}

type eventSequenceRule struct {
	extent
	Steps []eventChoiceRule `parser:"@@ (('FOLLOWED' 'BY' | '->') @@)*"`
}

type eventChoiceRule struct {
	extent
	Choices []eventConjunctionRule `parser:"@@ ('OR' @@)*"`
}

type eventConjunctionRule struct {
	extent
	Operands []term[*EventPattern] `parser:"@@ ('AND' @@)*"`
}

func (r *eventSequenceRule) build(p *parser) *EventPattern {
	join := func(kind EventPatternKind, e extent, operands []*EventPattern) *EventPattern {
		if len(operands) == 1 {
			return operands[0]
		}
		return &EventPattern{Span: p.span(e), Kind: kind, Operands: operands}
	}
	return join(EventFollowedBy, r.extent, mapped(r.Steps, func(step eventChoiceRule) *EventPattern {
		return join(EventOr, step.extent, mapped(step.Choices, func(choice eventConjunctionRule) *EventPattern {
			return join(EventAnd, choice.extent, valuesOf(choice.Operands))
		}))
	}))
}

func (p *parser) maybeEventOperand() (*EventPattern, bool) {
	if !p.peek(0).isName() && !p.sees("(") && !p.sees("NOT") {
		return nil, false
	}
	defer p.ascend(p.descend())
	return rule[eventOperandRule](p).build(p), true
}

type eventOperandRule struct {
	extent
	Every   term[*EventPattern] `parser:"  'EVERY' @@"`
	Negated term[*EventPattern] `parser:"| (?= 'NOT' ('NOT' | 'EVERY')) 'NOT' @@"`
	// A NOT right before a source or a bracket binds more tightly than WITHIN.
	Not    bool            `parser:"| @'NOT'?"`
	Atom   eventAtomRule   `parser:"  @@"`
	Within term[*Duration] `parser:"  ('WITHIN' @@)?"`
}

func (r *eventOperandRule) build(p *parser) *EventPattern {
	around := func(kind EventPatternKind, operand *EventPattern, past int) *EventPattern {
		return &EventPattern{Span: p.between(r.first(), past), Kind: kind, Operands: []*EventPattern{operand}}
	}
	if r.Every != nil {
		return around(EventEvery, r.Every.get(), r.EndPos.Offset)
	}
	if r.Negated != nil {
		return around(EventNot, r.Negated.get(), r.EndPos.Offset)
	}
	pattern := r.Atom.build(p)
	if r.Not {
		pattern = around(EventNot, pattern, r.Atom.EndPos.Offset)
	}
	if r.Within != nil {
		pattern = around(EventWithin, pattern, r.EndPos.Offset)
		pattern.Within = r.Within.get()
	}
	return pattern
}

type eventAtomRule struct {
	extent
	Group    *eventSequenceRule `parser:"  '(' @@ ')'"`
	Variable term[Name]         `parser:"| ((?= (Word | Name) (':=' | '=')) @@ (':=' | '='))?"`
	Stream   term[Name]         `parser:"  @@"`
	Filter   *eventFilterRule   `parser:"  @@?"`
}

type eventFilterRule struct {
	extent
	Conditions []term[Expr] `parser:"'(' (@@ (',' @@)*)? ')'"`
}

func (r *eventAtomRule) build(p *parser) *EventPattern {
	if r.Group != nil {
		return r.Group.build(p)
	}
	source := &EventPattern{Span: p.span(r.extent), Variable: valueOf(r.Variable), Stream: r.Stream.get(), Properties: p.properties}
	if r.Filter == nil {
		return source
	}
	p.mark(r.Filter.first(), suffixRole)
	for _, condition := range valuesOf(r.Filter.Conditions) {
		if left := source.Filter; left != nil {
			p.chain(r.Filter.first())
			condition = &Binary{Span{p.file, left.Where().Start, condition.Where().End}, "AND", left, condition}
		}
		source.Filter = condition
	}
	return source
}
