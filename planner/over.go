package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

var countRows = plan.Aggregation{Function: "COUNT", Type: lang.BigInt.Type()}

// frameSpec is a bound OVER clause.
type frameSpec struct {
	keys      []*plan.Expr
	rows      bool
	preceding int64
	// sortBy and order put the rows of a file without times in order first.
	sortBy []*plan.Expr
	order  []lang.SortKey
}

func (f frameSpec) equal(other frameSpec) bool {
	return f.rows == other.rows && f.preceding == other.preceding && slices.EqualFunc(f.keys, other.keys, (*plan.Expr).Equal) &&
		slices.EqualFunc(f.sortBy, other.sortBy, (*plan.Expr).Equal) &&
		slices.EqualFunc(f.order, other.order, func(a, b lang.SortKey) bool { return sortColumn(a, 0) == sortColumn(b, 0) })
}

// frame adds to a stream some aggregates over a frame, and some values of the frame's oldest row, and returns them all.
func (q *query) frame(r *relation, spec frameSpec, calls []plan.Aggregation, oldest []*plan.Expr) []*plan.Expr {
	b := q.builder
	n, g := b.computed(r.node, grouping{keys: slices.Concat(spec.keys, oldest, spec.sortBy), calls: calls})
	places := placesOf(g.keys)
	op := &plan.Over{Keys: places[:len(spec.keys)], Oldest: places[len(spec.keys):][:len(oldest)], Rows: spec.rows, Preceding: spec.preceding, Calls: g.calls}
	var added []lang.Column
	for _, c := range g.calls {
		added = append(added, lang.Column{Name: c.Format(n.Columns), Type: c.Type})
	}
	for _, c := range op.Oldest {
		added = append(added, lang.Column{Name: "earlier " + n.Columns[c].Name, Type: n.Columns[c].Type})
	}
	n = b.flat(n)
	if len(spec.sortBy) > 0 {
		sort := &plan.Sort{Steps: true}
		for i, c := range places[len(spec.keys)+len(oldest):] {
			sort.Order = append(sort.Order, sortColumn(spec.order[i], c))
		}
		n = b.rowwise(sort, n)
		n.Sequenced = true
	}
	r.node = b.rowwise(op, n, added...)
	return columnsOf(r.node, len(n.Columns), len(r.node.Columns))
}

func isAnalytic(c *lang.Call) bool { return c.Over != nil }

// frameKeys lists what the OVER calls in some expressions are partitioned and ordered by.
func (s *selection) frameKeys(exprs []lang.Expr) (keys []lang.Expr) {
	for _, c := range callsIn(exprs, isAnalytic) {
		ast := spelt(*c.Over, s.ast.Windows)
		keys = append(keys, sortExprs(&lang.Query{PartitionBy: ast.PartitionBy, OrderBy: ast.OrderBy})...)
	}
	return keys
}

// analytics plans the OVER calls of a select list. Aggregates over one frame share an operator.
func (s *selection) analytics() {
	calls := callsIn(resultExprs(s.ast, s.sorting...), isAnalytic)
	if len(calls) == 0 {
		return
	}
	if s.reads == readsUntimed && s.node.Flow == plan.Changes {
		s.node = s.builder.stepwise(&plan.Difference{Side: plan.Entering, Width: len(s.node.Columns)}, plan.Stream, s.node)
	}
	if s.node.Flow != plan.Stream {
		fail(lang.ErrorAt(calls[0], "OVER needs a stream without a window").
			WithHint("read the rows FROM ISTREAM(...); for a ranking, use ORDER BY ... LIMIT"))
	}
	type shared struct {
		spec       frameSpec
		calls      []*lang.Call
		aggregates []plan.Aggregation
	}
	var frames []*shared
	for _, c := range calls {
		spec := s.frameOf(c.Over)
		if !bind.IsAggregate(c) || isNavigation(c) {
			placed(c, func() { s.computed[c] = s.navigation(c, spec) })
			continue
		}
		at := slices.IndexFunc(frames, func(f *shared) bool { return f.spec.equal(spec) })
		if at < 0 {
			at, frames = len(frames), append(frames, &shared{spec: spec})
		}
		frames[at].calls = append(frames[at].calls, c)
		frames[at].aggregates = append(frames[at].aggregates, s.aggregation(c))
	}
	for _, f := range frames {
		for i, value := range s.frame(s.relation, f.spec, f.aggregates, nil) {
			s.computed[f.calls[i]] = value
		}
	}
}

// isNavigation picks out the aggregates that do not skip NULL when they have an OVER.
func isNavigation(c *lang.Call) bool {
	return c.Filter == nil && !c.Distinct && c.OrderBy == nil && (strings.EqualFold(c.Name.Text, "FIRST_VALUE") || strings.EqualFold(c.Name.Text, "LAST_VALUE"))
}

// rank counts the rows that sort before a row, or with dense their distinct places, and adds 1.
func (s *selection) rank(spec frameSpec, dense bool) *plan.Expr {
	count := func(spec frameSpec, counted plan.Aggregation) *plan.Expr {
		return s.frame(s.relation, spec, []plan.Aggregation{counted}, nil)[0]
	}
	spec.rows, spec.preceding = true, plan.Endless
	peers := spec
	if len(spec.sortBy) > 0 {
		peers.keys = slices.Concat(spec.keys, spec.sortBy)
	} else {
		peers.preceding = 0
	}
	upToPeers := spec
	upToPeers.rows, peers.rows = false, false
	rank := call("+", call("-", count(upToPeers, countRows), count(peers, countRows)), plan.Integer(1))
	if !dense {
		return rank
	}
	leads := call(plan.FuncEqual, count(spec, countRows), rank)
	return count(upToPeers, must(function.Aggregate(function.AggregateCall{Name: "COUNT_IF", Args: []*plan.Expr{leads}})))
}

// navigation plans the OVER functions that are not aggregates.
func (s *selection) navigation(c *lang.Call, spec frameSpec) *plan.Expr {
	name := strings.ToUpper(c.Name.Text)
	arity, known := map[string][2]int{"ROW_NUMBER": {0, 0}, "LAG": {1, 3}, "FIRST_VALUE": {1, 1}, "LAST_VALUE": {1, 1}, "RANK": {0, 0}, "DENSE_RANK": {0, 0}}[name]
	switch {
	case !known:
		fail(lang.ErrorAt(c.Name, "%s does not work with OVER", name).
			WithHint("aggregates, ROW_NUMBER, RANK, DENSE_RANK, LAG, FIRST_VALUE and LAST_VALUE do; a stream cannot look ahead"))
	case len(c.Args) < arity[0] || len(c.Args) > arity[1]:
		fail(lang.ErrorAt(c, "%s does not take %d arguments", name, len(c.Args)))
	}
	check(bind.Plain(c))
	switch name {
	case "FIRST_VALUE":
		return s.frame(s.relation, spec, nil, s.values(c.Args))[0]
	case "LAST_VALUE":
		last := func(e *plan.Expr) plan.Aggregation {
			return must(function.Aggregate(function.AggregateCall{Name: "LAST", Args: []*plan.Expr{e}}))
		}
		value := s.value(c.Args[0])
		seen := s.frame(s.relation, spec, []plan.Aggregation{last(call("IS NULL", value)), last(value)}, nil)
		return call("CASE", seen[0], plan.NullOf(seen[1].Type), seen[1])
	case "RANK", "DENSE_RANK":
		return s.rank(spec, name == "DENSE_RANK")
	case "ROW_NUMBER":
		spec.rows, spec.preceding = true, plan.Endless
		return s.frame(s.relation, spec, []plan.Aggregation{countRows}, nil)[0]
	}
	value := s.value(c.Args[0])
	otherwise := plan.NullOf(value.Type)
	spec.rows, spec.preceding = true, 1
	if len(c.Args) > 1 {
		spec.preceding = s.rowCount(c.Args[1])
	}
	if len(c.Args) > 2 {
		otherwise = s.value(c.Args[2])
	}
	seen := s.frame(s.relation, spec, []plan.Aggregation{countRows}, []*plan.Expr{value})
	return call("CASE", call(">", seen[0], plan.Integer(spec.preceding)), seen[1], otherwise)
}

// spelt fills an OVER in from the WINDOW definitions that it names.
func spelt(ast lang.Over, windows []lang.NamedOver) lang.Over {
	if ast.Base.Text == "" {
		return ast
	}
	var names []string
	for i, w := range windows {
		names = append(names, w.Name.Text)
		if !strings.EqualFold(w.Name.Text, ast.Base.Text) {
			continue
		}
		base := spelt(*w.Over, windows[:i])
		if len(ast.PartitionBy) > 0 {
			base.PartitionBy = ast.PartitionBy
		}
		if len(ast.OrderBy) > 0 {
			base.OrderBy = ast.OrderBy
		}
		if ast.Frame != nil {
			base.Frame = ast.Frame
		}
		return base
	}
	fail(lang.ErrorAt(ast.Base, "there is no WINDOW `%s`", ast.Base.Text).WithHint(suggest(ast.Base.Text, "windows", names)))
	return ast
}

func (s *selection) frameOf(written *lang.Over) frameSpec {
	ast := spelt(*written, s.ast.Windows)
	spec := frameSpec{keys: s.values(ast.PartitionBy), preceding: plan.Endless}
	for _, correlated := range s.result.correlation {
		spec.keys = append(spec.keys, correlated.right)
	}
	numericTime := false
	for _, by := range ast.OrderBy {
		value := s.value(by.Expr)
		numericTime = value.Type.Kind.Numeric()
		if s.reads == readsUntimed {
			spec.sortBy, spec.order = append(spec.sortBy, value), append(spec.order, by)
		} else {
			s.needTimeOrder(by, value)
		}
	}
	if ast.Frame == nil {
		return spec
	}
	spec.rows = ast.Frame.Rows
	switch preceding := ast.Frame.Preceding; {
	case preceding == nil:
	case spec.rows:
		spec.preceding = s.rowCount(preceding)
	default:
		s.needTime(ast.Frame)
		spec.preceding = s.frameLength(preceding, numericTime)
	}
	return spec
}

// needTimeOrder refuses to order a stream by anything but its time.
func (r *relation) needTimeOrder(by lang.SortKey, value *plan.Expr) {
	var times []string
	for _, f := range r.fields {
		if f.role == timeRole && r.expr(f).Equal(value) && !by.Descending {
			return
		} else if f.role == timeRole {
			times = append(times, lang.QuoteName(f.name))
		}
	}
	fail(lang.ErrorAt(by.Expr, "a stream is read in the order of its time, and in no other").
		WithHint("leave ORDER BY out, or order by " + strings.Join(times, " or ")))
}

// frameLength reads how far a RANGE frame goes back. Beside a numeric time column, a number is milliseconds.
func (s *selection) frameLength(e lang.Expr, numericTime bool) int64 {
	length := s.value(e)
	if length.Kind == plan.ConstantExpr && !length.Value.Null && length.Value.Int >= 0 {
		switch {
		case length.Type.Kind == lang.Interval || length.Type.Kind == lang.BigInt && length.Value.Int == 0:
			return length.Value.Int
		case length.Type.Kind == lang.BigInt && numericTime && length.Value.Int < plan.Endless/int64(time.Millisecond):
			return length.Value.Int * int64(time.Millisecond)
		}
	}
	fail(lang.ErrorAt(e, "a RANGE frame needs a length of time").WithHint("as in INTERVAL '30' SECOND PRECEDING"))
	return 0
}
