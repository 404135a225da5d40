package planner

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// fromClause plans the sources of one SELECT.
type fromClause struct {
	*query
	selection *selection
	// retains has the RETAIN that covers each source.
	retains   map[*lang.Source]*lang.Retain
	lookBacks []*lang.Call
	names     []string
	planned   map[*lang.Source]relation
	// where has the conditions that are left to apply.
	where []lang.Expr
}

// input plans FROM, and returns the conditions that are left to apply to it.
func (s *selection) input() (relation, []lang.Expr) {
	where := writtenConjuncts(s.ast.Filter)
	if s.ast.Matching != nil {
		return s.matching(s.ast.Matching), where
	}
	if len(s.ast.From) == 0 {
		return s.oneRow(), where
	}
	f := &fromClause{query: s.query, selection: s, retains: map[*lang.Source]*lang.Retain{}, planned: map[*lang.Source]relation{},
		lookBacks: callsIn(selectExprs(s.ast, s.sorting...), isLookBack), where: where}
	sources := sourcesOf(s.ast.From...)
	var covering *lang.Retain
	for _, source := range slices.Backward(sources) {
		if source.Retain != nil {
			covering = source.Retain
		}
		f.retains[source] = covering
	}
	onlyInner := !slices.ContainsFunc(s.ast.From, hasOuterJoin)
	for _, source := range sources {
		if !source.Lateral {
			f.planned[source] = f.sourceInScope(source, onlyInner)
		}
	}
	var items []relation
	for _, from := range s.ast.From {
		if array, ok := from.(*lang.Unnest); ok && items != nil {
			left := f.withOuter(f.crossAll(items, f.where), array.Array)
			items = []relation{f.unnest(left, array, &lang.Join{Kind: "CROSS"})}
		} else if isLateral(from) && items != nil {
			items = []relation{f.lateral(f.crossAll(items, f.where), &lang.Join{Kind: "CROSS", Right: from}, true)}
		} else {
			items = append(items, f.plan(from, true))
		}
	}
	return f.crossAll(items, f.where), f.where
}

func (q *query) oneRow() relation {
	r := relation{node: q.planner.unit, reads: readsUntimed}
	r.clocks = []clock{q.clockOf(r)}
	return r
}

func sourcesOf(from ...lang.From) []*lang.Source {
	var sources []*lang.Source
	for _, item := range from {
		switch item := item.(type) {
		case *lang.Source:
			sources = append(sources, item)
		case *lang.Join:
			sources = append(sources, sourcesOf(item.Left, item.Right)...)
		}
	}
	return sources
}

// plan joins planned sources. Preserved says that no outer join around them fills in NULLs for them.
func (f *fromClause) plan(from lang.From, preserved bool) relation {
	if _, ok := from.(*lang.Unnest); ok || isLateral(from) {
		from = &lang.Join{Kind: "CROSS", Right: from}
	}
	switch from := from.(type) {
	case *lang.Source:
		return f.planned[from]
	case *lang.Join:
		return f.planJoin(*from, preserved)
	}
	return f.oneRow()
}

func (f *fromClause) planJoin(ast lang.Join, preserved bool) relation {
	keepsLeft := preserved && ast.Kind != "RIGHT" && ast.Kind != "FULL"
	left := f.plan(ast.Left, keepsLeft)
	if array, ok := ast.Right.(*lang.Unnest); ok {
		if keepsLeft {
			left = f.withOuter(left, array.Array, ast.On)
		}
		return f.unnest(left, array, &ast)
	}
	if isLateral(ast.Right) {
		return f.lateral(left, &ast, keepsLeft)
	}
	right := f.plan(ast.Right, preserved && ast.Kind != "LEFT" && ast.Kind != "FULL")
	if ast.Natural {
		ast.Using = sharedNames(left, right, ast.Span)
	}
	switch {
	case ast.Kind == "INNER" && preserved && f.readsOuter(ast.On):
		f.where, ast.On = append(f.where, writtenConjuncts(ast.On)...), nil
	case ast.Kind == "LEFT" && preserved:
		left = f.withOuter(left, ast.On)
	case ast.Kind == "RIGHT" && preserved:
		right = f.withOuter(right, ast.On)
	}
	return f.join(left, right, &ast)
}

func (f *fromClause) source(ast *lang.Source) relation {
	f.spend(ast)
	retain := f.retains[ast]
	needsStream := ast.Window != nil || ast.Recognize != nil || ast.Retain != nil
	// In EQL a pattern's matches are the events, and its input is not.
	reader := *f.query
	reader.builder.eql = f.builder.eql && ast.Recognize == nil
	r, name := reader.read(ast, needsStream)
	name = f.claim(ast, name)
	if ast.Recognize != nil {
		r = f.arrivals(reader.recognize(r.named(ast.Name.Text, nil), ast.Recognize))
	}
	r = r.named(name, ast.Columns)
	switch {
	case ast.Window != nil && ast.Retain != nil:
		fail(lang.ErrorAt(ast.Retain, "a source has either a window in brackets or RETAIN"))
	case ast.Window != nil:
		return f.window(r, ast.Window, f.lookBacks)
	case retain != nil && r.node.Flow == plan.Stream && (ast.Retain != nil || r.reads != readsUntimed || ast.Query == nil):
		return f.retain(r, retain, f.lookBacks)
	case r.node.Flow == plan.Stream && f.builder.eql:
		return f.lookBack(r, f.lookBacks, reach{rows: plan.Endless, length: plan.Endless})
	}
	return r
}

// claim returns the name of a source, which no other may have.
func (f *fromClause) claim(ast *lang.Source, name string) string {
	name = cmp.Or(ast.Alias.Text, name, "_"+strconv.Itoa(len(f.names)+1))
	if slices.Contains(f.names, key(name)) {
		fail(lang.ErrorAt(ast, "two sources are called `%s`", name).WithHint("give each its own name with AS"))
	}
	f.names = append(f.names, key(name))
	return name
}

func (f *fromClause) unnest(left relation, ast *lang.Unnest, join *lang.Join) relation {
	if join.Kind == "RIGHT" || join.Kind == "FULL" || join.Natural || len(join.Using) > 0 {
		fail(lang.ErrorAt(ast, "UNNEST takes a comma, JOIN ... ON or LEFT JOIN ... ON TRUE"))
	}
	array := f.fixedBinder(left, "UNNEST").value(ast.Array)
	placed(ast.Array, func() { array = must(function.Cast(array, lang.JSON.Type())) })
	n, places := f.builder.extend(left.node, array)
	source := ast.Alias.Text
	if source == "" {
		source = "unnest"
	}
	items := relation{fields: []field{{name: source}, {name: "ordinality", column: 1, hidden: !ast.Ordinality}},
		node: &plan.Node{Columns: []lang.Column{{Name: source, Type: lang.JSON.Type()}, {Name: "ordinality", Type: lang.BigInt.Type()}}}}
	left.node = n
	r := left.beside(items.named(source, ast.Columns))
	r.node = f.builder.rowwise(&plan.Unnest{Array: places[0], Outer: join.Kind == "LEFT"}, n, items.node.Columns...)
	condition := f.fixedBinder(r, "ON").condition(join.On)
	if join.Kind == "LEFT" && !condition.Equal(function.Truth(true)) {
		fail(lang.ErrorAt(ast, "LEFT JOIN UNNEST takes only ON TRUE"))
	}
	r.node = f.builder.filter(r.node, condition)
	return r
}
