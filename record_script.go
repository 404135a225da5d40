package weir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

// Script returns a test that feeds the query its input by INSERT, and how many rows that is. It waits for the job's end.
func (r *Recording) Script() (script string, rows int, err error) {
	<-r.done
	definitions := &r.definitions
	var head strings.Builder
	query := r.statement.Statement.(*lang.CreateQuery).Query
	needed := definitions.neededBy(query.Source())
	// The addresses that have no declaration are named first, so that they can be declared first.
	texts := make([]string, len(needed))
	for i, def := range needed {
		texts[i] = def.text(r.renamed(def.Statement.Statement)...)
	}
	queryText := edited(query.Span, r.renamed(query))
	declared := map[string]bool{}
	for _, t := range r.tapes {
		if declared[t.name] {
			continue
		}
		// A stream that an INSERT ... SELECT declared is declared by it again.
		if declared[t.name] = true; t.source.Kind == plan.AddressSource || definitions.declares(t.name) {
			head.WriteString(declare(t.name, t.source, t.width))
		}
	}
	inserts, rows := r.inserts()
	head.WriteString(inserts[0])
	for i, def := range needed {
		ast, isSource := def.Statement.Statement.(*lang.CreateSource)
		insert, isInsert := def.Statement.Statement.(*lang.Insert)
		taped := slices.ContainsFunc(r.tapes, func(t *tape) bool { return strings.EqualFold(t.name, def.subject) && (isSource || !t.source.Table) })
		if isSource && (taped || len(ast.Addresses) > 0) || isInsert && insert.Query == nil && taped {
			continue
		}
		head.WriteString(texts[i] + ";\n")
	}
	name := lang.QuoteName(r.name)
	fmt.Fprintf(&head, "CREATE QUERY %s AS %s;\n\n", name, queryText)
	script = lang.Redact(head.String()) + inserts[1]
	if until := r.until(); until != column.Forever && rows > 0 {
		script += fmt.Sprintf("\n-- The recording was stopped here, with its windows still open.\nADVANCE TIME TO %s;\nDROP QUERY %s;\n", timeLiteral(until-1), name)
	}
	if rows == 0 {
		err = errors.New("no input was recorded, so there is nothing to test")
	}
	return script, rows, err
}

// neededBy lists the definitions that a query reads, directly or through others.
func (d *Definitions) neededBy(query string) []definition {
	names := namesIn(query)
	for known := 0; known < len(names); {
		known = len(names)
		for _, def := range d.list {
			if names[def.subject] {
				maps.Copy(names, namesIn(def.text()))
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(d.list), func(def definition) bool { return !names[def.subject] })
}

func (d *Definitions) declares(name string) bool {
	return slices.ContainsFunc(d.list, func(def definition) bool {
		_, isSource := def.Statement.Statement.(*lang.CreateSource)
		return isSource && strings.EqualFold(def.subject, name)
	})
}

// renamed puts a name in the place of each address that is read without a declaration.
func (r *Recording) renamed(node lang.Node) (edits []edit) {
	for _, source := range undeclaredSources(node) {
		name := ""
		for i, t := range r.tapes {
			if t.source.Name == lang.Redact(source.Address.Text) {
				name = cmp.Or(name, fmt.Sprintf("input%d", i+1))
				t.name = name
			}
		}
		if name == "" {
			continue
		}
		edits = append(edits, edit{source.Address.Span, name})
		if source.Timing != nil {
			edits = append(edits, removal(source.Timing.Span))
		}
		if len(source.Options) > 0 {
			edits = append(edits, removal(withClause(source)))
		}
	}
	return edits
}

// removal takes out a clause, and the space before it.
func removal(clause lang.Span) edit {
	clause.Start = len(strings.TrimRight(clause.File.Text[:clause.Start], " "))
	return edit{Span: clause}
}

// withClause returns the place of a source's WITH (...).
func withClause(source *lang.Source) lang.Span {
	clause, first, last := source.Span, source.Options[0], source.Options[len(source.Options)-1]
	for _, t := range lang.Tokens(source.Source()) {
		start, end := source.Start+t.Start, source.Start+t.End
		if word := clause.File.Text[start:end]; end <= first.Start && strings.EqualFold(word, "WITH") {
			clause.Start = start
		} else if start >= last.End && word == ")" {
			clause.End = end
			break
		}
	}
	return clause
}

// declare leaves out the address, unless the message columns need a broker's stand-in.
func declare(name string, source *plan.Source, width int) string {
	kind, own, tail := "STREAM", source.Columns[:width], ""
	if source.Traits.Messages && width == len(source.Columns) {
		own, tail = own[:width-messageColumns], " FROM "+lang.QuoteString(source.Endpoint.Address)
	}
	if c := source.TimeColumn; c != plan.NoColumn && own[c].Type.Kind == lang.Timestamp {
		tail += " TIMESTAMP BY " + lang.QuoteName(own[c].Name)
	}
	var columns, keys []string
	for _, c := range own {
		columns = append(columns, lang.QuoteName(c.Name)+" "+c.Type.String())
	}
	for _, c := range source.KeyColumns {
		keys = append(keys, lang.QuoteName(own[c].Name))
	}
	if len(keys) > 0 {
		columns = append(columns, "PRIMARY KEY ("+strings.Join(keys, ", ")+")")
	}
	if source.Table {
		kind = "TABLE"
	}
	return fmt.Sprintf("CREATE %s %s (%s)%s;\n", kind, lang.QuoteName(name), strings.Join(columns, ", "), tail)
}

func timeLiteral(nanos int64) string { return "TIMESTAMP " + lang.QuoteString(timeText(nanos)) }

// inserts returns the statements that load the tables, and those that come in order of time.
func (r *Recording) inserts() (texts [2]string, count int) {
	type entry struct {
		*tape
		row  int
		time int64
	}
	var entries []entry
	for _, t := range r.tapes {
		for row, step := range t.rows.Steps {
			if step.Time < r.until() {
				entries = append(entries, entry{t, row, step.Time})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
	var loads, events strings.Builder
	for _, e := range entries {
		switch {
		case e.time == plan.Beginning:
			loads.WriteString(e.statement(e.row))
		case e.time <= 0:
			events.WriteString(e.statement(e.row))
		default:
			events.WriteString("AT " + timeLiteral(e.time) + " " + e.statement(e.row))
		}
	}
	return [2]string{loads.String(), events.String()}, len(entries)
}

func (t *tape) statement(row int) string {
	name := lang.QuoteName(t.name)
	var names, values []string
	if t.rows.Sign(row) == column.Leave {
		for _, c := range t.source.KeyColumns {
			values = append(values, lang.QuoteName(t.source.Columns[c].Name)+" = "+literal(&t.rows.Columns[c], row))
		}
		return fmt.Sprintf("DELETE FROM %s WHERE %s;\n", name, strings.Join(values, " AND "))
	}
	for c := range t.width {
		names, values = append(names, lang.QuoteName(t.source.Columns[c].Name)), append(values, literal(&t.rows.Columns[c], row))
	}
	if t.source.Traits.Messages && t.width == len(t.source.Columns) {
		name += " (" + strings.Join(names, ", ") + ")"
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%s);\n", name, strings.Join(values, ", "))
}

// literal spells a value so that INSERT reads it back. Text never turns into a parameter.
func literal(v *column.Vector, row int) string {
	if v.IsNull(row) {
		return "NULL"
	}
	text := string(scalar.AppendText(nil, v, row))
	if kind := v.Type.Kind; kind == lang.Boolean || kind == lang.BigInt || kind == lang.Double && !strings.ContainsAny(text, "NI") && text != "-0" {
		return text
	}
	if quoted := lang.QuoteString(text); !strings.Contains(quoted, "${") {
		return quoted
	}
	return "CAST(" + strings.ReplaceAll(lang.QuoteString(text), "${", "$' || '{") + " AS " + v.Type.String() + ")"
}
