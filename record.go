package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
	"github.com/weir-cql/weir/runtime/scalar"
)

// MostRecorded is the number of input rows at which a recording is full.
const MostRecorded = 20_000

// Recording is a job that keeps its query's input and output, to make a test of them.
type Recording struct {
	*Job
	// Full is closed when the job should be stopped.
	Full chan struct{}
	// Parameters are the engine's, which a replay needs too.
	Parameters func(name string) (string, bool)

	// name is what the test calls the query, and done is closed when the job has ended.
	name        string
	done        <-chan struct{}
	definitions Definitions
	statement   Statement
	tapes       []*tape
	output      *column.Batch
	rows        int
}

// tape is the rows of one source, with the times that they were given.
type tape struct {
	source *plan.Source
	// name is what the test calls the source.
	name string
	// width leaves out the message columns, if nothing reads them.
	width int
	rows  *column.Batch
}

// Record runs a query once more, given by its name or as a SELECT, as a bare query that keeps its input and output.
// The recording ends with that query's follower.
func (e *Engine) Record(ctx context.Context, query string, how Following) (*Recording, QueryInfo, error) {
	r, script := &Recording{Full: make(chan struct{}), Parameters: e.config.Parameters}, Script{Name: "input", Text: query}
	request := Request{Attach: &how, recording: r}
	if q, err := e.find(query); err == nil && q.Destination != nil {
		return nil, QueryInfo{}, errors.New("only a query that prints can be recorded; record the SELECT alone")
	} else if err == nil {
		r.name, request.Parameters = q.Name, q.record.Parameters
		script.Text, script.Folder = q.statement.Statement.(*lang.CreateQuery).Query.Source(), q.statement.Folder
	}
	request.Scripts = []Script{script}
	statements, err := e.parse(request)
	if err != nil {
		return nil, QueryInfo{}, err
	} else if len(statements) != 1 || !isBare(statements[0].Statement) {
		return nil, QueryInfo{}, errors.New("a recording takes the name of a query, or one SELECT")
	}
	answer, err := e.Do(ctx, request)
	if err != nil {
		return nil, QueryInfo{}, err
	}
	return r, answer.Queries[0], nil
}

func isBare(statement lang.Statement) bool {
	created, ok := statement.(*lang.CreateQuery)
	return ok && created.Name.Text == ""
}

// prepare makes the recording's job.
func (r *Recording) prepare(s *Session, printer Printer, q *query) (*Job, error) {
	graph := s.finish(printer, s.outputsOf([]*Query{q.Query}))
	r.name, r.done, r.definitions = cmp.Or(r.name, q.Name), s.run.done, Definitions{slices.Clone(s.run.group.engine.definitions.list)}
	r.statement, r.output = q.statement, column.NewBatch(graph.Outputs[0].Node.Types())
	for _, n := range graph.Nodes {
		scan, ok := n.Op.(*plan.Scan)
		switch {
		case !ok || scan.Source.Kind == plan.UnitSource || scan.Source.Table && scan.Source.Kind == plan.FeedSource:
		case scan.Source.Kind == plan.ErrorSource:
			return nil, errors.New("a query over errors cannot be recorded, because a recording keeps no bad row")
		default:
			r.tapes = append(r.tapes, newTape(n, scan.Source))
		}
	}
	sources, err := s.sourcesOf(graph, nil)
	if err != nil {
		return nil, err
	}
	if r.Job, err = s.jobOf(printer, graph, settled(sources), nil); err != nil {
		return nil, err
	}
	for _, t := range r.tapes {
		r.Listen(scanOf(graph.Nodes, t.source), func(rows *column.Batch) {
			t.rows.AppendRange(rows, 0, rows.Len())
			if r.rows += rows.Len(); r.rows >= MostRecorded && r.rows-rows.Len() < MostRecorded {
				close(r.Full)
			}
		})
	}
	r.Listen(graph.Outputs[0].Node, func(rows *column.Batch) { r.output.AppendRange(rows, 0, rows.Len()) })
	return r.Job, nil
}

// newTape has the scan read all columns, so that the test outlasts edits of the query.
func newTape(scan *plan.Node, source *plan.Source) *tape {
	t := &tape{source: source, name: source.Name, width: len(source.Columns)}
	if own := t.width - messageColumns; source.Traits.Messages &&
		!slices.ContainsFunc(scan.Columns[own:t.width], func(c lang.Column) bool { return c.Type.Kind != lang.Null }) {
		t.width = own
	}
	copy(scan.Columns, source.Columns[:t.width])
	t.rows = column.NewBatch(scan.Types())
	return t
}

const messageColumns = 3

// until returns the first instant that the query did not complete.
func (r *Recording) until() int64 {
	if output := r.Plan().Outputs[0]; output.Order != plan.AsTheyCome {
		return r.Node(output.Node).Until
	}
	return column.Forever
}

// Trace returns what the query gave in the instants that it completed. It waits for the job's end.
func (r *Recording) Trace() (string, error) {
	<-r.done
	output := new(*r.Plan().Outputs[0])
	output.Name = r.name
	var picks []int32
	for row, step := range r.output.Steps {
		if step.Time < r.until() {
			picks = append(picks, int32(row))
		}
	}
	slices.SortStableFunc(picks, func(a, b int32) int { return r.output.Steps[a].Compare(r.output.Steps[b]) })
	rows := column.NewBatch(r.output.Types())
	rows.Gather(r.output, picks)
	var trace strings.Builder
	sink := codec.NewSink(codec.Format{Name: codec.Trace}, &trace, []contract.Shape{engine.ShapeOf(output)}, false)
	err := sink.Encode([]contract.Part{{Batch: rows}})(context.Background())
	return trace.String(), err
}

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
