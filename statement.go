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

// endpoint is an address with its options, as a statement has them.
type endpoint struct {
	address *lang.Literal
	options []lang.Option
}

// endpointsOf finds every address of a statement, at any depth.
func endpointsOf(statement lang.Node) (endpoints []endpoint) {
	switch ast := statement.(type) {
	case *lang.Advance:
		// The statement after an AT comes on its own.
		statement = cmp.Or[lang.Node](ast.To, lang.Span{})
	case *lang.CreateSource:
		for _, address := range ast.Addresses {
			endpoints = append(endpoints, endpoint{address, ast.Options})
		}
		if len(ast.Addresses) == 0 {
			endpoints = append(endpoints, endpoint{&lang.Literal{}, ast.Options})
		}
	case *lang.Insert:
		endpoints = append(endpoints, endpoint{ast.Address, ast.Options})
	case *lang.Explain:
		if ast.Insert != nil {
			return endpointsOf(ast.Insert)
		}
	case *lang.Describe:
		endpoints = append(endpoints, endpoint{ast.Address, ast.Options})
	case *lang.Show:
		endpoints = append(endpoints, endpoint{ast.From, ast.Options})
	}
	for _, source := range undeclaredSources(statement) {
		endpoints = append(endpoints, endpoint{source.Address, source.Options})
	}
	return slices.DeleteFunc(endpoints, func(e endpoint) bool { return e.address == nil })
}

func isBare(statement lang.Statement) bool {
	created, ok := statement.(*lang.CreateQuery)
	return ok && created.Name.Text == ""
}
