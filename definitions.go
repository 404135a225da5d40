package weir

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// Definitions is the statements that have made a catalog what it is. The zero value is empty.
type Definitions struct{ list []definition }

// definition is a statement that makes, fills or drops something.
type definition struct {
	Statement
	// subject is in lower case, and empty for ADVANCE TIME.
	subject string
	// query is set if the subject is one.
	query *Query
}

// Add takes note of a statement that has been applied. A bare query is no definition.
func (d *Definitions) Add(statement Statement, outcome Outcome) {
	d.Forget(outcome.Dropped)
	var subject lang.Name
	replaces := func(c lang.Creation) {
		if subject = c.Name; c.OrReplace {
			d.remove(c.Name.Text)
		}
	}
	switch ast := statement.Statement.(type) {
	case *lang.CreateSource:
		replaces(ast.Creation)
	case *lang.CreateView:
		replaces(ast.Creation)
	case *lang.CreateFunction:
		replaces(ast.Creation)
	case *lang.CreateQuery:
		if ast.Name.Text == "" || outcome.Started == nil {
			return
		}
	case *lang.Insert:
		subject = ast.Target
	case *lang.Update:
		subject = ast.Table
	case *lang.Delete:
		subject = ast.Table
	case *lang.Drop:
		if subject = ast.Name; ast.What == "QUERY" || d.remove(ast.Name.Text) {
			return
		}
	case *lang.Advance:
	default:
		return
	}
	d.list = append(d.list, definition{statement, strings.ToLower(subject.Text), outcome.Started})
}

// Forget leaves a query out.
func (d *Definitions) Forget(q *Query) {
	d.list = slices.DeleteFunc(d.list, func(def definition) bool { return q != nil && def.query == q })
}

// remove leaves out all statements about a name, unless another goes on reading what they made.
func (d *Definitions) remove(name string) bool {
	name = strings.ToLower(name)
	if slices.ContainsFunc(d.list, func(def definition) bool { return def.subject != name && namesIn(def.text())[name] }) {
		return false
	}
	d.list = slices.DeleteFunc(d.list, func(def definition) bool { return def.subject == name })
	return true
}

// Script writes the definitions for a script in a folder. Its secrets are still in it.
func (d *Definitions) Script(folder string) string {
	var script strings.Builder
	for _, def := range d.list {
		script.WriteString(def.text(def.movedTo(folder)...) + ";\n")
	}
	return script.String()
}

// namesIn returns the words of a text in lower case.
func namesIn(text string) map[string]bool {
	names := map[string]bool{}
	for _, t := range lang.Tokens(text) {
		if t.Kind == lang.NameToken || t.Kind == lang.KeywordToken || t.Kind == lang.QuotedNameToken {
			names[strings.ToLower(strings.Trim(text[t.Start:t.End], "`"))] = true
		}
	}
	return names
}

// edit puts other text in the place of some.
type edit struct {
	lang.Span
	text string
}

func edited(span lang.Span, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
	var text strings.Builder
	for _, e := range edits {
		text.WriteString(span.File.Text[span.Start:e.Start] + e.text)
		span.Start = e.End
	}
	return strings.TrimSuffix(text.String()+span.Source(), ";")
}

func (s Statement) text(edits ...edit) string {
	if advance, ok := s.Statement.(*lang.Advance); ok && advance.Then != nil {
		return "ADVANCE TIME TO " + advance.To.Where().Source()
	}
	return edited(s.Where(), edits)
}

// movedTo rewrites the statement's relative paths, so that they lead to the same files from another folder.
func (s Statement) movedTo(folder string) (edits []edit) {
	moved := func(path string, written lang.Span) (string, bool) {
		if plan.Scheme(path) != "" || path == "-" || filepath.IsAbs(path) || strings.Contains(written.Source(), "${") {
			return "", false
		}
		relative, err := filepath.Rel(absolute("", folder), absolute(s.Folder, path))
		return lang.QuoteString(filepath.ToSlash(relative)), err == nil && relative != filepath.Clean(path)
	}
	var addresses []*lang.Literal
	var options []lang.Option
	switch ast := s.Statement.(type) {
	case *lang.Advance:
		return nil
	case *lang.CreateSource:
		addresses, options = slices.Clone(ast.Addresses), slices.Clone(ast.Options)
	case *lang.Insert:
		if ast.Address != nil {
			addresses = append(addresses, ast.Address)
		}
	}
	for _, source := range undeclaredSources(s.Statement) {
		addresses, options = append(addresses, source.Address), append(options, source.Options...)
	}
	for _, address := range addresses {
		if path, ok := moved(address.Text, address.Span); ok {
			edits = append(edits, edit{address.Span, path})
		}
	}
	for _, option := range options {
		if path, ok := moved(option.Value, option.Span); ok && strings.EqualFold(option.Name.Text, "dead_letter") {
			edits = append(edits, edit{option.Span, "dead_letter = " + path})
		}
	}
	return edits
}

// undeclaredSources finds the addresses that a statement reads, at any depth. Reflection spares a
// case for every kind of node that may hold a subquery.
func undeclaredSources(node lang.Node) (sources []*lang.Source) {
	var search func(v reflect.Value)
	search = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			if source, ok := reflect.TypeAssert[*lang.Source](v); ok && source != nil && source.Address != nil && !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
			search(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				search(v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					search(value)
				}
			}
		}
	}
	search(reflect.ValueOf(node))
	return sources
}
