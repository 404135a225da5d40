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
	// stored is set if an engine's catalog has it.
	stored *stored
}

func (d definition) isFunction() bool { return isAboutFunction(d.Statement.Statement) }

func isAboutFunction(statement lang.Statement) bool {
	_, creates := statement.(*lang.CreateFunction)
	drop, drops := statement.(*lang.Drop)
	return creates || drops && drop.What == "FUNCTION"
}

func creationOf(statement lang.Statement) (creation lang.Creation, creates bool) {
	switch ast := statement.(type) {
	case *lang.CreateSource:
		return ast.Creation, true
	case *lang.CreateView:
		return ast.Creation, true
	case *lang.CreateFunction:
		return ast.Creation, true
	case *lang.CreateQuery:
		return ast.Creation, true
	}
	return creation, false
}

// subjectOf returns, in lower case, the stream, table, view or function that a statement makes, fills or drops.
func subjectOf(statement lang.Statement) string {
	creation, _ := creationOf(statement)
	switch ast := statement.(type) {
	case *lang.CreateQuery:
		return ""
	case *lang.Insert:
		creation.Name = ast.Target
	case *lang.Update:
		creation.Name = ast.Table
	case *lang.Delete:
		creation.Name = ast.Table
	case *lang.Drop:
		if ast.What != "QUERY" {
			creation.Name = ast.Name
		}
	}
	return strings.ToLower(creation.Name.Text)
}

// changesRows reports whether a statement adds rows, edits them or moves their time, and leaves the catalog alone.
func changesRows(statement lang.Statement) bool {
	switch ast := statement.(type) {
	case *lang.Insert:
		return ast.Query == nil && ast.Address == nil
	case *lang.Update, *lang.Delete, *lang.Advance:
		return true
	}
	return false
}

// Add takes note of a statement that has been applied, and returns its definition. A bare query is none.
func (d *Definitions) Add(statement Statement, outcome Outcome) *definition {
	d.Forget(outcome.Dropped)
	def := definition{Statement: statement, subject: subjectOf(statement.Statement), query: outcome.Started}
	creation, creates := creationOf(statement.Statement)
	_, drops := statement.Statement.(*lang.Drop)
	switch {
	case outcome.Started != nil && (!creates || creation.Name.Text != ""), statement.advances():
	case def.subject == "", drops && d.remove(def):
		return nil
	case creation.OrReplace && !namesIn(statement.Where().File.Text[creation.Name.End:statement.Where().End])[def.subject]:
		d.remove(def)
	}
	d.list = append(d.list, def)
	return &d.list[len(d.list)-1]
}

// sameWords reports whether two statements differ only in their layout and comments.
func sameWords(a, b string) bool {
	words := func(text string) (words []string) {
		for _, t := range lang.Tokens(text) {
			if t.Kind != lang.CommentToken {
				words = append(words, text[t.Start:t.End])
			}
		}
		return words
	}
	return a == b || slices.Equal(words(a), words(b))
}

// Forget leaves a query out.
func (d *Definitions) Forget(q *Query) {
	d.list = slices.DeleteFunc(d.list, func(def definition) bool { return q != nil && def.query == q })
}

// remove leaves out all statements about a name, unless another goes on reading what they made.
func (d *Definitions) remove(gone definition) bool {
	about := func(def definition) bool { return def.subject == gone.subject && def.isFunction() == gone.isFunction() }
	if slices.ContainsFunc(d.list, func(def definition) bool {
		return about(def) && def.query != nil || !about(def) && namesIn(def.text())[gone.subject]
	}) {
		return false
	}
	d.list = slices.DeleteFunc(d.list, about)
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
	for _, at := range endpointsOf(s.Statement) {
		if path, ok := moved(at.address.Text, at.address.Span); ok && at.address.File != nil {
			edits = append(edits, edit{at.address.Span, path})
		}
		for _, option := range at.options {
			if path, ok := moved(option.Value, option.Span); ok && strings.EqualFold(option.Name.Text, "dead_letter") {
				edits = append(edits, edit{option.Span, "dead_letter = " + path})
			}
		}
	}
	// The addresses of one stream share their options.
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
	return slices.Compact(edits)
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
