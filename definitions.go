package weir

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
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
