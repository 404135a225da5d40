package lang

import (
	"cmp"

	"github.com/alecthomas/participle/v2/lexer"
)

// Long scripts are mostly AT, INSERT and ADVANCE, so those are tried first.
type statementRule struct {
	extent
	At      term[Expr]  `parser:"('AT' @@)?"`
	Command commandRule `parser:"@@"`
}

func (r *statementRule) build(p *parser) Statement {
	command := r.Command.build(p)
	if r.At == nil {
		return command
	}
	return &Advance{Span: p.span(r.extent), To: r.At.get(), Then: command}
}

type commandRule struct {
	extent
	Insert    *insertRule     `parser:"  'INSERT' @@"`
	AdvanceTo term[Expr]      `parser:"| 'ADVANCE' 'TIME' ('TO' @@"`
	AdvanceBy term[*Duration] `parser:"                    | 'BY' @@)"`
	Create    *createRule     `parser:"| 'CREATE' @@"`
	Update    *updateRule     `parser:"| 'UPDATE' @@"`
	Delete    *deleteRule     `parser:"| 'DELETE' @@"`
	Include   term[*Literal]  `parser:"| 'INCLUDE' @@"`
	Drop      *dropRule       `parser:"| 'DROP' @@"`
	Show      *showRule       `parser:"| 'SHOW' @@"`
	Describe  *describeRule   `parser:"| ('DESCRIBE' | 'DESC') @@"`
	Explain   *explainRule    `parser:"| 'EXPLAIN' @@"`
	Why       term[Name]      `parser:"| 'WHY' @@"`
	Pause     *pauseRule      `parser:"| @@"`
	Resolve   *resolveRule    `parser:"| @@"`
	Query     term[*Query]    `parser:"| @@"`
}

func (r *commandRule) build(p *parser) Statement {
	at := p.span(r.extent)
	switch {
	case r.Insert != nil:
		return r.Insert.build(p, at)
	case r.AdvanceTo != nil || r.AdvanceBy != nil:
		return &Advance{Span: at, To: valueOf(r.AdvanceTo), By: valueOf(r.AdvanceBy)}
	case r.Create != nil:
		return r.Create.build(p, at)
	case r.Update != nil:
		return &Update{at, r.Update.Table.get(), mapped(r.Update.Set, assignmentRule.build), valueOf(r.Update.Where)}
	case r.Delete != nil:
		return &Delete{at, r.Delete.Table.get(), valueOf(r.Delete.Where)}
	case r.Include != nil:
		return &Include{at, r.Include.get()}
	case r.Drop != nil:
		return &Drop{at, r.Drop.What, Name(r.Drop.Name.get()), r.Drop.IfExists}
	case r.Show != nil:
		return &Show{at, cmp.Or(r.Show.What, "PENDING"), Name(valueOf(r.Show.Name)), valueOf(r.Show.From), r.Show.Options.build()}
	case r.Describe != nil:
		return &Describe{at, valueOf(r.Describe.Name), valueOf(r.Describe.Address), r.Describe.Options.build()}
	case r.Explain != nil && r.Explain.Insert != nil:
		return &Explain{Span: at, Format: r.Explain.Format, Insert: r.Explain.Insert.build(p, at).(*Insert)}
	case r.Explain != nil:
		return &Explain{Span: at, Format: r.Explain.Format, Name: valueOf(r.Explain.Name), Query: valueOf(r.Explain.Query)}
	case r.Why != nil:
		return &Why{at, r.Why.get()}
	case r.Pause != nil:
		return &Pause{at, Name(r.Pause.Name.get()), r.Pause.Resume}
	case r.Resolve != nil && r.Resolve.All:
		return &Resolve{Span: at, Abort: r.Resolve.Abort, All: true}
	case r.Resolve != nil:
		return &Resolve{Span: at, Abort: r.Resolve.Abort, Fault: r.Resolve.Fault.get().N}
	}
	return &CreateQuery{Span: at, Query: r.Query.get()}
}

type insertRule struct {
	Op      string         `parser:"('INTO' | @('ISTREAM' | 'DSTREAM' | 'RSTREAM') 'INTO')"`
	Target  term[Name]     `parser:"(@@"`
	Address term[*Literal] `parser:" | @@)"`
	Clauses []insertClause `parser:"((?! 'VALUES') @@)*"`
	Rows    term[[]*Tuple] `parser:"('VALUES' @@"`
	Query   term[*Query]   `parser:" | @@)"`
}

type insertClause struct {
	extent
	Columns *namesRule   `parser:"  (?! OpenQuery) @@"`
	Options *optionsRule `parser:"| @@"`
}

func (r *insertRule) build(p *parser, at Span) Statement {
	insert := &Insert{Span: at, Op: r.Op, Target: valueOf(r.Target), Address: valueOf(r.Address),
		Rows: valueOf(r.Rows), Query: valueOf(r.Query)}
	seen := clauseSet{}
	for _, clause := range r.Clauses {
		if clause.Columns != nil {
			seen.add(p, "the list of columns", clause.extent)
			insert.Columns = clause.Columns.build()
		} else {
			seen.add(p, "WITH", clause.extent)
			insert.Options = clause.Options.build()
		}
	}
	return insert
}

type namesRule struct {
	Names []term[Name] `parser:"'(' @@ (',' @@)* ')'"`
}

func (r *namesRule) build() []Name {
	if r == nil {
		return nil
	}
	return valuesOf(r.Names)
}

type optionsRule struct {
	Options []term[Option] `parser:"(?! 'WITH' (Word | Name) ('AS' | '(')) 'WITH' '(' @@ (',' @@)* ')'"`
}

func (r *optionsRule) build() []Option {
	if r == nil {
		return nil
	}
	return valuesOf(r.Options)
}

type updateRule struct {
	Table term[Name]       `parser:"@@"`
	Set   []assignmentRule `parser:"'SET' @@ (',' @@)*"`
	Where term[Expr]       `parser:"('WHERE' @@)?"`
}

type assignmentRule struct {
	Column term[Name] `parser:"@@"`
	Value  term[Expr] `parser:"'=' @@"`
}

func (r assignmentRule) build() Assignment { return Assignment{r.Column.get(), r.Value.get()} }

type deleteRule struct {
	Table term[Name] `parser:"'FROM' @@"`
	Where term[Expr] `parser:"('WHERE' @@)?"`
}

type dropRule struct {
	What     string             `parser:"@('STREAM' | 'TABLE' | 'VIEW' | 'QUERY' | 'FUNCTION' | 'SUBSCRIPTION')"`
	IfExists bool               `parser:"((?= 'IF' 'EXISTS') @'IF' 'EXISTS')?"`
	Name     term[nameOrString] `parser:"@@"`
}

type showRule struct {
	Name    term[nameOrString] `parser:"'PENDING' @@"`
	What    string             `parser:"| @('STREAMS' | 'TABLES' | 'VIEWS' | 'QUERIES' | 'FUNCTIONS' | 'SUBSCRIPTIONS' | 'FAULTS' | 'CLUSTER') | @'TOPICS'"`
	From    term[*Literal]     `parser:"('FROM' @@"`
	Options *optionsRule       `parser:"  @@?)?"`
}

type describeRule struct {
	Address term[*Literal] `parser:"  @@"`
	Options *optionsRule   `parser:"  @@?"`
	Name    term[Name]     `parser:"| ((?= Word (Word | Name)) ('STREAM' | 'TABLE' | 'VIEW' | 'QUERY'))? @@"`
}

type explainRule struct {
	Format string       `parser:"( (?= '(' 'FORMAT') '(' 'FORMAT' @('TEXT' | 'DOT' | 'MERMAID') ')' | (?= ('DOT' | 'MERMAID') ~EOF) @('DOT' | 'MERMAID') )?"`
	Insert *insertRule  `parser:"( 'INSERT' @@"`
	Query  term[*Query] `parser:"| @@"`
	Name   term[Name]   `parser:"| ((?= Word (Word | Name)) ('VIEW' | 'QUERY'))? @@ )"`
}

type pauseRule struct {
	Resume bool               `parser:"('PAUSE' | @'RESUME') 'QUERY'"`
	Name   term[nameOrString] `parser:"@@"`
}

type resolveRule struct {
	Abort bool         `parser:"('RETRY' | @'ABORT')"`
	All   bool         `parser:"( @'ALL' 'FAULTS'"`
	Fault term[*Count] `parser:"| 'FAULT' @@ )"`
}

type createRule struct {
	OrReplace bool                `parser:"(@'OR' 'REPLACE')?"`
	Source    *createSourceRule   `parser:"( @@"`
	View      *createViewRule     `parser:"| 'VIEW' @@"`
	Query     *createQueryRule    `parser:"| 'QUERY' @@"`
	Function  *createFunctionRule `parser:"| 'FUNCTION' @@ )"`
}

type creationRule struct {
	IfNotExists bool       `parser:"((?= 'IF' 'NOT') @'IF' 'NOT' 'EXISTS')?"`
	Name        term[Name] `parser:"@@"`
}

type createViewRule struct {
	Creation creationRule `parser:"@@"`
	Columns  *namesRule   `parser:"@@?"`
	Query    term[*Query] `parser:"'AS' @@"`
}

type createQueryRule struct {
	Creation creationRule `parser:"@@"`
	Query    term[*Query] `parser:"'AS' @@"`
}

type createFunctionRule struct {
	Creation   creationRule    `parser:"@@"`
	Open       lexer.Token     `parser:"@'('"`
	Parameters []parameterRule `parser:"(@@ (',' @@)*)? ')'"`
	Returns    term[Type]      `parser:"('RETURNS' @@)?"`
	Body       term[Expr]      `parser:"'AS' @@"`
}

type parameterRule struct {
	Name term[Name] `parser:"@@"`
	Type term[Type] `parser:"@@?"`
}

func (r parameterRule) build() Parameter {
	if r.Type == nil {
		return Parameter{Name: r.Name.get()}
	}
	return Parameter{r.Name.get(), new(r.Type.get())}
}

func (r *createRule) build(p *parser, at Span) Statement {
	creation := func(c creationRule) Creation { return Creation{c.Name.get(), r.OrReplace, c.IfNotExists} }
	switch {
	case r.Source != nil:
		return r.Source.build(p, &CreateSource{Span: at, Creation: creation(r.Source.Creation)})
	case r.View != nil:
		return &CreateView{at, creation(r.View.Creation), r.View.Columns.build(), r.View.Query.get()}
	case r.Query != nil:
		return &CreateQuery{at, creation(r.Query.Creation), r.Query.Query.get()}
	}
	f := r.Function
	p.mark(f.Open.Pos.Offset, suffixRole)
	body := f.Body.get()
	if f.Returns != nil {
		body = &Cast{Span: body.Where(), Operand: body, Type: f.Returns.get()}
	}
	return &CreateFunction{at, creation(f.Creation), mapped(f.Parameters, parameterRule.build), body}
}

type createSourceRule struct {
	Table    bool           `parser:"('STREAM' | @'TABLE')"`
	Creation creationRule   `parser:"@@"`
	Columns  []columnRule   `parser:"('(' @@ (',' @@)* ')')?"`
	Clauses  []createClause `parser:"@@*"`
}

type columnRule struct {
	extent
	Key        *namesRule `parser:"  (?= 'PRIMARY' 'KEY') 'PRIMARY' 'KEY' @@"`
	Name       term[Name] `parser:"| @@"`
	Type       term[Type] `parser:"  @@"`
	PrimaryKey bool       `parser:"  ( @'PRIMARY' 'KEY'"`
	NotNull    bool       `parser:"  | @'NOT' 'NULL' | 'NULL' )*"`
}

type createClause struct {
	extent
	Addresses []term[*Literal] `parser:"  'FROM' @@ (',' @@)*"`
	Groups    []term[Option]   `parser:"| 'PARTITION' 'BY' 'SELECTOR' '(' @@ (',' @@)* ')'"`
	Reading   *readingRule     `parser:"| @@"`
}

func (r *createSourceRule) build(p *parser, source *CreateSource) Statement {
	source.Table = r.Table
	seen := clauseSet{}
	for _, column := range r.Columns {
		if column.NotNull && !column.PrimaryKey {
			panic(ErrorAt(p.span(column.extent), "NOT NULL is not supported").
				WithHint("leave it out, and filter with IS NOT NULL"))
		}
		key := column.Key.build()
		if column.Key == nil {
			source.Columns = append(source.Columns, ColumnDef{column.Name.get(), column.Type.get()})
		}
		if column.PrimaryKey {
			key = []Name{column.Name.get()}
		}
		if key != nil && source.PrimaryKey != nil {
			panic(ErrorAt(p.span(column.extent), "PRIMARY KEY is given twice").
				WithHint("for a key of several columns, write PRIMARY KEY (a, b)"))
		} else if key != nil {
			source.PrimaryKey = key
		}
	}
	for _, clause := range r.Clauses {
		p.mark(clause.first(), statementPartRole)
		if clause.Reading != nil {
			clause.Reading.apply(p, seen, &source.Timing, &source.Options)
			continue
		}
		if clause.Groups != nil {
			seen.add(p, "PARTITION BY SELECTOR", clause.extent)
			source.Groups = valuesOf(clause.Groups)
			continue
		}
		seen.add(p, "FROM", clause.extent)
		source.Addresses = valuesOf(clause.Addresses)
	}
	return source
}

// readingRule is a clause that says how to read an address.
type readingRule struct {
	extent
	Column   term[Name]      `parser:"  'TIMESTAMP' 'BY' @@"`
	Lateness term[*Duration] `parser:"| 'LATENESS' @@"`
	Options  *optionsRule    `parser:"| @@"`
}

func (r *readingRule) apply(p *parser, seen clauseSet, timing **Timing, options *[]Option) {
	if r.Options != nil {
		seen.add(p, "WITH", r.extent)
		*options = r.Options.build()
		return
	}
	if *timing == nil {
		*timing = &Timing{Span: p.span(r.extent)}
	}
	t := *timing
	t.End = p.span(r.extent).End
	if r.Column != nil {
		seen.add(p, "TIMESTAMP BY", r.extent)
		t.Column = r.Column.get()
	} else {
		seen.add(p, "LATENESS", r.extent)
		t.Lateness = r.Lateness.get()
	}
}
