package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// The defaults of a live source.
const (
	defaultLateness = time.Second
	defaultIdle     = time.Second
	defaultMaxAhead = 24 * time.Hour
)

var messageColumns = []lang.Column{
	{Name: "MESSAGE_KEY", Type: lang.Varchar.Type()},
	{Name: "MESSAGE_PARTITION", Type: lang.BigInt.Type()},
	{Name: "MESSAGE_OFFSET", Type: lang.BigInt.Type()},
}

// editColumn ends the columns of a table's feed, and holds an UPDATE or DELETE.
var editColumn = lang.Column{Name: "edit", Type: lang.Varchar.Type()}

func scan(source *plan.Source) *plan.Node {
	return &plan.Node{Op: &plan.Scan{Source: source}, Columns: plan.WithSelectorColumns(source.Columns, len(source.Groups) > 0, false),
		Shared: true, Sequenced: source.Kind == plan.FeedSource}
}

func unitAt(time int64) *plan.Node {
	return scan(&plan.Source{Name: "one empty row", Kind: plan.UnitSource, TimeColumn: plan.NoColumn, At: time})
}

// streamOf reads a source whose columns after the first few are left out of *.
func streamOf(source *plan.Source, visible int) *relation {
	r := &relation{node: scan(source), reads: readsStream}
	if source.Untimed() {
		r.reads = readsUntimed
	}
	for i, c := range r.node.Columns {
		r.fields = append(r.fields, field{name: c.Name, column: i, hidden: i >= visible})
		if i == source.TimeColumn {
			r.fields[i].role = timeRole
		}
	}
	return r
}

// inletOf returns a Union to which inputs may be added later.
func inletOf(columns []lang.Column, inputs ...*plan.Node) *plan.Node {
	return &plan.Node{Op: &plan.Union{}, Inputs: inputs, Columns: columns, Shared: true, Sequenced: true}
}

// addressed reads an address that has no declaration.
func (p *Planner) addressed(ast *lang.Source) relation {
	identity := fmt.Sprintf("%q %q", p.moment.Folder, ast.Address.Text)
	if ast.Timing != nil {
		identity += ast.Timing.Source()
	}
	for _, option := range ast.Options {
		identity += fmt.Sprintf(" %q %q", option.Name.Text, option.Value)
	}
	if _, known := p.addresses[identity]; !known {
		declared := &lang.CreateSource{Span: ast.Span, Addresses: []*lang.Literal{ast.Address}, Timing: ast.Timing, Options: ast.Options}
		declared.Name.Text = lang.Redact(ast.Address.Text)
		p.addresses[identity] = *p.entryOf(declared).stream
	}
	r := p.addresses[identity]
	return p.withProperties(&entry{kind: streamEntry, stream: &r, sources: []*plan.Source{r.node.Op.(*plan.Scan).Source}}, ast.Properties)
}

func (p *Planner) createSource(s *lang.CreateSource) {
	if p.mayDefine(s.Creation) {
		p.define(p.entryOf(s))
	}
}

func (p *Planner) entryOf(s *lang.CreateSource) *entry {
	e := &entry{name: s.Name.Text, kind: streamEntry}
	for _, c := range s.Columns {
		if slices.ContainsFunc(e.columns, func(other lang.Column) bool { return strings.EqualFold(other.Name, c.Name.Text) }) {
			fail(lang.ErrorAt(c.Name, "there are two columns called `%s`", c.Name.Text))
		}
		e.columns = append(e.columns, lang.Column{Name: c.Name.Text, Type: c.Type})
	}
	if len(s.Addresses) == 0 && len(s.Columns) == 0 {
		fail(lang.ErrorAt(s.Name, "`%s` needs columns, or an address to infer them from", e.name))
	}
	checkSelectors(s)
	var standIn *plan.Source
	members := s.Addresses
	if isReplicated(s) {
		members = members[:1]
	}
	for member, address := range members {
		source := p.sourceAt(address, s, e)
		if source.Member = member; p.offline && source.Traits.Messages {
			standIn = source
		} else {
			e.sources = append(e.sources, source)
		}
	}
	if len(e.sources) == 0 || s.Table {
		e.feed = p.feedOf(s, e, standIn)
	}
	if s.Table {
		p.makeTable(e)
		return e
	}
	if e.feed != nil {
		e.stream = streamOf(e.feed, len(e.columns))
		e.inlet = inletOf(e.stream.node.Columns, e.stream.node)
		e.stream.node = e.inlet
		return e
	}
	e.stream = streamOf(e.sources[0], len(e.columns))
	for i, source := range e.sources[1:] {
		if source.Traits != e.sources[0].Traits {
			fail(lang.ErrorAt(s.Addresses[i+1], "the addresses of one stream must be of one kind"))
		}
		e.stream.node = builder{}.union(e.stream.node, scan(source))
	}
	return e
}

// sourceAt checks one address of a declaration, and infers the entry's columns if it has none.
func (p *Planner) sourceAt(address *lang.Literal, s *lang.CreateSource, e *entry) *plan.Source {
	source := &plan.Source{Name: e.name, Table: s.Table, Lateness: defaultLateness, Idle: defaultIdle, MaxAhead: defaultMaxAhead}
	source.Endpoint = p.endpoint(address.Text, p.takeOptions(source, s))
	subscribe(source, s)
	var err error
	source.Traits, err = p.connectors.Inspect(source)
	connectorFault(err, address, s.Options)
	source.Inferred = len(s.Columns) == 0
	if len(e.columns) == 0 {
		if p.offline && source.Traits.Remote {
			fail(lang.ErrorAt(address, "no broker is contacted here, so the columns cannot be inferred").
				WithHint("declare them with CREATE STREAM; DESCRIBE 'address' prints the statement"))
		}
		e.columns, err = p.connectors.Infer(source)
		connectorFault(err, address, s.Options)
	}
	source.Columns = e.columns
	if source.Traits.Messages {
		source.Columns = slices.Concat(e.columns, messageColumns)
	}
	placeColumns(source, s, e)
	return source
}

func (p *Planner) feedOf(s *lang.CreateSource, e *entry, standIn *plan.Source) *plan.Source {
	feed := &plan.Source{Name: e.name, Kind: plan.FeedSource, Table: s.Table, Columns: e.columns}
	for _, option := range p.takeOptions(feed, s) {
		if key(option.Name.Text) == "time_unit" {
			e.timeUnit = option.Value
		} else if len(s.Addresses) == 0 {
			fail(lang.ErrorAt(option.Name, "unknown option %s", option.Name.Text).
				WithHint("without FROM, the options are time_unit, selector, on_error and dead_letter"))
		}
	}
	if standIn != nil {
		feed.Columns = standIn.Columns
	}
	placeColumns(feed, s, e)
	if s.Table {
		feed.Columns = append(slices.Clone(e.columns), editColumn)
	}
	return feed
}

// placeColumns finds the time column and the primary key.
func placeColumns(source *plan.Source, s *lang.CreateSource, e *entry) {
	source.TimeColumn, e.keys = plan.NoColumn, nil
	for _, name := range s.PrimaryKey {
		e.keys = append(e.keys, columnNamed(e.columns, name))
	}
	if source.KeyColumns = e.keys; len(e.keys) > 0 && !s.Table {
		fail(lang.ErrorAt(s.PrimaryKey[0], "a stream has no primary key").WithHint("use CREATE TABLE"))
	}
	if s.Timing == nil || s.Timing.Column.Text == "" {
		return
	}
	if s.Table {
		fail(lang.ErrorAt(s.Timing, "a table takes no TIMESTAMP BY").WithHint("for the latest row per key, put [PARTITION BY key ROWS 1] on a stream"))
	}
	source.TimeColumn = columnNamed(e.columns, s.Timing.Column)
	if t := e.columns[source.TimeColumn].Type; t.Kind != lang.Timestamp && t.Kind != lang.Varchar && !t.Kind.Numeric() {
		fail(lang.ErrorAt(s.Timing.Column, "`%s` is a %s, which cannot be a time", s.Timing.Column.Text, t))
	}
}

func columnNamed(columns []lang.Column, name lang.Name) int {
	var names []string
	for i, c := range columns {
		if strings.EqualFold(c.Name, name.Text) {
			return i
		}
		names = append(names, c.Name)
	}
	fail(lang.ErrorAt(name, "there is no column `%s`", name.Text).WithHint(suggest(name.Text, "columns", names)))
	return plan.NoColumn
}

func (p *Planner) makeTable(e *entry) {
	b := builder{name: e.name, eql: true}
	e.kind, e.inlet = tableEntry, inletOf(e.feed.Columns)
	for _, source := range e.sources {
		loaded := scan(source)
		e.inlet.Inputs = append(e.inlet.Inputs, b.project(loaded, append(columnsOf(loaded, 0, len(e.columns)), plan.NullOf(editColumn.Type))))
	}
	e.inlet.Inputs = append(e.inlet.Inputs, scan(e.feed))
	table := b.stepwise(&plan.Table{Keys: e.keys}, plan.Changes, e.inlet)
	table.Columns, table.Sequenced = e.columns, false
	e.held = &relation{node: b.net(table), reads: readsTable, fields: streamOf(e.feed, 0).fields[:len(e.columns)]}
	for i := range e.held.fields {
		e.held.fields[i].hidden = false
	}
	e.held.node.Shared = true
	e.held.clocks = []clock{{changes: e.held.node, first: e.held.node, loads: true}}
	if len(e.sources) > 0 {
		e.held.clocks = append(e.held.clocks, clock{changes: p.unit, first: p.unit, untimed: true})
	}
}
