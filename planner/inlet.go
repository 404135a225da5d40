package planner

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// Inlet is where INSERT adds to a stream or a table.
type Inlet struct {
	Name  string
	Table bool
	// Columns are those of an inserted row.
	Columns []lang.Column
	// Node gives all its rows. Feed is nil while only queries add to it.
	Node *plan.Node
	Feed *plan.Source
	// TimeUnit is that of a numeric time column, if it is stated.
	TimeUnit string
	// EndsWithCopy says that an upsert is refused with ErrAfterCopy.
	EndsWithCopy bool
}

func (e *entry) asInlet() Inlet {
	return Inlet{e.name, e.kind == tableEntry, e.columns, e.inlet, e.feed, e.timeUnit, e.endsWithCopy() && len(e.keys) > 0}
}

// Inlets lists the streams and tables that take INSERT.
func (p *Planner) Inlets() (inlets []Inlet) {
	for _, e := range p.entries {
		if e.inlet != nil {
			inlets = append(inlets, e.asInlet())
		}
	}
	return inlets
}

// Inlet finds one of those.
func (p *Planner) Inlet(name string) (inlet Inlet, found bool) {
	if e := p.entryNamed(name); e != nil && e.inlet != nil {
		return e.asInlet(), true
	}
	return inlet, false
}

// Time returns the expression for the time of a row of an inlet with TIMESTAMP BY.
func (in Inlet) Time() (time *plan.Expr, err error) {
	err = attempt(lang.Span{}, func() {
		time = timeOf(plan.ColumnAt(in.Feed.TimeColumn, in.Columns[in.Feed.TimeColumn].Type), in.TimeUnit)
	})
	return time, err
}

// GiveFeed lets a stream that an INSERT ... SELECT declared take rows from elsewhere too. The plan is the same whenever that happens.
func (p *Planner) GiveFeed(name string) *plan.Source {
	e := p.entryNamed(name)
	if e.feed == nil {
		e.inlet.Inputs = slices.Insert(slices.Clone(e.inlet.Inputs), 1, e.newFeed())
	}
	return e.feed
}

func (e *entry) newFeed() *plan.Node {
	e.feed = &plan.Source{Name: e.name, Kind: plan.FeedSource, Columns: e.columns, TimeColumn: plan.NoColumn}
	return scan(e.feed)
}

// Pipe plans an INSERT ... SELECT into an inlet as a query of its own, whose rows are for the inlet's feed.
// The queries that read the inlet then stay as they are.
func (p *Planner) Pipe(s *lang.Insert, at Moment) (q *Query, err error) {
	p.moment = at
	err = attempt(s, func() {
		refuseOptions(s)
		b, rows, _ := p.insertedInto(s, p.find(s.Target))
		q = &Query{Text: lang.Redact(s.Source()), Output: plan.Output{Name: b.name, Node: b.flat(rows)}}
		p.queries = append(p.queries, q)
	})
	return q, err
}
