package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// Report is the answer to SHOW, DESCRIBE or EXPLAIN: a table of text, or Text alone.
type Report struct {
	Columns []string
	Rows    [][]string
	// Numbers names the columns whose cells are whole numbers, or empty for NULL.
	Numbers []string
	Text    string
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (p *Planner) show(s *lang.Show) *Report {
	r := &Report{Columns: []string{"name", "columns", "from"}}
	switch s.What {
	case "QUERIES":
		r.Columns = []string{"name", "statement"}
		for _, q := range p.queries {
			r.Rows = append(r.Rows, []string{q.Name, oneLine(q.Text)})
		}
	case "FUNCTIONS":
		r.Columns = []string{"name", "call", "does"}
		for _, name := range p.Names() {
			if f := p.functions[key(name.Name)]; name.Kind == "FUNCTION" {
				r.Rows = append(r.Rows, []string{name.Name, oneLine(f.Source()), ""})
			}
		}
		for _, f := range function.All() {
			r.Rows = append(r.Rows, []string{f.Name, strings.ReplaceAll(f.Signature, "\n", "; "), f.Help})
		}
	}
	for _, e := range p.entries {
		if e.kind+"S" != s.What {
			continue
		}
		var names []string
		for _, c := range e.columns {
			names = append(names, c.Name)
		}
		r.Rows = append(r.Rows, []string{e.name, strings.Join(names, ", "), e.origin()})
	}
	return r
}

func (e *entry) origin() string {
	var addresses []string
	for _, source := range e.sources {
		addresses = append(addresses, lang.Redact(source.Endpoint.Address))
	}
	switch {
	case e.builtIn:
		return "built in"
	case e.kind == viewEntry:
		return oneLine(e.text)
	case len(addresses) == 0:
		return "INSERT"
	}
	return strings.Join(addresses, ", ")
}

func (p *Planner) describe(name lang.Name) *Report {
	e := p.entryNamed(name.Text)
	if q := p.queryNamed(name.Text); e == nil && q != nil {
		e = &entry{columns: q.Node.Columns}
	} else {
		e = p.find(name)
	}
	timeColumn := plan.NoColumn
	if sources := append(slices.Clone(e.sources), e.feed); sources[0] != nil {
		timeColumn = sources[0].TimeColumn
	}
	r := &Report{Columns: []string{"column", "type", "role"}}
	for i, c := range e.columns {
		role := ""
		if i == timeColumn {
			role = "time"
		} else if slices.Contains(e.keys, i) {
			role = "primary key"
		}
		r.Rows = append(r.Rows, []string{c.Name, c.Type.String(), role})
	}
	return r
}

func (p *Planner) explain(s *lang.Explain) (*Report, *plan.Output) {
	var output plan.Output
	switch q := p.queryNamed(s.Name.Text); {
	case s.Insert != nil && s.Insert.Address != nil:
		q = p.send(s.Insert)
		p.Forget(q)
		output = q.Output
	case s.Insert != nil && s.Insert.Query != nil:
		_, r, _ := p.inserted(s.Insert, false)
		output.Node = r.node
	case s.Insert != nil:
		fail(lang.ErrorAt(s.Insert, "an INSERT of VALUES has no operators to explain"))
	case s.Query != nil:
		output = p.planQuery("", s, s.Query, emission{}).Output
	case q != nil:
		output = q.Output
	case p.find(s.Name).held != nil:
		output.Node = p.find(s.Name).held.node
	default:
		output.Node = p.find(s.Name).stream.node
	}
	report := &Report{Text: explainAs(s.Format, Finish([]*plan.Output{&output}, Running{}).Outputs[0].Node)}
	// Nothing may follow a drawing.
	if _, drawn := notations[s.Format]; drawn || output.Name == "" && s.Query == nil {
		return report, nil
	}
	return report, &output
}
