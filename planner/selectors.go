package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/overlap"
	"github.com/weir-cql/weir/planner/plan"
)

const maxGroups = 1000

// checkSelectors refuses a declaration whose selectors are not valid, or whose groups provably overlap.
func checkSelectors(s *lang.CreateSource) {
	within := must(selector.Parse(""))
	if option := optionNamed(s, "selector"); option != nil {
		within = parseSelector(*option)
	}
	if s.Table && len(s.Groups) > 0 {
		fail(lang.ErrorAt(s.Groups[0], "a table takes no PARTITION BY SELECTOR").WithHint("every group's instances need all of it"))
	}
	if len(s.Groups) > maxGroups {
		fail(lang.ErrorAt(s.Groups[maxGroups], "there are more than %d selector groups", maxGroups))
	}
	prover := overlap.Within(within)
	var roots []*selector.Node
	for i, group := range s.Groups {
		roots = append(roots, parseSelector(group))
		for j, earlier := range s.Groups[:i] {
			if strings.EqualFold(earlier.Name.Text, group.Name.Text) {
				fail(lang.ErrorAt(group.Name, "there are two groups called `%s`", group.Name.Text))
			}
			if example := prover.Both(roots[j], roots[i]); example != nil {
				fail(lang.ErrorAt(group, "the selectors of `%s` and `%s` overlap: both take %s", earlier.Name.Text, group.Name.Text, example).
					WithHint("narrow one of them, so that each message has one group"))
			}
		}
	}
}

func parseSelector(option lang.Option) *selector.Node {
	root, err := selector.Parse(option.Value)
	if fault, ok := errors.AsType[*selector.Error](err); ok {
		fail(lang.ErrorAt(option.ValueAt(fault.Offset), "bad selector: %s", fault.Message).WithHint(fault.Hint))
	}
	return root
}

func takeSelectors(source *plan.Source, s *lang.CreateSource) {
	const blank = " \t\f\r\n"
	if option := optionNamed(s, "selector"); option != nil {
		source.Selector = strings.Trim(option.Value, blank)
	}
	for _, group := range s.Groups {
		source.Groups = append(source.Groups, plan.SelectorGroup{Name: group.Name.Text, Selector: strings.Trim(group.Value, blank)})
	}
}

// selected applies a feed's selectors to the rows of a query that is inserted beside it.
func (b builder) selected(n *plan.Node, feed *plan.Source) *plan.Node {
	if feed == nil || feed.Selector == "" && len(feed.Groups) == 0 {
		return n
	}
	copy(n.Columns, feed.Columns) // for the names in a bad row
	takes := func(text string) *plan.Expr {
		names, args := selector.Names(must(selector.Parse(text))), []*plan.Expr{function.Text(text)}
		for i, c := range feed.Columns {
			if slices.Contains(names, c.Name) {
				args = append(args, function.Text(c.Name), n.Column(i))
			}
		}
		return &plan.Expr{Kind: plan.CallExpr, Type: lang.Boolean.Type(), Function: plan.FuncSelector, Args: args}
	}
	if feed.Selector != "" {
		n = b.filter(n, takes(feed.Selector))
	}
	if len(feed.Groups) == 0 {
		return n
	}
	var branches []*plan.Expr
	for _, group := range feed.Groups {
		branches = append(branches, takes(group.Selector), function.Text(group.Name))
	}
	group := call("CASE", append(branches, function.Failure(plan.Unmatched, lang.Varchar.Type()))...)
	n = b.project(n, append(columnsOf(n, 0, len(n.Columns)), group))
	// The filter keeps the column, and so its failures, where no query reads it.
	return b.filter(n, call("IS NOT NULL", lastColumn(n)))
}

// withProperties returns an entry's stream with a last column that has some properties as an object.
// Only the statements that call PROPERTY read it, so the others' plans and saved state do not depend on them.
func (p *Planner) withProperties(e *entry, names []string) relation {
	if len(names) == 0 || e.kind != streamEntry || e.builtIn {
		return *e.stream
	}
	for _, source := range e.sources {
		source.Properties = slices.Compact(slices.Sorted(slices.Values(slices.Concat(source.Properties, names))))
	}
	// EQL tells a stream that is read twice by its node.
	identity := fmt.Sprintf("%p %q", e.inlet, names)
	if e.inlet == nil {
		identity = fmt.Sprintf("%p", e.sources[0])
	}
	if _, known := p.addresses[identity]; !known {
		r := *e.stream
		r.node = e.nodeWithProperties(names)
		r.fields = append(slices.Clone(r.fields), field{name: lang.PropertiesColumn, column: len(r.node.Columns) - 1, hidden: true})
		p.addresses[identity] = r
	}
	return p.addresses[identity]
}

func (e *entry) nodeWithProperties(names []string) *plan.Node {
	if e.inlet != nil {
		var members []*plan.Expr
		for i, c := range e.columns {
			if slices.Contains(names, c.Name) {
				members = append(members, function.Text(c.Name), e.inlet.Column(i))
			}
		}
		n, _ := builder{name: e.name}.extend(e.inlet, call("JSON_OBJECT", members...))
		return n
	}
	var scans []*plan.Node
	for _, source := range e.sources {
		n := scan(source)
		n.Columns = plan.WithSelectorColumns(n.Columns, false, true)
		scans = append(scans, n)
	}
	if len(scans) == 1 {
		return scans[0]
	}
	return builder{}.union(scans...)
}

// checkSelectorColumn words the faults of the path that stands for a row's group or properties.
func (b *binder) checkSelectorColumn(path *lang.Path) {
	name, form, needs := "PROPERTY", "PROPERTY(%s, 'name')", "a declared stream or an address"
	switch path.Parts[len(path.Parts)-1].Text {
	case lang.PropertiesColumn:
	case lang.GroupColumn:
		name, form, needs = "SELECTOR_GROUP", "SELECTOR_GROUP(%s)", "a stream with PARTITION BY SELECTOR"
	default:
		return
	}
	found, rest := b.matches(path)
	switch {
	case len(found) > 1:
		fail(lang.ErrorAt(path, "%s is ambiguous", name).
			WithHint(fmt.Sprintf("write "+form+" or "+form, lang.QuoteName(found[0].source), lang.QuoteName(found[1].source))))
	case len(found) == 1 && len(rest) == 0:
	case b.ungrouped != nil && b.ungrouped.knows(path):
	default:
		fail(lang.ErrorAt(path, "%s has nothing to read here", name).
			WithHint("it reads the rows of " + needs + "; in a view or subquery, select it under a name"))
	}
}

// selectorNotes says which messages a source takes, and which of them no group does.
func selectorNotes(source *plan.Source) (notes []string) {
	if source.Selector != "" {
		notes = append(notes, "selector: "+source.Selector)
	}
	if len(source.Groups) == 0 {
		return notes
	}
	var roots []*selector.Node
	for _, group := range source.Groups {
		notes, roots = append(notes, "group "+group.Name+": "+group.Selector), append(roots, must(selector.Parse(group.Selector)))
	}
	switch example, certain := overlap.Within(must(selector.Parse(source.Selector))).None(roots); {
	case example != nil:
		return append(notes, "no group takes "+example.String()+": that is a bad row")
	case certain:
		return append(notes, "every message has a group")
	}
	return append(notes, "no message without a group was found, but there may be one")
}
