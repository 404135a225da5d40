package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// The kinds of entry, as statements name them.
const (
	streamEntry = "STREAM"
	tableEntry  = "TABLE"
	viewEntry   = "VIEW"
)

// entry is a stream, table or view in the catalog.
type entry struct {
	name, kind string
	builtIn    bool
	columns    []lang.Column
	// held is the relation that SQL reads, and stream what a window or pattern reads. One may be nil.
	held, stream *relation
	// inlet is the Union that INSERT adds inputs to, or nil if the rows come from elsewhere.
	inlet *plan.Node
	// feed takes INSERT ... VALUES. A stream that an INSERT ... SELECT declared has none until it is needed.
	feed *plan.Source
	// timeUnit is that of a feed's numeric time column, if it is stated.
	timeUnit string
	// sources are its addresses.
	sources []*plan.Source
	keys    []int
	text    string
	// copied is the input of a table's inlet whose rows enter at time 0, and so after those of any later statement.
	copied *plan.Node
}

// Name is something that a statement can refer to, with its columns.
type Name struct {
	// Kind is STREAM, TABLE, VIEW, QUERY or FUNCTION.
	Kind, Name string
	Columns    []lang.Column
	// From has the addresses of a stream or table, or a view's query.
	From string
}

// Names lists the catalog.
func (p *Planner) Names() []Name {
	var names []Name
	for _, e := range p.entries {
		names = append(names, Name{e.kind, e.name, e.columns, e.origin()})
	}
	for _, q := range p.queries {
		names = append(names, Name{Kind: "QUERY", Name: q.Name, Columns: q.Node.Columns})
	}
	for _, name := range slices.Sorted(maps.Keys(p.functions)) {
		names = append(names, Name{Kind: "FUNCTION", Name: p.functions[name].Name.Text})
	}
	return names
}

// Sources lists the addresses that the catalog's streams, tables and queries read.
func (p *Planner) Sources() (sources []*plan.Source) {
	for _, e := range p.entries {
		sources = append(sources, e.sources...)
	}
	for _, q := range p.queries {
		for _, source := range q.Sources() {
			if source.Kind == plan.AddressSource && !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

func (p *Planner) entryNamed(name string) *entry {
	for _, e := range p.entries {
		if strings.EqualFold(e.name, name) {
			return e
		}
	}
	return nil
}

func (p *Planner) find(name lang.Name) *entry {
	if e := p.entryNamed(name.Text); e != nil {
		return e
	}
	var names []string
	for _, e := range p.entries {
		names = append(names, e.name)
	}
	hint := lang.DidYouMean(name.Text, names)
	if p.queryNamed(name.Text) != nil {
		hint = "a query only prints; to read its result, make it with CREATE VIEW"
	} else if hint == "" {
		hint = "declare it with CREATE STREAM, or read a file by its quoted path, as in FROM 'events.jsonl'"
	}
	fail(lang.ErrorAt(name, "there is no stream, table or view `%s`", name.Text).WithHint(hint))
	return nil
}

// mayCreate reports whether a CREATE has anything to do.
func mayCreate(c lang.Creation, exists bool, what string) bool {
	if exists && !c.OrReplace && !c.IfNotExists {
		fail(lang.ErrorAt(c.Name, "there is already a %s `%s`", what, c.Name.Text).WithHint("use CREATE OR REPLACE, or another name"))
	}
	return !exists || c.OrReplace
}

// mayDefine is mayCreate for an entry. A script's own name hides a built-in one.
func (p *Planner) mayDefine(c lang.Creation) bool {
	old := p.entryNamed(c.Name.Text)
	return old == nil || old.builtIn || mayCreate(c, true, strings.ToLower(old.kind))
}

// define adds an entry, in place of any of its name. Whatever reads the old one goes on doing so.
func (p *Planner) define(e *entry) {
	p.entries = append(slices.DeleteFunc(p.entries, func(old *entry) bool { return strings.EqualFold(old.name, e.name) }), e)
}

func (p *Planner) createView(s *lang.CreateView) {
	if !p.mayDefine(s.Creation) {
		return
	}
	q := p.newQuery(s.Name.Text).nested(s.Query)
	held, emitted := q.runBoth(s.Query, emission{})
	e := &entry{name: s.Name.Text, kind: viewEntry, text: lang.Redact(s.Query.Source())}
	shared := func(r relation) *relation {
		r = r.named("", s.Columns)
		r.node = q.builder.as(r.node.Flow, q.builder.keep(r.node, len(r.fields)))
		r.node.Shared, r.node.InOrder, r.inMatchOrder = true, r.node.Inputs[0].InOrder, emitted.ordered
		e.columns = nil
		for i, f := range r.fields {
			r.node.Columns[i].Name = f.name
			e.columns = append(e.columns, r.node.Columns[i])
		}
		return &r
	}
	if emitted.node.Flow == plan.Stream {
		e.stream = shared(emitted.relation)
	}
	if held.node.Flow != plan.Stream && operatorOf(s.Query) == "" && s.Query.Output == nil {
		e.held = shared(held.relation)
		e.held.clocks = viewClocks(q.builder, *e.held)
	}
	p.define(e)
}

// viewClocks makes a step of each change of a view, and of each of its slides.
func viewClocks(b builder, r relation) []clock {
	if r.reads == readsUntimed {
		return r.clocks
	}
	b.eql = false
	changes := b.net(r.node)
	clocks := []clock{{changes: changes, first: changes, loads: r.reads&readsTable != 0}}
	for _, c := range r.clocks {
		clocks[0].waits = clocks[0].waits || c.waits
		if c.repeat.Every != 0 {
			clocks = append(clocks, c)
		}
	}
	return clocks
}

func (p *Planner) drop(s *lang.Drop) (effect Effect) {
	e, f := p.entryNamed(s.Name.Text), p.functions[key(s.Name.Text)]
	switch {
	case s.What == "QUERY" && (p.queryNamed(s.Name.Text) != nil || !s.IfExists):
		effect.Dropped = p.dropQuery(must(p.FindQuery(s.Name)))
	case s.What == "FUNCTION" && f != nil:
		p.functions = maps.Clone(p.functions)
		delete(p.functions, key(s.Name.Text))
	case s.IfExists && (e == nil || s.What == "QUERY" || s.What == "FUNCTION"):
	case s.What == "FUNCTION":
		fail(lang.ErrorAt(s.Name, "there is no function `%s` of your own", s.Name.Text))
	case p.find(s.Name).kind != s.What:
		fail(lang.ErrorAt(s.Name, "`%s` is a %s", e.name, strings.ToLower(e.kind)).WithHint("write DROP " + e.kind))
	case e.builtIn:
		fail(lang.ErrorAt(s.Name, "`%s` is built in", e.name))
	default:
		p.entries = slices.DeleteFunc(p.entries, func(other *entry) bool { return other == e })
	}
	return effect
}

// Mark returns what puts the catalog back as it is now.
func (p *Planner) Mark() (rollBack func()) {
	before := *p
	before.entries, before.queries, before.addresses = slices.Clone(p.entries), slices.Clone(p.queries), maps.Clone(p.addresses)
	feeds, inputs, paused := map[*entry]*plan.Source{}, map[*plan.Node][]*plan.Node{}, map[*Query]*Moment{}
	for _, e := range p.entries {
		if feeds[e] = e.feed; e.inlet != nil {
			inputs[e.inlet] = slices.Clone(e.inlet.Inputs)
		}
	}
	for _, q := range p.queries {
		paused[q] = q.Paused
	}
	return func() {
		*p = before
		for e, feed := range feeds {
			// Running queries may be looking at the nodes that have not changed.
			if e.feed = feed; e.inlet != nil && len(e.inlet.Inputs) != len(inputs[e.inlet]) {
				e.inlet.Inputs = inputs[e.inlet]
			}
		}
		for q, moment := range paused {
			q.Paused, q.Dropped = moment, false
		}
	}
}
