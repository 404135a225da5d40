package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// relation is a planned part of a query: its node, the names that SQL around it sees, and when its steps are.
type relation struct {
	node   *plan.Node
	fields []field
	reads  inputKinds
	clocks []clock
	// inMatchOrder says that a pattern gives the order of a step's rows.
	inMatchOrder bool
	// asked has the fields that every SELECT of a correlated set operation must carry.
	asked []field
	// guard is set in what a subquery sees of the relation, if it stands in a branch.
	guard *guard
}

// field is a name for a column of a relation's node.
type field struct {
	source, name string
	// bundle is the source that a SELECT * over a join took the field from.
	bundle string
	column int
	// hidden fields are left out of *. Shadowed ones answer only together with their source's name,
	// and replaced ones to no name.
	hidden, shadowed, replaced bool
	// outer fields belong to the query around a correlated subquery.
	outer bool
	role  role
	// answers is the PREV or PRIOR call whose value the field is.
	answers *lang.Call
}

type role uint8

const (
	plainRole   role = iota
	timeRole         // rises with the rows' time
	boundRole        // the start or end of a window, which an aggregate is grouped by if it is read
	sessionRole      // the start of a session, which an aggregate is always grouped by
)

const elementTime = "ELEMENT_TIME"

// inputKinds is a set of the kinds of input that a relation reads.
type inputKinds uint8

const (
	readsStream     inputKinds = 1 << iota // without a window
	readsWindowEnds                        // the same, but the stream is the result of periodic windows
	readsPeriodic                          // TUMBLE, HOP or SESSION
	readsSliding                           // a window with a time SLIDE
	readsWindow                            // any other window
	readsTable
	readsUntimed // a file that is one step at time 0

	readsStored = readsTable | readsUntimed
)

// only reports whether every window is of one kind, and there is one.
func (k inputKinds) only(kind inputKinds) bool { return k&^readsStored == kind }

func (k inputKinds) stored() bool { return k&^readsStored == 0 }

// clock is a window, table or view whose changes are steps of the query that reads it.
type clock struct {
	changes *plan.Node
	// first has a row at the first of those steps, and may be cheaper to run.
	first  *plan.Node
	repeat plan.Period
	// waits says that a row enters later than it arrives.
	waits bool
	// loads says that the changes start with what a table holds from the beginning, and untimed
	// that there is only such a load. Neither load is a step beside a stream's.
	loads, untimed bool
}

func (r relation) isStream() bool { return r.node.Flow == plan.Stream }

func (r *relation) expr(f field) *plan.Expr { return r.node.Column(f.column) }

// beside returns the names, inputs and clocks of two relations whose columns stand side by side.
func (r relation) beside(right relation) relation {
	both := relation{fields: slices.Clone(r.fields), reads: r.reads | right.reads, clocks: slices.Concat(r.clocks, right.clocks),
		node: &plan.Node{Columns: slices.Concat(r.node.Columns, right.node.Columns)}}
	for _, f := range right.fields {
		f.column += len(r.node.Columns)
		both.fields = append(both.fields, f)
	}
	return both
}

// named gives all fields a source, and the visible ones new names if any are listed.
func (r relation) named(source string, names []lang.Name) relation {
	r.fields = slices.Clone(r.fields)
	for i := range r.fields {
		f := &r.fields[i]
		if f.source = source; !f.hidden && len(names) > 0 {
			f.name, f.bundle, names = names[0].Text, "", names[1:]
		}
	}
	if len(names) > 0 {
		fail(lang.ErrorAt(names[0], "there are more names than the %d columns", len(r.visible())))
	}
	return r
}

func (r *relation) visible() []field {
	return slices.DeleteFunc(slices.Clone(r.fields), func(f field) bool { return f.hidden || f.outer })
}

// matches lists the fields that a path may start with, and returns the rest of it.
func (r *relation) matches(path *lang.Path) ([]field, []lang.Name) {
	for _, outer := range []bool{false, true} {
		for parts := min(3, len(path.Parts)); parts > 0; parts-- {
			var found []field
			for _, f := range r.fields {
				if f.outer == outer && !f.replaced && f.answersTo(path.Parts[:parts]) {
					found = append(found, f)
				}
			}
			if len(found) > 0 {
				return found, path.Parts[parts:]
			}
		}
	}
	return nil, nil
}

func (f *field) answersTo(parts []lang.Name) bool {
	switch {
	case !strings.EqualFold(f.name, parts[len(parts)-1].Text):
		return false
	case len(parts) == 1:
		return !f.shadowed
	case len(parts) == 2:
		return f.belongsTo(parts[0].Text)
	}
	return strings.EqualFold(f.source, parts[0].Text) && strings.EqualFold(f.bundle, parts[1].Text)
}

func (f *field) belongsTo(name string) bool {
	return strings.EqualFold(f.source, name) || strings.EqualFold(f.bundle, name)
}

// wholeRow gives the columns of the source with a name as an object, or nil if there is no such source.
// A row of only NULLs is NULL, as for an unbound variable or the missing side of a join.
func (r *relation) wholeRow(name string) *plan.Expr {
	var members, absent []*plan.Expr
	for _, f := range r.visible() {
		if f.belongsTo(name) {
			members, absent = append(members, function.Text(f.nameUnder(name)), r.expr(f)), append(absent, call("IS NULL", r.expr(f)))
		}
	}
	if members == nil {
		return nil
	}
	return call("CASE", conjunction(absent), plan.NullOf(lang.JSON.Type()), call("JSON_OBJECT", members...))
}

// nameUnder is the field's name in an object that holds all of a source or bundle.
func (f *field) nameUnder(object string) string {
	if f.bundle == "" || strings.EqualFold(f.bundle, object) {
		return f.name
	}
	return f.bundle + "." + f.name
}

func (r *relation) knows(path *lang.Path) bool {
	found, _ := r.matches(path)
	return len(found) > 0
}

// lookUp binds a path, or returns nil if it names no field.
func (r *relation) lookUp(path *lang.Path) *plan.Expr {
	found, rest := r.matches(path)
	if len(found) == 0 {
		return nil
	}
	if len(found) > 1 {
		fail(lang.ErrorAt(path, "`%s` is ambiguous", spelling(path)).WithHint(ambiguityHint(found)))
	}
	return must(bind.Fields(r.expr(found[0]), rest))
}

func spelling(path *lang.Path) string {
	if len(path.Parts) == 1 {
		return path.Parts[0].Text
	}
	return path.Source()
}

func ambiguityHint(found []field) string {
	if found[0].source == found[1].source && found[0].bundle == found[1].bundle {
		return "give each source and each column a name of its own with AS"
	}
	return "write `" + qualified(found[0]) + "` or `" + qualified(found[1]) + "`"
}

func qualified(f field) string {
	name := lang.QuoteName(f.name)
	for _, outer := range []string{f.bundle, f.source} {
		if outer != "" {
			name = lang.QuoteName(outer) + "." + name
		}
	}
	return name
}

// unknown says that a path names no field, and what it may have meant.
func (r *relation) unknown(path *lang.Path) *lang.Diagnostic {
	name, candidates := path.Parts[0], r.fields
	inSource := slices.DeleteFunc(slices.Clone(r.fields), func(f field) bool { return !strings.EqualFold(f.source, name.Text) })
	var names []string
	if len(path.Parts) > 1 && len(inSource) > 0 {
		name, candidates = path.Parts[1], inSource
	} else if len(path.Parts) > 1 {
		return lang.ErrorAt(name, "there is no source or column `%s`", name.Text).WithHint(suggest(name.Text, "sources", r.sources()))
	}
	for _, f := range candidates {
		if f.name != "" && (!f.hidden || lang.DidYouMean(name.Text, []string{f.name}) != "") {
			names = append(names, f.name)
		}
	}
	hint := suggest(name.Text, "columns", names)
	if strings.EqualFold(name.Text, windowStart) || strings.EqualFold(name.Text, windowEnd) {
		hint = "only TUMBLE, HOP and SESSION windows have it; in a view or subquery, select it by name"
	}
	return lang.ErrorAt(name, "there is no column `%s`", name.Text).WithHint(hint)
}

func (r *relation) sources() []string {
	var sources []string
	for _, f := range r.visible() {
		if !slices.Contains(sources, f.source) {
			sources = append(sources, f.source)
		}
	}
	return sources
}

// suggest names the nearest candidate, or else lists them.
func suggest(name, what string, candidates []string) string {
	const mostListed = 20
	if hint := lang.DidYouMean(name, candidates); hint != "" || len(candidates) == 0 {
		return hint
	}
	if len(candidates) > mostListed {
		candidates = append(slices.Clone(candidates[:mostListed]), "…")
	}
	return "the " + what + " are " + strings.Join(candidates, ", ")
}
