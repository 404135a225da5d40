// Package planner turns statements into a graph of operators, and keeps the catalog of what they name.
package planner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// Connectors is what the planner asks about addresses. A fault in one option is an *OptionError.
type Connectors interface {
	// Inspect checks a source's endpoint without connecting to it.
	Inspect(source *plan.Source) (plan.Traits, error)
	// Infer finds the columns of an inspected source.
	Infer(source *plan.Source) ([]lang.Column, error)
	// CheckDestination checks an endpoint, and the columns that go there, without connecting to it.
	CheckDestination(endpoint *plan.Endpoint, columns []lang.Column) error
}

// Planner compiles statements, one after another.
type Planner struct {
	connectors Connectors
	// offline makes each stream on a broker one that INSERT feeds.
	offline bool
	// Live says that the queries run while statements come, so that one which is dropped is simply stopped.
	Live   bool
	moment Moment

	entries     []*entry
	functions   map[string]*userFunction
	queries     []*Query
	bareQueries int
	// addresses has the sources that a script reads without declaring them, and the streams that it
	// reads with PROPERTY, so that each is read once.
	addresses map[string]relation
	unit      *plan.Node
}

// New makes a planner with an empty catalog. An offline one contacts no broker.
func New(connectors Connectors, offline bool) *Planner {
	p := &Planner{connectors: connectors, offline: offline, addresses: map[string]relation{},
		unit: unitAt(0)}
	bad := &plan.Source{Name: "errors", Kind: plan.ErrorSource, Columns: plan.ErrorColumns(), TimeColumn: plan.NoColumn}
	p.entries = []*entry{{name: bad.Name, kind: streamEntry, builtIn: true, columns: bad.Columns, stream: streamOf(bad, len(bad.Columns))}}
	return p
}

// Moment is where a statement stands in its script.
type Moment struct {
	// Statement numbers the next statement that inserts or edits rows, from 1. Instant is the number of the first such at the clock's present time.
	Statement, Instant int64
	// Time is the last instant that a query dropped here still covers.
	Time int64
	// Virtual is the time of the virtual clock, or 0.
	Virtual int64
	// Folder is where relative paths start.
	Folder string
	// TargetChanged says, in an engine, that rows have been inserted into, or edited in, the table that this statement fills.
	TargetChanged bool
}

// Query is a statement that prints its rows or sends them to an address.
type Query struct {
	plan.Output
	Text    string
	Dropped bool
	// Paused is where the query was paused, unless it runs.
	Paused *Moment
	gate   *plan.Gate
}

// Effect is what a statement asks of whoever runs it. Most set nothing.
type Effect struct {
	Started, Dropped *Query
	// Toggled has been paused or resumed.
	Toggled *Query
	// Rows go into a Feed.
	Feed   *plan.Source
	Rows   []Row
	Report *Report
	// Explained is the query that an EXPLAIN is about.
	Explained *plan.Output
}

// Row is an inserted row, or a table's edit. Its values read no column.
type Row struct {
	At     lang.Node
	Values []*plan.Expr
	// Time is set if the row has a time of its own.
	Time *plan.Expr
}

// Apply compiles a statement. If that fails, the catalog is as it was.
// The caller carries out ADVANCE TIME, INCLUDE, WHY, and what needs a broker or a state folder itself.
func (p *Planner) Apply(statement lang.Statement, at Moment) (effect Effect, err error) {
	p.moment = at
	err = attempt(statement, func() {
		switch s := statement.(type) {
		case *lang.CreateSource:
			p.createSource(s)
		case *lang.CreateView:
			p.createView(s)
		case *lang.CreateFunction:
			p.createFunction(s)
		case *lang.CreateQuery:
			effect = p.createQuery(s)
		case *lang.Insert:
			effect = p.insert(s)
		case *lang.Update:
			effect = p.edit(s, s.Table, s.Filter, s.Set)
		case *lang.Delete:
			effect = p.edit(s, s.Table, s.Filter, nil)
		case *lang.Drop:
			effect = p.drop(s)
		case *lang.Pause:
			if effect.Toggled = must(p.FindQuery(s.Name)); s.Resume {
				effect.Toggled.Paused = nil
			} else if effect.Toggled.Paused == nil {
				effect.Toggled.Paused = &at
			}
		case *lang.Show:
			effect.Report = p.show(s)
		case *lang.Describe:
			effect.Report = p.describe(s.Name)
		case *lang.Explain:
			effect.Report, effect.Explained = p.explain(s)
		default:
			fail(lang.ErrorAt(statement, "this statement is not for the planner"))
		}
	})
	return effect, err
}

// Constant types an expression that reads no column, and converts it as an INSERT would.
func (p *Planner) Constant(e lang.Expr, t lang.Type) (value *plan.Expr, err error) {
	err = attempt(e, func() { value = p.newQuery("").constant(e, t) })
	return value, err
}

func (q *query) constant(e lang.Expr, t lang.Type) (value *plan.Expr) {
	placed(e, func() {
		value = must(function.Assign(q.fixedBinder(relation{node: q.planner.unit}, "a constant").value(e), t))
	})
	return value
}

// ForgetAddresses makes later statements look at undeclared sources afresh.
func (p *Planner) ForgetAddresses() { clear(p.addresses) }

// Queries lists the queries that have not been dropped, as created.
func (p *Planner) Queries() []*Query { return slices.Clone(p.queries) }

func (p *Planner) queryNamed(name string) *Query {
	if i := slices.IndexFunc(p.queries, func(q *Query) bool { return strings.EqualFold(q.Name, name) }); i >= 0 {
		return p.queries[i]
	}
	return nil
}

// FindQuery returns the query of a name.
func (p *Planner) FindQuery(name lang.Name) (*Query, error) {
	if q := p.queryNamed(name.Text); q != nil {
		return q, nil
	}
	var names []string
	for _, q := range p.queries {
		names = append(names, q.Name)
	}
	return nil, lang.ErrorAt(name, "there is no query `%s`", name.Text).WithHint(suggest(name.Text, "queries", names))
}

// Forget takes a query that has ended out of the catalog.
func (p *Planner) Forget(q *Query) {
	p.queries = slices.DeleteFunc(p.queries, func(other *Query) bool { return other == q })
}

func (p *Planner) createQuery(s *lang.CreateQuery) (effect Effect) {
	name, number := s.Name.Text, p.bareQueries
	for s.Name.Text == "" && (name == "" || p.queryNamed(name) != nil) {
		number++
		name = "q" + strconv.Itoa(number)
	}
	old := p.queryNamed(name)
	if !mayCreate(s.Creation, old != nil, "query") {
		return effect
	}
	effect.Started = p.planQuery(name, s, s.Query, emission{})
	if old != nil {
		effect.Dropped = p.dropQuery(old)
	}
	p.bareQueries, p.queries = number, append(p.queries, effect.Started)
	return effect
}

func (p *Planner) planQuery(name string, statement lang.Node, ast *lang.Query, e emission) *Query {
	q := p.newQuery(name)
	q.gate = &plan.Gate{From: p.moment.Instant, To: plan.Endless}
	q = q.nested(ast)
	r := q.run(ast, e)
	return &Query{Text: lang.Redact(statement.Where().Source()), gate: q.gate, Output: plan.Output{Name: name,
		Node: q.builder.flat(r.node), Bundles: r.bundles, Changes: r.node.Flow == plan.Changes, Ordered: r.ordered}}
}

func (p *Planner) dropQuery(q *Query) *Query {
	if q.Dropped = true; !p.Live {
		q.EndAt(*cmp.Or(q.Paused, &p.moment))
	}
	p.Forget(q)
	return q
}

// EndAt makes a query cover only what its script has inserted up to a moment.
func (q *Query) EndAt(moment Moment) {
	q.Paused, q.gate.To = nil, moment.Statement
	q.Node = builder{name: q.Name}.rowwise(&plan.Stop{Last: moment.Time}, q.Node)
}
