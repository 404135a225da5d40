package planner

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

func (p *Planner) insert(s *lang.Insert) Effect {
	if s.Address != nil {
		return Effect{Started: p.send(s)}
	}
	refuseOptions(s)
	target := p.entryNamed(s.Target.Text)
	if s.Query != nil && (target == nil || target.builtIn) {
		p.declareBy(s)
		return Effect{}
	}
	if target = p.find(s.Target); target.inlet == nil {
		hint := "declare a stream without FROM to insert into"
		if len(target.sources) > 0 {
			hint = "to write there, INSERT INTO its address"
		}
		fail(lang.ErrorAt(s.Target, "the %s `%s` gets its rows from elsewhere", strings.ToLower(target.kind), target.name).WithHint(hint))
	}
	if s.Query != nil {
		p.connect(s, target)
		return Effect{}
	}
	return p.insertValues(s, target)
}

func refuseOptions(s *lang.Insert) {
	if len(s.Options) > 0 {
		fail(lang.ErrorAt(s.Options[0], "only an INSERT INTO an address takes options"))
	}
}

// send plans an INSERT INTO an address.
func (p *Planner) send(s *lang.Insert) *Query {
	ast := s.Query
	if ast == nil {
		defer func(usual *plan.Node) { p.unit = usual }(p.unit)
		ast, p.unit = &lang.Query{Span: s.Span, Body: lang.UnionOfRows(s.Rows)}, unitAt(p.moment.Virtual)
	}
	q := p.planQuery(lang.Redact(s.Address.Text), s, ast, emission{operator: s.Op})
	if len(s.Columns) > 0 {
		needWidth(s, len(s.Columns), len(q.Node.Columns))
		q.Node, q.Bundles = builder{name: q.Name}.as(q.Node.Flow, q.Node), nil
		for i, name := range s.Columns {
			q.Node.Columns[i].Name = name.Text
		}
	}
	destination := p.endpoint(s.Address.Text, slices.DeleteFunc(slices.Clone(s.Options), func(option lang.Option) bool {
		delivery := key(option.Name.Text) == "delivery"
		q.ExactlyOnce = q.ExactlyOnce || delivery && asksExactlyOnce(option)
		return delivery
	}))
	q.Destination = &destination
	connectorFault(p.connectors.CheckDestination(q.Destination, q.Node.Columns), s.Address, s.Options)
	p.queries = append(p.queries, q)
	return q
}

func needWidth(at lang.Node, columns, values int) {
	if columns != values {
		fail(lang.ErrorAt(at, "there are %d values for %d columns", values, columns))
	}
}

// inserted plans the query of an INSERT INTO a stream or table, and also returns what that query reads.
func (p *Planner) inserted(s *lang.Insert, labelled bool) (builder, result, inputKinds) {
	q := p.newQuery("INSERT INTO " + s.Target.Text)
	q.gate = &plan.Gate{From: p.moment.Instant, To: plan.Endless}
	q = q.nested(s.Query)
	held, emitted := q.runBoth(s.Query, emission{operator: s.Op, labelled: labelled})
	return q.builder, emitted, held.reads
}

// declareBy makes a stream of an INSERT's query.
func (p *Planner) declareBy(s *lang.Insert) {
	_, r, _ := p.inserted(s, true)
	if named := len(s.Columns); named > 0 && (named != len(r.fields)-1 || r.fields[named].name != opColumn) {
		needWidth(s.Query, named, len(r.fields))
	}
	e := &entry{name: s.Target.Text, kind: streamEntry}
	stream := r.named("", s.Columns)
	for _, f := range stream.fields {
		e.columns = append(e.columns, lang.Column{Name: f.name, Type: r.expr(f).Type})
	}
	// Later statements may add rows that have times.
	if stream.reads == readsUntimed {
		stream.reads = readsStream
	}
	e.inlet = inletOf(e.columns, r.node)
	stream.node, stream.inMatchOrder, e.stream = e.inlet, false, &stream
	p.define(e)
}

// places returns the column that each of an INSERT's values goes to.
func (e *entry) places(s *lang.Insert) []int {
	if len(s.Columns) == 0 {
		return plan.FirstColumns(len(e.columns))
	}
	var places []int
	for _, name := range s.Columns {
		place := columnNamed(e.inserts()[:len(e.inserts())-len(e.edits())], name)
		if slices.Contains(places, place) {
			fail(lang.ErrorAt(name, "`%s` is listed twice", name.Text))
		}
		places = append(places, place)
	}
	return places
}

// inserts lists the columns of an inserted row, which has no selector group yet.
func (e *entry) inserts() []lang.Column {
	if e.feed != nil {
		return e.feed.Columns
	}
	return e.inlet.Columns
}

func (e *entry) edits() []lang.Column {
	if e.kind == tableEntry {
		return []lang.Column{editColumn}
	}
	return nil
}

// connect adds a query to what feeds a stream or table.
func (p *Planner) connect(s *lang.Insert, target *entry) {
	b, rows, reads := p.insertedInto(s, target)
	rows = b.selected(rows, target.feed)
	switch {
	case target.kind != tableEntry || !reads.stored() || target.endsWithCopy():
	case !p.Live:
		rows = b.rowwise(&plan.Flatten{ToBeginning: true, Time: p.moment.Time, Statement: p.moment.Statement, Follows: reads != readsUntimed}, rows)
	case reads == readsUntimed && !p.moment.TargetChanged:
		// An engine's later queries get all changes at the Beginning, where these must come first.
		rows = b.rowwise(&plan.Flatten{ToBeginning: true}, rows)
	default:
		target.copied = rows
	}
	target.inlet.Inputs = append(target.inlet.Inputs, rows)
}

func (e *entry) endsWithCopy() bool { return slices.Contains(e.inlet.Inputs, e.copied) }

// ErrAfterCopy refuses a change to a table that would take effect before the rows of an earlier INSERT ... SELECT.
var ErrAfterCopy = errors.New("this change would take effect before the rows of an earlier INSERT ... SELECT into the table; " +
	"fill a table from files before any other change to it, and make one that follows other tables a VIEW")

// needTurn refuses a change that cannot follow the statements before it.
func needTurn(change lang.Node, table *entry) {
	if table.endsWithCopy() {
		fail(lang.ErrorAt(change, "%v", ErrAfterCopy))
	}
}

// insertedInto plans an INSERT's query, with the columns of its target.
func (p *Planner) insertedInto(s *lang.Insert, target *entry) (builder, *plan.Node, inputKinds) {
	b, r, reads := p.inserted(s, target.kind == streamEntry)
	places, width := target.places(s), len(r.fields)
	if r.fields[width-1].name == opColumn && width == len(places)+1 {
		sign := slices.IndexFunc(target.columns, func(c lang.Column) bool { return c.Name == opColumn })
		if sign < 0 || slices.Contains(places, sign) {
			fail(lang.ErrorAt(s.Query, "rows leave this query's result, and the stream `%s` has no _op column to say so", target.name).
				WithHint("to insert only the new rows, write ISTREAM(...) around the query"))
		}
		places = append(places, sign)
	}
	needWidth(s.Query, len(places), width)
	exprs := nullsLike(target.inserts())
	for i, place := range places {
		value, err := function.Assign(r.node.Column(i), exprs[place].Type)
		if err != nil {
			fail(lang.ErrorAt(s.Query, "`%s` is a %s, and does not fit the %s column `%s`",
				r.fields[i].name, r.node.Columns[i].Type, exprs[place].Type, target.inlet.Columns[place].Name))
		}
		exprs[place] = value
	}
	if plan.Under(r.node)[target.inlet] {
		fail(lang.ErrorAt(s.Target, "this INSERT makes a cycle: its query depends on `%s`", target.name))
	}
	return b, b.project(r.node, exprs), reads
}

func (p *Planner) insertValues(s *lang.Insert, target *entry) Effect {
	if len(target.keys) > 0 {
		needTurn(s, target)
	}
	q, places := p.newQuery(""), target.places(s)
	var rows []Row
	for _, tuple := range s.Rows {
		needWidth(tuple, len(places), len(tuple.Items))
		row := Row{At: tuple, Values: nullsLike(target.inserts())}
		for i, e := range tuple.Items {
			row.Values[places[i]] = q.constant(e, row.Values[places[i]].Type)
		}
		if target.feed != nil && target.feed.TimeColumn != plan.NoColumn {
			placed(tuple, func() { row.Time = timeOf(row.Values[target.feed.TimeColumn], target.timeUnit) })
		}
		rows = append(rows, row)
	}
	if target.feed == nil {
		target.inlet.Inputs = append(target.inlet.Inputs, target.newFeed())
	}
	return Effect{Feed: target.feed, Rows: rows}
}

func timeOf(value *plan.Expr, unit string) *plan.Expr {
	if unit != "" && value.Type.Kind.Numeric() {
		return call("TO_TIMESTAMP", value, function.Text(unit))
	}
	return must(function.Assign(value, lang.Timestamp.Type()))
}
