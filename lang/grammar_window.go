package lang

import "slices"

type windowRule struct {
	extent
	Clauses []windowClause `parser:"'[' @@ @@* ']'"`
}

type windowClause struct {
	extent
	Now         bool            `parser:"  @'NOW'"`
	Rows        term[*Count]    `parser:"| 'ROWS' ('UNBOUNDED' | @@)"`
	Length      term[*Duration] `parser:"| 'RANGE' ('UNBOUNDED' | @@) | ('TUMBLE' | 'HOP' | 'SESSION') @@"`
	Slide       term[*Duration] `parser:"| 'SLIDE' @@"`
	PartitionBy *partitionRule  `parser:"| @@"`
	On          term[Expr]      `parser:"| 'ON' @@"`
	TimeZone    term[*Literal]  `parser:"| 'TIME' 'ZONE' @@"`
}

// windowForms lists the clauses that each kind of window takes, by their first words.
// The first form whose keyword is present decides the kind.
var windowForms = []struct {
	keyword string
	kind    WindowKind
	takes   []string
}{
	{"NOW", NowWindow, nil},
	{"TUMBLE", TumbleWindow, []string{"TIME", "PARTITION"}},
	{"HOP", HopWindow, []string{"SLIDE", "TIME", "PARTITION"}},
	{"SESSION", SessionWindow, []string{"PARTITION"}},
	{"ROWS", RowsWindow, []string{"RANGE", "SLIDE", "PARTITION"}},
	{"RANGE", RangeWindow, []string{"SLIDE", "ON", "PARTITION"}},
}

func (r *windowRule) build(p *parser) *Window {
	w := &Window{Span: p.span(r.extent)}
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		seen.add(p, p.token(clause.first()).word, clause.extent)
		switch {
		case clause.Rows != nil:
			w.Rows = clause.Rows.get()
		case clause.Length != nil:
			w.Length = clause.Length.get()
		case clause.Slide != nil:
			w.Slide = clause.Slide.get()
		case clause.PartitionBy != nil:
			w.PartitionBy = clause.PartitionBy.build()
		case clause.On != nil:
			w.On = clause.On.get()
		case clause.TimeZone != nil:
			w.TimeZone = clause.TimeZone.get()
		}
	}
	w.Kind = r.kind(p, seen)
	switch {
	case w.Kind == HopWindow && w.Slide == nil:
		panic(ErrorAt(w, "a HOP window needs a SLIDE").WithHint("write [HOP 1 MINUTE SLIDE 10 SECONDS], or use TUMBLE"))
	case w.Kind == RangeWindow && w.Length == nil && w.Slide != nil && w.On == nil:
	case w.Kind != NowWindow && w.Rows == nil && w.Length == nil:
		if w.Slide != nil || w.On != nil {
			panic(ErrorAt(w, "an UNBOUNDED window takes no ON, and only RANGE UNBOUNDED takes a SLIDE"))
		}
		w.Kind = UnboundedWindow
	case w.Kind == RowsWindow && w.Rows == nil:
		w.Kind = RangeWindow
	case w.Kind == RowsWindow && w.Length == nil && w.Slide != nil && w.Slide.Bare != "":
		w.RowSlide, w.Slide = wholeNumber(w.Slide.Span, w.Slide.Bare), nil
	}
	return w
}

func (r *windowRule) kind(p *parser, seen clauseSet) WindowKind {
	for _, form := range windowForms {
		if !seen[form.keyword] {
			continue
		}
		for _, clause := range r.Clauses {
			if word := p.token(clause.first()).word; word != form.keyword && !slices.Contains(form.takes, word) {
				panic(ErrorAt(p.span(clause.extent), "a %s window does not take this clause", form.keyword))
			}
		}
		return form.kind
	}
	panic(ErrorAt(p.span(r.extent), "a window needs one of NOW, RANGE, ROWS, TUMBLE, HOP and SESSION"))
}

type retainRule struct {
	extent
	Batch   bool           `parser:"'RETAIN' ('ALL' ('EVENTS' | 'EVENT')? | (@'BATCH' 'OF')?"`
	Amount  amountRule     `parser:"@@)"`
	Clauses []retainClause `parser:"@@*"`
}

type retainClause struct {
	extent
	BasedOn     term[Expr]       `parser:"  'BASED' 'ON' @@"`
	PartitionBy term[retainKeys] `parser:"| 'PARTITION' 'BY' @@"`
	KeepCount   term[*Count]     `parser:"| (?! 'WITH' '(') 'WITH' @@?"`
	Keep        string           `parser:"  @('LARGEST' | 'SMALLEST' | 'UNIQUE')"`
	KeepBy      term[retainKeys] `parser:"  @@"`
}

func (r *retainRule) build(p *parser) *Retain {
	retain := &Retain{Span: p.span(r.extent), Batch: r.Batch, Events: valueOf(r.Amount.Events), Length: valueOf(r.Amount.Length)}
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		switch {
		case clause.BasedOn != nil:
			seen.add(p, "BASED ON", clause.extent)
			if retain.BasedOn = clause.BasedOn.get(); retain.Length == nil {
				panic(ErrorAt(p.span(clause.extent), "BASED ON needs a duration after RETAIN"))
			}
		case clause.PartitionBy != nil:
			// EQL also writes PARTITION BY a PARTITION BY b.
			retain.PartitionBy = append(retain.PartitionBy, clause.PartitionBy.get()...)
		default:
			seen.add(p, "WITH", clause.extent)
			retain.Keep, retain.KeepCount, retain.KeepBy = clause.Keep, valueOf(clause.KeepCount), clause.KeepBy.get()
		}
	}
	return retain
}
